"""An audit's report, for a person at a terminal."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from ddr_middleware.cli._terminal import one_line, table
from ddr_middleware.measure._audit.report import AuditReport, Costs, ShadowAnswer, Verdict
from ddr_middleware.measure._logs import LogReader

_WIDTH = 88
_NAME_LIMIT = 64
_TOOLS_SHOWN = 5
_ANSWER_LIMIT = 400
_YES = {True: "yes", False: "no"}


def describe(report: AuditReport, logs: LogReader, pairs: int) -> str:
    """Give the whole report, with the verdict last."""
    sections = (
        _overview(report),
        *_shadow_answers(report, pairs),
        _costs(report),
        _answers(report),
        *_tables(report),
        "\n".join(_wrap(f"- {note}", "  ") for note in _notes(report, logs)),
        _verdict(report.verdict),
        _verdict(report.alternative, "Another way may do better. ") if report.alternative else "",
    )
    return "\n\n".join(filter(None, sections))


def _verdict(verdict: Verdict, lead: str = "") -> str:
    code = verdict.configuration
    return _wrap(lead + verdict.text) + (f"\n\n    middleware=[{one_line(code)}]" if code else "")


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
        "Net saving, ceiling (every safe skip)": lambda c: f"{c.net_saving.ceiling:+.1%}",
        "Break-even (final calls returned directly)": lambda c: (
            "never" if c.break_even_rate is None else f"{c.break_even_rate:.1%}"
        ),
        f"Cost with chains ({report.chain_tokens} tokens a call)": lambda c: f"{c.chain_cost:.1%}",
        "With chains, floor (every step is wrong)": lambda c: f"{c.chain_saving.floor:+.1%}",
        "With chains, estimate (rough)": lambda c: f"{c.chain_saving.estimate:+.1%}",
        "With chains, ceiling (every safe skip)": lambda c: f"{c.chain_saving.ceiling:+.1%}",
    }
    if report.requests:
        rows["Net saving, observed (as it asked here)"] = lambda c: f"{c.net_saving.observed:+.1%}"
    bills = {"Uncached": report} | ({"Cached": report.cached} if report.cached else {})
    return table(["", *bills], [[name, *map(cell, bills.values())] for name, cell in rows.items()])


def _answers(report: AuditReport) -> str:
    if not report.final_calls:
        return ""
    meanings = {
        "echo": "The output would do as it is",
        "reply": "A reply written ahead would do",
        "read": "The model had to read the result",
    }
    header = ["Final calls", "By rule"]
    rows = [[meaning, f"{report.answers[kind]:,}"] for kind, meaning in meanings.items()]
    rows += [[f"Unsafe: {reason}", f"{count:,}"] for reason, count in report.unsafe.items()]
    if report.judge:
        header.append("Judge's sample")
        judged = [f"{report.judge.answers[kind]:,}" for kind in meanings]
        for row, count in zip(rows, judged + [""] * len(report.unsafe), strict=True):
            row.append(count)
    return table(header, rows)


def _tables(report: AuditReport) -> Iterator[str]:
    kinds = ("Could have been a chain's step", "Had to read a result", "A chain would have stopped")
    mid_turn = dict(zip(kinds, report.mid_turn_calls.values(), strict=True))
    yield _counts("Calls between rounds of tools", mid_turn)
    yield _table(
        ["Tools that end a turn", "Final calls", "Of the bill"],
        [(t.name, t.final_calls, f"{t.share:.1%}") for t in report.ending_tools[:_TOOLS_SHOWN]],
    )
    yield _table(
        ["After", "Follow-up", "Held", "Unused tokens", "Advised"],
        [
            (r.after, r.tool, f"{r.held:,} of {r.results:,}", r.unused_tokens, _YES[r.advised])
            for r in report.follow_rules
        ],
        left=2,
    )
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
    """Give each distinct pair once. Every tool gets a turn before any has a second."""
    alike: dict[object, list[ShadowAnswer]] = {}
    for a in report.shadow_answers:
        alike.setdefault((*a.tools, a.would_say, a.model_said, *a.went_on), []).append(a)
    ranked, turns = [], Counter[object]()
    # Those that would have cut the model's work short matter most.
    for same in sorted(alike.values(), key=lambda same: (not same[0].went_on, -len(same))):
        turns[tools := ", ".join(sorted(same[0].tools))] += 1
        ranked.append((turns[tools], tools, same[0], len(same)))
    shown = sorted(ranked, key=lambda pair: pair[0])[:limit]
    for _, tools, answer, times in sorted(shown, key=lambda pair: pair[1]):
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
    else:
        yield "Tokens are from the log's own usage."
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
