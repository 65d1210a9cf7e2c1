"""The safety rules that all features share. Each yields a reason why the model gets the round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.fields import walk
from ddr_middleware._results.placeholders import lookalikes, whole_placeholder
from ddr_middleware._round.facts import Exchange, Fate, Receipt, Round, strings_at
from ddr_middleware._round.messages import turn_up_to, was_written
from ddr_middleware._stored import Reason

_DETAIL_LIMIT = 200
_MAX_LOOKALIKES = 50  # Each is searched for in the whole conversation.


@dataclass(frozen=True)
class Declined:
    """The model gets the results.

    Attributes:
        tool: The tool that the reason is about.
        error: What one of the developer's functions raised.
        detail: The part of the model's own words that is at fault, such as a placeholder.
    """

    reason: Reason
    tool: str | None = None
    error: Exception | None = None
    detail: str | None = None

    @property
    def marker(self) -> dict[str, str | None]:
        return {"reason": self.reason.code, "tool": self.tool}

    def __str__(self) -> str:
        about = self.detail or (self.tool and repr(self.tool))
        if not about:
            return self.reason
        # The model wrote this, and it goes to logs and terminals.
        escaped = "".join(c if c.isprintable() else repr(c)[1:-1] for c in about[:_DETAIL_LIMIT])
        return f"{self.reason} ({escaped}{'…' if about[_DETAIL_LIMIT:] else ''})"


def irregularities(
    round_: Round, exchanges: Sequence[Exchange], options: Options
) -> Iterator[Declined]:
    """What forbids any message in the model's place, be it an answer or calls."""
    if round_.was_returned:
        yield Declined(Reason.ALREADY_RETURNED)
    if round_.is_swapped:
        yield Declined(Reason.MODEL_SWAPPED)
    if round_.is_altered:
        yield Declined(Reason.ALTERED)
    for exchange in exchanges:
        if exchange.message.invalid_tool_calls or not _upstream.ended_normally(exchange.message):
            yield Declined(Reason.INVALID_CALL)
        if exchange.is_interrupted:
            yield Declined(Reason.LATER_MESSAGE)
        calls, results = exchange.message.tool_calls, exchange.results
        one_each = len(calls) == len(results) == len(exchange.following)
        if not one_each or results.keys() != {call["id"] for call in calls}:
            yield Declined(Reason.UNPAIRED)
        for receipt in exchange.receipts:
            if receipt.fate is Fate.REVIEWED:
                yield Declined(Reason.REVIEWED, receipt.tool)
            if receipt.is_withheld and not options.is_ours(receipt.tool):
                yield Declined(Reason.WITHHELD)
    if _upstream.awaits_server_tool(e.message for e in turn_up_to(round_.exchanges[-1])):
        yield Declined(Reason.SERVER_TOOL_PENDING)
    if round_.is_steered and not round_.ends_by_itself:
        yield Declined(Reason.STEERED)


def doubts_of_the_chain(round_: Round) -> Iterator[Declined]:
    """Why a chain is not known to be the one that the model wrote."""
    if round_.chain and round_.chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    if round_.chain and round_.chain.is_altered:
        yield Declined(Reason.ALTERED)


def flaws(receipt: Receipt) -> Iterator[Declined]:
    """What is wrong with any call, be it a real one, an ignored one or the signal."""
    if receipt.fate is Fate.CHANGED:
        yield Declined(Reason.CHANGED, receipt.tool)
    if receipt.result.status == "error":
        yield Declined(Reason.FAILED, receipt.tool)
    if _upstream.is_cut_or_replaced(receipt.result):
        yield Declined(Reason.STAND_IN, receipt.tool)


def unfilled(receipt: Receipt, round_: Round, shown: str = "") -> Iterator[Declined]:
    """`send("Your code is {{1}}")` went out unfilled, which matters unless the user is shown it."""
    made = round_.chain.made if round_.chain else ()
    is_step = 0 < receipt.number <= len(made)
    written = made[receipt.number - 1].args if is_step else receipt.call["args"]
    keys = [at[-1] for at, _ in walk(written) if at and isinstance(at[-1], str)]
    found = {gap for key in keys for gap in lookalikes(key)}
    for _, text in strings_at(written):
        found |= {gap for gap in lookalikes(text) if not (is_step and whole_placeholder(gap))}
    earlier = round_.head.conversation[: round_.head.index] if found else ()
    tool = round_.tools.get(receipt.tool)
    is_meant = (gap in shown or was_written(gap, earlier, tool) for gap in found)
    if len(found) > _MAX_LOOKALIKES or not all(is_meant):
        yield Declined(Reason.PLACEHOLDER, receipt.tool)
