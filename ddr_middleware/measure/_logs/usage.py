"""Read a call's token usage in the spelling of any common provider, or of LangChain."""

import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from operator import add
from typing import Any, cast

from langchain_core.messages import UsageMetadata

from ddr_middleware.measure._errors import LogError
from ddr_middleware.measure._logs.values import dig

ONE_HOUR = "ephemeral_1h_input_tokens"  # The part of a cache write that is kept for an hour.

_MAX_TOKENS = 10**12
# Where LangChain, Anthropic and LiteLLM split a cache write by its lifetime.
_LIFETIMES = (
    "input_token_details",
    "cache_creation",
    "prompt_tokens_details.cache_creation_token_details",
)


@dataclass(frozen=True)
class Usage:
    """Tokens. `cached` and `written` are parts of `input`, and `written_1h` is one of `written`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    written: int = 0
    written_1h: int = 0

    @classmethod
    def of(cls, usage: UsageMetadata | None) -> "Usage":
        """Take the counts from what `read_usage` gave."""
        cache = (f"input_token_details.cache_{part}" for part in ("read", "creation"))
        return cls(
            *(dig(usage, p) or 0 for p in ("input_tokens", "output_tokens", *cache, ONE_HOUR))
        )

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


def read_usage(usage: object) -> UsageMetadata | None:
    """Give usage in LangChain's terms, where the input includes its cached part."""
    if not isinstance(usage, Mapping):
        return None
    if isinstance(billed := usage.get("billed_units"), Mapping):  # Cohere's.
        return read_usage(billed)
    # Anthropic reports cached tokens on top of `input_tokens`; the others, as a part of it.
    extra_read = _count(usage, "cache_read_input_tokens")
    extra_written = _count(usage, "cache_creation_input_tokens")
    tokens_in = _count(usage, "prompt_tokens", "prompt_eval_count") or (
        _count(usage, "input_tokens") + extra_read + extra_written
    )
    if not tokens_in:  # Clients write zeros when a stream reported nothing.
        return None
    tokens_out = _count(usage, "completion_tokens", "output_tokens", "eval_count")
    read = extra_read or _count(
        usage,
        *_in_any_tier("input_token_details", "cache_read"),
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
    )
    brief, hour = (
        _count(usage, *(f"{place}.{name}" for place in _LIFETIMES))
        for name in ("ephemeral_5m_input_tokens", ONE_HOUR)
    )
    written = extra_written or _count(
        usage,
        *_in_any_tier("input_token_details", "cache_creation"),
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
    )
    # langchain-anthropic zeroes `cache_creation` when it can split it by lifetime.
    written = max(written, brief + hour)
    reasoning = _count(
        usage,
        *_in_any_tier("output_token_details", "reasoning"),
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
    )
    # xAI bills its reasoning beside the output; the others, as a part of it.
    if (
        reasoning > tokens_out
        or _count(usage, "total_tokens") == tokens_in + tokens_out + reasoning
    ):
        tokens_out += reasoning
    if read + written > tokens_in:
        raise LogError("its usage has more cached tokens than input tokens")
    counts = {
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "total_tokens": tokens_in + tokens_out,
        "input_token_details": {"cache_read": read, "cache_creation": written},
        "output_token_details": {"reasoning": reasoning},
    }
    return cast(UsageMetadata, counts | {ONE_HOUR: hour} if hour else counts)


def usage_from(
    tokens_in: Any, tokens_out: Any, read: Any, written: Any, reasoning: Any, hour: int = 0
) -> dict[str, Any]:
    """Spell a tracer's counts for `read_usage`."""
    total, cached = _tokens(tokens_in), _tokens(read) + _tokens(written)
    return {
        # The conventions include the cached part, but some tracers copy Anthropic's figure.
        "input_tokens": total + cached if cached > total else total,
        "output_tokens": tokens_out,
        "input_token_details": {"cache_read": read, "cache_creation": written, ONE_HOUR: hour},
        "output_token_details": {"reasoning": reasoning},
    }


def langfuse_usage(details: object) -> object:
    """Spell Langfuse's counts for `read_usage`. They should not overlap, but many do."""
    if not isinstance(details, Mapping) or "input" not in details:
        return details
    # The oldest form has costs and a unit too.
    counts = {
        str(k): _tokens(n) for k, n in details.items() if not re.search("(?i)cost|unit", str(k))
    }

    def most(pattern: str) -> int:
        return max((count for name, count in counts.items() if re.search(pattern, name)), default=0)

    def uncached(side: str) -> int:
        # The priority tier's counts are never taken out of the others.
        own = (name for name in counts if not re.search("cache|ephemeral|priority", name))
        return sum(counts[name] for name in own if side in name)

    read, hour = most("cache_read|cached"), most("_1h")
    written = max(most("cache_creation|cache_write"), most("_5m") + hour)
    tokens_in, tokens_out, total = uncached("input"), uncached("output"), most("^total$")
    if total == most("^input$") + most("^output$"):  # Older clients leave the parts in the whole.
        tokens_in, tokens_out = most("^input$"), most("^output$")
    elif total and most("^input_(ephemeral|flex)"):
        # Langfuse's handler took overlapping parts out of LangChain's input, but kept its total.
        tokens_in = max(total - tokens_out, 0)
    elif not most("priority_cache"):
        tokens_in += read + written
    return usage_from(tokens_in, tokens_out, read, written, most("reasoning"), hour)


def _in_any_tier(details: str, name: str) -> list[str]:
    """Give a count's paths: langchain-openai puts the service tier before its name."""
    return [f"{details}.{tier}{name}" for tier in ("", "flex_", "priority_")]


def _count(usage: Mapping[str, Any], *paths: str) -> int:
    """Give the first of these counts that is present, or 0."""
    present = ((value, path) for path in paths if (value := dig(usage, path)) is not None)
    return _tokens(*next(present, (0,)))


def _tokens(value: Any, name: str = "a count") -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)  # Some exporters quote 64-bit integers.
    if value is not None and (type(value) not in (int, float) or not 0 <= value < _MAX_TOKENS):
        raise LogError(f"{name} in its usage is not a count of tokens")
    return int(value or 0)
