"""Plain signs of failure, for a result that somebody reads. Anything less is content."""

from ddr_middleware._decision.guess import _prose as prose
from ddr_middleware._decision.guess import _syntax as syntax
from ddr_middleware._decision.guess._keys import Role, flags_error, is_false, role_of
from ddr_middleware._decision.guess._syntax import Node

_NESTING_LIMIT = 6
_TEXT_LIMIT = 12_000
_ENVELOPES = (Role.PAYLOAD, Role.CONTENT, Role.RESULT, Role.STATUS)


def fails(output: str | Node, depth: int = 0) -> bool:
    """Judge an output, or what an envelope around it holds."""
    if depth > _NESTING_LIMIT:
        return False
    if isinstance(output, Node):
        return _top_fails(output, depth)
    if syntax.is_html(output):
        return prose.is_error_page(syntax.elements(output))
    nodes, has_words = syntax.scan(output)
    return any(_top_fails(node, depth) for node in nodes) or (
        has_words and prose.plainly_fails(output)
    )


def _top_fails(node: Node, depth: int) -> bool:
    fields = node.fields
    if fields and not any(key for key, _ in fields):
        # `(ok, why)`, or a list in which nothing else is to be seen. One failed row is content.
        is_pair = len(fields) == 2 and fields[1][1] not in ("true", "false", "True", "False")
        return (is_pair and is_false(fields[0][1])) or all(_inside(v, depth) for _, v in fields)
    is_record = any(key == "id" for key, _ in fields)
    for key, value in fields:
        role = role_of(key)
        if role is Role.CONTENT and is_record and isinstance(value, str):
            continue
        if flags_error(role, value):
            return True
        is_outcome = role in (Role.STATUS, Role.CODE, Role.RESULT) and isinstance(value, str)
        if (role is Role.STATUS and is_false(value)) or (
            is_outcome and prose.names_an_error(str(value))
        ):
            return True
        is_envelope = role in _ENVELOPES or (len(fields) == 1 and isinstance(value, Node))
        if (
            is_envelope or (role is Role.MESSAGE and len(fields) <= 4 and isinstance(value, str))
        ) and _inside(value, depth):
            return True
    return False


def _inside(value: str | Node, depth: int) -> bool:
    return fails(syntax.cleaned(value, _TEXT_LIMIT) if isinstance(value, str) else value, depth + 1)
