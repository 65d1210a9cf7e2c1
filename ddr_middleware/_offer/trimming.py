"""Takes follow-ups back when a trimmer, which counts their messages, leaves no question."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ddr_middleware import _upstream
from ddr_middleware._round.state import run_notes
from ddr_middleware._stored import TRIMMED, follow_up_of


def with_the_question(request: ModelRequest[Any]) -> ModelRequest[Any] | None:
    """The request as it would be with no follow-ups, if they have pushed the question out of it.

    They leave the thread too, and the run makes no more, so that later requests are the bare
    agent's own.
    """
    notes, stored = run_notes(), request.state["messages"]
    if any(message.type == "human" for message in reversed(request.messages)):
        notes.with_question = (request.messages, stored)
        return None
    sent_then, stored_then = notes.with_question
    known = {message.id for message in stored_then}
    newer = [m for m in stored[0 if known else _last_question(stored) :] if m.id not in known]
    if not (notes.levels or any(map(follow_up_of, newer))):
        return None
    if notes.last_said and notes.last_said.id not in known | {message.id for message in newer}:
        newer = [notes.last_said, *map(_lost_result, notes.last_said.tool_calls)]
    # What the trimmer dropped has passed no mask, so it is held back if a mask is at work.
    texts = {message.id: message.content for message in stored_then}
    is_masked = any(texts.get(m.id, m.content) != m.content for m in sent_then)
    seen = {message.id: message for message in request.messages}
    sent = [seen.get(m.id) or (_held_back(m) if is_masked else m) for m in newer]
    thread = _without_follow_ups([*(stored_then or stored[: -len(newer)]), *newer])
    _upstream.write_first("messages", [RemoveMessage(REMOVE_ALL_MESSAGES), *thread])
    notes.levels, notes.loses_follow_ups = 0, True
    state: Any = {**request.state, "messages": thread}
    return request.override(messages=_without_follow_ups([*sent_then, *sent]), state=state)


def _last_question(messages: Sequence[AnyMessage]) -> int:
    return next((i for i in reversed(range(len(messages))) if messages[i].type == "human"), 0)


def _lost_result(call: Any) -> ToolMessage:
    return ToolMessage(TRIMMED, tool_call_id=call["id"], name=call["name"])


def _held_back(message: AnyMessage) -> AnyMessage:
    return _upstream.with_content(message, TRIMMED) if message.type == "tool" else message


def _without_follow_ups(messages: list[AnyMessage]) -> list[AnyMessage]:
    """The messages, less the follow-ups since the last question."""
    start = _last_question(messages)
    kept, is_ours = messages[:start], False
    for message in messages[start:]:
        if isinstance(message, AIMessage) or message.type != "tool":
            is_ours = bool(follow_up_of(message))
        if not is_ours:
            kept.append(message)
    return kept
