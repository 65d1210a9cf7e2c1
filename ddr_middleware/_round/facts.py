"""What happened in a round of tool calls. This is all that a decision sees."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._options import EVERY_TOOL, Options
from ddr_middleware._results import fields
from ddr_middleware._results.placeholders import Placeholder, placeholders
from ddr_middleware._results.schemas import Tool, ends_the_turn
from ddr_middleware._results.text import text_of
from ddr_middleware._stored import REPLY_ARGUMENT, Trigger, is_direct_result


class Fate(Enum):
    """What became of a call."""

    RAN = auto()
    CHANGED = auto()
    REVIEWED = auto()
    NEVER_RAN = auto()


@dataclass(frozen=True)
class Receipt:
    """All that is known of one call.

    Attributes:
        number: The n of the `{{n}}` that means it. A call beside a chain counts from below zero.
        original: The result as the tool gave it, if this run still has that.
        is_withheld: Whether the model would be sent the call or its result in another form.
        was_passed: Whether a chain has judged it, and gone on.
        was_called_lookup: Whether that took a check, whose verdict was "lookup".
        by_line: Whether a text counts as a list of its lines.
    """

    number: int
    call: ToolCall
    result: ToolMessage
    fate: Fate = Fate.RAN
    original: ToolMessage | None = None
    is_withheld: bool = False
    was_passed: bool = False
    was_called_lookup: bool = False
    by_line: bool = False

    @property
    def tool(self) -> str:
        return self.call["name"]

    @cached_property
    def data(self) -> object:
        return self._or_lines(fields.data_of(self.result), self.result)

    @cached_property
    def original_data(self) -> object:
        original = self.original or self.result
        return self._or_lines(fields.content_data(original), original)

    def _or_lines(self, data: object, result: ToolMessage) -> object:
        if isinstance(data, dict | list) or not self.by_line:
            return data
        return [line.strip() for line in (text_of(result) or "").splitlines() if line.strip()]


@dataclass(frozen=True)
class Exchange:
    """A message with tool calls, and what came before the next assistant message.

    Attributes:
        index: The message's position in the conversation.
        receipts: One for each call that has a result, calls to our own tools included.
        as_sent: The message as the model would be sent it, after every mask, if it would be.
    """

    conversation: Sequence[BaseMessage] = field(repr=False, compare=False)
    index: int
    message: AIMessage
    following: Sequence[BaseMessage]
    receipts: tuple[Receipt, ...] = ()
    as_sent: AIMessage | None = None

    @cached_property
    def results(self) -> dict[str | None, ToolMessage]:
        return {m.tool_call_id: m for m in self.following if isinstance(m, ToolMessage)}

    @property
    def is_interrupted(self) -> bool:
        """Whether anything but results follows the calls, such as a user's message."""
        return not all(isinstance(message, ToolMessage) for message in self.following)


@dataclass(frozen=True)
class Ask:
    """What the model and the tools asked for.

    Attributes:
        trigger: How the whole round was asked for, or `None` if only some of its calls were.
        replies: The distinct closing sentences, with their placeholders.
        malformed: Whether it holds something that was not offered, so its intent is unknown.
    """

    trigger: Trigger | None
    replies: tuple[str, ...] = ()
    malformed: bool = False


@dataclass(frozen=True)
class Step:
    """A call as it was written ahead, with its references still in it."""

    number: int
    tool: str
    args: dict[str, Any]

    @cached_property
    def references(self) -> list[Placeholder]:
        return placeholders(text for _, text in strings_at(self.args))


def strings_at(arguments: dict[str, Any]) -> list[tuple[fields.Place, str]]:
    """The strings in a call's arguments. A reply is filled in later, by its own rules."""
    return [(at, text) for at, text in fields.strings_in(arguments) if at != (REPLY_ARGUMENT,)]


@dataclass(frozen=True)
class Chain:
    """How far a chain has come.

    Attributes:
        id: That of its `run_steps` call.
        made: The steps that it has made, as the model wrote them.
        left: The calls to tools that it has still to make.
        ending: Its `return_direct`, if it has one.
        problem: What the model must mend, if it cannot run.
        is_cut_off: Whether its earlier messages are gone, as after a summary.
        is_altered: Whether it is not the chain that this agent's model wrote.
    """

    id: str
    made: tuple[Step, ...] = ()
    left: tuple[Step, ...] = ()
    ending: Step | None = None
    problem: str | None = None
    is_cut_off: bool = False
    is_altered: bool = False


@dataclass(frozen=True)
class Round:
    """The model's calls, and those that we made after them.

    Attributes:
        exchanges: The model's, then those of a chain's steps, then one for a lone signal.
        calls: Their calls in order, without those to our own tools.
        receipts: One for each of those that has a result.
        follow_ups: The levels of follow-ups that have been made after them.
        was_read: Whether the model has read the results, as it has if the signal came alone.
        chain: Filled in by the chains.
        ask: Filled in by the signal. It is `None` if nobody asked.

    A log knows none of the rest:
        state: The agent's.
        sent: The messages as the model would get them, after every redaction.
        system: The system prompt.
        response_format: The agent's, if it has one.
        tools: The agent's tools by name, as far as they are known.
        offered: Those that the model would be offered now.
        lookups: The names of the lookups that it was offered when it made its calls.
        was_returned: Whether we have answered this round before, or made the calls after it.
        is_altered: Whether the latest calls differ from those that were made.
        is_last: Whether no middleware that wraps the model is listed after ours.
        is_swapped: Whether such middleware chose another model.
        is_steered: Whether middleware tells the model something that it has yet to act on.
        must_call: Whether the model would have to call a tool, be it any.
        rounds_left: How many more rounds the recursion limit allows before an answer.
        levels_left: How many more levels of follow-ups fit their share of that limit.
    """

    exchanges: tuple[Exchange, ...]
    calls: tuple[ToolCall, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    follow_ups: tuple[Exchange, ...] = ()
    was_read: bool = False
    chain: Chain | None = None
    ask: Ask | None = None
    state: Mapping[str, Any] | None = None
    sent: Sequence[BaseMessage] | None = None
    system: str = ""
    response_format: object = None
    tools: Mapping[str | None, Tool] = field(default_factory=dict)
    offered: Mapping[str | None, Tool] | None = None
    lookups: Collection[str] = ()
    was_returned: bool = False
    is_altered: bool = False
    is_last: bool = True
    is_swapped: bool = False
    is_steered: bool = False
    must_call: bool = False
    rounds_left: float = float("inf")
    levels_left: float = float("inf")

    @property
    def head(self) -> Exchange:
        """The model's own exchange."""
        return self.exchanges[0]

    @property
    def steps(self) -> tuple[Exchange, ...]:
        return self.exchanges[1 : -1 if self.was_read else None]

    @property
    def latest(self) -> Exchange:
        """The last exchange that has real calls of the model's or a chain's."""
        return (self.head, *self.steps)[-1]

    @property
    def id(self) -> str:
        last = (self.latest, *self.follow_ups)[-1]
        return last.message.id or ",".join(str(call["id"]) for call in self.calls)

    @property
    def newest(self) -> tuple[Receipt, ...]:
        """The receipts that no follow-up has come after."""
        return self.follow_ups[-1].receipts if self.follow_ups else self.receipts

    @property
    def was_judged(self) -> bool:
        """Whether only follow-ups have come since the round itself was decided on."""
        return bool(self.follow_ups) and not self.was_read

    @cached_property
    def size(self) -> int:
        """About how many characters there are to judge."""
        receipts = (
            r for exchange in (*self.exchanges, *self.follow_ups) for r in exchange.receipts
        )
        parts = ([r.call["args"], r.result.content, r.result.artifact] for r in receipts)
        values = (value for part in parts for _, value in fields.walk(part))
        return sum(len(v) if isinstance(v, str) else 10 for v in islice(values, 10_000))

    @property
    def running_chain(self) -> Chain | None:
        """The chain, unless it has made its last call or something else has come after it."""
        chain = self.chain
        is_unfinished = chain and (chain.left or chain.problem or chain.is_cut_off)
        return chain if is_unfinished and not (self.was_read or self.follow_ups) else None

    @property
    def ends_by_itself(self) -> bool:
        """Whether, but for our call beside them, LangChain would end the turn with these tools."""
        names = [call["name"] for call in self.calls]
        return bool(names) and all(ends_the_turn(self.tools.get(name)) for name in names)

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
    def used(self) -> set[int]:
        """The numbers of the results that a later step took."""
        steps = self.chain.made if self.chain else ()
        return {reference.number for step in steps for reference in step.references}

    def is_bundled(self, tool: str) -> bool:
        """Whether a tool is one of this package's, which only read, and write for people."""
        return getattr(self.tools.get(tool), "is_fit_to_show", False)

    def is_for_the_user(self, receipt: Receipt) -> bool:
        return self.is_bundled(receipt.tool) or is_direct_result(receipt.result)

    def shows_as_it_is(self, receipt: Receipt, options: Options) -> bool:
        """Whether the developer or the tool has vouched that a result holds nothing private."""
        formatter = options.formatters.get(receipt.tool, options.formatters.get(EVERY_TOOL, ()))
        return formatter is None or self.is_for_the_user(receipt)
