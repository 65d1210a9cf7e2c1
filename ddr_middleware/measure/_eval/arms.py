"""The set-ups that are compared, and the agent that each one gets."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from ddr_middleware._replay import DirectReturnMiddleware
from ddr_middleware.measure._errors import EvalError, summary
from ddr_middleware.measure._eval.task import EvalTask

BASELINE = "none"
ARMS = {
    BASELINE: "no middleware",
    "static": "static flag",
    "tool": "signal tool",
    "argument": "argument trigger",
    "chain": "chains",
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "tool": {},
    "argument": {"trigger": "argument"},
    "chain": {"chain": True},
}
_LOOP_LOCK = threading.Lock()

Factory = Callable[..., Any]


class Agents:
    """Builds a new agent for each run, so that no run learns from another."""

    def __init__(self, factory: Factory, model: BaseChatModel) -> None:
        self._factory, self._model = factory, model
        try:
            signature = inspect.signature(factory)
            self._takes_arm = "arm" in signature.parameters
            signature.bind(**self._arguments(BASELINE))
        except (TypeError, ValueError) as error:
            raise EvalError(
                "the agent's factory must be a function of (model, middleware) or "
                f"(model, middleware, arm): {error}"
            ) from error

    def choose_arms(self, wanted: Iterable[str] | None) -> list[str]:
        """The arms to run, with the baseline first."""
        # Only its author knows which of an agent's tools deserve the static flag.
        if wanted is None:
            wanted = ["static", "tool", "argument"] if self._takes_arm else ["tool", "argument"]
        chosen = {wanted} if isinstance(wanted, str) else set(wanted)
        if unknown := chosen - ARMS.keys():
            raise EvalError(f"there is no arm {min(unknown)!r}; the arms are {', '.join(ARMS)}")
        if "static" in chosen and not self._takes_arm:
            raise EvalError("the static arm needs a factory that takes `arm`, and flags its tools")
        if "static" in chosen and self._flags("static") == self._flags(BASELINE) != {}:
            chosen.remove("static")  # It would only pay for the baseline again.
        return [arm for arm in ARMS if arm in chosen or arm == BASELINE]

    def build(self, arm: str) -> tuple[Any, bool]:
        """An arm's agent, and whether its factory is async."""
        try:
            made = self._factory(**self._arguments(arm))
            agent = wait(made) if inspect.iscoroutine(made) else made
        except Exception as error:
            cause = summary(error)
            raise EvalError(f"the agent's factory failed in arm {arm!r}: {cause}") from error
        if not hasattr(agent, "invoke"):
            raise EvalError(f"the factory must return an agent, not {type(agent).__name__}")
        return agent, agent is not made

    def refuse_misspelt_tools(
        self, tasks: Sequence[EvalTask], arms: Iterable[str], *, built_in: bool
    ) -> None:
        """With a misspelt tool, `never_calls` would always pass and `calls` never."""
        named = {n: t.id for t in tasks for n in (*t.never_calls, *(c.name for c in t.calls))}
        known: set[str] = set()
        for arm in ARMS if built_in else arms:
            if named.keys() <= known:
                return
            known.update(self._flags(arm))
        for name, task in named.items():
            close = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
            # Middleware can add tools as it runs, so in a user's agent only a near miss is sure.
            if name not in known and (close or built_in):
                listed = ", ".join(sorted(known))
                hint = f"did you mean {close[0]!r}?" if close else f"it has {listed}"
                raise EvalError(f"task {task!r}: the agent has no tool {name!r}; {hint}")

    def _flags(self, arm: str) -> dict[str, bool]:
        """Each tool's static flag, by name. An agent that is not `create_agent`'s may show none."""
        node = getattr(self.build(arm)[0], "nodes", {}).get("tools")
        tools = getattr(getattr(node, "bound", None), "tools_by_name", {})
        return {name: tool.return_direct for name, tool in tools.items()}

    def _arguments(self, arm: str) -> dict[str, Any]:
        middleware = [DirectReturnMiddleware(**_OPTIONS[arm])] if arm in _OPTIONS else []
        named = {"arm": arm} if self._takes_arm else {}
        return {"model": self._model, "middleware": middleware, **named}


def wait(coroutine: Any) -> Any:
    with _LOOP_LOCK:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """All async agents share one loop, since a model's client is bound to the first it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ddr-eval-loop", daemon=True).start()
    return loop
