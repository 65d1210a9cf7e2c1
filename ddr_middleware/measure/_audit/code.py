"""Write options as Python that a person can review and paste."""

import ast
import enum
import inspect
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from types import FunctionType
from typing import Any

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.follow import Rule
from ddr_middleware.measure._audit.references import HEADED_LINES

UNNAMED = "..."
SUBCLASS = "class"

_WIDTH = 88
_MAY_ASSIGN = (ast.Assign, ast.AnnAssign, ast.If, ast.Try, ast.With)
_HOLD_OBJECTS = ("follow", "decide", "failed", "succeeded", "checker", "formatters")
_LINES = 'result.text.split(":", 1)[-1].strip().splitlines()'


class _Code(str):
    """Python that is written as it is. Any other text is quoted."""


def as_typed(middleware: core.DirectReturnMiddleware, caller: Mapping[str, Any]) -> dict[str, Any]:
    """The class, and the options that may hold functions or a model, as the user's module has them.

    That is their source, unless it needs a factory's own variables, or else their names.
    """
    kind, default = type(middleware), core.Options()
    scope, source, statement = _home(middleware) or (caller, "", ast.Pass())
    given = {name: getattr(middleware._options, name) for name in _HOLD_OBJECTS}
    typed = {k: _named(value, scope) for k, value in given.items() if value != getattr(default, k)}
    if kind.__init__ is core.DirectReturnMiddleware.__init__:
        typed |= {k: v for k, v in _keywords(kind.__name__, source, statement) if k in typed}
    if kind is not core.DirectReturnMiddleware:
        typed[SUBCLASS] = kind.__name__ if (name := _named(kind, scope)) == UNNAMED else name
    return typed


def _home(middleware: object) -> tuple[Mapping[str, Any], str, ast.stmt] | None:
    """The names and source of the module that holds the middleware, and the statement for it."""
    found = None
    for module in list(sys.modules.values()):
        names = {k for k, v in list(getattr(module, "__dict__", {}).items()) if v is middleware}
        found = found or ((vars(module), "", ast.Pass()) if names else None)
        with suppress(OSError, TypeError, SyntaxError):
            source = inspect.getsource(module) if names else ""
            for statement in ast.parse(source).body[::-1]:
                if isinstance(statement, _MAY_ASSIGN) and names & _bound(statement):
                    return vars(module), source, statement
    return found


def _keywords(kind: str, source: str, statement: ast.stmt) -> Iterator[tuple[str, _Code]]:
    """The keywords of the one call to the class, in a statement or in a factory that it calls."""
    called = {ast.unparse(n.func) for n in ast.walk(statement) if isinstance(n, ast.Call)}
    body = ast.parse(source).body
    places = [statement, *(n for n in body if isinstance(n, ast.FunctionDef) and n.name in called)]
    calls = [(place, n) for place in places for n in ast.walk(place) if isinstance(n, ast.Call)]
    calls = [(place, n) for place, n in calls if ast.unparse(n.func).split(".")[-1] == kind]
    for place, call in calls if len(calls) == 1 else ():
        local = set() if place is statement else _bound(place)
        for keyword in call.keywords:
            used = {n.id for n in ast.walk(keyword) if isinstance(n, ast.Name)} - _bound(keyword)
            text = ast.get_source_segment(source, keyword.value) or ""
            if keyword.arg and not used & local:
                is_printable = text.replace("\n", "").isprintable()  # The report would alter it.
                yield keyword.arg, _Code(text if is_printable else ast.unparse(keyword.value))


def _bound(tree: ast.AST) -> set[str]:
    """The names that code assigns, defines, imports or takes as parameters."""
    nodes = [n for n in ast.walk(tree) if not isinstance(getattr(n, "ctx", None), ast.Load)]
    named = (vars(node) for node in nodes if not isinstance(node, ast.keyword))
    return {node[key] for node in named for key in ("id", "arg", "name", "asname") if key in node}


def _named(value: Any, scope: Mapping[str, Any]) -> object:
    """Put code that runs in `scope` in place of each function or model, or else `UNNAMED`."""
    if isinstance(value, Mapping):
        return {key: _named(v, scope) if callable(v) else v for key, v in value.items()}
    if isinstance(value, bool):
        return value
    names = {id(v): k for k, v in list(scope.items())[::-1]}
    path, module = getattr(value, "__qualname__", "<"), inspect.getmodule(value)
    if id(value) in names:
        return _Code(names[id(value)])
    if isinstance(value, FunctionType | type) and module and "<" not in path:
        is_ours = path == "as_markdown" and module.__name__.startswith("ddr_middleware.")
        if is_ours or vars(module) is scope:  # The block imports ours.
            return _Code(path)
        return _Code(f"{names[id(module)]}.{path}" if id(module) in names else UNNAMED)
    if not isinstance(value, FunctionType) or value.__closure__ or value.__defaults__:
        return _Code(UNNAMED)
    is_portable = value.__globals__ is scope or not inspect.getclosurevars(value).globals
    return _Code(_lambda(value) if is_portable and value.__name__ == "<lambda>" else UNNAMED)


def written(
    options: core.Options, rules: Collection[Rule], typed: Mapping[str, Any]
) -> tuple[str, str]:
    """The options and the rules as one expression, and as a block with imports and functions."""
    follow: dict[str, object] = {}
    lambdas, functions = {}, ""
    for after in dict.fromkeys(rule.after for rule in rules):
        ours = [rule for rule in rules if rule.after == after]
        theirs = options.follow.get(after, {})
        if HEADED_LINES not in ours[0].fields and isinstance(theirs, Mapping):
            if new := {r.tool: json.loads(r.args) for r in ours if r.tool not in theirs}:
                follow[after] = new | dict(theirs)
        elif not theirs:
            name = re.sub(r"\W", "_", f"after_{after}", flags=re.ASCII)
            follow[after] = name = _Code(name + "_" * functions.count(f"def {name}"))
            lambdas[after] = _Code(f"lambda call, result: {_calls(ours, _LINES, 2)}")
            body = f"    lines = {_LINES}\n    return {_calls(ours, 'lines', 1)}"
            functions += f"def {name}(call, result):\n{body}\n\n\n"
    given = {**typed, "read_only": options.read_only | {rule.tool for rule in rules}}
    if follow:
        own = typed.get("follow", {})
        if isinstance(own, str):  # `**` binds tighter than `if` and `or`.
            own = {_Code("**"): _Code(f"({own})" if re.search(r"\b(if|or|and)\b", own) else own)}
        given["follow"] = follow = own | follow
    call = _call(options, given)
    helpers = [name for name in ("as_markdown", "looks_failed") if re.search(rf"\b{name}\b", call)]
    imports = f"from ddr_middleware import {', '.join(['DirectReturnMiddleware', *helpers])}"
    expression = _call(options, given | {"follow": follow | lambdas}) if lambdas else call
    return expression, f"{imports}\n\n\n{functions}direct = {call}"


def _call(options: core.Options, instead: Mapping[str, object]) -> str:
    given = {f.name: getattr(options, f.name) for f in fields(options) if f.repr} | dict(instead)
    default, kind = core.Options(), given.pop(SUBCLASS, "DirectReturnMiddleware")
    changed = (
        f"{name}={_code(sorted(value) if isinstance(value, Set) else value, 1, len(name) + 1)}"
        for name, value in given.items()
        if value != getattr(default, name)
    )
    return _listed(f"{kind}(", changed, ")", 0, len("direct = "))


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
        keys = (key if isinstance(key, _Code) else f"{_code(key)}: " for key in value)
        items = (k + _code(v, depth + 1, len(k)) for k, v in zip(keys, value.values(), strict=True))
        return _listed("{", items, "}", depth, used)
    if isinstance(value, Set):
        return _listed("{", sorted(map(_code, value)), "}", depth, used)
    if isinstance(value, list | tuple):
        return _listed("[", (_code(item, depth + 1) for item in value), "]", depth, used)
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
