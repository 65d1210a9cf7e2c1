"""What all tracers share: a tree of spans, of which some are model calls."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ddr_middleware._replay import ANSWER_KEY, is_made
from ddr_middleware.measure._errors import LogError
from ddr_middleware.measure._logs.conversations import (
    Conversation,
    described,
    found,
    messages_in,
    to_conversation,
)
from ddr_middleware.measure._logs.messages import read_messages
from ddr_middleware.measure._logs.usage import read_usage
from ddr_middleware.measure._logs.values import Fields, unquoted

_MAX_NESTING = 100  # Also ends a loop of parents.


@dataclass
class Span:
    """A span, or a part of one: a tracer may send its start, end and events apart.

    Attributes:
        inputs: Each spelling of its input, the fullest first. Likewise `outputs`.
        events: The messages that were logged one by one, as ("inputs" or "outputs", message).
        request: Any of `model`, `provider`, `tools`, `system` and `previous_response_id`.
        where: Its place in the log.
    """

    trace: object
    id: object
    parent: object = None
    name: object = None
    is_model: bool = False
    inputs: Sequence[object] = ()
    outputs: Sequence[object] = ()
    events: list[tuple[str, object]] = field(default_factory=list)
    request: Fields = field(default_factory=dict)
    usage: object = None
    response_id: object = None
    where: str = ""

    def __post_init__(self) -> None:
        self.trace, self.id, self.parent = (
            str(x or "") for x in (self.trace, self.id, self.parent)
        )
        self.inputs = [half for half in self.inputs if half]
        self.outputs = [half for half in self.outputs if half]
        self.request = {key: value for key, value in self.request.items() if value}


class Trace:
    """The spans of one trace.

    Attributes:
        without_messages: How many of its model calls were left out, as they hold no messages.
    """

    def __init__(self, parts: Iterable[Span]) -> None:
        self.without_messages = 0
        self._spans: dict[object, Span] = {}
        for part in parts:
            span = self._spans.setdefault(part.id or object(), part)
            if span is not part:
                _merge(span, part)

    def records(self, on_error: Callable[[LogError], None]) -> Iterator[Conversation]:
        """Each model call once, or else the agent's own messages."""
        calls: dict[object, Conversation] = {}
        unread: dict[object, LogError | None] = {}
        for key, span in self._spans.items():
            try:
                if span.is_model and (call := _call(span)):
                    calls[key] = call
                elif span.is_model and span.usage:
                    unread[key] = None
            except LogError as error:
                unread[key] = LogError(f"{span.where}: {error}")
        states = [] if calls else list(self._outermost())
        around = {above for key in calls for above in self._ancestors(key)}
        for key, problem in unread.items():
            if key in around or not calls.keys().isdisjoint(self._ancestors(key)):
                continue  # Another span has this call.
            if problem:
                on_error(problem)
            elif not states:
                self.without_messages += 1
        yield from states
        repeated = self._repeated(calls)
        sequels = self._sequels()
        for key, call in calls.items():
            if key not in repeated:
                sequel = sequels.get(_call_ids(call.messages[-1]), ())
                yield replace(call, tracer=str(self._spans[key].name), sequel=sequel)

    def _ancestors(self, key: object) -> Iterator[object]:
        for _ in range(_MAX_NESTING):
            key = self._spans[key].parent
            if key not in self._spans:
                return
            yield key

    def _repeated(self, calls: dict[object, Conversation]) -> set[object]:
        """Find the spans that only repeat a call, as a framework's does around its client's."""
        inside = defaultdict(list)
        for key in calls:
            outer = next((above for above in self._ancestors(key) if above in calls), key)
            if outer != key:
                inside[outer].append(key)
        repeated = set()
        for outer, (inner, *others) in inside.items():
            # The outer one knows more, such as which results failed, unless it sums several calls.
            used = tokens_of(calls[outer])
            is_same = used and tokens_of(calls[inner]) in (0, used)
            repeated.add(inner if is_same and not others and inner not in inside else outer)
        return repeated

    def _outermost(self) -> Iterator[Conversation]:
        """The conversations of an export that has the agent's runs but no model's."""
        states: dict[object, Conversation] = {}
        for key, span in self._spans.items():
            with suppress(LogError):
                sent, said = (unquoted(next(iter(h), None)) for h in (span.inputs, span.outputs))
                has_input = bool(messages_in(sent))
                record = {"inputs": sent, "outputs": said} if has_input else said
                state = to_conversation(record)
                if not span.is_model and any(m.type == "ai" for m in state.messages):
                    states[key] = state
        return (s for key, s in states.items() if states.keys().isdisjoint(self._ancestors(key)))

    def _sequels(self) -> dict[tuple[object, ...], Sequence[BaseMessage]]:
        """Find the middleware's markers, which are in the agent's state and in no model's span."""
        sequels: dict[tuple[object, ...], Sequence[BaseMessage]] = {}
        for span in self._spans.values():
            if span.is_model or not span.outputs:
                continue
            with suppress(LogError):
                state = read_messages(messages_in(span.outputs[0]))
                asked = None
                for at, message in enumerate(state):
                    if is_made(message) or isinstance(message, ToolMessage):
                        continue  # No model call made it, so it belongs to the call before.
                    if asked is not None and any(map(markers, sequel := state[asked + 1 : at + 1])):
                        sequels[_call_ids(state[asked])] = sequel
                    asked = at if _call_ids(message) else None
        return sequels


def markers(message: BaseMessage) -> dict[str, Any]:
    """What the middleware wrote on a model's message, or on an answer in its place."""
    metadata = message.response_metadata if isinstance(message, AIMessage) else {}
    return {key: value for key, value in metadata.items() if str(key).startswith(ANSWER_KEY)}


def tokens_of(call: Conversation) -> int:
    usage = getattr(call.messages[-1], "usage_metadata", None)
    return int(usage["total_tokens"]) if usage else 0


def _call_ids(message: BaseMessage) -> tuple[object, ...]:
    return tuple(call["id"] for call in getattr(message, "tool_calls", ()))


def _merge(span: Span, part: Span) -> None:
    span.events += part.events
    span.request = {**span.request, **part.request}
    for name in (each.name for each in fields(Span)):
        if name not in ("events", "request", "where") and (value := getattr(part, name)):
            setattr(span, name, value)


def _call(span: Span) -> Conversation | None:
    """A model's span as a record, or `None` if the call failed or its messages were not kept."""
    inputs, outputs = (
        [*halves, *filter(None, [[message for side, message in span.events if side == name]])]
        for name, halves in (("inputs", span.inputs), ("outputs", span.outputs))
    )
    if not (inputs and outputs):
        return None
    response, said = _first_readable(outputs, "ai")
    answer = next((message for message in said[::-1] if isinstance(message, AIMessage)), None)
    if answer is None:
        return None
    request, sent = _first_readable(inputs, "user")
    answer.usage_metadata = answer.usage_metadata or read_usage(span.usage)
    answer.response_metadata["id"] = span.response_id or answer.response_metadata["id"]
    call = described([*sent, answer], [span.request, request, response], "span")
    history = {at for at, message in enumerate(call.messages[:-1]) if message.type == "ai"}
    return replace(call, unbilled=history)


def _first_readable(spellings: Sequence[object], role: str) -> tuple[object, list[BaseMessage]]:
    problem = None
    # Text that is not JSON may be a repr or have been cut short, so it comes last.
    for half in sorted(map(unquoted, spellings), key=lambda half: isinstance(half, str)):
        try:
            if raws := messages_in(half, role):
                return half, read_messages(raws, in_pieces=True)
        except LogError as error:
            problem = problem or error
    if role == "ai" and not problem and not _holds_text(unquoted(spellings[0])):
        return None, []  # All that a failed call leaves.
    side = "output" if role == "ai" else "input"
    raise problem or LogError(f"a model call's {side}: {found(unquoted(spellings[0]))}")


def _holds_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(_holds_text(v) for key, v in value.items() if key not in ("type", "error"))
    return any(map(_holds_text, value)) if isinstance(value, list) else isinstance(value, str)
