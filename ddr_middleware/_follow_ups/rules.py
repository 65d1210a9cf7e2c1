"""Reads and checks what a developer wrote for `follow`: dict rules, and a function's calls."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from typing import Any, NoReturn

from ddr_middleware._options import Options, Rule
from ddr_middleware._results.exact import is_storable
from ddr_middleware._results.fields import strings_in
from ddr_middleware._results.placeholders import (
    Placeholder,
    is_misspelt,
    lookalikes,
    placeholders,
    whole_placeholder,
)
from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._round.notes import run_notes

EVERY_ITEM = "*"

_FORM = (
    "`follow` maps a tool's name to a rule, as in "
    '{"get_user": {"get_order": {"order_id": "{{1.orders.*}}"}}}. '
    'Or it is a sync function of (call, result) that gives [{"name": ..., "args": {...}}].'
)


def checked_rules(follow: object, read_only: Collection[str]) -> dict[str, Rule]:
    """A copy of the `follow` option.

    Raises:
        ValueError: If a rule is malformed, or names a tool outside `read_only`.
    """
    if not isinstance(follow, Mapping) or not all(isinstance(tool, str) for tool in follow):
        _refuse(f"`follow` is {follow!r}")
    rules: dict[str, Rule] = {}
    for tool, rule in follow.items():
        if isinstance(rule, Mapping) and rule:
            rules[tool] = {name: _template(tool, name, rule[name], read_only) for name in rule}
        elif callable(rule) and not inspect.iscoroutinefunction(rule):
            rules[tool] = rule
        else:
            _refuse(f"The rule for {tool!r} is {rule!r}")
    return rules


def checked_call(
    tool: str, given: object, read_only: Collection[str]
) -> tuple[str, dict[str, Any]]:
    """The name and the arguments of a call that a tool's rule gave.

    Raises:
        ValueError: If it is malformed, or names a tool outside `read_only`.
    """
    # These errors are logged, so they hold no value, which may be a tool's output.
    if not isinstance(given, Mapping) or given.keys() - {"name", "args", "id", "type"}:
        _refuse(f"The rule for {tool!r} gave something other than a list of calls")
    name, arguments = given.get("name"), given.get("args", {})
    if not (isinstance(name, str) and isinstance(arguments, Mapping)):
        _refuse(f"The rule for {tool!r} must give a tool's name and a dict of its arguments")
    if name not in read_only:
        raise ValueError(
            f"The `follow` rule for {tool!r} calls {name[:100]!r}, which is not in `read_only`. "
            "Add it there if it changes nothing."
        )
    if not is_storable(dict(arguments)):
        _refuse(f"The rule for {tool!r} gives {name!r} an argument that is not plain JSON")
    return name, deepcopy(dict(arguments))


def warn_of_idle_rules(offered: Iterable[Tool], options: Options) -> None:
    """Warn once of each tool in a rule that is not among all of the agent's."""
    known = run_notes().tools.keys()  # Empty until a tool has run.
    if known and not known >= options.tools_in_rules:
        tools = {*known, *map(name_of, offered)}
        listed = sorted(tool for tool in tools if tool and not options.is_ours(tool))
        for name in sorted(options.tools_in_rules - tools):
            options.warn_once(
                name, "`follow` names %r, but the agent's tools are %s.", name, listed
            )


def list_path(reference: Placeholder) -> tuple[str, ...] | None:
    """The path to the list whose every item a reference means, if it has a `*`."""
    path = reference.path
    return path[: path.index(EVERY_ITEM)] if EVERY_ITEM in path else None


def _template(
    tool: str, name: object, written: object, read_only: Collection[str]
) -> dict[str, Any]:
    _, arguments = checked_call(tool, {"name": name, "args": written}, read_only)
    lists = set()
    for _, text in strings_in(arguments):
        at_fault = f"The rule for {tool!r} has {text!r}"
        references = placeholders([text])
        is_unread = any("{{" in gap and not whole_placeholder(gap) for gap in lookalikes(text))
        if is_misspelt(text) or is_unread or any(r.number != 1 for r in references):
            _refuse(f"{at_fault}, but the result is {{{{1}}}}, and a field of it {{{{1.a.0.id}}}}")
        for reference in (r for r in references if EVERY_ITEM in r.path):
            if not whole_placeholder(text) or reference.path.count(EVERY_ITEM) > 1:
                _refuse(f"{at_fault}, but a reference with a * is a whole argument, with one *")
            lists.add(list_path(reference))
    if len(lists) > 1:
        _refuse(f"The rule for {tool!r} gives {name!r} the items of two different lists")
    return arguments


def _refuse(problem: str) -> NoReturn:
    raise ValueError(f"{problem}. {_FORM}")
