from math import comb

import pytest

from ddr_middleware.measure._eval.intervals import of_amounts, of_counts, t_quantile


@pytest.mark.parametrize(
    ("freedom", "published"),
    [(1, 12.706), (5, 2.571), (10, 2.228), (30, 2.042), (1000, 1.962), (10**5, 1.960)],
)
def test_t_matches_the_tables(freedom, published):
    assert t_quantile(freedom) == pytest.approx(published, abs=0.001)


def test_amounts_get_students_interval():
    # Student's own data, on hours of sleep.
    found = of_amounts([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert (found.mean, found.low, found.high) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-3)


def test_one_task_gives_no_interval_on_an_amount():
    assert of_amounts([3.0]).low is None


def test_no_event_is_not_certainty():
    assert of_counts([0] * 50).high == pytest.approx(3 / 50, abs=0.006)  # The rule of three.
    assert of_counts([0] * 10).high > 0.2


@pytest.mark.parametrize("tasks", [1, 3, 50])
def test_a_rate_stays_within_its_bounds(tasks):
    found = of_counts([1] * tasks, bound=1)
    assert -1 <= found.low < found.mean == found.high == 1


@pytest.mark.parametrize("tasks", [8, 20, 50])
def test_coverage_of_one_sided_events(tasks):
    """Wrong returns only ever go one way, which is the hardest case. The sum is exact."""
    intervals = [of_counts([1] * k + [0] * (tasks - k), bound=1) for k in range(tasks + 1)]
    coverages = [
        sum(
            comb(tasks, k) * rate**k * (1 - rate) ** (tasks - k)
            for k, interval in enumerate(intervals)
            if interval.low <= rate <= interval.high
        )
        for rate in (percent / 100 for percent in range(1, 100))
    ]
    assert min(coverages) > 0.93
    assert 0.95 < sum(coverages) / len(coverages) < 0.995
