"""Write options as the line of Python that gives them."""

import ast
import enum
import inspect
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import fields
from types import FunctionType

from ddr_middleware._replay import Options

UNNAMED = "..."


class Code(str):
    """Python that is written as it is. Any other text is quoted."""


def as_code(options: Options, **instead: object) -> str:
    given = {f.name: getattr(options, f.name) for f in fields(options) if f.repr} | instead
    default = Options()
    changed = (
        f"{name}={code(sorted(value) if isinstance(value, Set) else value)}"
        for name, value in given.items()
        if value != getattr(default, name)
    )
    return f"DirectReturnMiddleware({', '.join(changed)})"


def code(value: object) -> str:
    if isinstance(value, enum.Enum):
        return code(value.value)
    if isinstance(value, str):
        quoted = value.encode("unicode_escape").decode().replace('"', r"\"")
        return value if isinstance(value, Code) else f'"{quoted}"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{code(k)}: {code(v)}" for k, v in value.items()) + "}"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(code, value))) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(code, value))}]"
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
