"""Recognises a result that says nothing but success, or nothing at all."""

import re
from typing import Any, Literal

from ddr_middleware._results.fields import read
from ddr_middleware._results.reprs import plain_text

_LENGTH = 300
_SILENCE = re.compile(r"|null|none|true|<no output>", re.IGNORECASE)
_SUCCESS = re.compile(r"(?:ok|okay|done|success|successful|succeeded)[.!]?", re.IGNORECASE)
_FLAGS = ("ok", "success")
_OUTCOMES = ("status", "result", "message")
# With no digit, an id of four letters or more may be a word, such as "denied".
_ID = re.compile(
    r"(?!.*(?:err|fail|dry|tbd))(?:(?=.*[1-9])\w[\w.-]*+|(?!n[ai][nl]|no)[a-z]{1,3})", re.IGNORECASE
)


def plainness(text: str, arguments: dict[str, Any]) -> Literal["plain", "silent"] | None:
    """`"plain"` for `OK` and its like, and `"silent"` for `None`, `True` or only an id."""
    if len(text) > _LENGTH:
        return None
    data = read(text)
    if not isinstance(data, dict):
        words = (data if isinstance(data, str) else text).strip()
        if _SUCCESS.fullmatch(words):
            return "plain"
        return "silent" if _SILENCE.fullmatch(words) else None
    if "id" in data:
        given = plain_text(data.pop("id")) or ""
        if not _ID.fullmatch(given) or given != str(arguments.get("id", given)):
            return None
        if not data:
            return "silent"
    return "plain" if data and all(map(_says_success, data.items())) else None


def _says_success(field: tuple[str, object]) -> bool:
    name, value = field[0].lower(), field[1]
    if name in _FLAGS:
        return value is True
    return name in _OUTCOMES and isinstance(value, str) and bool(_SUCCESS.fullmatch(value))
