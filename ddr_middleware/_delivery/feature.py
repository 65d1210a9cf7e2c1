"""What a feature is, and the two values that pass through each feature in turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolCall
from langgraph.errors import GraphBubbleUp

from ddr_middleware import _stored as stored
from ddr_middleware._checks.question import Ground
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool
from ddr_middleware._round.facts import Round
from ddr_middleware._round.mode import Mode
from ddr_middleware._round.own_tool import OwnTool
from ddr_middleware._round.safety import Declined


@dataclass(frozen=True, kw_only=True)
class Action(ABC):
    """A message in the model's place.

    Attributes:
        event: Its `outcome` in events.
        calls: The calls that it makes at once. An answer makes none.
        grounds: Why the results that it rests on may go unread, and the questions still open.
        confirmed: The costliest way in which one of them passed, once those are settled.
    """

    event: ClassVar[str]
    calls: tuple[ToolCall, ...] = ()
    grounds: tuple[Ground, ...] = ()
    confirmed: stored.Confirmed | None = None

    @abstractmethod
    def message(self, decision: "Decision") -> AIMessage:
        """The message, with its markers."""

    @abstractmethod
    def summary(self, *, is_shadowed: bool) -> str:
        """One line for the log, with no tool output."""

    async def weighed(
        self, decision: "Decision", request: ModelRequest[Any], mode: Mode
    ) -> "Outcome":
        """Do what a pure decision cannot, such as wait or ask the developer, before any check."""
        return self

    def details(self) -> dict[str, Any]:
        """What its event says about it."""
        return {"tool": self.calls[0]["name"], "tool_call_ids": [c["id"] for c in self.calls]}

    @abstractmethod
    def shadow_marks(self) -> dict[str, object]:
        """What the model's message records in shadow mode. With none, the action is taken."""


Outcome = Action | Declined


@dataclass(frozen=True)
class Decision:
    """What is to happen after a round. With no outcome, the model goes on as usual.

    Attributes:
        outcomes: What each feature that had something to say made of the round, in turn.
        marks: What else the model's next message is to record.
        check: The marker of the check that the decision took, if it took one.
    """

    round: Round
    options: Options
    outcomes: Mapping["Feature", Outcome] = field(default_factory=dict)
    marks: Mapping[str, object] = field(default_factory=dict)
    check: Mapping[str, object] | None = None

    @property
    def last(self) -> Outcome | None:
        return next(reversed(list(self.outcomes.values())), None)

    @property
    def action(self) -> Action | None:
        """What takes the place of the model call."""
        last = self.last
        return last if isinstance(last, Action) and not self.is_shadowed(last) else None

    def is_shadowed(self, outcome: Outcome) -> bool:
        return self.options.shadow and isinstance(outcome, Action) and bool(outcome.shadow_marks())

    def having(self, feature: "Feature", outcome: Outcome | None) -> Self:
        """The decision with this as a feature's outcome."""
        if isinstance(outcome, Declined) and not feature.reports(outcome, self.round):
            outcome = None
        others = {known: value for known, value in self.outcomes.items() if known is not feature}
        return replace(self, outcomes={**others, feature: outcome} if outcome else others)

    def marks_for_model(self) -> dict[str, object]:
        """What the model's next message is to record of why it was called."""
        marks: dict[str, object] = {}
        if self.round.was_judged:
            marks |= stored.follow_up_of(self.round.follow_ups[-1].message).get("marks", {})
        for outcome in self.outcomes.values():
            if isinstance(outcome, Declined):
                marks.setdefault(stored.DECLINED_KEY, outcome.marker)
            elif self.options.shadow:
                marks |= outcome.shadow_marks()
        return marks | dict(self.marks)


@dataclass(kw_only=True)
class Outgoing:
    """A request on its way to the model. Features replace its lists, and never change one.

    Attributes:
        own_tools: Those of ours that it is to offer.
        thread: The state's messages, which say what ran. Other middleware trims and masks
            `messages`, which alone give the text to send.
        keys: The keys of the markers in `messages`.
        marks: What the model's next message is about to record.
        may_ask: Whether the model may ask for a direct return. A structured response is its own
            to write.
        on_message: Functions of the model's message and the tools that it was offered, which give
            an update of the state.
        detour: A message and an update that lead to a better request, in the place of this one.
    """

    messages: list[AnyMessage]
    tools: list[Tool]
    own_tools: tuple[OwnTool, ...] = ()
    thread: Sequence[AnyMessage]
    keys: Collection[str] = ()
    marks: Mapping[str, object] = field(default_factory=dict)
    may_ask: bool = True
    on_message: tuple[Callable[[AIMessage, Sequence[Tool]], dict[str, object]], ...] = ()
    detour: tuple[AIMessage, dict[str, object]] | None = None


class Feature(ABC):
    """One way to skip a model call. Its two entries are `add_to` and `after_round`.

    Attributes:
        when_declined: Its event's `outcome` after a decline, and the words that open the log line.
        tools: The tools that it adds to the agent.
    """

    when_declined: ClassVar[tuple[str, str]]
    tools: tuple[OwnTool, ...] = ()

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def add_to(self, request: Outgoing) -> None:
        """Add the feature's tools to a request, and fold in the calls that it made."""

    @abstractmethod
    def after_round(self, decision: Decision) -> Decision:
        """Add what the feature wants done. This calls no model, so the audit can call it too."""

    def reports(self, declined: Declined, round_: Round) -> bool:
        """Whether a decline is worth an event and a marker."""
        return True


def guarded(judge: Callable[[], Outcome | None]) -> Outcome | None:
    """Turn an exception in one of the developer's functions into a reason."""
    try:
        return judge()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return Declined(stored.Reason.CALLBACK_ERROR, error=error)
