"""Whether a chain goes on, and the calls that it makes next."""

import json
from collections.abc import Iterator

from langchain_core.messages import ToolCall

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import Steps
from ddr_middleware._decision.references import Filler, UnusableReferenceError
from ddr_middleware._decision.safety import (
    chain_objections,
    grounds_to_act,
    passing_objections,
    source_objections,
)
from ddr_middleware._options import Options
from ddr_middleware._results.fields import field
from ddr_middleware._results.placeholders import Placeholder
from ddr_middleware._results.schemas import ends_the_turn
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import Chain, RoundFacts
from ddr_middleware._round.plan import Step
from ddr_middleware._stored import Reason


def next_steps(round_: RoundFacts, chain: Chain, options: Options) -> Steps | Declined:
    """Give a chain's next action or its next lookups, or the reason why it stops."""
    lookups = list(_at_once(chain.left, round_, options))
    if objection := next(_objections(round_, chain, options, to_act=not lookups), None):
        return objection
    first = chain.left[0]
    action = f"{first.tool}({json.dumps(first.args, ensure_ascii=False)})"
    grounds = [] if lookups else grounds_to_act(action, round_, options)
    if isinstance(grounds, Declined):
        return grounds
    calls: dict[int, ToolCall] = {}
    for step in lookups or chain.left[:1]:
        call = _call(step, round_, options, is_lookup=bool(lookups))
        if isinstance(call, Declined):
            if not calls:
                return call
            break  # The chain stops there once the lookups before it have run.
        calls[step.number] = call
    # A chain that will not fit leaves the model a round for the rest of its calls.
    if round_.rounds_left < (1 if len(calls) == len(chain.left) else 2):
        return Declined(Reason.RECURSION_LIMIT)
    return Steps(tuple(calls.values()), tuple(calls), chain.id, not lookups, tuple(grounds))


def _objections(
    round_: RoundFacts, chain: Chain, options: Options, *, to_act: bool
) -> Iterator[Declined]:
    yield from chain_objections(chain)
    if chain.problem:
        yield Declined(Reason.BAD_CHAIN, detail=chain.problem)
    yield from passing_objections(round_, options, to_act=to_act)


def _at_once(steps: tuple[Step, ...], round_: RoundFacts, options: Options) -> Iterator[Step]:
    """Give the lookups that come next, as far as none needs another's output."""
    for step in steps:
        must_wait = any(reference.number >= steps[0].number for reference in step.references)
        is_reply = ends_the_turn(round_.tools.get(step.tool))
        if must_wait or is_reply or not options.is_lookup(step.tool, step.args):
            return
        yield step


def _call(
    step: Step, round_: RoundFacts, options: Options, *, is_lookup: bool
) -> ToolCall | Declined:
    used = {reference.number for reference in step.references}
    sources = {record.number: record for record in round_.records if record.number in used}
    for source in sources.values() if is_lookup else ():
        if objection := next(source_objections(source, options), None):
            return objection
    try:
        call = Filler(step, round_.tools).call(sources, step.args)
    except UnusableReferenceError as error:
        return Declined(error.reason, step.tool, detail=str(error.reference))
    if not is_lookup and (pick := next(_blind_picks(step, round_), None)):
        return Declined(Reason.AMBIGUOUS_REFERENCE, step.tool, detail=str(pick))
    return Declined(Reason.MODELS_OWN_CALL, step.tool) if _upstream.reads_a_skill(call) else call


def _blind_picks(action: Step, round_: RoundFacts) -> Iterator[Placeholder]:
    """Find where an action takes one of several items, be it through a lookup."""
    records, needed = {record.number: record for record in round_.records}, {action.number}
    for step in (action, *reversed(round_.chain.made if round_.chain else ())):
        for reference in step.references if step.number in needed else ():
            number, path = reference
            needed.add(number)
            picks = (at for at, key in enumerate(path) if key.isdigit() and number in records)
            lists = (field(records[number].data, path[:at]) for at in picks)
            if any(isinstance(items, list) and len(items) > 1 for items in lists):
                yield reference
