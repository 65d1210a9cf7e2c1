"""Puts back a chain's call that a summary has taken, since its steps' output is sent inside it."""

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._chains.plan import chain_calls
from ddr_middleware._delivery.feature import Outgoing
from ddr_middleware._options import Options
from ddr_middleware._stored import CHAIN_CALL_KEY, TRIMMED, own_result, step_of


def restore_chain_call(request: Outgoing, options: Options) -> None:
    """Only where the thread itself has lost it, since later requests must extend this one."""
    head = _upstream.graph_value(CHAIN_CALL_KEY, None)
    if head is None or not chain_calls(head):
        return
    head = _upstream.without_bound_thinking(head)
    thread = _restored(_upstream.graph_thread(), head, options)
    if thread and (messages := _restored(request.messages, head, options)):
        request.thread, request.messages = thread, messages
        _upstream.replace_thread(thread)


def _restored(messages: list[AnyMessage], head: AIMessage, options: Options) -> list[AnyMessage]:
    """The messages with the call before its first step, or none if there is nothing to mend."""
    chain_id = chain_calls(head)[0]["id"]
    steps = (n for n, message in enumerate(messages) if step_of(message).get("chain") == chain_id)
    start = next(steps, None)
    if start is None or any(message.id == head.id for message in messages):
        return []
    results = (_result(call, options) for call in head.tool_calls)
    return [*messages[:start], head, *results, *messages[start:]]


def _result(call: ToolCall, options: Options) -> ToolMessage:
    text = own_result(call["name"]) if options.is_ours(call["name"]) else TRIMMED
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"])
