"""Finds the formatter of a result, and applies it."""

from collections.abc import Sequence

from ddr_middleware._options import EVERY_TOOL, Formatter, Options
from ddr_middleware._results.escaping import LayoutError
from ddr_middleware._results.markdown import as_markdown, laid_out, only_fields
from ddr_middleware._results.text import text_of
from ddr_middleware._round.facts import Receipt, Round
from ddr_middleware._stored import is_direct_result


def formatter_of(receipt: Receipt, round_: Round, options: Options) -> Formatter:
    shared = options.formatters.get(EVERY_TOOL)
    if is_direct_result(receipt.result) or (
        round_.is_bundled(receipt.tool) and shared is not False
    ):
        shared = None
    return options.formatters.get(receipt.tool, shared)


def is_reworded(receipt: Receipt, round_: Round, options: Options) -> bool:
    """Whether a formatter speaks in a result's place. `as_markdown` only lays it out."""
    return formatter_of(receipt, round_, options) not in (None, False, as_markdown)


def formatted(receipt: Receipt, formatter: Formatter, options: Options) -> str | None:
    """The text that shows a whole result, or `None` if that is not all text."""
    if isinstance(formatter, Sequence):
        _warn_of_missing(formatter, receipt, options)
        return laid_out(only_fields(receipt.data, formatter))
    if not formatter or (formatter is as_markdown and text_of(receipt.result) is None):
        return text_of(receipt.result)
    text = formatter(receipt.call, receipt.result)
    if not isinstance(text, str):
        raise TypeError(f"The formatter for {receipt.tool!r} gave {type(text).__name__}, not str.")
    return text


def _warn_of_missing(listed: Sequence[str], receipt: Receipt, options: Options) -> None:
    """Warn of a listed field that no result has had so far, since it may be misspelt."""
    for path in listed if receipt.data else ():
        about = ("formatters", receipt.tool, path)
        try:
            only_fields(receipt.data, [path])
            options.never_warn(about)
        except LayoutError:
            message = "`formatters` lists the field %r for %r, which its result lacks."
            options.warn_once(about, message, path, receipt.tool)
