"""Decide which prices apply to each call."""

from dataclasses import asdict, replace

from langchain_core.messages import UsageMetadata

from ddr_middleware.measure._logs.usage import Usage
from ddr_middleware.measure._prices import (
    Prices,
    UnknownPriceError,
    given_prices,
    hosted_name,
    listed_prices,
)

_CACHE_READ_SHARE = 0.1  # What most providers charge for a cached token.


class Pricing:
    """The user's prices, else those of the model that the user names, else the logged model's."""

    def __init__(
        self,
        model: str | None,
        input_price: float | None,
        output_price: float | None,
        cache_price: float | None,
    ) -> None:
        self._given = given_prices(input_price, output_price, cache_price)
        self._model = model
        self._cache_price = cache_price
        self._used: dict[str, Prices] = {}

    def of(
        self, logged_model: str | None, provider: str | None, usage: UsageMetadata | None
    ) -> Prices:
        """Give a call's prices, with those of the cache filled in."""
        name = "given" if self._given else self._model
        name = name or (logged_model and hosted_name(logged_model, provider))
        if not name:
            raise UnknownPriceError("the log does not name its model")
        if name not in self._used:
            prices = self._given or listed_prices(name)
            read = prices.cache_read if self._cache_price is None else self._cache_price
            self._used[name] = replace(
                prices,
                cache_read=prices.input * _CACHE_READ_SHARE if read is None else read,
                cache_write=prices.cache_write or prices.input,
                cache_write_1h=prices.cache_write_1h or prices.cache_write or prices.input,
            )
        return self._used[name].writing(Usage.of(usage))

    def report(self) -> dict[str, dict[str, float]]:
        return {name: asdict(prices) for name, prices in self._used.items()}
