"""Rewrite a bare agent's transcript as it would have run with a set-up, and price the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.bill import Cache, Request, total
from ddr_middleware.measure._audit.checks import Check
from ddr_middleware.measure._audit.follow import Result, Rules
from ddr_middleware.measure._audit.sizes import PUSH, schema_tokens
from ddr_middleware.measure._audit.skips import Skip, Way
from ddr_middleware.measure._audit.transcript import Call, Transcript
from ddr_middleware.measure._tokens import count_tokens


class SetUp(NamedTuple):
    """The tokens that we add to each request, how the model asks, and the `follow` rules."""

    schemas: float = 0
    asks: Callable[[Skip], Way | None] = lambda skip: None
    rules: Rules = Rules((), {})


def estimated(options: core.Options) -> SetUp:
    """These options, with a model that asks whenever it could have foreseen its next message."""

    def asks(skip: Skip) -> Way | None:
        if skip.kind == "read" or not all(map(options.may_end_turn, skip.tools)):
            return None
        if "ahead" in skip.ways:
            return skip.ways["ahead"] if options.chain else None
        echo = skip.ways.get("echo") if skip.kind == "echo" else None
        reply = skip.ways.get("reply") if options.has_replies else None
        return (echo or reply) if options.trigger else None

    push = count_tokens(PUSH) if options.chain else 0
    return SetUp(schema_tokens(options, options.allow or ()) + push, asks)


def rewritten(
    calls: Iterable[Call], set_up: SetUp, added: float
) -> tuple[list[Request], list[Check]]:
    """The model calls and checks that the agent would have made, with `added` tokens of schemas."""
    requests, checks = list[Request](), list[Check]()
    unasked = due = 0.0  # Follow-ups' tokens that the bare agent has not fetched, if it ever does.
    levels: dict[Result, int] = {}
    is_made = False
    for request, skip, results in calls:
        # Nobody can have asked beside calls that follow-ups made in the model's place.
        way = set_up.asks(skip) if skip and requests and not is_made else None
        followed, used, brought = set_up.rules.play(results, levels)
        is_made = bool(results) and len(followed) == len(results)
        if way:
            requests[-1] = requests[-1].longer(0, way.written)
            added += way.kept
            checks += way.checks
        if not (way and way.skips):  # A return or a step comes before any follow-up.
            unasked += due
            if not is_made:
                spared = sum(result.written for result in followed)
                requests.append(request.longer(added + max(0, unasked), -spared))
        unasked, due = unasked - used, brought
    return requests, checks


@dataclass(frozen=True)
class Scale:
    """Weighs set-ups on some transcripts. The log's own requests had `schemas` of our tokens."""

    transcripts: Sequence[Transcript]
    cache: Cache
    schemas: float

    @cached_property
    def bare(self) -> float:
        return self.cost(SetUp())

    def cost(self, set_up: SetUp) -> float:
        usd = 0.0
        for transcript in self.transcripts:
            added = set_up.schemas - self.schemas * transcript.holds_schemas
            requests, checks = rewritten(transcript.calls, set_up, added)
            usd += total(requests, transcript.prefix - transcript.hints + added, self.cache)
            usd += total(check.request for check in checks)
        return usd

    def saving(self, set_up: SetUp) -> float:
        return 1 - self.cost(set_up) / self.bare

    def observed(self) -> float:
        """The saving as the model asked in the log, had shadow mode held nothing back."""
        usd = 0.0
        for transcript in self.transcripts:
            added = 0 if transcript.holds_schemas else self.schemas
            paid = (call.request.longer(added) for call in transcript.paid if not call.is_shadowed)
            usd += total(paid, transcript.prefix + added, self.cache)
            usd += total(check.request for check in transcript.checks)
        return 1 - usd / self.bare
