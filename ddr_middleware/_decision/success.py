"""Whether a call succeeded: as the developer states it, or else as far as its result tells."""

import enum
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Iterator,
    Mapping,
    Set,
)
from decimal import Decimal
from itertools import islice

from langchain_core.messages import ToolMessage

from ddr_middleware._decision.arguments import Asked
from ddr_middleware._decision.guess import fails_hidden, fails_shown, looks_failed
from ddr_middleware._options import Options
from ddr_middleware._results.fields import Missing, as_text, field, walk
from ddr_middleware._results.reprs import Number, plain_text
from ddr_middleware._results.text import is_false, text_of
from ddr_middleware._round.facts import Record
from ddr_middleware._stored import has_reliable_status, without_ours
from ddr_middleware._upstream import undispatched

_WALK_LIMIT = 1000
_NAMES_LIMIT = 30
_NAME_LIMIT = 60


def succeeded(
    record: Record, options: Options, *, hidden: bool, shown: Collection[tuple[str, ...]] = ()
) -> bool:
    """Judge a result whose status is not an error.

    Args:
        record: The call and its result.
        options: The developer's options.
        hidden: Whether nobody reads the whole result.
        shown: The paths of the fields that the user sees all the same.
    """
    result = record.result
    if record.tool in options.succeeded:
        return _meets(record, options)
    is_guess = options.failed is looks_failed
    if not is_guess and _verdict("failed", options.failed, result):
        return False
    if has_reliable_status(result):
        return True
    # Shown as it is, a bare false speaks for itself. Behind "Booked." it may be a refusal.
    if hidden and is_false(text_of(result) or ""):
        return False
    if not is_guess:
        return True
    asked = _asked(record)
    return not (fails_hidden(result, asked, shown) if hidden else fails_shown(result, asked))


def _asked(record: Record) -> Asked:
    name, arguments = undispatched(record.tool, record.call["args"])
    given = without_ours(arguments) if isinstance(arguments, dict) else {}
    return Asked(str(name), given, text_of(record.result) or "")


def _meets(record: Record, options: Options) -> bool:
    condition = options.succeeded[record.tool]
    if not isinstance(condition, Mapping):
        return condition is True or _verdict("succeeded", condition, record.result)
    found = {path: field(record.data, path.split(".")) for path in condition}
    missing = [path for path, value in found.items() if value is Missing]
    # A misspelt field would decline for ever. A plain failure may well lack the right one.
    if missing and not fails_shown(record.result):
        options.warn_once(
            ("succeeded", record.tool),
            "`succeeded` names the field %r for %r, which its result lacks. The result has %s.",
            missing[0],
            record.tool,
            _field_names(record.data) or "no fields",
        )
    return all(_equals(found[path], wanted) for path, wanted in condition.items())


def _field_names(data: object) -> str:
    """Name the fields nearest the top, as a path would."""
    places = sorted((place for place, _ in islice(walk(data), 1, _WALK_LIMIT)), key=len)
    return ", ".join(repr(".".join(map(str, p))[:_NAME_LIMIT]) for p in places[:_NAMES_LIMIT])


def _equals(found: object, wanted: object) -> bool:
    """Compare a field with a value as the tool would have printed it. `True` is not 1."""
    if isinstance(wanted, Set):
        return any(_equals(found, accepted) for accepted in wanted)
    if isinstance(wanted, enum.Enum):
        wanted = wanted.value
    if wanted is None or isinstance(wanted, bool):
        return found is wanted
    if isinstance(wanted, int | float | Decimal):
        return isinstance(found, Number) and found.value == Decimal(str(wanted))
    if isinstance(wanted, list | tuple):
        is_like = isinstance(found, list) and len(found) == len(wanted)
        return is_like and all(_equals(field(found, [str(i)]), v) for i, v in enumerate(wanted))
    if isinstance(wanted, Mapping):
        is_like = isinstance(found, dict) and len(found) == len(wanted)
        return is_like and all(_equals(field(found, [str(k)]), v) for k, v in wanted.items())
    return not isinstance(found, Number) and plain_text(found) == (as_text(wanted) or str(wanted))


def _verdict(option: str, function: Callable[[ToolMessage], object], result: ToolMessage) -> bool:
    verdict = function(result)
    # Work that is still to be done is no verdict, though Python counts it as true.
    if verdict is None or isinstance(verdict, Awaitable | Iterator | AsyncIterator):
        if isinstance(verdict, Coroutine):
            verdict.close()  # Or Python warns that it was never awaited.
        gave = "None" if verdict is None else f"a {type(verdict).__name__} object"
        raise TypeError(f"The `{option}` function gave {gave}. It must give True or False.")
    return bool(verdict)
