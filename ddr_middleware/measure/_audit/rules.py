"""Choose `follow` rules on one part of a log, and see whether they carry over to the other."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from ddr_middleware.measure._audit.follow import Result, Rule, Rules
from ddr_middleware.measure._audit.references import HEADED_LINES
from ddr_middleware.measure._audit.report import FollowRule
from ddr_middleware.measure._audit.rewrite import Scale, SetUp
from ddr_middleware.measure._audit.transcript import Transcript
from ddr_middleware.measure._audit.words import verb

_MIN_SHARE = 1 / 3  # A rule must hold for this share of the results that have its fields.
_MAX_RULES = 40  # Each is priced in a pass over the log.


class Advice:
    """The rules that pay on a log.

    Attributes:
        rules: Those that held in both halves of the log, less any that cost more than they save.
        listed: All that held twice, for the report.
        displaced: The tools after which the user's own rule leaves no room for one that held.
    """

    def __init__(self, scale: Scale, read_only: Set[str]) -> None:
        self._read_only, self._by_tool = read_only, _by_tool(scale.transcripts)
        self._displaced = {r for result in _results(scale.transcripts) for r in result.displaced}
        # By the parity of the position's bits, so that a log whose tasks take turns is mixed too.
        numbered = list(enumerate(scale.transcripts))
        halves = [[t for at, t in numbered if at.bit_count() % 2 == half] for half in (0, 1)]
        self._halves = [replace(scale, transcripts=half) for half in halves]
        found = [[rule for rule, _ in self._frequent(half)] for half in halves]
        self._found_apart = list(map(self._chosen, found, self._halves))

        figures = dict(self._frequent(scale.transcripts))
        held = [_uses(half).keys() for half in halves]
        in_both = [rule for rule in figures if rule in held[0] and rule in held[1]]
        self.rules = self._chosen(in_both, scale)
        self.displaced = sorted({rule.after for rule in self._displaced.intersection(in_both)})
        self.listed = [
            FollowRule(r.after, r.tool, json.loads(r.args), *figures[r], r in self.rules.chosen)
            for r in figures
            if figures[r][0] > 1
        ]

    def held_out(self, set_up: SetUp) -> float:
        """A set-up's saving, where each half has the rules that were found on the other."""
        scored = zip(self._halves, self._found_apart[::-1], strict=True)
        cost = sum(half.cost(set_up._replace(rules=rules)) for half, rules in scored)
        return 1 - cost / sum(half.bare for half in self._halves)

    def _frequent(self, part: Sequence[Transcript]) -> Iterator[tuple[Rule, tuple[int, int, int]]]:
        """Rules, with how often they held, out of how many, and the tokens that go unused."""
        uses, by_tool, alone = _uses(part), _by_tool(part), Rules((), self._by_tool)
        best: dict[tuple[str, str], Rule] = {}
        # Of rules that cover as many values, take one that does not look up a heading.
        ranks = {r: (-uses[r].total(), HEADED_LINES not in r.fields, len(r.args)) for r in uses}
        for rule in sorted(uses, key=ranks.__getitem__):
            if verb(rule.tool) != "action" or rule.tool in self._read_only:
                best.setdefault((rule.after, rule.tool), rule)
        commonest = sorted(best.values(), key=lambda rule: (-len(uses[rule]), len(rule.args)))
        for rule in commonest[:_MAX_RULES]:
            counts = [n for result in by_tool[rule.after] if (n := result.fan_out(rule))]
            if len(uses[rule]) >= _MIN_SHARE * len(counts):
                unused = max(0, sum(counts) - uses[rule].total()) * alone.size(rule.tool, 1)
                yield rule, (len(uses[rule]), len(counts), round(unused))

    def _chosen(self, found: Sequence[Rule], scale: Scale) -> Rules:
        """Start with all the rules, since a model call is saved only if all of its calls are."""

        def cost(rules: Sequence[Rule]) -> float:
            return scale.cost(SetUp(rules=Rules(rules, self._by_tool)))

        lookups = [r for r in found if r.tool in self._read_only and r not in self._displaced]
        # A tool's rules are either one function or one dict, as its commonest needs.
        first = {rule.after: HEADED_LINES in rule.fields for rule in lookups[::-1]}
        chosen = [rule for rule in lookups if first[rule.after] == (rule.fields == {HEADED_LINES})]
        groups = [{rule} for rule in chosen[::-1]]
        groups += ({rule for rule in chosen if rule.after == after} for after in first)
        least = cost(chosen)
        for group in groups:
            fewer = [rule for rule in chosen if rule not in group]
            if fewer != chosen and (usd := cost(fewer)) <= least:
                chosen, least = fewer, usd
        return Rules(chosen, self._by_tool)


def _results(part: Iterable[Transcript]) -> Iterator[Result]:
    return (result for transcript in part for call in transcript.calls for result in call.results)


def _by_tool(part: Iterable[Transcript]) -> dict[str, list[Result]]:
    by_tool = defaultdict(list)
    for result in _results(part):
        by_tool[result.tool].append(result)
    return by_tool


def _uses(part: Iterable[Transcript]) -> dict[Rule, Counter[Result]]:
    """For each rule, how many values the model looked up after each result."""
    uses: defaultdict[Rule, Counter[Result]] = defaultdict(Counter)
    for result in _results(part):
        for rule, source in result.sources.items():
            uses[rule][source] += result.items
    return uses
