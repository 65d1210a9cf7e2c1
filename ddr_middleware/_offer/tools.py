"""The tools of ours that the model is offered.

Every model call pays for their words. Stored threads were sent them too, and new Claude models
refuse a thread whose tools changed, so released wording is frozen.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.tools import BaseTool

from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._stored import CHAIN_NAME, SIGNAL_REPLY, own_result

Tools = list[Tool]

DESCRIPTION = (
    "Call together with your last tools to end the turn and show the user their raw output. "
    "Not if you must read it first."
)
REPLY_DESCRIPTION = "Said instead if all succeed. {{1}} is call 1's output, {{1.id}} a JSON field."
CHAIN_DESCRIPTION = (
    "Make several tool calls in order. Use it whenever you know your next calls. Extra lookups are "
    "fine, but add no action that needs you to read a result first. It stops at a failure. You get "
    "the results so far"
)
ARGS_DESCRIPTION = 'JSON. "{{1}}" is step 1\'s output, "{{1.a.0.id}}" a field.'


class OwnTool(BaseTool):
    """Does nothing: the middleware reads the call from the conversation."""

    def _run(self, /, **arguments: Any) -> str:
        return own_result(self.name)

    async def _arun(self, /, **arguments: Any) -> str:
        return own_result(self.name)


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
