"""Plain signs of failure, for a result that somebody reads. Anything less is content."""

from ddr_middleware._decision.arguments import Asked
from ddr_middleware._decision.guess import _prose as prose
from ddr_middleware._decision.guess._keys import Field, Role, fields_of
from ddr_middleware._decision.guess._syntax import ENDS_LENGTH, Output, scan
from ddr_middleware._results.text import excerpt

_NESTING_LIMIT = 6
_FEW_FIELDS = 4
_OUTCOMES = (Role.STATUS, Role.CODE, Role.RESULT)
_ENVELOPES = (Role.PAYLOAD, Role.CONTENT, Role.RESULT, Role.STATUS)


def fails(output: Output, asked: Asked, depth: int = 0) -> bool:
    """Judge an output's top, and what an envelope there holds."""

    def inside_fails(field: Field) -> bool:
        inside = Output(data=field.value) if field.text is None else scan(field.text)
        return depth < _NESTING_LIMIT and fails(inside, asked, depth + 1)

    if output.titles:
        return any(map(prose.title_fails, output.titles))
    if output.words and prose.plainly_fails(asked.explained(excerpt(output.words, ENDS_LENGTH))):
        return True
    fields = fields_of(output.data, asked)
    if fields and not any(field.key for field in fields):
        # `(ok, why)`, or a list in which nothing else is to be seen. One failed row is content.
        is_pair = len(fields) == 2 and fields[1].text not in ("true", "false")
        return (is_pair and fields[0].is_false) or all(map(inside_fails, fields))
    is_record = any(field.key == "id" for field in fields)
    for field in fields:
        role, text = field.role, field.text
        if field.flags_error or (role is Role.STATUS and field.is_false):
            return True
        if role in _OUTCOMES and text and prose.names_an_error(asked.explained(text[:200])):
            return True
        is_envelope = role in _ENVELOPES and not (role is Role.CONTENT and is_record and text)
        is_message = role is Role.MESSAGE and len(fields) <= _FEW_FIELDS and text
        if (is_envelope or is_message or (len(fields) == 1 and not text)) and inside_fails(field):
            return True
    return False
