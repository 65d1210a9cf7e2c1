"""Write options as the line of Python that gives them."""

import ast
import enum
import inspect
import json
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import fields
from types import FunctionType

from ddr_middleware._replay import Options

UNNAMED = "..."


def as_code(options: Options) -> str:
    default = Options()
    given = ((f.name, getattr(options, f.name)) for f in fields(Options))
    changed = [f"{name}={_code(value)}" for name, value in given if value != getattr(default, name)]
    return f"DirectReturnMiddleware({', '.join(changed)})"


def _code(value: object) -> str:
    if isinstance(value, enum.Enum):
        return _code(value.value)
    if isinstance(value, str):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_code(k)}: {_code(v)}" for k, v in value.items()) + "}"
    if isinstance(value, Set | list | tuple):
        return f"[{', '.join(map(_code, sorted(value) if isinstance(value, Set) else value))}]"
    if isinstance(value, FunctionType) and not value.__closure__:
        return _lambda(value) if value.__name__ == "<lambda>" else value.__name__
    return UNNAMED if callable(value) else repr(value)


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
