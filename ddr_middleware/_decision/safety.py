"""The safety rules. Each yields a reason why the model must get the round."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ddr_middleware import _upstream
from ddr_middleware._checks.made_up import made_up
from ddr_middleware._checks.question import Question
from ddr_middleware._checks.success import Ground, as_hidden, as_shown
from ddr_middleware._decision.answer import is_reworded
from ddr_middleware._options import Options
from ddr_middleware._results.fields import walk
from ddr_middleware._results.placeholders import lookalikes, whole_placeholder
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import Chain, Exchange, Fate, Record, RoundFacts
from ddr_middleware._round.messages import turn_up_to, was_written
from ddr_middleware._round.plan import strings_at
from ddr_middleware._stored import STEP_CONFIRMED_KEY, Confirmed, Reason, is_direct_result

_MAX_LOOKALIKES = 50  # Each is searched for in the whole conversation.


def answer_objections(round_: RoundFacts, options: Options) -> Iterator[Declined]:
    """Find why a round may not end the turn, whoever asks."""
    ask, chain = round_.ask, round_.chain
    if round_.response_format is not None and ask and ask.trigger in ("tool", "argument"):
        yield Declined(Reason.RESPONSE_FORMAT)
    if ask and ask.malformed:
        yield Declined(Reason.MALFORMED_REQUEST)
    if chain:
        yield from chain_objections(chain)
    yield from irregularities(round_, round_.exchanges, options)
    if round_.follow_ups and (round_.placeholders or not round_.replies):
        # The model read the follow-ups as part of a result, and may mean them too.
        yield Declined(Reason.AFTER_FOLLOW_UPS)
    for record in (record for exchange in round_.exchanges for record in exchange.records):
        yield from _flaws(record)
    if all(call["name"] in options.ignore for call in round_.calls):
        yield Declined(Reason.NO_ROUND)
    for record in round_.records:
        yield from _objections_to_use(record, round_, options)


def chain_objections(chain: Chain) -> Iterator[Declined]:
    """Find why a chain is not known to be the one that the model wrote."""
    if chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    if chain.is_altered:
        yield Declined(Reason.ALTERED)


def passing_objections(round_: RoundFacts, options: Options, *, to_act: bool) -> Iterator[Declined]:
    """Find why a chain may not go on. Only an action depends on what the results say."""
    yield from irregularities(round_, [round_.latest], options)
    for record in round_.latest.records:
        is_real = not options.is_ours(record.tool)
        if to_act or not is_real or record.fate is Fate.CHANGED:
            yield from _flaws(record)
        has_run = record.fate is not Fate.NEVER_RAN or record.result.status == "error"
        if not (has_run or options.is_signal(record.tool)):
            yield Declined(Reason.NOT_RUN, record.tool)
        if is_real and not (record.tool in options.ignore or options.may_end_turn(record.tool)):
            yield Declined(Reason.NOT_ALLOWED, record.tool)
    if to_act:
        for record in (record for record in round_.records if not record.was_passed):
            yield from _flaws(record)
            if record.is_withheld:
                yield Declined(Reason.WITHHELD)
            if _is_unfilled(record, round_):
                yield Declined(Reason.PLACEHOLDER, record.tool)


def follow_up_objections(round_: RoundFacts, options: Options) -> Iterator[Declined]:
    """Find why a round may have no follow-ups, or no further level of them."""
    if round_.chain and round_.chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    yield from irregularities(round_, (*round_.exchanges, *round_.follow_ups), options)


def source_objections(record: Record, options: Options) -> Iterator[Declined]:
    """Find why a lookup may not take its arguments from a result."""
    yield from _flaws(record)
    if record.fate is Fate.NEVER_RAN:
        yield Declined(Reason.NOT_RUN, record.tool)
    if not record.was_passed and isinstance(failure := as_shown(record, options), Declined):
        yield failure


def irregularities(
    round_: RoundFacts, exchanges: Sequence[Exchange], options: Options
) -> Iterator[Declined]:
    """Find what forbids any message in the model's place, be it an answer or calls."""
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
        for record in exchange.records:
            if record.fate is Fate.REVIEWED:
                yield Declined(Reason.REVIEWED, record.tool)
            if record.is_withheld and not options.is_ours(record.tool):
                yield Declined(Reason.WITHHELD)
    if _upstream.awaits_server_tool(e.message for e in turn_up_to(round_.exchanges[-1])):
        yield Declined(Reason.SERVER_TOOL_PENDING)


def _flaws(record: Record) -> Iterator[Declined]:
    """Find what is wrong with any call, be it a real one, an ignored one or the signal."""
    if record.fate is Fate.CHANGED:
        yield Declined(Reason.CHANGED, record.tool)
    if record.result.status == "error":
        yield Declined(Reason.FAILED, record.tool)
    if _upstream.is_stand_in(record.result):
        yield Declined(Reason.STAND_IN, record.tool)


def _objections_to_use(record: Record, round_: RoundFacts, options: Options) -> Iterator[Declined]:
    """Judge a call by what the answer makes of its result."""
    name = record.tool
    if name in options.ignore:
        return
    if not options.may_end_turn(name):
        yield Declined(Reason.NOT_ALLOWED, name)
    if _is_behind_reply(record, round_) and not (round_.was_read or options.reply_may_hide(name)):
        yield Declined(Reason.REPLY_NOT_ALLOWED, name)
    is_spoken_for = _is_spoken_for(record, round_, options)
    if is_spoken_for and record.fate is Fate.NEVER_RAN:
        yield Declined(Reason.NOT_RUN, name)
    is_unread = not (_is_vouched(record, round_, options) or round_.was_read or record.was_passed)
    is_shown = not (is_spoken_for or record.number in round_.used)
    if is_unread and _is_unfilled(record, round_, record.result.text if is_shown else ""):
        yield Declined(Reason.PLACEHOLDER, name)


def grounds_to_answer(round_: RoundFacts, options: Options) -> list[Ground] | Declined:
    """Judge each result by whether the answer hides it, and a reply by what it may not do."""
    earlier = (e.message.additional_kwargs.get(STEP_CONFIRMED_KEY) for e in round_.exchanges)
    grounds = _all_or_declined(_ground(record, round_, options) for record in round_.records)
    if isinstance(grounds, Declined):
        return grounds
    for record in round_.records:
        is_lookup = options.is_lookup(record.tool, {}) or round_.is_bundled(record.tool)
        if (is_lookup or record.was_called_lookup) and _goes_unused(record, round_, options):
            return Declined(Reason.UNREAD_LOOKUP, record.tool)
    if made_up(round_, options.tool_name):
        return Declined(Reason.MADE_UP)
    return [*map(Confirmed, filter(None, earlier)), *grounds]


def grounds_to_act(action: str, round_: RoundFacts, options: Options) -> list[Ground] | Declined:
    """Judge, once, the results that a chain goes past."""
    grounds = _all_or_declined(
        as_shown(r, options) if r.tool in options.ignore else as_hidden(r, round_, options)
        for r in round_.records
        if not r.was_passed
    )
    if isinstance(grounds, Declined):
        return grounds
    return [replace(g, next_action=action) if isinstance(g, Question) else g for g in grounds]


def _all_or_declined(judged: Iterable[Ground | Declined | None]) -> list[Ground] | Declined:
    grounds = []
    for ground in filter(None, judged):
        if isinstance(ground, Declined):
            return ground
        grounds.append(ground)
    return grounds


def _ground(record: Record, round_: RoundFacts, options: Options) -> Ground | Declined | None:
    shows_fields = _is_behind_reply(record, round_) and record.number in round_.shown_paths
    # A check that let a chain go on had not seen the reply.
    if record.was_passed and not (record.was_called_lookup and shows_fields):
        return None
    if _is_vouched(record, round_, options):
        return None
    is_reworded_act = is_reworded(record, round_, options) and record.tool not in options.read_only
    is_passed_on = record.number in round_.used and not round_.replies
    is_hidden = _is_behind_reply(record, round_) or is_reworded_act or is_passed_on
    if round_.was_read or record.tool in options.ignore or not is_hidden:
        return as_shown(record, options)
    ground = as_hidden(record, round_, options)
    if not isinstance(ground, Question):
        return ground
    reply = round_.replies[0] if shows_fields else None  # It is filled in once it is written.
    return replace(ground, must_act=_goes_unused(record, round_, options), reply=reply)


def _is_behind_reply(record: Record, round_: RoundFacts) -> bool:
    return bool(round_.replies) and () not in round_.shown_paths.get(record.number, ())


def _goes_unused(record: Record, round_: RoundFacts, options: Options) -> bool:
    """Whether a reply hides all of a result, which neither the model nor a step has used."""
    is_used = record.number in round_.shown_paths or record.number in round_.used
    return bool(round_.replies) and not (
        is_used or round_.was_read or record.tool in options.ignore
    )


def _is_spoken_for(record: Record, round_: RoundFacts, options: Options) -> bool:
    """A reply or a formatter speaks of the call, while raw output speaks only for itself."""
    return bool(round_.replies) or is_reworded(record, round_, options)


def _is_vouched(record: Record, round_: RoundFacts, options: Options) -> bool:
    """A tool vouches for its words being shown, not for what is said in their place."""
    is_shown = not (_is_spoken_for(record, round_, options) or record.number in round_.used)
    return is_shown and is_direct_result(record.result)


def _is_unfilled(record: Record, round_: RoundFacts, shown: str = "") -> bool:
    """Find `send("Your code is {{1}}")`, which went out unfilled, unless the user is shown it."""
    made = round_.chain.made if round_.chain else ()
    is_step = 0 < record.number <= len(made)
    written = made[record.number - 1].args if is_step else record.call["args"]
    keys = [at[-1] for at, _ in walk(written) if at and isinstance(at[-1], str)]
    found = {gap for key in keys for gap in lookalikes(key)}
    for _, text in strings_at(written):
        found |= {gap for gap in lookalikes(text) if not (is_step and whole_placeholder(gap))}
    if not found or len(found) > _MAX_LOOKALIKES:
        return bool(found)
    head = round_.exchanges[0]
    earlier, tool = head.conversation[: head.index], round_.tools.get(record.tool)
    return not all(gap in shown or was_written(gap, earlier, tool) for gap in found)
