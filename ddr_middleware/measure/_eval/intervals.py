"""95% confidence intervals on paired differences.

The unit is the task. Repeats of one task are not independent, so callers average them first:
they sharpen each difference, and never pass for more tasks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

_SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}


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


def t_quantile(freedom: int) -> float:
    """The 97.5th percentile of Student's t, by the Cornish-Fisher expansion."""
    z = NormalDist().inv_cdf(0.975)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return _SMALL_T.get(freedom) or math.fsum(term / freedom**n for n, term in enumerate(terms))
