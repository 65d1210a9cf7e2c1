"""Turns a decision into what LangChain expects from a model call."""

import uuid
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config
from langgraph.types import Command

from ddr_middleware import _stored as stored
from ddr_middleware._decision.outcomes import Answer, FollowUps, Steps
from ddr_middleware._decision.verdict import Decision
from ddr_middleware._offer.history import repeats_marker
from ddr_middleware._round.declined import Declined

Response = ModelResponse[Any] | ExtendedModelResponse[Any]


def own_message(action: Answer | Steps | FollowUps, decision: Decision) -> AIMessage:
    """Give the answer or the calls that take the model's place."""
    # A named agent signs its messages. An unnamed one can inherit its caller's name in the
    # config, so the two must agree.
    agent_name = ensure_config()["metadata"].get("lc_agent_name")
    name = agent_name if agent_name == decision.round.exchanges[0].message.name else None
    message = AIMessage("", id=str(uuid.uuid4()), name=name, response_metadata=check_mark(decision))
    if isinstance(action, Answer):
        message.content = action.text
        message.response_metadata |= {
            stored.ANSWER_KEY: stored.marker(action.trigger, action.call_ids),
            **repeats_marker(action, decision.round),
        }
        return message
    message.tool_calls = list(action.calls)
    ids = [call["id"] for call in action.calls]
    if isinstance(action, Steps):
        first = stored.step_marker(action.chain_id, action.numbers[0])
        message.response_metadata[stored.STEP_KEY] = first
        numbers = dict(zip(ids, action.numbers, strict=True))
        message.additional_kwargs[stored.STEP_NUMBERS_KEY] = numbers
        message.additional_kwargs[stored.STEP_JUDGED_KEY] = action.is_action
        if action.confirmed:
            message.additional_kwargs[stored.STEP_CONFIRMED_KEY] = action.confirmed.value
    else:
        message.response_metadata[stored.FOLLOW_KEY] = {
            "level": action.level,
            "after": dict(zip(ids, action.after, strict=True)),
            "marks": marks_for_model(decision),
        }
    return message


def check_mark(decision: Decision) -> dict[str, Any]:
    return {stored.CHECK_KEY: decision.check} if decision.check else {}


def marks_for_model(decision: Decision) -> dict[str, object]:
    """Give what the model's next message is to record of why it was called."""
    round_ = decision.round
    marks: dict[str, object] = {}
    if round_.follow_ups and not round_.was_read:
        marks |= stored.follow_up_of(round_.follow_ups[-1].message).get("marks", {})
    for outcome in decision.outcomes:
        if isinstance(outcome, Answer):
            marks[stored.SHADOW_KEY] = stored.marker(outcome.trigger, outcome.call_ids)
        elif isinstance(outcome, Declined):
            marks.setdefault(stored.DECLINED_KEY, outcome.marker)
        elif isinstance(outcome, FollowUps) and decision.shadow:
            calls = [{"name": call["name"], "args": call["args"]} for call in outcome.calls]
            marks[stored.SHADOW_FOLLOW_KEY] = calls
    # The signal's own result tells the model to go on. An argument has none.
    if round_.has_reply_argument:
        marks[stored.UNSAID_KEY] = True
    return marks


def with_update(response: ModelResponse[Any], update: dict[str, object]) -> Response:
    """What LangChain gets from our hook: what was said, and this change of state."""
    if stored.CHAIN_KEY in update and response.structured_response is not None:
        # LangChain would end the run here, with the steps silently left out.
        message, *results = response.result
        refused = {"content": stored.TOO_EARLY, "status": "error"}
        response = ModelResponse([message, *(r.model_copy(update=refused) for r in results)])
    return ExtendedModelResponse(response, Command(update=update)) if update else response
