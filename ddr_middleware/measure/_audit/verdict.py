"""Choose the configuration that saves the most, and say in plain words whether it pays."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from ddr_middleware._replay import CHAIN_NAME, Options
from ddr_middleware.measure._audit.configuration import UNNAMED, as_code
from ddr_middleware.measure._audit.follow import Advice
from ddr_middleware.measure._audit.ledger import Ledger
from ddr_middleware.measure._audit.report import Costs, Requests, Verdict
from ddr_middleware.measure._audit.requests import RequestCounts
from ddr_middleware.measure._audit.sizes import schema_tokens

WORTHWHILE = 0.01  # Less than this share of the bill is not worth a change.

_NO = "This will not pay for your agent"
_NET = attrgetter("net")


class _Choice(NamedTuple):
    net: float
    options: Options


@dataclass(frozen=True)
class Adviser:
    """Gives verdicts on one ledger, which `bill` names in words."""

    ledger: Ledger
    advice: Advice
    bill: str

    def predicted(self, options: Options, *, parallel: bool) -> Verdict:
        """Judge the agent as it would be without the middleware."""
        plain = replace(options, trigger="tool", chain=False)
        # A limit that the user has put on replies stays.
        variants = [plain, replace(plain, reply=False)] if options.reply is True else [plain]
        # A signal that comes alone costs a model call, which is all that it could save.
        asking = max(map(self._signal if parallel else self._argument, variants), key=_NET)
        quiet = replace(plain, trigger=None)
        adds = asking.net + self._followed(asking.options) - self._followed(quiet)
        best = asking if adds >= WORTHWHILE else _Choice(0, quiet)
        chained = max(map(self._chains, [quiet, *(variants if parallel else ())]), key=_NET)
        followed = self._followed(best.options)

        notes = [] if parallel else ["Your model seldom calls in parallel, which the signal needs."]
        # Chains run calls on results that nobody has read, so they come last and must be worth it.
        if not followed and chained.net >= best.net + WORTHWHILE:
            notes.append(
                f"Without chains, the best is {best.net:+.1%}. With them the figure is rough, and "
                "needs the push from the recipes. Their steps run even in shadow mode."
            )
            best = chained
        if (net := best.net + followed) < WORTHWHILE:
            change = "save less than 1% of" if asking.net >= 0 else "add to"
            text = f"even if the model asked whenever it could, that would {change} {self.bill}"
            return Verdict(False, asking.net, None, f"{_NO}: {text}.")
        if best.options.trigger:
            notes.append("Audit a log with shadow=True first: if it never asks, you get the floor.")
        condition = ", if the model asks whenever it could" if best.net else ""
        text = f"This can pay: it would save about {net:.1%} of {self.bill}{condition}."
        return self._pays(net, best.options, " ".join([text, *notes]), followed)

    def observed(self, counts: RequestCounts, requests: Requests, costs: Costs) -> Verdict:
        """Judge a log that was made with the middleware, by what the model really did."""
        options = counts.tried_options()
        is_shadow = requests.shadowed or counts.follow_ups["shadowed"]
        lacks_rules = counts.follow_ups["made"] and not options.follow
        followed = self._followed(options) if is_shadow or lacks_rules else 0
        # Shadow mode makes no follow-up, so they are still to be gained.
        net = (costs.net_saving.observed or 0) + (followed if is_shadow else 0)
        if net < WORTHWHILE:
            text = f"{_NO} as it behaves in this log: the net saving is {net:+.1%} of {self.bill}."
            if requests.alone > requests.asked / 2:
                text += ' The signal mostly comes alone, so try trigger="argument".'
            return Verdict(False, net, None, text)
        saving = f"about {net:.1%} of {self.bill}"
        text = f"This pays: it saved {saving}. Keep it, with your other options."
        if is_shadow:
            text = f"This pays: as the model asks in this log, it would save {saving}."
            if requests.went_on:
                text += f" But {requests.went_on:,} of the returns would have cut its work short."
            text += " Read the shadowed answers, then drop shadow=True and keep your other options."
        return self._pays(net, options, text, followed)

    def _pays(self, net: float, options: Options, text: str, followed: float) -> Verdict:
        added: dict[str, object] = {}
        if followed:
            guessed = {rule.tool for rule in self.advice.rules if rule.advised} - options.read_only
            added = {"read_only": options.read_only | guessed, "follow": self.advice.follow}
            text += f" Follow-ups give {followed:.1%}, and need no asking."
            text += " Check that any fixed argument in their rules suits every user."
            if guessed:
                text += (
                    " The audit only guesses that these tools are read-only, so check that they "
                    f"change nothing: {', '.join(sorted(guessed))}."
                )
        code = as_code(replace(options, shadow=False), **added)
        if f"={UNNAMED}" in code or f": {UNNAMED}" in code:
            text += f" In the line to paste, put your own function where it has {UNNAMED}"
        return Verdict(True, net, code, text)

    def _followed(self, options: Options) -> float:
        schemas = schema_tokens(options, options.allow or ())
        share = self.ledger.share(self.advice.gain(options), schemas)
        return share if share >= WORTHWHILE else 0

    def _signal(self, options: Options) -> _Choice:
        return _Choice(self.ledger.net(schema_tokens(options), reply=options.has_replies), options)

    def _chains(self, options: Options) -> _Choice:
        if options.tool_name == CHAIN_NAME:
            return _Choice(0, options)
        options, returns = replace(options, chain=True), options.trigger is not None
        tokens = schema_tokens(options)
        net = self.ledger.net_with_chains(tokens, reply=options.has_replies, returns=returns)
        return _Choice(net, options)

    def _argument(self, options: Options) -> _Choice:
        """Keep the user's `allow`, or allow the tools that pay for their schema, or the closest."""
        options, ledger = replace(options, trigger="argument"), self.ledger
        reply = options.has_replies
        if options.allow is not None:
            return _Choice(ledger.net(schema_tokens(options, options.allow), reply=reply), options)
        tokens = schema_tokens(replace(options, reply=reply), ["any_tool"])
        gains = {t: gain for t, gain in ledger.gains(tokens, reply=reply).items() if t is not None}
        allow = {tool for tool, gain in gains.items() if gain > ledger.cost(tokens)}
        allow = allow or set(sorted(gains, key=gains.__getitem__)[-1:])
        net = ledger.net(schema_tokens(options, allow) or tokens, reply=reply, allow=allow)
        return _Choice(net, replace(options, allow=frozenset(allow)))
