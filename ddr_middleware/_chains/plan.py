"""The `run_steps` tool, whose wording is frozen, and the reading of what a model wrote in it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, ToolCall

from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.exact import is_storable
from ddr_middleware._results.fields import walk
from ddr_middleware._results.placeholders import Placeholder, is_misspelt, placeholders
from ddr_middleware._results.reprs import DEPTH_LIMIT
from ddr_middleware._results.schemas import Tool, ends_the_turn, name_of
from ddr_middleware._round.facts import Step, strings_at
from ddr_middleware._round.own_tool import OwnTool
from ddr_middleware._stored import CHAIN_NAME, SIGNAL_REPLY

MAX_STEPS = 25
CHAIN_DESCRIPTION = (
    "Make several tool calls in order. Use it whenever you know your next calls. Extra lookups are "
    "fine, but add no action that needs you to read a result first. It stops at a failure. You get "
    "the results so far"
)
ARGS_DESCRIPTION = 'JSON. "{{1}}" is step 1\'s output, "{{1.a.0.id}}" a field.'

# Models fall back on the words of the APIs that they know.
_TOOL_KEYS = {"tool", "name", "tool_name", "function", "recipient_name"}
_ARGS_KEYS = {"args", "arguments", "parameters", "params", "input", "tool_input", "tool_args"}
_NAMESPACE_END = re.compile("[.:/]")
# By what stands at the place where the JSON stops being valid.
_JSON_SLIPS = {
    re.compile(r"\{\s*+[0-9]"): 'A reference goes in quotes, as in "{{1}}".',
    re.compile(r",?\s*+[}\]]"): "Write no trailing comma, and leave out no value.",
    re.compile("'"): "Write double quotes, not single quotes.",
}


class BadChainError(Exception):
    """The message tells the model what to mend."""


@dataclass(frozen=True)
class Plan:
    """A chain's calls to tools, and the `return_direct` that follows them, if any."""

    steps: tuple[Step, ...]
    ending: Step | None

    @property
    def written(self) -> tuple[Step, ...]:
        return (*self.steps, self.ending) if self.ending else self.steps


def chain_tool(signal_name: str | None) -> OwnTool:
    """Make `run_steps`. With no signal's name, it does not say that a chain can end the turn."""
    # `args` is a string, since strict mode and Gemini refuse a free-form object.
    fields = {
        "tool": {"type": "string"},
        "args": {"type": "string", "description": ARGS_DESCRIPTION},
    }
    step = {"type": "object", "properties": fields, "required": ["tool", "args"]}
    ending = f", unless it ends with {signal_name}." if signal_name else "."
    return OwnTool(
        name=CHAIN_NAME,
        description=CHAIN_DESCRIPTION + ending,
        args_schema={
            "type": "object",
            "properties": {"steps": {"type": "array", "items": step}},
            "required": ["steps"],
        },
    )


def chain_calls(message: AIMessage) -> list[ToolCall]:
    return [call for call in message.tool_calls if call["name"] == CHAIN_NAME]


def read_plan(call: ToolCall, options: Options) -> Plan:
    """Read a chain, and check all that does not depend on the request.

    Raises:
        BadChainError: If it cannot be run.
    """
    try:
        return _plan_in(json.dumps(call["args"]), options.tool_name)
    except (TypeError, ValueError, RecursionError):  # Some clients decode more than JSON.
        raise BadChainError("`steps` is not valid JSON.") from None


def vet(message: AIMessage, tools: Sequence[Tool], options: Options) -> dict[str, Any]:
    """Check a message's chain against the tools of the request that it answers.

    Give the `problem`, and the real `names` of the tools that it wrote with a namespace.
    """
    calls = chain_calls(message)
    offered = {name_of(tool): tool for tool in tools}
    try:
        if len(calls) > 1:
            raise BadChainError(f"Call {CHAIN_NAME} once, with all of the steps.")
        steps = read_plan(calls[0], options).steps
        names = {s.tool: _offered_name(s, offered, is_last=s is steps[-1]) for s in steps}
    except BadChainError as error:
        return {"problem": str(error)}
    return {"problem": None, "names": {old: new for old, new in names.items() if old != new}}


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
    ending = steps.pop() if signal_name in _readings(steps[-1].tool) else None
    if not steps:
        raise BadChainError(f"It needs a step before {signal_name}.")
    for step in steps:
        if CHAIN_NAME in _readings(step.tool):
            raise BadChainError(f"Step {step.number} is a chain. List its steps in its place.")
        if signal_name in _readings(step.tool):
            raise BadChainError(f"Step {step.number} is {signal_name}, which may only come last.")
        if any(is_misspelt(text) for _, text in strings_at(step.args)):
            raise BadChainError(
                f"Step {step.number} must write a reference as {{{{1}}}} or {{{{1.items.0.id}}}}."
            )
        _check_references(step, step.references)
    if ending and isinstance(reply := ending.args.get(SIGNAL_REPLY), str):
        _check_references(ending, placeholders([reply]))
    return Plan(tuple(steps), ending)


def _step(number: int, written: object) -> Step:
    entries = written if isinstance(written, dict) else {}
    names, given = ([entries[k] for k in entries.keys() & ks] for ks in (_TOOL_KEYS, _ARGS_KEYS))
    if len(names) != 1 or len(given) > 1 or not isinstance(names[0], str):
        raise BadChainError(f'Step {number} must be {{"tool": a name, "args": JSON}}.')
    if extra := entries.keys() - _TOOL_KEYS - _ARGS_KEYS:
        raise BadChainError(f"Step {number} takes only `tool` and `args`, not {min(extra)!r}.")
    what = f"Step {number}'s `args`"
    args = _decoded(given[0], what) if given else None
    if not isinstance(args, dict | None):
        raise BadChainError(f"{what} must be a JSON object of named arguments.")
    if any(len(place) > DEPTH_LIMIT for place, _ in walk(args)):
        raise BadChainError(f"{what} nests too deeply.")
    return Step(number, names[0], args or {})


def _decoded(value: object, what: str) -> Any:
    """Take JSON as a value, as a string, or as a string that was encoded twice."""
    if not isinstance(value, str):
        return value
    try:
        # Not strict, since models write a text's line breaks as they are.
        decoded = json.loads(value.strip() or "null", strict=False, parse_constant=_refuse)
        json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # It must be storable.
    except json.JSONDecodeError as error:
        advice = (text for slip, text in _JSON_SLIPS.items() if slip.match(error.doc, error.pos))
        raise BadChainError(
            f"{what} is not valid JSON: {error}. {next(advice, '')}".strip()
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadChainError(f"{what} is not valid JSON: {error}.") from None
    is_encoded = isinstance(decoded, str) and decoded.lstrip().startswith(("{", "[", '"'))
    return _decoded(decoded, what) if is_encoded else decoded


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON value")


def _check_references(step: Step, references: Sequence[Placeholder]) -> None:
    for reference in references:
        if not 1 <= reference.number < step.number:
            raise BadChainError(
                f"Step {step.number} refers to step {reference.number}. "
                "It may refer only to an earlier step of this chain, counting from 1."
            )


def _readings(name: str) -> list[str]:
    """A name as it is written, then without each namespace, such as `functions.`."""
    return [name, *(name[found.end() :] for found in _NAMESPACE_END.finditer(name, 0, 200))]


def _offered_name(step: Step, offered: Mapping[str | None, Tool], *, is_last: bool) -> str:
    name = next((name for name in _readings(step.tool) if name in offered), None)
    if name is None:
        raise BadChainError(
            f"Step {step.number} names {step.tool[:100]!r}, which is not one of your tools."
        )
    tool = offered[name]
    if not is_storable(step.args):
        raise BadChainError(
            f"Step {step.number} has a number that is too large to store. Put it in quotes."
        )
    if _upstream.is_run_by_provider(tool):
        raise BadChainError(f"Step {step.number}, {name}, cannot be a step. Call it by itself.")
    if ends_the_turn(tool) and not is_last:
        raise BadChainError(f"Step {step.number}, {name}, ends the turn. Put it last.")
    return name
