"""What the model is sent of a chain: its steps' output, inside the one result of its call.

Stored threads were sent this wording, so it is frozen. It depends only on stored messages, so
that each request extends the one before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from ddr_middleware._chains.plan import MAX_STEPS, BadChainError, chain_calls, read_plan
from ddr_middleware._options import Options
from ddr_middleware._results.parts import Part, arguments_of, headed, joined, parts_of
from ddr_middleware._round.facts import Step
from ddr_middleware._stored import (
    ANSWER_KEY,
    CHAIN_NAME,
    CHAIN_RESULT,
    DECLINED_KEY,
    TRIMMED,
    Reason,
    follow_up_of,
    step_numbers,
    step_of,
)

_Marks = Mapping[str, Any]

_CUT_OFF_0_2 = f"[Tool output from steps of your earlier {CHAIN_NAME} call. No later step ran.]"
_CUT_OFF = (
    f"[Your earlier {CHAIN_NAME} call is no longer shown, nor is its output. "
    "The last steps that ran: {}. No later step ran.]"
)
_NO_RESULT = "[No result. It may not have run.]"
_UNFILLED = "its arguments held something like a placeholder, which nothing filled in"
# Where a reason's own wording would mislead the model, or not tell it what to do.
_FOR_THE_MODEL = {
    Reason.FAILED: "a result may not be a success, so read it first",
    Reason.UNCHECKED: "a result may not be a success, so read it first",
    Reason.MODEL_SWAPPED: "make the next call yourself, outside a chain",
    Reason.STEERED: "make the next call yourself, outside a chain",
    Reason.UNSAVED: "make the next call yourself, outside a chain",
    Reason.UNFIT: "it would pass on something private, so read that result first",
    Reason.NOT_ALLOWED: "you must read that tool's result first",
    Reason.STAND_IN: "a result may be only a part of the output, so read it first",
    Reason.REFERENCE: "a reference in the next step has no value",
    Reason.UNSAFE_REFERENCE: (
        "inside a longer string, a reference must be a number or one plain word. "
        "Write the value out"
    ),
    Reason.MODELS_OWN_CALL: "make the next call yourself, outside a chain",
}
_STOP_WORDING = {reason.code: _FOR_THE_MODEL.get(reason, reason.value) for reason in Reason}


@dataclass
class _Stretch:
    """A model's message and its results, then ours and theirs, as one list of messages has them.

    Attributes:
        own: The model's message and its results, unless those were cut off.
        made: The messages that we wrote in its place.
        outputs: The results of those, by call id.
        marks: The metadata of the next assistant message.
    """

    start: int
    end: int = 0
    own: list[AnyMessage] = field(default_factory=list)
    made: list[AIMessage] = field(default_factory=list)
    outputs: dict[str | None, ToolMessage] = field(default_factory=dict)
    marks: _Marks = field(default_factory=dict)


class _Made(NamedTuple):
    """A step that was made. Only if `is_latest` may its arguments be sent."""

    number: int
    calls: list[ToolCall]
    parts: list[Part]
    has_failed: bool
    is_latest: bool


@dataclass(frozen=True)
class Folder:
    """Folds a request's messages.

    Attributes:
        stored: The state's messages, which say what ran. Other middleware trims the request's,
            which give only the text, so that redactions hold.
        marks: What the model's next message is about to record.
    """

    options: Options
    stored: Sequence[AnyMessage]
    marks: _Marks

    def folded(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """The messages to send: the same list, if there is nothing to fold."""
        sent: list[AnyMessage] = []
        copied = 0
        for index in self._starts(messages):
            if index >= copied:
                shown = self._stretch(messages, index)
                sent += messages[copied : shown.start]
                sent += self._fold(shown)
                copied = shown.end
        return sent + messages[copied:] if copied else messages

    def _starts(self, messages: Sequence[AnyMessage]) -> list[int]:
        calling = (i for i, m in enumerate(messages) if m.type == "ai" and m.tool_calls)
        return [i for i in calling if self._chain_id(messages[i]) is not None]

    def _chain_id(self, message: AnyMessage) -> object:
        """The chain that a message writes or is a step of."""
        if not (self.options.chain and isinstance(message, AIMessage)):
            return None
        written = (call["id"] for call in chain_calls(message))
        return step_of(message).get("chain", next(written, None))

    def _continues(self, message: AnyMessage, earlier: AnyMessage) -> bool:
        """Whether we made a message after the results of an earlier one."""
        chain = self._chain_id(message)
        return bool(step_of(message)) and chain is not None and chain == self._chain_id(earlier)

    def _stretch(self, messages: Sequence[AnyMessage], index: int) -> _Stretch:
        """Read the stretch that the message at an index is part of."""
        for earlier in range(index - 1, -1, -1):
            if messages[earlier].type != "tool":
                if not self._continues(messages[index], messages[earlier]):
                    break
                index = earlier
        stretch, latest = _Stretch(index), messages[index]
        for end in range(index, len(messages)):
            message = messages[end]
            if isinstance(message, ToolMessage) and stretch.made:
                stretch.outputs[message.tool_call_id] = message
            elif message.type == "tool" or (end == index and not step_of(message)):
                stretch.own.append(message)
            elif isinstance(message, AIMessage) and (
                end == index or self._continues(message, latest)
            ):
                stretch.made.append(latest := message)
            else:
                break
            stretch.end = end + 1
        later = (messages[i] for i in range(stretch.end, len(messages)))
        spoken = (m for m in later if m.type == "ai" and not follow_up_of(m))
        stretch.marks = next((m.response_metadata for m in spoken), self.marks)
        return stretch

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {m.id: index for index, m in enumerate(self.stored) if m.type == "ai" and m.id}

    def _fold(self, shown: _Stretch) -> list[AnyMessage]:
        position = self._positions.get((shown.own or shown.made)[0].id)
        whole = shown if position is None else self._stretch(self.stored, position)
        steps, stop = list(_steps(whole, shown)), whole.marks.get(DECLINED_KEY) or {}
        if not shown.own:  # A summary has taken the place of the model's call.
            return [HumanMessage(_cut_off(steps, shown, stop))]
        call = chain_calls(cast("AIMessage", (whole.own or shown.own)[0]))[0]
        # A trimmer may take steps from the state itself. A later one shows that they ran.
        reached = step_of(whole.made[-1]).get("step", 0) if whole.made else 0
        if deleted := set(range(1, min(reached, MAX_STEPS + 1))) - {step.number for step in steps}:
            steps += (_trimmed(step) for step in self._written(call) if step.number in deleted)
        steps.sort(key=lambda step: step.number)

        def combined(result: AnyMessage) -> AnyMessage:
            if not isinstance(result, ToolMessage) or result.tool_call_id != call["id"]:
                return result
            if result.status == "error" and not steps:
                return result
            parts = [] if result.text == CHAIN_RESULT else parts_of(result)
            parts += _reports(steps, stop)
            # With no step and no stop, a client may have sent the thread back without our markers.
            if ANSWER_KEY not in whole.marks and (steps or stop):
                made = {step.number for step in steps}
                parts += not_run([s for s in self._written(call) if s.number not in made], stop)
            return result.model_copy(update={"content": joined(parts or [CHAIN_RESULT])})

        return list(map(combined, shown.own))

    def _written(self, call: ToolCall) -> Sequence[Step]:
        with suppress(BadChainError):
            return read_plan(call, self.options).written
        return ()


def _steps(whole: _Stretch, shown: _Stretch) -> Iterator[_Made]:
    copies = {message.id: message for message in shown.made if message.id}
    for stored in whole.made:
        message = copies.get(stored.id or "", stored)
        numbers, first = step_numbers(stored), step_of(stored).get("step", 0)
        # Version 0.2.0 made one call a message, and reported on the message.
        for calls in [[call] for call in message.tool_calls] if numbers else [message.tool_calls]:
            ids = [call["id"] for call in calls]
            results = [whole.outputs[id_] for id_ in ids if id_ in whole.outputs]
            parts = [
                part for id_ in ids if id_ in shown.outputs for part in parts_of(shown.outputs[id_])
            ]
            yield _Made(
                numbers.get(ids[0], first) if numbers else first,
                calls,
                parts or [TRIMMED if results else _NO_RESULT],
                has_failed=any(result.status == "error" for result in results),
                is_latest=stored is whole.made[-1] and any(message is m for m in shown.made),
            )


def _trimmed(step: Step) -> _Made:
    call = ToolCall(name=step.tool, args={}, id=None)
    return _Made(step.number, [call], [TRIMMED], has_failed=False, is_latest=False)


def _reports(steps: Sequence[_Made], stop: _Marks) -> Iterator[Part]:
    for step in steps:
        is_edited = step.is_latest and stop.get("reason") == Reason.ALTERED.code
        tools = (
            f"{c['name']} with {arguments_of(c)}" if is_edited else c["name"] for c in step.calls
        )
        yield from headed(step_heading(step.number, *tools, has_failed=step.has_failed), step.parts)


def step_heading(number: int, *tools: str, has_failed: bool = False) -> str:
    return ", ".join([f"Step {number}", *tools, *(["failed"] if has_failed else [])]) + ":"


def not_run(left: Sequence[Step], stop: _Marks) -> list[str]:
    """The line that names the steps that were left, if there are any."""
    listed = ", ".join(f"step {step.number} ({step.tool})" for step in left)
    reason, tool = stop.get("reason", ""), stop.get("tool")
    why = _UNFILLED if tool and reason == Reason.PLACEHOLDER.code else _STOP_WORDING.get(reason)
    about = f" ({tool})" if tool else ""
    return [f"Not run: {listed}." + (f" Reason{about}: {why}." if why else "")] if left else []


def _cut_off(steps: Sequence[_Made], shown: _Stretch, stop: _Marks) -> str | list[Part]:
    if not any(map(step_numbers, shown.made)):
        return joined([_CUT_OFF_0_2, *_reports(steps, stop)])
    # This is sent in the user's role, so it holds no output.
    listed = (
        f"step {step.number} ({call['name']})"
        + (", which failed" if step.has_failed else "")
        + (", which may not have run" if step.parts == [_NO_RESULT] else "")
        for step in steps
        for call in step.calls
    )
    return _CUT_OFF.format("; ".join(listed))
