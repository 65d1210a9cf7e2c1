"""Reads data from a result. Replies, `succeeded` and chains all find their fields here."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from langchain_core.messages import ToolMessage

from ddr_middleware._results.reprs import DEPTH_LIMIT, Number, Opaque, keyed, plain_text, read_repr
from ddr_middleware._results.text import READ_LIMIT, is_empty, text_blocks, text_of
from ddr_middleware._stored import ran
from ddr_middleware._upstream import is_printed_document

Place = tuple[str | int, ...]

_INDEX = re.compile(r"[0-9]{1,9}")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# How a repr starts and ends, for one that is too large or too odd to read.
_REPR_OPENING = re.compile(r"\[?(?:[\w.<>]{1,200}\.)?[A-Z]\w{0,200}+\(\w{1,200}+=\S")
_JSON = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=keyed
)


class Missing:
    """What a path leads to when the data does not have it."""


def content_data(result: ToolMessage) -> object:
    """The data in a result's text, or `Missing` if it is not data."""
    text = text_of(result) or ""
    if (data := read(text)) is not Missing or len(text) > READ_LIMIT:
        return data
    # MCP sends a list as one block for each item.
    items = [read(block) for block in text_blocks(result) or ()]
    return items if len(items) > 1 and Missing not in items else Missing


def listed_data(result: ToolMessage) -> object:
    """Like `content_data`, but for a list of strings too, which LangChain keeps as its blocks."""
    content = result.content
    is_strings = isinstance(content, list) and all(isinstance(block, str) for block in content)
    return content if is_strings and sum(map(len, content)) <= READ_LIMIT else content_data(result)


def native(value: object) -> object:
    """The data with Python's own numbers, and `...` for what has no plain form."""
    if isinstance(value, dict):
        return {key: native(item) for key, item in value.items()}
    if isinstance(value, list):
        return [native(item) for item in value]
    if isinstance(value, Number):
        return value.native
    # Not `None`, or an error that we cannot read would pass for no error.
    return ... if isinstance(value, Opaque) else value


def read(text: str) -> object:
    """Read JSON or a repr as dicts, lists, strings, `Number`s and the like, or as `Missing`."""
    if len(text) > READ_LIMIT:
        return Missing
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        return read_repr(text.strip())[0]
    except (ValueError, RecursionError):
        return Missing


def is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def is_repr(text: str) -> bool:
    """Whether a text is wholly Python's print of an object, which is no answer for a user."""
    if is_printed_document(text):
        return True
    if text[-1:].isspace():  # As a file does, and no repr.
        return False
    if _REPR_OPENING.match(text) and text.endswith((")", ")]")):
        return True
    try:
        return len(text) <= READ_LIMIT and read_repr(text)[1]
    except (ValueError, RecursionError):
        return False


def field(data: object, path: Iterable[str | int]) -> object:
    """Follow keys and list positions into data. If they lead nowhere, it is `Missing`."""
    for key in path:
        if isinstance(data, dict):
            data = data.get(key, Missing)
        elif isinstance(data, list) and _INDEX.fullmatch(str(key)) and int(key) < len(data):
            data = data[int(key)]
        else:
            return Missing
    return data


def walk(data: object) -> Iterator[tuple[Place, object]]:
    """The data and every value inside it, in order, each with the path to it."""
    pending: list[tuple[Place, object]] = [((), data)]
    while pending:
        place, value = pending.pop()
        yield place, value
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([((*place, key), item) for key, item in items])


def strings_in(data: object) -> list[tuple[Place, str]]:
    return [(place, value) for place, value in walk(data) if isinstance(value, str)]


def with_strings(data: Any, change: Callable[[Place, str], object], at: Place = ()) -> Any:
    """A copy of JSON data, with what a function makes of each string in its place."""
    if isinstance(data, dict):
        return {key: with_strings(item, change, (*at, key)) for key, item in data.items()}
    if isinstance(data, list):
        return [with_strings(item, change, (*at, index)) for index, item in enumerate(data)]
    return change(at, data) if isinstance(data, str) else data


def as_text(value: object) -> str | None:
    """A value as a user should see it, or `None` if it has nothing to show."""
    if isinstance(value, Number) and value.value is None:
        return None
    try:
        text = plain_text(value)
        text = as_json(value) if text is None else text
    except ValueError:
        return None
    # An escape can spell half a character, which could be neither stored nor sent.
    return None if is_empty(text) or _LONE_SURROGATE.search(text) else text


def as_json(value: object, depth: int = 0) -> str:
    """Write data as JSON, with each number in its own spelling.

    Raises:
        ValueError: If some part of it has no plain form, or it nests too deeply.
    """
    if depth > DEPTH_LIMIT:
        raise ValueError("The data nests too deeply.")
    if isinstance(value, Number):
        if value.value is None:
            raise ValueError("The number is not finite.")
        return value.spelling
    if isinstance(value, list):
        return f"[{', '.join(as_json(item, depth + 1) for item in value)}]"
    if isinstance(value, dict):
        members = (f"{as_json(key)}: {as_json(item, depth + 1)}" for key, item in value.items())
        return f"{{{', '.join(members)}}}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if (text := plain_text(value)) is None:
        raise ValueError("The value has no plain form.")
    return json.dumps(text, ensure_ascii=False)


def data_of(result: ToolMessage) -> object:
    """A result's data, from where `with_fields` says that it is, or `Missing`."""
    path = ran(result).get("artifact_path")
    return content_data(result) if path is None else field(read(repr(result.artifact)), path)


def result_data(result: ToolMessage) -> Any:
    """Read a result's fields as plain Python data.

    It reads what `{{1.field}}` reads: JSON, Python's print of a model or dataclass, MCP's blocks,
    and the artifact under `with_fields`.

    Args:
        result: A tool's result, as a formatter or a `follow` function gets it.

    Returns:
        A dict or a list, or `None` if the result has no fields. Objects become dicts, and a
        `Decimal` or a date stays one. A value with no plain form, such as a secret, is `...`.

    Example:
        ```python
        def in_euros(call, result):
            return f"€{result_data(result)['cents'] / 100:.2f}"
        ```
    """
    data = data_of(result) if "artifact_path" in ran(result) else listed_data(result)
    try:
        return native(data) if isinstance(data, dict | list) else None
    except RecursionError:
        return None
