"""What a log shows of the middleware: its options, the model's requests, and what came of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Literal

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.reader import Entry
from ddr_middleware.measure._audit.report import Chains, Decline, Requests
from ddr_middleware.measure._audit.restore import calls_in, decline_of, makes_calls, wording_of
from ddr_middleware.measure._audit.sizes import Tools, parameters_of, schema_tokens

UNEXPLAINED = "the log does not say why"

_EXAMPLE = 200


class Offer:
    """The options that a log was made with: what it shows, and else what the user gave."""

    def __init__(self, options: core.Options, *, are_given: bool) -> None:
        self._options, self._are_given = options, are_given
        self.trigger: Literal["tool", "argument"] | None = None
        self.has_chains = self.has_schemas = False
        self._has_reply = True
        # The tools that schemas show with our arguments, and in how many conversations.
        self._widened: Counter[frozenset[str]] = Counter()
        self._called, self._asked = set[str](), set[str]()

    def add_schemas(self, tools: Tools, *, has_chains: bool) -> bool:
        """Look for ours among a conversation's tool schemas, and say whether one is there."""
        self.has_chains |= has_chains
        parameters = {name: parameters_of(tool) for name, tool in tools.items()}
        widened = {name: p for name, p in parameters.items() if p and core.FLAG_ARGUMENT in p}
        if has_signal := self._options.tool_name in tools:
            listed = parameters[self._options.tool_name]
            self.trigger, self._has_reply = "tool", listed is None or core.SIGNAL_REPLY in listed
        elif widened:
            self.trigger = "argument"
            self._has_reply = any(core.REPLY_ARGUMENT in listed for listed in widened.values())
            self._widened[frozenset(widened)] += 1
        found = bool(has_signal or widened or (has_chains and core.CHAIN_NAME in tools))
        self.has_schemas |= found
        return found

    def add(self, entry: Entry) -> None:
        for call in calls_in(entry.exchange):
            if call["name"] == self._options.tool_name:
                self.trigger = "tool"
            elif call["name"] != core.CHAIN_NAME:
                self._called.add(call["name"])
                self._asked.update([call["name"]] if core.ARGUMENTS & {*call["args"]} else ())
        if entry.round and entry.round.ask and entry.round.ask.trigger == "argument":
            self.trigger = "argument"

    def options(self) -> core.Options:
        options = replace(self._options, chain=self._options.chain or self.has_chains)
        if self.has_schemas:
            reply = self._has_reply and (options.reply or True)
            options = replace(options, trigger=self.trigger, reply=reply, chain=self.has_chains)
        elif self.trigger or not (self._are_given or self.has_chains):
            options = replace(options, trigger=self.trigger)
        widened = self._asked.union(*self._widened)
        if options.trigger == "argument" and not self._are_given and self._called - widened:
            options = replace(options, allow=frozenset(widened))
        return options

    def schema_tokens(self) -> float:
        """What those options added to a call. A log may hold agents with different tools."""
        options = self.options()
        offers = self._widened or {frozenset(options.allow or self.assumed_tools()): 1}
        return fmean([schema_tokens(options, tools) for tools in offers], [*offers.values()])

    def assumed_tools(self) -> list[str]:
        """The tools that are taken to be all the allowed ones, for lack of schemas."""
        if self.trigger != "argument" or self._widened or self._options.allow is not None:
            return []
        allowed = filter(self._options.may_end_turn, self._called if self._are_given else ())
        return sorted(self._asked.union(allowed))


class Outcomes:
    """What the model asked for, and what came of that.

    Attributes:
        replied: The tools on which shadow mode has tried a reply.
    """

    def __init__(self) -> None:
        self.counts, self.follow_ups = Counter[str](), Counter[str]()
        self._declined, self._stopped = Counter[str](), Counter[str]()
        self.declines: dict[tuple[str, str], Decline] = {}
        self.replied: frozenset[str] = frozenset()

    def add(self, entry: Entry, options: core.Options) -> None:
        counts, message, round_ = self.counts, entry.message, entry.round
        is_shadowed = core.SHADOW_KEY in message.response_metadata
        counts["returned"] += core.is_direct_return(message)
        counts["shadowed"] += is_shadowed
        counts["went_on"] += is_shadowed and bool(entry.bare) and makes_calls(message)
        counts["written"] += any(options.is_chain(call["name"]) for call in message.tool_calls)
        for made in filter(core.is_made, entry.exchange):
            (counts if core.step_of(made) else self.follow_ups)["made"] += len(calls_in([made]))
        steps = sum(bool(call.skip and call.skip.was_skipped) for call in entry.bare[1:])
        counts["calls_saved"] += steps
        self.follow_ups["calls_saved"] += len(entry.bare[1:]) - steps
        if isinstance(held := message.response_metadata.get(core.SHADOW_FOLLOW_KEY), list):
            self.follow_ups["shadowed"] += len(held)
        if round_ and is_shadowed and round_.replies and not makes_calls(message):
            self.replied |= {record.tool for record in round_.receipts}
        if round_ and round_.ask and not round_.running_chain:
            counts["asked"] += 1
            counts["alone"] += round_.was_read or not round_.calls
        if not (is_shadowed or core.is_direct_return(message)):
            self._add_decline(entry)

    def _add_decline(self, entry: Entry) -> None:
        (code, blamed), round_ = decline_of(entry.message), entry.round
        reason, is_stop = code and wording_of(code), round_ and round_.running_chain
        if round_ and (is_stop or round_.ask) and not reason:
            self.counts["judged_again"] += 1
            reason = UNEXPLAINED
            if is_stop and not is_stop.made:
                reason = core.Reason.BAD_CHAIN.value
            elif isinstance(entry.outcome, core.Declined):
                reason, blamed = entry.outcome.reason.value, entry.outcome.tool
        if not reason:
            return
        (self._stopped if is_stop else self._declined)[reason] += 1
        records = sorted(
            round_.receipts if round_ else (), key=lambda r: core.looks_failed(r.result)
        )
        examples = {record.tool: record.result.text for record in records}  # A failure comes last.
        for tool in [tool for tool in examples if tool == blamed] or examples:
            first = Decline(tool, reason, core.excerpt(examples[tool], _EXAMPLE))
            self.declines.setdefault((tool, reason), first).times += 1

    def requests(self, offer: Offer) -> Requests | None:
        """The counts, or `None` if the log shows no sign of the middleware."""
        counts = {k: self.counts[k] for k in ("asked", "alone", "returned", "shadowed", "went_on")}
        signs = offer.trigger, offer.has_chains, self._declined, +self.follow_ups, *counts.values()
        declined = dict(self._declined.most_common())
        return Requests(**counts, declined=declined) if any(signs) else None

    def chains(self) -> Chains:
        counts, stopped = self.counts, dict(self._stopped.most_common())
        return Chains(counts["written"], counts["made"], counts["calls_saved"], stopped)

    def assumptions(self) -> Iterator[str]:
        if judged := self.counts["judged_again"]:
            total = self._declined.total() + self._stopped.total()
            yield (
                f"The log gives no reason for {judged:,} of {total:,} declined requests and "
                "stopped chains, so those rounds were judged again."
            )
        if self.counts["made"] or self.follow_ups["made"]:
            yield (
                "Steps or follow-ups that do not depend on each other count as one model call, "
                "unless the system prompt or --one-at-a-time rules out parallel calls."
            )
