"""Turns a tool's output into the agent's structured response, if that is exactly what it is."""

import json
from typing import Any

from pydantic import TypeAdapter

from ddr_middleware import _upstream
from ddr_middleware._results.fields import Missing, as_json, read
from ddr_middleware._results.schemas import alternatives


def structured(text: str, response_format: object) -> tuple[str, object] | None:
    """The output as JSON and as the schema's value, or `None` if it is not valid for it."""
    try:
        data = read(text)
        if not isinstance(data, dict):
            return None
        as_sent = as_json(data)
    except ValueError:
        return None
    values = (_parsed(as_sent, schema) for schema in _upstream.schemas_of(response_format))
    fitting = [value for value in values if value is not Missing]
    # If it fits two of a union's schemas, only the model can say which is meant.
    return (as_sent, fitting[0]) if len(fitting) == 1 else None


def _parsed(text: str, schema: Any) -> object:
    given = json.loads(text)
    try:
        if isinstance(schema, dict):
            return given if _fits_json_schema(given, schema) else Missing
        adapter = TypeAdapter(schema)
        value = adapter.validate_json(text)
        kept = (adapter.dump_python(value, mode="json", by_alias=alias) for alias in (True, False))
        return value if any(_is_kept(given, dump) for dump in kept) else Missing
    except Exception:  # The developer's own validators may raise anything.
        return Missing


def _fits_json_schema(given: Any, schema: dict[str, Any]) -> bool:
    # Neither we nor LangChain depend on a validator. Without one, the model answers.
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator = validator_for(schema)(schema, registry=Registry())  # It fetches no `$ref`.
    return validator.is_valid(given) and _is_declared(given, schema, schema)


def _is_declared(given: object, node: object, root: dict[str, Any]) -> bool:
    options = list(alternatives(node, root))
    if isinstance(given, list):
        items = {"anyOf": [option.get("items") for option in options]}
        return all(_is_declared(item, items, root) for item in given)
    named = {k: v for option in options for k, v in (option.get("properties") or {}).items()}
    if not (isinstance(given, dict) and named):
        return True
    return all(key in named and _is_declared(item, named[key], root) for key, item in given.items())


def _is_kept(given: object, kept: object) -> bool:
    """Whether validation dropped no field. One that it drops may be what went wrong."""
    if isinstance(given, dict):
        return isinstance(kept, dict) and all(
            key in kept and _is_kept(item, kept[key]) for key, item in given.items()
        )
    return not (isinstance(given, list) and isinstance(kept, list)) or all(
        map(_is_kept, given, kept)
    )
