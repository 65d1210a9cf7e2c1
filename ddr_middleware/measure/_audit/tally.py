"""Add up conversations one at a time, keeping only a few numbers of each call."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.bill import Cache, total
from ddr_middleware.measure._audit.checks import ASSUMPTION, Check, as_check
from ddr_middleware.measure._audit.costs import costs, priced
from ddr_middleware.measure._audit.judge import ChatModel, Sample
from ddr_middleware.measure._audit.observed import Offer, Outcomes
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.reader import Entry, Reader
from ddr_middleware.measure._audit.report import AuditReport, EndingTool, ShadowAnswer, ToolChecks
from ddr_middleware.measure._audit.restore import PRESUMED, makes_calls
from ddr_middleware.measure._audit.rewrite import Scale, rewritten
from ddr_middleware.measure._audit.rules import Advice
from ddr_middleware.measure._audit.shadow import shadow_answers
from ddr_middleware.measure._audit.sizes import schema_tokens
from ddr_middleware.measure._audit.transcript import Paid, Transcript
from ddr_middleware.measure._audit.verdict import WORTHWHILE, Adviser
from ddr_middleware.measure._audit.words import KINDS, is_lookup
from ddr_middleware.measure._logs import Conversation, LogError

_MIN_CACHED_TOKENS = 1024  # Few providers cache a shorter prompt.
_TOP_TOOLS = 10
_SELDOM_PARALLEL = 0.05


class Tally:
    """The totals of an audit so far."""

    def __init__(
        self,
        pricing: Pricing,
        options: core.Options,
        sample: int,
        *,
        are_given: bool,
        parallel: bool,
    ) -> None:
        self._pricing, self._options, self._sample = pricing, options, Sample(sample)
        self._are_given, self._parallel = are_given, parallel
        self._offer, self._outcomes = Offer(options, are_given=are_given), Outcomes()
        self._memories = defaultdict[str, core.Memory](core.Memory)
        self._check_runs: list[Check] = []
        self._transcripts, self._pairs = list[Transcript](), list[ShadowAnswer]()
        self._read_only = set(options.read_only)
        self._counts, self._unsafe = Counter[str](), Counter[str]()

    def add(self, conversation: Conversation) -> None:
        if check := as_check(conversation, self._pricing):
            self._check_runs.append(check)
            return
        counts, messages = self._counts, conversation.messages
        counts["conversations"] += 1
        counts["repeated_conversations"] += conversation.repeats
        counts["unknown_items"] += conversation.unknown_items
        has_usage = any(getattr(message, "usage_metadata", None) for message in messages)
        blocks = (b for m in messages if isinstance(m.content, list) for b in m.content)
        kinds = (block["type"] for block in blocks if isinstance(block, dict) and not has_usage)
        counts["uncounted_blocks"] += sum(kind != "text" for kind in kinds)

        reader = Reader(conversation, self._options, self._pricing)
        entries = list(reader.entries(self._memories, parallel=self._parallel))
        tools = reader.tools
        is_offered = self._offer.add_schemas(tools, has_chains=reader.options.chain)
        self._pairs += shadow_answers(entries, counts["conversations"], self._options.tool_name)
        for entry in entries:
            self._offer.add(entry)
            self._outcomes.add(entry, reader.options)
            counts["assumed_returns"] += entry.message.id == PRESUMED
        paid = [call for entry in entries for call in self._paid(entry, has_schemas=bool(tools))]
        calls = [call for entry in entries for call in entry.bare]
        checks = [check for entry in entries for check in entry.checks]
        self._transcripts.append(
            Transcript(paid, checks, calls, reader.prefix, reader.hints, is_offered or has_usage)
        )
        called = {result.tool for call in calls for result in call.results}
        described = dict.fromkeys(called, "") | {n: t["description"] for n, t in tools.items()}
        self._read_only.update(name for name in called if is_lookup(name, described[name]))

    def _paid(self, entry: Entry, *, has_schemas: bool) -> Iterator[Paid]:
        counts, request, message = self._counts, entry.request, entry.message
        skip = entry.bare[0].skip if entry.bare else None
        if not request:
            return
        made = [c for c in message.tool_calls if c["name"] != self._options.tool_name]
        counts["model_calls"] += 1
        counts["rounds"] += bool(made or message.invalid_tool_calls)
        counts["parallel_rounds"] += len(made) + len(message.invalid_tool_calls) > 1
        counts["cache_hits"] += bool(request.usage and request.usage.cached + request.usage.written)
        counts["long_prompts"] += request.input >= _MIN_CACHED_TOKENS
        counts["counted_calls"] += not request.usage
        counts["calls_without_schemas"] += not (request.usage or has_schemas)
        if makes_calls(message) or not skip:
            counts[f"mid_turn_{skip and skip.kind}"] += 1
            yield Paid(request, "tool_calls" if makes_calls(message) else "other_answers")
            return
        counts["final_calls"] += 1
        if skip.unsafe:
            self._unsafe[skip.unsafe] += 1
        else:
            counts[skip.kind] += 1
            self._sample.offer(skip, entry)
        yield Paid(request, "final_calls", skip.tools, core.SHADOW_KEY in message.response_metadata)

    def report(self, *, cache: bool, judge: ChatModel | None, typed: dict[str, Any]) -> AuditReport:
        counts, offer, outcomes = self._counts, self._offer, self._outcomes
        requests, chains = outcomes.requests(offer), outcomes.chains() if offer.has_chains else None
        self._charge_checks_once()
        schemas = offer.schema_tokens() if requests else 0
        cached: list[Cache] = ["logged"] if counts["cache_hits"] else ["assumed"] if cache else []
        if cached == ["assumed"] and not counts["long_prompts"]:
            cached = ["none"]
        scales = [self._scale(way, schemas) for way in ("none", *cached)]
        judged = self._sample.judge(judge) if judge else None

        signal = replace(self._options, trigger="tool", chain=False, tool_name=core.SIGNAL_NAME)
        counts["signal_tokens"] = schema_tokens(signal)
        counts["chain_tokens"] = schema_tokens(replace(signal, chain=True))
        calls = [call for transcript in self._transcripts for call in transcript.calls]
        endings = [call.skip for call in calls if call.skip and not call.skip.useless]
        allowed_rate = sum(bool(ending.ways) for ending in endings) / max(1, len(endings))
        bills = [costs(scale, signal, allowed_rate, (requests, chains)) for scale in scales]

        scale = scales[-1]
        adviser = Adviser(scale, Advice(scale, self._read_only), typed)
        rounds = [len(call.results) > 1 for call in calls if call.results]
        is_seldom = sum(rounds) < _SELDOM_PARALLEL * len(rounds)
        best, set_up = adviser.predicted(self._options, parallel=self._parallel and not is_seldom)
        verdict, pairs = best, sorted(self._pairs, key=lambda pair: -pair.difference)
        if requests:
            verdict = adviser.observed(offer.options(), scale.observed(), outcomes, pairs)
        if tools := ", ".join(adviser.advice.displaced):
            note = f"After {tools}, your own rule stays, so the one that was found is not counted."
            verdict = replace(verdict, text=f"{verdict.text} {note}")
        is_better = best.net_saving >= max(0, verdict.net_saving) + WORTHWHILE
        assumed = _by_tool(c for t in scale.transcripts for c in rewritten(t.calls, set_up, 0)[1])
        # Each of the report's whole numbers is counted under its own name.
        totals = {f.name: counts[f.name] for f in fields(AuditReport) if f.type is int}
        return AuditReport(
            **dict[str, Any](vars(bills[0]), **totals),
            cached=bills[-1] if cached else None,
            parallel_share=counts["parallel_rounds"] / max(1, counts["rounds"]),
            allowed_rate=allowed_rate,
            answers={kind: counts[kind] for kind in KINDS},
            unsafe=dict(self._unsafe.most_common()),
            ending_tools=_ending_tools(scales[0], bills[0].bill),
            requests=requests,
            judge=judged,
            verdict=verdict,
            prices=self._pricing.report(),
            assumed_tools=offer.assumed_tools(),
            mid_turn_calls={k: counts[f"mid_turn_{k}"] for k in ("ahead", "read", "unsafe")},
            chains=chains,
            shadow_answers=pairs,
            assumptions=[*self._assumptions(scale.cache, bool(requests)), *outcomes.assumptions()],
            declines=sorted(outcomes.declines.values(), key=lambda found: -found.times),
            follow_rules=adviser.advice.listed,
            follow_ups=dict(+outcomes.follow_ups),
            alternative=best if is_better else None,
            checks=_by_tool(check for t in self._transcripts for check in t.checks),
            assumed_checks=assumed,
        )

    def _charge_checks_once(self) -> None:
        """Markers and model runs record the same checks, so the fuller record counts."""
        logged = self._transcripts
        marked = sum(len(check.results) for transcript in logged for check in transcript.checks)
        if marked >= sum(len(check.results) for check in self._check_runs):
            return
        agents = next((call.request.tiers for t in logged for call in t.paid), ())
        runs = [Check(r._replace(tiers=r.tiers or agents), found) for r, found in self._check_runs]
        self._transcripts = [*(t._replace(checks=()) for t in logged), Transcript(checks=runs)]

    def _scale(self, cache: Cache, schemas: float) -> Scale:
        if not self._counts["conversations"]:
            raise LogError("there is no conversation to audit")
        if not self._counts["model_calls"]:
            raise LogError("no conversation has an assistant message, so there is no bill to audit")
        if not any(transcript.calls for transcript in self._transcripts):
            raise LogError(
                "every model call is only the signal or a chain that did not run, so an agent "
                "without the middleware has no bill to compare: log whole conversations"
            )
        scale = Scale(self._transcripts, cache, schemas)
        if not 0 < scale.bare < math.inf:
            raise ValueError("the bill is zero or infinite, so it has no shares: check the prices")
        return scale

    def _assumptions(self, cache: Cache, has_ours: bool) -> Iterator[str]:
        whose = "your" if self._are_given else "the default"
        advice = "" if self._are_given else " Give your middleware to judge with yours."
        yield f"Judged with {whose} options.{advice}"
        if self._options.checker is not False:
            yield ASSUMPTION
        if self._options.decide:
            yield "Your `decide` needs a running agent, so it was not called: no veto is counted."
        if has_ours and not self._offer.has_schemas:
            yield (
                "The log has none of the middleware's schemas. Where its calls do not show what "
                f"the model was offered, {whose} options are assumed."
            )
        if cache == "assumed":
            yield (
                "The log shows no prompt cache. The cached figures assume a busy agent, whose "
                "system prompt, tools and last request are always cached."
            )
        if any(answer.rebuilt for answer in self._pairs):
            yield f"Our shadowed answers are worked out from the thread, with {whose} formatters."


def _ending_tools(scale: Scale, bill: float) -> list[EndingTool]:
    endings, shares = Counter[str](), dict[str, float]()
    for call, usd in priced(scale):
        endings.update(call.ends)
        for tool in call.ends:
            shares[tool] = shares.get(tool, 0) + sum(usd) / len(call.ends) / bill
    return [EndingTool(tool, n, shares[tool]) for tool, n in endings.most_common(_TOP_TOOLS)]


def _by_tool(checks: Iterable[Check]) -> list[ToolChecks]:
    """A request that covers several results is shared evenly among them."""
    found: dict[str, ToolChecks] = {}
    for check in checks:
        for tool, was_refused in check.results:
            row = found.setdefault(tool, ToolChecks(tool))
            row.checks += 1
            row.cost += total([check.request]) / len(check.results)
            row.refused += was_refused
    return sorted(found.values(), key=lambda row: -row.cost)
