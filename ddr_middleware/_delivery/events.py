"""Tells logs, callbacks and traces what came of a request. Nothing here holds tool output."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables.config import ensure_config

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import (
    RAW_JSON,
    Answer,
    Calls,
    Declined,
    FollowUps,
    Outcome,
    Steps,
)
from ddr_middleware._decision.verdict import Verdict
from ddr_middleware._options import Options

EVENT_NAME = "direct_return"

logger = logging.getLogger("ddr_middleware")

_MESSAGES = {
    "returned": "Returned directly",
    "shadowed": "Direct return shadowed",
    "declined": "Direct return declined",
    "step": "Chain step",
    "stopped": "Chain stopped",
    "followed": "Follow-ups made",
}


def report(verdict: Verdict) -> None:
    for outcome in verdict.outcomes:
        with _at_no_cost_to_the_run():
            dispatch_custom_event(EVENT_NAME, _record(outcome, verdict))


async def areport(verdict: Verdict) -> None:
    for outcome in verdict.outcomes:
        with _at_no_cost_to_the_run():
            await adispatch_custom_event(EVENT_NAME, _record(outcome, verdict))


def warn_of_raw_json(verdict: Verdict, options: Options) -> None:
    for tool in (t for o in verdict.outcomes if isinstance(o, Answer) for t in o.raw_json_tools):
        options.warn_once(
            (RAW_JSON, tool),
            'The model asked to show the raw JSON of %r. Pass formatters={"*": as_markdown} to lay '
            "it out for people, or formatters={%r: None} to keep it as it is.",
            tool,
            tool,
        )


def describe(outcome: Outcome, verdict: Verdict) -> str:
    label = _MESSAGES[_name(outcome, verdict)]
    if isinstance(outcome, Steps):
        return f"{label} {outcome.numbers[0]} ({outcome.calls[0]['name']!r})."
    if isinstance(outcome, FollowUps):
        label = "Follow-ups shadowed" if verdict.shadow else label
        return f"{label}: {len(outcome.calls)} at level {outcome.level}."
    if outcome is verdict.follow_ups:
        label = "Follow-ups declined"
    return f"{label}: {outcome}." if isinstance(outcome, Declined) else f"{label}."


def _name(outcome: Outcome, verdict: Verdict) -> str:
    if isinstance(outcome, Declined):
        is_stop = verdict.round.running_chain and outcome is verdict.first
        return "stopped" if is_stop else "declined"
    if verdict.is_shadowed(outcome):
        return "shadowed"
    return {Answer: "returned", Steps: "step", FollowUps: "followed"}[type(outcome)]


def _record(outcome: Outcome, verdict: Verdict) -> dict[str, Any]:
    """Write the log record and the trace's event, and give the data of both."""
    data = _data(outcome, verdict)
    error = outcome.error if isinstance(outcome, Declined) else None
    logger.log(
        logging.WARNING if error else logging.DEBUG if outcome is verdict.action else logging.INFO,
        "%s",
        describe(outcome, verdict),
        exc_info=error,
        extra={**data, "thread_id": ensure_config().get("configurable", {}).get("thread_id")},
    )
    _upstream.add_to_trace(EVENT_NAME, data)
    return data


def _data(outcome: Outcome, verdict: Verdict) -> dict[str, Any]:
    round_ = verdict.round
    reason, tool, trigger = None, None, round_.ask and round_.ask.trigger
    if isinstance(outcome, Calls):
        tool, trigger, ids = outcome.calls[0]["name"], None, [c["id"] for c in outcome.calls]
    elif isinstance(outcome, Answer):
        trigger, ids = outcome.trigger, list(outcome.call_ids)
    else:
        reason, tool, ids = outcome.reason.code, outcome.tool, [c["id"] for c in round_.calls]
    return {
        "outcome": _name(outcome, verdict),
        "reason": reason,
        "tool": tool,
        "trigger": trigger,
        "tool_call_ids": ids,
    }


@contextmanager
def _at_no_cost_to_the_run() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.debug("The direct_return event could not be sent.", exc_info=True)
