"""Finds where a result only repeats an argument of its call."""

import calendar
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ddr_middleware._results.fields import Place, walk
from ddr_middleware._results.reprs import Number, plain_text

# The arguments that a piece of a result repeats. Several may hold the same value.
Echo = tuple[Place, ...]

_MAX_TEXTS = 50  # Each is searched for in every text of the result.
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d)(?::00(?:\.0++)?(?![\d.]))?")
_ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)")
# A number that stands alone, and is no part of an id, a date, a time or a version.
_NUMBER = re.compile(
    r"(?<![\w-])(?<!\w[.,:/])(-?(?:\d{1,3}(?:,\d{3})++|\d++)(?:\.\d++|,\d\d?+)?)(?!\w|[-.,:/]\d)"
)


def normalised(text: str) -> str:
    """A text with no trace of case, spacing or the spelling of a date and time."""
    return _ISO_TIME.sub(r"\1 \2 ", " ".join(text.casefold().split())).replace("  ", " ").strip()


class Echoes:
    """The arguments of one call, by value.

    Attributes:
        found: The arguments, and parts of arguments, that the result has repeated so far.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.found: set[Place] = set()
        self._places: dict[object, list[Place]] = {}
        for place, value in walk(arguments):
            for key in _spellings(value) if place else ():
                self._places.setdefault(key, []).append(place)
        texts = (key for key in self._places if isinstance(key, str) and key)
        self._texts = sorted(texts, key=len, reverse=True)[:_MAX_TEXTS]

    def of_whole(self, value: object) -> Echo:
        """The arguments that equal a value of the result."""
        places = self._places.get(_key(value), [])
        if isinstance(value, Number):
            places = [*places, *self._places.get(value.spelling, ())]
        self.found.update(places)
        return tuple(places)

    def split(self, text: str) -> list[str | Echo]:
        """A normalised text, with each echo in it taken out."""
        pieces: list[str | Echo] = [text]
        for argument in self._texts:
            if argument in text:
                pieces = [part for piece in pieces for part in self._split_at(argument, piece)]
        return [part for piece in pieces for part in self._split_at_numbers(piece)]

    def _split_at(self, argument: str, text: str | Echo) -> Iterator[str | Echo]:
        done = start = 0
        while isinstance(text, str) and (start := text.find(argument, start)) >= 0:
            end = start + len(argument)
            if not (_joins(text[max(start - 2, 0) : start][::-1]) or _joins(text[end : end + 2])):
                yield text[done:start]
                yield self._echo(argument)
                done = end
            start = end
        yield text[done:]

    def _split_at_numbers(self, text: str | Echo) -> Iterator[str | Echo]:
        done = 0
        for found in _NUMBER.finditer(text) if isinstance(text, str) else ():
            number = Decimal(re.sub(r",(?=\d{3})", "", found[0]).replace(",", "."))
            if number in self._places:
                yield text[done : found.start()]
                yield self._echo(number)
                done = found.end()
        yield text[done:]

    def _echo(self, key: object) -> Echo:
        self.found.update(self._places[key])
        return tuple(self._places[key])


def _joins(beside: str) -> bool:
    """Whether the two characters next to a match make it part of a longer word or number."""
    return bool(re.match(r"[a-z0-9_]|[.,]\d", beside))


def _spellings(value: object) -> Iterator[object]:
    if (key := _key(value)) is not None:
        yield key
    if isinstance(key, str) and (date := _ISO_DATE.fullmatch(key)):
        year, month, day = map(int, date.groups())
        for name in {calendar.month_name[month].lower(), calendar.month_abbr[month].lower()}:
            yield from (f"{name} {day}, {year}", f"{day} {name} {year}")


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
