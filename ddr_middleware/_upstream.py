"""All that leans on another package's wording or private API. Tests pin each to the real thing."""

import inspect
import re
import traceback
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from langchain.agents.middleware import ToolCallRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langsmith import get_current_run_tree
from pydantic import BaseModel

from ddr_middleware._data.text import text_of

_Message = TypeVar("_Message", bound=BaseMessage)

_set = object.__setattr__
_PYDANTIC_SLOTS = tuple(slot for slot in BaseModel.__slots__ if slot != "__dict__")

MCP_ARTIFACT_PATH = ("structured_content",)

# The notice of an edit starts with words that the developer may choose, and then says this.
_EDIT_NOTICE = re.compile(r" Executed instead: \S++ with arguments ")
_NOTICE_REACH = 4096
# deepagents gives a stub for a large result, and a file one page at a time under a header.
_LARGE_RESULT_STUB = "Tool result too large"
_PAGE_HEADER = re.compile(r"^@@ lines \d++-\d++", re.MULTILINE)
# Its search and shell tools close an output that they cut short with advice to the model.
_CUTTING_TOOLS = ("grep", "glob", "ls", "execute")
_CUT_SHORT = re.compile(
    r"^(?:Note: the search stopped early|Note: some directories could not be read"
    r"|\[Output (?:was truncated due|exceeded the capture))|\[results truncated, try being",
    re.MULTILINE,
)
# Each provider has its own key and words for a message's end. Adding up chunks can repeat a word.
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_NORMAL_ENDING = re.compile(
    "(?:stop_sequence|stop|end_turn|eos_token|eos|tool_calls|tool_call|tool_use|function_call"
    "|completed|complete|finished|success|ok|200)*+",
    re.IGNORECASE,
)


def edited_call_ids(state: Mapping[str, Any]) -> Collection[str]:
    """Give the calls that a reviewer edited, which is the only trace with `edit_notice=None`."""
    return state.get("hitl_edited_tool_calls") or ()


def was_reviewed(call: ToolCall, result: ToolMessage, edited: Collection[str]) -> bool:
    """Tell whether a person rejected or edited the call, or answered in the tool's place."""
    return (
        call["id"] in edited
        or result.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"
        or _EDIT_NOTICE.search(_first_text(result), 0, _NOTICE_REACH) is not None
    )


def is_stand_in(result: ToolMessage) -> bool:
    """Tell whether this result is middleware's word to the model, not what was asked for."""
    text = _first_text(result)
    return (
        "lc_source" in result.additional_kwargs
        or (result.name in _CUTTING_TOOLS and _CUT_SHORT.search(text[-_NOTICE_REACH:]) is not None)
        or text.startswith(_LARGE_RESULT_STUB)
        or (result.name == "read_file" and _PAGE_HEADER.search(text, 0, _NOTICE_REACH) is not None)
    )


def is_printed_document(text: str) -> bool:
    """Recognise LangChain's print of one `Document`, which leaves its text unescaped."""
    return text.startswith("page_content='")


def undispatched(call: ToolCall) -> tuple[object, object]:
    """Give a call's name and arguments as they are once `ToolSearchMiddleware` has unwrapped it."""
    arguments = call["args"]
    if call["name"] == "call_tool":
        return arguments.get("name"), arguments.get("arguments") or {}
    return call["name"], arguments


def ended_normally(message: AIMessage) -> bool:
    """Tell whether the model finished. After a limit or a filter, a call may be partial."""
    endings = (message.response_metadata.get(key) for key in _ENDING_KEYS)
    return all(_NORMAL_ENDING.fullmatch(str(ending or "")) for ending in endings)


def met_a_reviewer(request: ToolCallRequest) -> bool:
    """Tell whether a person edited the running call, or answered a pause in it."""
    scratchpad = request.runtime.config.get("configurable", {}).get("__pregel_scratchpad")
    was_resumed = bool(getattr(scratchpad, "resume", True))
    return was_resumed or request.tool_call["id"] in edited_call_ids(request.state)


def withheld_from_model(results: Sequence[ToolMessage], sent: Sequence[BaseMessage]) -> bool:
    """Tell whether outer middleware took text out of a result for this request alone.

    That may be a redaction, which the stored result would undo.
    """
    # A list for each id, since some providers give a lone signal the id of the call before it.
    pending: dict[str, list[ToolMessage]] = {}
    for result in results:
        pending.setdefault(result.tool_call_id, []).append(result)
    for message in reversed(sent):
        if not pending:
            break
        if not isinstance(message, ToolMessage) or message.tool_call_id not in pending:
            continue
        result = pending[message.tool_call_id].pop()
        if not pending[message.tool_call_id]:
            del pending[message.tool_call_id]
        # Context editing clears results to save tokens, not to hide them.
        if result.content == message.content or "context_editing" in message.response_metadata:
            continue
        stored = text_of(result)
        if stored is None or stored not in (text_of(message) or ""):
            return True
    return False


def choked_on_placeholder(error: Exception) -> bool:
    """Recognise `ChatOllama` reading an argument such as `{{1}}` as a Python set of sets."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, TypeError) and any(
        frame.f_code.co_name == "literal_eval" for frame in frames
    )


def mcp_output_schema(tool: BaseTool) -> dict[str, Any] | None:
    """Find an MCP tool's output schema, which LangChain's adapters keep only in a closure."""
    function = getattr(tool, "coroutine", None)
    held = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    source = held.get("tool")
    schema = getattr(source, "output_schema", None) or getattr(source, "outputSchema", None)
    return schema if isinstance(schema, dict) and hasattr(source, "model_dump") else None


def schemas_of(response_format: Any) -> list[Any]:
    """Give the schemas that a `response_format` accepts, of which a union has several."""
    is_strategy = isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy)
    schema = response_format.schema if is_strategy else response_format
    return [spec.schema for spec in ToolStrategy(schema).schema_specs]


def add_to_trace(name: str, data: dict[str, Any]) -> None:
    """Put an event on the running LangSmith span. Its tracer passes over custom events."""
    if span := get_current_run_tree():
        span.add_event({"name": name, "time": datetime.now(UTC).isoformat(), "kwargs": data})
        span.add_metadata({name: data})  # Its export to OpenTelemetry drops events.


def with_content(message: _Message, content: str | list[Any]) -> _Message:
    """Copy a message with other content, in a fraction of the time that `model_copy` takes."""
    fields = message.__dict__.copy()
    fields["content"] = content
    copy = object.__new__(type(message))
    _set(copy, "__dict__", fields)
    for slot in _PYDANTIC_SLOTS:
        _set(copy, slot, getattr(message, slot))
    return copy


def _first_text(result: ToolMessage) -> str:
    first = result.content[0] if isinstance(result.content, list) and result.content else None
    text = first.get("text") if isinstance(first, dict) else first or result.content
    return text if isinstance(text, str) else ""
