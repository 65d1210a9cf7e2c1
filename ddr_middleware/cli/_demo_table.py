"""The demo's closing table, worked out from the events of its runs."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ddr_middleware.cli._terminal import table
from ddr_middleware.measure._trace_events import Event

_Run = Sequence[Event]

SECONDS_PER_CALL = 0.5
TOKENS_PER_SECOND = 50


def comparison(runs: Mapping[str, tuple[_Run, _Run]], *, timed: bool) -> str:
    """Compare each request's run without the middleware and its run with it."""
    header = ["Without -> with", "Model calls", *["Seconds"] * timed]
    header += ["Input tokens", "Output tokens", "Net tokens"]
    rows = [[label, *_row(bare, ours, timed)] for label, (bare, ours) in runs.items()]
    before, after = (Counter(e.kind for pair in runs.values() for e in pair[i]) for i in (0, 1))
    saved = before["model"] - after["model"] - after["check"]
    return (
        f"{table(header, rows)}\n\nModel calls saved: {saved} of {before['model']}. "
        f"The agent made {after['model']}, and the middleware {after['check']} to check results."
    )


def _row(bare: _Run, ours: _Run, timed: bool) -> list[str]:
    paid = [[event for event in run if event.kind in ("model", "check")] for run in (bare, ours)]
    checks = sum(event.kind == "check" for event in ours)
    cells = [f"{len(paid[0])} -> {len(paid[1]) - checks}" + f" + {checks} check" * bool(checks)]
    if not all(event.usage for run in paid for event in run):
        return [*cells, *["not reported"] * (3 + timed)]
    read = [sum(event.usage["input_tokens"] for event in run if event.usage) for run in paid]
    written = [sum(event.usage["output_tokens"] for event in run if event.usage) for run in paid]
    if timed:
        seconds = (len(paid[i]) * SECONDS_PER_CALL + written[i] / TOKENS_PER_SECOND for i in (0, 1))
        cells.append("{:.1f} -> {:.1f}".format(*seconds))
    net = read[1] + written[1] - read[0] - written[0]
    verdict = "lost" if net > 0 else "saved"
    # A real model may simply take another path, which is not to the middleware's credit.
    if net <= 0 and not any(event.kind in ("direct", "step", "follow") for event in ours):
        verdict = "fewer, with no direct return"
    return [*cells, *(f"{a:,} -> {b:,}" for a, b in (read, written)), f"{abs(net):,} {verdict}"]
