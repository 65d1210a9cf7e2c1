"""Draws agent runs as timelines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages

from ddr_middleware.measure._figures import BLUE, GREEN, GREY, ORANGE, SKY, VERMILION, new_figure
from ddr_middleware.measure._trace_events import Event, Kind, read_events
from ddr_middleware.measure._trace_text import FONTS, fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Run = Iterable[MessageLikeRepresentation] | Mapping[str, Any]

# Each kind's colour, its marker, and its name in the counts. Colour is never the only sign.
_STYLES: dict[Kind, tuple[str, str, str]] = {
    "message": (GREY, "o", ""),
    "model": (BLUE, "s", "model call"),
    "check": (SKY, "P", "check"),
    "tool": (ORANGE, "D", "tool call"),
    "failure": (VERMILION, "X", "failure"),
    "step": (GREEN, ">", "chain step"),
    "follow": (GREEN, "v", "follow-up level"),
    "direct": (GREEN, "*", "direct return"),
    "gap": (GREY, "", ""),
}
_MAX_EVENTS = 40
_MAX_CALLS = 6

# The axes count characters across and lines down. These are their sizes in inches.
_COLUMN, _LINE = 0.078, 0.17
_MARGIN = 9  # The columns to the left of a box, for its step and its marker.


def plot_trace(runs: _Run | Mapping[str, _Run], /) -> Figure:
    """Draw a run as a timeline of model calls and tool calls, or several runs side by side.

    It reads any agent's messages, and marks failures, checks, direct returns, steps and
    follow-ups. Messages are in order, not to scale, and parallel calls share a row. Long texts
    are cut, and the middle of a run of over 40 messages is only counted: pass a slice to see it.
    A character that matplotlib's `monospace` and `sans-serif` fonts both lack is drawn escaped.

    Example:
        ```python
        plot_trace(agent.invoke(question)).savefig("run.png")
        plot_trace({"Before": before, "After": after})
        ```

    Args:
        runs: A list of messages, an agent's state, or a dict from titles to either.

    Returns:
        A matplotlib figure, which a notebook shows as it is.

    Raises:
        ValueError: If there is no run, or a run is empty or is not made of messages.
        ImportError: Without the `measure` extra.
    """
    titled = _titled(runs)
    columns = max(35, 102 // len(titled) - _MARGIN - 3)
    titles = [fit(title, columns * 9 // 11, 2) for title, _ in titled]
    traces = [read_events(messages) for _, messages in titled]
    tallies = [_tally(events, columns) for events in traces]
    figure = new_figure(1, 1)
    figure.set_layout_engine("none")
    share = 1 / len(traces)
    panels = [figure.add_axes((index * share, 0, share, 1)) for index in range(len(traces))]
    tally_top = -max(map(len, tallies)) - 0.4
    bottom = 0.0
    for axes, title, tally, events in zip(panels, titles, tallies, traces, strict=True):
        _write(axes, 0, tally_top, "\n".join(title), size=11, weight="bold", va="bottom")
        for number, line in enumerate(tally):
            _write(axes, 0, tally_top + number + 0.6, line)
        bottom = max(bottom, _draw(axes, _folded(events, columns), columns))
    top = tally_top - 1.25 * max(map(len, titles)) - 0.5
    for axes in panels:
        axes.set(xlim=(-_MARGIN, columns + 3), ylim=(bottom + 0.5, top))
    width = len(panels) * (_MARGIN + columns + 3) * _COLUMN
    figure.set_size_inches(width, (bottom + 0.5 - top) * _LINE)
    return figure


def _titled(runs: object) -> list[tuple[str, list[BaseMessage]]]:
    if not isinstance(runs, Mapping) or "messages" in runs or not runs:
        return [("", _messages(runs, "the run"))]
    return [(str(title), _messages(run, f"the run {title!r}")) for title, run in runs.items()]


def _messages(run: object, name: str) -> list[BaseMessage]:
    given = run.get("messages") if isinstance(run, Mapping) else run
    if isinstance(given, str | bytes | BaseMessage) or not isinstance(given, Iterable):
        raise ValueError(
            f"{name} must be a list of messages, or a state with 'messages'; got {run!r:.80}"
        )
    try:
        messages = convert_to_messages(given)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise ValueError(f"{name} holds something that is not a message: {error}") from error
    if not messages:
        raise ValueError(f"{name} has no messages")
    return messages


def _tally(events: Sequence[Event], columns: int) -> list[str]:
    """Count the events, in lines such as "2 model calls, 1 tool call"."""
    counts = Counter(event.kind for event in events)
    counts["tool"] += counts["failure"]
    text = ", ".join(
        f"{counts[kind]:,} {noun}{'' if counts[kind] == 1 else 's'}".replace(" ", "_")
        for kind, (_, _, noun) in _STYLES.items()
        if noun and (counts[kind] or kind == "model")
    )
    return [line.replace("_", " ") for line in fit(text, columns, len(_STYLES))]


def _folded(events: list[Event], columns: int) -> list[Event]:
    """Replace the middle of a long run by one event that counts what it held."""
    if len(events) <= _MAX_EVENTS:
        return events
    kept = _MAX_EVENTS // 2 - 1
    middle = events[kept:-kept]
    counted = "\n".join(_tally(middle, columns))
    gap = Event(None, "gap", f"{len(middle):,} messages left out", counted)
    return [*events[:kept], gap, *events[-kept:]]


def _lines(event: Event, columns: int) -> list[str]:
    calls = list(event.calls)
    if len(calls) > _MAX_CALLS:
        calls[_MAX_CALLS - 1 :] = [f"and {len(calls) - _MAX_CALLS + 1:,} more calls"]
    lines = fit(event.text, columns, 4)
    for call in calls:
        first, *rest = fit(call, columns - 2, 2)
        lines += [f"→ {first}", *(f"  {line}" for line in rest)]
    return (fit(event.heading, columns, 1) or ["Message"]) + (lines or ["(empty)"])


def _draw(axes: Axes, events: Sequence[Event], columns: int) -> float:
    """Draw a box for each event, and return where the last one ends. Those of one step touch."""
    steps: dict[int | None, float] = {}
    bottom = 0.0
    for event in events:
        colour, marker, _ = _STYLES[event.kind]
        lines = _lines(event, columns)
        top = bottom if event.step in steps else bottom + 0.6
        bottom, first_line = top + len(lines) + 0.7, top + 0.85
        steps.setdefault(event.step, first_line)
        width, size = (2, 15) if event.kind == "direct" else (0.6, 8)
        box: dict[str, Any] = {"facecolor": (colour, 0.14), "edgecolor": colour, "linewidth": width}
        axes.fill_between([0, columns + 2], top, bottom, **box)
        axes.plot(-2, first_line, marker=marker, color=colour, markersize=size)
        for number, line in enumerate(lines):
            _write(axes, 1, first_line + number, line, weight="normal" if number else "bold")
    steps.pop(None, None)
    axes.set_xticks([])
    axes.set_yticks(list(steps.values()), list(map(str, steps)))
    axes.tick_params(length=0, pad=9, labelsize=9)
    axes.set_ylabel("Step", size=9, rotation=0, va="center")
    axes.yaxis.set_label_coords(-4.5, -0.7, transform=axes.transData)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set(color=GREY, zorder=1, position=("data", -2))
    axes.spines["left"].set_bounds(min(steps.values()), max(steps.values()))
    return bottom


def _write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    style = {"size": 9, "va": "center_baseline", "clip_on": True, **style}
    axes.text(x, y, text, family=FONTS, parse_math=False, usetex=False, **style)
