"""Draws each arm's difference from the baseline, with one panel for each measure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ddr_middleware.measure import _figures
from ddr_middleware.measure._eval.arms import ARMS, BASELINE
from ddr_middleware.measure._eval.intervals import Difference
from ddr_middleware.measure._eval.report import MEASURES, EvalReport, Measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_eval(report: EvalReport) -> Figure:
    """Draw how each arm differs from the agent with no middleware, with 95% intervals.

    Example:
        ```python
        plot_eval(evaluate(model)).savefig("eval.png")
        ```

    Args:
        report: What `evaluate` returned.

    Returns:
        A matplotlib figure, which a notebook shows as it is.
    """
    arms = [arm for arm in report.arms if arm != BASELINE]
    figure = _figures.new_figure(11, 9.5)
    figure.suptitle(
        f"{_figures.plain(report.model, 60)}: each arm minus the agent with no middleware\n"
        f"Tasks: {report.tasks}. Repeats: {report.repeat}. "
        "Bars are 95% confidence intervals on the paired differences."
    )
    panels = figure.subplots(4, 3, sharey=True)
    for axes, (name, measure) in zip(panels.flat, MEASURES.items(), strict=True):
        _figures.tidy(axes)
        axes.set_title(f"{measure.label} ({measure.better} is better)", loc="left", fontsize=11)
        axes.set_xlabel(f"Difference, {measure.unit.replace('%', 'percentage points')}")
        axes.set_yticks(range(len(arms)), [ARMS[arm] for arm in arms])
        axes.set_ylim(max(len(arms), 1) - 0.5, -0.7)
        _draw(axes, measure, [report.arms[arm].differences[name] for arm in arms])
    return figure


def _draw(axes: Axes, measure: Measure, differences: list[Difference | None]) -> None:
    if not any(differences):
        axes.set_xticks([])
        axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
        return
    axes.axvline(0, color=_figures.GREY, linewidth=1)
    axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0.15)
    for row, found in enumerate(differences):
        if found is None:
            continue
        if found.low is not None and found.high is not None:
            axes.hlines(row, found.low * measure.scale, found.high * measure.scale, _figures.BLUE)
        axes.plot(found.mean * measure.scale, row, "o", color=_figures.BLUE)
        label = measure.spell(found.mean, signed=True).replace("-", "−")
        axes.text(found.mean * measure.scale, row - 0.2, label, ha="center", fontsize=9)
