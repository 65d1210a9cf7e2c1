"""Choose the set-up that saves the most, and say in plain words whether it pays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.code import SUBCLASS, UNNAMED, written
from ddr_middleware.measure._audit.observed import Outcomes
from ddr_middleware.measure._audit.report import ShadowAnswer, Verdict
from ddr_middleware.measure._audit.rewrite import Scale, SetUp, estimated
from ddr_middleware.measure._audit.rules import Advice
from ddr_middleware.measure._audit.shadow import DISAGREES, distinct
from ddr_middleware.measure._audit.sizes import PUSH

WORTHWHILE = 0.01  # Less than this share of the bill is not worth a change.

_NO = "This will not pay for your agent"
_TOOLS_TRIED = 20  # For `allow`. Each is priced in a pass over the log.


@dataclass(frozen=True)
class Adviser:
    """Reaches verdicts on one bill. `typed` has the source of the user's own options."""

    scale: Scale
    advice: Advice
    typed: Mapping[str, Any]

    @property
    def _bill(self) -> str:
        return "the bill" if self.scale.cache == "none" else "the cached bill"

    def predicted(self, options: core.Options, *, parallel: bool) -> tuple[Verdict, SetUp]:
        """Judge the agent as it would be without the middleware."""
        quiet, plain = (replace(options, trigger=way, chain=False) for way in (None, "tool"))
        # A limit that the user has put on replies stays.
        variants = [plain, replace(plain, reply=False)] if options.reply is True else [plain]
        # A signal that comes alone costs a model call, which is all that it could save.
        asking = max(variants if parallel else map(self._by_argument, variants), key=self._net)
        candidates = [asking]
        # Chains run calls on results that nobody has read, so they come last.
        if not self._followed(quiet) and options.tool_name != core.CHAIN_NAME:
            chains = (replace(o, chain=True) for o in [quiet, *(variants if parallel else ())])
            candidates.append(max(chains, key=self._net))
        best, net = quiet, self._followed(quiet)
        for candidate in candidates:
            if (saving := self._net(candidate) + self._followed(candidate)) >= net + WORTHWHILE:
                best, net = candidate, saving
        if net < WORTHWHILE:
            net = self._net(asking)
            amount = "less than 1%" if net > -WORTHWHILE else f"{-net:.1%}"
            change = f"save {amount} of" if net >= 0 else f"add {amount} to"
            text = f"with the best options and a model that asks, it would {change} {self._bill}"
            return Verdict(False, net, None, f"{_NO}: {text}."), estimated(asking)
        condition = ", if the model asks whenever it could" if best is not quiet else ""
        notes = [f"This can pay: it would save about {net:.1%} of {self._bill}{condition}."]
        if best.trigger:
            notes.append("Audit a log with shadow=True first, to see whether your model does ask.")
        if best.chain:
            notes.append(
                "With chains the figure is rough, and their steps run even in shadow mode. "
                f"Add this to your system prompt: {PUSH}"
            )
        if best.trigger == "argument":
            notes.append("Your model seldom calls in parallel, so it is to ask with an argument.")
        return self._pays(net, best, notes, self._followed(best)), estimated(best)

    def observed(
        self, options: core.Options, saved: float, seen: Outcomes, pairs: Sequence[ShadowAnswer]
    ) -> Verdict:
        """Judge a log that was made with the middleware, by what the model really did."""
        is_shadow = seen.counts["shadowed"] or seen.follow_ups["shadowed"]
        lacks_rules = seen.follow_ups["made"] and not options.follow
        followed = self._followed(options) if is_shadow or lacks_rules else 0
        # Shadow mode makes no follow-up, so they are still to be gained.
        net = saved + (followed if is_shadow else 0)
        if net < WORTHWHILE:
            text = f"{_NO} as it behaves in this log: the net saving is {net:+.1%} of {self._bill}."
            if seen.counts["alone"] > seen.counts["asked"] / 2:
                text += ' The signal mostly comes alone, so try trigger="argument".'
            return Verdict(False, net, None, text)
        saving = f"about {net:.1%} of {self._bill}"
        if not is_shadow:
            return self._pays(net, options, [f"This pays: it saved {saving}. Keep it."], followed)
        notes = [f"This can pay: as the model asks in this log, it would save {saving}."]
        alike = distinct(pairs)
        if differing := sum(same[0].difference >= DISAGREES for same in alike):
            notes.append(
                f"But our answer and the model's seem to disagree in {differing:,} of "
                f"{len(alike):,} distinct pairs. Read the first {differing:,} before the rest."
            )
        if len(alike) > differing:
            notes.append("The audit compares only words, so any pair may disagree in meaning.")
        if went_on := seen.counts["went_on"]:
            notes.append(f"{went_on:,} of the returns would have cut its work short.")
        notes.append("If you would send our answers to your users, drop shadow=True.")
        if pairs and options.reply is True and options.allow != seen.replied:
            options = replace(options, reply=seen.replied or False)  # Only where one was tried.
        return self._pays(net, options, notes, followed)

    def _pays(
        self, net: float, options: core.Options, notes: list[str], followed: float
    ) -> Verdict:
        rules, held_out = self.advice.rules.chosen if followed else (), None
        if followed:
            held_out = net - followed + self._held_out(options)
            notes.append(
                f"Follow-ups save {followed:.1%}, and the model need not ask for them. "
                "With rules found on half of the conversations and tried on the other half, the "
                f"whole saving is {held_out:.1%}."
            )
        if {rule.tool for rule in rules} - options.read_only:
            notes.append(
                "The audit guesses from their names which tools are read-only, so check that "
                "those in read_only change nothing, and that any fixed argument suits every user."
            )
        expression, block = written(replace(options, shadow=False), rules, self.typed)
        if f"={UNNAMED}" in block or f": {UNNAMED}" in block:
            notes.append(f"In the code to paste, put your own function or model for {UNNAMED}")
        if subclass := self.typed.get(SUBCLASS):
            notes.append(f"Check that your {subclass} takes these options, and add any of its own.")
        return Verdict(True, net, expression, " ".join(notes), block, held_out)

    def _net(self, options: core.Options) -> float:
        return self.scale.saving(estimated(options))

    def _held_out(self, options: core.Options) -> float:
        return self.advice.held_out(estimated(options)) - self._net(options)

    def _followed(self, options: core.Options) -> float:
        """What the rules add to these options, if it is worth a change and carries over."""
        with_rules = estimated(options)._replace(rules=self.advice.rules)
        gain = self.scale.saving(with_rules) - self._net(options)
        return gain if gain >= WORTHWHILE and self._held_out(options) > 0 else 0

    def _by_argument(self, options: core.Options) -> core.Options:
        """Keep the user's `allow`, or allow the tools that pay for their schema, or the closest."""
        options = replace(options, trigger="argument")
        if options.allow is not None:
            return options
        asks = estimated(options).asks
        skips = (call.skip for transcript in self.scale.transcripts for call in transcript.calls)
        ends = Counter(tool for skip in skips if skip and asks(skip) for tool in skip.tools)
        tools = [tool for tool, _ in ends.most_common(_TOOLS_TRIED)] or ["any_tool"]
        nets = {tool: self._net(replace(options, allow=frozenset([tool]))) for tool in tools}
        allow = [tool for tool in tools if nets[tool] > 0] or [max(tools, key=nets.__getitem__)]
        return replace(options, allow=frozenset(allow))
