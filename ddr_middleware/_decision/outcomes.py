"""What can come of a round: an answer, a chain's next step, or the reason for neither."""

from dataclasses import dataclass
from enum import StrEnum

from langchain_core.messages import ToolCall

from ddr_middleware._stored import Trigger


class Reason(StrEnum):
    """Why a round goes to the model. It never holds tool output.

    Both halves are frozen. The name gives the reason's code. Saved audits count by the wording,
    and a model is told it when a chain stops.
    """

    RESPONSE_FORMAT = "the agent has a response_format"
    ALREADY_RETURNED = "the round was already returned once"
    NO_ROUND = "there is no tool call to answer"
    MALFORMED_REQUEST = "the request has an argument that was not offered"
    INVALID_CALL = "a tool call is invalid or was cut short"
    UNPAIRED = "a call does not have exactly one result"
    LATER_MESSAGE = "another message follows the results"
    ALTERED = "the calls are not those that this agent's model made"
    REVIEWED = "a reviewer rejected, edited or answered a call"
    CHANGED = "a call was changed on its way to the tool"
    NOT_RUN = "a result did not come from running its call"
    FAILED = "a call failed"
    STAND_IN = "a result is not the tool's real output"
    WITHHELD = "other middleware withholds part of a result from the model"
    NOT_ALLOWED = "a tool is outside allow"
    REPLY_NOT_ALLOWED = "the reply would hide the result of a tool outside reply"
    NOT_TEXT = "an output is not all text"
    EMPTY = "an output is empty"
    REPR = "an output is Python's print of an object"
    PLACEHOLDER = "a placeholder in the reply does not resolve"
    AMBIGUOUS_PLACEHOLDER = "a placeholder in the reply may mean an earlier call"
    NOT_REQUESTED = "not every call asked for it"
    VETOED = "decide vetoed it"
    CALLBACK_ERROR = "decide, failed or a formatter raised an exception"
    BAD_CHAIN = "the chain is not valid"
    CHAIN_CUT_OFF = "the start of the chain is no longer in the conversation"
    REFERENCE = "a reference does not resolve"
    UNSAFE_REFERENCE = "a reference inside a longer string is not a number or a plain word"

    @property
    def code(self) -> str:
        return self.name.lower()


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
        return f"{self.reason} ({about})" if about else self.reason


@dataclass(frozen=True)
class Answer:
    """What the user could be told with no model call.

    Attributes:
        unless_forced: What speaks against it, though `decide` may overrule that.
        structured: The value for the agent's `response_format`, if it has one.
    """

    text: str
    trigger: Trigger
    call_ids: tuple[str, ...]
    is_formatted: bool = False
    unless_forced: Declined | None = None
    structured: object = None


@dataclass(frozen=True)
class NextStep:
    """A chain's next call, with its real arguments."""

    call: ToolCall
    chain_id: str
    number: int
