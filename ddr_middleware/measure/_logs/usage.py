"""Read a call's token usage in the spelling of any common provider or tracer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import UsageMetadata

from ddr_middleware.measure._errors import LogError
from ddr_middleware.measure._logs.values import dig

TRACED = "is_traced"  # Set on a tracer's counts, whose input should include its cached part.

_ONE_HOUR = "ephemeral_1h_input_tokens"
_MAX_TOKENS = 10**12
# Each count's paths: LangChain's and the providers', then OpenTelemetry's and OpenInference's.
_INPUT = "billed_units.input_tokens prompt_tokens prompt_eval_count input_tokens prompt"
_OUTPUT = "billed_units.output_tokens completion_tokens output_tokens eval_count completion"
_READ = """cache_read_input_tokens prompt_cache_hit_tokens input_token_details.cache_read
    input_token_details.flex_cache_read input_token_details.priority_cache_read
    prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
    cache_read.input_tokens prompt_details.cache_read"""
_WRITTEN = """cache_creation_input_tokens input_token_details.cache_creation
    input_token_details.flex_cache_creation input_token_details.priority_cache_creation
    prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens
    cache_creation.input_tokens cache_write.input_tokens prompt_details.cache_write"""
_KEPT_FOR = """input_token_details.ephemeral_{0}_input_tokens
    cache_creation.ephemeral_{0}_input_tokens
    prompt_tokens_details.cache_creation_token_details.ephemeral_{0}_input_tokens"""
_REASONING = """output_token_details.reasoning output_token_details.flex_reasoning
    output_token_details.priority_reasoning completion_tokens_details.reasoning_tokens
    output_tokens_details.reasoning_tokens
    reasoning.output_tokens reasoning_tokens completion_details.reasoning"""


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
        cache = [f"input_token_details.cache_{part}" for part in ("read", "creation")]
        paths = ("input_tokens", "output_tokens", *cache, _ONE_HOUR)
        return cls(*(dig(usage, path) or 0 for path in paths))


def read_usage(usage: object) -> UsageMetadata | None:
    """Usage in LangChain's terms, where the input includes its cached part."""
    if not (isinstance(usage, Mapping) and usage):
        return None
    tokens_in, tokens_out, read, written, reasoning = (
        _count(usage, paths) for paths in (_INPUT, _OUTPUT, _READ, _WRITTEN, _REASONING)
    )
    brief, hour = (_count(usage, _KEPT_FOR.format(lifetime)) for lifetime in ("5m", "1h"))
    written = max(written, brief + hour)  # langchain-anthropic zeroes it when it has the parts.
    # Anthropic reports cached tokens on top of `input_tokens`, and some tracers copy that figure.
    if TRACED in usage:
        tokens_in += read + written if read + written > tokens_in else 0
    elif not usage.get("prompt_tokens"):
        tokens_in += sum(_count(usage, f"cache_{way}_input_tokens") for way in ("read", "creation"))
    if not tokens_in:  # Clients write zeros when a stream reported nothing.
        return None
    # xAI bills its reasoning beside the output; the others, as a part of it.
    total = _count(usage, "total_tokens")
    if reasoning > tokens_out or total == tokens_in + tokens_out + reasoning:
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
    return cast(UsageMetadata, counts | {_ONE_HOUR: hour} if hour else counts)


def langfuse_usage(details: object) -> object:
    """Spell Langfuse's counts for `read_usage`. They should not overlap, but many do."""
    if not isinstance(details, Mapping) or "input" not in details:
        return details
    # The oldest form has costs and a unit too.
    given = {str(k): n for k, n in details.items() if not re.search("(?i)cost|unit", str(k))}
    counts = {name: _count({"count": count}, "count") for name, count in given.items()}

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
    spelled = {"prompt": tokens_in, "completion": tokens_out, "reasoning_tokens": most("reasoning")}
    cache = {"cache_read": read, "cache_creation": written, _ONE_HOUR: hour}
    return {TRACED: True, "input_token_details": cache, **spelled}


def _count(usage: Mapping[str, Any], paths: str) -> int:
    """The first of these counts that is not 0."""
    for path in paths.split():
        value = dig(usage, path) or 0
        if isinstance(value, str) and value.isdecimal() and len(value) < 13:
            value = int(value)  # Some exporters quote 64-bit integers.
        if type(value) not in (int, float) or not 0 <= value < _MAX_TOKENS:
            raise LogError(f"{path} in its usage is not a count of tokens")
        if value:
            return int(value)
    return 0
