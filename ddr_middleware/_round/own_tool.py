"""The tools of ours that the model is offered. The middleware reads their calls from the thread."""

from collections.abc import Sequence
from typing import Any

from langchain_core.tools import BaseTool

from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._stored import CHAIN_NAME, own_result


class OwnTool(BaseTool):
    """Does nothing but answer its call, as providers demand."""

    def _run(self, /, **arguments: Any) -> str:
        return own_result(self.name)

    async def _arun(self, /, **arguments: Any) -> str:
        return own_result(self.name)


def offered(tools: list[Tool], own: Sequence[OwnTool]) -> list[Tool]:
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
        return tools if len(others) == len(tools) else others
    is_whole = {tool.name for tool in tools if type(tool) is OwnTool} == set(names)
    return tools if is_whole else [*own, *others]
