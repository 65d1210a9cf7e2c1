"""Finds where a result only repeats an argument of its call."""

import calendar
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ddr_middleware._results.fields import Place, walk
from ddr_middleware._results.reprs import Number, plain_text

# The argument that a piece of a result repeats, and for a date the order of its parts.
Echo = tuple[Place, str]

_MAX_TEXTS = 100  # Each is searched for in every text of the result.
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)(?::00(?:\.0++)?(?![\d.]))? ?")
_ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)")
_JOINT = re.compile(r"[a-z0-9_]|[.,]\d")  # Beside a match, it makes a longer word or number.
# A number that stands alone, and is no part of an id, a date, a time or a version.
_NUMBER = re.compile(
    r"(?<![\w-])(?<!\w[.,:/])-?(?:\d{1,3}(?:,\d{3})++|\d++)(?:\.\d++|,\d\d?+)?(?!\w|[-.,:/]\d)"
)


def normalised(text: str) -> str:
    """A text with no trace of case, spacing or the spelling of a date and time."""
    return _ISO_TIME.sub(r"\1 \2 ", " ".join(text.casefold().split())).strip()


class Echoes:
    """The arguments of one call, by value.

    Attributes:
        found: Each echo so far, with all the arguments that hold its value.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.found: dict[Echo, list[Echo]] = {}
        self._by_value: dict[object, list[Echo]] = {}
        for place, value in sorted(walk(arguments), key=lambda item: repr(item[0])):
            for key, order in _spellings(value):
                self._by_value.setdefault(key, []).append((place, order))
        texts = (key for key in self._by_value if isinstance(key, str))
        self._texts = sorted(texts, key=len, reverse=True)[:_MAX_TEXTS]

    def of_whole(self, value: object) -> tuple[Echo, ...]:
        """The echoes that a value of the result is. A number may repeat a text too."""
        keys = (_key(value), value.spelling if isinstance(value, Number) else None)
        return tuple(self._echo(key) for key in keys if key in self._by_value)

    def split(self, text: str) -> list[str | Echo]:
        """A normalised text, with each echo in it taken out."""
        pieces: list[str | Echo] = [text]
        for argument in (*(known for known in self._texts if known in text), None):
            pieces = [part for piece in pieces for part in self._split(piece, argument)]
        return pieces

    def _split(self, piece: str | Echo, argument: str | None) -> Iterator[str | Echo]:
        if isinstance(piece, str):
            done = 0
            for start, end, key in _occurrences(argument, piece) if argument else _numbers(piece):
                if key in self._by_value:
                    yield from (piece[done:start], self._echo(key))
                    done = end
            piece = piece[done:]
        yield piece

    def _echo(self, key: object) -> Echo:
        alike = self._by_value[key]
        self.found[alike[0]] = alike
        return alike[0]


def _occurrences(argument: str, text: str) -> Iterator[tuple[int, int, object]]:
    end = 0
    while (start := text.find(argument, end)) >= 0:
        end = start + len(argument)
        if not (_JOINT.match(text[max(start - 2, 0) : start][::-1]) or _JOINT.match(text, end)):
            yield start, end, argument


def _numbers(text: str) -> Iterator[tuple[int, int, object]]:
    for found in _NUMBER.finditer(text):
        yield *found.span(), Decimal(re.sub(r",(?=\d{3})", "", found[0]).replace(",", "."))


def _spellings(value: object) -> Iterator[tuple[object, str]]:
    if (key := _key(value)) is not None:
        yield key, ""
    if isinstance(key, str) and (date := _ISO_DATE.fullmatch(key)):
        year, month, day = date.groups()
        for name in {calendar.month_name[int(month)], calendar.month_abbr[int(month)]}:
            yield f"{name.lower()} {int(day)}, {year}", ""
            yield f"{int(day)} {name.lower()} {year}", ""
        yield f"{day}.{month}.{year}", ""
        # A tool that swaps the day and the month must not match its own successes.
        yield f"{day}/{month}/{year}", "day first"
        yield f"{month}/{day}/{year}", "month first"


def _key(value: object) -> object:
    """What an argument shares with its echo. A flag has no echo, since any `true` would do."""
    if isinstance(value, list):
        items = [None if isinstance(item, list) else _key(item) for item in value]
        return tuple(items) if items and None not in items else None
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = Number(repr(value))
    if isinstance(value, Number):
        return value.value
    return normalised(plain_text(value) or "") or None
