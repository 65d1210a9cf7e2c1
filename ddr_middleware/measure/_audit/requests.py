"""What became of the requests in a log that was made in shadow mode or with the middleware on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.calls import Call
from ddr_middleware.measure._audit.report import Chains, Decline, Requests, ShadowAnswer
from ddr_middleware.measure._audit.sizes import Offered, schema_tokens
from ddr_middleware.measure._audit.skips import makes_calls

_EXAMPLE = 200
UNEXPLAINED = "the log does not say why"


class RequestCounts:
    """What the model was offered, what it asked for, and what came of that."""

    def __init__(self, options: core.Options, *, are_given: bool) -> None:
        """Take the options that judge the rounds, and whether they are the user's own."""
        self._options, self._are_given = options, are_given
        self._trigger: Literal["tool", "argument"] | None = None
        self._has_schemas = self._has_chains = False
        self._has_reply = True
        self._counts: Counter[str] = Counter()
        self._declined: Counter[str] = Counter()
        self._stopped: Counter[str] = Counter()
        self.declines: dict[tuple[str, str], Decline] = {}
        self.follow_ups: Counter[str] = Counter()
        self._replied: frozenset[str] = frozenset()  # Where shadow mode has tried replies.
        # The tools that schemas show with our arguments, and in how many conversations.
        self._widened: Counter[frozenset[str]] = Counter()
        self._called: set[str] = set()
        self._given: set[str] = set()  # The tools that the model gave our arguments to.

    def add_schemas(self, tools: Sequence[Offered]) -> bool:
        """Look for ours among a conversation's tool schemas, and say whether one is there."""
        found, widened = False, set()
        for tool in tools:
            if tool.name == self._options.tool_name:
                self._trigger, found = "tool", True
                self._has_reply = tool.parameters is None or core.SIGNAL_REPLY in tool.parameters
            elif tool.is_chain:
                self._has_chains = found = True
            elif tool.parameters and core.FLAG_ARGUMENT in tool.parameters:
                self._trigger, found = "argument", True
                self._has_reply = core.REPLY_ARGUMENT in tool.parameters
                widened.add(tool.name)
        self._widened.update([frozenset(widened)] if widened else ())
        self._has_schemas |= found
        return found

    def add(self, call: Call) -> None:
        counts, round_, asked = self._counts, call.round, call.asked
        self._called.update(call.tools)
        seen = [*call.message.tool_calls, *(made for made, _ in (asked.pairs if asked else ()))]
        self._given.update(made["name"] for made in seen if core.ARGUMENTS & {*made["args"]})
        counts["returned"] += call.returned
        counts["shadowed"] += call.shadowed
        counts["went_on"] += call.shadowed and bool(call.tools)
        counts["calls_saved"] += bool(core.step_of(call.message))
        counts["chains"] += call.writes_chain
        self._has_chains |= call.writes_chain or bool(core.step_of(call.message))
        for message in call.made:
            kind = counts if core.step_of(message) else self.follow_ups
            kind["made"] += len(message.tool_calls)
        self.follow_ups["calls_saved"] += bool(core.follow_up_of(call.message))
        if isinstance(held := call.message.response_metadata.get(core.SHADOW_FOLLOW_KEY), list):
            self.follow_ups["shadowed"] += len(held)
        if call.shadowed and round_ and round_.replies and not call.tools:
            self._replied |= {*round_.tools}
        if asked and asked.trigger:
            # With either trigger, a chain's last step may bear the signal's name.
            if asked.trigger == "argument" or not asked.is_chain:
                self._trigger = asked.trigger
            counts["asked"] += 1
            counts["alone"] += asked.alone
        self._add_decline(call, round_)

    def _add_decline(self, call: Call, round_: core.Replay | None) -> None:
        reason, blamed = core.decline_of(call.message)
        stopped = round_ and round_.stopped
        is_unmet = (stopped or call.asked) and not (call.returned or call.shadowed)
        if round_ and is_unmet and not reason:
            outcome, reason = round_.if_chained() if stopped else round_.outcome, UNEXPLAINED
            if isinstance(outcome, core.Declined):
                reason, blamed = outcome.reason.value, outcome.tool
            self._counts["guessed"] += 1
        if not reason:
            return
        (self._stopped if stopped else self._declined)[reason] += 1
        pairs = sorted(round_.pairs if round_ else (), key=lambda pair: core.looks_failed(pair[1]))
        examples = {made["name"]: result.text for made, result in pairs}  # A failure comes last.
        for tool in [tool for tool in examples if tool == blamed] or examples:
            first = Decline(tool, reason, core.excerpt(examples[tool], _EXAMPLE))
            self.declines.setdefault((tool, reason), first).times += 1

    def logged_options(self) -> core.Options:
        """Give the options that the log was made with: what it shows, and else what was given."""
        options = self._options
        if self._has_schemas:
            reply = self._has_reply and (options.reply or True)
            options = replace(options, trigger=self._trigger, reply=reply, chain=self._has_chains)
        elif self._trigger or not (self._are_given or self._has_chains):
            options = replace(options, trigger=self._trigger)
        widened = self._given.union(*self._widened)
        if options.trigger == "argument" and not self._are_given and self._called - widened:
            options = replace(options, allow=frozenset(widened))
        return replace(options, chain=options.chain or self._has_chains)

    def tried_options(self) -> core.Options:
        """Give those options, with replies only for the tools on which shadow mode tried them."""
        options = self.logged_options()
        is_limited = options.reply is not True or options.allow == self._replied
        if is_limited or not self._counts["shadowed"]:
            return options
        return replace(options, reply=self._replied or False)

    def schema_tokens(self) -> float:
        """Count what those options added to a call. A log may hold agents with different tools."""
        options = self.logged_options()
        offers = self._widened or {frozenset(options.allow or self._seen_tools()): 1}
        return fmean([schema_tokens(options, tools) for tools in offers], [*offers.values()])

    def assumed_tools(self) -> list[str]:
        """Give the tools that are taken to be all the allowed ones, for lack of schemas."""
        is_known = self._widened or self._options.allow is not None
        return sorted(self._seen_tools()) if self._trigger == "argument" and not is_known else []

    def assumptions(self) -> Iterator[str]:
        if self.report() and not self._has_schemas and (self._are_given or self._has_chains):
            source = "your middleware's" if self._are_given else "the default"
            yield (
                "The log has none of the middleware's schemas. Where its calls do not show what "
                f"the model was offered, {source} options are assumed."
            )
        if guessed := self._counts["guessed"]:
            total = self._declined.total() + self._stopped.total()
            yield (
                f"The log gives no reason for {guessed:,} of {total:,} declined requests and "
                "stopped chains, so those rounds were judged again."
            )
        if self._counts["made"] or self.follow_ups["made"]:
            yield (
                "Steps or follow-ups that do not depend on each other count as one model call, "
                "unless the system prompt or --one-at-a-time rules out parallel calls."
            )

    def report(self) -> Requests | None:
        """Give the counts, or `None` if the log shows no sign of the middleware."""
        counts = {k: self._counts[k] for k in ("asked", "alone", "returned", "shadowed", "went_on")}
        signs = self._trigger, self._has_chains, self._declined, +self.follow_ups, *counts.values()
        declined = dict(self._declined.most_common())
        return Requests(**counts, declined=declined) if any(signs) else None

    def chains(self) -> Chains | None:
        if not self._has_chains:
            return None
        counts, stopped = self._counts, dict(self._stopped.most_common())
        return Chains(counts["chains"], counts["made"], counts["calls_saved"], stopped)

    def _seen_tools(self) -> set[str]:
        allowed = filter(self._options.may_end_turn, self._called if self._are_given else ())
        return self._given.union(allowed)


def shadow_answers(calls: Sequence[Call], conversation: int) -> Iterator[ShadowAnswer]:
    """Pair each answer that shadow mode held back with the one that ended its turn."""
    said = {call.turn: None if makes_calls(call.message) else call.message.text for call in calls}
    for call in (call for call in calls if call.shadowed):
        ours = call.message.response_metadata.get(core.SHADOW_ANSWER_KEY)
        if rebuilt := not isinstance(ours, str):  # Version 0.1.0 stored only the fact.
            outcome = call.round and call.round.if_allowed()
            ours = outcome.text if isinstance(outcome, core.Answer) else None
        theirs, tools = said[call.turn], call.round.tools if call.round else []
        yield ShadowAnswer(conversation, call.question, ours, theirs, call.tools, rebuilt, tools)
