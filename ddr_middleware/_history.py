"""What the model is sent of the conversation.

A message's form depends only on its own round, so each request extends the one before it.
Prompt caches need that, and new Claude models refuse a request whose earlier part changed.
"""

import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter, is_
from typing import cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.fields import as_text, field, read
from ddr_middleware._results.parts import extended
from ddr_middleware._results.placeholders import BRACES
from ddr_middleware._results.text import SEPARATOR, text_of
from ddr_middleware._round.facts import Round
from ddr_middleware._round.messages import exchange_before, previous
from ddr_middleware._round.notes import run_notes
from ddr_middleware._stored import (
    ANSWER_KEY,
    OMITTED_ANSWER,
    OMITTED_RESULT,
    REPEATED_ANSWER,
    REPEATS_KEY,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    STEP_KEY,
    UNSAID,
    UNSAID_KEY,
    is_direct_return,
)

# Below this a note saves little, and the real answer is a better example for the model.
SHORT_ANSWER = 400

_LONG_HISTORY = 500  # In messages.
_REASONING = "reasoning_content"
_PIECE = 1 << 16  # Of text, encoded at a time, so that a huge output is not copied.


def repeats_marker(
    answer: str, call_ids: Collection[str], round_: Round, is_formatted: bool
) -> dict[str, int | None]:
    """Decide once, when answering, whether later requests may hold a note in the answer's place.

    The marker is a checksum of the answer and the results that it repeats, since either may be
    edited later. It is `None` for a long answer that says something new.
    """
    if len(answer) <= SHORT_ANSWER:
        return {}
    if len(answer) - sum(map(len, round_.replies)) <= SHORT_ANSWER or is_formatted:
        return {REPEATS_KEY: None}
    messages = round_.latest.conversation
    return {REPEATS_KEY: _checksum(answer, messages, len(messages), call_ids)}


def marker_keys(messages: Sequence[AnyMessage]) -> set[str]:
    """The keys of all of the messages' markers. A run reads a long history only once."""
    if len(messages) < _LONG_HISTORY:
        return _keys_in("response_metadata", messages)
    notes = run_notes()
    read, keys = notes.scanned
    start = len(read) if all(map(is_, read, messages)) else 0
    notes.scanned = (list(messages), keys | _keys_in("response_metadata", messages[start:]))
    return notes.scanned[1]


def _keys_in(attribute: str, messages: Sequence[AnyMessage]) -> set[str]:
    # This may read a whole history, so it runs no Python for each message.
    return set().union(*filter(None, map(attrgetter(attribute), messages)))


def with_earlier_returns(
    messages: list[AnyMessage], keys: Collection[str], options: Options
) -> list[AnyMessage]:
    """The messages with earlier answers as they are sent. `keys` are their `marker_keys`."""
    if ANSWER_KEY not in keys:
        return messages
    messages = _with_reasoning(messages)
    return _with_repeats_noted(messages, options) if options.history == "once" else messages


def with_unsaid_notes(messages: list[AnyMessage], marks: Mapping[str, object]) -> list[AnyMessage]:
    """Tell the model, after a round's last result, that its reply was not shown."""
    sent, last_result = messages.copy(), None
    for index, metadata in enumerate([*(m.response_metadata for m in messages), marks]):
        if UNSAID_KEY in metadata and last_result is not None:
            sent[last_result] = extended(cast("ToolMessage", messages[last_result]), [UNSAID])
        if index < len(messages) and messages[index].type in ("tool", "ai"):
            last_result = index if messages[index].type == "tool" else None
    return sent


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
    if _REASONING not in _keys_in("additional_kwargs", messages):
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

    return _repeats_in_0_1(answer.content, messages, index, call_ids, options)


def _repeats_in_0_1(
    answer: str, messages: list[AnyMessage], index: int, ids: Collection[str], options: Options
) -> bool:
    """Version 0.1.0 stored no checksum, and filled the reply in again for every request."""
    if (last := exchange_before(messages, index)) is None:
        return False
    signals = [call for call in last.message.tool_calls if options.is_signal(call["name"])]
    head = (previous(last) if signals == last.message.tool_calls else None) or last
    calls = [call for call in head.message.tool_calls if not options.is_signal(call["name"])]
    results = ((n, head.results.get(call["id"])) for n, call in enumerate(calls, 1))
    outputs = {str(n): text_of(r) or "" for n, r in results if r and r.tool_call_id in ids}
    asking = signals or (calls if options.trigger == "argument" else [])
    written = (call["args"].get(SIGNAL_REPLY if signals else REPLY_ARGUMENT) for call in asking)
    replies = dict.fromkeys(text for text in written if isinstance(text, str) and text.strip())

    def filled(braces: re.Match[str]) -> str:
        number, *path = braces[1].strip().split(".")
        output = outputs.get(number.lstrip("0"), "")
        return (as_text(field(read(output), path)) or "") if path else output

    refilled = SEPARATOR.join(BRACES.sub(filled, reply) for reply in replies)
    quotes_much = len(answer) - sum(map(len, replies)) > SHORT_ANSWER
    return answer == SEPARATOR.join(outputs.values()) or (quotes_much and answer == refilled)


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
