"""The developer's say: what `decide` is shown, and how it is called."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor, run_in_executor
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime

from ddr_middleware._delivery.feature import Decision
from ddr_middleware._round.mode import Mode


@dataclass(frozen=True, kw_only=True)
class ToolRound:
    """A round that has passed the safety rules and `allow`, but no check yet, as `decide` sees it.

    Attributes:
        calls: The tool calls in the model's order, without the signal.
        results: Their results, in the same order.
        requested: Whether the model or the tools asked for a direct return.
        answer: The text that the user would get.
        messages: The conversation so far.
        runtime: The agent's runtime, with its `context` and `store`.

    Example:
        ```python
        def only_for_staff(round: ToolRound) -> bool | None:
            return None if round.runtime.context.is_staff else False


        DirectReturnMiddleware(decide=only_for_staff)
        ```
    """

    calls: Sequence[ToolCall]
    results: Sequence[ToolMessage]
    requested: bool
    answer: str
    messages: Sequence[AnyMessage]
    runtime: Runtime[Any]


Decide = Callable[[ToolRound], Awaitable[bool | None] | bool | None]
Vote = bool | Exception | None


class SyncAndAsyncDecide(ABC):
    """A `decide` with an async twin, which async runs use."""

    @abstractmethod
    def __call__(self, round_: ToolRound, /) -> bool | None: ...

    @abstractmethod
    async def acall(self, round_: ToolRound, /) -> bool | None: ...


async def vote_on(answer: str, decision: Decision, request: ModelRequest[Any], mode: Mode) -> Vote:
    """The vote of a sync or async `decide`, or the exception that it raised."""
    if (decide := decision.options.decide) is None:
        return None
    round_ = ToolRound(
        calls=decision.round.calls,
        results=tuple(receipt.result for receipt in decision.round.receipts),
        requested=decision.round.requested,
        answer=answer,
        messages=tuple(request.messages),
        runtime=request.runtime,
    )
    if mode is Mode.ASYNC and isinstance(decide, SyncAndAsyncDecide):
        decide = decide.acall
    try:
        is_quick = mode is Mode.SYNC or inspect.iscoroutinefunction(decide)
        vote = decide(round_) if is_quick else await run_in_executor(None, decide, round_)
        if not inspect.isawaitable(vote):
            return _checked(vote)
        if mode is Mode.ASYNC:
            return await _awaited(vote)
        # In a thread of its own, since this one may be running a loop, as in a notebook.
        with ContextThreadPoolExecutor(max_workers=1) as pool:
            return pool.submit(asyncio.run, _awaited(vote)).result()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return error


async def _awaited(vote: Awaitable[object]) -> bool | None:
    return _checked(await vote)


def _checked(vote: object) -> bool | None:
    if vote is None or isinstance(vote, bool):
        return vote
    raise TypeError(f"`decide` must give True, False or None, not {type(vote).__name__}.")
