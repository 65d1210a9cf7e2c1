"""What the model is sent of the conversation. The stored thread is never changed.

A message's form depends only on its own round, so each request extends the one before it.
Prompt caches need that, and new Claude models refuse a request whose earlier part changed.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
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
    is_direct_return,
)

# Below this a note saves little, and the real answer is a better example for the model.
SHORT_ANSWER = 400

_REASONING = "reasoning_content"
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


def marker_keys(messages: Sequence[AnyMessage]) -> set[str]:
    # This reads the whole history on every model call, so it runs no Python for each message.
    return set().union(*filter(None, map(attrgetter("response_metadata"), messages)))


def for_model(
    messages: list[AnyMessage],
    stored: Sequence[AnyMessage],
    marks: Mapping[str, object],
    keys: Collection[str],
    options: Options,
) -> list[AnyMessage]:
    """The messages to send: the same list, if nothing of ours is in it.

    Args:
        messages: The request's messages.
        stored: The state's.
        marks: What the model's next message is about to record.
        keys: The `marker_keys` of the request's messages.
        options: The developer's options.
    """
    if ANSWER_KEY in keys:
        messages = _with_reasoning(messages)
        if options.history == "once":
            messages = _with_repeats_noted(messages, options)
    if FOLLOW_KEY in keys:
        messages = with_follow_ups(messages)
    if options.chain:
        messages = Folder(options, stored, marks).folded(messages)
    is_unsaid = UNSAID_KEY in keys or UNSAID_KEY in marks
    return with_unsaid_notes(messages, marks) if is_unsaid else messages


def with_returns_omitted(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Put notes in the place of earlier direct returns, and of the results that they showed."""
    sent = messages.copy()
    for index, call_ids in _answers(messages):
        sent[index] = messages[index].model_copy(update={"content": OMITTED_ANSWER})
        for result in _unread_results(messages, index, call_ids):
            sent[result] = _upstream.with_content(messages[result], OMITTED_RESULT)
    return sent


def _with_repeats_noted(messages: list[AnyMessage], options: Options) -> list[AnyMessage]:
    sent = messages.copy()
    for index, call_ids in _answers(messages):
        if len(content := messages[index].content) > SHORT_ANSWER:
            unread = _unread_results(messages, index, call_ids)
            is_copy = len(unread) == 1 and messages[unread[0]].content == content
            if is_copy or _repeats(messages, index, call_ids, options):
                sent[index] = messages[index].model_copy(update={"content": REPEATED_ANSWER})
    return sent


def _with_reasoning(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Pad our answers for DeepSeek and Kimi, which refuse a thinking turn's message with none.

    Strict servers refuse the field itself, so it is sent only where the model's own message has it.
    """
    if _REASONING not in set().union(*filter(None, map(attrgetter("additional_kwargs"), messages))):
        return messages
    sent, has_thought = messages.copy(), False
    for index, message in enumerate(messages):
        if is_direct_return(message) and has_thought:
            padded = {_REASONING: " ", **message.additional_kwargs}
            sent[index] = message.model_copy(update={"additional_kwargs": padded})
        has_thought = message.type != "human" and (
            has_thought or _REASONING in message.additional_kwargs
        )
    return sent


def _answers(messages: Sequence[AnyMessage]) -> Iterator[tuple[int, Collection[str]]]:
    """The position of each direct return, and the ids of the calls that it answered."""
    for index, message in enumerate(messages):
        if ANSWER_KEY in message.response_metadata and is_direct_return(message):
            yield index, message.response_metadata[ANSWER_KEY].get("tool_call_ids") or ()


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
