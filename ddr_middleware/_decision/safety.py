"""The decision, as pure functions: a round gives an answer, or the reason why it does not."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.errors import GraphBubbleUp

from ddr_middleware import _upstream
from ddr_middleware._decision.answer import compose
from ddr_middleware._decision.outcomes import Answer, Declined, Reason
from ddr_middleware._decision.references import references_in
from ddr_middleware._decision.success import succeeded
from ddr_middleware._options import Options
from ddr_middleware._round.messages import Exchange, Record, Round
from ddr_middleware._stored import is_direct_result, ran, ran_changed

_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What a running agent knows beyond its messages.

    Attributes:
        response_format: The agent's, if it has one.
        was_returned: Whether we have answered this round before, or made the step after it.
        altered: Whether the calls differ from those that the agent's model made.
        chain: What was noted when the model wrote the round's chain, if it is still that chain.
        edited: The ids of the calls that a reviewer edited.
        sent: The messages as the model would get them.
        watched: Whether our tool hook was there to see the calls run.
        changed: For each call that this process saw run, whether it was changed.
    """

    response_format: object = None
    was_returned: bool = False
    altered: bool = False
    chain: Mapping[str, Any] | None = None
    edited: Collection[str] = ()
    sent: Sequence[BaseMessage] = ()
    watched: bool = False
    changed: Mapping[str | None, bool] = field(default_factory=dict)

    def saw_run(self, result: ToolMessage) -> bool:
        return not self.watched or bool(ran(result)) or result.tool_call_id in self.changed


def answer_for(
    round_: Round, options: Options, circumstances: Circumstances | None = None
) -> Answer | Declined:
    """Give the answer that the safety rules would allow, whether or not anyone asked for it."""
    known = circumstances or Circumstances()
    return guarded(
        lambda: (
            next(_objections(round_, options, known), None)
            or compose(round_, options, known.response_format)
        )
    )


def guarded(judge: Callable[[], _Outcome]) -> _Outcome | Declined:
    """Turn an exception in one of the developer's functions into a reason."""
    try:
        return judge()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return Declined(Reason.CALLBACK_ERROR, error=error)


def settle(round_: Round, answer: Answer, vote: bool | Exception | None) -> Answer | Declined:
    """Weigh what `decide` said about a safe answer against the request."""
    if isinstance(vote, Exception):
        return Declined(Reason.CALLBACK_ERROR, error=vote)
    if vote is False:
        return Declined(Reason.VETOED)
    if vote:
        return answer
    return (answer.unless_forced or answer) if round_.requested else Declined(Reason.NOT_REQUESTED)


def passing_objections(round_: Round, options: Options, known: Circumstances) -> Iterator[Declined]:
    """Find why a chain may not go on past its latest calls. It has judged the earlier ones."""
    latest = round_.exchanges[-1]
    yield from _irregularities([latest], known)
    for call in latest.message.tool_calls:
        if not (options.is_signal(call["name"]) or known.saw_run(latest.results[call["id"]])):
            yield Declined(Reason.NOT_RUN, call["name"])
    for record in (record for record in round_.records if not record.was_passed):
        is_ignored = record.tool in options.ignore
        if not (is_ignored or options.may_end_turn(record.tool)):
            yield Declined(Reason.NOT_ALLOWED, record.tool)
        if not succeeded(record, options, hidden=not is_ignored):
            yield Declined(Reason.FAILED, record.tool)
    yield from _withheld([latest], known)


def _objections(round_: Round, options: Options, known: Circumstances) -> Iterator[Declined]:
    is_models = round_.ask and round_.ask.trigger in ("tool", "argument")
    if known.response_format is not None and is_models:
        yield Declined(Reason.RESPONSE_FORMAT)
    if round_.ask and round_.ask.malformed:
        yield Declined(Reason.MALFORMED_REQUEST)
    if round_.chain and round_.chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    if round_.chain and known.watched and known.chain is None:
        yield Declined(Reason.ALTERED)
    yield from _irregularities(round_.exchanges, known)
    if all(call["name"] in options.ignore for call in round_.calls):
        yield Declined(Reason.NO_ROUND)
    for record in round_.records:
        yield from _record_objections(record, round_, options, known)
    yield from _withheld(round_.exchanges, known)


def _irregularities(exchanges: Sequence[Exchange], known: Circumstances) -> Iterator[Declined]:
    if known.was_returned:
        yield Declined(Reason.ALREADY_RETURNED)
    if known.altered:
        yield Declined(Reason.ALTERED)
    for exchange in exchanges:
        yield from _exchange_objections(exchange, known)


def _withheld(exchanges: Sequence[Exchange], known: Circumstances) -> Iterator[Declined]:
    results = [result for exchange in exchanges for result in exchange.results.values()]
    if _upstream.withheld_from_model(results, known.sent):
        yield Declined(Reason.WITHHELD)


def _record_objections(
    record: Record, round_: Round, options: Options, known: Circumstances
) -> Iterator[Declined]:
    """Judge a call by what becomes of its result."""
    name = record.tool
    if name in options.ignore:
        if not (record.was_passed or succeeded(record, options, hidden=False)):
            yield Declined(Reason.FAILED, name)
        return
    if not options.may_end_turn(name):
        yield Declined(Reason.NOT_ALLOWED, name)

    shown = round_.shown_paths.get(record.number, ())
    behind_reply = bool(round_.replies) and () not in shown
    is_formatted = name in options.formatters
    if behind_reply and not (round_.was_read or options.reply_may_hide(name)):
        yield Declined(Reason.REPLY_NOT_ALLOWED, name)
    if behind_reply and not (round_.was_read or round_.chain) and _has_reference(record):
        yield Declined(Reason.PLACEHOLDER, name)
    # Both speak of the call, while raw output speaks only for itself.
    if (round_.replies or is_formatted) and not known.saw_run(record.result):
        yield Declined(Reason.NOT_RUN, name)
    # A tool vouches for its words being shown, not for what is said in their place.
    is_vouched = is_direct_result(record.result) and not (round_.replies or is_formatted)
    hidden = (behind_reply or is_formatted) and not round_.was_read
    if not (
        record.was_passed or is_vouched or succeeded(record, options, hidden=hidden, shown=shown)
    ):
        yield Declined(Reason.FAILED, name)


def _has_reference(record: Record) -> bool:
    """Find `send("Your code is {{1.code}}")`, which went out with nothing filled in."""
    return any(reference.path for reference in references_in(record.call["args"]))


def _exchange_objections(exchange: Exchange, known: Circumstances) -> Iterator[Declined]:
    """Find what is wrong with any call, be it a real one, an ignored one or the signal."""
    if exchange.message.invalid_tool_calls or not _upstream.ended_normally(exchange.message):
        yield Declined(Reason.INVALID_CALL)
    if exchange.is_interrupted:
        yield Declined(Reason.LATER_MESSAGE)
    calls, results = exchange.message.tool_calls, exchange.results
    one_each = len(calls) == len(results) == len(exchange.following)
    if not one_each or results.keys() != {call["id"] for call in calls}:
        yield Declined(Reason.UNPAIRED)
        return
    for call in calls:
        result = results[call["id"]]
        if _upstream.was_reviewed(call, result, known.edited):
            yield Declined(Reason.REVIEWED, call["name"])
        if ran_changed(result) or known.changed.get(result.tool_call_id):
            yield Declined(Reason.CHANGED, call["name"])
        if result.status == "error":
            yield Declined(Reason.FAILED, call["name"])
        if _upstream.is_stand_in(result):
            yield Declined(Reason.STAND_IN, call["name"])
