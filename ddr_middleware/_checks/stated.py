"""What the developer has stated about a tool's results, with `succeeded` and `failed`."""

import enum
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Set
from decimal import Decimal
from itertools import islice

from langchain_core.messages import ToolMessage

from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._options import EVERY_TOOL, Condition, Options
from ddr_middleware._results.fields import Missing, as_text, field, walk
from ddr_middleware._results.reprs import Number, plain_text
from ddr_middleware._round.facts import Receipt
from ddr_middleware._stored import has_reliable_status

_WALK_LIMIT = 1000
_NAMES_LIMIT = 30
_NAME_LIMIT = 60


def stated_success(receipt: Receipt, options: Options) -> bool | None:
    """Whether the call succeeded, or `None` if nothing that was stated decides it."""
    if receipt.result.status == "error":
        return False
    if condition := options.succeeded.get(receipt.tool, options.succeeded.get(EVERY_TOOL)):
        return _meets(condition, receipt, options)
    if _answer_of("failed", options.failed, receipt.result):
        return False
    return has_reliable_status(receipt.result) or None


def _meets(condition: Condition, receipt: Receipt, options: Options) -> bool:
    if not isinstance(condition, Mapping):
        return condition is True or _answer_of("succeeded", condition, receipt.result)
    found = {path: field(receipt.data, path.split(".")) for path in condition}
    missing = [path for path, value in found.items() if value is Missing]
    # A misspelt field would decline for ever. A plain failure may well lack the right one.
    if missing and not looks_failed(receipt.result):
        options.warn_once(
            ("succeeded", receipt.tool),
            "`succeeded` names the field %r for %r, which its result lacks. The result has %s.",
            missing[0],
            receipt.tool,
            _field_names(receipt.data) or "no fields",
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


def _answer_of(option: str, function: Callable[[ToolMessage], object], result: ToolMessage) -> bool:
    verdict = function(result)
    # Work that is still to be done is no verdict, though Python counts it as true.
    if verdict is None or isinstance(verdict, Awaitable | Iterator | AsyncIterator):
        if isinstance(verdict, Coroutine):
            verdict.close()  # Or Python warns that it was never awaited.
        gave = "None" if verdict is None else f"a {type(verdict).__name__} object"
        raise TypeError(f"The `{option}` function gave {gave}. It must give True or False.")
    return bool(verdict)
