"""Makes a call from one that was written ahead, with earlier outputs in its arguments."""

import re
import uuid
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from langchain_core.messages import ToolCall

from ddr_middleware import _upstream
from ddr_middleware._results.exact import field_argument, output_argument
from ddr_middleware._results.fields import Missing, Place, content_data, field, walk, with_strings
from ddr_middleware._results.placeholders import BRACES, Placeholder, parse, whole_placeholder
from ddr_middleware._results.reprs import plain_text
from ddr_middleware._results.schemas import Schema, Tool, parameters_of
from ddr_middleware._results.text import text_of
from ddr_middleware._round.facts import Fate, Receipt, Step
from ddr_middleware._stored import FREE_TEXT_KEY, REPLY_ARGUMENT, Reason, is_rewritten

_PLAIN = re.compile(
    r"""
      -?[0-9]++ (?:\.[0-9]++)? (?:[eE][+-]?[0-9]++)?
    | \w++ (?:[-.]\w++)*+                                # a word, a file's name or a version
    | \w++ (?:[-.+]\w++)*+ @ \w++ (?:[-.]\w++)++
    | v?\d++\.\d++\.\d++ (?:[-.+]\w++)++
    """,
    re.VERBOSE,
)
_PLAIN_LENGTH = 64  # Some scripts write a whole sentence with no space.
_POWER = re.compile(r"\s*+(?:\*\*|\^|[²³])")
_WORD = re.compile(r"(?<!\S)(?=\S*?[^\W\d])\S++")
_TEXT = Schema.of({"type": "string"})


class UnusableReferenceError(Exception):
    def __init__(self, reason: Reason, reference: Placeholder) -> None:
        super().__init__(reason, reference)
        self.reason, self.reference = reason, reference


def new_call(name: str, arguments: dict[str, Any]) -> ToolCall:
    # Short and plain enough for every provider, should the middleware be removed.
    return ToolCall(name=name, args=arguments, id=f"call_{uuid.uuid4().hex}", type="tool_call")


class Filler:
    """Fills in one step's references. Output is put in once, and never read as a template."""

    def __init__(self, step: Step, tools: Mapping[str | None, Tool]) -> None:
        self.step = step
        target, arguments = _upstream.undispatched(step.tool, step.args)
        self._tool = tools.get(str(target))
        self._is_known = step.tool in tools
        self._wrapping = 0 if arguments is step.args else 1  # A dispatcher nests the arguments.

    def call(self, receipts: Mapping[int, Receipt], written: dict[str, Any]) -> ToolCall:
        """The step's call: these arguments, with the receipts' outputs, by their numbers.

        Raises:
            UnusableReferenceError: If a reference has no exact value, or is unsafe where it is.
        """

        def filled(place: Place, text: str) -> object:
            is_reply = place == (REPLY_ARGUMENT,)
            return text if is_reply else self._filled(text, place[self._wrapping :], receipts)

        return new_call(self.step.tool, with_strings(written, filled))

    @cached_property
    def schema(self) -> Schema:
        return Schema.of((self._tool and parameters_of(self._tool)) or {})

    def _filled(self, text: str, place: Place, receipts: Mapping[int, Receipt]) -> object:
        if whole := whole_placeholder(text):
            return self._value(whole, receipts, self.schema.at(*place))
        free = (getattr(self._tool, "metadata", None) or {}).get(FREE_TEXT_KEY) or ()
        is_free = bool(place) and place[0] in ([free] if isinstance(free, str) else free)

        def inside_text(braces: re.Match[str]) -> str:
            if not (reference := parse(braces[1])):
                return braces[0]
            value = str(self._value(reference, receipts, _TEXT))
            if not (is_free or _is_plain(value := value.strip(), braces)):
                raise UnusableReferenceError(Reason.UNSAFE_REFERENCE, reference)
            return value

        return BRACES.sub(inside_text, text)

    def _value(
        self, reference: Placeholder, receipts: Mapping[int, Receipt], schema: Schema
    ) -> object:
        receipt, path = receipts[reference.number], reference.path
        if receipt.is_withheld:
            raise UnusableReferenceError(Reason.WITHHELD, reference)
        if path:
            value = field_argument(field(receipt.data, path), schema)
        else:
            value = output_argument(receipt.result, schema)
        if value is Missing or not self._is_known:
            raise UnusableReferenceError(Reason.REFERENCE, reference)
        if _is_redacted(receipt, path, as_text=not path and isinstance(value, str)):
            raise UnusableReferenceError(Reason.REDACTED_REFERENCE, reference)
        return value


def _is_plain(text: str, braces: re.Match[str]) -> bool:
    # A minus would make an option or an SQL comment of a hyphen, or bind after a power.
    around, (start, end) = braces.string, braces.span()
    misleads = text[:1] == "-" and (around.endswith("-", 0, start) or _POWER.match(around, end))
    return len(text) <= _PLAIN_LENGTH and bool(_PLAIN.fullmatch(text)) and not misleads


def _is_redacted(receipt: Receipt, path: tuple[str, ...], *, as_text: bool) -> bool:
    """Find a stand-in in a value: by its looks, or by words that are not the tool's own."""
    now, then = receipt.result, receipt.original or receipt.result
    if receipt.original is None and (
        receipt.fate is Fate.NEVER_RAN or is_rewritten(now, now.response_metadata)
    ):
        return True  # After a pause, the tool's own words are gone, so any value may be a stand-in.
    is_changed = then.content != now.content
    if as_text:
        value, original = text_of(now), text_of(then)
        return _stands_in(value, original)
    data = field(receipt.data if path else content_data(now), path)
    before = field(receipt.original_data, path) if is_changed else Missing
    return any(
        _stands_in(plain_text(value), plain_text(field(before, place)))
        or (isinstance(value, dict) and any(map(_upstream.is_redaction, value)))
        for place, value in walk(data)
    )


def _stands_in(text: str | None, original: str | None) -> bool:
    if text is None or original is None or text == original:
        return _upstream.is_redaction(text or "")
    words, own = set(_WORD.findall(text)), set(_WORD.findall(original))
    is_reworded = words.isdisjoint(own) or not all(map(_upstream.is_redaction, words - own))
    return is_reworded or _upstream.is_redaction(text)
