"""What can come of a round: an answer, calls in the model's place, or the reason for neither."""

from dataclasses import dataclass

from langchain_core.messages import ToolCall

from ddr_middleware._checks.success import Ground
from ddr_middleware._round.declined import Declined
from ddr_middleware._stored import Confirmed, Trigger


@dataclass(frozen=True)
class Answer:
    """What the user could be told with no model call.

    Attributes:
        is_formatted: Whether a formatter says something other than the results do.
        unless_forced: What speaks against it, though `decide` may overrule that.
        structured: The value for the agent's `response_format`, if it has one.
        grounds: Why its results may pass, and the questions that are still open.
        confirmed: The dearest way in which one passed, once those are settled.
    """

    text: str
    trigger: Trigger
    call_ids: tuple[str, ...]
    is_formatted: bool = False
    unless_forced: Declined | None = None
    structured: object = None
    grounds: tuple[Ground, ...] = ()
    confirmed: Confirmed | None = None


@dataclass(frozen=True)
class Calls:
    """Calls to make at once in the model's place, with their real arguments."""

    calls: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Steps(Calls):
    """A chain's next action, before which all results have been judged, or its next lookups."""

    numbers: tuple[int, ...]
    chain_id: str
    is_action: bool
    grounds: tuple[Ground, ...] = ()
    confirmed: Confirmed | None = None


@dataclass(frozen=True)
class FollowUps(Calls):
    """One level of follow-ups.

    Attributes:
        after: For each, the id of the call that it follows.
    """

    after: tuple[str, ...]
    level: int


Outcome = Answer | Steps | FollowUps | Declined
