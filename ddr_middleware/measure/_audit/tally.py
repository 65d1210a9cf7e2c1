"""Add up conversations one at a time, keeping only a few numbers of each call."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from ddr_middleware._replay import SIGNAL_NAME, Options
from ddr_middleware.measure._audit import sizes, verdict
from ddr_middleware.measure._audit.calls import Call, read_calls
from ddr_middleware.measure._audit.configuration import as_code
from ddr_middleware.measure._audit.follow import Finder
from ddr_middleware.measure._audit.judge import ChatModel, Sample
from ddr_middleware.measure._audit.ledger import Ledger
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.report import AuditReport, EndingTool, ShadowAnswer
from ddr_middleware.measure._audit.requests import RequestCounts, shadow_answers
from ddr_middleware.measure._audit.rule import KINDS
from ddr_middleware.measure._logs import Conversation, LogError
from ddr_middleware.measure._prices import Prices

_TOP_TOOLS = 10
_SELDOM_PARALLEL = 0.05


class Tally:
    """The totals of an audit so far."""

    def __init__(
        self, pricing: Pricing, options: Options, sample: int, *, are_given: bool, parallel: bool
    ) -> None:
        self._pricing = pricing
        self._options = options
        self._sample = Sample(sample)
        self._are_given, self._parallel = are_given, parallel
        self._ledgers = Ledger(cache=False), Ledger(cache=True)
        self._finder = Finder(options.read_only)
        self._requests = RequestCounts(options, are_given=are_given)
        self._shadow_answers: list[ShadowAnswer] = []
        self._mid_turn = dict.fromkeys(("ahead", "read", "unsafe"), 0)
        self._counts: Counter[str] = Counter()
        self._answers: Counter[str] = Counter()
        self._unsafe: Counter[str] = Counter()
        self._tool_endings: Counter[str] = Counter()

    def add(self, conversation: Conversation) -> None:
        counts, messages = self._counts, conversation.messages
        counts["conversations"] += 1
        counts["repeated_conversations"] += conversation.repeats
        counts["unknown_items"] += conversation.unknown_items
        if not any(getattr(message, "usage_metadata", None) for message in messages):
            blocks = (b for m in messages if isinstance(m.content, list) for b in m.content)
            kinds = (block["type"] for block in blocks if isinstance(block, dict))
            counts["uncounted_blocks"] += sum(kind != "text" for kind in kinds)
        calls = list(read_calls(conversation, self._options, parallel=self._parallel))
        prices, tools = self._prices(conversation, calls), list(sizes.offered(conversation.tools))
        offered = self._requests.add_schemas(tools)
        holds_schemas = offered or any(call.billed and call.billed.logged for call in calls)
        for ledger in self._ledgers:
            ledger.add(calls, prices, holds_schemas=holds_schemas)
        self._finder.add(calls, {tool.name: tool.description for tool in tools})
        self._shadow_answers += shadow_answers(calls, counts["conversations"])
        for call in calls:
            self._requests.add(call)
            self._count(call, has_schemas=bool(tools))

    def report(self, *, cache: bool, judge: ChatModel | None) -> AuditReport:
        counts = self._counts
        if not counts["conversations"]:
            raise LogError("there is no conversation to audit")
        if not counts["model_calls"]:
            raise LogError("no conversation has an assistant message, so there is no bill to audit")
        if not all(0 < ledger.bill < math.inf for ledger in self._ledgers):
            raise ValueError("the bill is zero or infinite, so it has no shares: check the prices")
        judged = self._sample.judge(judge, self._ledgers) if judge else None

        requests, chains = self._requests.report(), self._requests.chains()
        allowed_rate = counts["allowed"] / max(1, counts["endings"])
        shown = [name for name, found in (("requests", requests), ("chains", chains)) if found]
        is_cached = bool(cache or counts["cache_hits"])
        offered = replace(self._options, trigger="tool", chain=False, tool_name=SIGNAL_NAME)
        signal = counts["signal_tokens"] = sizes.schema_tokens(offered)
        chain = counts["chain_tokens"] = sizes.schema_tokens(replace(offered, chain=True))
        books = []
        for ledger in self._ledgers[: 1 + is_cached]:  # The verdict rests on the last.
            ledger.logged_schemas = self._requests.schema_tokens() if requests else 0
            books.append(ledger.costs(signal, chain, allowed_rate, shown))
        costs, bill = books[0], "the cached bill" if is_cached else "the bill"

        advice = self._finder.advice(ledger.bare, self._options.follow)
        is_seldom = counts["bare_parallel"] < _SELDOM_PARALLEL * counts["bare_rounds"]
        adviser = verdict.Adviser(ledger, advice, bill)
        said = other = adviser.predicted(self._options, parallel=self._parallel and not is_seldom)
        if requests:
            said = adviser.observed(self._requests, requests, books[-1])
        is_better = other.net_saving >= max(0, said.net_saving) + verdict.WORTHWHILE
        # Each of the report's whole numbers is counted under its own name.
        totals = {f.name: counts[f.name] for f in fields(AuditReport) if f.type is int}
        return AuditReport(
            **dict[str, Any](vars(costs), **totals),
            cached=books[1] if is_cached else None,
            parallel_share=counts["parallel_rounds"] / max(1, counts["rounds"]),
            allowed_rate=allowed_rate,
            answers={kind: self._answers[kind] for kind in KINDS},
            unsafe=dict(self._unsafe.most_common()),
            ending_tools=[
                EndingTool(name, endings, self._ledgers[0].ending_costs[name] / costs.bill)
                for name, endings in self._tool_endings.most_common(_TOP_TOOLS)
            ],
            requests=requests,
            judge=judged,
            verdict=said,
            prices=self._pricing.report(),
            assumed_tools=self._requests.assumed_tools(),
            mid_turn_calls=self._mid_turn,
            chains=chains,
            shadow_answers=self._shadow_answers,
            assumptions=[*self._assumptions(), *self._requests.assumptions()],
            declines=sorted(self._requests.declines.values(), key=lambda found: -found.times),
            follow_rules=advice.rules,
            follow_ups=dict(+self._requests.follow_ups),
            alternative=other if is_better else None,
        )

    def _assumptions(self) -> Iterator[str]:
        if self._are_given:
            yield f"Judged with your options: {as_code(self._options)}."
        else:
            yield (
                "Judged with the default options: any tool may end a turn, and failure is guessed "
                "from the text of a result. Give your middleware to judge with yours."
            )
        if self._options.decide:
            yield "Your `decide` needs a running agent, so it was not called: no veto is counted."
        if rebuilt := sum(answer.rebuilt for answer in self._shadow_answers):
            yield f"Rebuilt {rebuilt:,} of the shadowed answers, whose text the log lacks."

    def _prices(self, conversation: Conversation, calls: Sequence[Call]) -> list[Prices]:
        """Price each call by its own model, or else by the nearest one that is named."""
        logged = [call.message.response_metadata for call in calls]
        named = [(m.get("model_name"), m.get("model_provider")) for m in logged]
        nearest = next((p for p in [(conversation.model, None), *named] if p[0]), (None, None))
        prices = []
        for call, (name, provider) in zip(calls, named, strict=True):
            nearest = (name, provider) if name else nearest
            prices.append(
                self._pricing.of(
                    nearest[0], nearest[1] or conversation.provider, call.message.usage_metadata
                )
            )
        return prices

    def _count(self, call: Call, *, has_schemas: bool) -> None:
        counts, ending = self._counts, call.ending
        counts["assumed_returns"] += call.assumed and call.returned
        counts["endings"] += ending is not None
        counts["allowed"] += bool(ending and ending.ways)
        counts["bare_rounds"] += bool(call.tools)
        counts["bare_parallel"] += len(call.tools) > 1
        if not (tokens := call.billed):
            return
        counts["model_calls"] += 1
        counts["rounds"] += bool(call.tools or call.writes_chain)
        counts["parallel_rounds"] += len(call.tools) > 1 and not call.writes_chain
        counts["cache_hits"] += bool(tokens.cached or tokens.written)
        counts["counted_calls"] += not tokens.logged
        counts["calls_without_schemas"] += not (tokens.logged or has_schemas)
        if call.step:
            self._mid_turn[call.step.kind] += 1
        if not ending:
            return
        counts["final_calls"] += 1
        self._tool_endings.update(ending.tools)
        if ending.unsafe:
            self._unsafe[ending.unsafe] += 1
        else:
            self._answers[ending.kind] += 1
            self._sample.offer(call)
