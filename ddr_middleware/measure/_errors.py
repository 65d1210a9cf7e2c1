"""Why an audit or an evaluation stops."""

from importlib import import_module
from typing import Any

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
    ModelTimeoutError,
)

# For the clients that do not raise LangChain's types. A 402 is an account with no credit.
_BY_STATUS: dict[object, type[ModelError]] = {
    401: ModelAuthenticationError,
    402: ModelPermissionDeniedError,
    403: ModelPermissionDeniedError,
    404: ModelNotFoundError,
}
_BY_CAUSE = {ConnectionError: ModelConnectionError, TimeoutError: ModelTimeoutError}
_MAX_CAUSES = 10


class LogError(ValueError):
    """A log cannot be read. The message says where and why."""


class NotAConversationError(LogError):
    """A value is valid JSON, but holds no messages."""


class EvalError(ValueError):
    """An evaluation cannot start or go on. The message says why."""


class ProviderError(EvalError):
    """The model's server cannot be used. `__cause__` is its client's exception."""


class MissingExtraError(ImportError):
    """A package of the ``measure`` extra is not installed."""


def require(module: str) -> Any:
    """Import a module of the extra, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs the 'measure' extra ({module.partition('.')[0]} is missing); "
            'in a clone of ddr-middleware, run: pip install ".[measure]"',
            name=module,
        ) from error


def classify(error: BaseException | None) -> type[ModelError]:
    """LangChain's type for a provider's error, or plain `ModelError` if it is of no kind."""
    for _ in range(_MAX_CAUSES):
        if error is None:
            break
        if isinstance(error, ModelError):
            return type(error)
        response = getattr(error, "response", None)
        if status := getattr(error, "status_code", getattr(response, "status_code", None)):
            return _BY_STATUS.get(status, ModelError)
        for cause, kind in _BY_CAUSE.items():
            if isinstance(error, cause):
                return kind
        error = error.__cause__ or error.__context__
    return ModelError


def is_misconfigured(error: BaseException) -> bool:
    """Whether the address, key, account or model name is wrong, so that no request can work."""
    return issubclass(classify(error), (ModelConnectionError, *_BY_STATUS.values()))


def summary(error: BaseException) -> str:
    """Describe an exception in one short line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")
