"""Whether a chain goes on, and the calls that it makes next."""

import asyncio
import json
from collections.abc import Iterator
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, ToolCall

from ddr_middleware import _stored as stored
from ddr_middleware import _upstream
from ddr_middleware._checks.private import has_private_part
from ddr_middleware._checks.question import Ground, Question
from ddr_middleware._checks.success import all_or_declined, as_hidden, as_shown, flaw_as_source
from ddr_middleware._delivery.feature import Action, Decision, Outcome
from ddr_middleware._options import Options
from ddr_middleware._results.fields import field
from ddr_middleware._results.placeholders import Placeholder
from ddr_middleware._results.schemas import ends_the_turn
from ddr_middleware._results.text import excerpt
from ddr_middleware._round.facts import Chain, Fate, Receipt, Round, Step
from ddr_middleware._round.mode import Mode
from ddr_middleware._round.notes import run_notes
from ddr_middleware._round.references import Filler, UnusableReferenceError
from ddr_middleware._round.safety import (
    Declined,
    doubts_of_the_chain,
    flaws,
    irregularities,
    unfilled,
)
from ddr_middleware._stored import Reason

_CHECKPOINT_WAIT = 2  # In seconds.


@dataclass(frozen=True, kw_only=True)
class Steps(Action):
    """A chain's next action, before which all results are judged, or its next lookups."""

    event = "step"
    numbers: tuple[int, ...]
    chain_id: str
    is_action: bool

    def message(self, decision: Decision) -> AIMessage:
        numbers = dict(zip((call["id"] for call in self.calls), self.numbers, strict=True))
        confirmed = {stored.STEP_CONFIRMED_KEY: self.confirmed.value} if self.confirmed else {}
        return AIMessage(
            "",
            tool_calls=list(self.calls),
            response_metadata={stored.STEP_KEY: stored.step_marker(self.chain_id, self.numbers[0])},
            additional_kwargs={
                stored.STEP_NUMBERS_KEY: numbers,
                stored.STEP_JUDGED_KEY: self.is_action,
                **confirmed,
            },
        )

    def summary(self, *, is_shadowed: bool) -> str:
        return f"Chain step {self.numbers[0]} ({self.calls[0]['name']!r})."

    def shadow_marks(self) -> dict[str, object]:
        return {}  # The model asked for these calls, so they run in shadow mode too.

    async def weighed(self, decision: Decision, request: ModelRequest[Any], mode: Mode) -> Outcome:
        """An action waits for the last checkpoint, as a model call would have made it wait.

        Otherwise a kill could take back several finished steps, which would then run again.
        """
        if not self.is_action:
            return self
        pending = _upstream.checkpoints_being_stored(run_notes().extra_steps)
        if pending and not pending[0].done():
            await mode.call(futures.wait, asyncio.wait, pending, timeout=_CHECKPOINT_WAIT)
        is_stored = pending is not None and all(p.done() and not p.exception() for p in pending)
        return self if is_stored else Declined(Reason.UNSAVED)


def next_steps(round_: Round, chain: Chain, options: Options) -> Steps | Declined:
    """A chain's next action or its next lookups, or the reason why it stops."""
    lookups = list(_at_once(chain.left, round_, options))
    if objection := next(_objections(round_, chain, options, to_act=not lookups), None):
        return objection
    grounds = [] if lookups else _grounds_to_act(chain, round_, options)
    if isinstance(grounds, Declined):
        return grounds
    calls: dict[int, ToolCall] = {}
    for step in lookups or chain.left[:1]:
        call = _call(step, round_, options, is_lookup=bool(lookups))
        if isinstance(call, Declined):
            if not calls:
                return call
            break  # The chain stops there once the lookups before it have run.
        calls[step.number] = call
    # A chain that will not fit leaves the model a round for the rest of its calls.
    if round_.rounds_left < (1 if len(calls) == len(chain.left) else 2):
        return Declined(Reason.RECURSION_LIMIT)
    return Steps(
        calls=tuple(calls.values()),
        numbers=tuple(calls),
        chain_id=chain.id,
        is_action=not lookups,
        grounds=tuple(grounds),
    )


def _objections(
    round_: Round, chain: Chain, options: Options, *, to_act: bool
) -> Iterator[Declined]:
    """Why a chain may not go on. Only an action depends on what the results say."""
    yield from doubts_of_the_chain(round_)
    if chain.problem:
        yield Declined(Reason.BAD_CHAIN, detail=chain.problem)
    yield from irregularities(round_, [round_.latest], options)
    for receipt in round_.latest.receipts:
        is_real = not options.is_ours(receipt.tool)
        if to_act or not is_real or receipt.fate is Fate.CHANGED:
            yield from flaws(receipt)
        has_run = receipt.fate is not Fate.NEVER_RAN or receipt.result.status == "error"
        if not (has_run or options.is_signal(receipt.tool)):
            yield Declined(Reason.NOT_RUN, receipt.tool)
        if is_real and not (receipt.tool in options.ignore or options.may_end_turn(receipt.tool)):
            yield Declined(Reason.NOT_ALLOWED, receipt.tool)
    for receipt in round_.receipts:
        if to_act and not receipt.was_passed:
            yield from flaws(receipt)
            if receipt.is_withheld:
                yield Declined(Reason.WITHHELD)
            yield from unfilled(receipt, round_)


def _grounds_to_act(chain: Chain, round_: Round, options: Options) -> list[Ground] | Declined:
    """Judge, once, the results that a chain goes past."""
    grounds = all_or_declined(
        as_shown(r, options) if r.tool in options.ignore else as_hidden(r, round_, options)
        for r in round_.receipts
        if not r.was_passed
    )
    if isinstance(grounds, Declined):
        return grounds
    # All of the actions to come, since a result that has passed is not judged again.
    actions = (step for step in chain.left if not options.is_lookup(step.tool, step.args))
    written = ((step.tool, json.dumps(step.args, ensure_ascii=False)) for step in actions)
    named = "; ".join(f"{tool}({excerpt(arguments, 200)})" for tool, arguments in written) or None
    return [replace(g, next_action=named) if isinstance(g, Question) else g for g in grounds]


def _at_once(steps: tuple[Step, ...], round_: Round, options: Options) -> Iterator[Step]:
    """The lookups that come next, as far as none needs another's output."""
    for step in steps:
        must_wait = any(reference.number >= steps[0].number for reference in step.references)
        is_reply = ends_the_turn(round_.tools.get(step.tool))
        if must_wait or is_reply or not options.is_lookup(step.tool, step.args):
            return
        yield step


def _call(step: Step, round_: Round, options: Options, *, is_lookup: bool) -> ToolCall | Declined:
    if round_.offered is not None and step.tool not in round_.offered:
        return Declined(Reason.WITHDRAWN, step.tool)
    used = {reference.number for reference in step.references}
    sources = {receipt.number: receipt for receipt in round_.receipts if receipt.number in used}
    for source in sources.values() if is_lookup else ():
        if objection := flaw_as_source(source, options):
            return objection
    try:
        call = Filler(step, round_.tools).call(sources, step.args)
    except UnusableReferenceError as error:
        return Declined(error.reason, step.tool, detail=str(error.reference))
    if not is_lookup and (pick := next(_blind_picks(step, round_), None)):
        return Declined(Reason.AMBIGUOUS_REFERENCE, step.tool, detail=str(pick))
    if not is_lookup and (private := next(_private_sources(step, sources, round_, options), None)):
        return Declined(Reason.UNFIT, private.tool)
    return Declined(Reason.MODELS_OWN_CALL, step.tool) if _upstream.reads_a_skill(call) else call


def _private_sources(
    action: Step, sources: dict[int, Receipt], round_: Round, options: Options
) -> Iterator[Receipt]:
    """Where an action would take something private along. To name that very field is a choice."""
    for number, path in action.references:
        source = sources[number]
        taken = field(source.data, path) if path else source.result.content
        if not round_.shows_as_it_is(source, options) and has_private_part(taken):
            yield source


def _blind_picks(action: Step, round_: Round) -> Iterator[Placeholder]:
    """Where an action takes one of several items, be it through a lookup."""
    receipts, needed = {receipt.number: receipt for receipt in round_.receipts}, {action.number}
    for step in (action, *reversed(round_.chain.made if round_.chain else ())):
        for reference in step.references if step.number in needed else ():
            number, path = reference
            needed.add(number)
            picks = (at for at, key in enumerate(path) if key.isdigit() and number in receipts)
            lists = (field(receipts[number].data, path[:at]) for at in picks)
            if any(isinstance(items, list) and len(items) > 1 for items in lists):
                yield reference
