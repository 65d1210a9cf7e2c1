"""Every option, and its check."""

import inspect
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any, Literal

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import Runnable

from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._stored import ARGUMENTS, CHAIN_NAME
from ddr_middleware._upstream import undispatched

logger = logging.getLogger("ddr_middleware")

SIGNAL_NAME = "return_direct"
BOOKKEEPING_TOOLS = ("write_todos", "tool_search")
EVERY_TOOL = "*"

Formatter = Callable[[ToolCall, ToolMessage], str] | Sequence[str] | Literal[False] | None
Rule = (
    Mapping[str, Mapping[str, Any]]
    | Callable[[ToolCall, ToolMessage], Iterable[Mapping[str, Any]] | None]
)
Condition = Mapping[str, object] | Callable[[ToolMessage], object] | Literal[True]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the developer chose. `DirectReturnMiddleware` describes each field."""

    trigger: Literal["tool", "argument"] | None = "tool"
    reply: bool | frozenset[str] = True
    chain: bool = False
    read_only: frozenset[str] = frozenset()
    follow: Mapping[str, Rule] = field(default_factory=dict)
    allow: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset(BOOKKEEPING_TOOLS)
    decide: Callable[[Any], Any] | None = None
    failed: Callable[[ToolMessage], bool] = looks_failed
    succeeded: Mapping[str, Condition] = field(default_factory=dict)
    checker: Runnable[Any, Any] | bool = True
    formatters: Mapping[str, Formatter] = field(default_factory=dict)
    history: Literal["once", "keep", "omit"] = "once"
    shadow: bool = False
    tool_name: str = SIGNAL_NAME
    tool_description: str | None = None
    _warned: set[object] = field(default_factory=set, compare=False, repr=False)

    def __post_init__(self) -> None:
        require_choice("trigger", self.trigger, ("tool", "argument", None))
        require_choice("chain", self.chain, (True, False))
        require("failed", self.failed, _is_sync(self.failed), "a sync function of a ToolMessage")
        require(
            "succeeded",
            self.succeeded,
            _is_by_name(self.succeeded, _is_condition),
            "a mapping from tool names to a dict of fields and their values, such as "
            "{'status': 'paid'}, a sync function of a ToolMessage, or True",
        )
        require(
            "formatters",
            self.formatters,
            _is_by_name(self.formatters, _is_formatter),
            "a mapping from tool names, or '*', to sync functions of (ToolCall, ToolMessage), "
            "such as {'*': as_markdown}, to lists of fields, to False or to None",
        )
        require(
            "checker",
            self.checker,
            isinstance(self.checker, bool | Runnable),
            "True, False, a chat model or a 'provider:name' string",
        )
        require(
            "tool_name",
            self.tool_name,
            isinstance(self.tool_name, str) and re.fullmatch(r"[\w-]{1,64}", self.tool_name, re.A),
            "1 to 64 ASCII letters, digits, underscores or hyphens",
        )
        is_taken = self.chain and self.tool_name == CHAIN_NAME
        require("tool_name", self.tool_name, not is_taken, "another name than the chain tool's")
        decide, text = self.decide, self.tool_description
        require("decide", decide, decide is None or callable(decide), "a function of a ToolRound")
        require_choice("history", self.history, ("once", "keep", "omit"))
        require_choice("shadow", self.shadow, (True, False))
        has_text = isinstance(text, str) and text.strip()
        require("tool_description", text, text is None or has_text, "text")

    @property
    def has_replies(self) -> bool:
        return self.reply is not False

    @property
    def teaches_placeholders(self) -> bool:
        return self.chain or (self.trigger is not None and self.has_replies)

    @property
    def changes_tools(self) -> bool:
        return self.chain or self.trigger is not None

    @cached_property
    def named_tools(self) -> frozenset[str]:
        listed = () if isinstance(self.reply, bool) else self.reply
        by_name = (self.succeeded, self.formatters, self.follow)
        return self.read_only.union(listed, self.allow or (), *by_name) - {EVERY_TOOL}

    @cached_property
    def tools_in_rules(self) -> frozenset[str]:
        dicts = (rule for rule in self.follow.values() if isinstance(rule, Mapping))
        return frozenset(self.follow).union(*dicts)

    def reply_may_hide(self, tool_name: str) -> bool:
        return self.reply if isinstance(self.reply, bool) else tool_name in self.reply

    def is_signal(self, tool_name: str | None) -> bool:
        return self.trigger == "tool" and tool_name == self.tool_name

    def is_chain(self, tool_name: str | None) -> bool:
        return self.chain and tool_name == CHAIN_NAME

    def is_ours(self, tool_name: str | None) -> bool:
        return self.is_signal(tool_name) or self.is_chain(tool_name)

    def is_lookup(self, tool_name: str, arguments: dict[str, Any]) -> bool:
        return str(undispatched(tool_name, arguments)[0]) in self.read_only

    def may_act_on(self, call: ToolCall) -> bool:
        """Whether a call may ask for a direct return, write a chain or have follow-ups."""
        name, arguments = call["name"], call["args"]
        may_ask = self.trigger == "argument" and any(map(arguments.get, ARGUMENTS))
        return may_ask or self.is_ours(name) or str(undispatched(name, arguments)[0]) in self.follow

    def may_end_turn(self, tool_name: str) -> bool:
        return tool_name not in self.ignore and (self.allow is None or tool_name in self.allow)

    def warn_once(self, about: object, message: str, *arguments: object) -> None:
        if about not in self._warned:
            self.never_warn(about)
            logger.warning(message, *arguments)

    def never_warn(self, about: object) -> None:
        self._warned.add(about)


def require(option: str, value: object, valid: object, accepted: str) -> None:
    if not valid:
        raise ValueError(f"`{option}` must be {accepted}; got {value!r}.")


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    # Compare types too, or 1 would pass for True.
    valid = any(isinstance(value, type(choice)) and value == choice for choice in choices)
    require(option, value, valid, f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}")


def tool_names(option: str, value: Iterable[str], also: str = "") -> frozenset[str]:
    accepted = f"{also}a list, tuple or set of tool names, such as ['open_file']"
    require(option, value, isinstance(value, Iterable) and not isinstance(value, str), accepted)
    names = list(value)
    require(option, value, all(isinstance(name, str) for name in names), accepted)
    return frozenset(names)


def warn_of_misspelt_names(tools: Iterable[Tool], options: Options) -> None:
    """Warn once of each name that is no tool's, if a tool has one like it.

    Any other may be a tool that a selector holds back, or another agent's.
    """
    if not options.named_tools:
        return
    offered = frozenset(map(name_of, tools))
    for name, meant in _misspelt(options.named_tools, options.read_only, offered):
        if not options.is_ours(meant):
            message = (
                "An option names the tool %r, which the model was not offered. Did you mean %r?"
            )
            options.warn_once(name, message, name, meant)


@lru_cache(maxsize=256)  # It is asked before every model call.
def _misspelt(
    names: frozenset[str], lookups: frozenset[str], tools: frozenset[str | None]
) -> list[tuple[str, str]]:
    by_lower_case = {tool.lower(): tool for tool in tools if tool}
    return [
        (name, by_lower_case[nearest])
        for name in sorted(names - tools)
        # Lookups are often held back, and alike: `get_user` is no slip for `get_order`.
        for nearest in get_close_matches(
            name.lower(), by_lower_case, n=1, cutoff=0.8 if name in lookups else 0.6
        )
    ]


def _is_by_name(value: object, is_valid: Callable[[object], bool]) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(name, str) and is_valid(entry) for name, entry in value.items()
    )


def _is_condition(value: object) -> bool:
    # No field at all would hold for every result, and an empty set or a function for none.
    def can_hold(wanted: object) -> bool:
        return (
            bool(wanted) and all(map(can_hold, wanted))
            if isinstance(wanted, Set)
            else not callable(wanted)
        )

    is_fields = _is_by_name(value, can_hold)
    return value is True or _is_sync(value) or (is_fields and bool(value))


def _is_formatter(value: object) -> bool:
    is_list = (
        isinstance(value, list | tuple) and value and all(isinstance(f, str) and f for f in value)
    )
    return value is None or value is False or _is_sync(value) or bool(is_list)


def _is_sync(function: object) -> bool:
    return callable(function) and not inspect.iscoroutinefunction(function)
