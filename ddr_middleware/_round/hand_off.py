"""Mends the messages that a tool hands to another agent, which knows nothing of our calls."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage, convert_to_messages
from langgraph.types import Command, Send

from ddr_middleware._options import Options
from ddr_middleware._round.messages import exchange_before, previous
from ddr_middleware._stored import STEP_KEY, own_result, step_of


def with_messages(command: Command[Any], change: Callable[[Any], Any]) -> Command[Any]:
    """A command in whose update the messages, if it has any, are changed."""
    return replace(command, update=_changed(command.update, change))


def handed_over(
    command: Command[Any], call: ToolCall, written: Sequence[ToolCall], options: Options
) -> Command[Any]:
    """A tool's command, with a whole conversation wherever it gives one to the parent graph."""

    def mended(messages: object) -> object:
        return _mended(messages, call, written, options) if isinstance(messages, list) else messages

    def sent(target: Any) -> Any:
        if isinstance(target, Send):
            target = copy(target)
            target.arg = _changed(target.arg, mended)
        return target

    if command.graph != Command.PARENT:
        return command
    goto = command.goto
    goto = list(map(sent, goto)) if isinstance(goto, list | tuple) else sent(goto)
    return replace(with_messages(command, mended), goto=goto)


def _changed(state: object, change: Callable[[Any], Any]) -> object:
    if isinstance(state, dict) and "messages" in state:
        return {**state, "messages": change(state["messages"])}
    return state


def _mended(
    messages: list[Any], call: ToolCall, written: Sequence[ToolCall], options: Options
) -> list[Any]:
    """Answer our own calls beside a hand-off. It drops the results of every call but its own."""
    try:
        handed = convert_to_messages(messages)
    except (ValueError, NotImplementedError):
        return messages
    exchange = exchange_before(handed, len(handed))
    results = exchange.following if exchange else handed
    answered = [getattr(message, "tool_call_id", None) for message in results]
    if call["id"] not in answered:
        return messages
    missing = [
        ToolMessage(own_result(made["name"]), tool_call_id=made["id"], name=made["name"])
        for made in (exchange.message.tool_calls if exchange else written)
        if options.is_ours(made["name"]) and made["id"] not in answered
    ]
    position = len(handed) - len(results) + answered.index(call["id"])
    mended = [*messages[:position], *missing, *messages[position:]]
    if exchange and step_of(exchange.message) and not previous(exchange):
        # Without its chain, a step's output would have no result to be sent in.
        marks = {k: v for k, v in exchange.message.response_metadata.items() if k != STEP_KEY}
        mended[exchange.index] = exchange.message.model_copy(update={"response_metadata": marks})
    return mended
