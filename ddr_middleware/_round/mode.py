"""Lets one coroutine serve both sync and async runs."""

from collections.abc import Awaitable, Callable, Coroutine
from enum import Enum, auto
from typing import Any, TypeVar

_T = TypeVar("_T")


class Mode(Enum):
    """How the agent is being run."""

    SYNC = auto()
    ASYNC = auto()

    async def call(
        self, sync: Callable[..., _T], twin: Callable[..., Awaitable[_T]], *args: Any, **kwargs: Any
    ) -> _T:
        """Call a function in a sync run, or await its async twin in an async one."""
        return sync(*args, **kwargs) if self is Mode.SYNC else await twin(*args, **kwargs)

    async def result(self, value: Any) -> Any:
        """The value that a hook's handler gave, which an async run has yet to await."""
        return value if self is Mode.SYNC else await value


def finish(work: Coroutine[Any, Any, _T]) -> _T:
    """Run a coroutine in `Mode.SYNC`, where it never waits and so needs no event loop."""
    try:
        work.send(None)
    except StopIteration as end:
        value: _T = end.value
        return value
    except RuntimeError as error:
        # Python wraps a tool's `StopIteration`, which other middleware may want to catch.
        if str(error) == "coroutine raised StopIteration" and error.__cause__:
            raise error.__cause__ from None
        raise
    raise RuntimeError("A sync run tried to wait for an event loop.")
