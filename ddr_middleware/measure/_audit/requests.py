"""Count the requests in a log that was made in shadow mode or with the middleware on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from ddr_middleware._replay import (
    CHAIN_DESCRIPTION,
    CHAIN_NAME,
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    Declined,
    Options,
)
from ddr_middleware.measure._audit import signal
from ddr_middleware.measure._audit.calls import Call, logged_decline
from ddr_middleware.measure._audit.report import Chains, Requests

UNEXPLAINED = "the log does not say why"


class RequestCounts:
    """What the model was offered, what it asked for, and what came of that."""

    def __init__(self, options: Options, *, are_given: bool) -> None:
        """Take the options that judge the rounds, and whether they are the user's own."""
        self._options, self._are_given = options, are_given
        self._trigger: Literal["tool", "argument"] | None = None
        self._has_schemas = self._has_chains = self._without_reply = False
        self._counts: Counter[str] = Counter()
        self._declined: Counter[str] = Counter()
        self._stopped: Counter[str] = Counter()
        self._widened: set[str] = set()  # The tools that the schemas show with our arguments.
        self._called: set[str] = set()
        self._given: set[str] = set()  # The tools that the model gave our arguments to.

    def add_schemas(self, tools: Sequence[Any]) -> bool:
        """Look for ours among a conversation's tool schemas, and say whether one is there."""
        found = False
        for tool in tools:
            function = _inside(tool, "function")
            name = function.get("name")
            parameters = _inside(_inside(function, "parameters"), "input_schema")
            names = _inside(parameters, "properties") if "properties" in parameters else {}
            if name == self._options.tool_name:
                self._trigger, found = "tool", True
                self._without_reply = "properties" in parameters and SIGNAL_REPLY not in names
            elif name == CHAIN_NAME and CHAIN_DESCRIPTION in str(function.get("description")):
                self._has_chains = found = True
            elif FLAG_ARGUMENT in names:
                self._trigger, found = "argument", True
                self._without_reply = REPLY_ARGUMENT not in names
                self._widened.add(str(name))
        self._has_schemas |= found
        return found

    def add(self, call: Call) -> None:
        counts, round_, asked = self._counts, call.round, call.asked
        self._called.update(call.tools)
        answered = [made for made, _ in asked.pairs] if asked else []
        for made in (*call.message.tool_calls, *answered):
            if made["args"].keys() & {FLAG_ARGUMENT, REPLY_ARGUMENT}:
                self._given.add(made["name"])
        counts["returned"] += call.returned
        counts["shadowed"] += call.shadowed
        counts["went_on"] += call.shadowed and bool(call.tools)
        counts["calls_saved"] += call.is_step
        self._has_chains |= call.is_step or call.chain is not None
        if call.chain:
            counts["chains"] += 1
            counts["steps"] += len(call.chain.steps)
        if asked and asked.trigger:
            # With either trigger, a chain's last step may bear the signal's name.
            if asked.trigger == "argument" or not asked.is_chain:
                self._trigger = asked.trigger
            counts["asked"] += 1
            counts["alone"] += asked.alone

        reason, stopped = logged_decline(call.message), round_ and round_.stopped
        if not reason and round_ and (stopped or asked) and not (call.returned or call.shadowed):
            outcome = round_.if_chained() if stopped else round_.outcome
            reason = outcome.reason.value if isinstance(outcome, Declined) else UNEXPLAINED
            counts["guessed"] += 1
        if reason:
            (self._stopped if stopped else self._declined)[reason] += 1

    def logged_options(self) -> Options:
        """Give the options that the log was made with: what it shows, and else what was given."""
        options = self._options
        if self._has_schemas:
            reply = not self._without_reply and (options.reply or True)
            options = replace(options, trigger=self._trigger, reply=reply, chain=self._has_chains)
        elif self._trigger or not (self._are_given or self._has_chains):
            options = replace(options, trigger=self._trigger)
        widened = self._widened | self._given
        if options.trigger == "argument" and not self._are_given and self._called - widened:
            options = replace(options, allow=frozenset(widened))
        return replace(options, chain=options.chain or self._has_chains)

    def schema_tokens(self) -> int:
        """Count what those options added to each call."""
        options = self.logged_options()
        return signal.schema_tokens(options, self._widened or options.allow or self._seen_tools())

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
        if self._counts["calls_saved"]:
            yield (
                "Each step after a chain's first is taken to have saved a model call. That is too "
                "high if the model would have made those calls in parallel, or not at all."
            )

    def report(self) -> Requests | None:
        """Give the counts, or `None` if the log shows no sign of the middleware."""
        counts = [self._counts[k] for k in ("asked", "alone", "returned", "shadowed", "went_on")]
        if not (self._trigger or self._has_chains or any(counts) or self._declined):
            return None
        asked, alone, returned, shadowed, went_on = counts
        declined = dict(self._declined.most_common())
        return Requests(asked, alone, returned, shadowed, went_on, declined)

    def chains(self) -> Chains | None:
        if not self._has_chains:
            return None
        counts, stopped = self._counts, dict(self._stopped.most_common())
        return Chains(counts["chains"], counts["steps"], counts["calls_saved"], stopped)

    def _seen_tools(self) -> set[str]:
        allowed = filter(self._options.may_end_turn, self._called if self._are_given else ())
        return self._given.union(allowed)


def _inside(value: object, key: str) -> dict[str, Any]:
    """Step into a schema by a key that only some providers use."""
    if not isinstance(value, dict):
        return {}
    inner = value.get(key, value)
    return inner if isinstance(inner, dict) else {}
