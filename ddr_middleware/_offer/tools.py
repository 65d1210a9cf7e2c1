"""The tools and arguments that the model is offered.

Every model call pays for their words. Stored threads were sent them too, and new Claude models
refuse a thread whose tools changed, so released wording is frozen.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ddr_middleware._options import CHAIN_NAME, Options

Tools = list[BaseTool | dict[str, Any]]

SIGNAL_REPLY = "reply"
FLAG_ARGUMENT = "return_direct"
REPLY_ARGUMENT = "return_direct_reply"

DESCRIPTION = (
    "Call together with your last tools to end the turn and show the user their raw output. "
    "Not if you must read it first."
)
REPLY_DESCRIPTION = "Said instead if all succeed. {{1}} is call 1's output, {{1.id}} a JSON field."
# Written before the round is judged, so it must hold whether or not the return happens.
SIGNAL_RESULT = "Noted. If you continue, answer normally."
CHAIN_DESCRIPTION = (
    "Make several tool calls in order. Use it whenever you know your next calls. Extra lookups are "
    "fine, but add no action that needs you to read a result first. It stops at a failure. You get "
    "the results so far"
)
ARGS_DESCRIPTION = 'JSON. "{{1}}" is step 1\'s output, "{{1.a.0.id}}" a field.'
# Likewise. The model reads it only once the middleware is removed.
CHAIN_RESULT = "Noted. Only the steps that follow have run."

ARGUMENTS = frozenset({FLAG_ARGUMENT, REPLY_ARGUMENT})
# Plain types: some providers refuse a union with null.
_FLAG = {
    "type": "boolean",
    "description": "End the turn with this output. Not if you must read it first.",
}
_REPLY = {"type": "string", "description": REPLY_DESCRIPTION}


class OwnTool(BaseTool):
    """Does nothing: the middleware reads the call from the conversation."""

    def _run(self, /, **arguments: Any) -> str:
        return own_result(self.name)

    async def _arun(self, /, **arguments: Any) -> str:
        return own_result(self.name)


def own_result(name: str) -> str:
    return CHAIN_RESULT if name == CHAIN_NAME else SIGNAL_RESULT


def signal_tool(name: str, *, reply: bool, description: str | None = None) -> OwnTool:
    properties = {SIGNAL_REPLY: {"type": "string", "description": REPLY_DESCRIPTION}}
    return OwnTool(
        name=name,
        description=description or DESCRIPTION,
        args_schema={"type": "object", "properties": properties if reply else {}},
    )


def chain_tool(signal_name: str | None) -> OwnTool:
    """Make `run_steps`. With no signal's name, it does not say that a chain can end the turn."""
    # `args` is a string, since strict mode and Gemini refuse a free-form object.
    fields = {
        "tool": {"type": "string"},
        "args": {"type": "string", "description": ARGS_DESCRIPTION},
    }
    step = {"type": "object", "properties": fields, "required": ["tool", "args"]}
    ending = f", unless it ends with {signal_name}." if signal_name else "."
    return OwnTool(
        name=CHAIN_NAME,
        description=CHAIN_DESCRIPTION + ending,
        args_schema={
            "type": "object",
            "properties": {"steps": {"type": "array", "items": step}},
            "required": ["steps"],
        },
    )


def own_tools(options: Options) -> list[OwnTool]:
    name, text = options.tool_name, options.tool_description
    signal = signal_tool(name, reply=options.has_replies, description=text)
    return [
        *([signal] if options.trigger == "tool" else []),
        *([chain_tool(name if options.trigger else None)] if options.chain else []),
    ]


def offered(tools: Tools, own: Sequence[OwnTool]) -> Tools:
    """Offer these tools of ours whenever any other is offered, even if a selector dropped them."""
    others = [tool for tool in tools if type(tool) is not OwnTool]
    names = [tool.name for tool in own]
    if taken := next((name for name in map(name_of, others) if name in names), None):
        cure = "Give the signal another name with DirectReturnMiddleware(tool_name=...)."
        raise ValueError(
            f"The agent already has a tool named {taken!r}. "
            + ("Rename it, or leave out chain=True." if taken == CHAIN_NAME else cure)
        )
    if not (others and own):
        return others
    is_whole = {tool.name for tool in tools if type(tool) is OwnTool} == set(names)
    return tools if is_whole else [*own, *others]


def name_of(tool: BaseTool | dict[str, Any]) -> str | None:
    if isinstance(tool, dict):
        name: str | None = tool.get("function", tool).get("name")
        return name
    return getattr(tool, "name", None)


class _Cached(NamedTuple):
    original: weakref.ref[BaseTool]
    description: str
    args_schema: object
    widened: BaseTool | None


class ArgumentTrigger:
    """Offers copies of the tools with a wider schema. The user's tools are never changed."""

    def __init__(self, options: Options) -> None:
        self._options = options
        # Tools are unhashable, and other middleware may make new ones for every request.
        self._cache: dict[int, _Cached] = {}

    def __reduce__(self) -> tuple[type["ArgumentTrigger"], tuple[Options]]:
        return type(self), (self._options,)  # The cache holds weak references.

    def widen(self, tools: Tools) -> Tools:
        return [
            (self._widened(tool) or tool)
            if isinstance(tool, BaseTool) and self._takes_arguments(tool.name)
            else tool
            for tool in tools
        ]

    def _takes_arguments(self, name: str) -> bool:
        return self._options.may_end_turn(name) and not self._options.is_chain(name)

    def applies_to(self, tools: Tools, name: str) -> bool:
        """Tell whether the arguments of the named tool are ours, rather than its own."""
        named = [tool for tool in tools if isinstance(tool, BaseTool) and tool.name == name]
        if not named:
            # Outer middleware, such as a selector, no longer offers the tool that just ran.
            seen = (cached.original() for cached in self._cache.copy().values())
            named = [tool for tool in seen if tool is not None and tool.name == name]
        return bool(named) and all(self._widened(tool) is not None for tool in named)

    def strip(self, request: ToolCallRequest) -> ToolCallRequest:
        arguments = request.tool_call["args"]
        if ARGUMENTS.isdisjoint(arguments) or not (request.tool and self._widened(request.tool)):
            return request
        call = request.tool_call.copy()
        call["args"] = {name: value for name, value in arguments.items() if name not in ARGUMENTS}
        return request.override(tool_call=call)

    def _widened(self, tool: BaseTool) -> BaseTool | None:
        key, cache = id(tool), self._cache
        cached = cache.get(key)
        if (
            cached is None
            or cached.original() is not tool
            or cached.description is not tool.description
            or cached.args_schema is not tool.args_schema
        ):
            original = weakref.ref(tool, lambda _: cache.pop(key, None))
            cached = _Cached(original, tool.description, tool.args_schema, self._copy(tool))
            cache[key] = cached
        return cached.widened

    def _copy(self, tool: BaseTool) -> BaseTool | None:
        schema = parameters_of(tool)
        if schema is None or not ARGUMENTS.isdisjoint(schema.get("properties") or ()):
            return None
        properties = {**(schema.get("properties") or {}), FLAG_ARGUMENT: _FLAG}
        if self._options.reply_may_hide(tool.name):
            properties[REPLY_ARGUMENT] = _REPLY
        wider = {"type": "object", **schema, "properties": properties}
        return tool.model_copy(update={"args_schema": wider})


def parameters_of(tool: BaseTool | dict[str, Any]) -> dict[str, Any] | None:
    """Give the JSON schema that a provider gets, or `None` for a tool that takes free text."""
    if isinstance(tool, dict):
        spec: dict[str, dict[str, Any]] = tool.get("function", tool)
        return spec.get("parameters") or spec.get("input_schema")
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    parameters: dict[str, Any] | None = (
        convert_to_openai_tool(tool).get("function", {}).get("parameters")
    )
    return parameters
