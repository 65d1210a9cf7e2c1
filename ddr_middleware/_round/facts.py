"""What happened in a round of tool calls. This is all that the decision sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._results import fields
from ddr_middleware._results.placeholders import Placeholder, placeholders
from ddr_middleware._results.schemas import Tool
from ddr_middleware._results.text import text_of
from ddr_middleware._round.asking import Ask
from ddr_middleware._round.plan import Step
from ddr_middleware._stored import ran


class Fate(Enum):
    """What became of a call."""

    RAN = auto()
    CHANGED = auto()
    REVIEWED = auto()
    NEVER_RAN = auto()


@dataclass(frozen=True)
class Record:
    """One call, its result and its fate.

    Attributes:
        number: The n of the `{{n}}` that means it. A call beside a chain has none, and
            counts from below zero.
        original: The result as the tool gave it, if this run still has that.
        is_withheld: Whether other middleware hides part of the result from the model.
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
        return self._or_lines(data_of(self.result), self.result)

    @cached_property
    def original_data(self) -> object:
        original = self.original or self.result
        return self._or_lines(fields.content_data(original), original)

    def _or_lines(self, data: object, result: ToolMessage) -> object:
        if isinstance(data, dict | list) or not self.by_line:
            return data
        return [line.strip() for line in (text_of(result) or "").splitlines() if line.strip()]


def data_of(result: ToolMessage) -> object:
    """Give a result's data, from where `with_fields` says that it is, or `Missing`."""
    path = ran(result).get("artifact_path")
    if path is None:
        return fields.content_data(result)
    return fields.field(fields.read(repr(result.artifact)), path)


def result_data(result: ToolMessage) -> Any:
    """Give a result's fields as plain Python data, or `None` if it has none.

    It reads what `{{1.field}}` reads: JSON, Python's print of a model or dataclass, MCP's blocks,
    and the artifact under `with_fields`. Objects become dicts, and a `Decimal` or a date stays
    one. A value with no plain form, such as a secret, is `...`.
    """
    data = data_of(result) if "artifact_path" in ran(result) else fields.listed_data(result)
    try:
        return fields.native(data) if isinstance(data, dict | list) else None
    except RecursionError:
        return None


@dataclass(frozen=True)
class Exchange:
    """A message with tool calls, and what came before the next assistant message.

    Attributes:
        conversation: The messages that it is part of.
        index: The message's position among them.
        records: Each call that has a result, ours included.
    """

    conversation: Sequence[BaseMessage] = field(repr=False, compare=False)
    index: int
    message: AIMessage
    following: Sequence[BaseMessage]
    records: tuple[Record, ...] = ()

    @cached_property
    def results(self) -> dict[str | None, ToolMessage]:
        return {m.tool_call_id: m for m in self.following if isinstance(m, ToolMessage)}

    @cached_property
    def calls(self) -> dict[str | None, ToolCall]:
        return {call["id"]: call for call in self.message.tool_calls}

    @property
    def is_interrupted(self) -> bool:
        """Whether anything but results follows the calls, such as a user's message."""
        return not all(isinstance(message, ToolMessage) for message in self.following)


@dataclass(frozen=True)
class Chain:
    """How far a chain has come.

    Attributes:
        id: That of its `run_steps` call.
        made: The steps that it has made, as the model wrote them.
        left: The calls to tools that it has still to make.
        problem: What the model must mend, if it cannot run.
        is_cut_off: Whether its earlier messages are gone, as after a summary.
        is_altered: Whether it is not the chain that this agent's model wrote.
    """

    id: str
    made: tuple[Step, ...] = ()
    left: tuple[Step, ...] = ()
    problem: str | None = None
    is_cut_off: bool = False
    is_altered: bool = False


@dataclass(frozen=True)
class RoundFacts:
    """The model's calls, and those that we made after them.

    Attributes:
        exchanges: The model's, then those of a chain's steps, then one for a lone signal.
        calls: Their calls in order, without those to our own tools.
        records: Each of those that has a result.
        follow_ups: The levels of follow-ups that have been made after them.
        ask: `None` if nobody asked.
        has_reply_argument: Whether any call has a reply, even where that does not ask.
        was_read: Whether the model has read the results, as it has if the signal came alone.
        response_format: The agent's, if it has one.
        was_returned: Whether we have answered this round before, or made the calls after it.
        is_altered: Whether the latest calls differ from those that were made.
        tools: The agent's tools by name, as far as they are known.
        offered: Those that may be follow-ups: the model was offered them, and still is.
        rounds_left: How many more rounds the recursion limit allows before an answer.
        levels_left: How many more levels of follow-ups fit their share of that limit.
        sent: The messages as the model would get them, after every redaction.
        system: The system prompt.
        is_swapped: Whether middleware listed after ours chose another model.
    """

    exchanges: tuple[Exchange, ...]
    calls: tuple[ToolCall, ...] = ()
    records: tuple[Record, ...] = ()
    follow_ups: tuple[Exchange, ...] = ()
    ask: Ask | None = None
    chain: Chain | None = None
    has_reply_argument: bool = False
    was_read: bool = False
    response_format: object = None
    was_returned: bool = False
    is_altered: bool = False
    tools: Mapping[str | None, Tool] = field(default_factory=dict)
    offered: Mapping[str | None, Tool] = field(default_factory=dict)
    rounds_left: float = float("inf")
    levels_left: float = float("inf")
    sent: Sequence[BaseMessage] | None = None
    system: str = ""
    is_swapped: bool = False

    @property
    def latest(self) -> Exchange:
        """The last exchange that has real calls of the model's or a chain's."""
        return self.exchanges[-2 if self.was_read else -1]

    @property
    def id(self) -> str:
        last = (self.latest, *self.follow_ups)[-1]
        return last.message.id or ",".join(str(call["id"]) for call in self.calls)

    @property
    def newest(self) -> tuple[Record, ...]:
        """The records that no follow-up has come after."""
        return self.follow_ups[-1].records if self.follow_ups else self.records

    @cached_property
    def size(self) -> int:
        """About how many characters there are to judge."""
        records = self.records if self.was_read else self.newest
        parts = ((r.call["args"], r.result.content, r.result.artifact) for r in records)
        values = (value for part in parts for _, value in fields.walk(list(part)))
        return sum(len(v) if isinstance(v, str) else 10 for v in islice(values, 10_000))

    @property
    def running_chain(self) -> Chain | None:
        """The chain, unless it has made its last call or something else has come after it."""
        chain = self.chain
        is_unfinished = chain and (chain.left or chain.problem or chain.is_cut_off)
        return chain if is_unfinished and not (self.was_read or self.follow_ups) else None

    @property
    def requested(self) -> bool:
        return self.ask is not None and self.ask.trigger is not None

    @property
    def replies(self) -> tuple[str, ...]:
        return self.ask.replies if self.ask else ()

    @property
    def end(self) -> int:
        """The position after its last message."""
        last = max((*self.exchanges, *self.follow_ups), key=lambda exchange: exchange.index)
        return last.index + 1 + len(last.following)

    def is_bundled(self, tool: str) -> bool:
        """Whether a tool is one of this package's, which only read, and write for people."""
        return getattr(self.tools.get(tool), "is_fit_to_show", False)

    @cached_property
    def used(self) -> set[int]:
        """The numbers of the results that a later step took."""
        steps = self.chain.made if self.chain else ()
        return {reference.number for step in steps for reference in step.references}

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
