"""Add up conversations one at a time, keeping nothing of them but totals and shadowed answers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage

from ddr_middleware._replay import SIGNAL_NAME, Options
from ddr_middleware.measure._audit import signal, verdict
from ddr_middleware.measure._audit.calls import Call, read_calls
from ddr_middleware.measure._audit.configuration import as_code
from ddr_middleware.measure._audit.costs import charges
from ddr_middleware.measure._audit.judge import ChatModel, Sample
from ddr_middleware.measure._audit.ledger import CHAINED_SHARE, Ledger
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.report import AuditReport, EndingTool, ShadowAnswer
from ddr_middleware.measure._audit.requests import RequestCounts
from ddr_middleware.measure._audit.rule import KINDS
from ddr_middleware.measure._audit.shadow import shadow_answers
from ddr_middleware.measure._logs import Conversation, LogError
from ddr_middleware.measure._prices import Prices

_TOP_TOOLS = 10


class Tally:
    """The totals of an audit so far."""

    def __init__(
        self, pricing: Pricing, options: Options, sample_size: int, *, are_given: bool
    ) -> None:
        self._pricing = pricing
        self._options = options
        self._sample = Sample(sample_size)
        self._are_given = are_given
        offered = replace(options, trigger="tool", chain=False, tool_name=SIGNAL_NAME)
        self._signal_tokens = signal.schema_tokens(offered)
        self._chain_tokens = signal.schema_tokens(replace(offered, chain=True))
        self._uncached = Ledger(self._signal_tokens, self._chain_tokens)
        self._cached = Ledger(self._signal_tokens, self._chain_tokens)
        self._requests = RequestCounts(options, are_given=are_given)
        self._shadow_answers: list[ShadowAnswer] = []
        self._mid_turn = dict.fromkeys(("ahead", "read", "unsafe"), 0)
        self._counts: Counter[str] = Counter()
        self._answers: Counter[str] = Counter()
        self._unsafe: Counter[str] = Counter()
        self._tool_endings: Counter[str] = Counter()
        self._tool_costs: defaultdict[str, float] = defaultdict(float)

    def add(self, conversation: Conversation) -> None:
        self._counts["conversations"] += 1
        self._counts["repeated"] += conversation.repeats
        self._counts["unknown_items"] += conversation.unknown_items
        self._counts["uncounted_blocks"] += _uncounted_blocks(conversation.messages)
        calls = list(read_calls(conversation, self._options))
        priced = list(
            zip((c.tokens for c in calls), self._prices(conversation, calls), strict=True)
        )
        uncached, cached = charges(priced, cache=False), charges(priced, cache=True)

        self._shadow_answers += shadow_answers(calls, self._counts["conversations"])
        offered = self._requests.add_schemas(conversation.tools)
        asked = any(call.chain or (call.asked and call.asked.trigger) for call in calls)
        holds_schema = offered or (asked and any(call.tokens.logged for call in calls))
        for at, call in enumerate(calls):
            self._requests.add(call)
            skips = [
                ledger.add(call, charged[at], charged[max(at - 1, 0)], holds_schema=holds_schema)
                for ledger, charged in ((self._uncached, uncached), (self._cached, cached))
            ]
            self._counts["assumed"] += call.assumed and call.returned
            self._counts["endings"] += call.ending is not None
            self._counts["allowed"] += all(skips)
            if call.tokens.skipped:
                continue
            self._count(call, uncached[at].total, has_schemas=bool(conversation.tools))
            if call.ending and all(skips):
                self._sample.offer(call.ending, [skip for skip in skips if skip])

    def report(self, *, cache: bool, judge: ChatModel | None) -> AuditReport:
        counts = self._counts
        if not counts["conversations"]:
            raise LogError("there is no conversation to audit")
        if not counts["model_calls"]:
            raise LogError("no conversation has an assistant message, so there is no bill to audit")
        if not all(0 < ledger.bill < math.inf for ledger in (self._uncached, self._cached)):
            raise ValueError("the bill is zero or infinite, so it has no shares: check the prices")
        judged = self._sample.judge(judge, (self._uncached, self._cached)) if judge else None

        requests, chains = self._requests.report(), self._requests.chains()
        allowed_rate = counts["allowed"] / max(1, counts["endings"])
        parallel_share = counts["parallel_rounds"] / max(1, counts["rounds"])
        observed_schema = self._requests.schema_tokens() if requests else None
        costs = self._uncached.costs(allowed_rate, observed_schema, has_chains=bool(chains))
        cached = None
        if cache or counts["cache_hits"]:
            cached = self._cached.costs(allowed_rate, observed_schema, has_chains=bool(chains))

        saving = (cached or costs).net_saving
        bill = "the cached bill" if cached else "the bill"
        if requests and saving.observed is not None:
            options = self._requests.logged_options()
            said = verdict.observed(saving.observed, cached or costs, requests, options, bill)
        else:
            ledger = self._cached if cached else self._uncached
            said = verdict.predicted(ledger, self._options, parallel_share, bill)
        return AuditReport(
            **vars(costs),
            cached=cached,
            conversations=counts["conversations"],
            model_calls=counts["model_calls"],
            final_calls=counts["final_calls"],
            rounds=counts["rounds"],
            parallel_rounds=counts["parallel_rounds"],
            parallel_share=parallel_share,
            allowed_rate=allowed_rate,
            answers={kind: self._answers[kind] for kind in KINDS},
            unsafe=dict(self._unsafe.most_common()),
            ending_tools=[
                EndingTool(name, endings, self._tool_costs[name] / costs.bill)
                for name, endings in self._tool_endings.most_common(_TOP_TOOLS)
            ],
            requests=requests,
            judge=judged,
            verdict=said,
            prices=self._pricing.report(),
            assumed_tools=self._requests.assumed_tools(),
            signal_tokens=self._signal_tokens,
            counted_calls=counts["counted_calls"],
            calls_without_schemas=counts["calls_without_schemas"],
            uncounted_blocks=counts["uncounted_blocks"],
            unknown_items=counts["unknown_items"],
            repeated_conversations=counts["repeated"],
            assumed_returns=counts["assumed"],
            chain_tokens=self._chain_tokens,
            mid_turn_calls=self._mid_turn,
            chains=chains,
            shadow_answers=self._shadow_answers,
            assumptions=[*self._assumptions(), *self._requests.assumptions()],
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
        if any(self._mid_turn.values()):
            yield (
                f"The estimate with chains assumes that the model chains {CHAINED_SHARE:.0%} of "
                "the calls that could have been steps, and wastes a step before each call that "
                "could not. That is fitted to four public logs, and yours may differ widely."
            )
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

    def _count(self, call: Call, cost: float, *, has_schemas: bool) -> None:
        counts = self._counts
        counts["model_calls"] += 1
        counts["rounds"] += bool(call.tools or call.chain)
        counts["parallel_rounds"] += len(call.tools) > 1
        counts["cache_hits"] += bool(call.tokens.cached or call.tokens.written)
        counts["counted_calls"] += not call.tokens.logged
        counts["calls_without_schemas"] += not (call.tokens.logged or has_schemas)
        if call.as_step:
            self._mid_turn["ahead" if call.as_step.foreseeable else "read"] += 1
        elif call.round and call.tools:
            self._mid_turn["read" if call.chain else "unsafe"] += 1
        if not (ending := call.ending):
            return
        counts["final_calls"] += 1
        if ending.unsafe:
            self._unsafe[ending.unsafe] += 1
        else:
            self._answers[ending.kind] += 1
        for tool in ending.tools:
            self._tool_endings[tool] += 1
            self._tool_costs[tool] += cost / len(ending.tools)


def _uncounted_blocks(messages: Sequence[BaseMessage]) -> int:
    """Count the blocks, such as images, whose tokens neither we nor the log could count."""
    if any(getattr(message, "usage_metadata", None) for message in messages):
        return 0
    blocks = (block for m in messages if isinstance(m.content, list) for block in m.content)
    return sum(isinstance(block, dict) and block["type"] != "text" for block in blocks)
