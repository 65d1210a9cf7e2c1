"""Our markers, state keys, reasons and notes.

Checkpoints hold the markers and keys, and stored threads were sent the notes. So what is released
here never changes, and new data goes under a new key.
"""

import zlib
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

# In a message's `response_metadata`.
ANSWER_KEY = "direct_return"
REPEATS_KEY = "direct_return_repeats"
SHADOW_KEY = "direct_return_shadow"
RESULT_KEY = "direct_result"
SHADOW_ANSWER_KEY = "direct_return_shadow_answer"  # Only threads before 0.4.0 have it.
DECLINED_KEY = "direct_return_declined"
STEP_KEY = "direct_return_step"
RAN_KEY = "direct_return_ran"
RAN_FOR_KEY = "direct_return_ran_for"
UNSAID_KEY = "direct_return_reply_unsaid"
FOLLOW_KEY = "direct_return_follow"
SHADOW_FOLLOW_KEY = "direct_return_shadow_follow"
CHECK_KEY = "direct_return_check"
RESUMED_KEY = "direct_return_resumed"
TEXT_SUM_KEY = "direct_return_text_sum"
UNOFFERED_KEY = "direct_return_unoffered"

# In a step's `additional_kwargs`, which leaves its `response_metadata` as programs know it.
STEP_NUMBERS_KEY = "direct_return_step_numbers"
STEP_JUDGED_KEY = "direct_return_step_judged"
STEP_CONFIRMED_KEY = "direct_return_step_confirmed"

# In the agent's state.
RETURNED_KEY = "direct_return_round"
CALLS_KEY = "direct_return_calls"
WATCHED_KEY = "direct_return_watched"
CHAIN_KEY = "direct_return_chain"
CHAIN_CALL_KEY = "direct_return_chain_call"
OFFERED_KEY = "direct_return_offered"
RUN_KEY = "direct_return_run"
UNCOUNTED_KEY = "direct_return_uncounted"
INSTRUCTIONS_KEY = "direct_return_instructions"

# In a tool's `metadata`.
RELIABLE_KEY = "status_is_reliable"
ARTIFACT_PATH_KEY = "direct_return_fields_in_artifact"
FREE_TEXT_KEY = "free_text"

# In the model's calls.
CHAIN_NAME = "run_steps"
SIGNAL_REPLY = "reply"
FLAG_ARGUMENT = "return_direct"
REPLY_ARGUMENT = "return_direct_reply"
ARGUMENTS = frozenset({FLAG_ARGUMENT, REPLY_ARGUMENT})

# A call of ours that only leads back to the model, and then leaves the thread.
REBUILD_NAME = "rebuild_request"

# Sent to the model. The first two are written before the round is judged, so they must hold
# whatever comes of it.
SIGNAL_RESULT = "Noted. If you continue, answer normally."
CHAIN_RESULT = "Noted. Only the steps that follow have run."
UNSAID = "[Your return_direct_reply was not shown to the user.]"
REPEATED_ANSWER = "[The tool output above was shown to the user.]"
OMITTED_ANSWER = "[The user got the answer directly. Its text is omitted here.]"
OMITTED_RESULT = "[Output omitted.]"
TRIMMED = "[It ran. Its output is no longer shown.]"
BAD_CHAIN = "Error: no step ran. {} Mend the chain and call it again."
NO_CHAINS = "Error: no step ran. Make the calls yourself, outside a chain."
TOO_EARLY = "Error: not accepted beside a chain, which did not run. Make the calls first."
CLASHED = "Error: it clashed with another call. Make this call again, on its own."
PLACEHOLDER_REFUSAL = (
    "Error: this call did not run. One of its arguments is only a placeholder, and an ordinary "
    "call fills in none. Call it again with the value itself."
)

# Of a round's follow-ups, the model is sent this much output.
FOLLOW_UP_CHARACTERS = 50_000

Trigger = Literal["tool", "argument", "result", "decide"]


class Confirmed(StrEnum):
    """How a result passed, from the cheapest way to the costliest."""

    STATED = "stated"
    PLAIN = "plain"
    REMEMBERED = "remembered"
    CHECKED = "checked"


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
    LAYOUT = "an output cannot be laid out without loss"
    PLACEHOLDER = "a placeholder in the reply does not resolve"
    AMBIGUOUS_PLACEHOLDER = "a placeholder in the reply may mean an earlier call"
    NOT_REQUESTED = "not every call asked for it"
    VETOED = "decide vetoed it"
    CALLBACK_ERROR = "decide, failed or a formatter raised an exception"
    BAD_CHAIN = "the chain is not valid"
    CHAIN_CUT_OFF = "the start of the chain is no longer in the conversation"
    REFERENCE = "a reference does not resolve"
    UNSAFE_REFERENCE = "a reference inside a longer string is not a number or a plain word"
    REDACTED_REFERENCE = "a reference points to a value that was redacted"
    AMBIGUOUS_REFERENCE = "a reference takes the first of several items, which may be the wrong one"
    MODELS_OWN_CALL = "the next call works only if the model makes it"
    RECURSION_LIMIT = "the run is close to its limit of steps"
    SERVER_TOOL_PENDING = "a tool that the provider runs has yet to give its result"
    AFTER_FOLLOW_UPS = "the request may mean the output of a follow-up"
    UNCHECKED = "no check could confirm a result"
    UNREAD_LOOKUP = "the reply would hide the result of a lookup"
    MADE_UP = "the reply holds an identifier that is nowhere in the conversation"
    UNFIT = "an output is not fit to show"
    MODEL_SWAPPED = "middleware listed later chose another model"
    UNSAVED = "the last checkpoint has not been stored yet"
    WITHDRAWN = "the next step's tool is no longer offered"
    STEERED = "other middleware has new instructions for the model"

    @property
    def code(self) -> str:
        return self.name.lower()


def is_direct_return(message: BaseMessage) -> bool:
    """Tell whether a message is an answer that skipped the model.

    Args:
        message: Any message, or a streamed chunk.

    Returns:
        `True` for an answer of the middleware's, and `False` for all else.

    Example:
        ```python
        state = agent.invoke({"messages": "Show me test.txt"})
        assert is_direct_return(state["messages"][-1])
        ```
    """
    return isinstance(message, AIMessage) and isinstance(
        message.response_metadata.get(ANSWER_KEY), dict
    )


def given_arguments(call: ToolCall) -> dict[str, Any]:
    """What a call asks of its tool. Under strict mode, null stands for what is left out."""
    return {name: value for name, value in without_ours(call["args"]).items() if value is not None}


def step_marker(chain_id: str, number: int) -> dict[str, Any]:
    return {"chain": chain_id, "step": number}


def step_of(message: BaseMessage) -> dict[str, Any]:
    """A step's `chain` and `step`, or nothing if the message is no step."""
    step = message.response_metadata.get(STEP_KEY)
    return step if isinstance(step, dict) and isinstance(message, AIMessage) else {}


def step_numbers(message: BaseMessage) -> dict[str | None, int]:
    """The number of each of a step's calls, by its id. Version 0.2.0 stored none."""
    numbers = message.additional_kwargs.get(STEP_NUMBERS_KEY)
    return numbers if isinstance(numbers, dict) else {}


def follow_up_of(message: BaseMessage) -> dict[str, Any]:
    """The marker of a message that makes follow-ups, or nothing if it is another.

    It has their `level`; `after`, which maps each call's id to that of the call it follows; and
    the `marks` that wait for the model's next message.
    """
    marker = message.response_metadata.get(FOLLOW_KEY)
    return marker if isinstance(marker, dict) and isinstance(message, AIMessage) else {}


def is_made(message: BaseMessage) -> bool:
    """Whether a message has calls that we made in the model's place."""
    return bool(step_of(message) or follow_up_of(message))


def without_ours(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ARGUMENTS}


def uncounted_name(call: ToolCall) -> str:
    """How a call is listed under `UNCOUNTED_KEY`."""
    return f"{call['name']} {call['id']}"


def own_result(tool_name: str) -> str:
    return CHAIN_RESULT if tool_name == CHAIN_NAME else SIGNAL_RESULT


def direct_result(
    content: str | list[str | dict[str, Any]], *, tool_call_id: str | None, artifact: Any = None
) -> ToolMessage:
    """Make a tool result that asks to be the turn's answer.

    Without the middleware it is an ordinary `ToolMessage`.

    Args:
        content: The text for the user. It is shown even if it reads like a failure.
        tool_call_id: The id of the call being answered, as in `runtime.tool_call_id`.
        artifact: Data for the application, which neither the model nor the user sees.

    Returns:
        The message for the tool to return.

    Raises:
        ValueError: If there is no id, as when a tool is invoked with no tool call.

    Example:
        ```python
        @tool
        def ask_billing(question: str, runtime: ToolRuntime):
            '''Pass a question to the billing expert.'''
            return direct_result("You owe nothing.", tool_call_id=runtime.tool_call_id)
        ```
    """
    if tool_call_id is None:
        raise ValueError("`tool_call_id` is None. Invoke the tool with a tool call that has an id.")
    return ToolMessage(
        content, tool_call_id=tool_call_id, artifact=artifact, response_metadata={RESULT_KEY: True}
    )


def is_direct_result(result: ToolMessage) -> bool:
    return result.response_metadata.get(RESULT_KEY) is True


def run_marker(
    call_id: str | None, metadata: Mapping[str, Any], *, changed: bool
) -> dict[str, Any]:
    """Say what our tool hook saw. The id tells a result from a cached copy of another call's."""
    seen = {"call": call_id, "changed": changed, "reliable": metadata.get(RELIABLE_KEY) is True}
    path = metadata.get(ARTIFACT_PATH_KEY)
    return seen if path is None else {**seen, "artifact_path": path}


def origin(thread_id: object, asking: BaseMessage) -> int:
    """Tell a call from its twin in another thread or turn, whose result a cache may copy."""
    return zlib.crc32(f"{thread_id} {asking.id}".encode(errors="replace"))


def text_sum(result: ToolMessage) -> int:
    """Tells whether a result's text is still as its tool gave it.

    It is the length and one byte, since a whole checksum would give a short, redacted code away.
    """
    return len(result.text) * 256 + zlib.crc32(result.text.encode(errors="replace")) % 256


def is_rewritten(result: ToolMessage, marks: Mapping[str, Any]) -> bool:
    return TEXT_SUM_KEY in marks and marks[TEXT_SUM_KEY] != text_sum(result)


def ran(result: ToolMessage, marks: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What our tool hook saw of a result's call, which is nothing if it never ran."""
    seen = (marks or result.response_metadata).get(RAN_KEY)
    return seen if isinstance(seen, dict) and seen.get("call") == result.tool_call_id else {}


def has_reliable_status(result: ToolMessage) -> bool:
    return ran(result).get("reliable") is True
