"""What the model is sent of the conversation. The stored thread is never changed.

A message's form depends only on its own round, so each request extends the one before it.
Prompt caches need that, and new Claude models refuse a request whose earlier part changed.
"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._decision.outcomes import Answer
from ddr_middleware._offer.folding import Folder, with_unsaid_notes
from ddr_middleware._offer.follow_ups import with_follow_ups
from ddr_middleware._offer.history_0_1 import refilled
from ddr_middleware._options import Options
from ddr_middleware._results.text import SEPARATOR, text_of
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._round.messages import read_round
from ddr_middleware._stored import (
    ANSWER_KEY,
    FOLLOW_KEY,
    OMITTED_ANSWER,
    OMITTED_RESULT,
    REPEATED_ANSWER,
    REPEATS_KEY,
    STEP_KEY,
    UNSAID_KEY,
)

# Below this a note saves little, and the real answer is a better example for the model.
SHORT_ANSWER = 400

_PIECE = 1 << 16  # Of text, encoded at a time, so that a huge output is not copied.


def repeats_marker(answer: Answer, round_: RoundFacts) -> dict[str, int | None]:
    """Decide once, when answering, whether later requests may hold a note in the answer's place.

    The marker is a checksum of the answer and the results that it repeats, since either may be
    edited later. It is `None` for a long answer that says something new.
    """
    if len(answer.text) <= SHORT_ANSWER:
        return {}
    quoted = len(answer.text) - sum(map(len, round_.replies))
    if quoted <= SHORT_ANSWER or answer.is_formatted:
        return {REPEATS_KEY: None}
    messages = round_.latest.conversation
    return {REPEATS_KEY: _checksum(answer.text, messages, len(messages), answer.call_ids)}


def for_model(
    messages: list[AnyMessage],
    stored: Sequence[AnyMessage],
    marks: Mapping[str, object],
    options: Options,
) -> list[AnyMessage]:
    """Give the messages to send: the same list, if nothing of ours is in it.

    Args:
        messages: The request's messages.
        stored: The state's.
        marks: What the model's next message is about to record.
        options: The developer's options.
    """
    # This reads the whole history on every model call, so it runs no Python for each message.
    keys = set(marks).union(*filter(None, map(attrgetter("response_metadata"), messages)))
    if ANSWER_KEY in keys and options.history != "keep":
        messages = _with_notes(messages, options)
    if FOLLOW_KEY in keys:
        messages = with_follow_ups(messages)
    if options.chain:
        messages = Folder(options, stored, marks).folded(messages)
    return with_unsaid_notes(messages, marks) if UNSAID_KEY in keys else messages


def _with_notes(messages: list[AnyMessage], options: Options) -> list[AnyMessage]:
    """Put notes in the place of earlier direct returns."""
    sent, omit = messages.copy(), options.history == "omit"
    for index, answer in enumerate(messages):
        if ANSWER_KEY not in answer.response_metadata:
            continue
        content, marker = answer.content, answer.response_metadata[ANSWER_KEY]
        if not (omit or len(content) > SHORT_ANSWER) or answer.type != "ai":
            continue
        if not isinstance(marker, dict):
            continue
        call_ids = marker.get("tool_call_ids") or ()
        unread = _unread_results(messages, index, call_ids)
        if omit:
            sent[index] = answer.model_copy(update={"content": OMITTED_ANSWER})
            for result in unread:
                sent[result] = _upstream.with_content(messages[result], OMITTED_RESULT)
        elif (len(unread) == 1 and messages[unread[0]].content == content) or _repeats(
            messages, index, call_ids, options
        ):
            sent[index] = answer.model_copy(update={"content": REPEATED_ANSWER})
    return sent


def _unread_results(messages: list[AnyMessage], end: int, ids: Collection[str]) -> list[int]:
    """Find the answered results with no model's message after them.

    By position, since some providers use the same call ids in every turn.
    """
    found = []
    while end:
        end -= 1
        message = messages[end]
        if message.type == "tool":
            if message.tool_call_id in ids:
                found.append(end)
        elif message.type == "ai" and STEP_KEY not in message.response_metadata:
            break
    return found


def _repeats(
    messages: list[AnyMessage], index: int, call_ids: Collection[str], options: Options
) -> bool:
    """Tell whether an answer only repeats results that are still in the request."""
    answer = messages[index]
    if not isinstance(answer.content, str):
        return False
    if REPEATS_KEY in answer.response_metadata:
        checksum = answer.response_metadata[REPEATS_KEY]
        return checksum is not None and checksum == _checksum(
            answer.content, messages, index, call_ids
        )

    round_ = read_round(messages, options, end=index)
    if round_ is None:
        return False
    outputs = {
        r.number: text_of(r.result) or "" for r in round_.records if r.call["id"] in call_ids
    }
    if answer.content == SEPARATOR.join(outputs.values()):
        return True
    quoted = len(answer.content) - sum(map(len, round_.replies))
    return quoted > SHORT_ANSWER and answer.content == refilled(round_.replies, outputs)


def _checksum(answer: str, messages: Sequence[BaseMessage], end: int, ids: Collection[str]) -> int:
    """Sum up an answer, and its results among the calls that lead up to it."""
    texts = [answer]
    for index in range(end - 1, -1, -1):
        message = messages[index]
        if isinstance(message, ToolMessage):
            if message.tool_call_id in ids:
                texts.append(text_of(message) or "")
        elif not (isinstance(message, AIMessage) and message.tool_calls):
            break
    checksum = 0
    for text in texts:
        for start in range(0, len(text), _PIECE):
            checksum = zlib.crc32(text[start : start + _PIECE].encode(errors="replace"), checksum)
    return checksum
