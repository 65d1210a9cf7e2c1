"""Find the lookups whose arguments keep coming from an earlier result, and play rules for them.

Rules are played on token counts, not by the core's `next_level`. That needs every result's text,
and reads the whole turn at each round, while choosing rules takes dozens of passes over the log.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, NamedTuple
from unicodedata import normalize

from langchain_core.messages import ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.references import HEADED_LINES, Reference, name_words, references
from ddr_middleware.measure._audit.sizes import call_tokens, message_tokens
from ddr_middleware.measure._audit.words import verb
from ddr_middleware.measure._tokens import compact_json

_MAX_READINGS = 8  # Of one call's arguments, where a result holds a value in several places.
_MAX_CONSTANTS = 200
# What `follow` would refuse as a constant, or take for a reference.
_NOT_LITERAL = re.compile(r"\{[{0-9]|NaN|Infinity|[0-9]{19}|[\ud800-\udfff]")


class Rule(NamedTuple):
    """`args` is JSON. `each` says that the list among its `fields` makes a call for each item."""

    after: str
    tool: str
    args: str
    fields: frozenset[str]
    each: bool


@dataclass(eq=False, slots=True)
class Result:
    """What is kept of a call and its result.

    Attributes:
        written: The call's tokens. `tokens` has the result's too.
        items: How many values the call asked about.
        sources: The rules that would have made the call, each with the result that it follows.
        displaced: Those of the rules that can neither join the user's own nor stand for it.
        counts: How many values each reference to the result gives.
    """

    tool: str
    position: int
    written: int
    tokens: int
    items: int
    sources: dict[Rule, "Result"]
    displaced: Sequence[Rule]
    counts: Counter[str] = field(default_factory=Counter)

    def fan_out(self, rule: Rule) -> int:
        """How many values a rule would look up after this result."""
        counts = [self.counts[reference] for reference in rule.fields]
        makes_none = 0 in counts or (rule.each and max(counts) > core.MAX_FOLLOW_UPS)
        return 0 if makes_none or self.tool != rule.after else max(counts)


class Played(NamedTuple):
    """A round's calls that follow-ups have made, their tokens, and the tokens of those after it."""

    followed: Sequence[Result]
    used: float
    brought: float


class Finder:
    """Links each call of one conversation to the results that its arguments came from."""

    def __init__(self, options: core.Options) -> None:
        self._read_only, self._follow = options.read_only, options.follow
        self._planned: dict[Result, set[str]] = {}  # What the user's function would ask about.
        # For each value, the latest result of each tool that has it, and the references to it.
        self._found: defaultdict[str, dict[str, tuple[Result, list[Reference]]]] = defaultdict(dict)
        self._made: dict[str, int] = {}
        self._position = 0

    def results(self, pairs: Sequence[tuple[ToolCall, ToolMessage]]) -> list[Result]:
        """Take the next round."""
        self._position += 1
        results = [self._result(call, output) for call, output in pairs]
        if any(verb(r.tool) == "action" and r.tool not in self._read_only for r in results):
            self._found.clear()  # What was looked up before it may be stale.
        for result, (call, output) in zip(results, pairs, strict=True):
            if callable(own := self._follow.get(result.tool)):
                with suppress(Exception):  # A rule that raises makes no call.
                    self._planned[result] = {v for c in own(call, output) or () for v in _values(c)}
            for reference, value in dict.fromkeys(references(call, output)):
                result.counts[reference.text] += 1
                holders = self._found[_spelling(value)]
                if holders.get(result.tool, (None,))[0] is not result:
                    holders[result.tool] = result, []
                holders[result.tool][1].append(reference)
        return results

    def _result(self, call: ToolCall, output: ToolMessage) -> Result:
        key, written = compact_json([call["name"], call["args"]]), call_tokens(call)
        sources = {
            rule: source
            for rule, source in (self._readings(call) if output.status != "error" else ())
            if self._made.get(key, 0) < source.position  # A call that comes again wants fresh data.
            and (count := source.fan_out(rule))
            and len(output.text) * (count if rule.each else 1) <= core.FOLLOW_UP_CHARACTERS
        }
        self._made[key] = self._position
        items = max([1, *(len(v) for v in call["args"].values() if isinstance(v, list))])
        tokens = written + message_tokens(output)
        displaced = tuple(r for r, source in sources.items() if not self._fits(r, source, call))
        return Result(call["name"], self._position, written, tokens, items, sources, displaced)

    def _fits(self, rule: Rule, source: Result, call: ToolCall) -> bool:
        own, args = self._follow.get(rule.after, {}), json.loads(rule.args)
        if callable(own):
            return _values(call) <= self._planned.get(source, set())
        return not own or (HEADED_LINES not in rule.fields and own.get(rule.tool, args) == args)

    def _readings(self, call: ToolCall) -> Iterator[tuple[Rule, Result]]:
        """The rules that would have made a call. An argument from elsewhere is a constant."""
        args = dict(sorted(call["args"].items()))
        places: defaultdict[Result, dict[str, list[str]]] = defaultdict(dict)
        for name, value in args.items():
            items = value if isinstance(value, list) else [value]
            held = [self._found.get(_spelling(item), {}) for item in items]
            wanted = name_words(f"{call['name']} {name}")
            for tool, (source, found) in held[0].items() if held else ():
                found = [r for r in found[:_MAX_READINGS] if r.suits(wanted)]
                if isinstance(value, list):
                    found = [r for r in found if all(r in h.get(tool, (0, ()))[1] for h in held)]
                if texts := [r.text for r in found if "*" in r.text or value is not items]:
                    places[source][name] = texts
        for source, choices in places.items():
            constants = compact_json([value for name, value in args.items() if name not in choices])
            if len(constants) > _MAX_CONSTANTS or _NOT_LITERAL.search(constants):
                continue
            for fields in islice(product(*choices.values()), _MAX_READINGS):
                given = dict(zip(choices, fields, strict=True))
                lists = [name for name, reference in given.items() if "*" in reference]
                each = any(not isinstance(args[name], list) for name in lists)
                if len(lists) <= 1:
                    written = compact_json(args | given)
                    yield Rule(source.tool, call["name"], written, frozenset(fields), each), source


def _values(call: Mapping[str, Any]) -> set[str]:
    lists = {k: v if isinstance(v, list) else [v] for k, v in call["args"].items()}
    return {f"{call['name']} {k} {_spelling(item)}" for k, items in lists.items() for item in items}


def _spelling(value: object) -> str:
    """A model retypes an accent as one character, though a tool may give it as two."""
    return normalize("NFC", value if isinstance(value, str) else compact_json(value))


class Rules:
    """Plays `follow` rules. A result that the log lacks has the mean size of its tool's."""

    def __init__(self, chosen: Collection[Rule], by_tool: Mapping[str, Sequence[Result]]) -> None:
        self.chosen, self._by_tool = chosen, by_tool
        self._after = {r.after: [rule for rule in chosen if rule.after == r.after] for r in chosen}
        self._sizes: dict[tuple[str, int], float] = {}

    def play(self, results: Sequence[Result], levels: dict[Result, int]) -> Played:
        """Take a round, and add each call's level to `levels`: 0 if the model still makes it."""
        if not self.chosen:
            return Played((), 0, 0)
        for result in results:
            reached = (levels[s] + 1 for rule, s in result.sources.items() if rule in self.chosen)
            levels[result] = min((n for n in reached if n <= core.MAX_LEVELS), default=0)
        followed = [result for result in results if levels[result]]
        used = sum(result.items * self.size(result.tool, levels[result]) for result in followed)
        return Played(followed, used, sum(self._brought(r, levels[r]) for r in results))

    def size(self, tool: str, level: int) -> float:
        """The tokens of looking up one value, with all that follows from it."""
        if (tool, level) not in self._sizes:
            results = self._by_tool[tool]
            tokens = sum(result.tokens + self._brought(result, level) for result in results)
            self._sizes[tool, level] = tokens / sum(result.items for result in results)
        return self._sizes[tool, level]

    def _brought(self, result: Result, level: int) -> float:
        following = self._after.get(result.tool, ()) if level < core.MAX_LEVELS else ()
        return sum(result.fan_out(rule) * self.size(rule.tool, level + 1) for rule in following)
