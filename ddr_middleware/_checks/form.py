"""A call's form: its result with each echo masked, and the arguments that it does not echo.

A form has a frame, which holds every word and sign and never varies, and values, which may become
free.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ddr_middleware._checks.echoes import Echoes, normalised
from ddr_middleware._results.fields import Place, field, read, walk
from ddr_middleware._results.reprs import Number, Opaque, plain_text
from ddr_middleware._results.text import READ_LIMIT, spaced

_MAX_PARTS = 5000  # About as many as the longest text that a checker reads whole.
_TOKEN = re.compile(r"(-?[^\W_](?:[^\W_]|[-_.,:/+@?=&#%]++(?=[^\W_]))*+)")
_LABEL = re.compile(r"""([^\W\d]\w*+)["']?[:=] ?["']?\Z""")
_PAIR = re.compile(r"(?<![\w/?&])([^\W\d]\w*+=)")
# The part of a token that may vary. `ord-` in `ord-17` and `error` in `error404` are words.
_DIGITS = re.compile(
    r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|"
    r"(?<![^\W_])(?:(?P<word>err|[a-z]{4,}+(?<![a-f]{4})|[^\W\d_a-z]++)(?=\d++\b))?"
    r"(?=[a-z]*+\d)[a-z\d]++"
)
_WORD = re.compile(r"[^\W\d_]{2}")
_STATE = re.compile(r"\b(?:status|state|outcome)\b|^(?:(?:exit|return|error|result) )?code$")


class Value(NamedTuple):
    """A number, a token with a digit, or an argument that is not echoed.

    Attributes:
        place: Where it stands, in any form of the same tool.
        paths: The paths that name it, or `None` if it can never be free.
    """

    place: object
    text: str
    paths: set[str] | None


class Form(NamedTuple):
    frame: list[object]
    values: list[Value]

    def named_by(self, incidental: Sequence[str]) -> list[bool]:
        """For each value, whether a checker's list names it, by its path or by quoting it."""
        dotted = [re.sub(r"\[(\d++)\]", r".\1", name.casefold()) for name in incidental]
        paths = {re.sub(r"\[\*?\]|\.\*", "", name).lstrip("$.") for name in dotted}
        quoted = {token for name in dotted for token in _tokens(normalised(name))[1::2]}
        count = Counter(value.text for value in self.values)
        # Of two equal numbers or dates, such as an id and a count, a quote may mean either.
        quoted = {token for token in quoted if count[token] == 1 or re.search("[a-z]", token)}
        return [
            value.paths is not None and (value.text in quoted or not paths.isdisjoint(value.paths))
            for value in self.values
        ]


def form_of(arguments: dict[str, Any], text: str) -> Form | None:
    """The form, or `None` if the result has no word in it or cannot be read whole."""
    if len(text) > READ_LIMIT:
        return None
    data = read(text)
    try:
        reader = _Reader(arguments)
        result = reader.result(data if isinstance(data, dict | list) else text, ())
        parts = list(islice(result, _MAX_PARTS))
        has_word = any(isinstance(part, str) and _WORD.search(part) for part in parts)
        parts += islice(reader.arguments(), _MAX_PARTS)
    except (ValueError, RecursionError):
        return None
    if not has_word or len(parts) >= _MAX_PARTS:
        return None
    values = [part for part in parts if isinstance(part, Value)]
    # An id or a time that stood twice must do so again. Short numbers are equal by chance.
    last = {value.text: n for n, value in enumerate(values) if len(value.text) > 2}
    frame = [last.get(part.text, Value) if isinstance(part, Value) else part for part in parts]
    return Form(frame, values)


class _Reader:
    """Turns a result, and then the arguments, into values and the parts of a frame."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self._echoes = Echoes(arguments)
        self._names = {name for place, _ in walk(arguments) for name in _names(place[-1:])}
        self._fields: set[frozenset[str]] = set()

    def result(self, value: object, at: Place) -> Iterator[object]:
        if isinstance(value, Opaque):
            raise ValueError("Any words may be in it.")
        if echoes := self._echoes.of_whole(value):
            yield echoes
        elif isinstance(value, dict | list):
            yield type(value), len(value)
            for key in sorted(value) if isinstance(value, dict) else range(len(value)):
                yield key
                yield from self.result(field(value, [key]), (*at, key))
        elif isinstance(value, Number) and plain_text(value) == value.spelling:
            yield Number if value.value is not None else value.spelling
            yield from self._token(value.spelling, at, after=None)
        elif (text := plain_text(value)) is None:
            yield value
        else:
            yield from self._text(normalised(text), at)
            yield str  # The end of the text.

    def _text(self, text: str, at: Place) -> Iterator[object]:
        before, word, count = "", "", Counter[str]()
        for piece in self._echoes.split(text):
            if not isinstance(piece, str):
                yield piece
                continue
            for n, token in enumerate(_tokens(piece)):
                masked = _DIGITS.sub(_masked, token) if n % 2 else token
                if masked == token:
                    yield token
                    word = token if n % 2 else word
                else:
                    yield masked.removeprefix("-")
                    label = _LABEL.search(before)  # As in `id: 17`, in text that is not JSON.
                    count[word] += 1
                    place = (*at, label[1]) if label else at
                    yield from self._token(token, place, after=(word, count[word]))
                before = (before + token)[-60:]

    def _token(self, token: str, at: Place, after: object) -> Iterator[object]:
        self._fields.update(fields := _names(at))
        keys = [spaced(key) for key in at if isinstance(key, str)]
        is_fixed = any(map(_STATE.search, keys[-1:])) or any(
            name <= words for words in fields for name in self._names
        )
        paths = {path for end in range(len(at)) for path in _paths(at[: end + 1])}
        # A link or an id may end in a zero, as `/v2/orders/0` does.
        last_part = re.split(r"[-/=#_](?=\d++$)", token)[-1]
        yield any(map(int, re.findall(r"\d", last_part))), token.startswith("-")
        yield Value((at, after), token, None if is_fixed else paths)

    def arguments(self) -> Iterator[object]:
        """What each echo repeats, and then each argument, or part of one, that had no echo."""
        found = sorted(self._echoes.found.values(), key=repr)
        yield [(alike, _sign(field(self._arguments, alike[0][0]))) for alike in found]
        echoed = {place for alike in found for place, _ in alike}
        partly = {place[:end] for place in echoed for end in range(len(place))} | {()}
        for place, value in sorted(walk(self._arguments), key=lambda item: repr(item[0])):
            is_echoed = any(place[: end + 1] in echoed for end in range(len(place)))
            if place[:-1] in partly and place not in partly and not is_echoed:
                # A field of its name holds something else, so it may be what went wrong.
                is_fixed = any(n <= words for n in _names(place[-1:]) for words in self._fields)
                text = json.dumps(value, sort_keys=True, default=str)
                yield place, _sign(value), isinstance(value, dict | list) and len(value)
                yield Value(place, f"={text}", None if is_fixed else _paths(("args", *place)))


def _tokens(text: str) -> list[str]:
    """A text in pieces, with the tokens at the odd positions."""
    return _TOKEN.split(_PAIR.sub(r"\1 ", text))


def _masked(found: re.Match[str]) -> str:
    """A mark in the place of digits. With letters it keeps its length, so `Needs2FA` is no id."""
    word = found["word"] or ""
    rest = found[0].removeprefix(word)
    return word + ("\0" if rest.isdigit() else "\1" * len(rest))


def _names(at: Place) -> list[frozenset[str]]:
    """The words of each key on the way to a place."""
    return [frozenset(spaced(key).split()) for key in at if isinstance(key, str)]


def _paths(at: Place) -> set[str]:
    """A place's path, with its positions in lists and without."""
    keys = [key for key in at if isinstance(key, str)]
    return {".".join(map(str, path)).casefold() for path in (at, keys) if path}


def _sign(value: object) -> int:
    value = value.strip() if isinstance(value, str) else value
    return 0 if not value else -1 if isinstance(value, int | float) and value < 0 else 1
