"""Running totals in USD under one way of billing: with a prompt cache, or without."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ddr_middleware.measure._audit.calls import Call
from ddr_middleware.measure._audit.costs import Charge, Gain, charges
from ddr_middleware.measure._audit.report import Costs, NetSaving
from ddr_middleware.measure._audit.sizes import PUSH_TOKENS
from ddr_middleware.measure._audit.skips import Skip, makes_calls
from ddr_middleware.measure._prices import Prices

_PURPOSES = ("tool_calls", "final_calls", "other_answers")


class Chance(NamedTuple):
    """A call that the safety rules would let be skipped. It stands for `weight` calls."""

    skip: Skip
    charge: Charge
    weight: float = 1

    def gain(self, kind: str) -> Gain:
        """Give the gain in the way that suits this kind of call, or else in the first there is."""
        way = self.skip.ways.get(kind) or next(iter(self.skip.ways.values()))
        return Gain(self.charge.avoidable - self.charge.of(*way), self.charge.schema_token)


class Ledger:
    """The bill, what a bare agent's would have been, and that agent's gains in each scenario.

    Attributes:
        bare: The charges of that agent's calls, for each conversation.
        guessed: The final calls that could be skipped and were not, as the rule or judge sees them.
        ending_costs: What the final calls after each tool cost.
        logged_schemas: The tokens of our schemas in the log's requests, known once it has ended.
    """

    def __init__(self, *, cache: bool) -> None:
        self._cache = cache
        self.bare: list[list[Charge]] = []
        self.guessed: list[Chance] = []
        self._returned: list[Chance] = []
        self._finals: list[Chance] = []
        self._steps: list[Chance] = []
        self.ending_costs: defaultdict[str, float] = defaultdict(float)
        self._spend = {purpose: {"input": 0.0, "output": 0.0} for purpose in _PURPOSES}
        self.bill = self._bare = self._paid = self._wrong_steps = self.logged_schemas = 0.0
        # The price of a token of schema over the bare agent's calls, over those of them that hold
        # the logged schemas, and over the paid calls that lack those.
        self._schema_token = self._in_bare = self._unpaid = 0.0

    @property
    def base(self) -> float:
        """The bill without the middleware, of which savings are shares."""
        ours = self.logged_schemas * self._in_bare
        return self._bare - ours if ours < self._bare else self._bare

    def add(self, calls: Sequence[Call], prices: Sequence[Prices], *, holds_schemas: bool) -> None:
        """Enter a conversation. `holds_schemas` says whether its tokens include ours."""
        billed = charges([call.billed for call in calls], prices, cache=self._cache)
        self.bare.append(charges([call.bare for call in calls], prices, cache=self._cache))
        for call, paid, bare in zip(calls, billed, self.bare[-1], strict=True):
            purpose = "final_calls" if call.ending else "other_answers"
            parts = self._spend["tool_calls" if makes_calls(call.message) else purpose]
            parts["input"] += paid.input
            parts["output"] += paid.output
            self.bill += paid.total
            is_held_back = call.shadowed and call.ending
            self._paid += paid.deferred if is_held_back else paid.total
            self._unpaid += 0 if holds_schemas or is_held_back else paid.schema_token
            self._in_bare += bare.schema_token if holds_schemas else 0
            self._bare += bare.total
            self._schema_token += bare.schema_token
            if step := call.step:
                self._steps += [Chance(step, bare)] if step.ways else []
                self._wrong_steps += bare.of(*step.wasted) + step.wasted.kept * bare.schema_token
            if ending := call.ending:
                for tool in ending.tools:
                    self.ending_costs[tool] += paid.total / len(ending.tools)
            if ending and ending.ways:
                self._finals.append(chance := Chance(ending, bare))
                (self._returned if call.returned else self.guessed).append(chance)

    def share(self, gain: Gain, schemas: int) -> float:
        """Give a gain as a share, where each request has this many tokens of our schemas."""
        counted = self.logged_schemas * self._in_bare / (self._schema_token or 1)
        return (gain.usd + (schemas - counted) * gain.schema_token) / self.base

    def cost(self, schemas: int) -> float:
        return schemas * self._schema_token / self.base

    def gains(self, schemas: int, *, reply: bool) -> dict[str | None, float]:
        """Give the estimate's gain on each tool, or on `None` for a round of several."""
        gains: defaultdict[str | None, float] = defaultdict(float)
        for chance in (*self.guessed, *self._returned):
            tools, kind, ways = chance.skip.tools, chance.skip.kind, chance.skip.ways
            if (kind == "echo" and kind in ways) or (reply and kind != "read" and "reply" in ways):
                share = chance.weight * self.share(chance.gain(kind), schemas)
                gains[tools[0] if len(tools) == 1 else None] += share
        return gains

    def net(self, schemas: int, *, reply: bool, allow: Collection[str] | None = None) -> float:
        """Give the estimated net saving of direct returns."""
        gains = self.gains(schemas, reply=reply).items()
        return sum(g for tool, g in gains if allow is None or tool in allow) - self.cost(schemas)

    def net_with_chains(self, schemas: int, *, reply: bool, returns: bool) -> float:
        """Like `net`, with the push, and chains that may end a turn only if there are `returns`."""
        schemas += PUSH_TOKENS
        gains = (step.gain("ahead") for step in self._steps if step.skip.kind == "ahead")
        steps = sum(self.share(gain, schemas) for gain in gains)
        return steps + self.net(schemas, reply=reply, allow=None if returns else ())

    def costs(self, signal: int, chain: int, allowed_rate: float, shown: Collection[str]) -> Costs:
        """Close the books for schemas of two sizes. The log has `shown` "requests" or "chains"."""

        def best(schemas: int, chances: Sequence[Chance]) -> float:
            gains = (max(map(chance.gain, chance.skip.ways)) for chance in chances)
            return sum(max(0, self.share(gain, schemas)) for gain in gains) - self.cost(schemas)

        typical = sum(self.share(final.gain(final.skip.kind), signal) for final in self._finals)
        slope, cost = typical / allowed_rate if allowed_rate else 0.0, self.cost(signal)
        observed = 1 - (self._paid + self.logged_schemas * self._unpaid) / self.base
        return Costs(
            bill=self.bill,
            spend={
                purpose: {side: cost / self.bill for side, cost in parts.items()}
                for purpose, parts in self._spend.items()
            },
            final_share=sum(self._spend["final_calls"].values()) / self.bill,
            signal_cost=cost,
            net_saving=NetSaving(
                floor=-cost,
                estimate=self.net(signal, reply=True),
                ceiling=best(signal, self._finals),
                observed=observed if "requests" in shown else None,
            ),
            break_even_rate=cost / slope if slope > 0 and cost <= typical else None,
            saving_per_rate=slope,
            chain_cost=self.cost(chain),
            chain_saving=NetSaving(
                floor=-self.cost(chain + PUSH_TOKENS) - self._wrong_steps / self.base,
                estimate=self.net_with_chains(chain, reply=True, returns=True),
                ceiling=best(chain, self._finals + self._steps),
                observed=observed if "chains" in shown else None,
            ),
        )
