"""Reads the latest round of tool calls from a conversation, as a log would have it too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from ddr_middleware import _stored as stored
from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool
from ddr_middleware._round.facts import Exchange, Fate, Receipt, Round


def read_round(
    messages: Sequence[BaseMessage],
    options: Options,
    witness: Callable[[list[Exchange]], list[Exchange]] = list,
) -> Round | None:
    """The round that the messages close with, if there is one. Only that tail is read.

    `witness` adds to the receipts what a running agent knows beyond its messages.
    """
    last = exchange_before(messages, len(messages))
    if last is None:
        return None
    is_garbled = any(options.is_signal(c.get("name")) for c in last.message.invalid_tool_calls)
    is_lone = not is_garbled and all(options.is_signal(c["name"]) for c in last.message.tool_calls)
    read = previous(last) if is_lone else None
    found = [*leading_up_to(read, options), last] if read else leading_up_to(last, options)
    if stored.follow_up_of(found[0].message):  # A summary has taken the place of what they follow.
        return None
    found = witness([replace(exchange, receipts=tuple(_receipts(exchange))) for exchange in found])
    calls = [call for call in found[0].message.tool_calls if not options.is_ours(call["name"])]
    numbers = {id(call): number for number, call in enumerate(calls, 1)}
    real = (receipt for receipt in found[0].receipts if id(receipt.call) in numbers)
    return Round(
        exchanges=tuple(e for e in found if not stored.follow_up_of(e.message)),
        calls=tuple(calls),
        receipts=tuple(replace(receipt, number=numbers[id(receipt.call)]) for receipt in real),
        follow_ups=tuple(e for e in found if stored.follow_up_of(e.message)),
        was_read=read is not None,
    )


def _receipts(exchange: Exchange) -> Iterator[Receipt]:
    for number, call in enumerate(exchange.message.tool_calls, 1):
        if (result := exchange.results.get(call["id"])) is not None:
            yield receipt_for(number, call, result, result.response_metadata)


def receipt_for(number: int, call: ToolCall, result: ToolMessage, marks: dict[str, Any]) -> Receipt:
    """A call's receipt, by the markers that our tool hook put on its result."""
    # LangChain leaves a tool's own `ToolMessage` nameless, and `failed` tells tools apart by name.
    changes: dict[str, object] = {} if result.name else {"name": call["name"]}
    # No redactor reads an artifact, so it may still hold what was taken from the text.
    if stored.is_rewritten(result, marks):
        changes["artifact"] = None
    is_changed = stored.ran(result, marks).get("changed")
    fate = Fate.CHANGED if is_changed else Fate.RAN
    if stored.RESUMED_KEY in marks or _upstream.was_reviewed(result):
        fate = Fate.REVIEWED
    return Receipt(number, call, result.model_copy(update=changes) if changes else result, fate)


def leading_up_to(last: Exchange, options: Options) -> list[Exchange]:
    """The model's exchange, and those that we made in its place up to this one."""
    exchanges = [last]
    while has_our_calls(exchanges[-1].message, options) and (earlier := previous(exchanges[-1])):
        exchanges.append(earlier)
    return exchanges[::-1]


def has_our_calls(message: AIMessage, options: Options) -> bool:
    return bool(stored.follow_up_of(message) or (options.chain and stored.step_of(message)))


def is_of_interest(message: AIMessage, options: Options) -> bool:
    """Whether we may act on a message's calls, and so must know if they are edited."""
    return has_our_calls(message, options) or any(map(options.may_act_on, message.tool_calls))


def turn_up_to(exchange: Exchange | None) -> Iterator[Exchange]:
    """An exchange and the earlier ones of its turn, latest first."""
    while exchange:
        yield exchange
        exchange = previous(exchange)


def previous(exchange: Exchange) -> Exchange | None:
    """The exchange that leads straight up to this one."""
    earlier = exchange_before(exchange.conversation, exchange.index)
    return earlier if earlier and not earlier.is_interrupted else None


def exchange_before(messages: Sequence[BaseMessage], end: int) -> Exchange | None:
    """The last assistant message before a position, if it makes calls."""
    for index in range(end - 1, -1, -1):
        message = messages[index]
        if isinstance(message, AIMessage):
            following = messages[index + 1 : end]
            return Exchange(messages, index, message, following) if message.tool_calls else None
    return None


def was_written(text: str, messages: Sequence[BaseMessage], tool: Tool | None) -> bool:
    """Whether a user or a tool wrote a text, as in a message template that uses `{{1}}`."""
    if isinstance(tool, BaseTool) and text in f"{tool.description} {tool.args}":
        return True
    # An error may only be quoting the model.
    others = (m for m in reversed(messages) if getattr(m, "status", None) != "error")
    return any(text in message.text for message in others if message.type in ("human", "tool"))
