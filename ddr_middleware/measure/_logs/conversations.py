"""Read one record: a list of messages, or a request and its response."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ddr_middleware._replay import read_repr
from ddr_middleware.measure._errors import LogError, NotAConversationError
from ddr_middleware.measure._logs.envelopes import block_of, is_message, is_unknown_item
from ddr_middleware.measure._logs.messages import read_messages
from ddr_middleware.measure._logs.values import Fields, dig, mapping, unquoted

FORMATS = (
    "messages in OpenAI's (Chat or Responses), Anthropic's or LangChain's shape, requests with "
    "their responses, and exports of LangSmith, Langfuse and OpenTelemetry (GenAI or OpenInference)"
)
_HALVES = (("inputs", "outputs"), ("request", "response"), ("input", "response"))
_KEYS_SHOWN = 8
_PRINTED_MESSAGE = re.compile(
    r"""(\{'messages': )?\[*((\w*Message\w*\()?(role|content)=['"[N]|\{'(role|content)': )"""
)


@dataclass(frozen=True)
class Conversation:
    """The messages of one conversation, with the model and tool schemas if the log has them.

    Attributes:
        source: What was logged. A `request` and a `span` end with the model's response.
        unbilled: The positions of assistant messages that are only history, and no call of this
            record's: another record has that call, or the export does not.
        after: The id of the response that it goes on from, if the provider kept the history.
        repeats: How many records were folded into it because a later one repeats them.
        unknown_items: How many items of the Responses API were passed over.
        tracer: The name of its span, which tells one tracer's copy of a call from another's.
        sequel: What followed a span's call, up to a message that the middleware marked.
    """

    messages: list[BaseMessage]
    model: str | None = None
    tools: Sequence[Any] = ()
    provider: str | None = None
    source: Literal["thread", "request", "span"] = "thread"
    unbilled: Set[int] = frozenset()
    after: str | None = None
    repeats: int = 0
    unknown_items: int = 0
    tracer: str = ""
    sequel: Sequence[BaseMessage] = ()


def to_conversation(value: object) -> Conversation:
    """Read a list of messages, an object with `messages`, or a request and its response.

    Raises:
        LogError: It is none of these, or one of its messages cannot be read.
    """
    if isinstance(value, list | tuple) and any(map(is_message, value)):
        value = {"messages": value}
    if not (halves := halves_of(value)):
        raise NotAConversationError(f"no conversation here: {found(value)}")
    request, response = halves
    sent, said = read_messages(messages_in(request)), read_messages(messages_in(response, "ai"))
    is_state = not _continues(said, sent)
    # Read as one, so that results without ids find their calls.
    messages = said if is_state else sent + said
    if len(said) > 1 and not is_state:
        messages = read_messages([*messages_in(request), *messages_in(response, "ai")])
    is_request = len(said) == 1 and not is_state
    return described(messages, [value, request, response], "request" if is_request else "thread")


def halves_of(value: object) -> tuple[object, object] | None:
    """A record's request and its response, which may be `None`."""
    record = mapping(value)
    if "messages" in record:
        if not isinstance(record["messages"], list | tuple):
            raise LogError("'messages' is not a list")
        return record, _response_beside(record)
    if "input" in record and "output" in record:
        rest = {key: field for key, field in record.items() if key != "input"}
        record = {"inputs": record, "outputs": rest if is_message(rest) else record["output"]}
        if not (is_message(rest) or messages_in(record["inputs"]["input"])):
            return None
    for first, second in _HALVES:
        request, response = record if first == "input" else record.get(first), record.get(second)
        is_whole = messages_in(response, "ai") or not response or _failed(response)
        if second in record and messages_in(request) and is_whole:
            return request, response
    return (record, None) if messages_in(record.get("input")) else None


def messages_in(half: object, role: str | None = None) -> list[object]:
    """The logged messages in one half of a call. With a `role`, bare text is one too."""
    half = unquoted(half)
    if is_message(half):
        return [half]
    if isinstance(half, str):
        return _from_text(half, role) if role and half else []
    if isinstance(half, list | tuple):
        if len(half) == 1 and isinstance(half[0], list) and not is_message(half[0]):
            half = half[0]  # LangChain traces a batch of one.
        return list(half) if any(map(is_message, half)) else []
    given = dig(half, "messages", "input")
    if given is None:
        inner = dig(half, "body", "inputs", "outputs", "output")
        return messages_in(inner, role) if isinstance(inner, dict | list) else []
    # An agent also takes a lone message, and bare text as the user's.
    items = messages_in(given) or (given if isinstance(given, list | tuple) else [given])
    return [m for i in items for m in (_from_text(i, "user") if isinstance(i, str) else [i])]


def _from_text(text: str, role: str) -> list[object]:
    """Text as a message, unless a tracer printed messages that it could not serialise."""
    if not _PRINTED_MESSAGE.match(text):
        return [(role, text)]
    with suppress(ValueError):
        # A number keeps its spelling, and any other object is of no use here.
        plain = json.dumps(
            read_repr(text)[0], default=lambda v: json.loads(getattr(v, "spelling", "null"))
        )
        if (messages := messages_in(plain)) and all(map(is_message, messages)):
            return messages
    raise LogError(
        "its messages are Python reprs that lack a role or are cut short; log them as JSON"
    )


def described(
    messages: list[BaseMessage],
    parts: Sequence[object],
    source: Literal["thread", "request", "span"],
) -> Conversation:
    """Add what a record, its request and its response say besides. The last to say a thing wins."""
    unknown_items = sum(map(is_unknown_item, messages_in(parts[1])))
    parts = [mapping(unquoted(part)) for part in parts]
    parts = [inner for part in parts for inner in (part, dig(part, "body"))]

    def given(*keys: str) -> Any:
        return next(filter(None, (dig(part, key) for part in parts[::-1] for key in keys)), None)

    def name(*keys: str) -> str | None:
        return text if isinstance(text := given(*keys), str) else None

    # Anthropic and the Responses API keep it outside the messages.
    system = given("system") or name("instructions")
    if system and not (source == "span" and messages and messages[0].type == "system"):
        content = list(map(block_of, system)) if isinstance(system, list) else system
        try:
            messages = read_messages([{"role": "system", "content": content}]) + messages
        except LogError:
            raise LogError("'system' is neither text nor a list of blocks") from None
    tools = offered if isinstance(offered := given("tools", "functions"), list | tuple) else []
    schemas = [convert_to_openai_tool(t) if isinstance(t, BaseTool) else t for t in tools]
    return Conversation(
        messages,
        name("model"),
        schemas,
        name("provider"),
        source,
        after=name("previous_response_id"),
        unknown_items=unknown_items,
    )


def found(value: object) -> str:
    """Say what an unreadable value is, and what would be read."""
    if isinstance(value, Mapping) and value:
        keys = ", ".join(repr(str(key)[:30]) for key in list(value)[:_KEYS_SHOWN])
        what = f"an object with {keys}{', …' if len(value) > _KEYS_SHOWN else ''}"
    elif isinstance(value, list) and value:
        what = "a list with no message in it"
    else:
        what = f"{value!r:.40}"
    return f"found {what}. The audit reads {FORMATS}"


def _response_beside(record: Fields) -> object:
    """The answer to a logged request, which is the very call that an audit is about."""
    rest = {key: field for key, field in record.items() if key != "messages"}
    response = rest if is_message(rest) and "role" not in rest else record.get("response")
    if not response or _failed(response):
        return None
    if any(isinstance(last, AIMessage) for last in read_messages(record["messages"][-1:])):
        return None  # The messages already end with it.
    if isinstance(response, Mapping):
        response = {key: field for key, field in response.items() if key != "messages"}
        if not messages_in(response) and (text := dig(response, "content", "text")):
            response |= {"role": "assistant", "content": text}
        if not messages_in(response) and any(isinstance(f, dict | list) for f in response.values()):
            raise LogError(f"its 'response' holds no message: {found(response)}")
    return response


def _failed(response: object) -> bool:
    return bool(dig(response, "error", "body.error"))


def _continues(said: list[BaseMessage], sent: list[BaseMessage]) -> bool:
    """Tell new messages from an agent's whole state, whose inputs may be redacted or summarised."""
    if said and not isinstance(said[0], AIMessage | ToolMessage):
        return False
    # A whole state too may open with the assistant's greeting.
    asked = [message.text for message in sent if isinstance(message, HumanMessage)]
    return not any(isinstance(m, HumanMessage) and m.text in asked[-1:] for m in said)
