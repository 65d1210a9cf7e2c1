"""What the model is sent of follow-ups: their output, at the end of the result that they follow.

The wording is frozen, and depends on no option, so a thread sends the same after its rules change.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from ddr_middleware._results.parts import Part, arguments_of, extended, headed, parts_of
from ddr_middleware._stored import FOLLOW_UP_CHARACTERS, follow_up_of, is_made

FOLLOW_UP_HEADING = "Also called {}({}):"

_LEFT_OUT = (
    "[More lookups are left out, since their output is too long. Make any that you need: {}.]"
)


def with_follow_ups(messages: list[AnyMessage]) -> list[AnyMessage]:
    # Round by round, since some providers use the same call ids in each.
    spoken = (
        index
        for index, message in enumerate(messages)
        if message.type == "ai" and not is_made(message)
    )
    rounds = (messages[start:end] for start, end in pairwise([0, *spoken, len(messages)]))
    sent = [
        message
        for round_ in rounds
        for message in (_Folder(round_).folded() if any(map(follow_up_of, round_)) else round_)
    ]
    return sent or messages  # A trimmer may leave nothing else, and no provider takes nothing.


class _Folder:
    """Folds one round. A follow-up whose result is gone, as after a summary, goes with it."""

    def __init__(self, messages: Sequence[AnyMessage]) -> None:
        self._kept: list[AnyMessage] = []
        self._after: dict[str | None, list[ToolCall]] = {}
        self._results: dict[str | None, ToolMessage | None] = {}
        self._room = FOLLOW_UP_CHARACTERS
        for message in messages:
            if isinstance(message, AIMessage) and (after := follow_up_of(message).get("after")):
                for call in message.tool_calls:
                    # A guardrail may have put a call of its own in the place of ours.
                    followed = after.get(call["id"], next(iter(after.values())))
                    self._after.setdefault(followed, []).append(call)
                    self._results[call["id"]] = None
                if message.text and not message.tool_calls:  # Or words, which the user saw.
                    self._kept.append(message)
            elif isinstance(message, ToolMessage) and message.tool_call_id in self._results:
                self._results[message.tool_call_id] = message
            else:
                self._kept.append(message)

    def folded(self) -> Iterator[AnyMessage]:
        for message in self._kept:
            if isinstance(message, ToolMessage) and (parts := self._report(message.tool_call_id)):
                yield extended(message, parts)
            else:
                yield message

    def _report(self, call_id: str) -> list[Part]:
        parts: list[Part] = []
        left_out = {}
        for call, result in self._following(call_id):
            self._room -= len(result.text)
            if self._room < 0:
                left_out[call["name"]] = True
            else:
                heading = FOLLOW_UP_HEADING.format(call["name"], arguments_of(call))
                parts += headed(heading, parts_of(result))
        return [*parts, _LEFT_OUT.format(", ".join(left_out))] if left_out else parts

    def _following(self, call_id: str | None) -> Iterator[tuple[ToolCall, ToolMessage]]:
        """A call's follow-ups that gave a result, each with its own right behind it."""
        for call in self._after.pop(call_id, ()):
            result = self._results[call["id"]]
            if result is not None and result.status != "error":
                yield call, result
                yield from self._following(call["id"])
