"""Choose the configuration that saves the most, and say in plain words whether it pays."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from ddr_middleware._replay import CHAIN_NAME, Options
from ddr_middleware.measure._audit.configuration import UNNAMED, as_code
from ddr_middleware.measure._audit.ledger import Ledger
from ddr_middleware.measure._audit.report import Costs, Requests, Verdict
from ddr_middleware.measure._audit.signal import schema_tokens

WORTHWHILE = 0.01  # Less than this share of the bill is not worth a change.
SELDOM_PARALLEL = 0.05

_NO = "This will not pay for your agent"
_NET = attrgetter("net")


class _Choice(NamedTuple):
    net: float
    options: Options


def predicted(ledger: Ledger, options: Options, parallel_share: float, bill: str) -> Verdict:
    """Judge a log that was made without the middleware. `bill` names the ledger in words."""
    plain = replace(options, trigger="tool", chain=False)
    # A limit that the user has put on replies stays.
    variants = [plain, replace(plain, reply=False)] if options.reply is True else [plain]
    best = max((_signal_tool(ledger, variant) for variant in variants), key=_NET)
    chained = max(_chains(ledger, variants), key=_NET, default=None)
    advice = ""
    if parallel_share < SELDOM_PARALLEL:
        # A signal that comes alone costs a model call, which is all that it could save.
        argument = max((_argument(ledger, variant) for variant in variants), key=_NET)
        if (
            max(argument.net, chained.net if chained else 0) >= WORTHWHILE
            or argument.net > best.net
        ):
            best = argument
            advice = (
                " Your model seldom calls tools in parallel, so this figure is for asking through "
                "an argument, which widens the schema of each allowed tool."
            )
        else:
            advice = (
                " But it must call the signal beside a tool, and it seldom calls in parallel; "
                "asking through an argument would not pay."
            )
    # Chains run calls on results that nobody has read, so they must be worth that.
    if chained and chained.net >= WORTHWHILE + (best.net if best.net >= WORTHWHILE else 0):
        advice = (
            f" That is a rough figure for chains, whose steps run even in shadow mode; without "
            f"them, the best is {best.net:+.1%}."
        )
        best = chained
    if best.net < WORTHWHILE:
        change = "would save less than 1% of" if best.net >= 0 else "would add to"
        text = f"{_NO}: even if the model asked whenever it could, the signal {change} {bill}."
        return Verdict(False, best.net, None, text)
    loss = "the cost with chains" if best.options.chain else "the floor"
    text = (
        f"This can pay: it would save about {best.net:.1%} of {bill}, if the model asks whenever "
        f"it could.{advice} Add shadow=True at first, and audit that log to see how often "
        f"it does. If this is that log, the model never asked, and your result is {loss}."
    )
    return _pays(best.net, best.options, text)


def observed(net: float, costs: Costs, requests: Requests, options: Options, bill: str) -> Verdict:
    """Judge a log that was made with these options, by what the model really did."""
    estimate = (costs.chain_saving if options.chain else costs.net_saving).estimate
    advice = ""
    if not options.chain and costs.chain_saving.estimate >= max(net, estimate, 0) + WORTHWHILE:
        advice = f" With chain=True, the estimate is {costs.chain_saving.estimate:+.1%}."
    if net < WORTHWHILE:
        text = f"{_NO} as it behaves in this log: the net saving is {net:+.1%} of {bill}."
        if estimate >= WORTHWHILE:
            text += f" It would be {estimate:+.1%} if the model asked whenever it could."
        if requests.alone > requests.asked / 2:
            text += ' The signal mostly comes alone, so try trigger="argument".'
        return Verdict(False, net, None, text + advice)
    if requests.shadowed:
        text = f"This pays: as the model asks in this log, it would save about {net:.1%} of {bill}."
        if requests.went_on:
            text += f" But {requests.went_on:,} of the returns would have cut its work short."
        text += " Read the shadowed answers, then drop shadow=True and keep your other options."
    else:
        text = f"This pays: it saved about {net:.1%} of {bill}. Keep it, with your other options."
    return _pays(net, options, text + advice)


def _pays(net: float, options: Options, text: str) -> Verdict:
    code = as_code(replace(options, shadow=False))
    if f"={UNNAMED}" in code or f": {UNNAMED}" in code:
        text += f" In the line to paste, put your own function where it has {UNNAMED}"
    return Verdict(True, net, code, text)


def _signal_tool(ledger: Ledger, options: Options) -> _Choice:
    return _Choice(ledger.net(schema_tokens(options), reply=options.has_replies), options)


def _chains(ledger: Ledger, variants: list[Options]) -> Iterator[_Choice]:
    for variant in (*variants, replace(variants[0], trigger=None)):
        if variant.tool_name != CHAIN_NAME:
            options = replace(variant, chain=True)
            reply, returns = options.has_replies, options.trigger is not None
            net = ledger.net_with_chains(schema_tokens(options), reply=reply, returns=returns)
            yield _Choice(net, options)


def _argument(ledger: Ledger, options: Options) -> _Choice:
    """Keep the user's `allow`, or allow the tools that pay for their schema, or the closest."""
    options, reply = replace(options, trigger="argument"), options.has_replies
    if options.allow is not None:
        return _Choice(ledger.net(schema_tokens(options, options.allow), reply=reply), options)
    tokens = schema_tokens(replace(options, reply=reply), ["any_tool"])
    gains = {t: gain for t, gain in ledger.gains(tokens, reply=reply).items() if t is not None}
    allow = {tool for tool, gain in gains.items() if gain > tokens * ledger.schema_token}
    allow = allow or set(sorted(gains, key=gains.__getitem__)[-1:])
    net = ledger.net(schema_tokens(options, allow) or tokens, reply=reply, allow=allow)
    return _Choice(net, replace(options, allow=frozenset(allow)))
