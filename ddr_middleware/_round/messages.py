"""Reads the latest round or chain of tool calls from a conversation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._data.fields import data_of
from ddr_middleware._data.placeholders import Placeholder, placeholders
from ddr_middleware._options import Options
from ddr_middleware._round.asking import Ask, ask_by_calls, ask_by_signal
from ddr_middleware._round.plan import BadChainError, Step, chain_calls, read_plan
from ddr_middleware._stored import step_marker, step_of


@dataclass(frozen=True)
class Exchange:
    """A message with tool calls, and what came before the next assistant message.

    Attributes:
        conversation: The messages that it is part of.
        index: The message's position among them.
    """

    conversation: Sequence[BaseMessage] = field(repr=False, compare=False)
    index: int
    message: AIMessage
    following: Sequence[BaseMessage]

    @property
    def previous(self) -> "Exchange | None":
        """The exchange that leads straight up to this one."""
        earlier = exchange_before(self.conversation, self.index)
        return earlier if earlier and not earlier.is_interrupted else None

    @cached_property
    def results(self) -> dict[str | None, ToolMessage]:
        return {m.tool_call_id: m for m in self.following if isinstance(m, ToolMessage)}

    @property
    def is_interrupted(self) -> bool:
        """Whether anything but results follows the calls, such as a user's message."""
        return not all(isinstance(message, ToolMessage) for message in self.following)


@dataclass(frozen=True)
class Record:
    """One call and its result.

    Attributes:
        number: The n of the `{{n}}` that means it. A call beside a chain has none, and
            counts from below zero.
        was_passed: Whether a chain has judged it, and gone on.
    """

    number: int
    call: ToolCall
    result: ToolMessage
    was_passed: bool = False

    @property
    def tool(self) -> str:
        return self.call["name"]

    @cached_property
    def data(self) -> object:
        return data_of(self.result)


@dataclass(frozen=True)
class Chain:
    """How far a chain has come.

    Attributes:
        id: That of its `run_steps` call.
        left: The calls to tools that it has still to make.
        used: The numbers of the steps whose output a later one took.
        is_bad: Whether its steps cannot be read.
        is_cut_off: Whether its earlier messages are gone, as after a summary.
    """

    id: str
    left: tuple[Step, ...] = ()
    used: frozenset[int] = frozenset()
    is_bad: bool = False
    is_cut_off: bool = False


@dataclass(frozen=True)
class Round:
    """Tool calls that could end the turn.

    Attributes:
        exchanges: The model's, then one for each step of a chain, then one for a lone signal.
        calls: The calls in order, without those to our own tools.
        records: Each of them that has a result.
        ask: `None` if nobody asked.
        was_read: Whether the model has read the results, as it has if the signal came alone.
    """

    exchanges: tuple[Exchange, ...]
    calls: tuple[ToolCall, ...] = ()
    records: tuple[Record, ...] = ()
    ask: Ask | None = None
    chain: Chain | None = None
    was_read: bool = False

    @property
    def id(self) -> str:
        message = self.exchanges[-2 if self.was_read else -1].message
        return message.id or ",".join(str(call["id"]) for call in self.calls)

    @property
    def running_chain(self) -> Chain | None:
        """The chain, unless it has made its last call or the model has taken over."""
        chain = self.chain
        is_unfinished = chain and (chain.left or chain.is_bad or chain.is_cut_off)
        return chain if is_unfinished and not self.was_read else None

    @property
    def requested(self) -> bool:
        return self.ask is not None and self.ask.trigger is not None

    @property
    def replies(self) -> tuple[str, ...]:
        return self.ask.replies if self.ask else ()

    @cached_property
    def placeholders(self) -> list[Placeholder]:
        return placeholders(self.replies)

    @cached_property
    def shown_paths(self) -> dict[int, set[tuple[str, ...]]]:
        """By a call's number, what the replies show of its result. The empty path is all of it."""
        paths: dict[int, set[tuple[str, ...]]] = {}
        for number, path in self.placeholders:
            paths.setdefault(number, set()).add(path)
        return paths

    def earlier_records(self, options: Options) -> list[Record]:
        """Give the calls of the same turn that came before this round, in order."""
        found: list[Record] = []
        exchange = self.exchanges[0].previous
        while exchange:
            found += reversed(_records(_split(exchange, options)[0], exchange))
            exchange = exchange.previous
        return found[::-1]


def read_round(
    messages: Sequence[BaseMessage],
    options: Options,
    *,
    end: int | None = None,
    takes_arguments: Callable[[str], bool] = lambda name: True,
) -> Round | None:
    """Read the round that `messages[:end]` closes with, or give `None` if there is none.

    Args:
        messages: The conversation. Only its tail is read.
        options: The developer's options.
        end: Where the conversation stops; by default, at its end.
        takes_arguments: Whether a `return_direct` argument of the named tool is ours, rather
            than the tool's own.
    """
    last = exchange_before(messages, len(messages) if end is None else end)
    if last is None:
        return None
    signals = _split(last, options)[1]
    is_lone_signal = len(signals) == len(last.message.tool_calls)
    if any(options.is_signal(call.get("name")) for call in last.message.invalid_tool_calls):
        return replace(_round_at(last, options, takes_arguments), ask=Ask("tool"))
    if is_lone_signal and (earlier := last.previous):
        round_ = _round_at(earlier, options, takes_arguments)
        ask = ask_by_signal([signal["args"] for signal in signals], options)
        return replace(round_, exchanges=(*round_.exchanges, last), ask=ask, was_read=True)
    return _round_at(last, options, takes_arguments)


def _round_at(last: Exchange, options: Options, takes_arguments: Callable[[str], bool]) -> Round:
    exchanges = [last]
    while options.chain and step_of(exchanges[-1].message) and (head := exchanges[-1].previous):
        exchanges.append(head)
    head, *steps = reversed(exchanges)
    calls, signals = _split(head, options)
    records = _records(calls, head)
    endings = [signal["args"] for signal in signals]

    chain, ending = _read_chain(head, steps, options) if options.chain else (None, None)
    if chain:
        records = tuple(replace(r, number=-r.number, was_passed=bool(steps)) for r in records)
        for number, step in enumerate(steps, 1):
            calls += tuple(step.message.tool_calls)
            made = _records(step.message.tool_calls[:1], step)
            records += tuple(replace(r, number=number, was_passed=step is not last) for r in made)
        endings += [ending.args] if ending and options.trigger else []
    ask = (
        ask_by_signal(endings, options)
        if endings
        else ask_by_calls(last.message.tool_calls, last.results.values(), options, takes_arguments)
    )
    return Round((head, *steps), calls, records, ask, chain)


def _read_chain(
    head: Exchange, steps: Sequence[Exchange], options: Options
) -> tuple[Chain | None, Step | None]:
    """Give the chain that these steps are part of, and its `return_direct`."""
    calls = chain_calls(head.message)
    markers = [step_of(exchange.message) for exchange in (head, *steps)]
    if not calls:
        if markers[-1]:
            return Chain(str(markers[-1].get("chain")), is_cut_off=True), None
        return None, None
    chain_id = calls[0]["id"] or ""
    if markers[1:] != [step_marker(chain_id, number) for number in range(1, len(markers))]:
        return Chain(chain_id, is_cut_off=True), None
    try:
        plan = read_plan(calls[0], options)
    except BadChainError:
        return Chain(chain_id, is_bad=True), None
    made, left = plan.steps[: len(steps)], plan.steps[len(steps) :]
    used = frozenset(reference.number for step in made for reference in step.references)
    return Chain(chain_id, left, used), plan.ending


def exchange_before(messages: Sequence[BaseMessage], end: int) -> Exchange | None:
    """Give the last assistant message before a position, if it makes calls."""
    for index in range(end - 1, -1, -1):
        message = messages[index]
        if isinstance(message, AIMessage):
            following = messages[index + 1 : end]
            return Exchange(messages, index, message, following) if message.tool_calls else None
    return None


def _records(calls: Sequence[ToolCall], exchange: Exchange) -> tuple[Record, ...]:
    return tuple(
        Record(number, call, _named(exchange.results[call["id"]], call))
        for number, call in enumerate(calls, 1)
        if call["id"] in exchange.results
    )


def _named(result: ToolMessage, call: ToolCall) -> ToolMessage:
    # LangChain leaves a tool's own `ToolMessage` nameless, and `failed` tells tools apart by name.
    return result if result.name else result.model_copy(update={"name": call["name"]})


def _split(exchange: Exchange, options: Options) -> tuple[tuple[ToolCall, ...], list[ToolCall]]:
    calls: list[ToolCall] = []
    signals: list[ToolCall] = []
    for call in exchange.message.tool_calls:
        if not options.is_chain(call["name"]):
            (signals if options.is_signal(call["name"]) else calls).append(call)
    return tuple(calls), signals
