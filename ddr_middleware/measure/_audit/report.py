"""What an audit found. The fields are those of the JSON report, which is a stored format."""

from dataclasses import asdict, dataclass, field
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class NetSaving:
    """Savings after the signal's costs, as fractions of the bill. A loss is negative.

    The first three are for the signal with the options as given, and without follow-ups. So the
    verdict, which may change the options, can save more than the ceiling.

    Attributes:
        floor: The model never asks.
        estimate: It asks whenever its answer could have been written ahead.
        ceiling: The best of those two, of skipping every final call that the safety rules allow,
            and of skipping only those that need no check.
        observed: It asks as it did in the log. `None` unless the log shows the middleware.
    """

    floor: float
    estimate: float
    ceiling: float
    observed: float | None


@dataclass(frozen=True)
class Costs:
    """The bill and the savings, with or without prompt caching.

    Attributes:
        bill: What the model calls and checks cost, in USD.
        spend: The shares of `tool_calls`, `final_calls`, `other_answers` and `checks`, each
            split into `input` and `output`.
        final_share: The share of the final calls.
        signal_cost: The share that the signal's schema adds, on every model call.
        net_saving: The floor, estimate and ceiling.
        break_even_rate: The fraction of final calls that must return directly to pay for the
            signal, or `None` if the safety rules allow too few.
        saving_per_rate: The slope of `net_saving_at`.
        chain_cost: Like `signal_cost`, for the signal together with `chain=True`.
        chain_saving: Like `net_saving`, for both. Its floor pays for wrong steps too.
    """

    bill: float
    spend: dict[str, dict[str, float]]
    final_share: float
    signal_cost: float
    net_saving: NetSaving
    break_even_rate: float | None
    saving_per_rate: float
    chain_cost: float
    chain_saving: NetSaving

    def net_saving_at(self, rate: float) -> float:
        """The net saving if this fraction of the final calls returned directly."""
        return self.net_saving.floor + rate * self.saving_per_rate


@dataclass(frozen=True)
class EndingTool:
    """A tool, the final calls that followed it, and their share of the uncached bill."""

    name: str
    final_calls: int
    share: float


@dataclass(frozen=True)
class Requests:
    """What became of the model's requests, in a log that was made with the middleware."""

    asked: int
    alone: int
    returned: int
    shadowed: int
    went_on: int
    declined: dict[str, int]


@dataclass(frozen=True)
class Chains:
    """What became of the model's chains, in a log that was made with `chain=True`."""

    written: int
    steps: int
    calls_saved: int
    stopped: dict[str, int]


@dataclass(frozen=True)
class ShadowAnswer:
    """An answer that shadow mode held back, beside the one that the user got.

    Attributes:
        conversation: Its number in the log, from 1.
        model_said: The answer that ended the turn, or `None` if the log has none.
        went_on: The tools that the model called next, which a return would have cut off.
        tools: The tools of the round that it answers.
        rebuilt: Whether the log lacks `would_say`, so that the audit worked it out.
        difference: From 0 for the same words to 1. From a half up, the two seem to disagree.
    """

    conversation: int
    question: str
    would_say: str | None
    model_said: str | None
    went_on: list[str]
    rebuilt: bool
    tools: list[str] = field(default_factory=list, compare=False)
    difference: float = field(default=0, compare=False)


@dataclass
class Decline:
    """How often a tool's rounds went to the model for one reason, and one of its results."""

    tool: str
    reason: str
    example: str
    times: int = 0


@dataclass
class ToolChecks:
    """How many of a tool's results were checked, the uncached USD, and how many got a "no"."""

    tool: str
    checks: int = 0
    cost: float = 0
    refused: int = 0


@dataclass(frozen=True)
class FollowRule:
    """A lookup that followed `held` of the `results` of the tool `after` that had its fields."""

    after: str
    tool: str
    args: dict[str, Any]
    held: int
    results: int
    unused_tokens: int
    advised: bool


@dataclass(frozen=True)
class Judged:
    """How a model's classification of a sample went."""

    sample: int
    failed: int
    unclear: int
    answers: dict[str, int]
    agreement_with_rule: float


@dataclass(frozen=True)
class Verdict:
    """Whether it pays, in plain words, and what to paste if it does.

    Attributes:
        configuration: The middleware, as one Python expression.
        code: The same as a block to paste, with its imports and functions.
        held_out_saving: The saving if each half of the log has the other half's `follow` rules.
    """

    pays: bool
    net_saving: float
    configuration: str | None
    text: str
    code: str | None = None
    held_out_saving: float | None = None


@dataclass(frozen=True)
class AuditReport(Costs):
    """The result of `audit`. The inherited costs are uncached; `cached` has the others.

    Example:
        ```python
        report = audit(conversations, model="gpt-6.2-sol", cache=True)
        if report.verdict.pays:
            print(f"{report.verdict.net_saving:.0%}", report.verdict.code, sep="\\n")
        ```

    Attributes:
        verdict: Whether it pays, by how much, and the code to paste. It is about the cached bill
            if there is one.
        alternative: A set-up that would save more than the one in the log, if any.
        cached: The costs and savings with prompt caching, or `None` if that was not reported.
        checks: The checks in the log, by tool.
        assumed_checks: The checks that the advised set-up would need, by tool.
        follow_rules: The follow-up rules that were found, advised or not.
        shadow_answers: A shadow log's pairs of answers, with those that differ most first.
        assumptions: What the log did not show. `docs/audit.md` lists the other fields.
    """

    cached: Costs | None
    conversations: int
    model_calls: int
    final_calls: int
    rounds: int
    parallel_rounds: int
    parallel_share: float
    allowed_rate: float
    answers: dict[str, int]
    unsafe: dict[str, int]
    ending_tools: list[EndingTool]
    requests: Requests | None
    judge: Judged | None
    verdict: Verdict
    prices: dict[str, dict[str, float]]
    signal_tokens: int
    counted_calls: int
    calls_without_schemas: int
    uncounted_blocks: int
    repeated_conversations: int
    assumed_returns: int = 0
    assumed_tools: list[str] = field(default_factory=list)
    chain_tokens: int = 0
    mid_turn_calls: dict[str, int] = field(default_factory=dict)
    chains: Chains | None = None
    shadow_answers: list[ShadowAnswer] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    unknown_items: int = 0
    declines: list[Decline] = field(default_factory=list)
    follow_rules: list[FollowRule] = field(default_factory=list)
    follow_ups: dict[str, int] = field(default_factory=dict)
    alternative: Verdict | None = None
    checks: list[ToolChecks] = field(default_factory=list)
    assumed_checks: list[ToolChecks] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The report in the format of `ddr audit --json`."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}
