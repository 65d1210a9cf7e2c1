"""Tells logs, callbacks and traces what came of a round. Nothing here holds tool output."""

import logging
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables.config import ensure_config

from ddr_middleware import _upstream
from ddr_middleware._delivery.feature import Decision, Feature
from ddr_middleware._options import logger
from ddr_middleware._round.mode import Mode
from ddr_middleware._round.safety import Declined

_NAME = "direct_return"


async def report(decision: Decision, mode: Mode) -> None:
    for feature, outcome in decision.outcomes.items():
        error = outcome.error if isinstance(outcome, Declined) else None
        usual = logging.DEBUG if outcome is decision.action else logging.INFO
        try:
            data = _data(feature, decision)
            thread_id = ensure_config().get("configurable", {}).get("thread_id")
            line, extra = describe(feature, decision), {**data, "thread_id": thread_id}
            logger.log(logging.WARNING if error else usual, "%s", line, exc_info=error, extra=extra)
            _upstream.add_to_trace(_NAME, data)
            await mode.call(dispatch_custom_event, adispatch_custom_event, _NAME, data)
        except Exception:
            logger.debug("The direct_return event could not be sent.", exc_info=True)


def describe(feature: Feature, decision: Decision) -> str:
    outcome = decision.outcomes[feature]
    if isinstance(outcome, Declined):
        return f"{feature.when_declined[1]}: {outcome}."
    return outcome.summary(is_shadowed=decision.is_shadowed(outcome))


def _data(feature: Feature, decision: Decision) -> dict[str, Any]:
    outcome, round_ = decision.outcomes[feature], decision.round
    data = dict.fromkeys(("outcome", "reason", "tool", "trigger", "tool_call_ids", "confirmed"))
    if isinstance(outcome, Declined):
        return data | {
            "outcome": feature.when_declined[0],
            **outcome.marker,
            "trigger": round_.ask and round_.ask.trigger,
            "tool_call_ids": [call["id"] for call in round_.calls],
        }
    return data | {
        "outcome": "shadowed" if decision.is_shadowed(outcome) else outcome.event,
        "confirmed": outcome.confirmed and outcome.confirmed.value,
        **outcome.details(),
    }
