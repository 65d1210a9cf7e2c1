"""The references that a `follow` rule could make to a result."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from langchain_core.messages import ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.words import name_parts

# The lines of a text that starts with a heading, as in "Hotels: Ritz". Only a function reads them.
HEADED_LINES = "{{lines.*}}"

_MAX_VALUE = 200
_HEADING = re.compile(r"[^:\n]*:\s")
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
    if _HEADING.match(text.lstrip()):
        yield from ((Reference(HEADED_LINES), line) for line in headed_lines(text))


def headed_lines(text: str) -> list[str]:
    return text.split(":", 1)[-1].strip().splitlines()


def name_words(name: str) -> frozenset[str]:
    return frozenset(part.removesuffix("s") for part in name_parts(name))


def _fields(
    data: object, path: str, doubts: tuple[frozenset[str], ...], asked: Set[str]
) -> Iterator[tuple[Reference, str]]:
    if isinstance(data, list):
        for item in data if "*" not in path else ():
            yield from _fields(item, f"{path}.*", doubts, asked)
    elif isinstance(data, dict):
        doubted = _may_be_data(data, path, asked)
        shared = Counter(word for key in data for word in name_words(str(key)))
        for key, value in data.items() if path.count(".") < core.DEPTH_LIMIT else ():
            if isinstance(key, str) and _FIELD_NAME.fullmatch(key) and key.casefold() not in asked:
                own = frozenset(word for word in name_words(key) if shared[word] == 1)
                # `Product Guide` is a title, though one of its words suits `get_product`.
                more = (*map(name_words, key.split()),) if " " in key else (own or name_words(key),)
                yield from _fields(value, f"{path}.{key}", doubts + more * (key in doubted), asked)
    elif (
        not isinstance(data, bool | None)
        and 0 < len(text := core.as_text(data) or "") <= _MAX_VALUE
    ):
        yield Reference("{{" + path + "}}", doubts), text


def _may_be_data(data: dict[object, object], path: str, asked: Set[str]) -> set[object]:
    """The keys whose values are like most others, as in a table, and `Lamp` among `products`."""
    # A record's own id may look like the ids in its other fields.
    rest = {k: v for k, v in data.items() if str(k).lower() != "id"}
    rows = {k: traits for k, v in rest.items() if (traits := _traits(v, asked))}
    counts = Counter(trait for traits in rows.values() for trait in traits)
    usual = {trait for trait, count in counts.items() if count > max(1, len(rows) / 2)}
    alike = {key for key, traits in rows.items() if len(traits & usual) >= len(traits) / 2}
    has_lower_case = any(str(key)[:1].islower() for key in [*path.split("."), *data])
    return alike | {key for key in rest if has_lower_case and str(key)[:1].isupper()}


def _traits(value: object, asked: Set[str]) -> set[object]:
    """A record's fields, or how a value is spelled. Any two ids are alike, and any two names."""
    if isinstance(value, list):
        return {(list, trait) for item in value[:1] for trait in _traits(item, asked)}
    if isinstance(value, dict):
        return set(value)
    if value in (None, "") or (text := str(value)).casefold() in asked:
        return set()
    marks = frozenset(re.findall(r"[^\w\s]", text))  # They tell an id from a date.
    return {(type(value), marks if re.search(r"\d", text) else text.islower())}
