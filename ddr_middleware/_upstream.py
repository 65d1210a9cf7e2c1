"""Every use of another package's private API or wording. Tests pin each to the real thing.

Nothing private is imported at the top, so that losing it cannot break the import.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from langchain.agents.middleware import ToolCallLimitMiddleware
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    RemoveMessage,
    ToolCall,
    ToolMessage,
)
from langchain_core.runnables import Runnable, RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.config import RunnableConfig, ensure_config, var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph.channels import EphemeralValue, LastValue, UntrackedValue
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langsmith import get_current_run_tree

from ddr_middleware._stored import UNCOUNTED_KEY, uncounted_name

_P = ParamSpec("_P")
_T = TypeVar("_T")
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
_SHELL_CUT = re.compile(
    r"^\.\.\. Output truncated at \d++ (?:lines|bytes) \(observed", re.MULTILINE
)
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
    "|requires_action|completed|complete|finished|success|ok|200)*+",
    re.IGNORECASE,
)
# Settings of a model that would give a side call tools, a format, or the provider's own thread.
_AGENTS_SETTINGS = re.compile(
    "tools|strict|tool_choice|tool_config|toolConfig|parallel_tool_calls|functions|function_call"
    "|web_search_options|mcp_servers|container|cached_content|response_format|response_schema"
    "|conversation|previous_response_id|previous_interaction_id"
)
_SETTINGS_FIELDS = ("kwargs", "model_kwargs", "extra_body", "additional_model_request_fields")
# LangGraph's keys in a task's config.
_SCRATCHPAD, _RESUMING = "__pregel_scratchpad", "__pregel_resuming"
_READ, _SEND, _CALL = "__pregel_read", "__pregel_send", "__pregel_call"
# Where LangChain runs the model or a tool, once all middleware has had its say.
_INNERMOST = {
    "langchain.agents.factory": ("_execute_model_sync", "_execute_model_async", "_get_bound_model"),
    "langgraph.prebuilt.tool_node": ("execute", "_execute_tool_sync", "_execute_tool_async"),
}


def _or_else(fallback: Any) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Guard a use of private API. If that is gone, the fallback leads to the model's answering."""

    def guard(function: Callable[_P, _T]) -> Callable[_P, _T]:
        @wraps(function)
        def guarded(*args: _P.args, **kwargs: _P.kwargs) -> Any:
            try:
                return function(*args, **kwargs)
            except (AttributeError, ImportError, KeyError):
                return fallback

        return guarded

    return guard


def is_innermost(handler: object) -> bool:
    """Whether a hook's handler is LangChain's own, so that no middleware is listed after ours."""
    names = _INNERMOST.get(getattr(handler, "__module__", ""), ())
    return getattr(handler, "__name__", None) in names


def with_stand_in(request: _T, name: str, methods: Callable[[_T], dict[str, Any]]) -> _T:
    """A copy of a request in which LangChain alone finds a stand-in for the model or the tool.

    Later middleware sees the real one, and its copies of the request keep the stand-in. `methods`
    gets the request as it arrives, and gives the methods in which the stand-in differs.
    """

    def read(self: Any) -> object:
        if name not in vars(self):
            raise AttributeError(name)
        real, reader = vars(self)[name], sys._getframe(1)
        runners = _INNERMOST.get(reader.f_globals.get("__name__", ""), ())
        is_langchains = real is not None and reader.f_code.co_name in runners
        return _StandIn(real, methods(self)) if is_langchains else real

    # `request.override` keeps the class, and so the property.
    attribute = property(read, lambda self, value: vars(self).__setitem__(name, value))
    copy: _T = object.__new__(type(type(request).__name__, (type(request),), {name: attribute}))
    vars(copy).update(vars(request))
    return copy


class _StandIn:
    def __init__(self, real: object, methods: dict[str, Any]) -> None:
        vars(self).update(methods, _real=real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)


@_or_else(None)
def settle_content(result: object) -> None:
    """Put a result's content into the form that the tool node is about to give it."""
    from langgraph.prebuilt.tool_node import msg_content_output

    if isinstance(result, ToolMessage):
        result.content = msg_content_output(result.content)  # type: ignore[assignment]


@_or_else(None)
def handled(error: Exception, message: str) -> Exception | None:
    """An error that the tool node makes a result of, and that a retry still takes for this one."""
    from langgraph.prebuilt.tool_node import ToolInvocationError

    members = {"__init__": lambda self: None, "__str__": lambda self: message}
    try:
        twin = type(type(error).__name__, (ToolInvocationError, type(error)), members)()
    except TypeError:  # Not every class can be subclassed, or made with no arguments.
        twin = type(type(error).__name__, (ToolInvocationError,), members)()
    vars(twin).update(vars(error), message=message)
    return twin  # type: ignore[no-any-return]


@_or_else(None)
def spare_our_calls_from_limits() -> None:
    """Make a limit on all tool calls pass over those that the running graph lists as ours.

    Crediting the limit's counters would not do. A pause for review loses the run's counter, and a
    credit for a call that is then blocked lets one of the model's through.
    """
    counts = ToolCallLimitMiddleware._matches_tool_filter

    @wraps(counts)
    def counts_unless_ours(self: Any, call: ToolCall) -> bool:
        ours = graph_value(UNCOUNTED_KEY, None) if self.tool_name is None else None
        return counts(self, call) and uncounted_name(call) not in (ours or ())

    if not hasattr(counts, "__wrapped__"):
        ToolCallLimitMiddleware._matches_tool_filter = counts_unless_ours  # type: ignore[assignment]


def model_call_credit(state: Mapping[str, Any]) -> dict[str, int]:
    """The update that offsets `ModelCallLimitMiddleware`'s counting a message of ours."""
    counters = ("thread_model_call_count", "run_model_call_count")
    return {key: state.get(key, 0) - 1 for key in counters}  # With no such limit, it is dropped.


def without_tools_or_thread(model: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """A model for a side call. What the developer bound to it or built into it travels along."""

    def kept(settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        others = (item for item in settings.items() if not _AGENTS_SETTINGS.fullmatch(item[0]))
        return {name: kept(value) if name in _SETTINGS_FIELDS else value for name, value in others}

    if hasattr(type(model), "_model_params"):  # A configurable model builds its client on demand.
        model = model._model(ensure_config())  # type: ignore[attr-defined]
    own = vars(model)
    changes: dict[str, Any] = {n: None for n in own if _AGENTS_SETTINGS.fullmatch(n) and own[n]}
    changes |= {n: kept(own[n]) for n in _SETTINGS_FIELDS if kept(own.get(n)) != own.get(n)}
    if isinstance(model, RunnableBinding):
        changes["bound"] = without_tools_or_thread(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        changes["runnable"], *changes["fallbacks"] = map(without_tools_or_thread, model.runnables)
    return model.model_copy(update=changes) if changes else model  # type: ignore[attr-defined]


def layers_of(model: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    """Any binding, fallbacks or alternatives around a model, and last the model itself."""
    inner = next(filter(None, map(vars(model).get, ("bound", "runnable", "default"))), None)
    return [model] if inner is None else [model, *layers_of(inner)]


def run_settings(model: Runnable[Any, Any], name: str) -> list[Any]:
    """What a model's layers say of its runs' tags, metadata or name, from the inside out."""
    # Not getattr: a configurable model would build a whole client to answer it.
    own = [vars(layer) for layer in reversed(layers_of(model))]
    places = (
        p for fields in own for p in (fields, *map(fields.get, ("config", "_default_config")))
    )
    return [place[name] for place in places if isinstance(place, dict) and place.get(name)]


def edited_call_ids(state: Mapping[str, Any]) -> Collection[str]:
    """The calls that a reviewer edited, which is the only trace with `edit_notice=None`."""
    return state.get("hitl_edited_tool_calls") or ()


def was_reviewed(result: ToolMessage) -> bool:
    """Whether a person rejected or edited the call, or answered in the tool's place."""
    is_decision = result.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"
    return is_decision or _EDIT_NOTICE.search(_first_text(result), 0, _NOTICE_REACH) is not None


def is_cut_or_replaced(result: ToolMessage) -> bool:
    """Whether this result is middleware's word to the model, not what was asked for."""
    text = _first_text(result)
    return (
        "lc_source" in result.additional_kwargs
        or (result.name in _CUTTING_TOOLS and _CUT_SHORT.search(text[-_NOTICE_REACH:]) is not None)
        or _SHELL_CUT.search(text[-_NOTICE_REACH:]) is not None
        or text.startswith(_LARGE_RESULT_STUB)
        or (result.name == "read_file" and _PAGE_HEADER.search(text, 0, _NOTICE_REACH) is not None)
    )


def opens_with_summary(messages: Sequence[BaseMessage]) -> bool:
    return any(m.additional_kwargs.get("lc_source") == "summarization" for m in messages[:2])


def was_cleared(result: BaseMessage) -> bool:
    return bool(result.response_metadata.get("context_editing", {}).get("cleared"))


def is_printed_document(text: str) -> bool:
    """Recognise LangChain's print of one `Document`, which leaves its text unescaped."""
    return text.startswith("page_content='")


def undispatched(name: str, arguments: dict[str, Any]) -> tuple[object, object]:
    """A call's name and arguments as they are once `ToolSearchMiddleware` has unwrapped it."""
    if name == "call_tool" and {"name"} <= arguments.keys() <= {"name", "arguments"}:
        return arguments["name"], arguments.get("arguments") or {}
    return name, arguments


def ended_normally(message: AIMessage) -> bool:
    """Whether the model finished. After a limit or a filter, a call may be partial."""
    endings = (message.response_metadata.get(key) for key in _ENDING_KEYS)
    return all(_NORMAL_ENDING.fullmatch(str(ending or "")) for ending in endings)


@_or_else(True)
def was_resumed(config: RunnableConfig) -> bool:
    """Whether a person has answered a pause in the running task."""
    return bool(config["configurable"][_SCRATCHPAD].resume)


@_or_else(None)
def pauses_so_far(config: RunnableConfig) -> list[str] | None:
    """A reading that changes when the running task gets past an `interrupt()`, or a subgraph's."""
    settings = config["configurable"]
    counters = [settings[_SCRATCHPAD].interrupt_counter]
    if settings.get(_RESUMING):
        counters.append(settings[_SCRATCHPAD].subgraph_counter)
    # To call a counter would advance it.
    return [repr(counter._counter and counter._counter.__self__) for counter in counters]


def is_redaction(text: str) -> bool:
    """Whether a text is only what a redactor put in a value's place."""
    if len(text) > _NOTICE_REACH or not _REDACTION.search(text):
        return False
    # "Ann <[REDACTED_EMAIL]>" is an address too.
    words = text.split()[-1:] if text.endswith(("]>", ">>")) else text.split()
    return all(_REDACTION.search(word) or not any(map(str.isalpha, word)) for word in words)


def is_run_by_provider(tool: BaseTool | dict[str, Any]) -> bool:
    kind = tool.get("type", "function") if isinstance(tool, dict) else "function"
    return not str(kind).startswith(_CLIENT_TOOL_TYPES)


def is_built_into_gemini(tool: BaseTool | dict[str, Any]) -> bool:
    """Recognise the likes of `{"google_search": {}}`, beside which Gemini may refuse a function."""
    return isinstance(tool, dict) and tool.keys().isdisjoint(
        ("type", "name", "title", "function", "toolSpec")
    )


def awaits_server_tool(turn: Iterable[AIMessage]) -> bool:
    """Whether Claude has called a server tool, whose result must open its next message."""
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
    """A block that may stand beside text. Anthropic refuses two types of block there."""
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


def is_due_to_our_tools(error: Exception) -> bool:
    """Recognise an error that the same request would not meet without our tools.

    Claude refuses a thread whose tools have changed, and `ChatOllama` reads an argument such as
    `{{1}}` as a Python set of sets.
    """
    frames = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    is_ollamas = isinstance(error, TypeError) and "literal_eval" in frames
    return is_ollamas or "bound to a different conversation" in str(error)


def without_bound_thinking(message: AIMessage) -> AIMessage:
    """Claude refuses its own thinking once a summary has changed what came before it."""
    is_claude = message.response_metadata.get("model_provider") in ("anthropic", "bedrock_converse")
    return message.model_copy(update={"content": str(message.text)}) if is_claude else message


def has_merged_calls(message: AIMessage) -> bool:
    """Recognise `ChatOllama` running a call and the signal beside it into one invalid call."""
    is_ollamas = message.response_metadata.get("model_provider") == "ollama"
    return is_ollamas and any("}{" in (call["args"] or "") for call in message.invalid_tool_calls)


def function_of(tool: BaseTool) -> object:
    """The function whose return annotation is the tool's."""
    found = (getattr(tool, name, None) for name in ("func", "coroutine", "_run"))
    return next(filter(None, found), None)


def agent_name() -> object:
    return ensure_config()["metadata"].get("lc_agent_name")


def mcp_source(tool: object) -> object:
    """Find the MCP tool behind a tool, which LangChain's adapters keep only in a closure."""
    function = getattr(tool, "coroutine", None)
    held = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    return held["tool"] if hasattr(held.get("tool"), "model_dump") else None


def mcp_output_schema(tool: BaseTool) -> dict[str, Any] | None:
    source = mcp_source(tool)
    schema = getattr(source, "output_schema", None) or getattr(source, "outputSchema", None)
    return schema if isinstance(schema, dict) else None


def mcp_structured_content(result: ToolMessage) -> object:
    """An MCP result's structured content, or `None`. Servers wrap a bare value in "result"."""
    artifact = result.artifact
    content = artifact.get(MCP_ARTIFACT_PATH[0]) if isinstance(artifact, dict) else None
    is_wrapped = isinstance(content, dict) and content.keys() == {"result"}
    return content["result"] if is_wrapped and isinstance(content, dict) else content


def schemas_of(response_format: Any) -> list[Any]:
    """The schemas that a `response_format` accepts, of which a union has several."""
    is_strategy = isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy)
    schema = response_format.schema if is_strategy else response_format
    return [spec.schema for spec in ToolStrategy(schema).schema_specs]


def keep_handlers(manager: BaseCallbackManager, *, streaming: bool) -> None:
    """Leave a manager only the handlers that feed a stream, or only the others."""
    # If the class goes, a check raises before it can stream, and an answer is streamed whole.
    from langchain_core.tracers._streaming import _StreamingCallbackHandler

    for handler in list(manager.handlers):
        if isinstance(handler, _StreamingCallbackHandler) != streaming:
            manager.remove_handler(handler)


def add_to_trace(name: str, data: dict[str, Any]) -> None:
    """Put an event on the running LangSmith span. Its tracer passes over custom events."""
    if span := get_current_run_tree():
        span.add_event({"name": name, "time": datetime.now(UTC).isoformat(), "kwargs": data})
        span.add_metadata({name: data})  # Its export to OpenTelemetry drops events.


@_or_else(None)
def graph_value(key: str, config: RunnableConfig | None) -> Any:
    """A key of the running graph's state, whatever copy of that a hook was handed."""
    return (config["configurable"] if config else _configurable())[_READ](key)


@_or_else(True)
def takes_one_value(key: str, config: RunnableConfig) -> bool:
    """Whether the run would fail if two tasks wrote a key of the state in one step."""
    _, channels, *_ = config["configurable"][_READ].args
    return isinstance(channels.get(key), LastValue | EphemeralValue | UntrackedValue)


def graph_thread() -> list[AnyMessage]:
    """The running graph's messages, or none if they cannot be read."""
    return graph_value("messages", None) or []


@_or_else(None)
def replace_thread(messages: list[AnyMessage]) -> None:
    """Replace the state's messages, ahead of whatever the running node adds to them."""
    _configurable()[_SEND]([("messages", [RemoveMessage(REMOVE_ALL_MESSAGES), *messages])])


@_or_else((0, 0))
def graph_steps() -> tuple[int, int]:
    """The number of the running step, and that of the last one that the limit allows."""
    scratchpad = _configurable()[_SCRATCHPAD]
    return scratchpad.step, scratchpad.stop - 1


@_or_else(0)
def allow_more_steps(steps: int) -> int:
    """Raise the recursion limit of this run alone, and say by how much."""
    _loop().stop += steps
    return steps


@_or_else(None)
def checkpoints_being_stored(extra_steps: int) -> list[Any] | None:
    """The future of the last checkpoint, if the run goes on without waiting for it."""
    loop = _loop()
    is_in_background = loop.checkpointer is not None and loop.durability == "async"
    # A run that has just resumed from a checkpoint has yet to store one.
    has_stored = loop.step > loop.stop - extra_steps - loop.config["recursion_limit"] - 1
    return [loop._put_checkpoint_fut] if is_in_background and has_stored else []


def _loop() -> Any:
    return _configurable()[_CALL].keywords["schedule_task"].__self__


def _configurable() -> Mapping[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})


def _first_text(result: ToolMessage) -> str:
    first = result.content[0] if isinstance(result.content, list) and result.content else None
    text = first.get("text") if isinstance(first, dict) else first or result.content
    return text if isinstance(text, str) else ""
