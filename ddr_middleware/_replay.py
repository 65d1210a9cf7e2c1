"""All that `measure` takes from the core: its names, and its decision on a logged round."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._data.reprs import read_repr
from ddr_middleware._data.text import SEPARATOR, excerpt, text_of
from ddr_middleware._decision.guess import fails_shown
from ddr_middleware._decision.outcomes import Answer, Declined
from ddr_middleware._decision.safety import passing_objections
from ddr_middleware._decision.verdict import answer_for, guarded, settle
from ddr_middleware._middleware import DirectReturnMiddleware
from ddr_middleware._offer.arguments import ArgumentTrigger
from ddr_middleware._offer.folding import Folder, not_run, step_heading
from ddr_middleware._offer.tools import CHAIN_DESCRIPTION, Tools, own_tools, signal_tool
from ddr_middleware._options import SIGNAL_NAME, Options, require
from ddr_middleware._round.asking import Ask, sets_flag
from ddr_middleware._round.facts import Exchange, RoundFacts
from ddr_middleware._round.messages import read_round
from ddr_middleware._round.plan import MAX_STEPS, BadChainError, Plan, Step, chain_calls, read_plan
from ddr_middleware._stored import (
    ANSWER_KEY,
    BAD_CHAIN,
    CHAIN_NAME,
    CHAIN_RESULT,
    DECLINED_KEY,
    FLAG_ARGUMENT,
    OMITTED_ANSWER,
    REPEATED_ANSWER,
    REPLY_ARGUMENT,
    SHADOW_ANSWER_KEY,
    SHADOW_KEY,
    SIGNAL_REPLY,
    SIGNAL_RESULT,
    STEP_KEY,
    Reason,
    follow_up_of,
    has_reliable_status,
    is_direct_result,
    is_direct_return,
    step_marker,
    step_of,
)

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
    "follow_up_of",
    "for_log",
    "has_reliable_status",
    "is_direct_result",
    "is_direct_return",
    "options_of",
    "own_tools",
    "presumed_return",
    "read_plan",
    "read_repr",
    "replay",
    "require",
    "signal_tool",
    "step_of",
    "text_of",
]

_REFUSAL = BAD_CHAIN.partition("{")[0]
_STEP_ID = re.compile("call_[0-9a-f]{32}")


@dataclass(frozen=True)
class Replay:
    """A logged round, and what the middleware says to it."""

    _round: RoundFacts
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

    def _settled(self, round_: RoundFacts) -> Answer | Declined:
        answer = answer_for(round_, self._options)
        return settle(round_, answer, None) if isinstance(answer, Answer) else answer

    def if_chained(self) -> Declined | None:
        """Give the reason, if there is one, why a chain would not go past these results."""
        if self._round.chain and self._round.chain.problem:
            return Declined(Reason.BAD_CHAIN)
        return guarded(
            lambda: next(passing_objections(self._round, self._options, to_act=True), None)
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


def _unreadable(messages: Sequence[BaseMessage], end: int) -> RoundFacts:
    """Stand in for a round whose calls were all invalid, or were cut from the log."""
    for index in range(end - 1, -1, -1):
        if isinstance(message := messages[index], AIMessage):
            return RoundFacts((Exchange(messages, index, message, messages[index + 1 : end]),))
    return RoundFacts((Exchange(messages, -1, AIMessage(""), messages[:end]),))


def as_sent(chain: Sequence[BaseMessage], options: Options) -> Sequence[BaseMessage]:
    """Give what the model is sent of a chain's stored messages."""
    return Folder(options, (), {}).folded(cast("list[AnyMessage]", list(chain)))


def as_stored(
    messages: Sequence[BaseMessage], options: Options
) -> Iterator[tuple[int, BaseMessage]]:
    """Give the messages as a thread stores them, each with its position in the log.

    A logged request holds a chain's steps as one result, and some shapes drop their markers. A
    step that is rebuilt has the position of its chain's call.
    """
    chain_id, start = "", 0
    left: list[Step] = []
    ending: Sequence[Step] = ()
    rebuilt: list[BaseMessage] = []
    stop: dict[str, object] = {}
    for at, message in enumerate(messages):
        if left and isinstance(message, ToolMessage) and message.tool_call_id == chain_id:
            if message.text.startswith(_REFUSAL):
                stop, left = {DECLINED_KEY: Declined(Reason.BAD_CHAIN).marker}, []
                message = message.model_copy(update={"status": "error"})
            elif message.text != CHAIN_RESULT:
                (rebuilt, stop), left = _unfolded(message, left, ending), []
                message = (
                    message.model_copy(update={"content": CHAIN_RESULT}) if rebuilt else message
                )
        elif not isinstance(message, ToolMessage):
            yield from ((start, made) for made in rebuilt)
            if left and _is_step(message, left[0]):
                message = _marked(message, {STEP_KEY: step_marker(chain_id, left.pop(0).number)})
            elif options.chain and (plan := _plan(message, options)):
                chain_id = str(chain_calls(cast("AIMessage", message))[0]["id"])
                start, left, ending = at, list(plan.steps), plan.written[len(plan.steps) :]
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
    result: ToolMessage, steps: Sequence[Step], ending: Sequence[Step]
) -> tuple[list[BaseMessage], dict[str, object]]:
    """Give the steps and the stop for which the middleware would have written a chain's result."""
    text, found = str(result.text), list[tuple[int, int, bool]]()
    for step in steps:
        after = found[-1][1] if found else 0
        headings = {step_heading(step.number, step.tool, has_failed=f): f for f in (False, True)}
        places = [
            (at, at + len(h), f) for h, f in headings.items() if (at := text.find(h, after)) >= 0
        ]
        if not places:
            break
        found.append(min(places))
    left, stop = [*steps[len(found) :], *ending], dict[str, object]()
    for reason, tool in product(Reason, {None, *(step.tool for step in steps)}):
        marker = Declined(reason, tool).marker
        if left and text.endswith(line := not_run(left, marker)[0]):
            text, stop = text.removesuffix(line), {DECLINED_KEY: marker}
    ends = [*(start for start, _, _ in found[1:]), len(text)]
    made: list[BaseMessage] = []
    for step, (_, start, failed), end in zip(steps, found, ends, strict=False):
        output = text[start:end].removeprefix("\n").removesuffix(SEPARATOR)
        made += _made(step, result.tool_call_id, output, failed=failed)
    return made, stop
