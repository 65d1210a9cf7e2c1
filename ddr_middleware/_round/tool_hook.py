"""Our tool hook, which marks each result with what really ran, wherever we are listed."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    RemoveMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ddr_middleware import _upstream
from ddr_middleware._options import Options, logger
from ddr_middleware._results.placeholders import whole_placeholder
from ddr_middleware._round.facts import strings_at
from ddr_middleware._round.hand_off import handed_over, with_messages
from ddr_middleware._round.messages import is_of_interest, was_written
from ddr_middleware._round.mode import Mode, finish
from ddr_middleware._round.notes import run_notes
from ddr_middleware._stored import (
    BAD_CHAIN,
    CHAIN_KEY,
    CLASHED,
    NO_CHAINS,
    PLACEHOLDER_REFUSAL,
    RAN_FOR_KEY,
    RAN_KEY,
    REBUILD_NAME,
    RESUMED_KEY,
    TEXT_SUM_KEY,
    UNOFFERED_KEY,
    follow_up_of,
    given_arguments,
    is_made,
    origin,
    run_marker,
    text_sum,
)

ToolResult = ToolMessage | Command[Any]
# Takes the trigger's arguments out of a call.
Strip = Callable[[ToolCallRequest], ToolCallRequest]
_Value = TypeVar("_Value")


async def run_call(
    request: ToolCallRequest,
    handler: Callable[[ToolCallRequest], Any],
    options: Options,
    mode: Mode,
    strip: Strip,
) -> ToolResult:
    request = strip(request)
    if (
        request.tool_call["name"] == REBUILD_NAME
        and (asking := _asking_message(request))
        and follow_up_of(asking)
    ):
        return Command(update={"messages": [RemoveMessage(asking.id or "")]})
    if refusal := _refusal(request, options):
        return refusal
    try:
        if _upstream.is_innermost(handler):
            running = _watched(request, partial(handler, request), options, mode)
        else:
            stand_in = partial(_stand_in, options=options, mode=mode, strip=strip)
            running = mode.result(handler(_upstream.with_stand_in(request, "tool", stand_in)))
        result: ToolResult = await running
        return _error(CLASHED, request) if _clashes(result, request) else result
    except GraphBubbleUp:
        raise
    except Exception as error:
        # No follow-up's exception may end a run that would have gone on without it.
        asking, name = _asking_message(request), request.tool_call["name"]
        if not (asking and follow_up_of(asking)):
            raise
        logger.warning("The follow-up %r raised.", name, exc_info=True)
        message = f"Error: {name} raised {type(error).__name__}."
        raise _upstream.handled(error, message) or error from error


def _stand_in(
    request: ToolCallRequest, options: Options, mode: Mode, strip: Strip
) -> dict[str, Any]:
    """The methods of a tool that is watched, for when other middleware is listed after ours."""
    tool = cast("BaseTool", request.tool)

    async def settled(call: ToolCall, *args: Any) -> Any:
        # Again, since a reviewer's edit brings back the arguments as they were written.
        call = strip(request.override(tool_call=call)).tool_call
        result = await mode.call(tool.invoke, tool.ainvoke, call, *args)
        _upstream.settle_content(result)
        return result

    def watched(*args: Any) -> Any:
        run = partial(settled, *args) if mode is Mode.ASYNC else lambda: finish(settled(*args))
        return _watched(request, run, options, mode)

    return {"invoke": lambda *args: finish(watched(*args)), "ainvoke": watched}


async def _watched(
    request: ToolCallRequest, run: Callable[[], Any], options: Options, mode: Mode
) -> Any:
    """Run the tool, with no middleware in between."""
    config, metadata = request.runtime.config, (request.tool and request.tool.metadata) or {}
    # First, since a tool may change its arguments in place.
    seen = run_marker(request.tool_call["id"], metadata, changed=not _is_as_written(request))
    marks: dict[str, Any] = {RAN_KEY: seen}
    pauses = _upstream.pauses_so_far(config)
    result = await mode.result(run())
    if pauses is None or pauses != _upstream.pauses_so_far(config):
        marks[RESUMED_KEY] = True
    thread_id = config.get("configurable", {}).get("thread_id")
    asking = _asking_message(request)
    # Only where it may matter, since it keeps an LLM cache from serving another thread.
    if thread_id is not None and asking and (options.decide or is_of_interest(asking, options)):
        marks[RAN_FOR_KEY] = origin(thread_id, asking)
    return _finished(result, marks, request, options)


def _refusal(request: ToolCallRequest, options: Options) -> ToolMessage | None:
    """The error that stands in for a call which must not run."""
    call = request.tool_call
    problem = None
    if options.is_chain(call["name"]):
        if vetted := request.state.get(CHAIN_KEY):
            flaw = vetted["problem"] and BAD_CHAIN.format(vetted["problem"])
            problem = flaw if vetted["calls"] else NO_CHAINS
    elif options.teaches_placeholders and not (options.shadow or options.is_signal(call["name"])):
        # By `save(text="{{1}}")` a model means an output, not those five characters.
        texts = (text.strip() for _, text in strings_at(call["args"]))
        found = filter(_is_placeholder, texts)
        if not all(_is_meant_literally(text, request) for text in found):
            problem = PLACEHOLDER_REFUSAL
    return _error(problem, request) if problem else None


def _clashes(result: ToolResult, request: ToolCallRequest) -> bool:
    """Whether another lookup that we made beside this one has written the same key of the state."""
    parts = result if isinstance(result, list) else [result]
    updates = (part.update for part in parts if isinstance(part, Command))
    written = {key for update in updates if isinstance(update, dict) for key in update}
    written.discard("messages")
    if not (written and (asking := _asking_message(request)) and is_made(asking)):
        return False
    config, call_id = request.runtime.config, request.tool_call["id"]
    writers = run_notes(config).writers
    keys = (key for key in sorted(written) if _upstream.takes_one_value(key, config))
    return any(writers.setdefault((asking.id, key), call_id) != call_id for key in keys)


def _error(text: str, request: ToolCallRequest) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _is_placeholder(text: str) -> bool:
    reference = whole_placeholder(text)
    return reference is not None and reference.number > 0


def _is_meant_literally(text: str, request: ToolCallRequest) -> bool:
    asking = _asking_message(request)
    is_untaught = asking is not None and UNOFFERED_KEY in asking.response_metadata
    return is_untaught or was_written(text, _messages(request), request.tool)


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
    if not is_kept or len(used) == len(given):
        return is_kept
    # Middleware may add an argument, such as the user's id. What a reviewer adds is an edit.
    was_edited = call["id"] in _upstream.edited_call_ids(request.state)
    return not (was_edited or _upstream.was_resumed(request.runtime.config))


def _asking_message(request: ToolCallRequest) -> AIMessage | None:
    return next((m for m in reversed(_messages(request)) if isinstance(m, AIMessage)), None)


def _written_calls(request: ToolCallRequest) -> list[ToolCall]:
    asking = _asking_message(request)
    return asking.tool_calls if asking else []


def _messages(request: ToolCallRequest) -> list[BaseMessage]:
    messages: list[BaseMessage] = request.state.get("messages", [])
    return messages


def _finished(
    result: _Value, marks: dict[str, Any], request: ToolCallRequest, options: Options
) -> _Value:
    """Mark the call's result, which may be in a `Command`. It is copied: a tool may reuse it."""
    call_id = request.tool_call["id"]
    if isinstance(result, ToolMessage) and result.tool_call_id == call_id:
        if result.artifact is not None or options.chain:
            marks = {**marks, TEXT_SUM_KEY: text_sum(result)}
        _note(result, marks, request)
        return result.model_copy(update={"response_metadata": result.response_metadata | marks})
    if isinstance(result, dict) and result.get("tool_call_id") == call_id:
        return cast("_Value", _finished(convert_to_messages([result])[0], marks, request, options))
    if isinstance(result, list):
        return cast("_Value", [_finished(item, marks, request, options) for item in result])
    if not isinstance(result, Command):
        return result
    command = with_messages(result, lambda given: _finished(given, marks, request, options))
    return cast("_Value", handed_over(command, request.tool_call, _written_calls(request), options))


def _note(result: ToolMessage, marks: dict[str, Any], request: ToolCallRequest) -> None:
    # By the request's config: a timeout may run us in a thread that has no context.
    notes = run_notes(request.runtime.config)
    if not notes.tools:
        notes.tools |= {tool.name: tool for tool in request.runtime.tools}
    if request.tool:  # Middleware may have supplied it.
        notes.tools[request.tool.name] = request.tool
    if result.status != "error" and (asking := _asking_message(request)):
        notes.results.setdefault(asking.id, {})[result.tool_call_id] = (result, marks)
