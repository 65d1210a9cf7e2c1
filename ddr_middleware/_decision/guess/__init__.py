"""Guess whether a tool's output reports a failure: strictly, or only on a plain sign."""

import json
from collections.abc import Collection, Iterator
from itertools import islice

from langchain_core.messages import ToolMessage

from ddr_middleware._decision.arguments import Asked
from ddr_middleware._decision.guess import _hidden, _shown
from ddr_middleware._decision.guess._syntax import scan
from ddr_middleware._results.fields import walk
from ddr_middleware._results.text import READ_LIMIT
from ddr_middleware._upstream import mcp_structured_content

_MEDIA = ("image", "image_url", "audio", "video", "file")
_SHOWN_BLOCKS = 10  # at each end


def looks_failed(message: ToolMessage) -> bool:
    """Guess whether a tool result shows any sign that its job is not wholly done.

    This is the strict check, for a result that nobody will read. Besides errors and refusals, it
    flags what is unfinished, partial, simulated or without effect, a status that it does not know
    to mean "done", and an output that it cannot read.

    It is a heuristic. For a tool whose failure must never be missed, raise an exception, or state
    what success is with the middleware's `succeeded`.

    Args:
        message: The result to judge. Its content is a string or a list of blocks.

    Returns:
        True if the status is `"error"` or the content leaves doubt.
    """
    return fails_hidden(message, Asked(message.name, {}))


def fails_hidden(
    message: ToolMessage, asked: Asked, shown: Collection[tuple[str, ...]] = ()
) -> bool:
    """Judge a result that the user will not see, apart from the fields at the `shown` paths."""
    texts = list(_texts(message))
    if message.status == "error" or sum(map(len, texts)) > READ_LIMIT:
        return True
    reader = _hidden.Reader(asked, shown)
    return any(
        (len(texts) <= 2 and asked.is_contradicted_by(output.data, shown))  # More make a list.
        or _shown.fails(output, asked)
        or reader.fails(output)
        for output in map(scan, dict.fromkeys(texts))
    )


def fails_shown(message: ToolMessage, asked: Asked | None = None) -> bool:
    """Judge a result that the user or the model reads whole."""
    texts = list(_texts(message))
    del texts[_SHOWN_BLOCKS:-_SHOWN_BLOCKS]
    asked = asked or Asked(message.name, {})
    return message.status == "error" or any(_shown.fails(scan(text), asked) for text in texts)


def _texts(message: ToolMessage) -> Iterator[str]:
    """Give each block but media as a text, and then MCP's structured content."""
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str):
            yield block
        elif block.get("type") == "text":
            yield str(block.get("text"))
        elif block.get("type") not in _MEDIA:
            strings = (value for _, value in islice(walk(block), 1000) if isinstance(value, str))
            yield next((text for text in strings if len(text) > READ_LIMIT), None) or repr(block)
    if (content := mcp_structured_content(message)) is not None:
        yield content if isinstance(content, str) else json.dumps(content, default=repr)
