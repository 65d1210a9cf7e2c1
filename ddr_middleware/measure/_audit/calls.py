"""Walk a conversation: count each call's tokens, and ask the middleware about each round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from ddr_middleware._replay import (
    ANSWER_KEY,
    DECLINED_KEY,
    OMITTED_ANSWER,
    REPEATED_ANSWER,
    SHADOW_KEY,
    Answer,
    Declined,
    Options,
    Reason,
    Replay,
    as_stored,
    for_log,
    is_direct_return,
    presumed_return,
    replay,
    step_of,
    text_of,
)
from ddr_middleware.measure._audit.chains import (
    AsStep,
    Extra,
    Foresight,
    LoggedChain,
    logged_chain,
    wrong_step,
)
from ddr_middleware.measure._audit.costs import Tokens
from ddr_middleware.measure._audit.rule import Kind, classify, words
from ddr_middleware.measure._audit.signal import call_texts, message_tokens
from ddr_middleware.measure._logs import Conversation
from ddr_middleware.measure._tokens import compact_json, count_tokens

_REASONS = {reason.code: reason.value for reason in Reason}
# These speak against the request as it was written, so another might have been granted.
_REQUESTS_FAULT = {
    Reason.MALFORMED_REQUEST,
    Reason.NOT_REQUESTED,
    Reason.REPLY_NOT_ALLOWED,
    Reason.NOT_TEXT,
    Reason.EMPTY,
    Reason.REPR,
    Reason.LAYOUT,
    Reason.PLACEHOLDER,
    Reason.AMBIGUOUS_PLACEHOLDER,
}


@dataclass(frozen=True)
class Ending:
    """A round that ended a turn, and the answer that followed it.

    Attributes:
        question: What the user last said.
        unsafe: Why the safety rules would let neither a reply nor the output through.
        kind: What the rule makes of the answer.
        answer_tokens: The answer's length.
        reply_tokens: Its length as a call's argument, where quotes and line breaks are escaped,
            or `None` if no reply may be said.
        echo_tokens: The length of the output, or `None` if it could not be shown.
        opening: What it adds to ask in a chain's last step.
    """

    round: Replay
    question: str
    answer: str
    tools: tuple[str, ...]
    unsafe: str | None
    kind: Kind
    answer_tokens: int
    reply_tokens: int | None
    echo_tokens: int | None
    opening: Extra


@dataclass(frozen=True)
class Call:
    """A model call, or a message with which the middleware saved one.

    Attributes:
        index: Its position among the logged messages.
        turn: The position of what the user last said, which is the `question`.
        tools: The names of the tools that it calls, without ours.
        round: The round before it.
        assumed: Whether the log shows it only by the lack of a further model call.
        ending: The round that it answers, if it calls nothing.
        as_step: How it would do as a chain's step, if the safety rules allow that.
        wrong_step: What a wrong guess at it would add, if it is a call in mid-turn.
        chain: The chain that it writes.
        extra: What a chain has added, if this is that chain's last call.
    """

    index: int
    message: AIMessage
    tokens: Tokens
    tools: tuple[str, ...]
    turn: int
    question: str
    round: Replay | None
    assumed: bool
    ending: Ending | None = None
    as_step: AsStep | None = None
    wrong_step: Extra | None = None
    chain: LoggedChain | None = None
    extra: Extra | None = None

    @property
    def asked(self) -> Replay | None:
        """The round before it, if someone asked to return that."""
        return self.round if self.round and self.round.outcome else None

    @property
    def returned(self) -> bool:
        return is_direct_return(self.message)

    @property
    def shadowed(self) -> bool:
        return SHADOW_KEY in self.message.response_metadata

    @property
    def is_step(self) -> bool:
        return bool(step_of(self.message))


def read_calls(conversation: Conversation, options: Options) -> Iterator[Call]:
    """Give a conversation's assistant messages in order, leaving out mere history."""
    options = for_log(conversation.messages, options)
    stored = list(as_stored(conversation.messages, options))
    if conversation.source != "thread" and isinstance(last := stored[-1][1], AIMessage):
        # A log of model calls that ends on a request: a decline would have been one more call.
        stored += ((len(conversation.messages), m) for m in presumed_return(last, options))
    messages = [message for _, message in stored]
    sizes = list(map(message_tokens, messages))
    rounds = {}
    for at, (index, message) in enumerate(stored):
        if isinstance(message, AIMessage) and not step_of(message):
            rounds[at] = replay(messages, at, options)
            messages[at] = _recognised(message, rounds[at], index in conversation.unbilled)
    judge = _Judge(messages, sizes, options)
    prompt = sum(count_tokens(compact_json(tool)) for tool in conversation.tools)
    turn, question, after_call = 0, "", False
    chain = None
    for at, ((index, _), message) in enumerate(zip(stored, messages, strict=True)):
        if chain and at == chain.end:
            prompt, chain = prompt + chain.extra.kept, None
        if isinstance(message, HumanMessage):
            turn, question = index, message.text
        elif isinstance(message, AIMessage):
            is_history, is_step = index in conversation.unbilled, bool(step_of(message))
            returned = is_direct_return(message)
            written = message_tokens(message) if returned else sizes[at]
            tokens = _logged_tokens(message) or Tokens(prompt, written)
            tokens = replace(tokens, skipped=is_step or returned)
            prompt = tokens.input  # Later counts start from the last figure that is known.
            tools, assumed = _tools(message, options), index == len(conversation.messages)
            call = Call(index, message, tokens, tools, turn, question, rounds.get(at), assumed)
            if not is_step and (chain := logged_chain(messages, sizes, at, options)):
                prompt -= chain.own
                first = messages[chain.steps[0]] if chain.steps else message
                call = replace(call, chain=chain, tools=tools or _tools(first, options))
            if chain and at == chain.calls[-1]:
                call = replace(call, extra=chain.extra)
            is_billed = not is_history or (returned and after_call)
            after_call = not is_history
            if is_billed and (not chain or at in chain.calls):
                yield judge.judged(call, at)
        prompt += sizes[at]


def makes_calls(message: AIMessage) -> bool:
    return bool(message.tool_calls or message.invalid_tool_calls)


def logged_decline(message: AIMessage) -> str | None:
    """Give the middleware's own reason for calling the model, if the log has kept it."""
    marker = message.response_metadata.get(DECLINED_KEY)
    code = marker.get("reason") if isinstance(marker, dict) else None
    return _REASONS.get(code, code[:100]) if isinstance(code, str) else None


def _tools(message: BaseMessage, options: Options) -> tuple[str, ...]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    return tuple(call["name"] or "" for call in calls if not options.is_ours(call["name"]))


class _Judge:
    """Asks the safety rules, and then the rule of thumb, whether each model call was needed."""

    def __init__(
        self, messages: Sequence[BaseMessage], sizes: Sequence[int], options: Options
    ) -> None:
        self._messages, self._sizes = messages, sizes
        self._options = options
        self._foresight = Foresight()
        self._words: set[str] = set()
        self._read = 0

    def judged(self, call: Call, at: int) -> Call:
        round_, message = call.round, call.message
        if round_ and not makes_calls(message):
            call = replace(call, ending=self._ending(call, round_))
        elif round_ and call.tools and not call.chain:
            calls = [c for c in message.tool_calls if not self._options.is_ours(c["name"])]
            results = 0  # A chain that stops gets none.
            if _may_be_step(message, round_):
                step = self._foresight.as_step(round_, calls, self._known(round_))
                call = replace(call, as_step=step)
                after = range(len(self._messages))[at + 1 : at + 1 + len(message.tool_calls)]
                results = sum(self._sizes[n] for n in after if self._messages[n].type == "tool")
            call = replace(call, wrong_step=wrong_step(calls, results))
        if not (call.as_step and call.as_step.foreseeable):
            self._foresight.restart()
        return call

    def _known(self, round_: Replay) -> set[str]:
        """Give the words from before a round's results. Each message is read once at most."""
        for message in self._messages[self._read : round_.index + 1]:
            self._words |= words("\n".join((message.text, *call_texts(message))))
            self._read += 1
        return self._words

    def _ending(self, call: Call, round_: Replay) -> Ending:
        answer = call.message
        shown = [(c, result) for c, result in round_.pairs if c["name"] not in self._options.ignore]
        tools = tuple(dict.fromkeys(made["name"] for made, _ in shown))
        size = _visible(answer)
        escapes = max(0, count_tokens(compact_json(answer.text)[1:-1]) - count_tokens(answer.text))
        with_reply, as_is = round_.if_asked("Done."), round_.if_asked()
        # What the middleware did outranks what these options say that it would do.
        was_granted = call.returned or call.shadowed
        may_reply = isinstance(with_reply, Answer) or (
            was_granted and (bool(round_.replies) or isinstance(as_is, Declined))
        )
        outputs: list[str] = [result.text for _, result in shown]
        if isinstance(as_is, Answer) and as_is.is_formatted:
            outputs = [as_is.text]

        unsafe = logged_decline(answer)
        if unsafe is None or unsafe in _REQUESTS_FAULT:
            unsafe = None
            if isinstance(with_reply, Declined) and isinstance(as_is, Declined) and not was_granted:
                unsafe = as_is.reason.value
        kind: Kind = "read"
        if call.returned:
            kind = "reply" if round_.replies else "echo"
        # The rule cannot see what an image told the model.
        elif not unsafe and all(text_of(result) is not None for _, result in shown):
            kind = classify(answer.text, tools, outputs, self._known(round_))
        return Ending(
            round_,
            call.question,
            answer.text,
            tools,
            unsafe,
            "read" if kind == "reply" and not may_reply else kind,
            size,
            size + escapes if may_reply else None,
            sum(map(count_tokens, outputs)) if isinstance(as_is, Answer) else None,
            self._foresight.opening(round_),
        )


def _may_be_step(message: AIMessage, round_: Replay) -> bool:
    if message.invalid_tool_calls or logged_decline(message):
        return False
    return not (round_.alone or round_.stopped or round_.if_chained())


def _logged_tokens(message: AIMessage) -> Tokens | None:
    if not (usage := message.usage_metadata):
        return None
    cache = usage["input_token_details"]
    return Tokens(
        usage["input_tokens"],
        usage["output_tokens"],
        cache["cache_read"],
        cache["cache_creation"],
        logged=True,
    )


def _recognised(message: AIMessage, round_: Replay | None, is_history: bool) -> AIMessage:
    """Mark a direct return that was logged in a shape with no place for that, such as OpenAI's."""
    if not round_ or makes_calls(message):
        return message
    if SHADOW_KEY in message.response_metadata or logged_decline(message):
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


def _visible(answer: AIMessage) -> int:
    """Count an answer's tokens without the thinking that came before it."""
    usage = answer.usage_metadata
    if not usage:
        return count_tokens(answer.text)
    reasoning = usage["output_token_details"]["reasoning"]
    if reasoning or text_of(answer) is not None:
        return usage["output_tokens"] - reasoning
    return min(usage["output_tokens"], count_tokens(answer.text))
