"""Reads what Python prints for ordinary values. It evaluates nothing, and takes linear time.

LangChain prints a result that JSON cannot hold, such as a Pydantic model or a `Decimal`. The `ast`
module cannot read that: `id='R1' state=<State.PAID: 'paid'>` is not Python.
"""

import datetime
import re
import zoneinfo
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

DEPTH_LIMIT = 64

_Pairs = list[tuple[object, object]]


@dataclass(frozen=True)
class Number:
    """A number in its own spelling, so that a price of 12.50 is not shown as 12.5."""

    spelling: str
    is_decimal: bool = field(default=False, compare=False, kw_only=True)

    @property
    def value(self) -> Decimal | None:
        """The number, or `None` if it is not finite or its exponent is beyond all use."""
        try:
            number = Decimal(self.spelling)
        except ArithmeticError:
            return None
        return number if number.is_finite() else None

    @property
    def native(self) -> int | float | Decimal:
        """The number as the tool had it. It is a `Decimal` too if a float would round it."""
        exact, near = self.value, float(self.spelling)
        if exact is None:
            return near
        if self.is_decimal:
            return exact
        if self.spelling.lstrip("-").isdigit():
            return int(exact)
        return near if Decimal(repr(near)) == exact else exact


@dataclass(frozen=True)
class Member(Number):
    """An enum's member whose value is a number, which would tell a user nothing."""

    name: str


class Opaque:
    """A value that has no plain form, such as a socket or a secret."""


class Rekeyed(dict[str, object]):
    """A dict whose keys were not all text. It can be read and shown, but JSON cannot hold it."""


_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|U0010[0-9a-f]{4})"""
_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?")
_VALUE = re.compile(
    rf"""
      (?P<bytes>b)? (?P<string> '(?:[^'\\\n]++|{_ESCAPE})*+' | "(?:[^"\\\n]++|{_ESCAPE})*+" )
    | (?P<number> {_NUMBER.pattern} )
    | (?P<bracket> [\[({{] )
    | TzInfo\( (?P<offset> UTC | [+-]\d\d:\d\d ) \)
    | (?P<call> [^\W\d] (?:[\w.]|<locals>)*+ ) (?:\[[\w., \[\]]{{1,200}}+)? \(
    | (?P<word> -?[\w.]++ )
    | (?P<enum> <[\w.|]++:\  )
    | <[^<>\n]*+>
    """,
    re.VERBOSE,
)
_KEYWORD = re.compile(r"([^\W\d]\w*+)=")
_CLOSING = {"[": "]", "(": ")", "{": "}"}
_WORDS: dict[str, object] = {
    "None": None,
    "True": True,
    "False": False,
    "datetime.timezone.utc": datetime.UTC,
    **{word: Number(word) for word in ("nan", "inf", "-inf")},
    "np.True_": True,
    "np.False_": False,
    "NaT": None,
    "<NA>": None,
}
# The only classes that are ever called, and only with what has been read here.
_TIMES: dict[str, Callable[..., object]] = {
    "datetime.date": datetime.date,
    "datetime.datetime": datetime.datetime,
    "datetime.time": datetime.time,
    "datetime.timedelta": datetime.timedelta,
    "datetime.timezone": datetime.timezone,
    "zoneinfo.ZoneInfo": zoneinfo.ZoneInfo,
    "TzInfo": lambda seconds: datetime.timezone(datetime.timedelta(seconds=seconds)),
}
_WRAPS_TEXT = re.compile(r"UUID|\w*Path|\w*Url|IPv[46]\w+|Timedelta|np\.(?:str_|datetime64)")
_WRAPS_NUMBER = re.compile(r"np\.(?:u?int|float)\d++")


def read_repr(text: str) -> tuple[object, bool]:
    """A repr's value, and whether it holds an object that JSON could not.

    Raises:
        ValueError: If the text is not wholly a repr, or nests too deeply.
    """
    reader = _Reader(text)
    value = reader.model() if _KEYWORD.match(text) else reader.value(0)
    if reader.position < len(text):
        raise ValueError("Something follows the value.")
    return value, reader.met_object


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self.position = 0
        self.met_object = False

    def model(self) -> object:
        """Read `a=1 b='x'`, which is how a Pydantic model prints at the top."""
        fields: _Pairs = []
        while keyword := self._match(_KEYWORD):
            fields.append((keyword[1], self.value(1)))
            self._take(" ")
        # `PORT=80` and `x=5` are more often a setting or a solution.
        is_equation = len(fields) == 1 and isinstance(fields[0][1], Number)
        self.met_object |= not is_equation and not self._text[0].isupper()
        return _object(fields)

    def value(self, depth: int) -> object:
        token = self._match(_VALUE)
        if token is None or depth > DEPTH_LIMIT:
            raise ValueError("There is no value here, or it nests too deeply.")
        if token["string"]:
            return Opaque() if token["bytes"] else _unquoted(token["string"])
        if token["number"]:
            return Number(token["number"])
        if token[0] in _WORDS:
            self.met_object |= token[0].startswith("np.")
            return _WORDS[token[0]]
        if token["word"]:
            raise ValueError("A bare word is no value.")
        if token["bracket"]:
            return self._collection(token["bracket"], depth + 1)
        if token["offset"]:
            return datetime.datetime.strptime(token["offset"].replace("UTC", "Z"), "%z").tzinfo
        if token["call"]:
            # `print(1)` and `f(x=1)` are source code or mathematics.
            name = token["call"]
            is_class = name in _TIMES or name.rpartition(".")[2][:1].isupper()
            self.met_object |= is_class or bool(_WRAPS_NUMBER.fullmatch(name))
            return _constructed(name, *self._inside(")", depth + 1))
        if token["enum"]:
            self.met_object = True
            value = self.value(depth + 1)
            self._expect(">")
            name = token["enum"].rpartition(".")[2].rstrip(": ")
            return Member(value.spelling, name) if isinstance(value, Number) else value
        self.met_object |= " at 0x" in token[0]
        return Opaque()

    def _collection(self, opening: str, depth: int) -> object:
        items, fields = self._inside(_CLOSING[opening], depth)
        has_comma = self._text.endswith(",", 0, self.position - 1)
        is_aside = opening == "(" and len(items) == 1 and not has_comma  # As in "(555)".
        if is_aside or (fields and (items or opening != "{")):
            raise ValueError("Python prints no such collection.")
        return items if items or opening != "{" else keyed(fields)

    def _inside(self, closing: str, depth: int) -> tuple[list[object], _Pairs]:
        items: list[object] = []
        fields: _Pairs = []
        while not self._take(closing):
            if closing == ")" and (keyword := self._match(_KEYWORD)):
                fields.append((keyword[1], self.value(depth)))
            else:
                item = self.value(depth)
                if closing == "}" and self._take(": "):
                    fields.append((item, self.value(depth)))
                else:
                    items.append(item)
            if not (self._take(", ") or self._take(",")):
                self._expect(closing)
                break
        return items, fields

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self.position)
        if found:
            self.position = found.end()
        return found

    def _take(self, piece: str) -> bool:
        found = self._text.startswith(piece, self.position)
        self.position += len(piece) if found else 0
        return found

    def _expect(self, piece: str) -> None:
        if not self._take(piece):
            raise ValueError(f"{piece!r} is missing.")


def plain_text(value: object) -> str | None:
    """A single value as a person would write it, or `None` if it is not one."""
    if isinstance(value, Number):
        return value.name if isinstance(value, Member) else value.spelling
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, str | datetime.timedelta) else None


def keyed(pairs: Sequence[tuple[Any, object]]) -> dict[str, object] | Opaque:
    """Make a dict whose keys are text, unless that would lose an entry."""
    fields = {key: value for key, value in pairs if isinstance(key, str)}
    if len(fields) < len(pairs):
        texts = ((str(k) if isinstance(k, bool | None) else plain_text(k), v) for k, v in pairs)
        fields = Rekeyed({key: value for key, value in texts if key is not None})
    return fields if len(fields) == len(pairs) else Opaque()


def _unquoted(literal: str) -> str:
    # The pattern has let through only escapes that this codec knows.
    return literal[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")


def _object(fields: _Pairs) -> object:
    is_root_model = len(fields) == 1 and fields[0][0] == "root"
    return fields[0][1] if is_root_model else keyed(fields)


def _constructed(name: str, items: list[object], fields: _Pairs) -> object:
    if name in _TIMES:
        try:
            return _TIMES[name](*map(_whole, items), **{str(k): _whole(v) for k, v in fields})
        except (ArithmeticError, LookupError, OSError, TypeError, ValueError):
            return Opaque()
    match items:
        case []:
            return _object(fields) if fields else Opaque()
        case [str(text)] if name == "Decimal" and _NUMBER.fullmatch(text):
            return Number(text, is_decimal=True)
        case [Number() as number] if _WRAPS_NUMBER.fullmatch(name):
            return number
        case [str(text)] if name == "Timestamp":  # As text, which keeps its nanoseconds.
            return re.sub(r"(?<=[+-]\d\d)(?=\d\d$)", ":", text.replace(" ", "T"))
        case [str(text)] if _WRAPS_TEXT.fullmatch(name):
            return text
    return Opaque()


def _whole(value: object) -> Any:
    return int(value.spelling[:20]) if isinstance(value, Number) else value
