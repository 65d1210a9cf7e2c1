"""Who asked for a direct return, and with which closing sentence."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolCall

from ddr_middleware._options import Options
from ddr_middleware._results.text import is_empty
from ddr_middleware._round.facts import Ask, Round
from ddr_middleware._stored import (
    FLAG_ARGUMENT,
    REPLY_ARGUMENT,
    SIGNAL_REPLY,
    Trigger,
    is_direct_result,
)

# Strict mode makes the model fill every argument, if only with a blank or a word for nothing.
_FILLER = re.compile(r"""\s*+(?:null|none|nil|undefined|n/a|""|'')\s*+""", re.IGNORECASE)

# By a tool's name, whether the trigger's arguments in its calls are ours, and not its own.
IsOurs = Callable[[str], bool]


def ask_of(round_: Round, options: Options, is_ours: IsOurs) -> Ask | None:
    last = round_.exchanges[-1].message
    if round_.was_read:
        return _by_signal([signal["args"] for signal in last.tool_calls], options)
    if any(options.is_signal(call.get("name")) for call in last.invalid_tool_calls):
        return Ask("tool")
    written = round_.head.message.tool_calls
    signals = [call["args"] for call in written if options.is_signal(call["name"])]
    if round_.chain and round_.chain.ending and options.trigger:
        signals.append(round_.chain.ending.args)
    return _by_signal(signals, options) if signals else _by_calls(round_, options, is_ours)


def has_reply_argument(round_: Round, options: Options, is_ours: IsOurs) -> bool:
    """Whether any call has a reply, even where that does not ask."""
    calls = round_.calls if options.trigger == "argument" else ()
    return any(_is_given(c["args"].get(REPLY_ARGUMENT)) and is_ours(c["name"]) for c in calls)


def _by_signal(signals: Sequence[dict[str, Any]], options: Options) -> Ask:
    ask = _with_replies("tool", [signal.get(SIGNAL_REPLY) for signal in signals], options)
    unknown = (v for signal in signals for name, v in signal.items() if name != SIGNAL_REPLY)
    return replace(ask, malformed=True) if any(map(_is_given, unknown)) else ask


def _by_calls(round_: Round, options: Options, is_ours: IsOurs) -> Ask | None:
    """What the arguments and the results ask for. Of a chain, only the last step may ask."""
    latest = round_.latest
    calls = latest.message.tool_calls[-1:] if round_.steps else latest.message.tool_calls
    by_argument: set[str | None] = set()
    if options.trigger == "argument":
        ours = [call for call in calls if is_ours(call["name"])]
        ask = _with_replies("argument", [c["args"].get(REPLY_ARGUMENT) for c in ours], options)
        if ask.replies or ask.malformed:
            return ask
        by_argument = {call["id"] for call in ours if _sets_flag(call)}
    results = (latest.results[call["id"]] for call in calls if call["id"] in latest.results)
    asking = by_argument | {result.tool_call_id for result in results if is_direct_result(result)}
    if not asking:
        return None
    needed = {call["id"] for call in calls if call["name"] not in options.ignore}
    if not needed <= asking:
        return Ask(trigger=None)
    return Ask("argument" if by_argument & needed else "result")


def _sets_flag(call: ToolCall) -> bool:
    flag = call["args"].get(FLAG_ARGUMENT)
    # Some models write every argument as a string.
    return flag is True or (isinstance(flag, str) and flag.strip().lower() == "true")


def _with_replies(trigger: Trigger, values: list[object], options: Options) -> Ask:
    given = [value for value in values if _is_given(value)]
    replies = [value for value in given if isinstance(value, str) and options.has_replies]
    return Ask(trigger, tuple(dict.fromkeys(replies)), malformed=len(replies) < len(given))


def _is_given(value: object) -> bool:
    if isinstance(value, str):
        return not (is_empty(value) or _FILLER.fullmatch(value))
    return value is not None
