"""The safety rules for an answer, and how each result is judged by what the answer makes of it."""

from collections.abc import Iterator
from dataclasses import replace

from ddr_middleware._checks.made_up import has_made_up_identifier
from ddr_middleware._checks.question import Ground, Question
from ddr_middleware._checks.success import all_or_declined, as_hidden, as_shown
from ddr_middleware._options import Options
from ddr_middleware._round.facts import Fate, Receipt, Round
from ddr_middleware._round.safety import (
    Declined,
    doubts_of_the_chain,
    flaws,
    irregularities,
    unfilled,
)
from ddr_middleware._signal.formatters import is_reworded
from ddr_middleware._stored import STEP_CONFIRMED_KEY, Confirmed, Reason, is_direct_result


def objections(round_: Round, options: Options) -> Iterator[Declined]:
    """Why a round may not end the turn, whoever asks."""
    ask = round_.ask
    if round_.response_format is not None and ask and ask.trigger in ("tool", "argument"):
        yield Declined(Reason.RESPONSE_FORMAT)
    if ask and ask.malformed:
        yield Declined(Reason.MALFORMED_REQUEST)
    yield from doubts_of_the_chain(round_)
    yield from irregularities(round_, round_.exchanges, options)
    # A signal on its own is heeded, or a model that must always call a tool could never end.
    if round_.must_call and not (round_.was_read or round_.ends_by_itself):
        yield Declined(Reason.STEERED)
    if round_.follow_ups and (round_.placeholders or not round_.replies):
        # The model read the follow-ups as part of a result, and may mean them too.
        yield Declined(Reason.AFTER_FOLLOW_UPS)
    for exchange in round_.exchanges:
        for receipt in exchange.receipts:
            yield from flaws(receipt)
    if all(call["name"] in options.ignore for call in round_.calls):
        yield Declined(Reason.NO_ROUND)
    for use in _uses(round_, options):
        yield from use.objections()


def grounds_to_answer(round_: Round, options: Options) -> list[Ground] | Declined:
    """Why the results may pass, once there is no objection. A reply has two more limits."""
    uses = list(_uses(round_, options))
    grounds = all_or_declined(use.ground() for use in uses)
    if isinstance(grounds, Declined):
        return grounds
    if lookup := next((use for use in uses if use.is_lookup and use.goes_unused), None):
        return Declined(Reason.UNREAD_LOOKUP, lookup.receipt.tool)
    if has_made_up_identifier(round_, options.tool_name):
        return Declined(Reason.MADE_UP)
    earlier = (step.message.additional_kwargs.get(STEP_CONFIRMED_KEY) for step in round_.steps)
    return [*map(Confirmed, filter(None, earlier)), *grounds]


def _uses(round_: Round, options: Options) -> Iterator["_Use"]:
    paths: dict[int, set[tuple[str, ...]]] = {}
    for number, path in round_.placeholders:
        paths.setdefault(number, set()).add(path)
    return (_Use(r, paths.get(r.number, set()), round_, options) for r in round_.receipts)


class _Use:
    """What the answer makes of one result. `shown` has the paths that a reply shows of it.

    | The result is                      | It must be | May be a lookup's |
    |------------------------------------|------------|-------------------|
    | shown whole, or read by the model  | no failure | yes               |
    | quoted in part by a reply          | confirmed  | yes               |
    | reworded, or passed on to a step   | confirmed  | yes               |
    | hidden wholly by a reply           | confirmed  | no                |
    """

    def __init__(
        self, receipt: Receipt, shown: set[tuple[str, ...]], round_: Round, options: Options
    ) -> None:
        self.receipt, self._round, self._options = receipt, round_, options
        name, has_reply = receipt.tool, bool(round_.replies)
        is_formatted = is_reworded(receipt, round_, options)
        is_passed_on = receipt.number in round_.used
        self._is_ignored = name in options.ignore
        self._is_behind_reply = has_reply and () not in shown
        self._shows_fields = self._is_behind_reply and bool(shown)
        # A reply or a formatter speaks of the call, while raw output speaks only for itself.
        self._is_spoken_for = has_reply or is_formatted
        self._is_raw = not (self._is_spoken_for or is_passed_on)
        # A tool vouches for its words being shown, not for what is said in their place.
        self._is_vouched = self._is_raw and is_direct_result(receipt.result)
        is_unread = not (round_.was_read or self._is_ignored)
        self._is_hidden = is_unread and (
            self._is_behind_reply
            or (is_formatted and name not in options.read_only)
            or (is_passed_on and not has_reply)
        )
        self.goes_unused = is_unread and has_reply and not (shown or is_passed_on)
        self.is_lookup = (
            name in options.read_only or round_.is_bundled(name) or receipt.was_called_lookup
        )

    def objections(self) -> Iterator[Declined]:
        receipt, name, was_read = self.receipt, self.receipt.tool, self._round.was_read
        if self._is_ignored:
            return
        if not self._options.may_end_turn(name):
            yield Declined(Reason.NOT_ALLOWED, name)
        if self._is_behind_reply and not (was_read or self._options.reply_may_hide(name)):
            yield Declined(Reason.REPLY_NOT_ALLOWED, name)
        if self._is_spoken_for and receipt.fate is Fate.NEVER_RAN:
            yield Declined(Reason.NOT_RUN, name)
        if not (self._is_vouched or was_read or receipt.was_passed):
            yield from unfilled(receipt, self._round, receipt.result.text if self._is_raw else "")

    def ground(self) -> Ground | Declined | None:
        receipt = self.receipt
        # The check that let a chain go past a lookup had not seen the reply.
        is_settled = receipt.was_passed and not (receipt.was_called_lookup and self._shows_fields)
        if is_settled or self._is_vouched:
            return None
        if not self._is_hidden:
            return as_shown(receipt, self._options)
        ground = as_hidden(receipt, self._round, self._options)
        if not isinstance(ground, Question):
            return ground
        reply = self._round.replies[0] if self._shows_fields else None  # `compose` fills it in.
        return replace(ground, must_act=self.goes_unused, reply=reply)
