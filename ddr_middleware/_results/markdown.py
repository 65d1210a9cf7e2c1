"""Lays data out as Markdown. It drops no value and makes none up, or else it refuses."""

import math
import re
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage

from ddr_middleware._results.escaping import BARE_PIPE, LayoutError, Markdown, escaped
from ddr_middleware._results.fields import Missing, field, is_repr, listed_data, read, walk
from ddr_middleware._results.reprs import DEPTH_LIMIT, Number, plain_text
from ddr_middleware._results.text import READ_LIMIT, text_of

_Column = str | int | tuple[str, str]

_CELL_LIMIT = 80  # In characters.
_COLUMN_LIMIT = 16
_NESTING_LIMIT = 9  # Some renderers drop what lies deeper.
_NOTHING = "—"
_MCP_EXTRAS = ("_meta", "meta", "annotations", "structuredContent")
_HEADINGS_KEY = re.compile(r"(?i)col(?:umn)?s|column_?names|headers?|fields")
# How JSON or a Pydantic model starts, for one that is cut short or nests too deeply to read.
_OPENS_AS_DATA = re.compile(
    r"""[\[\s]*+\{\s*+["'] | \s*+\[\s*+(?:["']|\[\s*+\[) | (?:\w++=\S++\ )*?\w++=\[(?:\w++\(|\{)""",
    re.VERBOSE,
)
_MAY_BE_DATA = re.compile(r"\s*+[\[{]|\w++=")


def as_markdown(call: ToolCall, result: ToolMessage) -> str:
    """A formatter that lays a result's data out as Markdown, and hides none of it.

    Short, flat records become a table, other records become labelled lines, and plain values
    become a list. Text that is not data is left as it is. An artifact is never shown.

    Args:
        call: The tool call, which every formatter is passed.
        result: Its result.

    Returns:
        Markdown in which every value is text: nothing in it can load an image or hide a link.

    Raises:
        ValueError: If the result cannot be laid out without loss. Let it pass through a formatter
            of your own, and the model answers.

    Example:
        ```python
        DirectReturnMiddleware(formatters={"*": as_markdown})
        ```
    """
    text = text_of(result)
    if text is None:
        raise LayoutError("The result is not all text.")
    data, bare = listed_data(result), text.removeprefix("\N{BYTE ORDER MARK}")
    if data is Missing and len(text) <= READ_LIMIT and _OPENS_AS_DATA.match(bare):
        data = _file_data(bare)
    # `x=5` and `f(x=1)` have fields, but they were written for people.
    is_listed = data is result.content or "\n" in text.strip()
    is_data = is_listed or bare.lstrip().startswith(("[", "{")) or is_repr(text.strip())
    if is_data and isinstance(data, dict | list):
        return laid_out(data)
    opening = _MAY_BE_DATA if len(text) > READ_LIMIT else _OPENS_AS_DATA
    # An object's default repr is no data. The middleware declines it as it does with no formatter.
    if opening.match(bare) or (is_repr(text) and not text.startswith("<")):
        raise LayoutError("The result is too large, or cannot be read whole.")
    return text


def laid_out(data: object) -> Markdown:
    """Data as `as_markdown` shows it. It is blank if the data holds no value."""
    data = with_named_rows(unwrapped(data))
    has_value = any(not isinstance(value, dict | list) for _, value in walk(data))
    return Markdown(_block(data, 0) if has_value else "")


def only_fields(data: object, paths: Iterable[str]) -> object:
    """The fields at these dotted paths, in their order. In a list, a path applies to each record.

    Raises:
        LayoutError: If the data has none of them.
    """
    kept = _kept(unwrapped(data), [path.split(".") for path in paths], 0)
    if kept is Missing:
        raise LayoutError("The result has none of the listed fields.")
    return kept


def for_people(value: object) -> str | None:
    """Write a field for a reply, within the sentence if it fits. `None` is nothing to show."""
    if all(isinstance(item, dict | list | None) for _, item in walk(value)):
        return None
    text = _inline(value, starts_line=True, is_open_ended=True)
    written = laid_out(value) if text is None else Markdown(text)
    written.source = value if isinstance(value, str) else None
    return written


def _kept(data: object, paths: list[list[str]], depth: int) -> object:
    if [] in paths:
        return data
    if not isinstance(data, dict | list) or depth > DEPTH_LIMIT:
        return Missing
    if isinstance(data, dict):
        keys = dict.fromkeys(k for first, *_ in paths for k in (data if first == "*" else [first]))
        below = {k: [rest for first, *rest in paths if first in (k, "*")] for k in keys}
        fields = {k: _kept(data[k], below[k], depth + 1) for k in keys if k in data}
        return {key: value for key, value in fields.items() if value is not Missing} or Missing
    items = []
    for position, item in enumerate(data):
        own = [rest for first, *rest in paths if first in (str(position), "*")]
        shared = [path for path in paths if path[0] != "*" and not path[0].isdigit()]
        if own or shared:
            items.append(_kept(item, own + shared, depth + 1))
    # A record with none of the fields stays as an empty one, so that the count is right.
    is_there = any(item is not Missing for item in items)
    return [{} if item is Missing else item for item in items] if is_there else Missing


class _Heading(str):
    """A column's name, which stays a key of its own even if another column has the same."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def with_named_rows(data: object, depth: int = 0) -> object:
    """Turn `{"columns": ["a"], "rows": [[1]]}` into the records that it stands for."""
    if not isinstance(data, dict | list) or depth > _NESTING_LIMIT:
        return data
    if isinstance(data, list):
        return [with_named_rows(item, depth + 1) for item in data]
    fields = {key: with_named_rows(value, depth + 1) for key, value in data.items()}
    named_by = next(filter(_HEADINGS_KEY.fullmatch, fields), "")
    if not named_by or not isinstance(columns := fields[named_by], list):
        return fields
    names = [field(c, ["name"]) if isinstance(c, dict) else c for c in columns]
    headings = [_Heading(name) for name in names if isinstance(name, str)]
    for key, rows in fields.items():
        if not (rows and isinstance(rows, list) and len(headings) == len(names) > 0):
            continue
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            fields[key] = [dict(zip(headings, row, strict=True)) for row in rows]
            if names == columns:  # Otherwise they say more, such as each column's type.
                del fields[named_by]
            return fields[key] if len(fields) == 1 else fields
    return fields


def _file_data(text: str) -> object:
    """Read JSON, or JSON Lines."""
    if (data := read(text)) is not Missing:
        return data
    records = [read(line) for line in text.split("\n") if line.strip()]
    return records if all(isinstance(record, dict) for record in records) else Missing


def unwrapped(data: object) -> object:
    """Take what an MCP result says out of its envelope, if that holds nothing else."""
    match data:
        case {"content": [*blocks], "isError": False, **rest} if _says_nothing(rest):
            said = [_said_in(block) for block in blocks]
            if Missing not in said:
                return said[0] if len(said) == 1 else said
    return data


def _said_in(block: object) -> object:
    match block:
        case {"type": "text", "text": str(text), **rest} if _says_nothing(rest):
            data = read(text) if _OPENS_AS_DATA.match(text) else Missing
            return unwrapped(data) if isinstance(data, dict | list) else text
    return Missing


def _says_nothing(fields: dict[object, object]) -> bool:
    return all(key in _MCP_EXTRAS and value in (None, {}) for key, value in fields.items())


def _block(value: object, depth: int) -> str:
    if not (value and isinstance(value, dict | list)):
        return _inline(value, starts_line=True) or _NOTHING
    if depth >= _NESTING_LIMIT:
        raise LayoutError("The data nests too deeply.")
    if table := _table(value):
        return table
    if isinstance(value, dict):
        lines = [_labelled(key, item, depth) for key, item in value.items()]
        return lines[0] if len(lines) == 1 and not depth else _bullets(lines)
    if not any(isinstance(item, dict | list) for item in value):
        return _bullets([_block(item, depth) for item in value])
    return "\n".join(_item(f"{n}. ", _entry(item, depth + 1)) for n, item in enumerate(value, 1))


def _entry(value: object, depth: int) -> str:
    """Write one of several records. Its first field leads, if that takes a single line."""
    if isinstance(value, dict) and value and _inline(next(iter(value.values()))) is not None:
        first, *others = (_labelled(key, item, depth) for key, item in value.items())
        return f"{first}\n{_bullets(others)}".rstrip()
    return _block(value, depth)


def _labelled(key: str, value: object, depth: int) -> str:
    label, text = f"**{escaped(key)}:**", _inline(value)
    if text is not None:
        return f"{label} {text or _NOTHING}"
    block = _block(value, depth + 1)
    return f"{label}\n\n{block}" if block.startswith("|") else f"{label}\n{block}"


def _bullets(texts: list[str]) -> str:
    return "\n".join(_item("- ", text) for text in texts)


def _item(marker: str, text: str) -> str:
    return marker + re.sub(r"\n(?!\n)", "\n" + " " * len(marker), text)


def _table(records: dict[str, Any] | list[Any]) -> str | None:
    """A table of a list of records, or of a dict of them, if they are short and alike."""
    is_keyed = isinstance(records, dict)
    rows = []
    for record in records.values() if isinstance(records, dict) else records:
        # A query's rows may come as lists, with no names.
        is_record = isinstance(record, dict) or (isinstance(record, list) and not is_keyed)
        if not is_record or not (row := _cells(record)):
            return None
        rows.append(row)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    is_sparse = 2 * sum(map(len, rows)) <= len(rows) * len(columns)
    if is_sparse or len(columns) > _COLUMN_LIMIT or (is_keyed and len(rows) == 1):
        return None
    # Inner records that differ, such as each product's options, would leave a wide table of gaps.
    if any(isinstance(column, tuple) and column not in row for column in columns for row in rows):
        return None
    lines = [list(map(_heading, columns)), ["---"] * len(columns)]
    lines += ([row.get(column, "") for column in columns] for row in rows)
    keys = [escaped(key) for key in records] if is_keyed else []
    # The keys need no column where each record repeats its own.
    if any(key not in row.values() for key, row in zip(keys, rows, strict=False)):
        lines = [[key, *line] for key, line in zip(["", "---", *keys], lines, strict=True)]
    texts = [" | ".join(BARE_PIPE.sub(r"\\|", cell) for cell in line) for line in lines]
    return None if any("\n" in text for text in texts) else "\n".join(f"| {x} |" for x in texts)


def _cells(record: dict[str, Any] | list[Any]) -> dict[_Column, str] | None:
    """A record's cells by column. The fields of a record inside it get a column each."""
    values: dict[_Column, object] = {}
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        if value and isinstance(value, dict) and isinstance(key, str):
            values |= {(key, inner): item for inner, item in value.items()}
        else:
            values[key] = value
    cells = {}
    for column, value in values.items():
        text = _inline(value)
        if text is None or len(text) > _CELL_LIMIT:
            return None
        cells[column] = text
    return cells


def _heading(column: _Column) -> str:
    if isinstance(column, tuple):
        return " › ".join(map(escaped, column))
    return escaped(column) if isinstance(column, str) else ""


def _inline(value: object, *, starts_line: bool = False, is_open_ended: bool = False) -> str | None:
    """Write a value, or a list of them that commas keep apart. Anything more is `None`."""
    if not isinstance(value, dict | list):
        return escaped(_plain(value), starts_line=starts_line, is_open_ended=is_open_ended)
    if not value:
        return ""
    if isinstance(value, dict) or any(isinstance(item, dict | list) for item in value):
        return None
    texts = [_plain(item).strip() or _NOTHING for item in value]
    if len(texts) > 1 and any(
        len(text) > _CELL_LIMIT or re.search("[,\n]", text) for text in texts
    ):
        return None
    return _inline(", ".join(texts), starts_line=starts_line, is_open_ended=is_open_ended)


def _plain(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if (text := plain_text(value)) is None:
        raise LayoutError("A value has no plain form.")
    if isinstance(value, Number) and "." in text and not value.is_decimal:
        # Only the last bit is surely the noise of binary arithmetic: 0.30000000000000004.
        number = float(text)
        short = float(f"{number:.10g}")
        is_noise = 0 < abs(number - short) <= math.ulp(number) and not short.is_integer()
        return repr(short) if is_noise and text == repr(number) else text
    return text
