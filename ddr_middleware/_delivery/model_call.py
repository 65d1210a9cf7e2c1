"""What is known, further in, about the model call that the middleware is making."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest

from ddr_middleware._decision.verdict import Decision
from ddr_middleware._delivery.events import describe


@dataclass
class ModelCall:
    task_id: str | None = None
    decision: Decision | None = None


_running: ContextVar[ModelCall | None] = ContextVar("ddr_model_call", default=None)


@contextmanager
def calling_model(request: ModelRequest[Any]) -> Iterator[ModelCall]:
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
    token = _running.set(call := ModelCall(task.task_id if task else None))
    try:
        yield call
    finally:
        _running.reset(token)


def why_model_is_called() -> str:
    """Say why a direct return or a chain did not take this model call's place."""
    decision = (_running.get() or ModelCall()).decision
    return " ".join(describe(o, decision) for o in decision.outcomes) if decision else ""
