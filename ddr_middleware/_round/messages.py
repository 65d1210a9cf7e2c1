"""Reads the latest round or chain of tool calls from a conversation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool

from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool
from ddr_middleware._round.asking import Ask, ask_by_calls, ask_by_signal, sets_reply
from ddr_middleware._round.evidence import Evidence
from ddr_middleware._round.facts import Chain, Exchange, Record, RoundFacts
from ddr_middleware._round.plan import BadChainError, Step, chain_calls, read_plan
from ddr_middleware._stored import CHECK_KEY, STEP_JUDGED_KEY, follow_up_of, step_marker, step_of


def read_round(
    messages: Sequence[BaseMessage],
    options: Options,
    *,
    end: int | None = None,
    evidence: Evidence | None = None,
    takes_arguments: Callable[[str], bool] = lambda name: True,
) -> RoundFacts | None:
    """Read the round that `messages[:end]` closes with, or give `None` if there is none.

    Args:
        messages: The conversation. Only its tail is read.
        options: The developer's options.
        end: Where the conversation stops; by default, at its end.
        evidence: What a running agent knows of its calls beyond the messages.
        takes_arguments: Whether a `return_direct` argument of the named tool is ours, rather
            than the tool's own.
    """
    last = exchange_before(messages, len(messages) if end is None else end)
    if last is None:
        return None
    message = last.message
    is_garbled = any(options.is_signal(call.get("name")) for call in message.invalid_tool_calls)
    is_lone = not is_garbled and all(options.is_signal(c["name"]) for c in message.tool_calls)
    read = previous(last) if is_lone else None
    found = [*leading_up_to(read, options), last] if read else leading_up_to(last, options)
    if follow_up_of(found[0].message):  # A summary has taken the place of what they follow.
        return None
    weighed = (evidence or Evidence()).with_records(found)
    exchanges = tuple(exchange for exchange in weighed if not follow_up_of(exchange.message))
    round_ = replace(
        _round_of(exchanges[:-1] if read else exchanges, options, takes_arguments),
        follow_ups=tuple(exchange for exchange in weighed if follow_up_of(exchange.message)),
    )
    if read:
        ask = ask_by_signal([signal["args"] for signal in message.tool_calls], options)
        return replace(round_, exchanges=exchanges, ask=ask, was_read=True)
    return replace(round_, ask=Ask("tool")) if is_garbled else round_


def _round_of(
    exchanges: tuple[Exchange, ...], options: Options, takes_arguments: Callable[[str], bool]
) -> RoundFacts:
    head, *steps = exchanges
    written, last = head.message.tool_calls, exchanges[-1]
    calls = [call for call in written if not options.is_ours(call["name"])]
    numbers = {id(call): number for number, call in enumerate(calls, 1)}
    records = [
        replace(r, number=numbers[id(r.call)]) for r in head.records if id(r.call) in numbers
    ]
    endings = [call["args"] for call in written if options.is_signal(call["name"])]

    chain, ending = _read_chain(head, steps, options) if options.chain else (None, None)
    if chain:
        calls += (call for step in steps for call in step.message.tool_calls)
        records = list(_chain_records(records, steps))
        endings += [ending.args] if ending and options.trigger else []
    asking = last.message.tool_calls[-1:] if steps else written
    ask = (
        ask_by_signal(endings, options)
        if endings
        else ask_by_calls(asking, last.results, options, takes_arguments)
    )
    has_reply = options.trigger == "argument" and any(
        sets_reply(call) and takes_arguments(call["name"]) for call in calls
    )
    return RoundFacts(
        exchanges, tuple(calls), tuple(records), ask=ask, chain=chain, has_reply_argument=has_reply
    )


def _read_chain(
    head: Exchange, steps: Sequence[Exchange], options: Options
) -> tuple[Chain | None, Step | None]:
    """Give the chain that these steps are part of, and its `return_direct`."""
    calls = chain_calls(head.message)
    markers = [step_of(exchange.message) for exchange in (head, *steps)]
    if not calls:
        if markers[-1]:
            return Chain(str(markers[-1].get("chain")), is_cut_off=True), None
        return None, None
    chain_id = calls[0]["id"] or ""
    *before, made = accumulate((len(step.message.tool_calls) for step in steps), initial=0)
    if markers[1:] != [step_marker(chain_id, count + 1) for count in before]:
        return Chain(chain_id, is_cut_off=True), None
    try:
        plan = read_plan(calls[0], options)
    except BadChainError as error:
        return Chain(chain_id, problem=str(error)), None
    return Chain(chain_id, plan.steps[:made], plan.steps[made:]), plan.ending


def _chain_records(beside: Sequence[Record], steps: Sequence[Exchange]) -> Iterator[Record]:
    """Give a chain's records by their steps' numbers. It judged all that came before an action."""
    records = [replace(record, number=-record.number) for record in beside]
    made = 0
    for step in steps:
        if step.message.additional_kwargs.get(STEP_JUDGED_KEY):
            verdicts = step.message.response_metadata.get(CHECK_KEY, {}).get("verdicts", ())
            lookups = {v["tool_call_id"] for v in verdicts if v["verdict"] == "lookup"}
            for record in records:
                is_lookup = record.call["id"] in lookups
                yield replace(record, was_passed=True, was_called_lookup=is_lookup)
            records = []
        records += (replace(record, number=made + record.number) for record in step.records)
        made += len(step.message.tool_calls)
    yield from records


def leading_up_to(last: Exchange, options: Options) -> list[Exchange]:
    """Give the model's exchange, and those that we made in its place up to this one."""
    exchanges = [last]
    while has_our_calls(exchanges[-1].message, options) and (earlier := previous(exchanges[-1])):
        exchanges.append(earlier)
    return exchanges[::-1]


def has_our_calls(message: AIMessage, options: Options) -> bool:
    return bool(follow_up_of(message) or (options.chain and step_of(message)))


def turn_up_to(exchange: Exchange | None) -> Iterator[Exchange]:
    """Give an exchange and the earlier ones of its turn, latest first."""
    while exchange:
        yield exchange
        exchange = previous(exchange)


def previous(exchange: Exchange) -> Exchange | None:
    """Give the exchange that leads straight up to this one."""
    earlier = exchange_before(exchange.conversation, exchange.index)
    return earlier if earlier and not earlier.is_interrupted else None


def exchange_before(messages: Sequence[BaseMessage], end: int) -> Exchange | None:
    """Give the last assistant message before a position, if it makes calls."""
    for index in range(end - 1, -1, -1):
        message = messages[index]
        if isinstance(message, AIMessage):
            following = messages[index + 1 : end]
            return Exchange(messages, index, message, following) if message.tool_calls else None
    return None


def was_written(text: str, messages: Sequence[BaseMessage], tool: Tool | None) -> bool:
    """Tell whether a user or a tool wrote a text, as in a message template that uses `{{1}}`."""
    if isinstance(tool, BaseTool) and text in f"{tool.description} {tool.args}":
        return True
    # An error may only be quoting the model.
    others = (m for m in reversed(messages) if getattr(m, "status", None) != "error")
    return any(text in message.text for message in others if message.type in ("human", "tool"))
