"""Lays data out as Markdown. It drops no value and makes none up, or else it refuses."""

import re
from decimal import Decimal
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage

from ddr_middleware._results.escaping import LayoutError, Markdown, escaped
from ddr_middleware._results.fields import Missing, is_repr, listed_data, read, walk
from ddr_middleware._results.reprs import Number, plain_text
from ddr_middleware._results.text import READ_LIMIT, text_of

_Column = str | int | tuple[str, str]

_CELL_LIMIT = 80  # In characters.
_COLUMN_LIMIT = 16
_NESTING_LIMIT = 9  # Some renderers drop what lies deeper.
_NOTHING = "—"
# How JSON or a Pydantic model starts, for one that is cut short or nests too deeply to read.
_OPENS_AS_DATA = re.compile(
    r"""[\[\s]*+\{\s*+["'] | \s*+\[\s*+(?:["']|\[\s*+\[) | (?:\w++=\S++\ )*?\w++=\[(?:\w++\(|\{)""",
    re.VERBOSE,
)
_MAY_BE_DATA = re.compile(r"\s*+[\[{]|\w++=")


def as_markdown(call: ToolCall, result: ToolMessage) -> str:
    """Give a result as Markdown. Use it as `formatters={"*": as_markdown}`.

    Short, flat records become a table, other records become labelled lines, and plain values
    become a list. Text that is not data is left as it is. An artifact is never shown.

    Raises:
        ValueError: If the result cannot be laid out without loss. Let it pass through a formatter
            of your own, and the model answers.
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
        data = _unwrapped(data)
        has_value = any(not isinstance(value, dict | list) for _, value in walk(data))
        return Markdown(_block(data, 0) if has_value else "")
    opening = _MAY_BE_DATA if len(text) > READ_LIMIT else _OPENS_AS_DATA
    # An object's default repr is no data. The middleware declines it as it does with no formatter.
    if opening.match(bare) or (is_repr(text) and not text.startswith("<")):
        raise LayoutError("The result is too large, or cannot be read whole.")
    return text


def for_people(value: object) -> str | None:
    """Write a field for a reply, within the sentence if it fits. `None` is nothing to show."""
    if all(isinstance(item, dict | list | None) for _, item in walk(value)):
        return None
    text = _inline(value, starts_line=True, is_open_ended=True)
    written = Markdown(_block(value, 0) if text is None else text)
    written.source = value if isinstance(value, str) else None
    return written


def _file_data(text: str) -> object:
    """Read JSON, or JSON Lines."""
    if (data := read(text)) is not Missing:
        return data
    records = [read(line) for line in text.split("\n") if line.strip()]
    return records if all(isinstance(record, dict) for record in records) else Missing


def _unwrapped(data: object) -> object:
    """Take what an MCP result says out of its envelope, if that holds nothing else."""
    match data:
        case {"content": [*blocks], "isError": False, **rest} if not any(rest.values()):
            said = [_said_in(block) for block in blocks]
            if Missing not in said:
                return said[0] if len(said) == 1 else said
    return data


def _said_in(block: object) -> object:
    match block:
        case {"type": "text", "text": str(text), **rest} if not any(rest.values()):
            data = read(text) if _OPENS_AS_DATA.match(text) else Missing
            return _unwrapped(data) if isinstance(data, dict | list) else text
    return Missing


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
    """Give a table of a list of records, or of a dict of them, if they are short and alike."""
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
    lines = [" | ".join(map(_heading, columns)), " | ".join(["---"] * len(columns))]
    lines += (" | ".join(row.get(column, "") for column in columns) for row in rows)
    keys = [escaped(key) for key in records] if is_keyed else []
    # The keys need no column where each record repeats its own.
    if any(key not in row.values() for key, row in zip(keys, rows, strict=False)):
        lines = [f"{key} | {line}" for key, line in zip(["", "---", *keys], lines, strict=True)]
    return None if any("\n" in line for line in lines) else "\n".join(f"| {x} |" for x in lines)


def _cells(record: dict[str, Any] | list[Any]) -> dict[_Column, str] | None:
    """Give a record's cells by column. The fields of a record inside it get a column each."""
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
    """Write a value, or a list of them that commas keep apart. Give `None` for anything more."""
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
        # A long run of zeros or nines is the noise of binary arithmetic: 0.30000000000000004.
        short = f"{float(text):.12g}"
        fills_a_float = text == repr(float(text)) and len(Decimal(text).as_tuple().digits) > 15
        is_noise = fills_a_float and len(text) - len(short) >= 8 and ("e" in short) == ("e" in text)
        return short if is_noise else text
    return text
