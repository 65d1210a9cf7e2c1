"""An audit's report, for a person at a terminal."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from ddr_middleware.cli._terminal import one_line, table
from ddr_middleware.measure._audit.report import AuditReport, Costs, Verdict
from ddr_middleware.measure._audit.shadow import DISAGREES, distinct
from ddr_middleware.measure._logs import LogReader

_WIDTH = 88
_NAME_LIMIT = 64
_ANSWER_LIMIT = 400
_PASTE = "Paste the code below, and pass middleware=[direct] to create_agent."
_KEEP = "Nothing new. As far as the log shows, this is what you run:"
_YES = {True: "yes", False: "no"}
_KINDS = {
    "echo": "The output would do as it is",
    "reply": "A reply written ahead would do",
    "read": "The model had to read the result",
}


def describe(report: AuditReport, logs: LogReader, pairs: int) -> str:
    """The whole report, with the verdict first."""
    verdict, other = report.verdict, report.alternative
    requests, shadowed = report.requests, report.follow_ups.get("shadowed")
    is_running = requests and not (requests.shadowed or shadowed)
    sections = (
        f"Will it pay?\n  {'Yes' if verdict.pays else 'Not as it is set up' if other else 'No'}.",
        f"By how much?\n{_sentences(verdict)}",
        f"What do I paste?\n{_paste(verdict, _KEEP if is_running else _PASTE)}",
        f"What may do better?\n{_sentences(other)}\n\n{_paste(other, _PASTE)}" if other else "",
        _overview(report),
        *_shadow_answers(report, pairs),
        _costs(report),
        *_tables(report),
        "\n".join(_wrap(f"- {note}", "  ") for note in _notes(report, logs)),
    )
    return "\n\n".join(filter(None, sections))


def _sentences(verdict: Verdict) -> str:
    """The figure stands apart from what qualifies it."""
    first, stop, rest = verdict.text.partition(". ")
    return "\n\n".join(_wrap(f"  {part}", "  ") for part in (first + stop, rest) if part)


def _paste(verdict: Verdict, advice: str) -> str:
    """The code is not indented, so that it runs as it is copied."""
    if not verdict.code:
        return "  Nothing."
    code = "\n".join(map(one_line, verdict.code.expandtabs(4).split("\n")))
    return f"  {advice}\n\n{code}"


def _overview(report: AuditReport) -> str:
    return (
        f"{_some(report.conversations, 'conversation')}, "
        f"{_some(report.model_calls, 'model call')}, "
        f"{_some(report.final_calls, 'final call')} (after tool results, calling nothing).\n"
        f"Parallel rounds of tool calls: {report.parallel_rounds:,} of {report.rounds:,} "
        f"({report.parallel_share:.1%})."
    )


def _costs(report: AuditReport) -> str:
    rows: dict[str, Callable[[Costs], str]] = {
        "Bill (USD)": lambda c: f"{c.bill:,.4f}",
        "Spent on final calls": lambda c: f"{c.final_share:.1%}",
        f"Signal's cost ({report.signal_tokens} tokens a call)": lambda c: f"{c.signal_cost:.1%}",
        "Net saving, floor (the model never asks)": lambda c: f"{c.net_saving.floor:+.1%}",
        "Net saving, estimate (it asks when it could)": lambda c: f"{c.net_saving.estimate:+.1%}",
        "Net saving, ceiling (safe skips, if they pay)": lambda c: f"{c.net_saving.ceiling:+.1%}",
        "Break-even (final calls returned directly)": lambda c: (
            "never" if c.break_even_rate is None else f"{c.break_even_rate:.1%}"
        ),
        "With chains, floor (every step is wrong)": lambda c: f"{c.chain_saving.floor:+.1%}",
        "With chains, estimate (rough)": lambda c: f"{c.chain_saving.estimate:+.1%}",
    }
    if report.requests:
        rows["Net saving, observed (as it asked here)"] = lambda c: f"{c.net_saving.observed:+.1%}"
    bills = {"Uncached": report} | ({"Cached": report.cached} if report.cached else {})
    cells = [[name, *map(cell, bills.values())] for name, cell in rows.items()]
    scope = "Floor, estimate and ceiling are for the signal alone. The verdict tries other set-ups."
    return f"{table(['', *bills], cells)}\n{scope}"


def _tables(report: AuditReport) -> Iterator[str]:
    answers = {meaning: report.answers[kind] for kind, meaning in _KINDS.items()}
    yield _counts(
        "Final calls", answers | {f"Unsafe: {why}": n for why, n in report.unsafe.items()}
    )
    yield _table(
        ["After", "Follow-up", "Followed", "Unused tokens", "Advised"],
        [
            (r.after, r.tool, f"{r.held:,} of {r.results:,}", r.unused_tokens, _YES[r.advised])
            for r in report.follow_rules
        ],
        left=2,
    )
    title = "Checks in the log" if report.requests else "Checks that it would need"
    checks = report.checks if report.requests else report.assumed_checks
    cells = [(row.tool, row.checks, f"{row.cost:,.4f}", row.refused) for row in checks]
    yield _table([title, "Results", "Cost (USD)", 'Said "no"'], cells)
    if requests := report.requests:
        rows = {
            f"The model asked (in {_some(report.rounds, 'round')} of tool calls)": requests.asked,
            "The signal came alone, which saves no call": requests.alone,
            "Returned directly": requests.returned,
            "Would have been returned (shadow mode)": requests.shadowed,
            "Of those, the model went on to call more tools": requests.went_on,
            **{f"Declined: {reason}": count for reason, count in requests.declined.items()},
            "Follow-ups that were made": report.follow_ups.get("made", 0),
            "Model calls that the follow-ups saved": report.follow_ups.get("calls_saved", 0),
            "Follow-ups that would have been made": report.follow_ups.get("shadowed", 0),
        }
        yield _counts("With the middleware", rows) or "The model never asked."
    if chains := report.chains:
        rows = {
            "Written by the model": chains.written,
            "Steps that ran": chains.steps,
            "Model calls that the steps saved": chains.calls_saved,
            **{f"Stopped: {reason}": count for reason, count in chains.stopped.items()},
        }
        yield _counts("Chains", rows)
    for decline in report.declines:
        heading = f"Declined {_some(decline.times, 'time')}: {decline.reason}"
        yield _block(heading, {"Tool:": decline.tool, "Example:": decline.example})


def _shadow_answers(report: AuditReport, limit: int) -> Iterator[str]:
    """Each distinct pair once. After those that disagree, every tool gets a turn."""
    alike, ranked, turns = distinct(report.shadow_answers), [], Counter[str]()
    for answer, *same in alike:
        turns[tools := ", ".join(sorted(answer.tools))] += 1
        turn = 0 if answer.difference >= DISAGREES else turns[tools]
        ranked.append((turn, tools, answer, 1 + len(same)))
    for _, tools, answer, times in sorted(ranked, key=lambda pair: pair[0])[:limit]:
        texts = {
            "Tools:": tools or None,
            "User:": answer.question,
            "Would say:": answer.would_say,
            **({"Went on to:": ", ".join(answer.went_on)} if answer.went_on else {}),
            "Model said:": answer.model_said,
        }
        heading = f"Shadowed {_some(times, 'time')}, first in conversation {answer.conversation:,}"
        yield _block(heading, texts)
    if len(alike) > limit:
        count = f"Shown: {limit:,} of {_some(len(alike), 'distinct shadowed answer')}"
        yield f"{count}. --pairs shows more, and --json has them all in full."


def _notes(report: AuditReport, logs: LogReader) -> Iterator[str]:
    yield from report.assumptions
    for name, price in report.prices.items():
        source = "as given" if name == "given" else f"for {name[:_NAME_LIMIT]}, from genai-prices"
        cache = f", {price['cache_read']:g} cached" if report.cached else ""
        yield (
            f"Prices {source}: {price['input']:g} in, {price['output']:g} out{cache}, "
            "in USD per million tokens."
        )
    if report.counted_calls:
        yield (
            f"Tokens are estimates, counted here with o200k, for {report.counted_calls:,} of "
            f"{_some(report.model_calls, 'call')}, which have no logged usage."
        )
    if report.calls_without_schemas:
        yield "The log lacks your tools' schemas, so the real bill is higher than this one."
    if report.uncounted_blocks:
        yield f"Not counted: {_some(report.uncounted_blocks, 'block')} of media or thinking."
    if report.unknown_items:
        yield f"Passed over {_some(report.unknown_items, 'item')} of an unknown kind."
    if not report.cached:
        yield "Prompt caching changes these shares: add --cache to compare."
    if report.repeated_conversations:
        records = _some(report.repeated_conversations, "record")
        yield f"Joined {records} to another that repeats it, so that each call is billed once."
    if report.assumed_returns:
        yield (
            f"Assumed {_some(report.assumed_returns, 'direct return')}, where the model asked and "
            "no further call was logged. The log lacks those results, so it understates them."
        )
    if report.assumed_tools:
        yield (
            f"Assumed that only {one_line(', '.join(report.assumed_tools), 200)} had the "
            "middleware's arguments, since the log has no schemas. Any other allowed tool adds "
            "to the cost."
        )
    if logs.without_messages:
        yield f"Left out {_some(logs.without_messages, 'model call')} traced without messages."
    if judge := report.judge:
        yield (
            f"The estimate is scaled from the judge's sample of {judge.sample:,} ({judge.failed:,} "
            f"failed and left out, {judge.unclear:,} unclear and taken as read). It agrees with "
            f"the rule on {judge.agreement_with_rule:.0%}."
        )
    if logs.skipped:
        yield f"Skipped {_some(logs.skipped, 'broken line')}. The first: {logs.first_skipped}"
    if logs.other_files:
        files = _some(len(logs.other_files), "file")
        yield f"Left out {files} with no conversation, such as {logs.other_files[0]}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str | int]], left: int = 1) -> str:
    cells = [
        [f"{c:,}" if isinstance(c, int) else one_line(c, _NAME_LIMIT) for c in r] for r in rows
    ]
    return table(header, cells, left=left) if rows else ""


def _counts(title: str, counts: Mapping[str, int]) -> str:
    rows = [[what, f"{count:,}"] for what, count in counts.items() if count]
    return table([title, "Times"], rows) if rows else ""


def _block(heading: str, texts: Mapping[str, str | None]) -> str:
    lines = [_wrap(heading)]
    for label, text in texts.items():
        safe = "(not in the log)" if text is None else one_line(text, _ANSWER_LIMIT)
        lines.append(_wrap(f"  {label:12}{safe}", " " * 14))
    return "\n".join(lines)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
