"""Reads a conversation as a list of events, for `plot_trace` and the demo."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, UsageMetadata

import ddr_middleware._replay as core

Kind = Literal["message", "model", "check", "tool", "failure", "step", "follow", "direct", "gap"]

_SPEAKERS = {"human": "User", "HumanMessageChunk": "User", "system": "System"}


@dataclass(frozen=True)
class Event:
    """A message or a check. The results of parallel calls share a step."""

    step: int | None
    kind: Kind
    heading: str
    text: str
    calls: Sequence[str] = ()
    usage: UsageMetadata | None = None


def read_events(messages: Sequence[BaseMessage]) -> list[Event]:
    """The events in order, without the results of our own tools, which never vary."""
    own_results = (core.SIGNAL_RESULT, core.CHAIN_RESULT)
    shown = [m for m in messages if not (m.type == "tool" and m.content in own_results)]
    # Middleware adds messages of its own, which only their lack of metadata gives away.
    has_metadata = any(map(_has_model_metadata, messages))
    tool_names: dict[str | None, str] = {}
    events: list[Event] = []
    step, model_calls = 0, count(1)
    for message in shown or messages:
        text, calls = _text(message), list(_calls(message))
        tool_names |= {c["id"]: c["name"] for c in getattr(message, "tool_calls", ())}
        if check := message.response_metadata.get(core.CHECK_KEY):
            step += 1
            said = ", ".join(
                f"{v['tool']}: {v['verdict'] or 'no verdict'}" for v in check["verdicts"]
            )
            events.append(
                Event(step, "check", "Check: a short model call", said, (), check["usage"])
            )
        if not (message.type == "tool" and events and events[-1].kind in ("tool", "failure")):
            step += 1
        if isinstance(message, ToolMessage):
            name = message.name or tool_names.get(message.tool_call_id) or "unknown"
            events.append(Event(step, *_result(name, message), text))
        elif not isinstance(message, AIMessage):
            events.append(Event(step, "message", _speaker(message), text))
        elif ours := _ours(message):
            events.append(Event(step, ours[0], f"{ours[1]}: no model call", text, calls))
        elif has_metadata and not (_has_model_metadata(message) or calls):
            events.append(Event(step, "message", "Assistant: no call recorded", text))
        else:
            shadow = " (skippable)" if core.SHADOW_KEY in message.response_metadata else ""
            heading = f"Model call {next(model_calls)}{shadow}"
            events.append(Event(step, "model", heading, text, calls, message.usage_metadata))
    return events


def _ours(message: BaseMessage) -> tuple[Kind, str] | None:
    if core.is_direct_return(message):
        return "direct", "Direct return"
    if made := core.step_of(message):
        return "step", f"Chain step {made.get('step')}"
    if made := core.follow_up_of(message):
        return "follow", f"Follow-ups, level {made.get('level')}"
    return None


def _has_model_metadata(message: BaseMessage) -> bool:
    is_models = isinstance(message, AIMessage) and not _ours(message)
    return is_models and bool(getattr(message, "usage_metadata", None) or message.response_metadata)


def _speaker(message: BaseMessage) -> str:
    if message.additional_kwargs.get("lc_source") == "summarization":
        return "Summary of earlier messages"
    return _SPEAKERS.get(message.type) or getattr(message, "role", message.type).capitalize()


def _result(name: str, message: ToolMessage) -> tuple[Kind, str]:
    if message.status == "error":
        return "failure", f"Failed: {name}"
    if core.looks_failed(message) and not core.is_direct_result(message):
        return "failure", f"Looks failed: {name}"
    return "tool", f"Tool: {name}"


def _text(message: BaseMessage) -> str:
    """A message's text, with the type of each other block in its place."""
    call_ids = {call["id"] for call in getattr(message, "tool_calls", ())} - {None}
    parts = []
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str):
            parts.append(block)
        elif isinstance(block.get("text"), str):
            parts.append(block["text"])
        elif block.get("call_id", block.get("id")) not in call_ids:
            parts.append(f"[{block.get('type', 'data')}]")
    return "\n".join(parts)


def _calls(message: BaseMessage) -> Iterator[str]:
    for call in getattr(message, "tool_calls", ()):
        yield from _spelled(call["name"], call["args"])
    for call in getattr(message, "invalid_tool_calls", ()):
        yield f"invalid: {call.get('name')}({call.get('args')})"


def _spelled(name: str, arguments: dict[str, Any]) -> list[str]:
    """Spell a call, or a chain in its usual form as the calls that it stands for."""
    if name == core.CHAIN_NAME:
        with suppress(AttributeError, LookupError, TypeError, ValueError, RecursionError):
            steps = (_spelled(s["tool"], json.loads(s["args"]))[0] for s in arguments["steps"])
            return [f"{number}. {step}" for number, step in enumerate(steps, 1)] or [f"{name}()"]
    listed = (
        f"{key}={json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)}"
        for key, value in arguments.items()
    )
    return [f"{name}({', '.join(listed)})"]
