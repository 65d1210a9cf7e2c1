"""Reads how far a chain has come. That is taken from the thread, since trimmers cut a request."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from ddr_middleware._chains.plan import BadChainError, chain_calls, read_plan
from ddr_middleware._options import Options
from ddr_middleware._round.facts import Chain, Receipt, Round
from ddr_middleware._round.request import digest_of
from ddr_middleware._stored import CHAIN_KEY, CHECK_KEY, STEP_JUDGED_KEY, step_marker, step_of


def with_chain(round_: Round, options: Options) -> Round:
    """The round with its chain, if it has one, and with that chain's calls and receipts."""
    chain = _chain(round_, options)
    if chain is None:
        return round_
    made = (call for step in round_.steps for call in step.message.tool_calls)
    return replace(
        round_,
        chain=_as_vetted(chain, round_),
        calls=(*round_.calls, *made),
        receipts=tuple(_receipts(round_)),
    )


def _chain(round_: Round, options: Options) -> Chain | None:
    calls = chain_calls(round_.head.message)
    if not calls:
        marker = step_of(round_.latest.message)
        return Chain(str(marker.get("chain")), is_cut_off=True) if marker else None
    chain_id = calls[0]["id"] or ""
    *before, made = accumulate((len(step.message.tool_calls) for step in round_.steps), initial=0)
    markers = [step_of(step.message) for step in round_.steps]
    if markers != [step_marker(chain_id, count + 1) for count in before]:
        return Chain(chain_id, is_cut_off=True)
    try:
        plan = read_plan(calls[0], options)
    except BadChainError as error:
        return Chain(chain_id, problem=str(error))
    return Chain(chain_id, plan.steps[:made], plan.steps[made:], plan.ending)


def _as_vetted(chain: Chain, round_: Round) -> Chain:
    if round_.state is None:
        return chain
    vetted = round_.state.get(CHAIN_KEY)
    if not vetted or vetted["calls"] != digest_of(round_.head.message):
        return replace(chain, is_altered=True)
    names = vetted.get("names", {})
    left = tuple(replace(s, tool=names[s.tool]) if s.tool in names else s for s in chain.left)
    return replace(chain, left=left, problem=vetted["problem"] or chain.problem)


def _receipts(round_: Round) -> Iterator[Receipt]:
    """The receipts by their steps' numbers. A chain judged all that came before an action."""
    receipts = [replace(receipt, number=-receipt.number) for receipt in round_.receipts]
    made = 0
    for step in round_.steps:
        if step.message.additional_kwargs.get(STEP_JUDGED_KEY):
            verdicts = step.message.response_metadata.get(CHECK_KEY, {}).get("verdicts", ())
            lookups = {given["tool_call_id"] for given in verdicts if given["verdict"] == "lookup"}
            for receipt in receipts:
                is_lookup = receipt.call["id"] in lookups
                yield replace(receipt, was_passed=True, was_called_lookup=is_lookup)
            receipts = []
        receipts += (replace(receipt, number=made + receipt.number) for receipt in step.receipts)
        made += len(step.message.tool_calls)
    yield from receipts
