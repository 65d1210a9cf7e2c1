"""Run tasks on a model, with and without direct returns. The names here serve `ddr eval`."""

from ddr_middleware.measure._errors import ProviderError, classify, summary
from ddr_middleware.measure._eval.api import evaluate
from ddr_middleware.measure._eval.arms import ARMS, distinct_arms
from ddr_middleware.measure._eval.grading import MISSED_REASONS
from ddr_middleware.measure._eval.intervals import Difference
from ddr_middleware.measure._eval.plot import plot_eval
from ddr_middleware.measure._eval.report import MEASURES, EvalReport, Measure

__all__ = [
    "ARMS",
    "MEASURES",
    "MISSED_REASONS",
    "Difference",
    "EvalReport",
    "Measure",
    "ProviderError",
    "classify",
    "distinct_arms",
    "evaluate",
    "plot_eval",
    "summary",
]
