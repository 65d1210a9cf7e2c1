"""Sizes in tokens: of messages, and of what the middleware adds to a request."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.utils.function_calling import convert_to_openai_tool

import ddr_middleware._replay as core
from ddr_middleware.measure._tokens import compact_json, count_tokens

CALL_TOKENS = 12  # The signal's name and a provider's framing, without the reply.
STEP_TOKENS = 20  # A step's JSON wrapper, or the heading above its result.
PUSH = (  # The sentence for the system prompt that makes a model write chains.
    "When you already know your next tool calls, make them all in one run_steps call, "
    "and pass outputs on with {{1}}."
)

_FRAMING = 4  # What a provider puts around each message and each call.
_SENTENCE = re.compile(r"[^.\n]++\.?")
_NAME = re.compile(r"[\w-]+")

# By name: each tool's `name`, `description` and `parameters`, whichever provider it was logged for.
Tools = Mapping[str, dict[str, Any]]


def offered(schemas: Iterable[Any]) -> Tools:
    tools = {}
    for function in (_inside(schema, "function") for schema in schemas):
        name, description = str(function.get("name")), str(function.get("description", ""))
        parameters = _inside(_inside(function, "parameters"), "input_schema")
        tools[name] = {"name": name, "description": description, "parameters": parameters}
    return tools


def parameters_of(tool: Mapping[str, Any]) -> dict[str, Any] | None:
    listed = tool["parameters"].get("properties")
    return listed if isinstance(listed, dict) else None


def schema_tokens(options: core.Options, tools: Iterable[str] = ()) -> int:
    """What these options add to each request: our tools, and our arguments on `tools`."""
    bare: list[Any] = [core.signal_tool(name, reply=False) for name in tools]
    widened = core.ArgumentTrigger(options).widen(bare) if options.trigger == "argument" else bare
    own = [tool for feature in core.features_for(options) for tool in feature.tools]
    ours, theirs = (
        sum(count_tokens(compact_json(convert_to_openai_tool(tool))) for tool in listed)
        for listed in ([*own, *widened], bare)
    )
    return ours - theirs


def hint_tokens(system: str, tools: Tools, options: core.Options) -> int:
    """The lists of `with_fields`, and the system prompt's sentences about our tools."""
    push = [s for s in _SENTENCE.findall(system) if any(map(options.is_ours, _NAME.findall(s)))]
    fields = ("".join(t["description"].partition(core.FIELDS_HEADING)[1:]) for t in tools.values())
    return sum(map(count_tokens, [*push, *fields]))


def texts(message: BaseMessage) -> list[str]:
    """A message's text, and the name and arguments of each call."""
    if not isinstance(message, AIMessage):
        return [message.text]
    made = [text for c in message.tool_calls for text in (c["name"], compact_json(c["args"]))]
    invalid = (text or "" for c in message.invalid_tool_calls for text in (c["name"], c["args"]))
    return [message.text, *made, *invalid]


def message_tokens(*messages: BaseMessage) -> int:
    framed = sum(1 + len(getattr(message, "tool_calls", ())) for message in messages)
    return _FRAMING * framed + sum(count_tokens(text) for m in messages for text in texts(m))


def call_tokens(*calls: ToolCall) -> int:
    return sum(
        _FRAMING + count_tokens(c["name"]) + count_tokens(compact_json(c["args"])) for c in calls
    )


def _inside(value: object, key: str) -> dict[str, Any]:
    """Step into a schema by a key that only some providers use."""
    inner = value.get(key, value) if isinstance(value, dict) else None
    return inner if isinstance(inner, dict) else {}
