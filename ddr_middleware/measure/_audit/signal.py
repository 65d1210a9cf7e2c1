"""Sizes in tokens: of messages, and of the schemas that the middleware really sends."""

from collections.abc import Iterable
from functools import cache

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ddr_middleware._replay import (
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_RESULT,
    ArgumentTrigger,
    Options,
    Tools,
    own_tools,
    signal_tool,
)
from ddr_middleware.measure._tokens import compact_json, count_tokens

CALL_TOKENS = 12  # The call's name and a provider's framing, without the reply.


@cache
def result_tokens() -> int:
    """Count the signal's own result."""
    return count_tokens(SIGNAL_RESULT)


def schema_tokens(options: Options, tools: Iterable[str] = ()) -> int:
    """Count what these options add to each request: our tools, and our arguments on `tools`."""
    bare: Tools = [signal_tool(name, reply=False) for name in tools]
    offered = ArgumentTrigger(options).widen(bare) if options.trigger == "argument" else bare
    return sum(map(_tokens, [*own_tools(options), *offered])) - sum(map(_tokens, bare))


def call_texts(message: BaseMessage) -> list[str]:
    if not isinstance(message, AIMessage):
        return []
    texts = [text for c in message.tool_calls for text in (c["name"], compact_json(c["args"]))]
    return texts + [t or "" for c in message.invalid_tool_calls for t in (c["name"], c["args"])]


def message_tokens(message: BaseMessage) -> int:
    return sum(map(count_tokens, (message.text, *call_texts(message))))


def call_tokens(calls: Iterable[ToolCall]) -> int:
    return sum(count_tokens(c["name"]) + count_tokens(compact_json(c["args"])) for c in calls)


def argument_tokens(message: AIMessage) -> int:
    """Count what our arguments add to a message's calls."""
    return sum(
        count_tokens(compact_json({name: value})[1:-1])
        for call in message.tool_calls
        for name, value in call["args"].items()
        if name in (FLAG_ARGUMENT, REPLY_ARGUMENT)
    )


def _tokens(tool: BaseTool | dict[str, object]) -> int:
    return count_tokens(compact_json(convert_to_openai_tool(tool)))
