"""What is known, further in, about the model call that the middleware is making."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest

from ddr_middleware._decision.verdict import Verdict
from ddr_middleware._delivery.events import describe


class _ModelCall(NamedTuple):
    task_id: str | None = None
    verdict: Verdict | None = None


_running: ContextVar[_ModelCall | None] = ContextVar("ddr_model_call", default=None)


@contextmanager
def calling_model(request: ModelRequest[Any], verdict: Verdict | None) -> Iterator[None]:
    """Enclose a model call.

    Raises:
        ValueError: If another instance of the middleware is making the same call.
    """
    task = request.runtime and request.runtime.execution_info
    outer = _running.get()
    if task and outer and outer.task_id == task.task_id:
        raise ValueError(
            "The agent has two instances of DirectReturnMiddleware. List one, with the options of "
            "both: `allow`, `succeeded`, `reply` and `formatters` can each differ by tool."
        )
    token = _running.set(_ModelCall(task.task_id if task else None, verdict))
    try:
        yield
    finally:
        _running.reset(token)


def why_model_is_called() -> str:
    """Say why a direct return or a chain did not take this model call's place."""
    verdict = (_running.get() or _ModelCall()).verdict
    return " ".join(describe(outcome, verdict) for outcome in verdict.outcomes) if verdict else ""
