"""Which lookups the developer's rules make next, before the model reads a round's results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, ToolCall

from ddr_middleware import _upstream
from ddr_middleware._checks.success import flaw_as_source
from ddr_middleware._delivery.feature import Action, Decision
from ddr_middleware._follow_ups.rules import EVERY_ITEM, checked_call, list_path
from ddr_middleware._options import Options
from ddr_middleware._results.fields import Missing, Place, field, strings_in, with_strings
from ddr_middleware._results.placeholders import Placeholder, whole_placeholder
from ddr_middleware._results.schemas import ends_the_turn
from ddr_middleware._results.text import is_empty, text_of
from ddr_middleware._round.facts import Receipt, Round, Step
from ddr_middleware._round.messages import turn_up_to
from ddr_middleware._round.references import Filler, UnusableReferenceError, new_call
from ddr_middleware._round.safety import Declined, irregularities
from ddr_middleware._stored import (
    FOLLOW_KEY,
    FOLLOW_UP_CHARACTERS,
    SHADOW_FOLLOW_KEY,
    Reason,
    given_arguments,
)

MAX_LEVELS = 3
MAX_FOLLOW_UPS = 40

_LISTED_FIELDS = 20

_Key = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Level(Action):
    """One level of follow-ups. `after` has, for each, the id of the call that it follows."""

    event = "followed"
    after: tuple[str, ...]
    number: int

    def message(self, decision: Decision) -> AIMessage:
        after = dict(zip((call["id"] for call in self.calls), self.after, strict=True))
        marker = {"level": self.number, "after": after, "marks": decision.marks_for_model()}
        return AIMessage("", tool_calls=list(self.calls), response_metadata={FOLLOW_KEY: marker})

    def summary(self, *, is_shadowed: bool) -> str:
        verb = "shadowed" if is_shadowed else "made"
        return f"Follow-ups {verb}: {len(self.calls)} at level {self.number}."

    def shadow_marks(self) -> dict[str, object]:
        return {SHADOW_FOLLOW_KEY: [{"name": c["name"], "args": c["args"]} for c in self.calls]}


def next_level(round_: Round, options: Options) -> Level | Declined | None:
    """The next level of follow-ups, or why none may be made, or `None` if none is due."""
    sources = [receipt for receipt in round_.newest if receipt.tool in options.follow]
    if not sources or round_.was_read or _is_full(round_):
        return None
    if round_.chain and round_.chain.is_cut_off:
        return Declined(Reason.CHAIN_CUT_OFF)
    exchanges = (*round_.exchanges, *round_.follow_ups)
    if objection := next(irregularities(round_, exchanges, options), None):
        return objection
    turn = turn_up_to(exchanges[-1])
    made = {_key(call) for exchange in turn for call in exchange.message.tool_calls}
    room = MAX_FOLLOW_UPS - sum(len(level.message.tool_calls) for level in round_.follow_ups)
    due: dict[_Key, tuple[ToolCall, str]] = {}
    for tool in dict.fromkeys(source.tool for source in sources):
        own = [source for source in sources if source.tool == tool]
        due |= _of_one_rule(own, made | due.keys(), room - len(due), round_, options)
    if not due:
        return None
    # Nobody asked for these, so they leave the model a round for calls of its own.
    if round_.rounds_left < 2 or round_.levels_left < 1:
        return Declined(Reason.RECURSION_LIMIT)
    calls, after = zip(*due.values(), strict=True)
    return Level(calls=calls, after=after, number=len(round_.follow_ups) + 1)


def _is_full(round_: Round) -> bool:
    results = (receipt.result for level in round_.follow_ups for receipt in level.receipts)
    size = sum(len(result.text) for result in results if result.status != "error")
    return len(round_.follow_ups) >= MAX_LEVELS or size > FOLLOW_UP_CHARACTERS


def _of_one_rule(
    sources: Sequence[Receipt], made: set[_Key], room: int, round_: Round, options: Options
) -> dict[_Key, tuple[ToolCall, str]]:
    """A rule's new calls, each with the id of the call that it follows: all, or none."""
    due: dict[_Key, tuple[ToolCall, str]] = {}
    for source in sources:
        if flaw_as_source(source, options):
            continue
        for call in _calls_after(source, round_, options):
            if (key := _key(call)) not in made and _can_follow(call, round_):
                due.setdefault(key, (call, source.result.tool_call_id))
            if len(due) > room:
                options.warn_once(
                    ("follow", source.tool),
                    "The `follow` rule for %r made no call, since it would pass the limit of %d.",
                    source.tool,
                    MAX_FOLLOW_UPS,
                )
                return {}
    return due


def _calls_after(source: Receipt, round_: Round, options: Options) -> Iterator[ToolCall]:
    rule = options.follow[source.tool]
    if not isinstance(rule, Mapping):
        for given in rule(source.call, source.result) or ():
            yield new_call(*checked_call(source.tool, given, options.read_only))
        return
    # With no artifact: other middleware cannot hide a part of that, and the model sees arguments.
    visible = source.result.model_copy(update={"artifact": None, "response_metadata": {}})
    for name, template in rule.items():
        filler = Filler(Step(2, name, dict(template)), round_.tools)
        by_line = Placeholder(1, (EVERY_ITEM,)) in filler.step.references
        source = replace(source, result=visible, by_line=by_line)
        _check_parameters(filler, source, options)
        for arguments in _spelt_out(filler, source, options):
            with suppress(UnusableReferenceError):
                yield filler.call({1: source}, arguments)


def _spelt_out(filler: Filler, source: Receipt, options: Options) -> Iterator[dict[str, Any]]:
    """Write a `*` as positions: all in a parameter that takes a list, or else one in each call."""
    meant = {reference: _items(reference, source) for reference in filler.step.references}
    for reference, items in meant.items():
        _check_field(reference, items, source, options)
    starred = {
        place: meant[whole] or []
        for place, text in strings_in(filler.step.args)
        if (whole := whole_placeholder(text)) and list_path(whole) is not None
    }
    if not all(starred.values()):
        return
    spread = {
        at: items for at, items in starred.items() if "array" not in filler.schema.at(*at).types
    }

    def spelt(position: int, place: Place, text: str) -> object:
        if place in spread:
            return str(spread[place][position])
        return list(map(str, starred[place])) if place in starred else text

    # Items that repeat would give the same call, and each may be costly to fill in.
    rows = enumerate(zip(*spread.values(), strict=True)) if spread else [(0, ())]
    distinct = {repr([field(source.data, item.path) for item in row]): at for at, row in rows}
    for position in distinct.values():
        yield with_strings(filler.step.args, partial(spelt, position))


def _items(reference: Placeholder, source: Receipt) -> list[Placeholder] | None:
    """A reference to each item that one means, or `None` if its list is not there."""
    if (head := list_path(reference)) is None:
        return [reference]
    items, tail = field(source.data, head), reference.path[len(head) + 1 :]
    if isinstance(items, list):
        return [Placeholder(1, (*head, str(index), *tail)) for index in range(len(items))]
    # MCP sends a list as one block for each item, so a list of one looks like its item.
    is_one_block = isinstance(source.result.content, list) and len(source.result.content) == 1
    return [Placeholder(1, tail)] if is_one_block and not head else None


def _check_parameters(filler: Filler, source: Receipt, options: Options) -> None:
    step, names = filler.step, filler.schema.root.get("properties")
    if names and not filler.schema.root.get("additionalProperties"):
        for name in sorted(step.args.keys() - names):
            message = "The `follow` rule for %r gives %r the argument %r, but it takes %s."
            options.warn_once((step.tool, name), message, source.tool, step.tool, name, list(names))


def _check_field(
    reference: Placeholder, items: list[Placeholder] | None, source: Receipt, options: Options
) -> None:
    """Warn of a field that no result has had so far, and name those that there are."""
    about = (source.tool, reference)
    if any(not item.path or field(source.data, item.path) is not Missing for item in items or ()):
        options.never_warn(about)
    elif items != [] and not is_empty(text_of(source.result) or ""):
        path = (items or [reference])[0].path
        reached = (field(source.data, path[:end]) for end in reversed(range(len(path) + 1)))
        found = next((value for value in reached if value is not Missing), Missing)
        has = "a list" if isinstance(found, list) else "no fields"
        options.warn_once(
            about,
            "The `follow` rule for %r refers to %s, but in that place the result has %s.",
            source.tool,
            reference,
            f"the fields {list(found)[:_LISTED_FIELDS]}" if isinstance(found, dict) else has,
        )


def _can_follow(call: ToolCall, round_: Round) -> bool:
    tool = (round_.offered or {}).get(call["name"])
    if tool is None or call["name"] not in round_.lookups or ends_the_turn(tool):
        return False
    return not (_upstream.is_run_by_provider(tool) or _upstream.reads_a_skill(call))


def _key(call: ToolCall) -> _Key:
    return call["name"], json.dumps(given_arguments(call), sort_keys=True, default=str)
