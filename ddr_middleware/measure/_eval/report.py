"""What an evaluation found. The fields are those of the JSON report, which is a stored format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, NamedTuple

from ddr_middleware.measure._eval.arms import BASELINE
from ddr_middleware.measure._eval.intervals import Difference, of_amounts, of_counts
from ddr_middleware.measure._eval.task import EvalTask
from ddr_middleware.measure._eval.trial import Trial
from ddr_middleware.measure._prices import Prices, Tiers, for_prompt

FORMAT_VERSION = 1

# For each measure, each task's mean over its repeats.
_ByTask = dict[str, dict[str, float]]


class Measure(NamedTuple):
    """How a measure is shown: as its mean per task times `scale`, in `unit`."""

    label: str
    unit: str = "per task"
    decimals: int = 0
    scale: int = 1
    better: str = "lower"

    def spell(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return "n/a"
        shown = round(value * self.scale, self.decimals)
        return f"{shown:{'+' if signed and shown else ''}z,.{self.decimals}f}"


MEASURES = {
    "success": Measure("Success", "%", decimals=1, scale=100, better="higher"),
    "wrong_returns": Measure("Wrong returns", "%", decimals=1, scale=100),
    "missed_returns": Measure("Missed returns", "%", decimals=1, scale=100),
    "exact": Measure("Byte-exact answers", "%", decimals=1, scale=100, better="higher"),
    "model_calls": Measure("Model calls", decimals=2),
    "input_tokens": Measure("Input tokens"),
    "output_tokens": Measure("Output tokens"),
    "cost": Measure("Cost", "USD per 1,000 tasks", decimals=2, scale=1000),
    "seconds": Measure("Time", "seconds per task", decimals=2),
    "agent_calls": Measure("Agent's own calls", decimals=2),
    "checks": Measure("Checks", decimals=2),
    "check_tokens": Measure("Tokens in checks"),
}


@dataclass(frozen=True)
class ArmReport:
    """One arm's results. Runs that ended in an error count towards no measure.

    Attributes:
        runs: The runs that finished, rightly or wrongly.
        means: Each measure's mean per task, or `None` if nothing measured it.
        differences: Each measure's paired difference from the baseline, which has none.
        success_by_kind: The rate of success for each kind of task.
        missed_reasons: How many runs missed a return, by the reason's code, commonest first.
            The baseline cannot return, and so has none.
    """

    runs: int
    provider_errors: int
    agent_errors: int
    means: dict[str, float | None]
    differences: dict[str, Difference | None]
    success_by_kind: dict[str, float | None]
    missed_reasons: dict[str, int]


@dataclass(frozen=True)
class EvalReport:
    """The result of `evaluate`.

    Example:
        ```python
        report.arms["tool"].means["success"]  # 0.95
        report.arms["tool"].differences["cost"].mean  # USD per task, against no middleware
        ```

    Attributes:
        prices: USD per million tokens of a short prompt, or `None` if they are unknown.
        arms: By name: `none` (the baseline), `static`, `tool`, `argument` and `chain`.
        resumed: How many runs were read from the results file.
        results_file: Where finished runs are kept, if anywhere.
        trials: Every run, with its answer and what was wrong with it.
    """

    model: str
    tasks: int
    repeat: int
    prices: Prices | None
    arms: dict[str, ArmReport]
    resumed: int
    results_file: str | None
    trials: list[Trial]

    def to_dict(self) -> dict[str, Any]:
        """The report as `ddr eval --json` prints it."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def compare(
    arms: Sequence[str], tasks: Sequence[EvalTask], trials: Sequence[Trial], tiers: Tiers
) -> dict[str, ArmReport]:
    """Sum up each arm, and set it against the baseline."""
    kinds: dict[str, list[str]] = {}
    for task in tasks:
        kinds.setdefault(task.kind, []).append(task.id)
    baseline = _by_task((trial for trial in trials if trial.arm == BASELINE), tiers)
    reports = {}
    for arm in arms:
        own = [trial for trial in trials if trial.arm == arm]
        values = _by_task(own, tiers)
        success = values["success"]
        reports[arm] = ArmReport(
            runs=sum(trial.outcome is not None for trial in own),
            provider_errors=sum(trial.error_source == "provider" for trial in own),
            agent_errors=sum(trial.error_source == "agent" for trial in own),
            means={name: _mean(list(by_task.values())) for name, by_task in values.items()},
            differences={
                name: _difference(name, values, baseline) for name in values if arm != BASELINE
            },
            success_by_kind={
                kind: _mean([success[task] for task in ids if task in success])
                for kind, ids in kinds.items()
            },
            missed_reasons={} if arm == BASELINE else _missed_reasons(own),
        )
    return reports


def _missed_reasons(trials: Iterable[Trial]) -> dict[str, int]:
    missed = (t.outcome for t in trials if t.outcome and t.outcome.missed_return)
    return dict(Counter(each.missed_reason or "not_recorded" for each in missed).most_common())


def _by_task(trials: Iterable[Trial], tiers: Tiers) -> _ByTask:
    seen: dict[str, dict[str, list[float]]] = {name: {} for name in MEASURES}
    for trial in trials:
        for name, value in _values(trial, tiers).items():
            if value is not None:
                seen[name].setdefault(trial.task, []).append(value)
    return {name: {task: fmean(v) for task, v in tasks.items()} for name, tasks in seen.items()}


def _values(trial: Trial, tiers: Tiers) -> dict[str, float | None]:
    outcome, used, checked = trial.outcome, trial.usage, trial.check_usage
    if outcome is None:
        return {}
    return {
        "success": outcome.success,
        "wrong_returns": outcome.wrong_return,
        "missed_returns": outcome.missed_return,
        "exact": outcome.exact,
        "model_calls": trial.model_calls,
        "input_tokens": used.input if used else None,
        "output_tokens": used.output if used else None,
        "cost": _cost(trial, tiers),
        "seconds": trial.seconds,
        "agent_calls": trial.model_calls - trial.checks,
        "checks": trial.checks,
        "check_tokens": checked.input + checked.output if checked else None,
    }


def _cost(trial: Trial, tiers: Tiers) -> float | None:
    if not (tiers and trial.usage):
        return None
    if trial.call_usage:
        return sum(for_prompt(tiers, used.input).bill(used) for used in trial.call_usage)
    # Where only the sum was saved, the average prompt decides the rate.
    return for_prompt(tiers, trial.usage.input / max(1, trial.model_calls)).bill(trial.usage)


def _difference(name: str, arm: _ByTask, baseline: _ByTask) -> Difference | None:
    before = baseline[name]
    paired = [value - before[task] for task, value in arm[name].items() if task in before]
    if not paired:
        return None
    if MEASURES[name].unit == "%":
        return of_counts(paired, bound=1.0)
    is_count = name in ("model_calls", "agent_calls", "checks")
    return of_counts(paired) if is_count else of_amounts(paired)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
