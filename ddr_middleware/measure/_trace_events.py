"""Read a conversation as the events of a timeline."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

import ddr_middleware._replay as core

Kind = Literal["message", "model", "tool", "failure", "step", "follow", "direct", "gap"]

_MAX_EVENTS = 40
_MAX_LISTED_CALLS = 6
_NO_BREAK = "\N{NO-BREAK SPACE}"
_SPEAKERS = {"human": "User", "HumanMessageChunk": "User", "system": "System"}
_COUNTED: dict[Kind, str] = {
    "model": "model call",
    "tool": "tool call",
    "failure": "failure",
    "step": "chain step",
    "follow": "follow-up level",
    "direct": "direct return",
}


@dataclass(frozen=True)
class Event:
    """One box of a timeline. The results of parallel calls share a step."""

    step: int | None
    kind: Kind
    heading: str
    text: str
    calls: Sequence[str] = ()


def read_events(messages: Sequence[BaseMessage]) -> list[Event]:
    """Give one event for each message, except the results of our own tools, which never vary."""
    messages = [m for m in messages if not _is_own_result(m)] or messages
    # Middleware adds messages of its own, which only their lack of metadata gives away.
    has_metadata = any(map(_has_model_metadata, messages))
    tool_names: dict[str | None, str | None] = {}
    events = []
    model_calls = 0
    for step, group in enumerate(_steps(messages), start=1):
        for message in group:
            text = _text(message)
            tool_names |= {c["id"]: c["name"] for c in getattr(message, "tool_calls", ())}
            if isinstance(message, ToolMessage):
                name = message.name or tool_names.get(message.tool_call_id) or "unknown"
                events.append(_result(step, name, message))
            elif not isinstance(message, AIMessage):
                events.append(Event(step, "message", _speaker(message), text))
            elif core.is_direct_return(message):
                events.append(Event(step, "direct", "Direct return: no model call", text))
            elif made := core.step_of(message):
                heading = f"Chain step {made.get('step')}: no model call"
                events.append(Event(step, "step", heading, text, _calls(message)))
            elif made := core.follow_up_of(message):
                heading = f"Follow-ups, level {made.get('level')}: no model call"
                events.append(Event(step, "follow", heading, text, _calls(message)))
            elif has_metadata and not (_has_model_metadata(message) or _calls(message)):
                events.append(Event(step, "message", "Assistant: no call recorded", text))
            else:
                model_calls += 1
                shadow = " (skippable)" if core.SHADOW_KEY in message.response_metadata else ""
                heading = f"Model call {model_calls}{shadow}"
                events.append(Event(step, "model", heading, text, _calls(message)))
    return events


def tally(events: Sequence[Event], columns: int) -> list[str]:
    """Count the events in lines such as "2 model calls, 1 tool call"."""
    counts = Counter(event.kind for event in events)
    counts["tool"] += counts["failure"]
    text = ", ".join(
        f"{counts[kind]:,} {noun}{'' if counts[kind] == 1 else 's'}".replace(" ", _NO_BREAK)
        for kind, noun in _COUNTED.items()
        if counts[kind] or kind == "model"
    )
    return [line.replace(_NO_BREAK, " ") for line in textwrap.wrap(text, columns)]


def folded(events: Sequence[Event], columns: int) -> list[Event]:
    """Replace the middle of a long run by one event that counts what it held."""
    if len(events) <= _MAX_EVENTS:
        return list(events)
    kept = _MAX_EVENTS // 2 - 1
    middle = events[kept:-kept]
    gap = Event(
        None, "gap", f"{len(middle):,} messages left out", "\n".join(tally(middle, columns))
    )
    return [*events[:kept], gap, *events[-kept:]]


def _steps(messages: Sequence[BaseMessage]) -> Iterator[list[BaseMessage]]:
    for are_results, group in groupby(messages, lambda m: isinstance(m, ToolMessage)):
        if are_results:
            yield list(group)
        else:
            yield from ([message] for message in group)


def _is_own_result(message: BaseMessage) -> bool:
    return message.type == "tool" and message.content in (core.SIGNAL_RESULT, core.CHAIN_RESULT)


def _has_model_metadata(message: BaseMessage) -> bool:
    return (
        isinstance(message, AIMessage)
        and not (core.is_direct_return(message) or core.is_made(message))
        and bool(message.usage_metadata or message.response_metadata)
    )


def _speaker(message: BaseMessage) -> str:
    if message.additional_kwargs.get("lc_source") == "summarization":
        return "Summary of earlier messages"
    return _SPEAKERS.get(message.type) or getattr(message, "role", message.type).capitalize()


def _result(step: int, name: str, message: ToolMessage) -> Event:
    if message.status == "error":
        return Event(step, "failure", f"Failed: {name}", _text(message))
    is_vouched_for = core.is_direct_result(message) or core.has_reliable_status(message)
    if not is_vouched_for and core.fails_shown(message):
        return Event(step, "failure", f"Looks failed: {name}", _text(message))
    return Event(step, "tool", f"Tool: {name}", _text(message))


def _text(message: BaseMessage) -> str:
    """Give a message's text, with the name of each other block in its place."""
    if isinstance(message.content, str):
        return message.content
    call_ids = {call["id"] for call in getattr(message, "tool_calls", ())} - {None}
    parts = []
    for block in message.content:
        if isinstance(block, str):
            parts.append(block)
        elif isinstance(block.get("text"), str):
            parts.append(block["text"])
        elif block.get("call_id", block.get("id")) not in call_ids:
            parts.append(f"[{block.get('type', 'data')}]")
    return "\n".join(parts)


def _calls(message: AIMessage) -> list[str]:
    calls = [line for call in message.tool_calls for line in _call_lines(call)]
    calls += [f"invalid: {c.get('name')}({c.get('args')})" for c in message.invalid_tool_calls]
    if len(calls) > _MAX_LISTED_CALLS:
        listed = _MAX_LISTED_CALLS - 1
        calls[listed:] = [f"and {len(calls) - listed:,} more calls"]
    return calls


def _call_lines(call: ToolCall) -> list[str]:
    """Spell a call, or a chain as the calls that it stands for."""
    if call["name"] == core.CHAIN_NAME:
        with suppress(core.BadChainError):
            plan = core.read_plan(call, core.Options(chain=True))
            return [f"{step.number}. {_spelled(step.tool, step.args)}" for step in plan.written]
    return [_spelled(call["name"], call["args"])]


def _spelled(name: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={_value(value)}' for key, value in arguments.items())})"


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
