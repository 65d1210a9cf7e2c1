"""Price a conversation's calls, and what skipping one of them would change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ddr_middleware.measure._logs.usage import Usage
from ddr_middleware.measure._prices import Prices

MIN_CACHED_TOKENS = 1024


@dataclass(frozen=True)
class Tokens(Usage):
    """The tokens of one call. If it was `skipped`, the middleware saved it, so it is on no bill."""

    logged: bool = False
    skipped: bool = False


@dataclass(frozen=True)
class Charge:
    """One call's cost, and the price of one more token in each place, all in USD.

    Attributes:
        input: The cost of its input.
        output: The cost of its output.
        deferred: The part of `input` that filled the cache for the next call. Skipping this call
            only moves it there.
        output_token: A token that this call writes.
        schema_token: A token at the start of its prompt.
        history_token: A token that joins the history after this call, over all later calls.
        first_read: What a token costs on top of `schema_token` the first time that it is sent.
    """

    input: float = 0
    output: float = 0
    deferred: float = 0
    output_token: float = 0
    schema_token: float = 0
    history_token: float = 0
    first_read: float = 0

    @property
    def total(self) -> float:
        return self.input + self.output

    @property
    def avoidable(self) -> float:
        return self.total - self.deferred

    def of(self, written: int, kept: int) -> float:
        """Price more tokens that the model writes, and more that every later call reads."""
        return written * self.output_token + kept * self.history_token


class Gain(NamedTuple):
    """What skipping calls gains, and what it adds for each token of schema that they would read."""

    usd: float
    schema_token: float


def charges(
    tokens: Sequence[Tokens | None], price_list: Sequence[Prices], *, cache: bool
) -> list[Charge]:
    """Price the calls of one conversation, in order. One without tokens costs nothing."""
    calls = {at: used for at, used in enumerate(tokens) if used}
    parts = _cached_parts([*calls.values()]) if cache else [(0, 0)] * len(calls)
    result = [Charge()] * len(tokens)
    # Walking backwards keeps the price of later history a running sum.
    history_token = schema_tokens_later = 0.0
    next_cached = 0
    for at, (cached, written) in zip(reversed(calls), parts[::-1], strict=True):
        used, prices = calls[at], price_list[at]
        read_token = prices.cost(1, 0, cached=1)
        new_token = prices.cost(1, 0, written=1 if written else 0)
        schema_token = read_token if cached else new_token
        handed_on = max(0, min(used.input, next_cached) - cached)
        result[at] = Charge(
            input=prices.cost(used.input, 0, cached=cached, written=written),
            output=prices.cost(0, used.output),
            deferred=handed_on * (new_token - read_token),
            output_token=prices.cost(0, 1),
            schema_token=schema_token,
            history_token=history_token,
            first_read=new_token - schema_token,
        )
        history_token = new_token + schema_tokens_later
        schema_tokens_later += schema_token
        next_cached = cached
    return result


def _cached_parts(calls: Sequence[Tokens]) -> list[tuple[int, int]]:
    """Give each call's (read, written) tokens: as logged, or else as a cache would have them.

    That cache is empty when the conversation starts, and then always holds the last prompt.
    """
    log_shows_cache = any(call.cached or call.written for call in calls)
    parts = []
    held = 0
    last_made = max((at for at, call in enumerate(calls) if not call.skipped), default=0)
    for at, call in enumerate(calls):
        if call.skipped and at < last_made:
            # It filled no cache. A later call paid for its new tokens, so it only saved a read.
            parts.append((call.input if call.input >= MIN_CACHED_TOKENS else 0, 0))
            continue
        if call.logged and log_shows_cache:
            parts.append((call.cached, call.written))
        elif call.input < MIN_CACHED_TOKENS:
            parts.append((0, 0))
        else:
            # A prompt that shrank was trimmed or summarised, which loses the cache.
            read = held if MIN_CACHED_TOKENS <= held <= call.input else 0
            parts.append((read, call.input - read))
        held = call.input
    return parts
