"""Who asked for a direct return, and with which closing sentence."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage

from ddr_middleware._options import Options
from ddr_middleware._results.text import is_empty
from ddr_middleware._stored import (
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    Trigger,
    is_direct_result,
)

# Strict mode makes the model fill every argument, if only with a blank or a word for nothing.
_FILLER = re.compile(r"""\s*+(?:null|none|nil|undefined|n/a|""|'')\s*+""", re.IGNORECASE)


@dataclass(frozen=True)
class Ask:
    """What the model and the tools asked for.

    Attributes:
        trigger: How the whole round was asked for, or `None` if only some of its calls were.
        replies: The distinct closing sentences, as templates.
        malformed: Whether it holds something that was not offered, so its intent is unknown.
    """

    trigger: Trigger | None
    replies: tuple[str, ...] = ()
    malformed: bool = False


def may_ask(call: ToolCall, options: Options) -> bool:
    """Tell whether a call is the signal, or sets one of the trigger's arguments."""
    if options.trigger == "argument":
        return sets_flag(call) or sets_reply(call)
    return options.is_signal(call["name"])


def sets_reply(call: ToolCall) -> bool:
    return _is_given(call["args"].get(REPLY_ARGUMENT))


def sets_flag(call: ToolCall) -> bool:
    flag = call["args"].get(FLAG_ARGUMENT)
    # Some models write every argument as a string.
    return flag is True or (isinstance(flag, str) and flag.strip().lower() == "true")


def ask_by_signal(signals: Sequence[dict[str, Any]], options: Options) -> Ask:
    ask = _with_replies("tool", [signal.get(SIGNAL_REPLY) for signal in signals], options)
    unknown = (v for signal in signals for name, v in signal.items() if name != SIGNAL_REPLY)
    return replace(ask, malformed=True) if any(map(_is_given, unknown)) else ask


def ask_by_calls(
    calls: Sequence[ToolCall],
    results: Mapping[str | None, ToolMessage],
    options: Options,
    takes_arguments: Callable[[str], bool],
) -> Ask | None:
    by_argument: set[str | None] = set()
    if options.trigger == "argument":
        ours = [c for c in calls if may_ask(c, options) and takes_arguments(c["name"])]
        ask = _with_replies("argument", [c["args"].get(REPLY_ARGUMENT) for c in ours], options)
        if ask.replies or ask.malformed:
            return ask
        by_argument = {c["id"] for c in ours if sets_flag(c)}

    given = (results[call["id"]] for call in calls if call["id"] in results)
    asking = by_argument | {result.tool_call_id for result in given if is_direct_result(result)}
    if not asking:
        return None
    needed = {c["id"] for c in calls if c["name"] not in options.ignore}
    if not needed <= asking:
        return Ask(trigger=None)
    return Ask("argument" if by_argument & needed else "result")


def _with_replies(trigger: Trigger, values: list[object], options: Options) -> Ask:
    given = [value for value in values if _is_given(value)]
    replies = [value for value in given if isinstance(value, str) and options.has_replies]
    return Ask(trigger, tuple(dict.fromkeys(replies)), malformed=len(replies) < len(given))


def _is_given(value: object) -> bool:
    if isinstance(value, str):
        return not (is_empty(value) or _FILLER.fullmatch(value))
    return value is not None
