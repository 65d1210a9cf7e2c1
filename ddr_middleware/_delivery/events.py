"""Tells logs, callbacks and traces what came of a request. Nothing here holds tool output."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables.config import ensure_config

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import Answer, Declined, NextStep
from ddr_middleware._decision.verdict import Verdict

EVENT_NAME = "direct_return"

logger = logging.getLogger("ddr_middleware")

_MESSAGES = {
    "returned": "Returned directly",
    "shadowed": "Direct return shadowed",
    "declined": "Direct return declined",
    "step": "Chain step",
    "stopped": "Chain stopped",
}


def report(verdict: Verdict) -> None:
    with _at_no_cost_to_the_run():
        dispatch_custom_event(EVENT_NAME, _record(verdict))


async def areport(verdict: Verdict) -> None:
    with _at_no_cost_to_the_run():
        await adispatch_custom_event(EVENT_NAME, _record(verdict))


def describe(verdict: Verdict) -> str:
    outcome, label = verdict.outcome, _MESSAGES[verdict.name]
    if isinstance(outcome, NextStep):
        return f"{label} {outcome.number} ({outcome.call['name']!r})."
    return f"{label}: {outcome}." if isinstance(outcome, Declined) else f"{label}."


def _record(verdict: Verdict) -> dict[str, Any]:
    """Write the log record and the trace's event, and give the data of both."""
    outcome, data = verdict.outcome, _data(verdict)
    error = outcome.error if isinstance(outcome, Declined) else None
    is_routine = verdict.name in ("returned", "step")
    logger.log(
        logging.WARNING if error else logging.DEBUG if is_routine else logging.INFO,
        "%s",
        describe(verdict),
        exc_info=error,
        extra={**data, "thread_id": ensure_config().get("configurable", {}).get("thread_id")},
    )
    _upstream.add_to_trace(EVENT_NAME, data)
    return data


def _data(verdict: Verdict) -> dict[str, Any]:
    outcome, round_ = verdict.outcome, verdict.round
    reason, tool, trigger = None, None, round_.ask and round_.ask.trigger
    if isinstance(outcome, NextStep):
        tool, trigger, ids = outcome.call["name"], None, [outcome.call["id"]]
    elif isinstance(outcome, Answer):
        trigger, ids = outcome.trigger, list(outcome.call_ids)
    else:
        reason, tool, ids = outcome.reason.code, outcome.tool, [c["id"] for c in round_.calls]
    return {
        "outcome": verdict.name,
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
