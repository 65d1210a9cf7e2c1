"""Turns a verdict into what LangChain expects from a model call."""

import uuid
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config
from langgraph.types import Command

from ddr_middleware import _stored as stored
from ddr_middleware._decision.outcomes import Answer, Declined, FollowUps, Steps
from ddr_middleware._decision.verdict import Verdict
from ddr_middleware._offer.history import repeats_marker

Response = ModelResponse[Any] | ExtendedModelResponse[Any]


def own_message(action: Answer | Steps | FollowUps, verdict: Verdict) -> AIMessage:
    """Give the answer or the calls that take the model's place."""
    # A named agent signs its messages. An unnamed one can inherit its caller's name in the
    # config, so the two must agree.
    agent_name = ensure_config()["metadata"].get("lc_agent_name")
    name = agent_name if agent_name == verdict.round.exchanges[0].message.name else None
    message = AIMessage("", id=str(uuid.uuid4()), name=name)
    if isinstance(action, Answer):
        message.content = action.text
        message.response_metadata = {
            stored.ANSWER_KEY: stored.marker(action.trigger, action.call_ids),
            **repeats_marker(action, verdict.round),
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
    else:
        message.response_metadata[stored.FOLLOW_KEY] = {
            "level": action.level,
            "after": dict(zip(ids, action.after, strict=True)),
            "marks": marks_for_model(verdict),
        }
    return message


def own_response(message: AIMessage, verdict: Verdict, update: dict[str, object]) -> Response:
    structured = verdict.action.structured if isinstance(verdict.action, Answer) else None
    return ExtendedModelResponse(ModelResponse([message], structured), Command(update=update))


def marks_for_model(verdict: Verdict) -> dict[str, object]:
    """Give what the model's next message is to record of why it was called."""
    round_ = verdict.round
    marks: dict[str, object] = {}
    if round_.follow_ups and not round_.was_read:
        marks |= stored.follow_up_of(round_.follow_ups[-1].message).get("marks", {})
    for outcome in verdict.outcomes:
        if isinstance(outcome, Answer):
            marks[stored.SHADOW_KEY] = stored.marker(outcome.trigger, outcome.call_ids)
            marks[stored.SHADOW_ANSWER_KEY] = outcome.text
        elif isinstance(outcome, Declined):
            marks.setdefault(stored.DECLINED_KEY, outcome.marker)
        elif isinstance(outcome, FollowUps) and verdict.shadow:
            calls = [{"name": call["name"], "args": call["args"]} for call in outcome.calls]
            marks[stored.SHADOW_FOLLOW_KEY] = calls
    # The signal's own result tells the model to go on. An argument has none.
    if round_.has_reply_argument:
        marks[stored.UNSAID_KEY] = True
    return marks


def model_response(
    response: ModelResponse[Any], marks: dict[str, object], update: dict[str, object]
) -> Response:
    """Pass on what the model said, with these marks on its message and this change of state."""
    message, *results = response.result
    if stored.CHAIN_KEY in update and response.structured_response is not None:
        # LangChain would end the run here, with the steps silently left out.
        refused = {"content": stored.TOO_EARLY, "status": "error"}
        results = [result.model_copy(update=refused) for result in results]
        response = ModelResponse([message, *results])
    if marks:
        marked = message.model_copy(update={"response_metadata": message.response_metadata | marks})
        response = replace(response, result=[marked, *results])
    return ExtendedModelResponse(response, Command(update=update)) if update else response
