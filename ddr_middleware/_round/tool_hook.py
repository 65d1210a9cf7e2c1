"""Our tool hook. Listed last it is innermost, so it sees the call that really runs."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.placeholders import whole_placeholder
from ddr_middleware._round.messages import exchange_before, was_written
from ddr_middleware._round.plan import strings_at
from ddr_middleware._round.state import run_notes
from ddr_middleware._stored import (
    BAD_CHAIN,
    CHAIN_KEY,
    PLACEHOLDER_REFUSAL,
    RAN_FOR_KEY,
    RAN_KEY,
    follow_up_of,
    given_arguments,
    origin,
    own_result,
    ran,
    ran_changed,
    run_marker,
)

ToolResult = ToolMessage | Command[Any]
_Value = TypeVar("_Value")


def run_call(
    request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult], options: Options
) -> ToolResult:
    seen = _seen(request)  # First, since a tool may change its arguments in place.
    with _harmless_if_unasked(request):
        return _refusal(request, options) or _finished(handler(request), seen, request, options)


async def arun_call(
    request: ToolCallRequest,
    handler: Callable[[ToolCallRequest], Awaitable[ToolResult]],
    options: Options,
) -> ToolResult:
    seen = _seen(request)
    with _harmless_if_unasked(request):
        refusal = _refusal(request, options)
        return refusal or _finished(await handler(request), seen, request, options)


@contextmanager
def _harmless_if_unasked(request: ToolCallRequest) -> Iterator[None]:
    """Let no follow-up's exception end a run that would have gone on without it."""
    try:
        yield
    except GraphBubbleUp:
        raise
    except Exception as error:
        asking, name = _asking_message(request), request.tool_call["name"]
        if not (asking and follow_up_of(asking)):
            raise
        logging.getLogger("ddr_middleware").warning("The follow-up %r raised.", name, exc_info=True)
        raise _upstream.handled(error, f"Error: {name} raised {type(error).__name__}.") from error


def _refusal(request: ToolCallRequest, options: Options) -> ToolMessage | None:
    """Give the error that stands in for a call which must not run."""
    call = request.tool_call
    problem = None
    if options.is_chain(call["name"]):
        flaw = request.state.get(CHAIN_KEY, {}).get("problem")
        problem = flaw and BAD_CHAIN.format(flaw)
    elif options.teaches_placeholders and not options.is_signal(call["name"]):
        # By `save(text="{{1}}")` a model means an output, not those five characters.
        texts = (text.strip() for _, text in strings_at(call["args"]))
        found = filter(_is_placeholder, texts)
        if not all(was_written(text, _messages(request), request.tool) for text in found):
            problem = PLACEHOLDER_REFUSAL
    if not problem:
        return None
    return ToolMessage(problem, tool_call_id=call["id"], name=call["name"], status="error")


def _is_placeholder(text: str) -> bool:
    reference = whole_placeholder(text)
    return reference is not None and reference.number > 0


def _seen(request: ToolCallRequest) -> dict[str, Any]:
    metadata = (request.tool and request.tool.metadata) or {}
    return run_marker(request.tool_call["id"], metadata, changed=not _is_as_written(request))


def _is_as_written(request: ToolCallRequest) -> bool:
    call = request.tool_call
    written = next((c for c in _written_calls(request) if c["id"] == call["id"]), None)
    name = request.tool.name if request.tool else call["name"]
    if written is None or name != written["name"]:
        return False
    given, used = given_arguments(written), given_arguments(call)
    try:
        is_kept = all(key in used and used[key] == value for key, value in given.items())
    except ValueError:  # Middleware has put in an array, which compares item by item.
        return False
    # Middleware may add an argument, such as the user's id. What a reviewer adds is an edit.
    return is_kept and (len(used) == len(given) or not _upstream.met_a_reviewer(request))


def _asking_message(request: ToolCallRequest) -> AIMessage | None:
    return next((m for m in reversed(_messages(request)) if isinstance(m, AIMessage)), None)


def _written_calls(request: ToolCallRequest) -> list[ToolCall]:
    asking = _asking_message(request)
    return asking.tool_calls if asking else []


def _messages(request: ToolCallRequest) -> list[BaseMessage]:
    messages: list[BaseMessage] = request.state.get("messages", [])
    return messages


def _finished(
    result: _Value, seen: dict[str, Any], request: ToolCallRequest, options: Options
) -> _Value:
    """Mark the call's result, which may be in a `Command`. It is copied: a tool may reuse it."""
    if isinstance(result, ToolMessage) and result.tool_call_id == seen["call"]:
        # A subclass's hook may pass through ours twice, and the inner pass saw more.
        metadata = {
            **result.response_metadata,
            RAN_KEY: ran(result) if ran_changed(result) else seen,
        }
        thread_id = request.runtime.config.get("configurable", {}).get("thread_id")
        if thread_id is not None and (asking := _asking_message(request)):
            metadata[RAN_FOR_KEY] = origin(thread_id, asking)
        _note(result, request, options, changed=metadata[RAN_KEY]["changed"])
        return result.model_copy(update={"response_metadata": metadata})
    if isinstance(result, dict) and result.get("tool_call_id") == seen["call"]:
        return cast("_Value", _finished(convert_to_messages([result])[0], seen, request, options))
    if isinstance(result, list):
        return cast("_Value", [_finished(item, seen, request, options) for item in result])
    if (
        isinstance(result, Command)
        and isinstance(result.update, dict)
        and "messages" in result.update
    ):
        messages = _finished(result.update["messages"], seen, request, options)
        if result.graph == Command.PARENT and isinstance(messages, list):
            messages = _with_own_results(messages, request, options)
        return replace(result, update={**result.update, "messages": messages})
    return result


def _note(
    result: ToolMessage, request: ToolCallRequest, options: Options, *, changed: bool
) -> None:
    # By the request's config: a timeout may run us in a thread that has no context.
    notes = run_notes(request.runtime.config)
    if not notes.tools:
        notes.tools |= {tool.name: tool for tool in request.runtime.tools}
    if request.tool:  # Middleware may have supplied it.
        notes.tools[request.tool.name] = request.tool
    if result.status != "error" and (asking := _asking_message(request)):
        notes.succeeded.setdefault(asking.id, {})[result.tool_call_id] = changed
        if options.makes_calls:
            notes.originals[result.tool_call_id] = result


def _with_own_results(messages: list[Any], request: ToolCallRequest, options: Options) -> list[Any]:
    """Answer our own calls beside a hand-off. It drops the results of every call but its own."""
    try:
        handed = convert_to_messages(messages)
    except (ValueError, NotImplementedError):
        return messages
    call_id = request.tool_call["id"]
    exchange = exchange_before(handed, len(handed))
    results = exchange.following if exchange else handed
    answered = [getattr(message, "tool_call_id", None) for message in results]
    if call_id not in answered:
        return messages
    missing = [
        ToolMessage(own_result(call["name"]), tool_call_id=call["id"], name=call["name"])
        for call in (exchange.message.tool_calls if exchange else _written_calls(request))
        if options.is_ours(call["name"]) and call["id"] not in answered
    ]
    position = len(handed) - len(results) + answered.index(call_id)
    return [*messages[:position], *missing, *messages[position:]]
