"""All that `measure` takes from the core: its names, and its decision on a logged round."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Literal, TypeGuard, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import Question, Verdict
from ddr_middleware._checks.request import messages_for
from ddr_middleware._checks.review import Checks, NeedsCheck
from ddr_middleware._decision.follow_ups import MAX_FOLLOW_UPS, MAX_LEVELS
from ddr_middleware._decision.outcomes import Answer
from ddr_middleware._decision.safety import grounds_to_act, passing_objections
from ddr_middleware._decision.verdict import answer_for, confirm, guarded, settle
from ddr_middleware._middleware import DirectReturnMiddleware
from ddr_middleware._offer.arguments import ArgumentTrigger
from ddr_middleware._offer.folding import Folder, not_run, step_heading
from ddr_middleware._offer.follow_ups import FOLLOW_UP_HEADING, with_follow_ups
from ddr_middleware._offer.tools import CHAIN_DESCRIPTION, Tools, own_tools, signal_tool
from ddr_middleware._offer.with_fields import FIELDS_HEADING
from ddr_middleware._options import SIGNAL_NAME, Options, require
from ddr_middleware._results.fields import Place, as_text, content_data, walk
from ddr_middleware._results.reprs import read_repr
from ddr_middleware._results.text import SEPARATOR, excerpt, text_of
from ddr_middleware._round.asking import Ask, sets_flag
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import Exchange, RoundFacts
from ddr_middleware._round.messages import read_round
from ddr_middleware._round.plan import BadChainError, Plan, Step, chain_calls, read_plan
from ddr_middleware._stored import (
    ANSWER_KEY,
    ARGUMENTS,
    CHAIN_NAME,
    CHAIN_RESULT,
    CHECK_KEY,
    DECLINED_KEY,
    FLAG_ARGUMENT,
    FOLLOW_KEY,
    FOLLOW_UP_CHARACTERS,
    OMITTED_ANSWER,
    REPEATED_ANSWER,
    REPLY_ARGUMENT,
    SHADOW_ANSWER_KEY,
    SHADOW_FOLLOW_KEY,
    SHADOW_KEY,
    SIGNAL_REPLY,
    SIGNAL_RESULT,
    STEP_KEY,
    Reason,
    follow_up_of,
    has_reliable_status,
    is_direct_result,
    is_direct_return,
    is_made,
    step_marker,
    step_of,
    without_ours,
)

_REASONS = {reason.code: reason.value for reason in Reason}
_STEP_ID = re.compile("call_[0-9a-f]{32}")
_FOLLOW_UP = re.compile(
    re.escape(f"{SEPARATOR}{FOLLOW_UP_HEADING}\n").replace(r"\{\}", "%s")
    % (r"([^\s(]+)", r"(\{.*\})")
)

_Placed = tuple[int, BaseMessage]


class Replay:
    """A logged round, and what the middleware says to it.

    Attributes:
        index: The position of the message that made the calls.
        stopped: Whether it is a chain that did not make all of its steps.
        alone: Whether a model call was spent on the signal alone.
        followed: Whether follow-ups were made after it.
    """

    def __init__(self, round_: RoundFacts, options: Options) -> None:
        self._round, self._options = round_, options
        self.index = round_.exchanges[0].index
        self.is_chain = round_.chain is not None
        self.stopped = round_.running_chain is not None
        self.alone = round_.was_read or not round_.calls
        self.followed = bool(round_.follow_ups)
        self.pairs = [(record.call, record.result) for record in round_.records]
        self.tools = list(dict.fromkeys(record.tool for record in round_.records))
        self.replies = round_.replies

    @property
    def trigger(self) -> Literal["tool", "argument"] | None:
        """How the model asked, or `None` if it did not."""
        if self._round.ask and self._round.ask.trigger == "tool":
            return "tool"
        return "argument" if self.replies or any(map(sets_flag, self._round.calls)) else None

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
        # Without the earlier messages, or a long turn would be read again for each of its rounds.
        alone = tuple(replace(e, conversation=(), index=0) for e in self._round.exchanges)
        round_ = replace(self._round, exchanges=alone)
        objections = passing_objections(round_, self._options, to_act=True)
        found = guarded(lambda: next(objections, None) or grounds_to_act("", round_, self._options))
        return found if isinstance(found, Declined) else None


def options_of(middleware: DirectReturnMiddleware) -> Options:
    is_ours = isinstance(middleware, DirectReturnMiddleware)
    require("middleware", middleware, is_ours, "an instance of DirectReturnMiddleware")
    return middleware._options


def plain_values(result: ToolMessage) -> list[tuple[Place, str]]:
    """Give the texts and numbers among a result's fields, as a reference would read them."""
    values = ((at, v) for at, v in walk(content_data(result)) if at)
    plain = ((at, as_text(v)) for at, v in values if not isinstance(v, dict | list | bool | None))
    return [(at, text) for at, text in plain if text]


def decline_of(message: BaseMessage) -> tuple[str | None, object]:
    """Give the logged reason for calling the model, in words, and the tool at fault."""
    marker = message.response_metadata.get(DECLINED_KEY)
    if not (isinstance(marker, dict) and isinstance(code := marker.get("reason"), str)):
        return None, None
    return _REASONS.get(code, code[:100]), marker.get("tool")


def for_log(messages: Sequence[BaseMessage], options: Options, offers_chain: bool) -> Options:
    """Keep how the options judge a result, and let the log say what the model was offered."""
    # An agent without chains may have a tool of its own with that name.
    has_chains = options.tool_name != CHAIN_NAME and any(
        step_of(m) or plan_of(m, options) or decline_of(m)[0] == Reason.BAD_CHAIN for m in messages
    )
    return replace(options, trigger="tool", chain=has_chains or offers_chain)


def replay(messages: Sequence[BaseMessage], end: int, options: Options) -> Replay | None:
    """Replay the round whose results `messages[:end]` closes with, under the trigger it used."""
    if end == 0 or not isinstance(messages[end - 1], ToolMessage):
        return None
    round_ = read_round(messages, options, end=end) or _unreadable(messages, end)
    by_signal = round_.ask is not None and round_.ask.trigger == "tool"
    arguments = {name for call in round_.calls for name in call["args"]}
    if not by_signal and arguments & ARGUMENTS:
        options = replace(options, trigger="argument")
        round_ = read_round(messages, options, end=end) or round_
    return Replay(round_, options)


def _unreadable(messages: Sequence[BaseMessage], end: int) -> RoundFacts:
    """Stand in for a round whose calls were all invalid, or were cut from the log."""
    for index in range(end - 1, -1, -1):
        if isinstance(message := messages[index], AIMessage):
            return RoundFacts((Exchange(messages, index, message, messages[index + 1 : end]),))
    return RoundFacts((Exchange(messages, -1, AIMessage(""), messages[:end]),))


def as_sent(log: list[BaseMessage], start: int, end: int, options: Options) -> list[AnyMessage]:
    """Give what the model is sent of a message, and of the steps and follow-ups after it."""
    # The next message says why a chain stopped, which its result tells the model.
    marks = log[end].response_metadata if end < len(log) else {}
    exchange = with_follow_ups(cast("list[AnyMessage]", log[start:end]))
    return Folder(options, (), marks).folded(exchange)


def as_stored(messages: Sequence[BaseMessage], options: Options) -> Iterator[_Placed]:
    """Give the messages as a thread stores them, each with its position in the log.

    A logged request holds steps and follow-ups inside one result, and some shapes drop a step's
    marker. A message that is rebuilt has the position of one before it.
    """
    return _with_follow_ups_apart(_with_steps_apart(messages, options))


def _with_follow_ups_apart(placed: Iterable[_Placed]) -> Iterator[_Placed]:
    levels: defaultdict[int, list[tuple[str, ToolCall, ToolMessage]]] = defaultdict(list)

    def rebuilt() -> Iterator[BaseMessage]:
        for level, made in sorted(levels.items()):
            marker = {"level": level, "after": {call["id"]: after for after, call, _ in made}}
            metadata = {FOLLOW_KEY: marker, "model_name": None}
            yield AIMessage("", tool_calls=[c for _, c, _ in made], response_metadata=metadata)
            yield from (result for _, _, result in made)
        levels.clear()

    last = 0
    for at, message in placed:
        if isinstance(message, ToolMessage):
            message, follow_ups = _split(message)
            outputs = [(0, message)]
            for call, result in follow_ups:
                # The text does not say which output it followed, but its arguments came from it.
                values = [str(value) for value in call["args"].values()]
                level, source = max(outputs, key=lambda o: sum(v in o[1].text for v in values))
                levels[level + 1].append((source.tool_call_id, call, result))
                outputs.append((level + 1, result))
        elif not is_made(message):
            yield from ((last, made) for made in rebuilt())
        yield (last := at), message
    yield from ((last, made) for made in rebuilt())


def _split(result: ToolMessage) -> tuple[ToolMessage, list[tuple[ToolCall, ToolMessage]]]:
    """Give a result's own output, and the follow-ups that were sent at the end of it."""
    own, *parts = _FOLLOW_UP.split(text_of(result) or "", MAX_FOLLOW_UPS)
    made = []
    for at in range(0, len(parts), 3):
        name, arguments, output = parts[at : at + 3]
        try:
            call = ToolCall(name=name, args=json.loads(arguments), id=f"{result.tool_call_id}+{at}")
        except (ValueError, RecursionError):
            return result, []
        made.append((call, ToolMessage(output, tool_call_id=call["id"], name=name)))
    return (result.model_copy(update={"content": own}) if made else result), made


def _with_steps_apart(messages: Sequence[BaseMessage], options: Options) -> Iterator[_Placed]:
    chain_id, start, plan, made = "", 0, None, 0
    rebuilt: list[BaseMessage] = []
    stop: dict[str, object] = {}
    for at, message in enumerate(messages):
        if not isinstance(message, ToolMessage):
            yield from ((start, step) for step in rebuilt)
            if plan and _is_step(message, plan.steps[made:]):
                stop = {STEP_KEY: step_marker(chain_id, made + 1)}
                made += len(message.tool_calls)
            elif plan := plan_of(message, options) if options.chain else None:
                chain_id, start, made = str(chain_calls(cast("AIMessage", message))[0]["id"]), at, 0
            marks = stop | message.response_metadata
            message = message.model_copy(update={"response_metadata": marks}) if stop else message
            rebuilt, stop = [], {}
        elif plan and message.tool_call_id == chain_id and message.text != CHAIN_RESULT:
            rebuilt, stop = _unfolded(message, plan)
            stored = {"content": CHAIN_RESULT} if rebuilt else {"status": "error"}
            message = message.model_copy(update=stored)
        yield at, message
    yield from ((start, step) for step in rebuilt)


def recognised(message: AIMessage, round_: Replay | None, is_history: bool) -> AIMessage:
    """Mark a direct return that was logged in a shape with no place for that, such as OpenAI's."""
    was_called = {SHADOW_KEY, DECLINED_KEY} & message.response_metadata.keys()
    if not round_ or was_called or message.tool_calls or message.invalid_tool_calls:
        return message
    text, outcome = message.content, round_.outcome
    # A logged request holds the note that `history` sends in the answer's place.
    if text == REPEATED_ANSWER and isinstance(answer := round_.if_allowed(), Answer):
        text = answer.text
    own = [REPEATED_ANSWER, OMITTED_ANSWER, outcome.text if isinstance(outcome, Answer) else None]
    is_ours = message.text in own and not message.usage_metadata
    if not (is_ours or (is_history and outcome)):  # History that no model call wrote.
        return message
    metadata: dict[str, object] = {**message.response_metadata, ANSWER_KEY: {}}
    return message.model_copy(update={"content": text, "response_metadata": metadata})


def presumed_return(last: AIMessage, options: Options) -> list[BaseMessage]:
    """Give what follows a message if its request is granted, or nothing if it makes none."""
    messages: list[BaseMessage] = [last]
    messages += (ToolMessage("", tool_call_id=call["id"]) for call in last.tool_calls)
    if options.chain and (plan := plan_of(last, options)):
        chain_id = str(chain_calls(last)[0]["id"])
        messages += (made for step in plan.steps for made in _made(step, chain_id, ""))
    round_ = replay(messages, len(messages), options)
    if not (round_ and round_.trigger):
        return []
    metadata: dict[str, object] = {ANSWER_KEY: {}, "model_name": None}
    return [*messages[1:], AIMessage("\n".join(round_.replies), response_metadata=metadata)]


def plan_of(message: BaseMessage, options: Options) -> Plan | None:
    if isinstance(message, AIMessage) and (calls := chain_calls(message)):
        with suppress(BadChainError):
            return read_plan(calls[0], options)
    return None


def _is_step(message: BaseMessage, left: Sequence[Step]) -> TypeGuard[AIMessage]:
    if not isinstance(message, AIMessage) or not message.tool_calls:
        return False
    made = [(c["name"], bool(_STEP_ID.fullmatch(c["id"] or ""))) for c in message.tool_calls]
    is_next = made == [(step.tool, True) for step in left[: len(made)]]
    return bool(step_of(message)) or (is_next and not (message.text or message.usage_metadata))


def _made(step: Step, chain_id: str, output: str, *, failed: bool = False) -> list[BaseMessage]:
    call = ToolCall(name=step.tool, args=step.args, id=f"{chain_id}-{step.number}")
    metadata = {STEP_KEY: step_marker(chain_id, step.number), "model_name": None}
    return [
        AIMessage("", tool_calls=[call], response_metadata=metadata),
        ToolMessage(output, tool_call_id=call["id"], status="error" if failed else "success"),
    ]


def _unfolded(result: ToolMessage, plan: Plan) -> tuple[list[BaseMessage], dict[str, object]]:
    """Give the steps and the stop for which the middleware would have written a chain's result."""
    text, found = str(result.text), list[tuple[int, int, bool]]()
    for step in plan.steps:
        after = found[-1][1] if found else 0
        headings = {step_heading(step.number, step.tool, has_failed=f): f for f in (False, True)}
        places = [
            (at, at + len(h), f) for h, f in headings.items() if (at := text.find(h, after)) >= 0
        ]
        if not places:
            break
        found.append(min(places))
    left = plan.written[len(found) :]
    stop: dict[str, object] = {} if found else {DECLINED_KEY: Declined(Reason.BAD_CHAIN).marker}
    for reason, tool in product(Reason, {None, *(step.tool for step in plan.steps)}):
        marker = Declined(reason, tool).marker
        if left and text.endswith(line := not_run(left, marker)[0]):
            text, stop = text.removesuffix(line), {DECLINED_KEY: marker}
    ends = [*(start for start, _, _ in found[1:]), len(text)]
    made: list[BaseMessage] = []
    for step, (_, start, failed), end in zip(plan.steps, found, ends, strict=False):
        output = text[start:end].removeprefix("\n").removesuffix(SEPARATOR)
        made += _made(step, result.tool_call_id, output, failed=failed)
    return made, stop
