"""Whether a model call was needed: ask the safety rules, and then the rule of thumb."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit import sizes
from ddr_middleware.measure._audit.bare import Pair, Words
from ddr_middleware.measure._audit.rule import Kind, classify, words
from ddr_middleware.measure._tokens import compact_json, count_tokens

# These speak against the request as it was written, so another might have been granted.
_REQUESTS_FAULT = {
    core.Reason.MALFORMED_REQUEST,
    core.Reason.NOT_REQUESTED,
    core.Reason.REPLY_NOT_ALLOWED,
    core.Reason.NOT_TEXT,
    core.Reason.EMPTY,
    core.Reason.REPR,
    core.Reason.LAYOUT,
    core.Reason.PLACEHOLDER,
    core.Reason.AMBIGUOUS_PLACEHOLDER,
}


class Extra(NamedTuple):
    """More tokens for the model to write, and more for every later call to read."""

    written: int
    kept: int


class Skip(NamedTuple):
    """Whether and how a model call that read a round could have been skipped.

    Attributes:
        kind: What the rule makes of an answer. A call in mid-turn is "ahead", "read" or "unsafe".
        ways: What it takes, by "reply", "echo" or "ahead". Empty if the safety rules forbid it.
        tools: The tools of the round that an answer follows.
        unsafe: Why neither a reply nor the output could stand for that answer.
        wasted: What a useless step of this size would add.
    """

    kind: str
    ways: Mapping[str, Extra]
    tools: tuple[str, ...] = ()
    unsafe: str | None = None
    wasted: Extra = Extra(0, 0)


def makes_calls(message: AIMessage) -> bool:
    return bool(message.tool_calls or message.invalid_tool_calls)


def ending(answer: AIMessage, round_: core.Replay, seen: Words, options: core.Options) -> Skip:
    """Judge the answer that follows a round."""
    shown = [result for call, result in round_.pairs if call["name"] not in options.ignore]
    tools = tuple(tool for tool in round_.tools if tool not in options.ignore)
    with_reply, as_is = round_.if_asked("Done."), round_.if_asked()
    # What the middleware did outranks what these options say that it would do.
    was_granted = core.is_direct_return(answer) or core.SHADOW_KEY in answer.response_metadata
    may_reply = isinstance(with_reply, core.Answer) or (
        was_granted and (bool(round_.replies) or isinstance(as_is, core.Declined))
    )
    if (reason := core.decline_of(answer)[0]) and reason not in _REQUESTS_FAULT:
        return Skip("read", {}, tools, reason)
    if isinstance(as_is, core.Declined) and not may_reply:
        return Skip("read", {}, tools, as_is.reason.value)

    outputs: list[str] = [result.text for result in shown]
    size, ways, asking = _visible(answer), {}, sizes.CALL_TOKENS + count_tokens(core.SIGNAL_RESULT)
    if may_reply:  # As an argument, its quotes and line breaks are escaped.
        escapes = count_tokens(compact_json(answer.text)[1:-1]) - count_tokens(answer.text)
        reply = size + max(0, escapes)
        ways["reply"] = Extra(sizes.CALL_TOKENS + reply, asking + reply)
    if isinstance(as_is, core.Answer):
        outputs = [as_is.text] if as_is.is_formatted else outputs
        ways["echo"] = Extra(sizes.CALL_TOKENS, asking + sum(map(count_tokens, outputs)) - size)
    kind: Kind = "read"
    if core.is_direct_return(answer):
        kind = "reply" if round_.replies else "echo"
    # The rule cannot see what an image or a follow-up told the model.
    elif not round_.followed and all(core.text_of(result) is not None for result in shown):
        kind = classify(answer.text, tools, outputs, seen.known("\n".join(outputs), round_.index))
    return Skip("read" if kind == "reply" and not may_reply else kind, ways, tools)


def step(message: AIMessage, round_: core.Replay, pairs: Sequence[Pair], seen: Words) -> Skip:
    """Judge the calls that follow a round.

    They could have been written ahead if they need nothing from it but a whole output, and either
    pass that on or go on through a list with the same tool.
    """
    is_blocked = round_.alone or round_.stopped or message.invalid_tool_calls
    if is_blocked or core.decline_of(message)[0] or round_.if_chained():
        return as_step("unsafe", pairs)
    whole = {result.text.strip() for _, result in round_.pairs} - {""}
    values = [value for call, _ in pairs for value in call["args"].values()]
    passed = [value for value in values if isinstance(value, str) and value.strip() in whole]
    rest = compact_json([value for value in values if value not in passed])
    repeats = all(call["name"] in round_.tools for call, _ in pairs)
    is_ahead = (passed or repeats) and seen.known(rest, round_.index) == words(rest)
    return as_step("ahead" if is_ahead else "read", pairs, sum(map(count_tokens, passed)))


def as_step(kind: str, pairs: Sequence[Pair], passed: int = 0) -> Skip:
    """Size calls as a chain's steps. References stand for `passed` tokens of their arguments."""
    kept = sizes.STEP_TOKENS * len(pairs) - passed
    written = kept + sizes.call_tokens(call for call, _ in pairs)
    results = sum(sizes.message_tokens(result) for _, result in pairs if result)
    ways = {} if kind == "unsafe" else {"ahead": Extra(written, kept)}
    return Skip(kind, ways, wasted=Extra(written, written + results))


def _visible(answer: AIMessage) -> int:
    """Count an answer's tokens without the thinking that came before it."""
    usage = answer.usage_metadata
    if not usage:
        return count_tokens(answer.text)
    reasoning = usage["output_token_details"]["reasoning"]
    if reasoning or core.text_of(answer) is not None:
        return usage["output_tokens"] - reasoning
    return min(usage["output_tokens"], count_tokens(answer.text))
