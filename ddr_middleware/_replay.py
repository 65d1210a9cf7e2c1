"""Replays a logged round through the middleware's own decision. The audit's one way in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._data.text import SEPARATOR, excerpt, text_of
from ddr_middleware._decision.guess import fails_shown
from ddr_middleware._decision.outcomes import Answer, Declined, Reason
from ddr_middleware._decision.safety import (
    Circumstances,
    answer_for,
    guarded,
    passing_objections,
    settle,
)
from ddr_middleware._middleware import DirectReturnMiddleware
from ddr_middleware._offer.folding import STOP_WORDING, folded
from ddr_middleware._offer.tools import (
    CHAIN_DESCRIPTION,
    CHAIN_RESULT,
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    SIGNAL_RESULT,
    ArgumentTrigger,
    Tools,
    own_tools,
    signal_tool,
)
from ddr_middleware._options import CHAIN_NAME, SIGNAL_NAME, Options, require
from ddr_middleware._round.asking import Ask, sets_flag
from ddr_middleware._round.messages import Exchange, Round, read_round
from ddr_middleware._round.plan import MAX_STEPS, BadChainError, Plan, Step, chain_calls, read_plan
from ddr_middleware._stored import (
    ANSWER_KEY,
    BAD_CHAIN,
    DECLINED_KEY,
    OMITTED_ANSWER,
    REPEATED_ANSWER,
    SHADOW_ANSWER_KEY,
    SHADOW_KEY,
    STEP_KEY,
    has_reliable_status,
    is_direct_result,
    is_direct_return,
    step_marker,
    step_of,
)
from ddr_middleware._upstream import with_content

__all__ = [
    "ANSWER_KEY",
    "CHAIN_DESCRIPTION",
    "CHAIN_NAME",
    "CHAIN_RESULT",
    "DECLINED_KEY",
    "FLAG_ARGUMENT",
    "MAX_STEPS",
    "OMITTED_ANSWER",
    "REPEATED_ANSWER",
    "REPLY_ARGUMENT",
    "SEPARATOR",
    "SHADOW_ANSWER_KEY",
    "SHADOW_KEY",
    "SIGNAL_NAME",
    "SIGNAL_REPLY",
    "SIGNAL_RESULT",
    "Answer",
    "ArgumentTrigger",
    "BadChainError",
    "Declined",
    "DirectReturnMiddleware",
    "Options",
    "Reason",
    "Replay",
    "Tools",
    "as_sent",
    "as_stored",
    "excerpt",
    "fails_shown",
    "for_log",
    "has_reliable_status",
    "is_direct_result",
    "is_direct_return",
    "options_of",
    "own_tools",
    "presumed_return",
    "read_plan",
    "replay",
    "require",
    "signal_tool",
    "step_of",
    "text_of",
]

_REFUSAL = BAD_CHAIN.partition("{")[0]
_STEP_ID = re.compile("call_[0-9a-f]{32}")
_NOT_RUN = re.compile(r"Not run: step [^\n]*+\Z")


@dataclass(frozen=True)
class Replay:
    """A logged round, and what the middleware says to it."""

    _round: Round
    _options: Options

    @property
    def message(self) -> AIMessage:
        """The message that made the calls."""
        return self._round.exchanges[0].message

    @property
    def index(self) -> int:
        """That message's position."""
        return self._round.exchanges[0].index

    @property
    def is_chain(self) -> bool:
        return self._round.chain is not None

    @property
    def stopped(self) -> bool:
        """Whether it is a chain that did not make all of its steps."""
        return self._round.running_chain is not None

    @property
    def pairs(self) -> list[tuple[ToolCall, ToolMessage]]:
        """Each call that has a result, with that result."""
        return [(record.call, record.result) for record in self._round.records]

    @property
    def replies(self) -> tuple[str, ...]:
        return self._round.replies

    @property
    def trigger(self) -> Literal["tool", "argument"] | None:
        """How the model asked, or `None` if it did not."""
        if self._round.ask and self._round.ask.trigger == "tool":
            return "tool"
        return "argument" if self.replies or any(map(sets_flag, self._round.calls)) else None

    @property
    def alone(self) -> bool:
        """Whether a model call was spent on the signal alone."""
        return self._round.was_read or not self._round.calls

    @cached_property
    def outcome(self) -> Answer | Declined | None:
        """What comes of the logged request, or `None` if the middleware met none."""
        if self._round.ask is None or self.stopped:
            return None
        return self._settled(self._round)

    def if_allowed(self) -> Answer | Declined:
        """Give what the safety rules make of the round as it was logged."""
        return answer_for(self._round, self._options)

    def if_asked(self, *replies: str) -> Answer | Declined:
        """Give what would have come of a signal with these replies, or with none."""
        return self._settled(replace(self._round, ask=Ask("tool", replies)))

    def _settled(self, round_: Round) -> Answer | Declined:
        answer = answer_for(round_, self._options)
        return settle(round_, answer, None) if isinstance(answer, Answer) else answer

    def if_chained(self) -> Declined | None:
        """Give the reason, if there is one, why a chain would not go past these results."""
        if self._round.chain and self._round.chain.is_bad:
            return Declined(Reason.BAD_CHAIN)
        return guarded(
            lambda: next(passing_objections(self._round, self._options, Circumstances()), None)
        )


def options_of(middleware: DirectReturnMiddleware) -> Options:
    is_ours = isinstance(middleware, DirectReturnMiddleware)
    require("middleware", middleware, is_ours, "an instance of DirectReturnMiddleware")
    return middleware._options


def for_log(messages: Sequence[BaseMessage], options: Options) -> Options:
    """Keep how the options judge a result, and let the log say what the model was offered."""
    # An agent without chains may have a tool of its own with that name.
    has_chains = options.tool_name != CHAIN_NAME and any(
        step_of(m) or _plan(m, options) or (m.type == "tool" and m.text.startswith(_REFUSAL))
        for m in messages
    )
    return replace(options, trigger="tool", chain=has_chains)


def replay(messages: Sequence[BaseMessage], end: int, options: Options) -> Replay | None:
    """Replay the round whose results `messages[:end]` closes with, under the trigger it used."""
    if end == 0 or not isinstance(messages[end - 1], ToolMessage):
        return None
    round_ = read_round(messages, options, end=end) or _unreadable(messages, end)
    by_signal = round_.ask is not None and round_.ask.trigger == "tool"
    arguments = {name for call in round_.calls for name in call["args"]}
    if not by_signal and arguments & {FLAG_ARGUMENT, REPLY_ARGUMENT}:
        options = replace(options, trigger="argument")
        round_ = read_round(messages, options, end=end) or round_
    return Replay(round_, options)


def _unreadable(messages: Sequence[BaseMessage], end: int) -> Round:
    """Stand in for a round whose calls were all invalid, or were cut from the log."""
    for index in range(end - 1, -1, -1):
        if isinstance(message := messages[index], AIMessage):
            return Round((Exchange(messages, index, message, messages[index + 1 : end]),))
    return Round((Exchange(messages, -1, AIMessage(""), messages[:end]),))


def as_sent(chain: Sequence[BaseMessage], options: Options) -> Sequence[BaseMessage]:
    """Give what the model is sent of a chain's stored messages."""
    return folded(cast("list[AnyMessage]", list(chain)), options, None)


def as_stored(
    messages: Sequence[BaseMessage], options: Options
) -> Iterator[tuple[int, BaseMessage]]:
    """Give the messages as a thread stores them, each with its position in the log.

    A logged request holds a chain's steps as one result, and some shapes drop their markers. A
    step that is rebuilt has the position of its chain's call.
    """
    chain_id, start = "", 0
    left: list[Step] = []
    rebuilt: list[BaseMessage] = []
    stop: dict[str, object] = {}
    for at, message in enumerate(messages):
        if left and isinstance(message, ToolMessage) and message.tool_call_id == chain_id:
            if message.text.startswith(_REFUSAL):
                stop, left = {DECLINED_KEY: Declined(Reason.BAD_CHAIN).marker}, []
                message = message.model_copy(update={"status": "error"})
            elif message.text != CHAIN_RESULT:
                (rebuilt, stop), left = _unfolded(message, left), []
                message = with_content(message, CHAIN_RESULT) if rebuilt else message
        elif not isinstance(message, ToolMessage):
            yield from ((start, made) for made in rebuilt)
            if left and _is_step(message, left[0]):
                message = _marked(message, {STEP_KEY: step_marker(chain_id, left.pop(0).number)})
            elif options.chain and (plan := _plan(message, options)):
                chain_id = str(chain_calls(cast("AIMessage", message))[0]["id"])
                start, left = at, list(plan.steps)
            else:
                left = []
            message = _marked(message, stop) if stop else message
            rebuilt, stop = [], {}
        yield at, message
    yield from ((start, made) for made in rebuilt)


def presumed_return(last: AIMessage, options: Options) -> list[BaseMessage]:
    """Give what follows a message if its request is granted, or nothing if it makes none."""
    messages: list[BaseMessage] = [last]
    messages += (ToolMessage("", tool_call_id=call["id"]) for call in last.tool_calls)
    if options.chain and (plan := _plan(last, options)):
        chain_id = str(chain_calls(last)[0]["id"])
        messages += (made for step in plan.steps for made in _made(step, chain_id, ""))
    round_ = replay(messages, len(messages), options)
    if not (round_ and round_.trigger):
        return []
    metadata: dict[str, object] = {ANSWER_KEY: {}, "model_name": None}
    return [*messages[1:], AIMessage("\n".join(round_.replies), response_metadata=metadata)]


def _plan(message: BaseMessage, options: Options) -> Plan | None:
    if isinstance(message, AIMessage) and (calls := chain_calls(message)):
        with suppress(BadChainError):
            return read_plan(calls[0], options)
    return None


def _is_step(message: BaseMessage, step: Step) -> bool:
    if step_of(message) or not isinstance(message, AIMessage):
        return bool(step_of(message))
    made = [(c["name"], bool(_STEP_ID.fullmatch(c["id"] or ""))) for c in message.tool_calls]
    return made == [(step.tool, True)] and not (message.text or message.usage_metadata)


def _marked(message: BaseMessage, marks: dict[str, object]) -> BaseMessage:
    return message.model_copy(update={"response_metadata": marks | message.response_metadata})


def _made(step: Step, chain_id: str, output: str, *, failed: bool = False) -> list[BaseMessage]:
    call = ToolCall(name=step.tool, args=step.args, id=f"{chain_id}-{step.number}")
    metadata = {STEP_KEY: step_marker(chain_id, step.number), "model_name": None}
    return [
        AIMessage("", tool_calls=[call], response_metadata=metadata),
        ToolMessage(output, tool_call_id=call["id"], status="error" if failed else "success"),
    ]


def _unfolded(
    result: ToolMessage, steps: Sequence[Step]
) -> tuple[list[BaseMessage], dict[str, object]]:
    """Read the steps that ran, and the marker of why the rest did not, from a chain's result."""
    text, stop = str(result.text), dict[str, object]()
    if ending := _NOT_RUN.search(text):
        text = text[: ending.start()]
        for code, why in STOP_WORDING.items():
            if ending[0].endswith(f": {why}."):
                stop[DECLINED_KEY] = {"reason": code}
    headings: list[re.Match[str]] = []
    for step in steps:
        pattern = rf"Step {step.number}, {re.escape(step.tool)}(?: with {{.*}})?(, failed)?:\n?"
        if not (found := re.compile(pattern).search(text, headings[-1].end() if headings else 0)):
            break
        headings.append(found)
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    made: list[BaseMessage] = []
    for step, heading, end in zip(steps, headings, ends, strict=False):
        output = text[heading.end() : end].removesuffix("\n\n")
        made += _made(step, result.tool_call_id, output, failed=bool(heading[1]))
    return made, stop
