"""Weighs all that is known of a call into one record of what became of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._round.facts import Exchange, Fate, Record
from ddr_middleware._round.state import RunNotes
from ddr_middleware._stored import RAN_FOR_KEY, origin, ran, ran_changed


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
    sent: Sequence[BaseMessage] = ()

    def with_records(self, exchanges: Sequence[Exchange]) -> tuple[Exchange, ...]:
        results = [result for exchange in exchanges for result in exchange.results.values()]
        withheld = _upstream.withheld_from_model(results, self.sent)
        return tuple(replace(e, records=self._records(e, withheld)) for e in exchanges)

    def _records(self, exchange: Exchange, withheld: Collection[str]) -> tuple[Record, ...]:
        return tuple(
            Record(
                number,
                call,
                _named(result, call),
                self._fate(exchange.message, call, result),
                self.notes.originals.get(call["id"]),
                call["id"] in withheld,
            )
            for number, call in enumerate(exchange.message.tool_calls, 1)
            if (result := exchange.results.get(call["id"])) is not None
        )

    def _fate(self, message: AIMessage, call: ToolCall, result: ToolMessage) -> Fate:
        succeeded = self.notes.succeeded.get(message.id, {})
        if _upstream.was_reviewed(call, result, self.edited):
            return Fate.REVIEWED
        if ran_changed(result) or succeeded.get(call["id"]):
            return Fate.CHANGED
        # A marker speaks only for an earlier run: a cache can copy one, ids and all.
        here = origin(self.thread_id, message)
        is_own = self.thread_id is None or result.response_metadata.get(RAN_FOR_KEY, here) == here
        ran_earlier = ran(result) and is_own and message.id not in self.notes.issued
        has_run = call["id"] in succeeded or ran_earlier or not self.is_watched
        return Fate.RAN if has_run else Fate.NEVER_RAN


def _named(result: ToolMessage, call: ToolCall) -> ToolMessage:
    # LangChain leaves a tool's own `ToolMessage` nameless, and `failed` tells tools apart by name.
    return result if result.name else result.model_copy(update={"name": call["name"]})
