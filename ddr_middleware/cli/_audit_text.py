"""An audit's report, for a person at a terminal."""

import textwrap
from collections.abc import Callable, Iterator

from ddr_middleware.cli._terminal import one_line, table
from ddr_middleware.measure._audit import AuditReport, Costs
from ddr_middleware.measure._logs import LogReader

_WIDTH = 88
_NAME_LIMIT = 64
_TOOLS_SHOWN = 5
_ANSWER_LIMIT = 400


def describe(report: AuditReport, logs: LogReader, pairs: int) -> str:
    """Give the whole report, with the verdict last."""
    code = report.verdict.configuration
    sections = (
        _overview(report),
        _shadow_answers(report, pairs),
        _costs(report),
        _answers(report),
        _mid_turn(report),
        _tools(report),
        _requests(report),
        _chains(report),
        "\n".join(_wrap(f"- {note}", "  ") for note in _notes(report, logs)),
        _wrap(report.verdict.text),
        code and f"    middleware=[{one_line(code)}]",
    )
    return "\n\n".join(filter(None, sections))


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
    }
    rows["Break-even (final calls returned directly)"] = lambda c: (
        "never" if c.break_even_rate is None else f"{c.break_even_rate:.1%}"
    )
    rows |= {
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


def _mid_turn(report: AuditReport) -> str:
    meanings = {
        "ahead": "Could have been a step of a chain",
        "read": "The model had to read a result first",
        "unsafe": "Unsafe: a chain would stop before it",
    }
    rows = [[meaning, f"{report.mid_turn_calls[key]:,}"] for key, meaning in meanings.items()]
    has_any = any(report.mid_turn_calls.values())
    return table(["Calls between rounds of tools", "By rule"], rows) if has_any else ""


def _tools(report: AuditReport) -> str:
    rows = [
        [one_line(tool.name, _NAME_LIMIT), f"{tool.final_calls:,}", f"{tool.share:.1%}"]
        for tool in report.ending_tools[:_TOOLS_SHOWN]
    ]
    return table(["Tools that end a turn", "Final calls", "Of the bill"], rows) if rows else ""


def _requests(report: AuditReport) -> str:
    if not (requests := report.requests):
        return ""
    rows = {
        f"The model asked (in {_some(report.rounds, 'round')} of tool calls)": requests.asked,
        "The signal came alone, which saves no call": requests.alone,
        "Returned directly": requests.returned,
        "Would have been returned (shadow mode)": requests.shadowed,
        "Of those, the model went on to call more tools": requests.went_on,
        **{f"Declined: {reason}": count for reason, count in requests.declined.items()},
    }
    shown = [[what, f"{n:,}"] for at, (what, n) in enumerate(rows.items()) if n or at == 0]
    return table(["With the middleware", "Times"], shown)


def _chains(report: AuditReport) -> str:
    if not (chains := report.chains):
        return ""
    rows = {
        "Written by the model": chains.written,
        "Steps that ran": chains.steps,
        "Model calls that the steps saved": chains.calls_saved,
        **{f"Stopped: {reason}": count for reason, count in chains.stopped.items()},
    }
    return table(["Chains", "Times"], [[what, f"{n:,}"] for what, n in rows.items()])


def _shadow_answers(report: AuditReport, limit: int) -> str:
    # Those that would have cut the model's work short matter most.
    answers = sorted(report.shadow_answers, key=lambda answer: not answer.went_on)
    blocks = []
    for answer in answers[:limit]:
        texts = {
            "User:": answer.question,
            "Would say:": answer.would_say,
            **({"Went on to:": ", ".join(answer.went_on)} if answer.went_on else {}),
            "Model said:": answer.model_said,
        }
        lines = [f"Shadowed in conversation {answer.conversation:,}"]
        for label, text in texts.items():
            safe = "(not in the log)" if text is None else one_line(text, _ANSWER_LIMIT)
            lines.append(_wrap(f"  {label:12}{safe}", " " * 14))
        blocks.append("\n".join(lines))
    if len(answers) > limit:
        shown = f"Shown: {limit:,} of {_some(len(answers), 'shadowed answer')}"
        blocks.append(f"{shown}. --pairs shows more, and --json has them all in full.")
    return "\n\n".join(blocks)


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
