"""Loads the real model that a flag names, and explains its faults in one line."""

import os
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelTimeoutError,
)
from langchain_core.language_models import BaseChatModel

from ddr_middleware.cli._terminal import CommandError
from ddr_middleware.measure._errors import classify, summary

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_TIMEOUT_SECONDS = 300


def load_model(spec: str, base_url: str | None = None) -> BaseChatModel:
    """Build the model named `provider:name`, at `base_url` if one is given."""
    provider, _, name = spec.partition(":")
    if not provider or not name:
        raise CommandError(
            f"Name the model as provider:name, such as openai:gpt-6-luna; got {spec!r}."
        )
    if base_url is not None and not base_url.lower().startswith(("http://", "https://")):
        raise CommandError(f"--base-url must start with http:// or https://; got {base_url!r}.")

    options: dict[str, Any] = {"base_url": base_url} if base_url else {}
    variable = _KEY_VARIABLES.get(provider)
    lacks_key = variable is not None and not os.environ.get(variable)
    if variable:
        options["timeout"] = _TIMEOUT_SECONDS
    if lacks_key:
        # A local server wants no key, but these clients do not start without one.
        options["api_key"] = "none"
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    except Exception as error:
        raise CommandError(f"Cannot load {spec}: {summary(error)}") from error
    if lacks_key and not base_url:
        raise CommandError(f"{spec} needs a key: set {variable}.")
    return model


def explain(error: BaseException, spec: str, base_url: str | None = None) -> str:
    """Say why a request to the model failed."""
    kind = classify(error)
    if issubclass(kind, ModelConnectionError | ModelTimeoutError):
        return f"Cannot reach {base_url or 'the server'} for {spec}: {summary(error)}"
    if issubclass(kind, ModelAuthenticationError):
        variable = _KEY_VARIABLES.get(spec.partition(":")[0], "the provider's key")
        return f"The server refused the key for {spec}: check {variable}."
    return f"The request to {spec} failed: {summary(error)}"
