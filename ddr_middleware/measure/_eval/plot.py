"""Draw each arm's difference from the baseline, one panel for each measure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ddr_middleware.measure._eval.arms import ARMS, BASELINE
from ddr_middleware.measure._eval.report import MEASURES, EvalReport
from ddr_middleware.measure._figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    VERMILION,
    new_figure,
    plain,
    tidy,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLES = {
    "static": (ORANGE, "s"),
    "tool": (BLUE, "o"),
    "argument": (GREEN, "D"),
    "chain": (VERMILION, "^"),
}


def plot_eval(report: EvalReport) -> Figure:
    """Draw each arm's paired differences from no middleware, with their 95% intervals."""
    arms = [arm for arm in report.arms if arm != BASELINE]
    figure = new_figure(11, 7.5)
    figure.suptitle(
        f"{plain(report.model, 60)}: each arm minus the agent with no middleware\n"
        f"Tasks: {report.tasks}. Repeats: {report.repeat}. "
        "Bars are 95% confidence intervals on the paired differences."
    )
    figure.get_layout_engine().set(hspace=0.08, wspace=0.05)  # type: ignore[union-attr, call-arg]
    panels = figure.subplots(3, 3, sharey=True)
    for axes, name in zip(panels.flat, MEASURES, strict=True):
        _panel(axes, name, arms, report)
    return figure


def _panel(axes: Axes, name: str, arms: list[str], report: EvalReport) -> None:
    measure = MEASURES[name]
    scale = measure.scale
    tidy(axes)
    axes.set_title(f"{measure.label} ({measure.better} is better)", loc="left", fontsize=11)
    axes.set_xlabel(f"Difference, {'percentage points' if measure.is_rate else measure.unit}")
    axes.set_yticks(range(len(arms)), [ARMS[arm] for arm in arms])
    axes.set_ylim(max(len(arms), 1) - 0.5, -0.7)
    found = {arm: report.arms[arm].differences[name] for arm in arms}
    if not any(found.values()):
        axes.set_xticks([])
        axes.text(0.5, 0.5, "not measured", ha="center", va="center", transform=axes.transAxes)
        return
    axes.axvline(0, color=GREY, linewidth=1)
    axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0.15)
    for row, (arm, difference) in enumerate(found.items()):
        if difference is None:
            continue
        colour, marker = _STYLES[arm]
        mean = difference.mean * scale
        if difference.low is not None and difference.high is not None:
            axes.hlines(row, difference.low * scale, difference.high * scale, colour, linewidth=2)
        axes.plot(mean, row, marker=marker, color=colour)
        axes.annotate(
            measure.spell(difference.mean, signed=True).replace("-", "−"),
            (mean, row),
            xytext=(0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=9,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
        )
