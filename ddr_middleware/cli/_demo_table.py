"""The demo's closing table, worked out from the messages of its runs."""

from collections.abc import Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata

from ddr_middleware import is_direct_return
from ddr_middleware._stored import is_made
from ddr_middleware.cli._terminal import table

_Run = Sequence[BaseMessage]

_SECONDS_PER_CALL = 0.5
_TOKENS_PER_SECOND = 50
SIMULATED_SPEED = (
    f"Time is simulated:\n{_SECONDS_PER_CALL} s for each model call, "
    f"and {_TOKENS_PER_SECOND} output tokens a second."
)


def is_model_call(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and not (is_direct_return(message) or is_made(message))


def comparison(runs: Mapping[str, tuple[_Run, _Run]], *, timed: bool) -> str:
    """Compare each scene's run without the middleware and its run with it."""
    header = ["Without -> with", "Model calls", *["Seconds"] * timed]
    header += ["Input tokens", "Output tokens", "Net tokens"]
    rows = [[label, *_row(bare, ours, timed)] for label, (bare, ours) in runs.items()]
    before, after = (sum(len(_usages(pair[side])) for pair in runs.values()) for side in (0, 1))
    return f"{table(header, rows)}\n\nModel calls saved: {before - after} of {before}."


def _row(bare: _Run, ours: _Run, timed: bool) -> list[str]:
    calls = [_usages(bare), _usages(ours)]
    cells = [f"{len(calls[0])} -> {len(calls[1])}"]
    if not all(usage for run in calls for usage in run):
        return [*cells, *["not reported"] * 3]
    read = [sum(usage["input_tokens"] for usage in run if usage) for run in calls]
    written = [sum(usage["output_tokens"] for usage in run if usage) for run in calls]
    if timed:
        seconds = (
            len(run) * _SECONDS_PER_CALL + tokens / _TOKENS_PER_SECOND
            for run, tokens in zip(calls, written, strict=True)
        )
        cells.append(" -> ".join(f"{each:.1f}" for each in seconds))
    net = read[1] + written[1] - read[0] - written[0]
    verdict = "lost" if net > 0 else "saved"
    # A real model may simply take another path, which is not to the middleware's credit.
    if net <= 0 and all(is_model_call(m) for m in ours if isinstance(m, AIMessage)):
        verdict = "fewer, with no direct return"
    return [*cells, *(f"{a:,} -> {b:,}" for a, b in (read, written)), f"{abs(net):,} {verdict}"]


def _usages(run: _Run) -> list[UsageMetadata | None]:
    return [m.usage_metadata for m in run if isinstance(m, AIMessage) and is_model_call(m)]
