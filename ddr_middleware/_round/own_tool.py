"""The tools of ours that the model is offered. The middleware reads their calls from the thread."""

from collections.abc import Sequence
from typing import Any

from langchain_core.tools import BaseTool

from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._stored import CHAIN_NAME, own_result
from ddr_middleware._upstream import is_built_into_gemini


class OwnTool(BaseTool):
    """Does nothing but answer its call, as providers demand."""

    metadata: dict[str, Any] | None = {}  # noqa: RUF012  Middleware may read every tool's.

    def _run(self, /, **arguments: Any) -> str:
        return own_result(self.name)

    async def _arun(self, /, **arguments: Any) -> str:
        return own_result(self.name)


def offered(tools: list[Tool], own: Sequence[OwnTool], ours: Sequence[OwnTool]) -> list[Tool]:
    """Offer `own` whenever another tool is offered, even if a selector dropped them.

    `ours` are all of the middleware's tools, which other middleware may have turned into dicts.
    """
    others = [tool for tool in tools if not _is_ours(tool, ours)]
    names = [tool.name for tool in own]
    if taken := next((name for name in map(name_of, others) if name in names), None):
        cure = "Give the signal another name with DirectReturnMiddleware(tool_name=...)."
        raise ValueError(
            f"The agent already has a tool named {taken!r}. "
            + ("Rename it, or leave out chain=True." if taken == CHAIN_NAME else cure)
        )
    if not own or all(map(is_built_into_gemini, others)):
        return tools if len(others) == len(tools) else others
    is_whole = {name_of(tool) for tool in tools if _is_ours(tool, ours)} == set(names)
    return tools if is_whole else [*own, *others]


def _is_ours(tool: Tool, ours: Sequence[OwnTool]) -> bool:
    if not isinstance(tool, dict):
        return type(tool) is OwnTool
    described = (name_of(tool), tool.get("function", tool).get("description"))
    return any(described == (own.name, own.description) for own in ours)
