"""Whether a call succeeded: as the developer states it, or else as far as its result tells."""

import enum
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal

from langchain_core.messages import ToolMessage

from ddr_middleware._data.fields import as_text, field
from ddr_middleware._data.reprs import Number, plain_text
from ddr_middleware._data.text import is_false, text_of
from ddr_middleware._decision.guess import fails_hidden, fails_shown, looks_failed
from ddr_middleware._options import Condition, Options
from ddr_middleware._round.facts import Record
from ddr_middleware._stored import has_reliable_status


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
        return _meets(record, options.succeeded[record.tool])
    is_guess = options.failed is looks_failed
    if not is_guess and _verdict("failed", options.failed, result):
        return False
    if has_reliable_status(result):
        return True
    # Shown as it is, a bare false speaks for itself. Behind "Booked." it may be a refusal.
    if hidden and is_false(text_of(result) or ""):
        return False
    return not is_guess or not (fails_hidden(result, shown) if hidden else fails_shown(result))


def _meets(record: Record, condition: Condition) -> bool:
    if isinstance(condition, Mapping):
        return all(
            _equals(field(record.data, path.split(".")), wanted)
            for path, wanted in condition.items()
        )
    return condition is True or _verdict("succeeded", condition, record.result)


def _equals(found: object, wanted: object) -> bool:
    """Compare a field with a value as the tool would have printed it. `True` is not 1."""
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
    if verdict is None:
        raise TypeError(f"The `{option}` function gave None. It must give True or False.")
    return bool(verdict)
