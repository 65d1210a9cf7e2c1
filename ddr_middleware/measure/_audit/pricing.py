"""Which prices apply to each call."""

from dataclasses import asdict, replace

from ddr_middleware.measure._prices import (
    Prices,
    Tiers,
    UnknownPriceError,
    given_prices,
    hosted_name,
    known_prices,
    listed_tiers,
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
        self._chosen = "given" if self._given else model
        self._cache_price = cache_price
        self._used: dict[str, Tiers] = {}

    def of(self, model: str | None, provider: str | None = None) -> Tiers:
        name = self._chosen or (model and hosted_name(model, provider))
        if not name:
            raise UnknownPriceError("the log does not name its model")
        if name not in self._used:
            tiers = ((0, self._given),) if self._given else listed_tiers(name)
            self._used[name] = tuple((above, self._with_cache(prices)) for above, prices in tiers)
        return self._used[name]

    def of_checker(self, model: object, agents: Tiers) -> Tiers:
        """A checker whose price is unknown is charged at the agent's own."""
        return self.of(model) if isinstance(model, str) and known_prices(model) else agents

    def report(self) -> dict[str, dict[str, float]]:
        return {name: asdict(tiers[0][1]) for name, tiers in self._used.items()}

    def _with_cache(self, prices: Prices) -> Prices:
        read = prices.cache_read if self._cache_price is None else self._cache_price
        return replace(
            prices,
            cache_read=prices.input * _CACHE_READ_SHARE if read is None else read,
            cache_write=prices.cache_write or prices.input,
            cache_write_1h=prices.cache_write_1h or prices.cache_write or prices.input,
        )
