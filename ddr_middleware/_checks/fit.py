"""Whether a result, or a field of it, may be shown to the user as it stands."""

from collections.abc import Iterator, Sequence

from ddr_middleware._checks.private import (
    has_private_part,
    is_marked,
    is_private_at,
    loads_remote_image,
)
from ddr_middleware._checks.question import Question
from ddr_middleware._checks.records import records_in
from ddr_middleware._checks.success import as_asked
from ddr_middleware._options import Options
from ddr_middleware._results.fields import Missing, field, listed_data, walk
from ddr_middleware._results.markdown import unwrapped, with_named_rows
from ddr_middleware._results.reprs import plain_text
from ddr_middleware._results.text import text_blocks
from ddr_middleware._round.facts import Receipt, Round
from ddr_middleware._round.safety import Declined
from ddr_middleware._stored import Reason


def fitness(
    receipt: Receipt, path: tuple[str, ...], shown: str, round_: Round, options: Options
) -> Declined | Question | None:
    """Judge the text that would show the value at a path. Of the rest, only records are checked."""
    if path:
        data, is_private = field(receipt.data, path), is_private_at(receipt.data, path)
    else:
        data, is_private = listed_data(receipt.result), has_private_part(receipt.result.content)
        data = text_blocks(receipt.result) if data is Missing else data
    if is_private or loads_remote_image(shown):
        return Declined(Reason.UNFIT, receipt.tool)
    fields = set(_fields(data, path))
    if not fields:
        return None
    call, description = as_asked(receipt, round_, options)
    return Question(
        kind="fit",
        call=call,
        description=description,
        text=shown,
        system=round_.system,
        fields=tuple(sorted(fields)),
    )


def _fields(data: object, path: tuple[str | int, ...]) -> Iterator[str]:
    """What a verdict is remembered by: the names and flags of every record, even one in a text."""
    for place, value in walk(with_named_rows(data)):
        name = ".".join(k for k in (*path, *place) if isinstance(k, str) and not k.isdigit())
        if any(isinstance(key, str) for key in place):
            yield name + (f"={value}" if isinstance(value, bool) else "")
        if isinstance(value, str):
            for record in records_in(value):
                yield from _fields(record, (name,))
        elif isinstance(value, list) and _is_first_row(value, place):
            # Whether or not it names the columns, nothing else tells one query from another.
            yield f"{name} row {hash(tuple(map(plain_text, value)))}"


def _is_first_row(values: list[object], place: tuple[str | int, ...]) -> bool:
    kinds = {type(value) for value in values}
    is_lone_row = not place and str in kinds and len(kinds) > 1
    return is_lone_row or (place[-1:] == (0,) and bool(kinds - {list}))


def has_private_below(data: object, listed: Sequence[str]) -> bool:
    """Whether a listed field holds a private one, or lies in a record that is marked as private."""
    return any(_brings_private(unwrapped(data), path.split(".")) for path in listed)


def _brings_private(data: object, path: list[str]) -> bool:
    if not (path and isinstance(data, dict | list)):
        return not path and has_private_part(data)
    if isinstance(data, list):
        rest = path[1:] if path[0] == "*" or path[0].isdigit() else path
        return any(_brings_private(item, rest) for item in data)
    listed = [value for key, value in data.items() if path[0] in (key, "*")]
    return bool(listed) and (is_marked(data) or any(_brings_private(v, path[1:]) for v in listed))
