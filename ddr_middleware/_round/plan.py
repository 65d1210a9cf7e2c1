"""Reads and checks the steps that a model wrote in a `run_steps` call."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool

from ddr_middleware._data.placeholders import Placeholder, placeholders
from ddr_middleware._data.schemas import parameter_types
from ddr_middleware._decision.references import (
    Place,
    references_in,
    strings_at,
    whole_reference,
)
from ddr_middleware._offer.tools import SIGNAL_REPLY, Tools, name_of, parameters_of
from ddr_middleware._options import CHAIN_NAME, Options

MAX_STEPS = 25
_DEPTH_LIMIT = 64
# "{{1.items[0]}}", "{{step1}}" and "{1.id}" can only be meant as references.
_MISSPELT = re.compile(
    r"\{\{\s*+(?:[0-9]++(?:\.\w++)*+\[|steps?[ ._\[]?[0-9])|^\{[0-9]++\.[a-z][\w.]*+\}$"
)


class BadChainError(Exception):
    """The message tells the model what to mend."""


@dataclass(frozen=True)
class Step:
    """A call as the model wrote it, with its references still in it."""

    number: int
    tool: str
    args: dict[str, Any]

    @cached_property
    def references(self) -> list[Placeholder]:
        return references_in(self.args)


@dataclass(frozen=True)
class Plan:
    """A chain's calls to tools, and the `return_direct` that follows them, if any."""

    steps: tuple[Step, ...]
    ending: Step | None

    @property
    def written(self) -> tuple[Step, ...]:
        return (*self.steps, self.ending) if self.ending else self.steps


def read_plan(call: ToolCall, options: Options) -> Plan:
    """Read a chain, and check all that does not depend on the request.

    Raises:
        BadChainError: If it cannot be run.
    """
    try:
        return _plan_in(json.dumps(call["args"]), options.tool_name)
    except (TypeError, ValueError, RecursionError):  # Some clients decode more than JSON.
        raise BadChainError("`steps` is not valid JSON.") from None


@lru_cache(maxsize=64)  # Each step reads its chain again.
def _plan_in(text: str, signal_name: str) -> Plan:
    arguments = _decoded(text, "`steps`")
    listed = _decoded(arguments.get("steps"), "`steps`")
    if not isinstance(listed, list) or not listed:
        raise BadChainError('`steps` must be a list of one or more {"tool": ..., "args": ...}.')
    if len(listed) > MAX_STEPS:
        raise BadChainError(f"It has {len(listed)} steps, and {MAX_STEPS} is the most.")
    if extra := arguments.keys() - {"steps"}:
        raise BadChainError(f"{CHAIN_NAME} takes only `steps`, not {min(extra)!r}.")
    steps = [_step(number, written) for number, written in enumerate(listed, 1)]
    ending = steps.pop() if steps[-1].tool == signal_name else None
    if not steps:
        raise BadChainError(f"It needs a step before {signal_name}.")
    for step in steps:
        if step.tool == CHAIN_NAME:
            raise BadChainError(f"Step {step.number} is a chain. List its steps in its place.")
        if step.tool == signal_name:
            raise BadChainError(f"Step {step.number} is {step.tool}, which may only come last.")
        if any(_MISSPELT.search(text) for _, text in strings_at(step.args)):
            raise BadChainError(
                f"Step {step.number} must write a reference as {{{{1}}}} or {{{{1.items.0.id}}}}."
            )
        _check_references(step, step.references)
    if ending and isinstance(reply := ending.args.get(SIGNAL_REPLY), str):
        _check_references(ending, placeholders([reply]))
    return Plan(tuple(steps), ending)


def vet(message: AIMessage, tools: Tools, options: Options) -> dict[str, Any]:
    """Check a message's chain against the tools of the request that it answers.

    Give what its steps will need to know of that request, in a form that a checkpoint can hold.
    """
    calls = chain_calls(message)
    offered = {name_of(tool): tool for tool in tools}
    try:
        if len(calls) > 1:
            raise BadChainError(f"Call {CHAIN_NAME} once, with all of the steps.")
        steps = read_plan(calls[0], options).steps
        _check_tools(steps, offered)
    except BadChainError as error:
        return {"problem": str(error), "types": {}}
    types = {
        types_key(step, place): parameter_types(parameters_of(offered[step.tool]) or {}, place)
        for step in steps
        for place, text in strings_at(step.args)
        if whole_reference(text)
    }
    return {"problem": None, "types": types}


def chain_calls(message: AIMessage) -> list[ToolCall]:
    return [call for call in message.tool_calls if call["name"] == CHAIN_NAME]


def types_key(step: Step, place: Place) -> str:
    return json.dumps([step.number, *place])


def _step(number: int, written: object) -> Step:
    if not isinstance(written, dict) or not isinstance(written.get("tool"), str):
        raise BadChainError(f'Step {number} must be {{"tool": a name, "args": JSON}}.')
    if extra := written.keys() - {"tool", "args"}:
        raise BadChainError(f"Step {number} takes only `tool` and `args`, not {min(extra)!r}.")
    args = _decoded(written.get("args"), f"Step {number}'s `args`")
    if not isinstance(args, dict | None):
        raise BadChainError(f"Step {number}'s `args` must be a JSON object of named arguments.")
    if _is_too_deep(args):
        raise BadChainError(f"Step {number}'s `args` nests too deeply.")
    return Step(number, written["tool"], args or {})


def _decoded(value: object, what: str) -> Any:
    """Take JSON as a string, or as a value that some client has already decoded."""
    if not isinstance(value, str):
        return value
    try:
        # Not strict, since models write a text's line breaks as they are.
        decoded = json.loads(value.strip() or "null", strict=False, parse_constant=_refuse)
        json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # It must be storable.
    except (ValueError, RecursionError) as error:
        raise BadChainError(
            f'{what} is not valid JSON: {error}. A reference goes in quotes, as in "{{{{1}}}}".'
        ) from None
    return decoded


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON value")


def _is_too_deep(value: object, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth > _DEPTH_LIMIT or any(_is_too_deep(item, depth + 1) for item in items)


def _check_references(step: Step, references: Sequence[Placeholder]) -> None:
    for reference in references:
        if not 1 <= reference.number < step.number:
            raise BadChainError(
                f"Step {step.number} refers to step {reference.number}. "
                "It may refer only to an earlier step of this chain, counting from 1."
            )


def _check_tools(steps: Sequence[Step], offered: Mapping[str | None, object]) -> None:
    for step in steps:
        tool = offered.get(step.tool)
        if tool is None:
            raise BadChainError(
                f"Step {step.number} names {step.tool[:100]!r}, which is not one of your tools."
            )
        if isinstance(tool, BaseTool) and tool.return_direct and step is not steps[-1]:
            raise BadChainError(f"Step {step.number}, {step.tool}, ends the turn. Put it last.")
