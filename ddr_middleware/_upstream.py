"""All that leans on another package's wording or private API. Tests pin each to the real thing."""

import inspect
import re
import traceback
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from langchain.agents.middleware import ToolCallRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolInvocationError
from langsmith import get_current_run_tree

from ddr_middleware._results.text import text_of

_Message = TypeVar("_Message", bound=BaseMessage)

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
# `PIIMiddleware` redacts, masks or hashes. Other redactors write `<EMAIL_ADDRESS>`.
_REDACTION = re.compile(
    r"\[(?:REDACTED|MASKED)[\w-]*+\]|_hash:[0-9a-f]++>|\*{3}|(?:\*\.){3}|<[A-Z][A-Z_]{2,}+\d*+>"
)
_CLIENT_TOOL_TYPES = (
    "function",
    "custom",
    "object",
    "bash_",
    "text_editor_",
    "memory_",
    "computer_",
)
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use", "server_tool_call")
# Each provider has its own key and words for a message's end. Adding up chunks can repeat a word.
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_NORMAL_ENDING = re.compile(
    "(?:stop_sequence|stop|end_turn|eos_token|eos|tool_calls|tool_call|tool_use|function_call"
    "|completed|complete|finished|success|ok|200)*+",
    re.IGNORECASE,
)


class _HandledToolError(ToolInvocationError):
    """Outer middleware sees an exception and may retry. The tool node then makes it a result."""

    def __init__(self, message: str) -> None:
        self.message = message

    def __str__(self) -> str:
        return self.message


def handled(error: Exception, message: str) -> Exception:
    """Give an error that ends no run, and that a retry's `retry_on` still takes for this one."""
    try:
        twin: Exception = type(type(error).__name__, (_HandledToolError, type(error)), {})(message)
    except TypeError:  # Not every class can be subclassed, or made from a message.
        twin = _HandledToolError(message)
    vars(twin).update(vars(error), message=message)
    return twin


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


def undispatched(name: str, arguments: dict[str, Any]) -> tuple[object, object]:
    """Give a call's name and arguments as they are once `ToolSearchMiddleware` has unwrapped it."""
    if name == "call_tool":
        return arguments.get("name"), arguments.get("arguments") or {}
    return name, arguments


def ended_normally(message: AIMessage) -> bool:
    """Tell whether the model finished. After a limit or a filter, a call may be partial."""
    endings = (message.response_metadata.get(key) for key in _ENDING_KEYS)
    return all(_NORMAL_ENDING.fullmatch(str(ending or "")) for ending in endings)


def met_a_reviewer(request: ToolCallRequest) -> bool:
    """Tell whether a person edited the running call, or answered a pause in it."""
    scratchpad = request.runtime.config.get("configurable", {}).get("__pregel_scratchpad")
    was_resumed = bool(getattr(scratchpad, "resume", True))
    return was_resumed or request.tool_call["id"] in edited_call_ids(request.state)


def withheld_from_model(results: Sequence[ToolMessage], sent: Sequence[BaseMessage]) -> set[str]:
    """Give the calls from whose result outer middleware took text for this request alone.

    That may be a redaction, which the stored result would undo.
    """
    # A list for each id, since some providers give a lone signal the id of the call before it.
    pending: dict[str, list[ToolMessage]] = {}
    withheld = set()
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
            withheld.add(result.tool_call_id)
    return withheld


def is_redaction(text: str) -> bool:
    """Tell whether a text is only what a redactor put in a value's place."""
    if len(text) > _NOTICE_REACH or not _REDACTION.search(text):
        return False
    # "Ann <[REDACTED_EMAIL]>" is an address too.
    words = text.split()[-1:] if text.endswith(("]>", ">>")) else text.split()
    return all(_REDACTION.search(word) or not any(map(str.isalpha, word)) for word in words)


def is_run_by_provider(tool: BaseTool | dict[str, Any]) -> bool:
    kind = tool.get("type", "function") if isinstance(tool, dict) else "function"
    return not str(kind).startswith(_CLIENT_TOOL_TYPES)


def awaits_server_tool(turn: Iterable[AIMessage]) -> bool:
    """Tell whether Claude has called a server tool, whose result must open its next message."""
    blocks = [
        block
        for message in turn
        if isinstance(message.content, list)
        for block in message.content
        if isinstance(block, dict)
    ]
    answered = {block.get("tool_use_id") or block.get("tool_call_id") for block in blocks}
    return any(b.get("type") in _SERVER_CALLS and b.get("id") not in answered for b in blocks)


def reads_a_skill(call: ToolCall) -> bool:
    """Recognise the call that unlocks a skill's tools, if deepagents finds it in the request."""
    return call["name"] == "read_file" and str(call["args"].get("file_path")).endswith("SKILL.md")


def mixable(block: str | dict[str, Any]) -> str | dict[str, Any]:
    """Give a block that may stand beside text. Anthropic refuses two types of block there."""
    if isinstance(block, str) or block.get("type") not in ("search_result", "tool_reference"):
        return block
    labels = map(block.get, ("title", "source", "tool_name"))
    texts = [part.get("text") for part in block.get("content") or () if isinstance(part, dict)]
    return "\n".join(str(text) for text in (*labels, *texts) if text)


def with_content(result: _Message, content: str | list[Any]) -> _Message:
    """Copy a result with new content, in the form that its call demands, as a custom tool does."""
    first = result.content[0] if result.content else None
    if isinstance(first, dict) and first.get("type") == "custom_tool_call_output":
        content = [{**first, "output": str(ToolMessage(content, tool_call_id="").text)}]
    return result.model_copy(update={"content": content})


def choked_on_placeholder(error: Exception) -> bool:
    """Recognise `ChatOllama` reading an argument such as `{{1}}` as a Python set of sets."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, TypeError) and any(
        frame.f_code.co_name == "literal_eval" for frame in frames
    )


def mcp_source(tool: BaseTool) -> object:
    """Find the MCP tool behind a tool, which LangChain's adapters keep only in a closure."""
    function = getattr(tool, "coroutine", None)
    held = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    return held["tool"] if hasattr(held.get("tool"), "model_dump") else None


def mcp_output_schema(tool: BaseTool) -> dict[str, Any] | None:
    source = mcp_source(tool)
    schema = getattr(source, "output_schema", None) or getattr(source, "outputSchema", None)
    return schema if isinstance(schema, dict) else None


def mcp_structured_content(result: ToolMessage) -> object:
    """Give an MCP result's structured content, or `None`. Servers wrap a bare value in "result"."""
    artifact = result.artifact
    content = artifact.get(MCP_ARTIFACT_PATH[0]) if isinstance(artifact, dict) else None
    is_wrapped = isinstance(content, dict) and content.keys() == {"result"}
    return content["result"] if is_wrapped and isinstance(content, dict) else content


def schemas_of(response_format: Any) -> list[Any]:
    """Give the schemas that a `response_format` accepts, of which a union has several."""
    is_strategy = isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy)
    schema = response_format.schema if is_strategy else response_format
    return [spec.schema for spec in ToolStrategy(schema).schema_specs]


def is_streaming_handler(handler: object) -> bool:
    # Imported late: if the class goes, we lose the chunk, and LangGraph streams the message whole.
    from langchain_core.tracers._streaming import _StreamingCallbackHandler

    return isinstance(handler, _StreamingCallbackHandler)


def add_to_trace(name: str, data: dict[str, Any]) -> None:
    """Put an event on the running LangSmith span. Its tracer passes over custom events."""
    if span := get_current_run_tree():
        span.add_event({"name": name, "time": datetime.now(UTC).isoformat(), "kwargs": data})
        span.add_metadata({name: data})  # Its export to OpenTelemetry drops events.


def graph_value(key: str, config: RunnableConfig | None) -> object:
    """Read a key of the running graph's state, whatever copy of that a hook was handed."""
    with suppress(KeyError):
        return (config["configurable"] if config else _configurable())["__pregel_read"](key)
    return None


def graph_steps() -> tuple[int, int] | None:
    """Give the number of the running step, and that of the last one that the limit allows."""
    scratchpad = _configurable().get("__pregel_scratchpad")
    return (scratchpad.step, scratchpad.stop - 1) if scratchpad else None


def may_lose_checkpoints() -> bool:
    """Tell whether the run has a checkpointer, and goes on without waiting for it."""
    settings = _configurable()
    return (
        bool(settings.get("__pregel_checkpointer"))
        and settings.get("__pregel_durability") != "sync"
    )


def _configurable() -> Mapping[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})


def _first_text(result: ToolMessage) -> str:
    first = result.content[0] if isinstance(result.content, list) and result.content else None
    text = first.get("text") if isinstance(first, dict) else first or result.content
    return text if isinstance(text, str) else ""
