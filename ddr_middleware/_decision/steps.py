"""Whether a chain goes on, and the calls that it makes next."""

from collections.abc import Iterator

from langchain_core.messages import ToolCall

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import Declined, Steps
from ddr_middleware._decision.references import Filler, UnusableReferenceError
from ddr_middleware._decision.safety import passing_objections, source_objections
from ddr_middleware._options import Options
from ddr_middleware._round.facts import Chain, RoundFacts
from ddr_middleware._round.plan import Step
from ddr_middleware._stored import Reason


def next_steps(round_: RoundFacts, chain: Chain, options: Options) -> Steps | Declined:
    """Give a chain's next action or its next lookups, or the reason why it stops."""
    if objection := next(_objections(round_, chain, options), None):
        return objection
    calls: dict[int, ToolCall] = {}
    for step in _at_once(chain.left, options):
        call = _call(step, round_, options)
        if isinstance(call, Declined):
            if not calls:
                return call
            break  # The chain stops there once the lookups before it have run.
        calls[step.number] = call
    # A chain that will not fit leaves the model a round for the rest of its calls.
    if round_.rounds_left < (1 if len(calls) == len(chain.left) else 2):
        return Declined(Reason.RECURSION_LIMIT)
    return Steps(tuple(calls.values()), tuple(calls), chain_id=chain.id)


def _objections(round_: RoundFacts, chain: Chain, options: Options) -> Iterator[Declined]:
    if chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    if chain.is_altered:
        yield Declined(Reason.ALTERED)
    if chain.problem:
        yield Declined(Reason.BAD_CHAIN, detail=chain.problem)
    step = chain.left[0]
    yield from passing_objections(
        round_, options, to_act=not options.is_lookup(step.tool, step.args)
    )


def _at_once(steps: tuple[Step, ...], options: Options) -> Iterator[Step]:
    """Give the first step and, if it is a lookup, the next lookups that need none of these."""
    first = steps[0]
    yield first
    for step in steps[1:] if options.is_lookup(first.tool, first.args) else ():
        must_wait = any(reference.number >= first.number for reference in step.references)
        if must_wait or not options.is_lookup(step.tool, step.args):
            return
        yield step


def _call(step: Step, round_: RoundFacts, options: Options) -> ToolCall | Declined:
    used = {reference.number for reference in step.references}
    sources = {record.number: record for record in round_.records if record.number in used}
    is_lookup = options.is_lookup(step.tool, step.args)
    for source in sources.values() if is_lookup else ():
        if objection := next(source_objections(source, options), None):
            return objection
    try:
        call = Filler(step, round_.tools, may_pick=is_lookup).call(sources, step.args)
    except UnusableReferenceError as error:
        return Declined(error.reason, step.tool, detail=str(error.reference))
    return Declined(Reason.MODELS_OWN_CALL, step.tool) if _upstream.reads_a_skill(call) else call
