"""Finds its way through a JSON schema."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def parameter_types(schema: Mapping[str, Any], place: Sequence[str | int]) -> list[str]:
    """Give the JSON types that a tool's schema takes at a place, or none if it does not say."""
    options = list(alternatives(schema, schema))
    for key in place:
        inner = (_child(option, key) for option in options)
        options = [found for child in inner for found in alternatives(child, schema)]
    named = (option.get("type") for option in options)
    kinds = (kind for name in named for kind in (name if isinstance(name, list) else [name]))
    return sorted({kind for kind in kinds if isinstance(kind, str)})


def alternatives(node: object, root: Mapping[str, Any], depth: int = 0) -> Iterator[Any]:
    """Give a schema, and each one that it refers to or is a union of."""
    if not isinstance(node, Mapping) or depth > 8:
        return
    yield node
    if isinstance(target := node.get("$ref"), str):
        definitions = root.get("$defs") or root.get("definitions") or {}
        yield from alternatives(definitions.get(target.rpartition("/")[2]), root, depth + 1)
    for option in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
        yield from alternatives(option, root, depth + 1)


def _child(node: Mapping[str, Any], key: str | int) -> object:
    if isinstance(key, str):
        return (node.get("properties") or {}).get(key, node.get("additionalProperties"))
    listed = node.get("prefixItems") or ()
    return listed[key] if key < len(listed) else node.get("items")
