"""Turns a verdict into what LangChain expects from a model call."""

import uuid
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config
from langgraph.types import Command

from ddr_middleware import _stored as stored
from ddr_middleware._decision.outcomes import Answer, Declined, NextStep
from ddr_middleware._decision.verdict import Verdict
from ddr_middleware._offer.history import repeats_marker
from ddr_middleware._options import Options
from ddr_middleware._round.plan import chain_calls, vet
from ddr_middleware._round.request import answered_now, calls_digest

Response = ModelResponse[Any] | ExtendedModelResponse[Any]


def own_message(verdict: Verdict, request: ModelRequest[Any], options: Options) -> AIMessage | None:
    """Give the answer or the step that takes the model's place, if the verdict has one."""
    outcome, round_ = verdict.outcome, verdict.round
    metadata: dict[str, Any]
    if isinstance(outcome, NextStep):
        text, calls = "", [outcome.call]
        metadata = {stored.STEP_KEY: stored.step_marker(outcome.chain_id, outcome.number)}
    elif isinstance(outcome, Answer) and not verdict.shadow:
        text, calls = outcome.text, []
        metadata = {stored.ANSWER_KEY: stored.marker(outcome.trigger, outcome.call_ids)}
        metadata |= repeats_marker(outcome, round_, request.state["messages"], options)
    else:
        return None
    # A named agent signs its messages. An unnamed one can inherit its caller's name in the
    # config, so the two must agree.
    agent_name = ensure_config()["metadata"].get("lc_agent_name")
    name = agent_name if agent_name == round_.exchanges[0].message.name else None
    return AIMessage(
        text, tool_calls=calls, id=str(uuid.uuid4()), name=name, response_metadata=metadata
    )


def own_response(
    message: AIMessage, verdict: Verdict, request: ModelRequest[Any], options: Options
) -> Response:
    answered_now(request).add(verdict.round.id)
    structured = verdict.outcome.structured if isinstance(verdict.outcome, Answer) else None
    update = {stored.RETURNED_KEY: verdict.round.id, **_watch(message, request, options)}
    return ExtendedModelResponse(ModelResponse([message], structured), Command(update=update))


def model_response(
    response: ModelResponse[Any], verdict: Verdict | None, sent: ModelRequest[Any], options: Options
) -> Response:
    """Pass on what the model said, with a note of its calls and of why it was called."""
    message = response.result[0] if response.result else None
    if not isinstance(message, AIMessage):
        return response
    update = _watch(message, sent, options)
    if stored.CHAIN_KEY in update and response.structured_response is not None:
        # LangChain would end the run here, with the steps silently left out.
        refused = {"content": stored.TOO_EARLY, "status": "error"}
        results = (result.model_copy(update=refused) for result in response.result[1:])
        response = ModelResponse([message, *results])
    marks: dict[str, object] = {}
    if verdict and isinstance(answer := verdict.outcome, Answer):
        update[stored.RETURNED_KEY] = verdict.round.id
        marks[stored.SHADOW_KEY] = stored.marker(answer.trigger, answer.call_ids)
        marks[stored.SHADOW_ANSWER_KEY] = answer.text
    if verdict and isinstance(verdict.outcome, Declined):
        marks[stored.DECLINED_KEY] = verdict.outcome.marker
    if marks:
        marked = message.model_copy(update={"response_metadata": message.response_metadata | marks})
        response = replace(response, result=[marked, *response.result[1:]])
    return ExtendedModelResponse(response, Command(update=update)) if update else response


def _watch(message: AIMessage, request: ModelRequest[Any], options: Options) -> dict[str, object]:
    """Note a message's calls as they are now, so that a later edit shows."""
    digest = calls_digest(message, request, options)
    if digest is None:
        return {}
    update: dict[str, object] = {stored.CALLS_KEY: digest, stored.WATCHED_KEY: True}
    if options.chain and chain_calls(message):
        update[stored.CHAIN_KEY] = {"calls": digest, **vet(message, request.tools, options)}
    return update
