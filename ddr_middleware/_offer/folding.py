"""What the model is sent of a chain: its own `run_steps` call, and one result for all the steps.

Stored threads were sent this wording, so it is frozen. It depends only on stored messages, so
that each request extends the one before it.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from ddr_middleware._data.text import SEPARATOR, text_of
from ddr_middleware._decision.outcomes import Reason
from ddr_middleware._offer.tools import CHAIN_RESULT
from ddr_middleware._options import CHAIN_NAME, Options
from ddr_middleware._round.plan import BadChainError, chain_calls, read_plan
from ddr_middleware._stored import DECLINED_KEY, is_direct_return, step_of
from ddr_middleware._upstream import with_content

_Part = str | dict[str, Any]
_Stop = Mapping[str, Any]
_Made = list[tuple[AIMessage, list[ToolMessage]]]

_CUT_OFF = f"[Tool output from steps of your earlier {CHAIN_NAME} call. No later step ran.]"
_NO_RESULT = "[No result. It may not have run.]"
_NO_OUTPUT = "[No output.]"
# Where a reason's own wording would mislead the model, or not tell it what to do.
_FOR_THE_MODEL = {
    Reason.FAILED: "a result may not be a success, so read it first",
    Reason.NOT_ALLOWED: "you must read that tool's result first",
    Reason.STAND_IN: "a result may be only a part of the output, so read it first",
    Reason.REFERENCE: "a reference in the next step has no value",
    Reason.UNSAFE_REFERENCE: (
        "inside a longer string, a reference must be a number or one plain word. "
        "Write the value out"
    ),
}
STOP_WORDING = {reason.code: _FOR_THE_MODEL.get(reason, reason.value) for reason in Reason}


def folded(messages: list[AnyMessage], options: Options, stop: _Stop | None) -> list[AnyMessage]:
    """Give the messages to send: the same list, if they hold no chain.

    Args:
        messages: The request's own, so that redactions hold.
        options: The developer's options.
        stop: Why the latest chain stopped, as the model's next message is about to record it.
    """
    sent: list[AnyMessage] = []
    copied = 0
    for start in [i for i, m in enumerate(messages) if m.type == "ai" and _is_in_chain(m)]:
        if start < copied:
            continue
        made = _exchanges(messages, start)
        end = start + sum(1 + len(results) for _, results in made)
        after = next(
            (messages[i] for i in range(end, len(messages)) if messages[i].type == "ai"), None
        )
        why = stop if after is None else after.response_metadata.get(DECLINED_KEY)
        sent += messages[copied:start]
        sent += _fold(made, options, why or {}, returned=bool(after and is_direct_return(after)))
        copied = end
    return sent + messages[copied:] if copied else messages


def _is_in_chain(message: AIMessage) -> bool:
    return bool(message.tool_calls and (step_of(message) or chain_calls(message)))


def _exchanges(messages: Sequence[AnyMessage], start: int) -> _Made:
    """Give a chain's assistant messages, each with its results."""
    made: _Made = []
    for index in range(start, len(messages)):
        message = messages[index]
        if isinstance(message, ToolMessage):
            made[-1][1].append(message)
        elif isinstance(message, AIMessage) and (not made or step_of(message)):
            made.append((message, []))
        else:
            break
    return made


def _fold(made: _Made, options: Options, stop: _Stop, *, returned: bool) -> list[AnyMessage]:
    (head, results), steps = made[0], made[1:]
    if step_of(head):  # A summary has taken the place of the model's call.
        return [HumanMessage(_joined([_CUT_OFF, *_reports(made, stop)]))]
    call = chain_calls(head)[0]

    def combined(result: ToolMessage) -> ToolMessage:
        if result.tool_call_id != call["id"] or (result.status == "error" and not steps):
            return result
        parts = [] if result.text == CHAIN_RESULT else _parts(result)
        parts += _reports(steps, stop)
        # With no step and no stop, a client may have sent the thread back without our markers.
        if not returned and (steps or stop):
            parts += _not_run(call, steps, options, stop)
        return with_content(result, _joined(parts or [CHAIN_RESULT]))

    return [head, *map(combined, results)]


def _reports(steps: _Made, stop: _Stop) -> Iterator[_Part]:
    for message, results in steps:
        heading = f"Step {step_of(message).get('step')}"
        for call in message.tool_calls:
            heading += f", {call['name']}"
            if message is steps[-1][0] and stop.get("reason") == Reason.ALTERED.code:
                heading += f" with {json.dumps(call['args'], ensure_ascii=False, default=str)}"
        if any(result.status == "error" for result in results):
            heading += ", failed"
        first, *rest = [part for result in results for part in _parts(result)] or [_NO_RESULT]
        if isinstance(first, str):
            yield from (f"{heading}:\n{first}", *rest)
        else:
            yield from (f"{heading}:", first, *rest)


def _not_run(call: ToolCall, steps: _Made, options: Options, stop: _Stop) -> Iterator[str]:
    try:
        left = read_plan(call, options).written[len(steps) :]
    except BadChainError:
        return
    if left:
        listed = ", ".join(f"step {step.number} ({step.tool})" for step in left)
        why = STOP_WORDING.get(stop.get("reason", ""))
        about = f" ({stop['tool']})" if stop.get("tool") else ""
        yield f"Not run: {listed}." + (f" Reason{about}: {why}." if why else "")


def _parts(result: ToolMessage) -> list[_Part]:
    text = text_of(result)
    return list(result.content) if text is None else [text or _NO_OUTPUT]


def _joined(parts: Sequence[_Part]) -> str | list[_Part]:
    """Give one text, or blocks if some result holds an image or a file."""
    blocks: list[_Part] = []
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
        if not is_text:
            blocks += run
            continue
        text = SEPARATOR.join(map(str, run))
        if not blocks and all(isinstance(part, str) for part in parts):
            return text
        blocks.append({"type": "text", "text": text})
    return blocks
