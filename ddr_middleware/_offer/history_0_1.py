"""Whether an answer that 0.1.0 stored is sent as a note. Frozen: do not share or mend this code.

That release stored no verdict, and filled the reply in again for every request. Its threads must
go on sending the same, whatever becomes of today's templates.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from ddr_middleware._results.text import is_empty

_PLACEHOLDER = re.compile(r"(?<!\{)\{\{([^{}]*+)\}\}")


class _Number(NamedTuple):
    spelling: str


def refilled(replies: Sequence[str], outputs: dict[int, str]) -> str | None:
    """Fill in replies that once resolved, or give `None` if they no longer do."""

    def resolve(placeholder: re.Match[str]) -> str:
        number, *path = placeholder[1].strip().split(".")
        value = text = outputs[int(number)]
        if path:
            value = json.loads(
                text, parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None
            )
            for key in path:
                value = value[int(key) if isinstance(value, list) else key]
            text = value if isinstance(value, str) else _as_json(value)
        if is_empty(text):
            raise LookupError
        return text

    try:
        return "\n\n".join(_PLACEHOLDER.sub(resolve, reply) for reply in replies)
    except (LookupError, ValueError, TypeError, RecursionError):
        return None


def _as_json(value: object) -> str:
    if isinstance(value, _Number):
        return value.spelling
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_as_json(k)}: {_as_json(v)}' for k, v in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)
