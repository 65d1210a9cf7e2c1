"""Tells logs, callbacks and traces what came of a request. Nothing here holds tool output."""

import logging
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables.config import ensure_config

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import (
    Answer,
    Calls,
    FollowUps,
    Outcome,
    Steps,
)
from ddr_middleware._decision.verdict import Decision
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.mode import Mode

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


async def report(decision: Decision, mode: Mode) -> None:
    for outcome in decision.outcomes:
        try:
            data = _record(outcome, decision)
            await mode.call(dispatch_custom_event, adispatch_custom_event, EVENT_NAME, data)
        except Exception:
            logger.debug("The direct_return event could not be sent.", exc_info=True)


def describe(outcome: Outcome, decision: Decision) -> str:
    label = _MESSAGES[_name(outcome, decision)]
    if isinstance(outcome, Steps):
        return f"{label} {outcome.numbers[0]} ({outcome.calls[0]['name']!r})."
    if isinstance(outcome, FollowUps):
        label = "Follow-ups shadowed" if decision.shadow else label
        return f"{label}: {len(outcome.calls)} at level {outcome.level}."
    if outcome is decision.follow_ups:
        label = "Follow-ups declined"
    return f"{label}: {outcome}." if isinstance(outcome, Declined) else f"{label}."


def _name(outcome: Outcome, decision: Decision) -> str:
    if isinstance(outcome, Declined):
        is_stop = decision.round.running_chain and outcome is decision.first
        return "stopped" if is_stop else "declined"
    if decision.is_shadowed(outcome):
        return "shadowed"
    return {Answer: "returned", Steps: "step", FollowUps: "followed"}[type(outcome)]


def _record(outcome: Outcome, decision: Decision) -> dict[str, Any]:
    """Write the log record and the trace's event, and give the data of both."""
    data = _data(outcome, decision)
    error = outcome.error if isinstance(outcome, Declined) else None
    logger.log(
        logging.WARNING if error else logging.DEBUG if outcome is decision.action else logging.INFO,
        "%s",
        describe(outcome, decision),
        exc_info=error,
        extra={**data, "thread_id": ensure_config().get("configurable", {}).get("thread_id")},
    )
    _upstream.add_to_trace(EVENT_NAME, data)
    return data


def _data(outcome: Outcome, decision: Decision) -> dict[str, Any]:
    round_ = decision.round
    reason, tool, trigger = None, None, round_.ask and round_.ask.trigger
    if isinstance(outcome, Calls):
        tool, trigger, ids = outcome.calls[0]["name"], None, [c["id"] for c in outcome.calls]
    elif isinstance(outcome, Answer):
        trigger, ids = outcome.trigger, list(outcome.call_ids)
    else:
        reason, tool, ids = outcome.reason.code, outcome.tool, [c["id"] for c in round_.calls]
    confirmed = outcome.confirmed if isinstance(outcome, Answer | Steps) else None
    return {
        "outcome": _name(outcome, decision),
        "reason": reason,
        "tool": tool,
        "trigger": trigger,
        "tool_call_ids": ids,
        "confirmed": confirmed and confirmed.value,
    }
