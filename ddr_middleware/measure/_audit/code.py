"""Write options as Python that a person can review and paste."""

import ast
import enum
import inspect
import json
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from types import FunctionType

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.follow import Rule
from ddr_middleware.measure._audit.references import HEADED_LINES

UNNAMED = "..."

_WIDTH = 88
_ASSIGNED = re.compile(r"(\w+)(?:: [\w.]+)? = [\w.]*DirectReturnMiddleware\(")
_HOLD_OBJECTS = ("follow", "decide", "failed", "succeeded", "checker", "formatters")
_LINES = 'result.text.split(": ", 1)[-1].strip().splitlines()'


class _Code(str):
    """Python that is written as it is. Any other text is quoted."""


def as_typed(middleware: object) -> dict[str, str]:
    """The source of the options that may hold functions or a model, if a module assigns it."""
    for module in list(sys.modules.values()):
        names = {k for k, v in list(getattr(module, "__dict__", {}).items()) if v is middleware}
        with suppress(OSError, TypeError, SyntaxError):
            source = inspect.getsource(module) if names else ""
            for statement in ast.parse(source).body[::-1]:
                assigned = _ASSIGNED.match(ast.unparse(statement))
                if assigned and assigned[1] in names:
                    call = next(n for n in ast.walk(statement) if isinstance(n, ast.Call))
                    typed = {k.arg: ast.get_source_segment(source, k.value) for k in call.keywords}
                    return {name: text for name in _HOLD_OBJECTS if (text := typed.get(name))}
    return {}


def written(
    options: core.Options, rules: Collection[Rule], typed: Mapping[str, str]
) -> tuple[str, str]:
    """The options and the rules as one expression, and as a block with imports and functions."""
    follow: dict[str, object] = dict(options.follow)
    lambdas, functions = {}, ""
    for after in dict.fromkeys(rule.after for rule in rules):
        ours, theirs = [rule for rule in rules if rule.after == after], follow.get(after, {})
        if HEADED_LINES not in ours[0].fields and isinstance(theirs, Mapping):
            follow[after] = {rule.tool: json.loads(rule.args) for rule in ours} | dict(theirs)
        elif not theirs:
            name = re.sub(r"\W", "_", f"after_{after}", flags=re.ASCII)
            follow[after] = name = _Code(name + "_" * functions.count(f"def {name}"))
            lambdas[after] = _Code(f"lambda call, result: {_calls(ours, _LINES, 2)}")
            body = f"    lines = {_LINES}\n    return {_calls(ours, 'lines', 1)}"
            functions += f"def {name}(call, result):\n{body}\n\n\n"
    given: dict[str, object] = {name: _Code(source) for name, source in typed.items()}
    given |= {"read_only": options.read_only | {rule.tool for rule in rules}}
    given |= {"follow": follow} if follow != options.follow else {}
    call = _call(options, given)
    helpers = [name for name in ("as_markdown", "looks_failed") if re.search(rf"\b{name}\b", call)]
    imports = f"from ddr_middleware import {', '.join(['DirectReturnMiddleware', *helpers])}"
    expression = _call(options, given | {"follow": follow | lambdas}) if lambdas else call
    return expression, f"{imports}\n\n\n{functions}direct = {call}"


def _call(options: core.Options, instead: Mapping[str, object]) -> str:
    given = {f.name: getattr(options, f.name) for f in fields(options) if f.repr} | dict(instead)
    default = core.Options()
    changed = (
        f"{name}={_code(sorted(value) if isinstance(value, Set) else value, 1, len(name) + 1)}"
        for name, value in given.items()
        if value != getattr(default, name)
    )
    return _listed("DirectReturnMiddleware(", changed, ")", 0, len("direct = "))


def _calls(rules: Iterable[Rule], lines: str, depth: int) -> str:
    calls = []
    for rule in rules:
        given = _Code("line" if rule.each else lines)
        args = {k: given if v == HEADED_LINES else v for k, v in json.loads(rule.args).items()}
        call = _code({"name": rule.tool, "args": args}, depth + 1 + rule.each)
        each = _listed("*[", [f"{call} for line in {lines}"], "]", depth + 1, 0, comma="")
        calls.append(each if rule.each else call)
    return _listed("[", calls, "]", depth, len("return "))


def _code(value: object, depth: int = 0, used: int = 0) -> str:
    """A value on one line, if that fits after `used` characters, or else with an item a line."""
    if isinstance(value, enum.Enum):
        return _code(value.value)
    if isinstance(value, str):
        quoted = "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in value)
        return value if isinstance(value, _Code) else '"' + quoted.replace('"', r"\"") + '"'
    if isinstance(value, Mapping):
        keys = (f"{_code(key)}: " for key in value)
        items = (k + _code(v, depth + 1, len(k)) for k, v in zip(keys, value.values(), strict=True))
        return _listed("{", items, "}", depth, used)
    if isinstance(value, Set):
        return _listed("{", sorted(map(_code, value)), "}", depth, used)
    if isinstance(value, list | tuple):
        return _listed("[", (_code(item, depth + 1) for item in value), "]", depth, used)
    if isinstance(value, FunctionType) and not value.__closure__:
        return _lambda(value) if value.__name__ == "<lambda>" else value.__name__
    return repr(value) if isinstance(value, int | float | None | Decimal) else UNNAMED


def _listed(
    opening: str, items: Iterable[str], closing: str, depth: int, used: int, comma: str = ","
) -> str:
    items, indent = list(items), "    " * depth
    line = f"{opening}{', '.join(items)}{closing}"
    if "\n" not in line and len(indent) + used + len(line) < _WIDTH:
        return line
    return "\n".join([opening, *(f"{indent}    {item}{comma}" for item in items), indent + closing])


def _lambda(function: FunctionType) -> str:
    """Find a lambda's source. Of several on one line, it is the outermost that runs its code."""
    code = function.__code__
    places = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse("".join(inspect.findsource(function)[0]))):
            if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
                start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
                if places and all(start <= place < end for place in places):
                    return ast.unparse(node)
    return UNNAMED
