"""Runs one task once in one arm, and meters it."""

import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from ddr_middleware._replay import CHECK_KEY
from ddr_middleware.measure._errors import summary
from ddr_middleware.measure._eval.arms import Agents, wait
from ddr_middleware.measure._eval.grading import Outcome, grade
from ddr_middleware.measure._eval.history import read_history
from ddr_middleware.measure._eval.task import EvalTask
from ddr_middleware.measure._logs.usage import Usage, read_usage
from ddr_middleware.measure._logs.values import mapping

MAX_MODEL_CALLS = 30
_WAITED = "the agent stopped to wait for a person"
_APPROVAL = {"type": "approve"}


class Key(NamedTuple):
    """Names a run: the task's id, the arm, and the repeat, from 1."""

    task: str
    arm: str
    repeat: int


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run. It has an `outcome`, or else an `error` from the provider or the agent.

    Attributes:
        model_calls: Every model call of the run, with the checks.
        usage: The tokens of those calls, or `None` unless the server reported them all.
        call_usage: The same, call by call. Earlier releases did not save it.
        checks: How many of the calls were the middleware's checks.
        check_usage: The checks' part of `usage`.
        served_by: The models' names, as the server gave them.
    """

    task: str
    arm: str
    repeat: int
    model_calls: int
    usage: Usage | None
    call_usage: list[Usage] = field(default_factory=list)
    checks: int = 0
    check_usage: Usage | None = field(default_factory=Usage)
    seconds: float
    served_by: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    error: str | None = None
    error_source: Literal["provider", "agent"] | None = None

    @property
    def key(self) -> Key:
        return Key(self.task, self.arm, self.repeat)

    @property
    def waited(self) -> bool:
        return bool(self.outcome and _WAITED in self.outcome.problems)


def run_trial(
    key: Key, task: EvalTask, agents: Agents, approve: bool
) -> tuple[Trial, BaseException | None]:
    agent, is_async = agents.build(key.arm)
    if approve and getattr(agent, "checkpointer", True) is None:
        agent = agent.copy({"checkpointer": InMemorySaver()})  # Nothing resumes without one.

    def invoke(given: object, config: object) -> Any:
        while True:
            state = wait(agent.ainvoke(given, config)) if is_async else agent.invoke(given, config)
            if not (approve and (answers := _approvals(state))):
                return state
            given = Command(resume=answers)

    return metered(key, invoke, read_history(task.history), task.prompt, partial(grade, task))


def _approvals(state: object) -> dict[str, object]:
    """Answer the reviews that a run waits for. No other interrupt has a known answer."""
    answers: dict[str, object] = {}
    for interrupt in mapping(state).get("__interrupt__", ()):
        match interrupt.value:
            case {"action_requests": [*calls]}:
                answers[interrupt.id] = {"decisions": [_APPROVAL] * len(calls)}
            case {"type": "tool_approval"}:
                answers[interrupt.id] = _APPROVAL
    return answers


def metered(
    key: Key,
    invoke: Callable[[Any, Any], Any],
    history: list[BaseMessage],
    prompt: str,
    judge: Callable[..., Outcome],
) -> tuple[Trial, BaseException | None]:
    """Put a prompt to an agent, and return the trial with the exception behind its `error`."""
    meter = _Meter()
    earlier = {message.id for message in history}
    config = {"callbacks": [meter], "configurable": {"thread_id": str(uuid.uuid4())}}
    turn: list[BaseMessage] = []
    crash, unfinished = None, ""
    started = time.perf_counter()
    try:
        state = invoke({"messages": [*history, HumanMessage(prompt)]}, config)
        if not isinstance(state, Mapping) or not state.get("messages"):
            raise TypeError("the agent must give a state with `messages`")
        # By id and not by position, since middleware may trim or summarise the earlier turns.
        turn = [m for m in convert_to_messages(state["messages"]) if m.id not in earlier]
        if state.get("__interrupt__"):
            unfinished = _WAITED
    except (_TooManyCallsError, GraphRecursionError):
        unfinished = f"no answer after {len(meter.calls)} model calls"
    except Exception as raised:
        crash = raised
    seconds = time.perf_counter() - started

    # The meter also knows of a provider's error that middleware turned into an apology.
    error = meter.error or crash
    trial = Trial(
        **key._asdict(),
        model_calls=len(meter.calls) + len(meter.checks),
        usage=_total(meter.calls + meter.checks),
        call_usage=[used for used in meter.calls + meter.checks if used],
        checks=len(meter.checks),
        check_usage=_total(meter.checks),
        seconds=seconds,
        served_by=sorted(meter.served_by),
        outcome=None if error else judge(turn, unfinished=unfinished),
        error=summary(error) if error else None,
        error_source="provider" if meter.error else "agent" if crash else None,
    )
    return trial, error


def _total(calls: list[Usage | None]) -> Usage | None:
    counts = [astuple(used) for used in calls if used]
    return Usage(*map(sum, zip(*counts, strict=True))) if all(calls) else None


class _TooManyCallsError(Exception):
    pass


class _Meter(BaseCallbackHandler):
    """Counts the agent's model calls, with those of subagents, and apart from them the checks."""

    raise_error = True
    run_inline = True

    def __init__(self) -> None:
        self.calls: list[Usage | None] = []
        self.checks: list[Usage | None] = []
        self.served_by: set[str] = set()
        self.error: BaseException | None = None
        self._check_runs: set[uuid.UUID] = set()

    def on_chat_model_start(self, *args: Any, run_id: uuid.UUID, **kwargs: Any) -> None:
        if (kwargs.get("metadata") or {}).get("lc_source") == CHECK_KEY:
            self._check_runs.add(run_id)
        elif len(self.calls) >= MAX_MODEL_CALLS:
            raise _TooManyCallsError(f"an evaluation allows {MAX_MODEL_CALLS} model calls a task")

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        self.error = error

    def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **kwargs: Any) -> None:
        if not any(response.generations):
            self.error = ValueError("the server's reply holds no message")
            return
        message = getattr(response.generations[0][0], "message", None) or AIMessage("")
        used = read_usage(message.usage_metadata)
        self.error = None  # A retry or a fallback worked, or the model took over from a check.
        counted = self.checks if run_id in self._check_runs else self.calls
        counted.append(Usage.of(used) if used else None)
        if name := message.response_metadata.get("model_name"):
            self.served_by.add(str(name))
