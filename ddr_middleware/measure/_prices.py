"""What a model's tokens cost, from the user or from the data bundled with genai-prices."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, time
from functools import lru_cache
from typing import Any

from ddr_middleware.measure._errors import require
from ddr_middleware.measure._logs.usage import Usage

# The names in LangChain, LiteLLM and OpenTelemetry that genai-prices would not find by itself.
_PROVIDERS = {"azure": "azure", "aws": "aws", "gcp": "google", "models": "google", "x": "x-ai"}
# A client for these APIs logs their name, whichever host it was pointed at.
_CLIENTS = ("openai", "anthropic", "langchain")
_BEDROCK_ID = re.compile(r"arn:aws|[a-z-]+\.[a-z]", re.IGNORECASE)
_PREFIXED = re.compile(r"(?P<provider>[\w-]+)[:/](?P<name>.+)")


class UnknownPriceError(ValueError):
    """The price of a model is neither given nor known."""


@dataclass(frozen=True)
class Prices:
    """USD per million tokens. A cache price is `None` where the model has none listed."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None

    def writing(self, used: Usage) -> "Prices":
        """The prices for a usage, some of whose cache writes may be kept for an hour."""
        if not (used.written_1h and self.cache_write and self.cache_write_1h):
            return self
        dearer = (self.cache_write_1h - self.cache_write) * used.written_1h / used.written
        return replace(self, cache_write=self.cache_write + dearer)

    def bill(self, used: Usage) -> float:
        cost = self.writing(used).cost
        return cost(used.input, used.output, cached=used.cached, written=used.written)

    def cost(
        self, input_tokens: float, output_tokens: float, *, cached: float = 0, written: float = 0
    ) -> float:
        """Price one call in USD. `cached` and `written` are parts of `input_tokens`."""
        read_price = self.input if self.cache_read is None else self.cache_read
        write_price = self.input if self.cache_write is None else self.cache_write
        return (
            (input_tokens - cached - written) * self.input
            + cached * read_price
            + written * write_price
            + output_tokens * self.output
        ) / 1e6


# Prices by the length of prompt above which they apply. The first is for any prompt.
Tiers = tuple[tuple[int, Prices], ...]


def for_prompt(tiers: Tiers, input_tokens: float) -> Prices:
    """The prices of one call. Past a threshold, all of its tokens take the higher rate."""
    return next((prices for above, prices in tiers[::-1] if input_tokens > above), tiers[0][1])


def given_prices(
    input_price: float | None, output_price: float | None, cache_price: float | None = None
) -> Prices | None:
    """Check the prices that a user gave. Giving neither of the first two is `None`."""
    if (input_price is None) != (output_price is None):
        raise ValueError("give both the input price and the output price, or neither")
    for name, price in (("input", input_price), ("output", output_price), ("cache", cache_price)):
        if price is not None and not (math.isfinite(price) and price >= 0):
            raise ValueError(f"the {name} price must be a number of 0 or more, not {price}")
    if input_price is None or output_price is None:
        return None
    return Prices(input_price, output_price)


@lru_cache(maxsize=256)
def listed_tiers(model: str) -> Tiers:
    """Look up today's prices of `name`, `provider:name` or `provider/name`.

    Only bundled data is read: genai-prices uses the network only when asked to update itself.

    Raises:
        UnknownPriceError: The model has no listed price.
    """
    for provider, name in _readings(model):
        with suppress(LookupError):
            # Off-peak hours are a discount, so the base price is the day's highest.
            hourly = (_tiers_at(hour, provider, name) for hour in range(24))
            return max(hourly, key=lambda tiers: (tiers[0][1].input, tiers[0][1].output))
    raise UnknownPriceError(f"no price is known for the model {model[:80]!r}")


@lru_cache(maxsize=256)
def hosted_name(model: str, provider: str | None) -> str:
    """Name a logged model for `listed_tiers`, with its provider unless that changes nothing."""
    if not provider:
        return model
    provider = re.sub(r"\W", "_", provider.lower())
    hosted = f"{provider}:{model.removeprefix('models/')}"
    there, anywhere = known_prices(hosted), known_prices(model)
    is_client = provider.partition("_")[0] in _CLIENTS
    return model if there == anywhere or (is_client and not there) else hosted


def known_prices(model: str) -> Prices | None:
    """A model's listed prices for a short prompt, if it has any."""
    with suppress(UnknownPriceError):
        return for_prompt(listed_tiers(model), 0)
    return None


def _readings(model: str) -> Iterator[tuple[str | None, str]]:
    """Each (provider, name) that a model's reference may mean, the likeliest first."""
    if _BEDROCK_ID.match(model):
        yield "aws", model
    elif prefixed := _PREFIXED.fullmatch(model):
        # A prefix is never just dropped: "ollama:deepseek-r1" does not cost what DeepSeek charges.
        provider = prefixed["provider"].lower()
        yield _PROVIDERS.get(provider.partition("_")[0], provider), prefixed["name"]
        if model[len(provider)] == "/":
            yield "openrouter", model
    elif ":" not in model:
        yield None, model


def _tiers_at(hour: int, provider: str | None, name: str) -> Tiers:
    genai_prices = require("genai_prices")
    when = datetime.combine(datetime.now(UTC), time(hour), UTC)
    price = genai_prices.calc_price(
        genai_prices.Usage(), name, provider_id=provider, genai_request_timestamp=when
    ).model_price
    if price.input_mtok is None or price.output_mtok is None:
        raise LookupError(name)
    rates = [getattr(price, f"{part.name}_mtok") for part in fields(Prices)]
    starts = {0, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}
    return tuple((at, Prices(*(_rate(rate, at) for rate in rates))) for at in sorted(starts))


def _rate(price: Any, start: int) -> Any:
    """What a price is from a threshold on. It may be one number, or rise with the prompt."""
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return None if price is None else float([getattr(price, "base", price), *reached][-1])
