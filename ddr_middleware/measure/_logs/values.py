"""Split text into JSON values: one a line, one for the whole file, or pretty-printed in a row."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

from ddr_middleware.tools._encodings import NotTextError, decode

Fields = Mapping[str, Any]

MAX_CHARACTERS = 64_000_000
MAX_ITEMS = 4_000_000  # Parsed, each can take a hundred bytes, however short its text.
MAX_DEPTH = 200

_STRING_OR_ITEM = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{,])')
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
    unfinished: bool = False


def json_values(text: IO[str], encoding: str | None = None) -> Iterator[Value]:
    """Give each value in turn, holding only one in memory. Reading goes on after a broken one."""
    block: list[str] = []  # The lines of a value that is spread over several.
    start = size = number = 0
    awaits_value = one_a_line = False
    while line := text.readline(MAX_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_CHARACTERS:
            raise TooLargeError(number)
        line = line.removeprefix("\ufeff")  # Joined files keep their marks.
        bare = line.strip()
        # Inside a value, a bracket can only open after one of "[", "," and ":".
        if block and line[:1] in ("{", "[") and not awaits_value:
            yield from _parse_block(block, start, encoding)
            block = []
        if bare:
            awaits_value = bare[-1] in "[,:"
        if block:
            block.append(line)
            size += len(line)
            if size > MAX_CHARACTERS or len(block) > MAX_ITEMS:
                raise TooLargeError(start)
        elif bare:
            value = _parse(line, number, encoding)
            if value.unfinished and (len(bare) == 1 or not one_a_line):
                block, start, size = [line], number, len(line)
            else:
                one_a_line = one_a_line or value.problem is None
                yield value
    if block:
        yield from _parse_block(block, start, encoding)


def _parse_block(lines: list[str], start: int, encoding: str | None) -> Iterator[Value]:
    whole = _parse("".join(lines), start, encoding)
    if whole.problem and len(lines[0].strip()) > 1:
        apart = (_parse(line, n, encoding) for n, line in enumerate(lines, start) if line.strip())
        first, second = next(apart), next(apart, None)
        if second and isinstance(second.data, dict | list):
            # This was JSONL after all, with its first line cut short.
            yield from (first, second)
            yield from apart
            return
    yield whole


def _parse(text: str, start: int, encoding: str | None) -> Value:
    if not text.isascii() and (undecoded := _UNDECODED.search(text)):
        try:
            text, _ = decode(text.encode(encoding or "utf-8", "surrogateescape"), encoding)
        except NotTextError:
            line = start + text.count("\n", 0, undecoded.start())
            return Value(line, problem=f"not {encoding or 'UTF-8'} text")
    if _too_many_items(text):
        raise TooLargeError(start)
    text = text.rstrip()
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        unfinished = error.pos == len(text)
        cause = "it ends too soon" if unfinished else error.msg.removesuffix(" at").lower()
        problem = f"not valid JSON ({cause}, column {error.colno})"
        return Value(start + error.lineno - 1, problem=problem, unfinished=unfinished)
    except RecursionError:
        return Value(start, problem=TOO_DEEP)
    except ValueError:
        return Value(start, problem="holds a number with too many digits")
    return Value(start, problem=TOO_DEEP) if too_deep(data) else Value(start, data, len(text))


def _too_many_items(text: str) -> bool:
    if sum(map(text.count, "[{,")) <= MAX_ITEMS:
        return False
    items = (match for match in _STRING_OR_ITEM.finditer(text) if match[1])
    return next(islice(items, MAX_ITEMS, None), None) is not None


def unquoted(value: object) -> Any:
    """Give the JSON inside a string, even one quoted twice, and anything else as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            inner = value if _too_many_items(value) else json.loads(value)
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
    """Give what is at the first of these dotted paths that leads to something, or `None`."""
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
