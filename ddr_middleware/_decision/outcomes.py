"""What can come of a round: an answer, calls in the model's place, or the reason for neither."""

from dataclasses import dataclass

from langchain_core.messages import ToolCall

from ddr_middleware._stored import Reason, Trigger

RAW_JSON = "raw JSON"  # With a tool's name, what that warning is about.

_DETAIL_LIMIT = 200


@dataclass(frozen=True)
class Declined:
    """The model gets the results.

    Attributes:
        detail: The part of the model's own words that is at fault, such as a placeholder.
    """

    reason: Reason
    tool: str | None = None
    error: Exception | None = None
    detail: str | None = None

    @property
    def marker(self) -> dict[str, str | None]:
        return {"reason": self.reason.code, "tool": self.tool}

    def __str__(self) -> str:
        about = self.detail or (self.tool and repr(self.tool))
        if not about:
            return self.reason
        # The model wrote this, and it goes to logs and terminals.
        escaped = "".join(c if c.isprintable() else repr(c)[1:-1] for c in about[:_DETAIL_LIMIT])
        return f"{self.reason} ({escaped}{'…' if about[_DETAIL_LIMIT:] else ''})"


@dataclass(frozen=True)
class Answer:
    """What the user could be told with no model call.

    Attributes:
        is_formatted: Whether a formatter says something other than the results do.
        raw_json_tools: The tools whose JSON the model asked to show, with no formatter chosen
            and no warning given yet.
        unless_forced: What speaks against it, though `decide` may overrule that.
        structured: The value for the agent's `response_format`, if it has one.
    """

    text: str
    trigger: Trigger
    call_ids: tuple[str, ...]
    is_formatted: bool = False
    unless_forced: Declined | None = None
    structured: object = None
    raw_json_tools: tuple[str, ...] = ()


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


@dataclass(frozen=True)
class FollowUps(Calls):
    """One level of follow-ups.

    Attributes:
        after: For each, the id of the call that it follows.
    """

    after: tuple[str, ...]
    level: int


Outcome = Answer | Steps | FollowUps | Declined
