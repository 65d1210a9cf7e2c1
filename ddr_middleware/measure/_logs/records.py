"""Gather a log's records and spans. They wait on disk, since any later one may continue them."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

from ddr_middleware.measure._errors import LogError
from ddr_middleware.measure._logs import threads
from ddr_middleware.measure._logs.conversations import Conversation, halves_of, to_conversation
from ddr_middleware.measure._logs.envelopes import is_message
from ddr_middleware.measure._logs.spans import Span, Trace
from ddr_middleware.measure._logs.tracers import spans_in

T = TypeVar("T")

_IN_MEMORY = 1 << 20
# Where LangGraph's states and checkpoints, and the pages of an API, keep their contents.
_WRAPPERS = (
    *("values", "channel_values", "checkpoint", "outputs", "conversations", "threads", "data"),
    *("runs", "items", "traces", "spans", "observations", "trace", "result"),
)


class Records:
    """The records of a log so far. They hold a temporary file until `close`.

    Attributes:
        without_messages: How many traced model calls were left out, as they hold no messages.
    """

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.close = self._file.close
        self.without_messages = 0
        self._entries: list[threads.Entry] = []
        self._traces: defaultdict[object, list[Callable[[], Span]]] = defaultdict(list)

    @property
    def is_empty(self) -> bool:
        return not (self._entries or self._traces)

    def add(self, value: object, where: str) -> None:
        """Take a conversation, a request, or some spans.

        Raises:
            LogError: It is none of these. The message starts with `where`.
        """
        try:
            value = _unwrap(value)
            spans = _all_spans(value)
            if spans is None:
                self._enter(to_conversation(value))
        except LogError as error:
            raise type(error)(f"{where}: {error}") from None
        for span in spans or ():
            span.where = where
            self._traces[span.trace].append(self._stored(span))

    def conversations(self, on_error: Callable[[LogError], None]) -> Iterator[Conversation]:
        """The whole conversations. `on_error` hears of each span that cannot be read."""
        for parts in self._traces.values():
            trace = Trace(load() for load in parts)
            parts.clear()
            for record in trace.records(on_error):
                self._enter(record)
            self.without_messages += trace.without_messages
        if self._traces and not self._entries:
            raise LogError(
                f"the {self.without_messages:,} model calls in these traces hold no messages: "
                "turn on the tracer's capture of content, and export inputs, outputs and any "
                "log events"
                if self.without_messages
                else "these traces hold no model call and no conversation: export the model's "
                "spans, with their inputs and outputs"
            )
        return threads.conversations(self._entries)

    def _enter(self, record: Conversation) -> None:
        self._entries.append(threads.entry_for(record, self._stored(record)))

    def _stored(self, item: T) -> Callable[[], T]:
        try:
            data = pickle.dumps(item)
        except Exception:  # A live message's artifact can be any object.
            return lambda: item
        start = self._file.seek(0, 2)
        self._file.write(data)
        return partial(self._load, start)

    def _load(self, start: int) -> Any:
        self._file.seek(start)
        return pickle.load(self._file)  # Only what `_stored` wrote, never a user's file.


def conversations_in(values: Iterable[Any]) -> Iterator[Conversation]:
    """The conversations in some Python values, which may also be a single conversation."""

    def fail(error: LogError) -> None:
        raise error

    if values and isinstance(values, list | Mapping):
        values = split(values)
    with closing(Records()) as records:
        for number, value in enumerate(values, 1):
            if isinstance(value, Conversation):
                yield value
            else:
                records.add(value, f"conversation {number}")
        yield from records.conversations(fail)


def split(value: object) -> list[object]:
    """Each part of a value that should be one record."""
    value = _unwrap(value)
    parts = value if isinstance(value, list) and not any(map(is_message, value)) else []
    return [value] if all(isinstance(part, str | int | float | None) for part in parts) else parts


def _all_spans(value: object) -> list[Span] | None:
    """The spans of a value, or of a list of them."""
    found = [spans_in(item) for item in (value if isinstance(value, list) else [value])]
    return [s for spans in found for s in spans or ()] if found and all(found) else None


def _unwrap(value: object) -> object:
    match value:  # What `get_state` gives: a tuple of values, next nodes, config and more.
        case [Mapping() as values, [*_], {"configurable": _}, *_]:
            value = values
    while isinstance(value, Mapping) and "messages" not in value:
        key = next((key for key in _WRAPPERS if isinstance(value.get(key), dict | list)), None)
        if key is None or _is_record(value):
            break
        value = value[key]
    return value


def _is_record(value: object) -> bool:
    try:
        return bool(spans_in(value) or halves_of(value))
    except LogError:
        return True
