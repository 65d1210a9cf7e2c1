"""The configurations that are compared, and the agent that each one gets."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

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

Factory = Callable[..., Any]


def choose_arms(factory: Factory, wanted: Iterable[str] | None) -> list[str]:
    """Check the factory, and give the arms to run. The baseline is always the first."""
    try:
        inspect.signature(factory).bind(**_arguments(factory, None, BASELINE))
    except (TypeError, ValueError) as error:
        raise EvalError(
            "the agent's factory must be a function of (model, middleware) or "
            f"(model, middleware, arm): {error}"
        ) from error
    # Only its author knows which of an agent's tools deserve the static flag.
    possible = [arm for arm in ARMS if arm != "static" or _takes_arm(factory)]
    if wanted is None:
        # A factory written for 0.1.0 may not know this arm, and each arm runs its tools again.
        return [arm for arm in possible if arm != "chain"]
    chosen = {wanted} if isinstance(wanted, str) else set(wanted)
    if unknown := chosen - ARMS.keys():
        raise EvalError(f"there is no arm {min(unknown)!r}; the arms are {', '.join(ARMS)}")
    if chosen - set(possible):
        raise EvalError("the static arm needs a factory that takes `arm`, and flags its tools")
    return [arm for arm in possible if arm in chosen or arm == BASELINE]


def check_tool_names(
    tasks: Sequence[EvalTask],
    model: BaseChatModel,
    factory: Factory,
    arms: Sequence[str],
    *,
    built_in: bool,
) -> None:
    """Refuse a misspelt tool, with which `never_calls` would always pass and `calls` never."""
    unknown = {n: t.id for t in tasks for n in (*t.never_calls, *(c.name for c in t.calls))}
    known: set[str] = set()
    for arm in ARMS if built_in else arms:
        if unknown.keys() <= known:
            return
        known.update(_tools_of(factory, model, arm))
    for name, task in unknown.items():
        close = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        # Middleware can add tools as it runs, so in a user's agent only a near miss is sure.
        if name not in known and (close or built_in):
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(sorted(known))}"
            raise EvalError(f"task {task!r}: the agent has no tool {name!r}; {hint}")


def distinct_arms(
    model: BaseChatModel, factory: Factory, wanted: Iterable[str] | None
) -> list[str]:
    """Choose the arms, but for a static one that flags the same tools as the baseline."""
    chosen = choose_arms(factory, wanted)
    if "static" in chosen:
        plain, static = (_tools_of(factory, model, arm).values() for arm in (BASELINE, "static"))
        before, after = ({t.name for t in tools if t.return_direct} for tools in (plain, static))
        if static and before == after:
            chosen.remove("static")
    return chosen


def _tools_of(factory: Factory, model: BaseChatModel, arm: str) -> Mapping[str, BaseTool]:
    """Give an agent's tools by name. An agent that is not `create_agent`'s may show none."""
    node = getattr(new_agent(factory, model, arm)[0], "nodes", {}).get("tools")
    return getattr(getattr(node, "bound", None), "tools_by_name", {})


def new_agent(factory: Factory, model: BaseChatModel, arm: str) -> tuple[Any, bool]:
    """Build an arm's agent, and tell whether its factory is async."""
    try:
        agent = factory(**_arguments(factory, model, arm))
        if is_async := inspect.iscoroutine(agent):
            agent = wait(agent)
    except Exception as error:
        raise EvalError(f"the agent's factory failed in arm {arm!r}: {summary(error)}") from error
    if not hasattr(agent, "invoke"):
        raise EvalError(f"the factory must return an agent, not {type(agent).__name__}")
    return agent, is_async


def wait(work: Coroutine[Any, Any, Any]) -> Any:
    with _LOOP_LOCK:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


_LOOP_LOCK = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Give the one loop of all async agents: a model's client is bound to the first it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ddr-eval-loop", daemon=True).start()
    return loop


def _arguments(factory: Factory, model: BaseChatModel | None, arm: str) -> dict[str, Any]:
    middleware = [DirectReturnMiddleware(**_OPTIONS[arm])] if arm in _OPTIONS else []
    named = {"arm": arm} if _takes_arm(factory) else {}
    return {"model": model, "middleware": middleware, **named}


def _takes_arm(factory: Factory) -> bool:
    return "arm" in inspect.signature(factory).parameters
