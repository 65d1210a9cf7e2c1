"""95% confidence intervals on paired differences.

The unit is the task. Repeats of one task are not independent, so callers average them first:
they sharpen each difference, and never pass for more tasks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, stdev

from mpmath import mp


@dataclass(frozen=True)
class Difference:
    """An arm's mean minus the baseline's, over the tasks that both finished.

    `low` and `high` are `None` where one task is too few for an interval.
    """

    mean: float
    low: float | None
    high: float | None
    tasks: int


def of_amounts(differences: Sequence[float]) -> Difference:
    """Student's interval, for tokens, money and time."""
    low, high = _student(differences) if len(differences) > 1 else (None, None)
    return Difference(fmean(differences), low, high, len(differences))


def of_counts(differences: Sequence[float], *, bound: float = math.inf) -> Difference:
    """An interval for events, which stays honest when few or none were seen.

    It adds one task that went each way, as Bonett and Price do for paired proportions. Without
    them, ten tasks with no wrong return would claim a rate of exactly zero.
    """
    mean = fmean(differences)
    low, high = _student([*differences, -1, 1])
    # The added tasks pull towards zero, which must not leave the mean outside.
    low, high = max(min(low, mean), -bound), min(max(high, mean), bound)
    return Difference(mean, low, high, len(differences))


def _student(values: Sequence[float]) -> tuple[float, float]:
    margin = t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


@cache
def t_quantile(freedom: int) -> float:
    """The 97.5th percentile of Student's t."""

    def beyond_five_percent(t: float) -> float:
        tails = mp.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True)
        return float(tails) - 0.05

    return float(mp.findroot(beyond_five_percent, 2, tol=1e-10))
