"""Judges a finished conversation against its task."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from subprocess import TimeoutExpired
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._errors import EvalError
from ddr_middleware.measure._eval.task import EvalTask
from ddr_middleware.measure._eval.wording import matches, mentions, reproduces

# Why a return was missed, by code: the middleware's reasons, and those that it cannot know.
MISSED_REASONS = {reason.code: str(reason) for reason in core.Reason} | {
    "not_asked": "the model did not ask",
    "unfinished": "the run gave no answer",
    "not_recorded": "the run was saved by 0.1.0",
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the user got. A rate's field is `None` where the task does not count towards it.

    Attributes:
        answer: The text that ended the turn.
        tool_calls: The names of the tools called, round by round.
        direct: Whether the turn ended without a last model call.
        problems: Each way in which the run fell short of its task.
        wrong_return: It ended directly, and the user needed the model's reading or got a wrong
            answer.
        missed_return: It could have ended directly, and the model was called on the results.
        exact: The answer is the task's `exact`, byte for byte.
        missed_reason: The code of the reason for a missed return.
    """

    answer: str
    tool_calls: list[list[str]]
    direct: bool
    success: bool
    problems: list[str]
    wrong_return: bool
    missed_return: bool | None
    exact: bool | None
    missed_reason: str | None = None


def grade(task: EvalTask, messages: Sequence[BaseMessage], *, unfinished: str = "") -> Outcome:
    """Grade a turn. `unfinished` says why the run has no answer, if it has none."""
    rounds = [m.tool_calls for m in messages if isinstance(m, AIMessage) and m.tool_calls]
    answer, direct = ("", False) if unfinished else _ending(messages)
    if unfinished:
        problems = [unfinished]
    else:
        problems = [*_answer_problems(task, answer), *_call_problems(task, rounds, messages)]
    if direct and task.direct is False and not _replied_after_reading(rounds, messages[-1]):
        problems.insert(0, "the user needed the model's reading")
    missed = bool(rounds) and not direct if task.direct else None
    return Outcome(
        answer=answer,
        tool_calls=[[call["name"] for call in calls] for calls in rounds],
        direct=direct,
        success=not problems,
        problems=problems,
        wrong_return=direct and bool(problems),
        missed_return=missed,
        exact=None if task.exact is None else answer == task.exact,
        missed_reason=("unfinished" if unfinished else _why_called(messages)) if missed else None,
    )


def _why_called(messages: Sequence[BaseMessage]) -> str:
    """The turn's last decline. A model that did ask may not ask again after one."""
    declines = (message.response_metadata.get(core.DECLINED_KEY) for message in reversed(messages))
    return next((str(declined["reason"]) for declined in declines if declined), "not_asked")


def _ending(messages: Sequence[BaseMessage]) -> tuple[str, bool]:
    """The answer, and whether it skipped the model."""
    # LangChain's static flag ends a turn on the results themselves.
    if results := list(takewhile(lambda m: isinstance(m, ToolMessage), reversed(messages))):
        return core.SEPARATOR.join(result.text for result in reversed(results)), True
    last = messages[-1]
    return (str(last.text) if isinstance(last, AIMessage) else ""), core.is_direct_return(last)


def _replied_after_reading(rounds: list[list[ToolCall]], last: BaseMessage) -> bool:
    """Whether the reply came in a signal on its own, when the model already had the results."""
    if not core.is_direct_return(last):
        return False
    answered = last.response_metadata[core.ANSWER_KEY]["tool_call_ids"]
    replies = [str(call["args"].get(core.SIGNAL_REPLY) or "").strip() for call in rounds[-1]]
    return any(replies) and all(call["id"] not in answered for call in rounds[-1])


def _answer_problems(task: EvalTask, answer: str) -> Iterator[str]:
    if not answer.strip():
        yield "the answer is blank"
        return
    if task.exact is not None and not reproduces(answer, task.exact):
        yield "the answer does not reproduce the expected text"
    yield from (f"the answer lacks {f!r}" for f in task.contains if not mentions(answer, f))
    yield from (f"the answer holds {f!r}" for f in task.excludes if mentions(answer, f))
    try:
        yield from (
            f"the answer does not match {r!r}" for r in task.matches if not matches(answer, r)
        )
    except TimeoutExpired:
        raise EvalError(
            f"task {task.id!r}: a pattern in 'matches' ran for too long on one answer; "
            "rewrite it so that it does not backtrack, as (a|aa)+ does"
        ) from None
    if task.max_length is not None and len(answer) > task.max_length:
        yield f"the answer is longer than {task.max_length} characters"


def _call_problems(
    task: EvalTask, rounds: list[list[ToolCall]], messages: Sequence[BaseMessage]
) -> Iterator[str]:
    calls = [call for calls in rounds for call in calls]
    worked = {
        m.tool_call_id for m in messages if isinstance(m, ToolMessage) and m.status != "error"
    }
    for expected in task.calls:
        made = (c["args"] for c in calls if c["id"] in worked and c["name"] == expected.name)
        if not any(all(_holds(args.get(k), v) for k, v in expected.args.items()) for args in made):
            arguments = f" with {expected.args}" if expected.args else ""
            yield f"no call to {expected.name}{arguments} succeeded"
    called = {call["name"] for call in calls}
    yield from (f"{name} was called" for name in task.never_calls if name in called)


def _holds(given: Any, value: Any) -> bool:
    if given == value:
        return True
    if given is None or value == "" or type(value) not in (str, int, float):
        return False
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return mentions(text, value)
