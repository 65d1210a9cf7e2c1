"""Finds its way through a JSON schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

Tool = BaseTool | dict[str, Any]


@dataclass(frozen=True)
class Schema:
    """What one place in a tool's arguments takes: any of these options."""

    options: tuple[Mapping[str, Any], ...]
    root: Mapping[str, Any]

    @classmethod
    def of(cls, root: Mapping[str, Any]) -> Self:
        return cls(tuple(alternatives(root, root)), root)

    def at(self, *place: str | int) -> "Schema":
        options = self.options
        for key in place:
            inner = (alternatives(_child(option, key), self.root) for option in options)
            options = tuple({id(found): found for each in inner for found in each}.values())
        return Schema(options, self.root)

    @property
    def types(self) -> set[str]:
        """The JSON types that it names, but for null. With none, it takes any."""
        named = (option.get("type") for option in self.options)
        kinds = (kind for name in named for kind in (name if isinstance(name, list) else [name]))
        return {kind for kind in kinds if isinstance(kind, str)} - {"null"}


def name_of(tool: Tool) -> str | None:
    if isinstance(tool, dict):
        name: str | None = tool.get("function", tool).get("name")
        return name
    return getattr(tool, "name", None)


def ends_the_turn(tool: Tool | None) -> bool:
    return isinstance(tool, BaseTool) and tool.return_direct


def parameters_of(tool: Tool) -> dict[str, Any] | None:
    """The JSON schema that a provider gets, or `None` for a tool that takes free text."""
    if isinstance(tool, BaseTool) and isinstance(tool.args_schema, dict):
        return tool.args_schema
    spec = tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
    function: dict[str, dict[str, Any]] = spec.get("function", spec)
    return function.get("parameters") or function.get("input_schema")


def alternatives(node: object, root: Mapping[str, Any], depth: int = 0) -> Iterator[Any]:
    """A schema, and each one that it refers to or is a union of."""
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
