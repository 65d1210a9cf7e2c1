"""A fake chat model, for testing agents with no key and no network."""

import itertools
import json
import math
import re
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, PrivateAttr

from ddr_middleware._checks.checker import being_asked
from ddr_middleware._checks.question import Question
from ddr_middleware._checks.request import QUIET_FAILURES
from ddr_middleware._model_call import why_model_is_called
from ddr_middleware._stored import CHAIN_NAME

__all__ = ["ScriptedChatModel", "call", "chain"]

_Verdict = str | Mapping[str, Any]
_Verdicts = Mapping[str, _Verdict] | Callable[[ToolCall, str], _Verdict | None]

_CHARACTERS_PER_TOKEN = 4


def call(name: str, /, **arguments: Any) -> ToolCall:
    """Write a tool call for a script. It gets a new id each time that it is played.

    Args:
        name: The tool's name.
        **arguments: Its arguments.

    Example:
        ```python
        ScriptedChatModel([[call("refund", order="A1"), call("return_direct", reply="Refunded.")]])
        ```
    """
    return ToolCall(name=name, args=arguments, id=None, type="tool_call")


def chain(*steps: ToolCall) -> ToolCall:
    """Write a `run_steps` call for a script.

    Args:
        *steps: A `call(...)` for each of its steps.

    Example:
        ```python
        ScriptedChatModel([chain(call("read", path="a.txt"), call("send", body="{{1}}"))])
        ```
    """
    written = [
        {"tool": s["name"], "args": json.dumps(s["args"], ensure_ascii=False)} for s in steps
    ]
    return call(CHAIN_NAME, steps=written)


@dataclass(frozen=True)
class _Request:
    messages: list[BaseMessage]
    tools: list[dict[str, Any]]

    @property
    def tool_names(self) -> list[str]:
        specs = (tool.get("function", tool) for tool in self.tools)
        return [spec.get("name") or spec.get("type") or next(iter(spec)) for spec in specs]


class ScriptedChatModel(BaseChatModel):
    """A chat model that plays a script, one step for each request.

    It proves how an agent is wired, not what a real model would choose. Its token counts are
    estimates at four characters a token, and `response_metadata["usage_is_estimate"]` says so.

    Example:
        ```python
        model = ScriptedChatModel([
            call("open_file", path="a.txt"),
            lambda messages: f"It says: {messages[-1].text}",
        ])
        ```
    """

    _steps: Iterator[object] = PrivateAttr()
    _requests: list[_Request] = PrivateAttr(default_factory=list)
    _checks: list[_Request] = PrivateAttr(default_factory=list)
    _verdicts: _Verdicts = PrivateAttr()
    _mistake: ValueError | None = PrivateAttr(default=None)
    _hint: str = PrivateAttr(default="")
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(
        self, script: Iterable[Any], *, verdicts: _Verdicts | None = None, **kwargs: Any
    ) -> None:
        """Load the script.

        Args:
            script: The steps, which may be endless. A step is a text, a `call(...)`, a list of
                those for one message, an `AIMessage`, or a function that takes the messages so
                far and gives one of these.
            verdicts: How it answers the middleware's checks, which use up no step. It is a dict by
                tool name, where `"*"` serves all other tools, or a function of the call and the
                result's text. A verdict is `"done"`, `"lookup"`, `"no"`, or a dict such as
                `{"verdict": "done", "incidental": ["id"]}`. With none for a tool, a result that
                says nothing, such as `None` or only an id, is done, a record is fit to show, and
                all else is `"no"`.
            **kwargs: The fields of `BaseChatModel`, such as `tags`.
        """
        if isinstance(script, str | dict | BaseMessage) or not isinstance(script, Iterable):
            raise ValueError(f"`script` must be a list of steps, such as ['Hi']; got {script!r}.")
        if isinstance(verdicts, Mapping):
            for verdict in verdicts.values():
                _checked(verdict)
        elif not (verdicts is None or callable(verdicts)):
            raise ValueError(
                f"`verdicts` must be a dict by tool name, or a function; got {verdicts!r}."
            )
        # A global LLM cache would answer in the script's place.
        super().__init__(**{"cache": False, **kwargs})
        self._steps, self._verdicts = iter(script), verdicts or {}

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """A model that goes on from the same step, with a record of its own."""
        copy = self.__copy__()
        with self._lock:
            self._steps, copy._steps = itertools.tee(self._steps)
            copy._requests, copy._checks = list(self._requests), list(self._checks)
            copy._lock = threading.Lock()
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    @property
    def requests(self) -> list[_Request]:
        """Each request so far, with its `messages`, `tools` (OpenAI's format) and `tool_names`."""
        return self._requests

    @property
    def checks(self) -> list[_Request]:
        """Each check so far, in the same form. They are not among the `requests`."""
        return self._checks

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Offer tools. They are recorded and counted, and the script need not keep to them."""
        return self.bind(tools=[_schema(tool) for tool in tools], tool_choice=tool_choice, **kwargs)

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """Parse a `call(...)` to the schema, or with a JSON `method` a step that is JSON text."""
        if kwargs.get("method") not in ("json_schema", "json_mode"):
            return super().with_structured_output(schema, include_raw=include_raw, **kwargs)
        parser = JsonOutputParser()
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            parser = PydanticOutputParser(pydantic_object=schema)

        def beside_raw(raw: AIMessage) -> dict[str, Any]:
            try:
                return {"raw": raw, "parsed": parser.invoke(raw), "parsing_error": None}
            except OutputParserException as error:
                return {"raw": raw, "parsed": None, "parsing_error": error}

        return self | (RunnableLambda(beside_raw) if include_raw else parser)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._play(messages, kwargs))])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return self._generate(messages, **kwargs)

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for chunk in _chunks(self._play(messages, kwargs)):
            yield ChatGenerationChunk(message=chunk)

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self._stream(messages, **kwargs):
            yield chunk

    def _play(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        request = _Request(list(messages), options.get("tools", []))
        if questions := being_asked.get():
            self._checks.append(request)
            self._hint = ""
            answers = [{"n": n, **self._verdict(q)} for n, q in enumerate(questions, 1)]
            message = AIMessage(json.dumps(answers, separators=(",", ":")))
        else:
            step = self._next_step(request)
            message = _message(step(list(messages)) if callable(step) else step)
        if message.usage_metadata is None:
            message.usage_metadata = _estimate(request, message)
            message.response_metadata["usage_is_estimate"] = True
        message.response_metadata.setdefault("model_name", "scripted")
        return message

    def _next_step(self, request: _Request) -> object:
        with self._lock:
            self._requests.append(request)
            hint, self._hint = self._hint, ""
            if self._mistake:
                raise self._mistake
            for step in self._steps:
                return step
        last = request.messages[-1] if request.messages else None
        raise AssertionError(
            f"The script ran out: it has no step for request {len(self._requests)}, whose last "
            f"message is {f'{last.type}: {last.text[:200]!r}' if last else 'none'}. "
            f"{why_model_is_called()} {hint}".rstrip()
        )

    def _verdict(self, question: Question) -> dict[str, Any]:
        if question in QUIET_FAILURES:
            return _checked("no")
        given = self._verdicts
        if isinstance(given, Mapping):
            verdict = given.get(question.tool, given.get("*"))
        else:
            verdict = given(question.call, question.text)
            try:
                _checked("no" if verdict is None else verdict)
            except ValueError as error:  # The middleware would take it for a checker's failure.
                self._mistake = error
        if question.kind == "fit":
            is_fit = verdict is None or _checked(verdict)["verdict"] != "no"
            return {"verdict": "fit" if is_fit else "no"}
        if verdict is None and not question.is_silent:
            self._hint = (
                f"Its check found no verdict for {question.tool!r}, which counts as 'no'. To "
                f"confirm that tool, pass verdicts={{{question.tool!r}: 'done'}}, or "
                "'lookup' if it only reads."
            )
        return _checked(verdict or ("done" if question.is_silent else "no"))


def _checked(verdict: object) -> dict[str, Any]:
    given = dict(verdict) if isinstance(verdict, Mapping) else {"verdict": verdict}
    places = given.setdefault("incidental", [])
    is_known = given.get("verdict") in ("done", "lookup", "no")
    if not (is_known and len(given) == 2 and isinstance(places, list | tuple)):
        raise ValueError(
            "A verdict must be 'done', 'lookup', 'no', or a dict such as "
            f"{{'verdict': 'done', 'incidental': ['id']}}; got {verdict!r}."
        )
    return given


def _schema(tool: Any) -> dict[str, Any]:
    is_provider_tool = isinstance(tool, dict) and (
        tool.get("type") not in (None, "object") or tool.keys().isdisjoint({"name", "title"})
    )
    return tool if is_provider_tool else convert_to_openai_tool(tool)


def _message(reply: object) -> AIMessage:
    if isinstance(reply, AIMessage):
        message = reply.model_copy(deep=True)
    else:
        parts = reply if isinstance(reply, list | tuple) else [reply]
        texts = [part for part in parts if isinstance(part, str)]
        calls = [part for part in parts if isinstance(part, dict) and "name" in part]
        if len(texts) + len(calls) < len(parts):
            raise TypeError(
                "A step must be a text, a call(...), a list of those, an AIMessage or a function "
                f"of the messages; got {reply!r}."
            )
        message = AIMessage(
            "".join(texts), tool_calls=[{"args": {}, "id": None} | c for c in calls]
        )
    for made in message.tool_calls:
        made["id"] = made["id"] or f"call_{uuid.uuid4().hex[:16]}"
    return message


def _estimate(request: _Request, message: AIMessage) -> UsageMetadata:
    read = sum(map(_message_tokens, request.messages)) + sum(map(_json_tokens, request.tools))
    written = _message_tokens(message)
    return UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)


def _message_tokens(message: BaseMessage) -> int:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    text = math.ceil(len(message.text) / _CHARACTERS_PER_TOKEN)
    return text + sum(_json_tokens([made["name"], made["args"]]) for made in calls)


def _json_tokens(value: object) -> int:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return math.ceil(len(text) / _CHARACTERS_PER_TOKEN)


def _chunks(message: AIMessage) -> Iterator[AIMessageChunk]:
    if isinstance(message.content, str):
        for word in re.findall(r"\s*\S+|\s+", message.content):
            yield AIMessageChunk(content=word, id=message.id)
    else:
        yield AIMessageChunk(content=message.content, id=message.id)
    calls = [(c["name"], json.dumps(c["args"]), c["id"]) for c in message.tool_calls]
    invalid = [(c.get("name"), c.get("args"), c.get("id")) for c in message.invalid_tool_calls]
    for index, (name, arguments, call_id) in enumerate([*calls, *invalid]):
        # As providers do: a call's name, then its arguments, then the next call.
        opening = tool_call_chunk(name=name, args="", id=call_id, index=index)
        for part in (opening, tool_call_chunk(args=arguments, index=index)):
            yield AIMessageChunk(content="", id=message.id, tool_call_chunks=[part])
    yield AIMessageChunk(
        content="",
        id=message.id,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        chunk_position="last",
    )
