"""The logged bill, and the savings from the floor to the ceiling."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.bill import bill
from ddr_middleware.measure._audit.report import Costs, NetSaving
from ddr_middleware.measure._audit.rewrite import Scale, SetUp, estimated
from ddr_middleware.measure._audit.sizes import schema_tokens
from ddr_middleware.measure._audit.skips import Skip, Way
from ddr_middleware.measure._audit.transcript import Paid

_PURPOSES = ("tool_calls", "final_calls", "other_answers", "checks")


def priced(scale: Scale) -> Iterator[tuple[Paid, tuple[float, float]]]:
    """Each logged model call and check, with the USD of its input and output."""
    for transcript in scale.transcripts:
        requests = (call.request for call in transcript.paid)
        yield from zip(transcript.paid, bill(requests, transcript.prefix, scale.cache), strict=True)
        for check in transcript.checks:
            yield Paid(check.request, "checks"), next(bill([check.request], 0, "none"))


def costs(
    scale: Scale, signal: core.Options, allowed_rate: float, shown: Sequence[object]
) -> Costs:
    """`shown` says whether the log was made with the middleware, and whether with chains."""
    spend = {purpose: {"input": 0.0, "output": 0.0} for purpose in _PURPOSES}
    for call, (read, written) in priced(scale):
        spend[call.purpose]["input"] += read
        spend[call.purpose]["output"] += written
    paid = sum(usd for parts in spend.values() for usd in parts.values())

    def saving(schemas: float, asks: Callable[[Skip], Way | None] = lambda skip: None) -> float:
        return scale.saving(SetUp(schemas, asks))

    chained = replace(signal, chain=True)
    with_signal, with_chains = estimated(signal), estimated(chained)
    floor, estimate = saving(with_signal.schemas), scale.saving(with_signal)
    every = saving(with_signal.schemas, _as_it_suits)
    slope = (every - floor) / allowed_rate if allowed_rate else 0.0
    # A check can cost more than the call that it saves, so skipping fewer may save more.
    choosy = [saving(with_signal.schemas, asks) for asks in (_shortest_ending, _unchecked_ending)]
    chain_estimate = scale.saving(with_chains)
    return Costs(
        bill=paid,
        spend={p: {side: usd / paid for side, usd in parts.items()} for p, parts in spend.items()},
        final_share=sum(spend["final_calls"].values()) / paid,
        signal_cost=-floor,
        net_saving=NetSaving(
            floor=floor,
            estimate=estimate,
            ceiling=max(floor, estimate, every, *choosy),
            observed=scale.observed() if shown[0] else None,
        ),
        break_even_rate=-floor / slope if slope > 0 and every >= 0 else None,
        saving_per_rate=slope,
        chain_cost=-saving(schema_tokens(chained)),
        chain_saving=NetSaving(
            floor=saving(with_chains.schemas, lambda skip: skip.useless),
            estimate=chain_estimate,
            ceiling=max(chain_estimate, saving(schema_tokens(chained), _shortest)),
            observed=scale.observed() if shown[1] else None,
        ),
    )


def _as_it_suits(skip: Skip) -> Way | None:
    return None if skip.useless else skip.ways.get(skip.kind) or _shortest(skip)


def _shortest_ending(skip: Skip) -> Way | None:
    return None if skip.useless else _shortest(skip)


def _unchecked_ending(skip: Skip) -> Way | None:
    way = _shortest_ending(skip)
    return None if way and way.checks else way


def _shortest(skip: Skip) -> Way | None:
    return min(skip.ways.values(), key=lambda way: (len(way.checks), way.written), default=None)
