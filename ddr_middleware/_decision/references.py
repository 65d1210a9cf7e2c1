"""Passes one step's output on to a later step's arguments."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ddr_middleware._data.fields import Missing, as_json, as_text
from ddr_middleware._data.placeholders import BRACES, Placeholder, parse
from ddr_middleware._data.reprs import Number, plain_text
from ddr_middleware._decision.outcomes import Reason
from ddr_middleware._offer.tools import REPLY_ARGUMENT

Place = tuple[str | int, ...]

_PLAIN = re.compile(r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|\w++(?:-\w++)*+")
_POWER = re.compile(r"\s*+(?:\*\*|\^|[²³])")
_PLAIN_LENGTH = 64  # Some scripts write a whole sentence with no space.
_JSON_TYPES = {dict: "object", list: "array", bool: "boolean", int: "integer", float: "number"}


class UnusableReferenceError(Exception):
    def __init__(self, reason: Reason, reference: Placeholder) -> None:
        super().__init__(reason, reference)
        self.reason, self.reference = reason, reference


def strings_at(arguments: dict[str, Any]) -> Iterator[tuple[Place, str]]:
    """Find the strings in a call's arguments. A reply is filled in later, by its own rules."""
    pending: list[tuple[Place, object]] = [((), arguments)]
    while pending:
        place, value = pending.pop()
        if isinstance(value, str) and place != (REPLY_ARGUMENT,):
            yield place, value
        elif isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += (((*place, key), item) for key, item in items)


def references_in(arguments: dict[str, Any]) -> list[Placeholder]:
    insides = (inside for _, text in strings_at(arguments) for inside in BRACES.findall(text))
    return [found for inside in insides if (found := _reference(inside))]


def whole_reference(text: str) -> Placeholder | None:
    braces = BRACES.fullmatch(text)
    return _reference(braces[1]) if braces else None


def resolve(
    arguments: dict[str, Any],
    look_up: Callable[[Placeholder, Collection[str]], object],
    types_at: Callable[[Place], Collection[str]],
) -> dict[str, Any]:
    """Give a copy of the arguments with their references filled in, in one pass.

    Args:
        arguments: As the model wrote them.
        look_up: Gives the value that a reference means, for a parameter of some JSON types.
        types_at: Gives the JSON types that a parameter takes, or none if it takes any.

    Raises:
        UnusableReferenceError: If a reference has no value, or is unsafe in a longer string.
    """

    def inside_text(braces: re.Match[str]) -> str:
        if not (reference := _reference(braces[1])):
            return braces[0]
        text = str(look_up(reference, ("string",))).strip()
        # A minus would make an option or an SQL comment of a hyphen, or bind after a power.
        whole, (start, end) = braces.string, braces.span()
        misleads = text[:1] == "-" and (whole.endswith("-", 0, start) or _POWER.match(whole, end))
        if len(text) > _PLAIN_LENGTH or not _PLAIN.fullmatch(text) or misleads:
            raise UnusableReferenceError(Reason.UNSAFE_REFERENCE, reference)
        return text

    def filled(value: object, place: Place) -> Any:
        if isinstance(value, dict):
            return {key: filled(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or place == (REPLY_ARGUMENT,):
            return value
        whole = whole_reference(value)
        return look_up(whole, types_at(place)) if whole else BRACES.sub(inside_text, value)

    return {name: filled(value, (name,)) for name, value in arguments.items()}


def as_argument(data: object, types: Collection[str], text: str | None = None) -> object:
    """Give data as a parameter of these JSON types takes it, or `Missing` if there is nothing.

    Args:
        data: A field, or a whole output as the reader of fields gives it.
        types: The parameter's JSON types, or none if it takes any.
        text: The whole output, if that is what `data` was read from.
    """
    if text is None and (data is Missing or (text := as_text(data)) is None):
        return Missing
    try:
        is_text = data is Missing or (plain_text(data) is not None and not isinstance(data, Number))
        value = text if is_text else json.loads(as_json(data))
    except ValueError:
        return text
    if isinstance(data, Number) and Number(repr(value)).value != data.value:
        return text  # A float would round it.
    if isinstance(data, Number) and "string" in types and repr(value) != data.spelling:
        return text  # A `Decimal` takes both, and only text keeps the zero of 39.90.
    kind = _JSON_TYPES.get(type(value))
    is_taken = kind in types or (kind == "integer" and "number" in types)
    return text if "string" in types and not is_taken else value


def _reference(inside: str) -> Placeholder | None:
    # `{{1.0, 2.0}}` is a matrix in somebody's code.
    return None if "," in inside else parse(inside)
