"""Whether a model call could have been skipped.

The round before it is rewritten with a request in it, and the middleware's own decision says what
comes of that. The rule of thumb says whether a model would have made that request.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit import sizes
from ddr_middleware.measure._audit.checks import AssumedChecker, Check
from ddr_middleware.measure._audit.restore import (
    Exchange,
    calls_in,
    decline_of,
    makes_calls,
    pairs_in,
    wording_of,
)
from ddr_middleware.measure._audit.words import classify, verb, words, words_of
from ddr_middleware.measure._tokens import compact_json, count_tokens

# These speak against the request as it was written, so another might have been granted.
_REQUESTS_FAULT = {
    *("malformed_request", "not_requested", "reply_not_allowed", "placeholder", "made_up"),
    *("ambiguous_placeholder", "unread_lookup", "not_text", "empty", "repr", "layout", "unfit"),
}
_QUOTED_FIELDS = 20


class Way(NamedTuple):
    """What a request takes: tokens for the model to write, and for every later call to read."""

    written: float
    kept: float
    checks: Sequence[Check] = ()
    skips: bool = True


@dataclass(slots=True)
class Skip:
    """Whether and how a model call that read a round could have been skipped.

    Attributes:
        kind: What the rule makes of an answer. A call in mid-turn is "ahead", "read" or "unsafe".
        tools: The tools of the round.
        ways: What the safety rules allow: "reply" and "echo" for an answer, or else "ahead".
        unsafe: Why they allow nothing.
        useless: For a call in mid-turn, what a useless step of its size would add.
        was_skipped: Whether the log has it as a chain's step.
    """

    kind: str
    tools: tuple[str, ...]
    ways: dict[str, Way] = field(default_factory=dict)
    unsafe: str | None = None
    useless: Way | None = None
    was_skipped: bool = False


class Skips:
    """Judges the calls of one conversation without the middleware, in order."""

    def __init__(self, checker: AssumedChecker, options: core.Options) -> None:
        self._checker = checker
        self._options = replace(options, trigger="tool", chain=False, follow={})
        self._chaining = replace(self._options, chain=True, tool_name=core.SIGNAL_NAME)
        self._round: Exchange = []
        self._known: set[str] = set()  # The words of all that came before that round's results.

    def judge(self, exchange: Exchange, done_by: str | None = None) -> Skip | None:
        """Judge the next call. `done_by` is the way in which the log has skipped it, if any."""
        head, skip = exchange[0], None
        if isinstance(head, AIMessage) and self._round and self._round[-1].type == "tool":
            is_step = makes_calls(head)
            skip = self._step(exchange, done_by) if is_step else self._ending(head, done_by)
        self._known |= words_of(*self._round[1:], head)
        self._round = exchange
        return skip

    def _ending(self, answer: AIMessage, done_by: str | None) -> Skip:
        pairs = [p for p in pairs_in(self._round) if p[0]["name"] not in self._options.ignore]
        tools = tuple(dict.fromkeys(call["name"] for call, _ in pairs))
        if (reason := decline_of(answer)[0]) and reason not in _REQUESTS_FAULT:
            return Skip("read", tools, unsafe=wording_of(reason))
        outputs: list[str] = [result.text for _, result in pairs]
        as_is, showing = self._asked({}, "echo")
        if isinstance(as_is, core.Answer) and as_is.is_formatted:
            outputs = [as_is.text]
        is_text = all(core.text_of(result) is not None for _, result in pairs)
        kind = done_by or (
            classify(answer.text, tools, outputs, self._known) if is_text else "read"
        )
        with_reply, confirming = self._asked({core.SIGNAL_REPLY: self._reply(answer)}, kind)

        size, ways = _visible(answer), {}
        asking = sizes.CALL_TOKENS + count_tokens(core.SIGNAL_RESULT)
        # What the middleware did outranks what these options say that it would do.
        if isinstance(as_is, core.Answer) or done_by == "echo":
            shown = sum(map(count_tokens, outputs))
            ways["echo"] = Way(sizes.CALL_TOKENS, asking + shown - size, showing)
        if isinstance(with_reply, core.Answer) or done_by == "reply":
            # As an argument, its quotes and line breaks are escaped.
            escapes = count_tokens(compact_json(answer.text)[1:-1]) - count_tokens(answer.text)
            reply = size + max(0, escapes)
            ways["reply"] = Way(sizes.CALL_TOKENS + reply, asking + reply, confirming)
        if not ways and isinstance(as_is, core.Declined):
            return Skip("read", tools, unsafe=as_is.reason.value)
        return Skip("read" if kind == "reply" and kind not in ways else kind, tools, ways)

    def _reply(self, answer: AIMessage) -> str:
        """A stand-in for the answer as a reply, with placeholders for what it quotes of lookups."""
        said, quoted = words(answer.text), ["Done."]
        for number, (call, result) in enumerate(pairs_in(self._round), 1):
            if verb(call["name"]) == "action" or call["name"] in self._options.ignore:
                continue
            data = core.content_data(result)
            for place, value in core.walk(data if isinstance(data, dict | list) else result.text):
                text = None if isinstance(value, dict | list) else core.as_text(value)
                if text and said & words(text) - self._known:
                    quoted.append("{{" + ".".join(map(str, (number, *place))) + "}}")
        return " ".join(quoted[:_QUOTED_FIELDS])

    def _asked(self, arguments: dict[str, str], kind: str) -> tuple[object, Sequence[Check]]:
        head, *results = self._round
        signal = ToolCall(name=self._options.tool_name, args=arguments, id="signal")
        if not isinstance(head, AIMessage):  # Its calls were cut from the log.
            return core.Declined(core.Reason.UNPAIRED), ()
        asking = head.model_copy(update={"tool_calls": [*head.tool_calls, signal]})
        messages = [asking, *results, ToolMessage(core.SIGNAL_RESULT, tool_call_id="signal")]
        return self._checker.outcome(messages, self._options, kind)

    def _step(self, exchange: Exchange, done_by: str | None) -> Skip:
        """Calls could be written ahead if they need nothing from the round but a whole output.

        They must also pass that on, or go on through a list with the same tool.
        """
        (head, *results), calls = self._round, calls_in(exchange)
        tools = tuple(dict.fromkeys(call["name"] for call in calls_in(self._round)))
        whole = {result.text.strip() for result in results} - {""}
        values = [value for call in calls for value in call["args"].values()]
        passed = [value for value in values if isinstance(value, str) and value.strip() in whole]
        rest = words(compact_json([value for value in values if value not in passed]))
        repeats = all(call["name"] in tools for call in calls)
        kind = "ahead" if done_by or ((passed or repeats) and rest <= self._known) else "read"

        steps = [{"tool": c["name"], "args": c["args"]} for c in (*calls_in([head]), *calls[:1])]
        chain = ToolCall(name=core.CHAIN_NAME, args={"steps": steps}, id="chain")
        marker = {core.STEP_KEY: core.step_marker("chain", 1)}
        messages: list[BaseMessage] = [
            AIMessage("", tool_calls=[chain]),
            ToolMessage(core.CHAIN_RESULT, tool_call_id="chain"),
            head.model_copy(update={"response_metadata": head.response_metadata | marker}),
        ]
        outcome, checks = self._checker.outcome([*messages, *results], self._chaining, kind)

        kept = sizes.STEP_TOKENS * len(calls) - sum(map(count_tokens, passed))
        written = kept + sizes.call_tokens(*calls)
        useless = Way(written, written + sizes.message_tokens(*exchange[1:]), skips=False)
        is_stopped = not isinstance(outcome, core.Steps) or decline_of(exchange[0])[0]
        if is_stopped and not done_by:
            return Skip("unsafe", tools, useless=useless)
        return Skip(
            kind, tools, {"ahead": Way(written, kept, checks)}, None, useless, bool(done_by)
        )


def _visible(answer: AIMessage) -> int:
    """An answer's tokens without the thinking that came before it."""
    usage = answer.usage_metadata
    if not usage:
        return count_tokens(answer.text)
    reasoning = usage["output_token_details"]["reasoning"]
    if reasoning or core.text_of(answer) is not None:
        return usage["output_tokens"] - reasoning
    return min(usage["output_tokens"], count_tokens(answer.text))
