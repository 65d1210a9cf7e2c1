"""Keeps a thread in an order that providers accept.

A tool may add a message after its result, such as an image. With a call of ours beside it, that
message stands between two results.
"""

from langchain_core.messages import AIMessage, AnyMessage

from ddr_middleware import _upstream
from ddr_middleware._delivery.feature import Outgoing
from ddr_middleware._options import Options
from ddr_middleware._stored import is_made

_RECENT = 100  # In messages. Older ones were put in order for an earlier request.


def put_results_first(request: Outgoing, options: Options) -> None:
    if messages := _mended(request.messages, options):
        request.messages = messages
        if thread := _mended(_upstream.graph_thread(), options):
            request.thread = thread
            _upstream.replace_thread(thread)


def _mended(messages: list[AnyMessage], options: Options) -> list[AnyMessage]:
    """The messages in order, or none if there is nothing to mend."""
    start = max(len(messages) - _RECENT, 0)
    for index in reversed(range(start, len(messages))):
        if (message := messages[index]).type == "ai" and message.tool_calls:
            return _sorted_after(index, messages) if _has_ours(message, options) else []
    # A summary may cut at the added message, and so take our call away from its result.
    if start or not _upstream.opens_with_summary(messages):
        return []
    kept = [m for m in messages if not (m.type == "tool" and options.is_ours(m.name))]
    return kept if len(kept) < len(messages) else []


def _has_ours(message: AIMessage, options: Options) -> bool:
    return is_made(message) or any(options.is_ours(call["name"]) for call in message.tool_calls)


def _sorted_after(index: int, messages: list[AnyMessage]) -> list[AnyMessage]:
    following = messages[index + 1 :]
    ordered = sorted(following, key=lambda message: message.type != "tool")
    return [] if ordered == following else [*messages[: index + 1], *ordered]
