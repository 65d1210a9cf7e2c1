"""Split text into JSON values: one a line, one for the whole file, or pretty-printed in a row."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from gzip import BadGzipFile
from itertools import chain, islice
from typing import IO, Any

from ddr_middleware.tools._encodings import NotTextError, decode

Fields = Mapping[str, Any]

MAX_CHARACTERS = 64_000_000
MAX_ITEMS = 4_000_000  # Parsed, each can take a hundred bytes, however short its text.
MAX_DEPTH = 200

GZIP_ERRORS = (EOFError, BadGzipFile, zlib.error)

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_UNDECODED = re.compile("[\udc80-\udcff]")
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"


class TooLargeError(Exception):
    """A value, which starts at `line`, is past the limit of size."""

    def __init__(self, line: int) -> None:
        super().__init__(
            f"larger than the limit of {MAX_CHARACTERS // 10**6} million characters or "
            f"{MAX_ITEMS // 10**6} million items for one JSON value; write one conversation on "
            "each line (JSONL), which has no limit in total"
        )
        self.line = line


@dataclass(frozen=True)
class Value:
    """A JSON value and the line that it starts on, or a problem and the line that has it."""

    line: int
    data: Any = None
    size: int = 0
    problem: str | None = None


def json_values(text: IO[str], encoding: str | None = None) -> Iterator[Value]:
    """Each value in turn, with only one in memory. Reading goes on after a broken one."""
    lines: list[str] = []  # Those of the current value.
    start = size = number = 0
    awaits_value = False
    try:
        while line := text.readline(MAX_CHARACTERS + 1):
            number += 1
            line = line.removeprefix("\ufeff")  # Joined files keep their marks.
            bare = line.strip()
            # Inside a value, a bracket can only open after one of "[", "," and ":".
            if bare and (not lines or (bare[0] in "{[" and not awaits_value)):
                yield from _values_in(lines, start, encoding)
                lines, start, size = [], number, 0
            awaits_value = bare[-1] in "[,:" if bare else awaits_value
            if bare or lines:
                lines.append(line)
            size += len(line)
            if size > MAX_CHARACTERS or len(lines) > MAX_ITEMS:
                raise TooLargeError(start or number)
    except GZIP_ERRORS as error:
        yield from (value for value in _values_in(lines, start, encoding) if not value.problem)
        yield Value(number + 1, problem=f"damaged gzip data ({error})")
    else:
        yield from _values_in(lines, start, encoding)


def _values_in(lines: list[str], start: int, encoding: str | None) -> Iterable[Value]:
    """The one value in these lines, unless they are JSONL in which a broken line joined others."""
    if not lines:
        return ()
    whole = _parsed("".join(lines), start, encoding)
    if not whole.problem or len(lines[0].strip()) == 1:
        return [whole]
    apart = (_parsed(line, n, encoding) for n, line in enumerate(lines, start) if line.strip())
    opening = list(islice(apart, 2))
    has_record = any(isinstance(value.data, dict | list) for value in opening)
    is_jsonl = has_record or not lines[0].lstrip().startswith(("{", "["))
    return chain(opening, apart) if is_jsonl else [whole]


def _parsed(text: str, start: int, encoding: str | None) -> Value:
    if _has_too_many_items(text):
        raise TooLargeError(start)
    try:
        if _UNDECODED.search(text):
            text, _ = decode(text.encode(encoding or "utf-8", "surrogateescape"), encoding)
        data = json.loads(text := text.rstrip())
    except NotTextError:
        return Value(start, problem=f"not {encoding or 'UTF-8'} text")
    except json.JSONDecodeError as error:
        ends_too_soon = error.pos == len(text)
        cause = "it ends too soon" if ends_too_soon else error.msg.removesuffix(" at").lower()
        problem = f"not valid JSON ({cause}, column {error.colno})"
        return Value(start + error.lineno - 1, problem=problem)
    except RecursionError:
        return Value(start, problem=TOO_DEEP)
    except ValueError:
        return Value(start, problem="holds a number with too many digits")
    return Value(start, problem=TOO_DEEP) if too_deep(data) else Value(start, data, len(text))


def _has_too_many_items(text: str) -> bool:
    return len(text) > MAX_ITEMS and sum(map(_STRING.sub("", text).count, "[{,")) > MAX_ITEMS


def unquoted(value: object) -> Any:
    """The JSON inside a string, even one quoted twice, and anything else as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            inner = value if _has_too_many_items(value) else json.loads(value)
        except (ValueError, RecursionError):
            break
        if inner is value or too_deep(inner):
            break
        value = inner
    return value


def too_deep(data: object) -> bool:
    """Say whether parsed JSON is nested past the limit."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return False
        level = [x for nest in nests for x in (nest.values() if isinstance(nest, dict) else nest)]
    return True


def mapping(value: object) -> Fields:
    return value if isinstance(value, Mapping) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def dig(value: object, *paths: str) -> Any:
    """What is at the first of these dotted paths that leads to something, or `None`."""
    for path in paths:
        found: Any = value
        for key in path.split("."):
            if isinstance(found, list) and key.isdecimal():
                found = found[int(key)] if int(key) < len(found) else None
            else:
                found = mapping(found).get(key)
        if found is not None:
            return found
    return None
