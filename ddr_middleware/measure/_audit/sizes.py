"""Sizes in tokens: of messages, and of what the middleware adds to a request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

import ddr_middleware._replay as core
from ddr_middleware.measure._tokens import compact_json, count_tokens

CALL_TOKENS = 12  # The signal's name and a provider's framing, without the reply.
STEP_TOKENS = 20  # A step's JSON wrapper, or the heading above its result.
PUSH_TOKENS = 26  # The sentence for the system prompt that makes a model write chains.

_SENTENCE = re.compile(r"[^.\n]++\.?")
_NAME = re.compile(r"[\w-]+")


class Offered(NamedTuple):
    """A logged tool schema. `parameters` is `None` if it does not list them."""

    name: str
    description: str
    parameters: dict[str, Any] | None

    @property
    def is_chain(self) -> bool:
        return self.name == core.CHAIN_NAME and core.CHAIN_DESCRIPTION in self.description


def offered(tools: Sequence[Any]) -> Iterator[Offered]:
    for function in (_inside(tool, "function") for tool in tools):
        schema = _inside(_inside(function, "parameters"), "input_schema")
        parameters = _inside(schema, "properties") if "properties" in schema else None
        yield Offered(str(function.get("name")), str(function.get("description", "")), parameters)


def schema_tokens(options: core.Options, tools: Iterable[str] = ()) -> int:
    """Count what these options add to each request: our tools, and our arguments on `tools`."""
    bare: core.Tools = [core.signal_tool(name, reply=False) for name in tools]
    widened = core.ArgumentTrigger(options).widen(bare) if options.trigger == "argument" else bare
    return sum(map(_tokens, [*core.own_tools(options), *widened])) - sum(map(_tokens, bare))


def hint_tokens(system: str, tools: Sequence[Offered], options: core.Options) -> int:
    """Count the lists of `with_fields`, and the push: the prompt's sentences on our tools."""
    push = [s for s in _SENTENCE.findall(system) if any(map(options.is_ours, _NAME.findall(s)))]
    fields = ("".join(tool.description.partition(core.FIELDS_HEADING)[1:]) for tool in tools)
    return sum(map(count_tokens, [*push, *fields]))


def texts(message: BaseMessage) -> list[str]:
    """Give a message's text, and the name and arguments of each call."""
    if not isinstance(message, AIMessage):
        return [message.text]
    made = [text for c in message.tool_calls for text in (c["name"], compact_json(c["args"]))]
    invalid = (text or "" for c in message.invalid_tool_calls for text in (c["name"], c["args"]))
    return [message.text, *made, *invalid]


def message_tokens(message: BaseMessage) -> int:
    return sum(map(count_tokens, texts(message)))


def call_tokens(calls: Iterable[ToolCall]) -> int:
    return sum(count_tokens(c["name"]) + count_tokens(compact_json(c["args"])) for c in calls)


def _tokens(tool: BaseTool | dict[str, object]) -> int:
    return count_tokens(compact_json(convert_to_openai_tool(tool)))


def _inside(value: object, key: str) -> dict[str, Any]:
    """Step into a schema by a key that only some providers use."""
    inner = value.get(key, value) if isinstance(value, dict) else None
    return inner if isinstance(inner, dict) else {}
