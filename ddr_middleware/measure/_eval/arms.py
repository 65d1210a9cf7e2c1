"""The configurations that are compared, and the agent that each one gets."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.language_models import BaseChatModel

from ddr_middleware._replay import DirectReturnMiddleware
from ddr_middleware.measure._errors import EvalError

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


def build(factory: Factory, model: BaseChatModel, arm: str) -> Any:
    """Give a new agent, or an awaitable of one if the factory is async."""
    return factory(**_arguments(factory, model, arm))


def _arguments(factory: Factory, model: BaseChatModel | None, arm: str) -> dict[str, Any]:
    middleware = [DirectReturnMiddleware(**_OPTIONS[arm])] if arm in _OPTIONS else []
    return {"model": model, "middleware": middleware} | (
        {"arm": arm} if _takes_arm(factory) else {}
    )


def _takes_arm(factory: Factory) -> bool:
    return "arm" in inspect.signature(factory).parameters
