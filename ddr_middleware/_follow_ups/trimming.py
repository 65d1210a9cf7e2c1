"""Keeps follow-ups from doing harm where a trimmer counts their messages."""

from collections.abc import Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._delivery.feature import Outgoing
from ddr_middleware._history import marker_keys, with_earlier_returns
from ddr_middleware._options import Options
from ddr_middleware._round.facts import Exchange
from ddr_middleware._round.messages import exchange_before, leading_up_to
from ddr_middleware._round.notes import run_notes
from ddr_middleware._stored import TRIMMED, follow_up_of


def mend_after_trimming(request: Outgoing, options: Options) -> None:
    """Make the request what it was without follow-ups, if they have pushed too much out of it."""
    last = exchange_before(request.messages, len(request.messages))
    unread = leading_up_to(last, options) if last else []
    if unread and follow_up_of(unread[0].message):
        # The model will make that lookup again, and following it again would never end.
        run_notes().loses_follow_ups = True
    has_question = any(message.type == "human" for message in reversed(request.messages))
    if not has_question or (run_notes().with_question and _has_cleared_what_they_follow(unread)):
        _take_back(request, options)


def _has_cleared_what_they_follow(unread: Sequence[Exchange]) -> bool:
    """Context editing keeps the last few results, and those may all be of follow-ups."""
    asked_for = (e for e in unread if not follow_up_of(e.message))
    results = (result for exchange in asked_for for result in exchange.following)
    is_followed = bool(unread and follow_up_of(unread[-1].message))
    return is_followed and any(map(_upstream.was_cleared, results))


def _take_back(request: Outgoing, options: Options) -> None:
    """The turn's follow-ups leave the thread too, so that later requests are the bare agent's."""
    notes, thread = run_notes(), request.thread
    start = _last_question(thread)
    sent_then, thread_then, said = notes.with_question or ([], thread[:start], None)
    known = {message.id for message in thread_then}
    newer = [message for message in thread if message.id not in known]
    if not (notes.levels or any(map(follow_up_of, newer))):
        return
    if said and said.id not in {message.id for message in newer}:  # It was cut from the thread.
        newer = [said, *(ToolMessage(TRIMMED, tool_call_id=c["id"]) for c in said.tool_calls)]
    # What the trimmer dropped has passed no mask, so it is held back if a mask is at work.
    texts = {message.id: message.content for message in thread_then}
    is_masked = any(
        texts.get(message.id, message.content) != message.content for message in sent_then
    )
    arrived = {message.id: message for message in request.messages}
    sent = [arrived.get(m.id) or (_held_back(m) if is_masked else m) for m in newer]
    thread = _without_follow_ups([*thread_then, *newer])
    _upstream.replace_thread(thread)
    notes.levels, notes.loses_follow_ups = 0, True
    messages = _without_follow_ups([*sent_then, *sent])
    request.thread, request.keys = thread, marker_keys(messages)
    request.messages = with_earlier_returns(messages, request.keys, options)


def _last_question(messages: Sequence[AnyMessage]) -> int:
    return next((i for i in reversed(range(len(messages))) if messages[i].type == "human"), 0)


def _held_back(message: AnyMessage) -> AnyMessage:
    return _upstream.with_content(message, TRIMMED) if message.type == "tool" else message


def _without_follow_ups(messages: list[AnyMessage]) -> list[AnyMessage]:
    """The messages, less the follow-ups since the last question."""
    start = _last_question(messages)
    kept, is_ours = messages[:start], False
    for message in messages[start:]:
        if message.type != "tool":
            is_ours = bool(follow_up_of(message))
        if not is_ours:
            kept.append(message)
    return kept
