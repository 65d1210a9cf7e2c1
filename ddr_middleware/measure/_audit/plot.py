"""Draw an audit: where the money goes, and what direct returns would save."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ddr_middleware.measure._audit.report import AuditReport, Costs
from ddr_middleware.measure._figures import BLUE, GREEN, GREY, ORANGE, SKY, new_figure, plain, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PURPOSES = {
    "tool_calls": "Calls that\nuse tools",
    "final_calls": "Final calls",
    "other_answers": "Answers with\nno tool",
    "checks": "Checks",
}
_TOOLS_SHOWN = 6
_LEGEND: dict[str, Any] = {"framealpha": 1, "edgecolor": "white"}


def plot_audit(report: AuditReport) -> Figure:
    """Draw the bill, the tools that end turns, the net saving and the break-even curve.

    Args:
        report: What `audit` returned.

    Returns:
        A Matplotlib figure with four panels.

    Raises:
        ImportError: If Matplotlib is not installed.

    Example:
        ```python
        plot_audit(audit(conversations, model="gpt-6.2-sol")).savefig("audit.png")
        ```
    """
    figure = new_figure(11, 7.5)
    (spend, tools), (savings, curve) = figure.subplots(2, 2, gridspec_kw={"hspace": 0.08})
    bill = f"{report.bill:,.2f}" if report.bill >= 1 else f"{report.bill:.2g}"
    figure.suptitle(
        f"{report.model_calls:,} model calls cost {bill} USD uncached; "
        f"final calls are {report.final_share:.0%} of that",
        fontweight="bold",
    )
    bills: list[tuple[str, Costs, str]] = [("uncached", report, GREEN)]
    if report.cached:
        bills.append(("cached", report.cached, ORANGE))
    _spend(spend, report)
    _tools(tools, report)
    _savings(savings, bills)
    _curve(curve, bills, report.allowed_rate)
    return figure


def _spend(axes: Axes, report: AuditReport) -> None:
    shown = [purpose for purpose in _PURPOSES if purpose != "checks" or report.checks]
    labels = [_PURPOSES[purpose] for purpose in shown]
    inputs, outputs = (
        [100 * report.spend[purpose][side] for purpose in shown] for side in ("input", "output")
    )
    totals = [read + written for read, written in zip(inputs, outputs, strict=True)]
    axes.barh(labels, inputs, color=BLUE, label="input tokens")
    bars = axes.barh(labels, outputs, left=inputs, color=SKY, label="output tokens")
    axes.bar_label(bars, [f"{total:.1f}%" for total in totals], padding=3)
    axes.set(title="Where the money goes", xlabel="Share of the uncached bill (%)")
    axes.set(xlim=(0, max(totals) * 1.15), ylim=(len(shown) - 0.4, -1.1))
    axes.legend(loc="upper left", ncols=2, **_LEGEND)
    tidy(axes)


def _tools(axes: Axes, report: AuditReport) -> None:
    tools = report.ending_tools[:_TOOLS_SHOWN]
    axes.set(title="Tools that end a turn (× how often)")
    if not tools:
        axes.text(0.5, 0.5, "No final calls", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    bars = axes.barh(range(len(tools)), [100 * tool.share for tool in tools], color=GREY)
    axes.bar_label(bars, [f"{tool.final_calls:,}×" for tool in tools], padding=3)
    axes.set_yticks(range(len(tools)), [plain(tool.name, 28) for tool in tools])
    axes.set(xlabel="Their final calls' share of the uncached bill (%)")
    axes.set_ylim(max(len(tools), 3) - 0.4, -0.6)
    axes.margins(x=0.15)
    tidy(axes)


def _savings(axes: Axes, bills: list[tuple[str, Costs, str]]) -> None:
    height = 0.8 / len(bills)
    for row, (name, costs, colour) in enumerate(bills):
        shares = {k.title(): 100 * v for k, v in vars(costs.net_saving).items() if v is not None}
        places = [place + (row - (len(bills) - 1) / 2) * height for place in range(len(shares))]
        bars = axes.barh(places, list(shares.values()), height, color=colour, label=name)
        axes.bar_label(
            bars, [f"{share:+.1f}%".replace("-", "−") for share in shares.values()], padding=3
        )
    axes.set_yticks(range(len(shares)), list(shares))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(title="Net saving", ylim=(len(shares) - 0.4, -1.1))
    axes.set_xlabel("Share of the bill (%), estimated for the signal alone")
    axes.use_sticky_edges = False
    axes.margins(x=0.25)
    axes.legend(loc="upper right", ncols=2, **_LEGEND)
    tidy(axes)


def _curve(axes: Axes, bills: list[tuple[str, Costs, str]], allowed_rate: float) -> None:
    rates = (0, allowed_rate)
    for (name, costs, colour), style in zip(bills, ("-", "--"), strict=False):
        even = costs.break_even_rate
        axes.plot(
            [100 * rate for rate in rates],
            [100 * costs.net_saving_at(rate) for rate in rates],
            style,
            color=colour,
            linewidth=2,
            label=f"{name}: "
            + ("never breaks even" if even is None else f"breaks even at {even:.0%}"),
        )
        if even is not None:
            axes.plot(100 * even, 0, "o", color=colour)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(title="Break-even", xlim=(0, 100), ylabel="Net saving (% of the bill)")
    axes.set_xlabel("Final calls returned directly (%)")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.3 * (high - low))  # Room for the legend.
    axes.legend(loc="upper left", **_LEGEND)
    tidy(axes, grid="y")
