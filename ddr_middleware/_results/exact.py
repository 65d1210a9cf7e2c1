"""Passes data to a parameter with no value rounded, renamed or dropped, or not at all."""

import json
import re
from datetime import timedelta

from langchain_core.messages import ToolMessage

from ddr_middleware._results.fields import Missing, as_json, as_text, content_data, is_json, walk
from ddr_middleware._results.reprs import DEPTH_LIMIT, Number, Rekeyed, plain_text
from ddr_middleware._results.schemas import Schema
from ddr_middleware._results.text import is_empty, text_blocks, text_of

_INTEGER_LIMIT = 2**63  # A checkpointer cannot store a larger one.

_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?P<fraction>(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?)")


def output_argument(result: ToolMessage, schema: Schema) -> object:
    """A whole output as a parameter takes it, or `Missing`."""
    text, types = text_of(result), schema.types
    if text is None or is_empty(text):
        return Missing
    if "string" in types:
        return text
    data = content_data(result)
    if types or (isinstance(data, dict | list) and all(map(is_json, text_blocks(result) or ()))):
        return field_argument(data, schema)
    number = _number(text, types)
    return number if number is not None and repr(number) == text else text


def field_argument(data: object, schema: Schema) -> object:
    """A field as a parameter takes it, or `Missing`."""
    if as_text(data) is None or any(isinstance(value, Rekeyed) for _, value in walk(data)):
        return Missing
    try:
        return _exact(data, schema)
    except ValueError:
        return Missing


def is_storable(arguments: object) -> bool:
    """Whether arguments are plain JSON that a checkpointer can store."""
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError):
        return False
    return not any(
        len(place) > DEPTH_LIMIT
        or (isinstance(value, int) and not -_INTEGER_LIMIT <= value < _INTEGER_LIMIT)
        or (isinstance(value, dict) and not all(isinstance(key, str) for key in value))
        for place, value in walk(arguments)
    )


def _exact(value: object, schema: Schema) -> object:
    """Keep a value's type where the schema allows it. Left to a tool's parser, "007" becomes 7."""
    types = schema.types
    if isinstance(value, dict) and (not types or "object" in types):
        return {key: _exact(item, schema.at(key)) for key, item in value.items()}
    if isinstance(value, list) and (not types or "array" in types):
        return [_exact(item, schema.at(index)) for index, item in enumerate(value)]
    if value is None or (isinstance(value, bool) and (not types or "boolean" in types)):
        return value
    if isinstance(value, timedelta) and value.days < 0:
        raise ValueError('Parsers disagree on what "-1 day, 23:59:55" means.')
    text = plain_text(value)
    spelling = value.spelling if isinstance(value, Number) else text or ""
    number = _number(spelling, types)
    if "string" in types:
        # A `Decimal` takes both, and only text keeps the zero of 39.90.
        if isinstance(value, Number) and number is not None and repr(number) == spelling:
            return number
        return as_json(value) if text is None else text
    if not (types or isinstance(value, Number)):
        return text
    if number is None:
        raise ValueError("The parameter cannot take this value as it is.")
    return number


def _number(spelling: str, types: set[str]) -> int | float | None:
    """The number, if one of these types holds it without rounding."""
    found, value = _JSON_NUMBER.fullmatch(spelling), Number(spelling).value
    if found is None or value is None:
        return None
    as_float = float(spelling)
    fits_float = (not types or "number" in types) and Number(repr(as_float)).value == value
    if found["fraction"] and fits_float:
        return as_float
    is_whole = -_INTEGER_LIMIT <= value < _INTEGER_LIMIT and value == int(value)
    is_taken = not types or "integer" in types or (fits_float and as_float == value)
    return int(value) if is_whole and is_taken else None
