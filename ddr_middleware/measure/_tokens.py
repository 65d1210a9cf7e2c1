"""Count tokens offline, with the o200k vocabulary that ships inside bpe-openai."""

import json
from functools import cache
from typing import Any

from ddr_middleware.measure._errors import require

# bpe-openai refuses more than 200,000 tokens at once, and a character can take four.
_PIECE = 50_000


def count_tokens(text: str) -> int:
    """The o200k tokens of a text, which is an estimate for a model with another vocabulary."""
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    return sum(len(_tokenizer().encode_ordinary(piece)) for piece in pieces)


def compact_json(value: object) -> str:
    """A value as models and providers write it, without spaces or ASCII escapes."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


@cache
def _tokenizer() -> Any:
    return require("bpe_openai").get_encoding("o200k_base")
