"""Tells the model which fields a tool's output has."""

import dataclasses
import re
import types
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from langchain_core.tools import BaseTool
from pydantic import BaseModel, RootModel

from ddr_middleware import _upstream
from ddr_middleware._results.schemas import alternatives
from ddr_middleware._stored import ARTIFACT_PATH_KEY

_Tool = TypeVar("_Tool", bound=BaseTool)
_Path = tuple[str, ...]

_MAX_FIELDS = 40
_MAX_DEPTH = 5
_PATH = re.compile(r"[^.{}\n]++(?:\.[^.{}\n]++)*+")
FIELDS_HEADING = "\nOutput fields: "

_LISTED = re.compile(rf"{FIELDS_HEADING}.*\Z")


def with_fields(tool: _Tool, fields: Sequence[str] | None = None) -> _Tool:
    """Copy a tool, and end the copy's description with the fields of its output.

    The model can then write `{{1.price}}` in a reply or a chain. Every request pays for the list,
    so name the few fields that it needs. If the tool keeps its data in the artifact, the copy's
    fields are read from there, as long as no middleware has changed the result's text.

    Args:
        tool: The tool, which is not changed.
        fields: The paths to list, such as `["id", "items.0.price"]`. By default, all that the
            tool's return annotation or its MCP output schema declares, up to 40.

    Returns:
        The copy, to give to the agent in the tool's place.

    Example:
        ```python
        agent = create_agent(model, [with_fields(refund, ["id"])], middleware=[...])
        ```

    Raises:
        ValueError: If nothing says which fields the output has.
    """
    if not isinstance(tool, BaseTool):
        raise ValueError(f"`tool` must be a LangChain tool, as @tool makes one; got {tool!r}.")
    description = tool.description
    if fields is None:
        fields = list(islice(dict.fromkeys(filter(None, _declared(tool))), _MAX_FIELDS))
    else:
        is_list = isinstance(fields, Sequence) and not isinstance(fields, str) and fields
        if not (is_list and all(isinstance(f, str) and _PATH.fullmatch(f) for f in fields)):
            accepted = "a list of paths, such as ['id', 'items.0.price']"
            raise ValueError(f"`fields` must be {accepted}; got {fields!r}.")
        description = _LISTED.sub("", description)
    if not fields:
        raise ValueError(
            f"The tool {tool.name!r} declares no output fields. Name them, as in "
            "with_fields(tool, ['id']), or give it a return annotation: a Pydantic model, a "
            "TypedDict, a dataclass, or a list of those."
        )
    line = FIELDS_HEADING + ", ".join(dict.fromkeys(fields))
    in_artifact = _artifact_path(tool)
    source = {} if in_artifact is None else {ARTIFACT_PATH_KEY: list(in_artifact)}
    return tool.model_copy(
        update={
            "description": description.removesuffix(line) + line,
            "metadata": {**(tool.metadata or {}), **source} or None,
        }
    )


def _artifact_path(tool: BaseTool) -> _Path | None:
    """Where the output's fields start in the artifact, if they are there."""
    if _upstream.mcp_output_schema(tool):
        return _upstream.MCP_ARTIFACT_PATH
    # An MCP tool with no schema need not send structured content, so its text is read.
    has_artifact = tool.response_format == "content_and_artifact" and not _upstream.mcp_source(tool)
    return () if has_artifact else None


def _declared(tool: BaseTool) -> Iterator[str]:
    if listed := getattr(tool, "artifact_fields", None):
        return map(str, listed)
    if schema := _upstream.mcp_output_schema(tool):
        return map(".".join, _schema_paths(schema, schema, ()))
    hint = _hints(_upstream.function_of(tool), tool.name).get("return")
    if tool.response_format == "content_and_artifact":
        hint = typing.get_args(hint)[-1] if typing.get_args(hint) else None
    return map(".".join, _hint_paths(hint, (), ()))


def _hint_paths(hint: Any, path: _Path, within: tuple[Any, ...]) -> Iterator[_Path]:
    hint = getattr(hint, "__value__", hint)  # A `type` alias.
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    inner: list[tuple[_Path, Any]] = []
    if origin in (typing.Union, types.UnionType):
        inner = [(path, option) for option in arguments if option is not types.NoneType]
    elif isinstance(origin, type) and origin not in within and len(path) < _MAX_DEPTH:
        within += (origin,) if (members := _members(origin)) else ()
        if members:
            is_root = issubclass(origin, RootModel)
            inner = [(path if is_root else (*path, name), item) for name, item in members.items()]
        elif issubclass(origin, Collection) and not issubclass(origin, Mapping) and arguments:
            is_fixed = origin is tuple and Ellipsis not in arguments
            items = arguments if is_fixed else arguments[:1]
            inner = [((*path, str(index)), item) for index, item in enumerate(items)]
    if not inner:
        yield path
    for longer, item in inner:
        yield from _hint_paths(item, longer, within)


def _members(kind: type) -> dict[str, Any]:
    """The fields that an object of this class prints."""
    if issubclass(kind, BaseModel):
        fields = {n: f.annotation for n, f in kind.model_fields.items() if f.repr}
        return fields | {n: f.return_type for n, f in kind.model_computed_fields.items() if f.repr}
    if dataclasses.is_dataclass(kind):
        hints = _hints(kind, kind.__name__)
        return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.repr}
    # Not `is_typeddict`, which does not know the one of typing_extensions.
    return _hints(kind, kind.__name__) if hasattr(kind, "__required_keys__") else {}


def _hints(annotated: object, name: str) -> dict[str, Any]:
    try:
        return typing.get_type_hints(annotated)
    except (NameError, TypeError) as error:
        raise ValueError(f"The annotations of {name!r} cannot be read: {error}.") from error


def _schema_paths(node: object, root: Mapping[str, Any], path: _Path) -> Iterator[_Path]:
    inner: list[tuple[str, object]] = []
    for option in alternatives(node, root) if len(path) < _MAX_DEPTH else ():
        inner += (option.get("properties") or {}).items()
        inner += [("0", option["items"])] if "items" in option else []
    if not inner:
        yield path
    for key, child in inner:
        yield from _schema_paths(child, root, (*path, key))
