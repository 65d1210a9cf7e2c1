"""A call's form: its result with each echo masked, and the arguments that it does not echo.

A form has a frame, which holds every word and never varies, and values, which may become free.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ddr_middleware._checks.echoes import Echo, Echoes, normalised
from ddr_middleware._results.fields import Missing, Place, read, walk
from ddr_middleware._results.fields import field as field_at
from ddr_middleware._results.reprs import Number, Opaque, plain_text
from ddr_middleware._results.text import READ_LIMIT, spaced

_TOKEN = re.compile(r"(-?[^\W_](?:[^\W_]|[-_.,:/+@?=&#%]++(?=[^\W_]))*+)")
_LABEL = re.compile(r"""([^\W\d]\w*+)["']?[:=] ?["']?\Z""")
_PAIR = re.compile(r"(?<![\w/?&])([^\W\d]\w*+=)")
# The part of a token that may vary. `ord-` in `ord-17` and `error` in `error404` are words.
_DIGITS = re.compile(
    r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|"
    r"(?<![^\W_])(?:(?P<word>[a-z]{4,}+(?<![a-f]{4})|[^\W\d_a-z]++)(?=\d++\b))?"
    r"(?=[a-z]*+\d)[a-z\d]++"
)
_WORD = re.compile(r"[^\W\d_]{2}")
_STATE = re.compile(r"\b(?:status|state|outcome)\b|^(?:(?:exit|return|error|result) )?code$")


class Value(NamedTuple):
    """A number, a token with a digit, an echo, or an argument that is not echoed.

    Attributes:
        place: Where it stands, in any form of the same tool.
        sign: Whether it is zero or empty (0), negative (-1), or anything else (1).
        paths: The paths that name it. With none, it can never be free.
    """

    place: object
    text: str
    sign: int
    paths: tuple[str, ...] = ()


@dataclass
class Form:
    frame: list[object] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    def named_by(self, incidental: Sequence[str]) -> list[bool]:
        """For each value, whether a checker's list names it, by its path or by quoting it."""
        paths = {re.sub(r"\[(\w*|\*)\]", r".\1", name.casefold()) for name in incidental}
        paths = {re.sub(r"\.\*?(?=\.)", ".*", path.removeprefix("$.")) for path in paths}
        quoted = {token for name in incidental for token in _tokens(normalised(name))[1::2]}
        count = Counter(value.text for value in self.values)
        # Of two equal short numbers, such as an id and a count, a quote may mean either.
        quoted = {token for token in quoted if count[token] == 1 or len(token) > 3}
        return [
            bool(value.paths) and (value.text in quoted or not paths.isdisjoint(value.paths))
            for value in self.values
        ]


def form_of(arguments: dict[str, Any], text: str) -> Form | None:
    """The form, or `None` if the result has no word in it or cannot be read whole."""
    if len(text) > READ_LIMIT:
        return None
    data = read(text)
    reader = _Reader(arguments)
    try:
        reader.add(data if isinstance(data, dict | list) else text, ())
    except (ValueError, RecursionError):
        return None
    if not any(isinstance(part, str) and _WORD.search(part) for part in reader.form.frame):
        return None
    reader.add_arguments()
    return reader.form


class _Reader:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.form = Form()
        self._arguments = arguments
        self._echoes = Echoes(arguments)
        keys = {key for place, _ in walk(arguments) for key in place[-1:] if isinstance(key, str)}
        self._names = {frozenset(spaced(key).split()) for key in keys}
        self._fields: set[frozenset[str]] = set()

    def add(self, value: object, at: Place) -> None:
        """Add a value of the result."""
        frame = self.form.frame
        if isinstance(value, Opaque):
            raise ValueError("Any words may be in it.")
        if echo := self._echoes.of_whole(value):
            self._add_echo(echo)
        elif isinstance(value, dict | list):
            frame.append((type(value) is list, len(value)))
            for key in sorted(value) if isinstance(value, dict) else range(len(value)):
                frame.append(key)
                self.add(field_at(value, [key]), (*at, key))
        elif isinstance(value, Number) and plain_text(value) == value.spelling:
            frame.append(Number if value.value is not None else value.spelling)
            self._add_token(value.spelling, at, 0)
        elif (text := plain_text(value)) is None:
            frame.append(value)
        else:
            self._add_text(normalised(text), at)
            frame.append(Missing)  # The end of the text.

    def _add_text(self, text: str, at: Place) -> None:
        count, before = 0, ""
        for piece in self._echoes.split(text):
            if not isinstance(piece, str):
                self._add_echo(piece)
                continue
            for n, token in enumerate(_tokens(piece)):
                masked = _DIGITS.sub(r"\g<word>#", token) if n % 2 else token
                self.form.frame.append(masked.removeprefix("-") if masked != token else token)
                if masked != token:
                    label = _LABEL.search(before)  # As in `id: 17`, in text that is not JSON.
                    self._add_token(token, (*at, label[1]) if label else at, count)
                    count += 1
                before = (before + token)[-60:]

    def _add_token(self, token: str, at: Place, position: int) -> None:
        keys = [spaced(key) for key in at if isinstance(key, str)]
        fields = [frozenset(key.split()) for key in keys]
        self._fields.update(fields)
        is_fixed = any(map(_STATE.search, keys[-1:])) or any(
            name <= words for words in fields for name in self._names
        )
        sign = 0 if not re.search(r"[1-9]", token) else -1 if token.startswith("-") else 1
        paths = () if is_fixed else ("", *_paths(at))
        self.form.values.append(Value((at, position), token, sign, paths))

    def _add_echo(self, echo: Echo) -> None:
        self.form.frame.append(echo)
        self.form.values.append(Value(echo, "", _sign(field_at(self._arguments, echo[0]))))

    def add_arguments(self) -> None:
        """Add each argument that was not echoed, or each part of one that partly was."""
        echoed = self._echoes.found
        partly = {place[:end] for place in echoed for end in range(len(place))} | {()}
        for place, value in sorted(walk(self._arguments), key=lambda item: repr(item[0])):
            if not place or place[:-1] not in partly or place in partly or value is None:
                continue
            if echoed.isdisjoint(place[:end] for end in range(1, len(place) + 1)):
                # A field of its name holds something else, so it may be what went wrong.
                name = frozenset(spaced(str(place[-1])).split())
                is_fixed = any(name <= words for words in self._fields)
                paths = () if is_fixed else (".".join(map(str, ("args", *place))).casefold(),)
                text = json.dumps(value, sort_keys=True, default=str)
                self.form.frame.append(("args", place))
                self.form.values.append(Value(("args", place), f"={text}", _sign(value), paths))


def _tokens(text: str) -> list[str]:
    """A text in pieces, with the tokens at the odd positions."""
    return _TOKEN.split(_PAIR.sub(r"\1 ", text))


def _paths(at: Place) -> Iterator[str]:
    """The paths that name a place or something that holds it, with `*` for any position too."""
    for end in range(1, len(at) + 1):
        yield ".".join(map(str, at[:end])).casefold()
        yield ".".join("*" if isinstance(key, int) else key for key in at[:end]).casefold()


def _sign(value: object) -> int:
    return 0 if not value else -1 if isinstance(value, int | float) and value < 0 else 1
