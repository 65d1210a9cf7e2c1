"""What an evaluation found. The fields are those of the JSON report, which is a stored format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from ddr_middleware.measure._eval.arms import BASELINE
from ddr_middleware.measure._eval.intervals import Difference, of_amounts, of_counts
from ddr_middleware.measure._eval.task import EvalTask
from ddr_middleware.measure._eval.trial import Trial
from ddr_middleware.measure._logs.values import dig
from ddr_middleware.measure._prices import Prices

FORMAT_VERSION = 1

# For each measure, each task's mean over its repeats.
_ByTask = dict[str, dict[str, float]]


class Measure(NamedTuple):
    """What is at `path` in a trial, shown as its mean per task times `scale`, in `unit`."""

    path: str
    label: str
    unit: str
    scale: int
    decimals: int
    better: str = "lower"

    @property
    def is_rate(self) -> bool:
        return self.unit == "%"

    def spell(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return "n/a"
        shown = round(value * self.scale, self.decimals)
        return f"{shown:{'+' if signed and shown else ''}z,.{self.decimals}f}"


MEASURES = {
    "success": Measure("outcome.success", "Success", "%", 100, 1, better="higher"),
    "wrong_returns": Measure("outcome.wrong_return", "Wrong returns", "%", 100, 1),
    "missed_returns": Measure("outcome.missed_return", "Missed returns", "%", 100, 1),
    "exact": Measure("outcome.exact", "Byte-exact answers", "%", 100, 1, better="higher"),
    "model_calls": Measure("model_calls", "Model calls", "per task", 1, 2),
    "input_tokens": Measure("usage.input", "Input tokens", "per task", 1, 0),
    "output_tokens": Measure("usage.output", "Output tokens", "per task", 1, 0),
    "cost": Measure("cost", "Cost", "USD per 1,000 tasks", 1000, 2),
    "seconds": Measure("seconds", "Time", "seconds per task", 1, 2),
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
    missed_reasons: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class EvalReport:
    """The result of `evaluate`.

    Attributes:
        prices: USD per million tokens, or `None` if they are unknown.
        arms: By name: `none` (the baseline), `static`, `tool`, `argument` and `chain`.
        resumed: How many runs were read from the results file.
        results_file: Where finished runs are kept, if anywhere.
        trials: Every run, with its answer and the checks that it failed.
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
        """Give the report as `ddr eval --json` prints it."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def compare(
    arms: Sequence[str], tasks: Sequence[EvalTask], trials: Sequence[Trial], prices: Prices | None
) -> dict[str, ArmReport]:
    """Sum up each arm, and set it against the baseline."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for task in tasks:
        kinds[task.kind].append(task.id)
    baseline = _by_task((trial for trial in trials if trial.arm == BASELINE), prices)
    reports = {}
    for arm in arms:
        own = [trial for trial in trials if trial.arm == arm]
        values = _by_task(own, prices)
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


def _by_task(trials: Iterable[Trial], prices: Prices | None) -> _ByTask:
    seen: dict[str, dict[str, list[float]]] = {name: {} for name in MEASURES}
    for trial in (trial for trial in trials if trial.outcome):
        fields = asdict(trial) | {"cost": prices and trial.usage and prices.bill(trial.usage)}
        for name, measure in MEASURES.items():
            if (value := dig(fields, measure.path)) is not None:
                seen[name].setdefault(trial.task, []).append(value)
    return {name: {task: fmean(v) for task, v in tasks.items()} for name, tasks in seen.items()}


def _difference(name: str, arm: _ByTask, baseline: _ByTask) -> Difference | None:
    before = baseline[name]
    paired = [value - before[task] for task, value in arm[name].items() if task in before]
    if not paired:
        return None
    if MEASURES[name].is_rate:
        return of_counts(paired, bound=1.0)
    return of_counts(paired) if name == "model_calls" else of_amounts(paired)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
