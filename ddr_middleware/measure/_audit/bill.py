"""The one function that prices a conversation, be it logged or rewritten."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ddr_middleware.measure._logs.usage import Usage
from ddr_middleware.measure._prices import Tiers, for_prompt

# No prompt cache; the one that the log's usage shows; or one that always holds the last prompt.
Cache = Literal["none", "logged", "assumed"]


class Request(NamedTuple):
    """One model call, in tokens.

    Attributes:
        usage: What the provider reported for the logged call that this one stands for.
        held: What the cache could have held for that call.
    """

    tiers: Tiers
    input: float
    output: float
    usage: Usage | None = None
    held: float = 0

    def longer(self, read: float, written: float = 0) -> "Request":
        return Request(self.tiers, max(0, self.input + read), self.output + written, *self[3:])


def bill(requests: Iterable[Request], prefix: float, cache: Cache) -> Iterator[tuple[float, float]]:
    """The USD of each call's input and output.

    `prefix` is the system prompt and the tools, which other conversations keep in the cache.
    """
    held = prefix
    for request in requests:
        size, used = request.input, request.usage
        prices, cached, written = for_prompt(request.tiers, size), 0.0, 0.0
        if cache == "logged" and used:
            # The cache misses, and leaves unwritten, as many tokens as it did in the log.
            if used.cached:
                cached = max(0, min(size, used.cached + held - request.held))
            if used.written:
                written = max(0, size - cached - (used.input - used.cached - used.written))
            prices = prices.writing(used)
        elif cache != "none":
            was_trimmed = used and used.input < request.held
            cached = min(size, prefix if was_trimmed else held)
            written = size - cached
        yield prices.cost(size, 0, cached=cached, written=written), prices.cost(0, request.output)
        held = size


def total(requests: Iterable[Request], prefix: float = 0, cache: Cache = "none") -> float:
    return sum(map(sum, bill(requests, prefix, cache)))
