"""Chains in tokens: those that a log holds, and those that its model could have written."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from ddr_middleware._replay import MAX_STEPS, Options, Replay, as_sent, step_of
from ddr_middleware.measure._audit.rule import is_foreseeable, words
from ddr_middleware.measure._audit.signal import CALL_TOKENS, call_tokens, message_tokens
from ddr_middleware.measure._tokens import compact_json, count_tokens

_HEADING_TOKENS = 8  # "Step 2, send_email:", above its result.


@dataclass(frozen=True)
class Extra:
    """Tokens that asking adds.

    Attributes:
        written: Those that the model writes.
        kept: Those that every later call reads.
        spared: Those that earlier steps have `kept`, which a skipped call does not read.
    """

    written: int = 0
    kept: int = 0
    spared: int = 0


@dataclass(frozen=True)
class LoggedChain:
    """A chain, beside the agent that would have made each step in a model call of its own.

    Attributes:
        steps: The positions of its steps.
        calls: The positions of that agent's model calls. The chain's own stands in for one.
        end: The position after its last result.
        own: The tokens of our own calls and their results, which that agent does not have.
        extra: What the chain adds to that agent's tokens. References can make it negative.
    """

    steps: list[int]
    calls: list[int]
    end: int
    own: int
    extra: Extra


def logged_chain(
    messages: Sequence[BaseMessage], sizes: Sequence[int], start: int, options: Options
) -> LoggedChain | None:
    """Read the chain that the message at `start` writes, if it writes one."""
    head = messages[start]
    if not isinstance(head, AIMessage) or not any(
        options.is_chain(call["name"]) for call in head.tool_calls
    ):
        return None
    end = start + 1
    while end < len(messages) and (messages[end].type == "tool" or step_of(messages[end])):
        end += 1
    steps = [at for at in range(start, end) if step_of(messages[at])]
    ours = [call for call in head.tool_calls if options.is_ours(call["name"])]
    saved = steps[1:] if len(ours) == len(head.tool_calls) else steps

    ids = {call["id"] for call in ours}
    results = (at for at in range(start, end) if getattr(messages[at], "tool_call_id", 0) in ids)
    own = call_tokens(ours) + sum(sizes[at] for at in results)
    # The next message says why the chain stopped, which its result tells the model.
    after = [message for message in messages[end : end + 1] if message.type == "ai"]
    sent = as_sent([*messages[start:end], *after], options)
    read = sum(map(message_tokens, sent[: len(sent) - len(after)]))
    written = call_tokens(ours) - (sizes[steps[0]] if saved != steps else 0)
    extra = Extra(written, read - sum(sizes[start:end]) + own)
    return LoggedChain(steps, [start, *saved], end, own, extra)


@dataclass(frozen=True)
class AsStep:
    """A call in mid-turn that the safety rules would let be a chain's step.

    Attributes:
        foreseeable: Whether the rule says that the model could have written it ahead.
    """

    extra: Extra
    foreseeable: bool


class Foresight:
    """Follows a turn, and keeps what a model that wrote its calls as a chain has not read."""

    def __init__(self) -> None:
        self._unread: set[str] = set()
        self._length = self._kept = 0

    def restart(self) -> None:
        """Note that the model was called, and so has read everything."""
        self._unread, self._length = set(), 0

    def opening(self, round_: Replay) -> Extra:
        """Give what it takes to make a round the start of a chain, unless it is in one."""
        if self._length or round_.is_chain:
            return Extra(spared=self._kept)
        calls = round_.message.tool_calls
        longer = CALL_TOKENS + _step_tokens(calls) - call_tokens(calls)
        return Extra(longer, longer + _HEADING_TOKENS * len(calls), self._kept)

    def as_step(self, round_: Replay, calls: list[ToolCall], known: Set[str]) -> AsStep:
        """Judge the calls that follow a round. `known` has the words from before its results."""
        outputs = [result.text for _, result in round_.pairs]
        written = [_with_references(call, outputs) for call in calls]
        opening, size = self.opening(round_), _step_tokens(written)
        longer = size - call_tokens(calls) + _HEADING_TOKENS * len(calls)

        self._unread |= words("\n".join(outputs)) - known
        self._length = (self._length or len(outputs)) + len(calls)
        before = [call["name"] for call, _ in round_.pairs]
        foreseeable = self._length < MAX_STEPS and is_foreseeable(
            written, before, outputs, known, self._unread, passes_output=written != calls
        )
        extra = Extra(opening.written + size, opening.kept + longer, self._kept)
        self._kept += extra.kept if foreseeable else 0
        return AsStep(extra, foreseeable)


def wrong_step(calls: Sequence[ToolCall], result_tokens: int) -> Extra:
    """Size a step that the agent turns out not to need, by the calls that it made instead."""
    written = _step_tokens(calls)
    return Extra(written, written + result_tokens)


def _with_references(call: ToolCall, outputs: Sequence[str]) -> ToolCall:
    """Put a stand-in for a reference, with no word in it, where an argument is a whole output."""
    whole = {output.strip() for output in outputs} - {""}
    passed = (n for n, v in call["args"].items() if isinstance(v, str) and v.strip() in whole)
    return {**call, "args": call["args"] | dict.fromkeys(passed, "{{}}")}


def _step_tokens(calls: Sequence[ToolCall]) -> int:
    steps = [{"tool": call["name"], "args": compact_json(call["args"])} for call in calls]
    return count_tokens(compact_json(steps))
