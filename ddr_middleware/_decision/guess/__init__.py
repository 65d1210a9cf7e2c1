"""Guess whether a tool's output reports a failure: strictly, or only on a plain sign."""

from collections.abc import Collection, Iterator

from langchain_core.messages import ToolMessage

from ddr_middleware._data.text import READ_LIMIT
from ddr_middleware._decision.guess import _hidden, _shown
from ddr_middleware._decision.guess._prose import as_done
from ddr_middleware._decision.guess._syntax import Node, cleaned, from_object

_MEDIA = ("image", "image_url", "audio", "video", "file")
_SHOWN_TEXT_LIMIT = 12_000
_SHOWN_BLOCK_LIMIT = 20


def looks_failed(message: ToolMessage) -> bool:
    """Guess whether a tool result shows any sign that its job is not wholly done.

    This is the strict check, for a result that nobody will read. Besides errors and refusals, it
    flags what is unfinished, partial, simulated or without effect, a status that it does not know
    to mean "done", and an output too large to read.

    It is a heuristic. For a tool whose failure must never be missed, raise an exception, or state
    what success is with the middleware's `succeeded`.

    Args:
        message: The result to judge. Its content is a string or a list of blocks.

    Returns:
        True if the status is `"error"` or the content leaves doubt.
    """
    return fails_hidden(message)


def fails_hidden(message: ToolMessage, shown: Collection[tuple[str, ...]] = ()) -> bool:
    """Judge a result that the user will not see, apart from the fields at the `shown` paths."""
    try:
        parts = list(_parts(message))
        if message.status == "error" or sum(map(_size, parts)) > READ_LIMIT:
            return True
        reader = _hidden.Reader(message.name or "", shown)
        return _plainly_fails(parts) or any(
            reader.fails(cleaned(p) if isinstance(p, str) else p) for p in parts
        )
    except RecursionError:
        return True


def fails_shown(message: ToolMessage) -> bool:
    """Judge a result that the user or the model reads whole, by its two ends."""
    try:
        return message.status == "error" or _plainly_fails(list(_parts(message)))
    except RecursionError:
        return True


def _plainly_fails(parts: list[str | Node]) -> bool:
    half = _SHOWN_BLOCK_LIMIT // 2
    ends = parts if len(parts) <= _SHOWN_BLOCK_LIMIT else parts[:half] + parts[-half:]
    return any(
        _shown.fails(cleaned(p, _SHOWN_TEXT_LIMIT) if isinstance(p, str) else p) for p in ends
    )


def _parts(message: ToolMessage) -> Iterator[str | Node]:
    for block in [message.content] if isinstance(message.content, str) else message.content:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind not in _MEDIA:
            text = block.get("text") if isinstance(block, dict) and kind == "text" else block
            part = from_object(text, set())
            is_short = isinstance(part, str) and len(part) <= _SHOWN_TEXT_LIMIT
            yield as_done(str(part), message.name or "") if is_short else part


def _size(part: str | Node) -> int:
    if isinstance(part, str):
        return len(part)
    return sum(1 + len(key) + _size(value) for key, value in part.fields)
