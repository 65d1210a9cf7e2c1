"""Weighs all that is known of a call into one record of what became of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._results.text import text_of
from ddr_middleware._round.facts import Exchange, Fate, Record
from ddr_middleware._round.state import RunNotes
from ddr_middleware._stored import (
    RAN_FOR_KEY,
    RAN_KEY,
    RESUMED_KEY,
    TEXT_SUM_KEY,
    origin,
    ran,
    ran_changed,
    text_sum,
)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a running agent knows beyond its messages. A log has none of it.

    Attributes:
        is_watched: Whether our tool hook was there to see the calls run.
        edited: The ids of the calls that a reviewer edited.
        sent: The messages as the model would get them.
    """

    notes: RunNotes = field(default_factory=RunNotes)
    thread_id: str | None = None
    is_watched: bool = False
    edited: Collection[str] = ()
    sent: Sequence[BaseMessage] | None = None

    def with_records(self, exchanges: Sequence[Exchange]) -> tuple[Exchange, ...]:
        copies = _copies(exchanges, exchanges[-1].conversation if self.sent is None else self.sent)
        return tuple(
            replace(exchange, records=self._records(exchange, copy))
            for exchange, copy in zip(exchanges, copies, strict=True)
        )

    def _records(self, exchange: Exchange, copy: Exchange | None) -> tuple[Record, ...]:
        return tuple(
            Record(
                number,
                call,
                self._as_usable(result, call, self._seen(exchange.message, call)),
                self._fate(exchange.message, call, result),
                self.notes.originals.get(call["id"]),
                is_withheld=self.sent is not None and not _is_sent(call, result, copy),
            )
            for number, call in enumerate(exchange.message.tool_calls, 1)
            if (result := exchange.results.get(call["id"])) is not None
        )

    def _as_usable(self, result: ToolMessage, call: ToolCall, seen: dict[str, Any]) -> ToolMessage:
        # LangChain leaves a tool's own `ToolMessage` nameless, and `failed` tells tools by name.
        changes: dict[str, object] = {} if result.name else {"name": call["name"]}
        as_given = (seen or result.response_metadata).get(TEXT_SUM_KEY)
        # No redactor reads an artifact, so it may still hold what was taken from the text.
        if as_given is not None and as_given != text_sum(result):
            changes["artifact"] = None
        return result.model_copy(update=changes) if changes else result

    def _seen(self, message: AIMessage, call: ToolCall) -> dict[str, Any]:
        return self.notes.seen.get(message.id, {}).get(call["id"], {})

    def _fate(self, message: AIMessage, call: ToolCall, result: ToolMessage) -> Fate:
        seen = self._seen(message, call)
        marks = result.response_metadata | seen
        if RESUMED_KEY in marks or _upstream.was_reviewed(call, result, self.edited):
            return Fate.REVIEWED
        if ran_changed(result) or (seen and seen[RAN_KEY]["changed"]):
            return Fate.CHANGED
        # A marker speaks only for an earlier run: a cache can copy one, ids and all.
        here = origin(self.thread_id, message)
        is_own = self.thread_id is None or marks.get(RAN_FOR_KEY, here) == here
        ran_earlier = ran(result) and is_own and message.id not in self.notes.issued
        return Fate.RAN if seen or ran_earlier or not self.is_watched else Fate.NEVER_RAN


def _copies(exchanges: Sequence[Exchange], sent: Sequence[BaseMessage]) -> list[Exchange | None]:
    """Each exchange as the request has it. From the end, since providers reuse ids of calls."""
    copies: list[Exchange | None] = [None] * len(exchanges)
    waiting, end = dict(enumerate(exchanges)), len(sent)
    for index in range(len(sent) - 1, -1, -1):
        if not waiting:
            break
        if isinstance(message := sent[index], AIMessage):
            copy = Exchange(sent, index, message, sent[index + 1 : end])
            end = index
            alike = (n for n, known in waiting.items() if known.results.keys() & copy.results)
            if (n := max(alike, default=None)) is not None:
                copies[n] = copy
                del waiting[n]
    return copies


def _is_sent(call: ToolCall, result: ToolMessage, copy: Exchange | None) -> bool:
    """Whether the model would read the call and its result as they are stored."""
    sent = copy.results.get(call["id"]) if copy else None
    if copy is None or sent is None:
        return False
    text = text_of(result)
    is_same = sent.content == result.content or (text is not None and text == text_of(sent))
    made = copy.calls.get(call["id"])
    written = (_upstream.undispatched(c["name"], c["args"]) for c in (call, made or call))
    return is_same and made is not None and (made is call or next(written) == next(written))
