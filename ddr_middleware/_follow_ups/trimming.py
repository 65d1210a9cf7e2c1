"""Takes follow-ups back where a trimmer, which counts their messages, has cut what matters more."""

import uuid
from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ddr_middleware import _stored as stored
from ddr_middleware import _upstream
from ddr_middleware._delivery.feature import Outgoing
from ddr_middleware._options import Options
from ddr_middleware._round.messages import exchange_before, leading_up_to
from ddr_middleware._round.notes import run_notes
from ddr_middleware._round.references import new_call


def mend_after_trimming(request: Outgoing, options: Options) -> None:
    """Drop the turn's follow-ups from the thread, and have the request built again without them.

    We could not build it ourselves, since what the trimmer cut has passed no mask.
    """
    notes = run_notes()
    has_question = any(message.type == "human" for message in reversed(request.messages))
    if notes.has_taken_back or (has_question and _has_what_they_follow(request, options)):
        return
    # The model may make that lookup again, and following it again would never end.
    notes.loses_follow_ups = notes.loses_follow_ups or has_question
    thread = _as_it_was(_upstream.graph_thread() or request.thread)
    start = max((n for n, message in enumerate(thread) if message.type == "human"), default=None)
    kept = [*thread[:start], *_without_follow_ups(thread[start:])]
    if start is None or len(kept) == len(thread) or _upstream.opens_with_summary(request.messages):
        return
    notes.loses_follow_ups = notes.has_taken_back = True
    call = new_call(stored.REBUILD_NAME, {})
    marker = {stored.FOLLOW_KEY: {"level": 0, "after": {call["id"]: ""}, "marks": {}}}
    detour = AIMessage("", tool_calls=[call], id=str(uuid.uuid4()), response_metadata=marker)
    update: dict[str, object] = {
        "messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept, detour],
        stored.UNCOUNTED_KEY: [stored.uncounted_name(call)],
    }
    # That round has been decided on, or its results are gone and so confirm nothing.
    if thread[-1] is not kept[-1] or kept[-1].content == stored.TRIMMED:
        update[stored.RETURNED_KEY] = next(m.id for m in reversed(kept) if m.type == "ai")
    request.detour = (detour, update)


def _has_what_they_follow(request: Outgoing, options: Options) -> bool:
    """Whether the model would read the results that the latest follow-ups came after."""
    last = exchange_before(request.thread, len(request.thread))
    unread = leading_up_to(last, options) if last else []
    if not (unread and stored.follow_up_of(unread[-1].message)):
        return True
    needed = {id_ for e in unread if not stored.follow_up_of(e.message) for id_ in e.results}
    tail = request.messages[-sum(len(exchange.following) + 1 for exchange in unread) * 2 :]
    calls = {call["id"] for m in tail if isinstance(m, AIMessage) for call in m.tool_calls}
    results = {
        m.tool_call_id for m in tail if isinstance(m, ToolMessage) and not _upstream.was_cleared(m)
    }
    return bool(needed) and needed <= calls & results


def _as_it_was(thread: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The thread, with what a trimmer has deleted from it since it last held a question."""
    if (saved := run_notes().with_question) is None:
        return list(thread)
    earlier, said = saved
    known = {message.id for message in earlier}
    newer = [message for message in thread if message.id not in known]
    if said.id not in {message.id for message in newer}:
        newer = [
            said,
            *(ToolMessage(stored.TRIMMED, tool_call_id=c["id"]) for c in said.tool_calls),
        ]
    now = {message.id: message for message in thread}  # A redaction since then holds.
    return [*(now.get(message.id, message) for message in earlier), *newer]


def _without_follow_ups(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    kept, is_ours = [], False
    for message in messages:
        if message.type != "tool":
            is_ours = bool(stored.follow_up_of(message))
        if not is_ours:
            kept.append(message)
    return kept
