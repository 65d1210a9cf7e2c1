"""Draw agent runs as timelines."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages

from ddr_middleware.measure._figures import BLUE, GREEN, GREY, ORANGE, VERMILION, new_figure
from ddr_middleware.measure._trace_events import Event, Kind, folded, read_events, tally
from ddr_middleware.measure._trace_text import FONTS, fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Run = Iterable[MessageLikeRepresentation] | Mapping[str, Any]

# Colour is never the only sign: each kind has its own marker and heading too.
_STYLES: dict[Kind, tuple[str, str]] = {
    "message": (GREY, "o"),
    "model": (BLUE, "s"),
    "tool": (ORANGE, "D"),
    "failure": (VERMILION, "X"),
    "step": (GREEN, ">"),
    "follow": (GREEN, "v"),
    "direct": (GREEN, "*"),
    "gap": (GREY, ""),
}
_FONT_SIZE = 9
_TITLE_SIZE = 11
_MAX_TEXT_LINES = 4

# Lengths are in inches, which are also the data units of both axes.
_FIGURE_WIDTH = 8.0
_MIN_PANEL_WIDTH = 3.6
_AXIS_WIDTH = 0.55
_COLUMN = 0.078
_LINE = 0.17
_PAD = 0.06
_GAP = 0.1
_INDENT = 0.16


@dataclass(frozen=True)
class _Box:
    event: Event
    lines: list[str]
    top: float

    @property
    def bottom(self) -> float:
        return self.top + len(self.lines) * _LINE + 2 * _PAD


def plot_trace(runs: _Run | Mapping[str, _Run], /) -> Figure:
    """Draw a run as a timeline of model calls and tool calls, or several runs side by side.

    It reads any agent's messages, and marks failures, direct returns, steps and follow-ups.
    Messages are in order, not to scale, and parallel calls share a row. Long texts are cut, and
    the middle of a run of over 40
    messages is only counted: pass a slice to see it. A character that matplotlib's `monospace`
    and `sans-serif` fonts both lack is drawn as its escape.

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
    traces = [(title, read_events(messages)) for title, messages in _titled(runs)]
    panel = max(_MIN_PANEL_WIDTH, _FIGURE_WIDTH / len(traces))
    width = panel - _AXIS_WIDTH - _GAP
    columns = int((width - _INDENT - 2 * _PAD) / _COLUMN)
    titles = [fit(title, columns * _FONT_SIZE // _TITLE_SIZE, 2) for title, _ in traces]
    tallies = [tally(events, columns) for _, events in traces]
    stacks = [_stack(folded(events, columns), columns) for _, events in traces]

    tally_height = max(map(len, tallies)) * _LINE + _PAD
    header = max(map(len, titles)) * _LINE * _TITLE_SIZE / _FONT_SIZE + tally_height + _GAP
    body = max(boxes[-1].bottom for boxes in stacks) + _PAD
    total_width, total_height = panel * len(traces), header + body + _PAD
    figure = new_figure(total_width, total_height)
    figure.set_layout_engine("none")
    for index, boxes in enumerate(stacks):
        left = (index * panel + _AXIS_WIDTH) / total_width
        axes = figure.add_axes(
            (left, _PAD / total_height, width / total_width, body / total_height)
        )
        axes.set(xlim=(0, width), ylim=(body, 0))
        title = "\n".join(titles[index])
        _write(axes, _INDENT, -tally_height, title, size=_TITLE_SIZE, weight="bold", va="bottom")
        for number, line in enumerate(tallies[index], start=1):
            _write(axes, _INDENT, number * _LINE - tally_height - _PAD, line)
        _draw_axis(axes, boxes)
        for box in boxes:
            _draw_box(axes, box, width)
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


def _stack(events: Sequence[Event], columns: int) -> list[_Box]:
    """Place the boxes from the top down. Those of one step touch."""
    boxes: list[_Box] = []
    for event in events:
        lines = fit(event.text, columns, _MAX_TEXT_LINES)
        for call in event.calls:
            first, *rest = fit(call, columns - 2, 2)
            lines += [f"→ {first}", *(f"  {line}" for line in rest)]
        top = _PAD
        if boxes:
            top = boxes[-1].bottom + (0 if boxes[-1].event.step == event.step else _GAP)
        heading = fit(event.heading, columns, 1) or ["Message"]
        boxes.append(_Box(event, heading + (lines or ["(empty)"]), top))
    return boxes


def _draw_axis(axes: Axes, boxes: Sequence[_Box]) -> None:
    firsts = [next(same) for step, same in groupby(boxes, lambda box: box.event.step) if step]
    axes.set_xticks([])
    axes.set_yticks([_middle(box, 0) for box in firsts], [str(box.event.step) for box in firsts])
    axes.tick_params(length=0, pad=9, labelsize=_FONT_SIZE)
    axes.set_ylabel("Step", size=_FONT_SIZE, rotation=0, va="center")
    axes.yaxis.set_label_coords(-_INDENT, -_LINE * 0.7, transform=axes.transData)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set(color=GREY, zorder=1)
    axes.spines["left"].set_bounds(_middle(boxes[0], 0), _middle(boxes[-1], 0))


def _draw_box(axes: Axes, box: _Box, width: float) -> None:
    colour, marker = _STYLES[box.event.kind]
    is_direct = box.event.kind == "direct"
    axes.fill_between(
        [_INDENT, width],
        box.top,
        box.bottom,
        facecolor=(colour, 0.14),
        edgecolor=colour,
        linewidth=2 if is_direct else 0.6,
        linestyle="--" if box.event.kind == "gap" else "-",
        clip_on=False,
    )
    size = 15 if is_direct else 8
    axes.plot(0, _middle(box, 0), marker=marker, color=colour, markersize=size, clip_on=False)
    for number, line in enumerate(box.lines):
        weight = "normal" if number else "bold"
        _write(axes, _INDENT + _PAD, _middle(box, number), line, weight=weight, clip_on=True)


def _middle(box: _Box, line: int) -> float:
    return box.top + _PAD + (line + 0.5) * _LINE


def _write(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    style = {"size": _FONT_SIZE, "va": "center_baseline", **style}
    axes.text(x, y, text, family=FONTS, parse_math=False, usetex=False, **style)
