"""Find the lookups whose arguments keep coming from an earlier result, and price rules for them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, product, zip_longest
from typing import Any, NamedTuple

from langchain_core.messages import ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.calls import Call
from ddr_middleware.measure._audit.configuration import Code, code
from ddr_middleware.measure._audit.costs import Charge, Gain
from ddr_middleware.measure._audit.report import FollowRule
from ddr_middleware.measure._audit.rule import is_lookup, verb
from ddr_middleware.measure._tokens import compact_json, count_tokens

# A rule must hold twice, and for this share of the results that have its fields.
_MIN_SHARE = 1 / 3
_MAX_RULES = 40  # Each is priced in a pass over the log.
_MAX_READINGS = 8  # Of one call's arguments, where a result holds a value in several places.
_MAX_VALUE = 200
_KEY = re.compile(r"[\w$@#:/-]+(?: [\w-]+)*")
# What `follow` would refuse as a constant, or take for a reference.
_NOT_LITERAL = re.compile(r"\{[{0-9]|NaN|Infinity|[0-9]{19}|[\ud800-\udfff]")
_WHOLE = "{{1}}"
_LINES = "{{lines.*}}"  # A list that is printed an item a line, perhaps after a heading.
_LINES_CODE = 'result.text.split(": ", 1)[-1].strip().splitlines()'


class _Rule(NamedTuple):
    """`args` is JSON. `each` says that the list among its `fields` makes a call for each item."""

    after: str
    tool: str
    args: str
    fields: frozenset[str]
    each: bool


@dataclass(eq=False)
class _Result:
    """What is kept of a result.

    Attributes:
        counts: How many values each reference to it gives.
        sources: The rules that would have made its call, each with the result that it follows.
        items: How many values its call asked about.
        may_end: Whether the answer after it could be returned directly.
    """

    tool: str
    index: int
    tokens: int
    sources: dict[_Rule, "_Result"]
    items: int
    may_end: bool
    counts: Counter[str] = field(default_factory=Counter)

    def fan_out(self, rule: _Rule) -> int:
        """Count the values that a rule would look up after this result."""
        counts = [self.counts[reference] for reference in rule.fields]
        makes_none = 0 in counts or (rule.each and max(counts) > core.MAX_FOLLOW_UPS)
        return 0 if makes_none or self.tool != rule.after else max(counts)


_Charges = Sequence[Sequence[Charge]]
# For each value: the latest result of each tool that has it, and the references to it there.
_Found = defaultdict[str, dict[str, tuple[_Result, list[str]]]]


class Advice(NamedTuple):
    """The rules that were found, the `follow` option with those that pay, and their gain."""

    rules: list[FollowRule]
    follow: Mapping[str, object]
    gain: Callable[[core.Options], Gain]


class Finder:
    """Keeps a few numbers for each call, since a rule is known only when the log has ended."""

    def __init__(self, read_only: Set[str]) -> None:
        self._read_only = set(read_only)
        self._log: list[list[list[_Result]]] = []  # By conversation, and then by model call.
        self._results: defaultdict[str, list[_Result]] = defaultdict(list)

    def add(self, calls: Sequence[Call], descriptions: Mapping[str, str]) -> None:
        """Take a conversation's calls, and the descriptions of its tools."""
        found: _Found = defaultdict(dict)
        made: dict[str, int] = {}
        self._log.append([[] for _ in calls])
        for call, results, later in zip_longest(calls, self._log[-1], calls[1:]):
            self._read_only.update(t for t in call.tools if is_lookup(t, descriptions.get(t, "")))
            ends = bool(later and later.ending and (later.ending.kind != "read" or later.shadowed))
            for asked, result in call.pairs:
                name, text = asked["name"], result.text if result else ""
                key = compact_json([name, asked["args"]])
                readings = _readings(asked, found) if result and result.status != "error" else ()
                sources = {
                    rule: source
                    for rule, source in readings
                    if made.get(key, -1) < min(source.index, call.turn)  # Else it wants fresh data.
                    and (count := source.fan_out(rule))
                    and len(text) * (count if rule.each else 1) <= core.FOLLOW_UP_CHARACTERS
                }
                made[key] = call.index
                items = max([1, *(len(v) for v in asked["args"].values() if isinstance(v, list))])
                results.append(_Result(name, call.index, count_tokens(text), sources, items, ends))
                self._results[name].append(results[-1])
            if any(verb(tool) == "action" and tool not in self._read_only for tool in call.tools):
                found.clear()  # What was looked up before it may be stale.
            for kept, (_, result) in zip(results, call.pairs, strict=True):
                for reference, value in dict.fromkeys(_references(result)):
                    kept.counts[reference] += 1
                    if found[value].get(kept.tool, (None,))[0] is not kept:
                        found[value][kept.tool] = kept, []
                    found[value][kept.tool][1].append(reference)

    def advice(self, charges: _Charges, own: Mapping[str, Any]) -> Advice:
        """Choose the rules that gain most at these charges, and add them to the user's `own`."""
        figures = dict(islice(self._frequent(), _MAX_RULES))
        chosen = [rule for rule in figures if rule.tool in self._read_only]
        quiet = core.Options(trigger=None)
        best = self._gain(chosen, charges, quiet).usd
        # A model call is saved only if all of its calls are, so rules can pay only together.
        sources = dict.fromkeys(rule.after for rule in chosen)
        groups = [{rule} for rule in chosen[::-1]]
        groups += ({rule for rule in chosen if rule.after == after} for after in sources)
        for group in groups:
            fewer = [rule for rule in chosen if rule not in group]
            if fewer != chosen and (gain := self._gain(fewer, charges, quiet).usd) >= best:
                chosen, best = fewer, gain
        follow = dict(own)
        for after in dict.fromkeys(rule.after for rule in chosen):
            ours, theirs = _written([r for r in chosen if r.after == after]), own.get(after, {})
            can_join = isinstance(ours, dict) and isinstance(theirs, Mapping)
            follow[after] = {**ours, **theirs} if can_join else theirs or ours
        rules = [
            FollowRule(r.after, r.tool, json.loads(r.args), *figures[r], r in chosen)
            for r in figures
        ]
        return Advice(rules, follow, partial(self._gain, chosen, charges))

    def _frequent(self) -> Iterator[tuple[_Rule, tuple[int, int, int]]]:
        """Give rules, with how often they held, out of how many, and the tokens that go unused."""
        uses: defaultdict[_Rule, Counter[_Result]] = defaultdict(Counter)
        for result in (result for results in self._results.values() for result in results):
            for rule, source in result.sources.items():
                uses[rule][source] += result.items
        pairs: set[tuple[str, str]] = set()
        for rule in sorted(uses, key=lambda rule: (-len(uses[rule]), len(rule.args))):
            held, is_action = len(uses[rule]), verb(rule.tool) == "action"
            if held < 2 or rule[:2] in pairs or (is_action and rule.tool not in self._read_only):
                continue
            pairs.add(rule[:2])
            counts = [n for result in self._results[rule.after] if (n := result.fan_out(rule))]
            if held >= _MIN_SHARE * len(counts):
                unused = max(0, sum(counts) - uses[rule].total()) * self._item_tokens(rule.tool)
                yield rule, (held, len(counts), round(unused))

    def _item_tokens(self, tool: str) -> float:
        results = self._results[tool]
        return sum(result.tokens for result in results) / sum(result.items for result in results)

    def _gain(self, rules: Sequence[_Rule], charges: _Charges, options: core.Options) -> Gain:
        """Play the log with these rules. A result that the log lacks has its tool's mean size."""
        after = {a: [rule for rule in rules if rule.after == a] for a, *_ in rules}

        def brought(result: _Result, level: int) -> float:
            following = after.get(result.tool, ()) if level < core.MAX_LEVELS else ()
            return sum(result.fan_out(rule) * size(rule.tool, level + 1) for rule in following)

        @cache
        def size(tool: str, level: int) -> float:
            results = self._results[tool]
            further = sum(brought(result, level) for result in results)
            return self._item_tokens(tool) + further / sum(result.items for result in results)

        gain = schema_token = 0.0
        for conversation, charged in zip(self._log, charges, strict=True):
            levels: dict[_Result, int] = {}  # 0 is a call that the model still makes.
            waiting = first_read = 0.0  # Tokens that were sent before the model asked, if ever.
            for results, charge in zip(conversation, charged, strict=True):
                first_read = charge.first_read or first_read
                for result in results:
                    reached = (levels[s] + 1 for rule, s in result.sources.items() if rule in rules)
                    levels[result] = min((n for n in reached if n <= core.MAX_LEVELS), default=0)
                # A direct return and a follow-up cannot both save a call on the same round.
                ends = any(r.may_end and options.may_end_turn(r.tool) for r in results)
                if results and all(levels[r] for r in results) and not (ends and options.trigger):
                    gain, schema_token = gain + charge.avoidable, schema_token + charge.schema_token
                else:
                    gain -= max(0, waiting) * charge.schema_token
                for result in results:
                    level = levels[result]
                    waiting += brought(result, level)
                    waiting -= result.items * size(result.tool, level) if level else 0
            gain -= max(0, waiting) * first_read
        return Gain(gain, schema_token)


def _references(result: ToolMessage | None) -> Iterator[tuple[str, str]]:
    """Give each short value of a result, with the reference that a rule would have for it."""
    if not result or core.looks_failed(result):
        return
    values = core.plain_values(result)
    for place, value in values:
        path = ["*" if isinstance(key, int) else key for key in place]
        is_plain = all(isinstance(key, int) or _KEY.fullmatch(key) for key in place)
        if is_plain and path.count("*") <= 1 and len(value) <= _MAX_VALUE:
            yield "{{" + ".".join(["1", *path]) + "}}", value
    if not values and "\n" in result.text:
        lines = result.text.split(": ", 1)[-1].strip().splitlines()
        yield from ((_LINES, line) for line in lines)
    elif not values:
        yield _WHOLE, result.text


def _readings(call: ToolCall, found: _Found) -> Iterator[tuple[_Rule, _Result]]:
    """Give the rules that would have made a call. An argument from elsewhere is a constant."""
    args = dict(sorted(call["args"].items()))
    places: defaultdict[_Result, dict[str, list[str]]] = defaultdict(dict)
    for name, value in args.items():
        items = value if isinstance(value, list) else [value]
        held = [found.get(v if isinstance(v, str) else compact_json(v), {}) for v in items]
        for tool, (source, references) in held[0].items() if held else ():
            if isinstance(value, list):
                references = [
                    reference
                    for reference in references[:_MAX_READINGS]
                    if "*" in reference and all(reference in h.get(tool, (0, ()))[1] for h in held)
                ]
            if references:
                places[source][name] = references[:_MAX_READINGS]
    for source, choices in places.items():
        constants = compact_json([value for name, value in args.items() if name not in choices])
        if len(constants) > _MAX_VALUE or _NOT_LITERAL.search(constants):
            continue
        for fields in islice(product(*choices.values()), _MAX_READINGS):
            given = dict(zip(choices, fields, strict=True))
            lists = [name for name, reference in given.items() if "*" in reference]
            each = any(not isinstance(args[name], list) for name in lists)
            if len(lists) <= 1:
                written = compact_json(args | given)
                yield _Rule(source.tool, call["name"], written, frozenset(fields), each), source


def _written(rules: Sequence[_Rule]) -> Any:
    """Give one tool's rules as a dict, or as a function if they read lines, which are no fields."""
    if not any(_LINES in rule.fields for rule in rules):
        return {rule.tool: json.loads(rule.args) for rule in rules}
    calls = []
    for rule in (rule for rule in rules if rule.fields == {_LINES}):
        lines = Code("line" if rule.each else _LINES_CODE)
        args = {name: lines if v == _LINES else v for name, v in json.loads(rule.args).items()}
        call = code({"name": rule.tool, "args": args})
        calls.append(f"*[{call} for line in {_LINES_CODE}]" if rule.each else call)
    return Code(f"lambda call, result: [{', '.join(calls)}]")
