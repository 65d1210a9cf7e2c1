"""The references that a `follow` rule could make to a result."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from langchain_core.messages import ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.words import name_parts

# The lines of a text that starts with a heading, as in "Hotels: Ritz". Only a function reads them.
HEADED_LINES = "{{lines.*}}"

_MAX_VALUE = 200
_FIELD_NAME = re.compile(r"[$@]?[^\W\d]+(?:[ -][^\W\d]+)*\d?")


class Reference(NamedTuple):
    """A reference as a rule has it.

    Attributes:
        doubts: For each of its keys that may be data, the words that no key beside it has.
    """

    text: str
    doubts: tuple[frozenset[str], ...] = ()

    def suits(self, wanted: Set[str]) -> bool:
        """`orders` beside `payments` is a field to `get_order`. `lamp` beside `kettle` is data."""
        return all(words & wanted for words in self.doubts)


def references(call: ToolCall, result: ToolMessage) -> Iterator[tuple[Reference, str]]:
    """Each short value of a result, with its reference. None goes through a key that is data."""
    if result.status == "error" or core.looks_failed(result):
        return
    data, text = core.content_data(result), result.text
    if isinstance(data, dict | list):
        asked = {str(value).casefold() for value in call["args"].values()}
        yield from _fields(data, "1", (), asked)
        return
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if "\n" not in text:
        yield Reference("{{1}}"), text
    yield from ((Reference("{{1.*}}"), line) for line in lines)
    if lines and ": " in lines[0]:
        yield from ((Reference(HEADED_LINES), line) for line in headed_lines(text))


def headed_lines(text: str) -> list[str]:
    return text.split(": ", 1)[-1].strip().splitlines()


def name_words(name: str) -> frozenset[str]:
    return frozenset(part.removesuffix("s") for part in name_parts(name))


def _fields(
    data: object, path: str, doubts: tuple[frozenset[str], ...], asked: Set[str]
) -> Iterator[tuple[Reference, str]]:
    if isinstance(data, list):
        for item in data if "*" not in path else ():
            yield from _fields(item, f"{path}.*", doubts, asked)
    elif isinstance(data, dict):
        # Values that are all alike may be a table, such as of ids by the product's name.
        is_table = len(data) > 1 and len(set(map(_shape, data.values()))) == 1
        shared = Counter(word for key in data for word in name_words(str(key)))
        for key, value in data.items() if path.count(".") < core.DEPTH_LIMIT else ():
            if isinstance(key, str) and _FIELD_NAME.fullmatch(key) and key.casefold() not in asked:
                own = frozenset(word for word in name_words(key) if shared[word] == 1)
                yield from _fields(value, f"{path}.{key}", doubts + (own,) * is_table, asked)
    elif (
        not isinstance(data, bool | None)
        and 0 < len(text := core.as_text(data) or "") <= _MAX_VALUE
    ):
        yield Reference("{{" + path + "}}", doubts), text


def _shape(value: object) -> object:
    if isinstance(value, Mapping | list):
        return frozenset(value) if isinstance(value, Mapping) else list
    # Any two ids are alike, and so are any two names.
    return bool(re.search(r"\d", core.as_text(value) or ""))
