"""How the model may ask: with the signal, or with two more arguments of each tool.

Every model call pays for these words. Stored threads were sent them too, and new Claude models
refuse a thread whose tools changed, so they are frozen.
"""

import weakref
from typing import NamedTuple

from langchain.agents.middleware import ToolCallRequest
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.json_schema import dereference_refs

from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool, parameters_of
from ddr_middleware._round.own_tool import OwnTool
from ddr_middleware._stored import (
    ARGUMENTS,
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    without_ours,
)

DESCRIPTION = (
    "Call together with your last tools to end the turn and show the user their raw output. "
    "Not if you must read it first."
)
REPLY_DESCRIPTION = "Said instead if all succeed. {{1}} is call 1's output, {{1.id}} a JSON field."
# Plain types: some providers refuse a union with null.
_FLAG = {
    "type": "boolean",
    "description": "End the turn with this output. Not if you must read it first.",
}
_REPLY = {"type": "string", "description": REPLY_DESCRIPTION}


def signal_tool(name: str, *, reply: bool, description: str | None = None) -> OwnTool:
    properties = {SIGNAL_REPLY: {"type": "string", "description": REPLY_DESCRIPTION}}
    return OwnTool(
        name=name,
        description=description or DESCRIPTION,
        args_schema={"type": "object", "properties": properties if reply else {}},
    )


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

    def widen(self, tools: list[Tool]) -> list[Tool]:
        return [
            (self._widened(tool) or tool)
            if isinstance(tool, BaseTool) and self._takes_arguments(tool.name)
            else tool
            for tool in tools
        ]

    def _takes_arguments(self, name: str) -> bool:
        return self._options.may_end_turn(name) and not self._options.is_chain(name)

    def is_widened(self, tool: Tool | None) -> bool:
        """Whether the trigger's arguments in a call to a tool are ours, and not its own."""
        return isinstance(tool, BaseTool) and self._widened(tool) is not None

    def strip(self, request: ToolCallRequest) -> ToolCallRequest:
        arguments = request.tool_call["args"]
        is_offered = self._options.trigger == "argument"
        if not is_offered or ARGUMENTS.isdisjoint(arguments) or not self.is_widened(request.tool):
            return request
        call = request.tool_call.copy()
        call["args"] = without_ours(arguments)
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
        if schema and "$ref" in schema:  # Or our properties would hide those that it refers to.
            schema = dereference_refs(schema)
        if schema is None or not ARGUMENTS.isdisjoint(schema.get("properties") or ()):
            return None
        properties = {**(schema.get("properties") or {}), FLAG_ARGUMENT: _FLAG}
        if self._options.reply_may_hide(tool.name):
            properties[REPLY_ARGUMENT] = _REPLY
        wider = {"type": "object", **schema, "properties": properties}
        # A tool with no description of its own is sent its schema's docstring.
        said = tool.description or convert_to_openai_tool(tool)["function"].get("description", "")
        return tool.model_copy(update={"args_schema": wider, "description": said})
