"""Turn messages in the shapes of providers, tracers and LangChain into LangChain messages.

The shape is told message by message, so a log may mix them. LangChain's own converters are not
used: they lose usage and Anthropic's tool results, and `load` builds any class that a log names.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from pydantic import BaseModel

from ddr_middleware.measure._errors import LogError
from ddr_middleware.measure._logs.envelopes import (
    ITEM,
    fields_of,
    is_blocks,
    is_call,
    is_unknown_item,
    role_of,
)
from ddr_middleware.measure._logs.usage import read_usage
from ddr_middleware.measure._logs.values import Fields, dig, mapping, too_deep, unquoted
from ddr_middleware.measure._tokens import compact_json

Block = dict[str, Any]

_RESULT_BLOCK = re.compile(
    "text|image|audio|video|file|document|resource|json|search_result|tool_|non_standard",
    re.IGNORECASE,
)


def read_messages(raws: Iterable[object], *, in_pieces: bool = False) -> list[BaseMessage]:
    """Convert a conversation's messages.

    Args:
        raws: The logged messages.
        in_pieces: Whether assistant messages in a row are always one, as they are in a request.

    Raises:
        LogError: One of them is in no known shape. The error gives its number, from 1.
    """
    messages: list[BaseMessage] = []
    unanswered: dict[str, str | None] = {}  # The last calls' names, by id.
    for number, pieces in _grouped(raws, in_pieces):
        try:
            messages.extend(_convert(_whole(pieces), number, unanswered))
        except LogError as error:
            raise LogError(f"message {number}: {error}") from None
    return messages


def _grouped(raws: Iterable[object], in_pieces: bool) -> list[tuple[int, list[Fields]]]:
    """Put the pieces of each model message together, under the number of the first."""
    groups: list[tuple[int, list[Fields]]] = []
    pieces: list[Fields] = []  # Of the last model message.
    for number, raw in enumerate(raws, 1):
        fields = fields_of(raw)
        if is_unknown_item(raw):
            if str(fields.get("type")).endswith("_response"):
                pieces = []  # A person answered the model, so its message has ended.
        elif role_of(fields) != "assistant":
            groups.append((number, [fields]))
            if "role" not in fields and not role_of(fields):
                break  # It will be refused.
        elif pieces and _goes_on(pieces[-1], fields, groups[-1][1] is pieces, in_pieces):
            pieces.append(fields)
        else:
            groups.append((number, pieces := [fields]))
    return groups


def _goes_on(last: Fields, piece: Fields, adjacent: bool, in_pieces: bool) -> bool:
    same_id = bool(piece.get("id")) and piece["id"] == last.get("id")
    if adjacent:
        return same_id or in_pieces or ITEM in piece or ITEM in last
    # A result may be logged before the message's next call. Some servers give every response the
    # same id, but two calls never have the same prompt.
    prompts = [dig(p, "usage.input_tokens", "usage_metadata.input_tokens") for p in (last, piece)]
    cached = [dig(p, "usage.cache_read_input_tokens") for p in (last, piece)]
    return same_id and bool(prompts[0]) and prompts[0] == prompts[1] and cached[0] == cached[1]


def _whole(pieces: list[Fields]) -> Fields:
    """Join a message's pieces. They may be a stream's chunks, or repeat what came before."""
    if len(pieces) == 1:
        return pieces[0]
    whole: dict[str, Any] = {}
    blocks: list[Block] = []
    calls: dict[object, Any] = {}
    chunks: dict[str, list[Fields]] = {}
    for piece in pieces:
        whole |= {key: value for key, value in piece.items() if value}
        new = _blocks(piece.get("content"))
        is_chunk = str(piece.get("type")).endswith("Chunk")
        if not is_chunk and _starts_with(new, blocks):
            blocks = []
        blocks += new
        for chunk in _list(piece, "tool_call_chunks"):
            chunks.setdefault(str(dig(chunk, "index", "id")), []).append(mapping(chunk))
        for call in _calls(piece, new):
            calls[_call(mapping(call))[2] or len(calls)] = call
    streamed = [
        {**c[0], "args": "".join(str(p.get("args") or "") for p in c)} for c in chunks.values()
    ]
    return whole | {
        "content": blocks,
        "tool_calls": streamed or list(calls.values()),
        "invalid_tool_calls": None,
    }


def _starts_with(new: list[Block], old: list[Block]) -> bool:
    return len(new) >= len(old) and all(
        a == b or (isinstance(b.get("text"), str) and str(a.get("text")).startswith(b["text"]))
        for a, b in zip(new, old, strict=False)
    )


def _convert(
    fields: Fields, number: int, unanswered: dict[str, str | None]
) -> Iterator[BaseMessage]:
    role = role_of(fields)
    if role is None and fields.get("role") and fields["role"] in unanswered.values():
        role = "tool"  # Some tracers give a result its tool's name as a role.
    if role is None:
        named = fields.get("role") or fields.get("type")
        raise LogError(
            (f"unknown role or type {str(named)[:40]!r}" if named else "it has no role")
            + "; expected OpenAI's, Anthropic's, LangChain's or OpenTelemetry's shape"
        )
    if role == "tool":
        yield _result(fields, unanswered)
        return
    if "parts" in fields and "content" not in fields:
        raise LogError("it has 'parts' where 'content' was expected")
    blocks = _blocks(fields.get("content") or fields.get("refusal"))
    if role == "assistant":
        message = _assistant(fields, blocks, number)
        unanswered.clear()
        for call in (*message.tool_calls, *message.invalid_tool_calls):
            unanswered[str(call["id"])] = call["name"]
        yield message
    elif role == "system":
        yield SystemMessage(_content(blocks))
    else:  # Anthropic puts tool results in the user's turn.
        yield from (_result(b, unanswered) for b in blocks if b["type"] == "tool_result")
        rest = [block for block in blocks if block["type"] != "tool_result"]
        if rest or not blocks:
            yield HumanMessage(_content(rest))


def _calls(fields: Fields, blocks: list[Block]) -> list[Any]:
    extras = mapping(fields.get("additional_kwargs"))
    legacy = fields.get("function_call") or extras.get("function_call")
    # A call whose output is in the same message was run by the provider.
    ran = {str(b["call_id"]) for b in blocks if b["type"].endswith("_output") and b.get("call_id")}
    # LangChain can hold the same calls in three places.
    return (
        [*_list(fields, "tool_calls"), *_list(fields, "invalid_tool_calls")]
        or [block for block in blocks if is_call(block) and str(block.get("call_id")) not in ran]
        or _list(extras, "tool_calls")
        or ([legacy] if legacy else [])
    )


def _assistant(fields: Fields, blocks: list[Block], number: int) -> AIMessage:
    from_ollama = "prompt_eval_count" in fields
    metadata = {
        "finish_reason": fields.get("finish_reason") or fields.get("done_reason"),
        "stop_reason": fields.get("stop_reason"),
        "id": fields.get("id"),
        **mapping(fields.get("response_metadata")),
    }
    invalid = {id(call) for call in _list(fields, "invalid_tool_calls")}
    calls, invalid_calls = [], []
    for position, raw in enumerate(_calls(fields, blocks)):
        name, arguments, call_id = _call(mapping(raw))
        call_id = call_id or f"call-{position}"
        parsed = unquoted(arguments)
        if isinstance(parsed, dict) and id(raw) not in invalid and not too_deep(parsed):
            calls.append(tool_call(name=name, args=parsed, id=call_id))
        else:
            text = arguments if isinstance(arguments, str) else compact_json(arguments)
            invalid_calls.append(invalid_tool_call(name=name, args=text, id=call_id))
    named = {
        "model_name": fields.get("model") or metadata.get("model_name") or metadata.get("model"),
        "model_provider": "ollama" if from_ollama else metadata.get("model_provider"),
    }
    usages = (
        fields.get("usage_metadata"),
        fields if from_ollama else fields.get("usage"),
        metadata.get("token_usage"),
        metadata.get("usage"),
    )
    return AIMessage(
        _content([block for block in blocks if not is_call(block)]),
        id=f"message-{number}",
        tool_calls=calls,
        invalid_tool_calls=invalid_calls,
        usage_metadata=next(filter(None, map(read_usage, usages)), None),
        response_metadata=metadata
        | {k: v if isinstance(v, str) else None for k, v in named.items()},
    )


def _call(call: Fields) -> tuple[str, object, str]:
    """A call's name, arguments and id."""
    call_id = str(call.get("call_id") or call.get("id") or "")
    # OpenAI's tools that take free text.
    if custom := call if call.get("type") == "custom_tool_call" else mapping(call.get("custom")):
        return str(custom.get("name")), {"input": custom.get("input")}, call_id
    if "name" not in call and str(call.get("type")).endswith("_call") and "call_id" in call:
        return call["type"].removesuffix("_call"), dig(call, "action", "operation") or {}, call_id
    function = mapping(call.get("function")) or call
    if "name" not in function:
        raise LogError("a tool call has no name")
    arguments = function.get("arguments") or function.get("args") or function.get("input")
    return str(function["name"] or ""), arguments or {}, call_id


def _result(fields: Fields, unanswered: dict[str, str | None]) -> ToolMessage:
    # Without ids, as in Ollama's logs, results answer the calls in order.
    call_id = str(
        fields.get("tool_call_id") or fields.get("tool_use_id") or next(iter(unanswered), "")
    )
    content = fields.get("content")
    if not (content is None or isinstance(content, str) or _is_result_blocks(content)):
        content = compact_json(content)
    failed = fields.get("status") == "error" or fields.get("is_error") is True
    return ToolMessage(
        _content(_blocks(content)),
        tool_call_id=call_id,
        name=unanswered.pop(call_id, None),
        status="error" if failed else "success",
        artifact=fields.get("artifact"),
        additional_kwargs=dict(mapping(fields.get("additional_kwargs"))),
        response_metadata=dict(mapping(fields.get("response_metadata"))),
    )


def _is_result_blocks(content: Any) -> bool:
    """Tell blocks from a tool's own records, which may have a `type` too."""
    return is_blocks(content) and (
        not content
        or any(isinstance(item, str) or _RESULT_BLOCK.search(item["type"]) for item in content)
    )


def _blocks(content: object) -> list[Block]:
    if not content:
        return []
    items: list[Any] = content if isinstance(content, list) else [content]
    items = [item.model_dump() if isinstance(item, BaseModel) else item for item in items]
    if not is_blocks(items):
        raise LogError("its content is neither text nor a list of blocks with a 'type'")
    return [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]


def _content(blocks: list[Block]) -> str | list[str | Block]:
    """Keep the text, and of any other block only its type."""
    kept: list[Block] = []
    for block in blocks:
        # Providers have several names for a text block.
        if isinstance(text := block.get("text", block.get("refusal")), str):
            kept.append({"type": "text", "text": text})
        elif block["type"] == "text":
            raise LogError("a text block has no text")
        else:
            kept.append({"type": block["type"]})
    match kept:
        case []:
            return ""
        case [{"text": str(text)}]:
            return text
    return [*kept]


def _list(fields: Fields, key: str) -> list[Any]:
    value = fields.get(key) or []
    if not isinstance(value, list):
        raise LogError(f"{key!r} is not a list")
    return value
