"""Take a logged message out of its envelope, to plain fields such as `role` and `content`."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from ddr_middleware.measure._logs.values import Fields, dig, mapping, unquoted

_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "custom_tool_call")
ITEM = "is_item"  # Set on a piece of a message, as OpenAI's Responses API lists them.

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
}
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_ENVELOPE_KEYS = {"choices", "generations", "message", "output", "type", "parts"}
_OTHER_ITEMS = ("reasoning", "compaction", "mcp_list_tools", "mcp_approval_request")


def is_message(raw: object) -> bool:
    """Say whether a value is a single message rather than a conversation."""
    fields = fields_of(raw)
    if "messages" in fields or ("input" in fields and "output" in fields):
        return False
    has_body = any(key in fields for key in ("content", "tool_calls", "parts"))
    return has_body and ("role" in fields or role_of(fields) is not None)


def is_unknown_item(raw: object) -> bool:
    """Recognise an item of the Responses API that is no message, call or result."""
    if not isinstance(raw, dict) or "role" in raw or role_of(raw):
        return False
    # A reference to a stored item may leave out its type.
    kind = raw.get("type") or ("item_reference" if raw.keys() - {"type"} == {"id"} else None)
    return isinstance(kind, str) and ("_" in kind or "content" not in raw) and fields_of(raw) is raw


def is_call(block: Fields) -> bool:
    """Recognise a call that the agent runs. Only those items have a `call_id`, as `shell_call`."""
    kind = block["type"]
    return kind in _CALL_BLOCKS or (kind.endswith("_call") and bool(block.get("call_id")))


def role_of(fields: Fields) -> str | None:
    name = str(fields.get("role") or fields.get("type")).lower()
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def is_blocks(content: object) -> bool:
    return isinstance(content, list) and all(
        isinstance(item, str) or isinstance(mapping(item).get("type"), str) for item in content
    )


def fields_of(raw: object) -> Fields:
    if isinstance(raw, BaseMessage):
        return dict(raw)
    if isinstance(raw, BaseModel):  # What a provider's SDK returned.
        raw = raw.model_dump()
    if isinstance(raw, list | tuple) and len(raw) == 2 and is_blocks(list(raw)):
        return {"role": raw[0], "content": raw[1]} if str(raw[0]) in _ROLES else {}
    fields = mapping(raw)
    if "lc" in fields and isinstance(path := fields.get("id"), list) and path:  # From `dumps`.
        return {"type": path[-1], **mapping(fields.get("kwargs"))}
    if "type" in fields and isinstance(fields.get("data"), Mapping):  # From `messages_to_dict`.
        return {**fields["data"], "type": fields["type"]}
    if ("content" in fields and fields.get("role")) or _ENVELOPE_KEYS.isdisjoint(fields):
        return fields
    return _response(fields) or _item(fields) or _with_parts(fields) or fields


def _response(fields: Fields) -> Fields | None:
    """The message in a whole response, with the model and usage that lie beside it."""
    if choice := mapping(dig(fields, "choices.0")):
        return {**fields, **choice, **mapping(choice.get("message"))}
    if generation := mapping(dig(fields, "generations.0.0", "generations.0")):  # LangChain's.
        said = fields_of(generation.get("message")) or {"content": generation.get("text")}
        beside = {"role": "assistant", "usage": dig(fields, "llm_output.token_usage")}
        return {**beside, **{key: value for key, value in said.items() if key != "role"}}
    if isinstance(inner := fields.get("message"), Mapping):  # Ollama's, Cohere's, and envelopes.
        said = fields_of(inner)
        return {**fields, **said} if role_of(said) else None
    items = fields.get("output")
    if "type" not in fields and isinstance(items, list) and items and is_blocks(items):
        blocks = []
        for item in items:
            content = dig(item, "content") if dig(item, "type") == "message" else item
            blocks += content if isinstance(content, list) else [content]
        cut = "length" if fields.get("status") == "incomplete" else None
        return {"finish_reason": cut, **fields, "role": "assistant", "content": blocks}
    return None


def _item(fields: Fields) -> Fields | None:
    """Read an item of the Responses API that has no role."""
    kind = str(fields.get("type"))
    if kind.endswith("_call_output"):
        call_id, output = fields.get("call_id"), fields.get("output")
        return {"role": "tool", "tool_call_id": call_id, "content": output}
    if kind.endswith("_call") or kind in _OTHER_ITEMS:
        return {"role": "assistant", "content": [dict(fields)], ITEM: True}
    return None


def _with_parts(fields: Fields) -> Fields | None:
    """Read a message of OpenTelemetry's GenAI conventions."""
    if not is_blocks(parts := fields.get("parts", None)):
        return None
    blocks = [block_of(part) for part in parts]
    # As in Anthropic's shape, results are blocks of a user's turn.
    has_results = any(dig(block, "type") == "tool_result" for block in blocks)
    return {**fields, "content": blocks, **({"role": "user"} if has_results else {})}


def block_of(part: Any) -> Any:
    """Spell one of OpenTelemetry's parts as a block."""
    match part:
        case {"type": str(kind), "content": text} if kind.strip().lower() == "text":
            # OpenLLMetry spells the blocks that it does not know as text.
            if dig(unquoted(text), "type") in (*_CALL_BLOCKS, *_THINKING):
                return {"type": "other"}
            return {"type": "text", "text": text or ""}
        case {"type": "tool_call_response"}:
            result = dig(part, "response", "result")
            return {"type": "tool_result", "tool_use_id": part.get("id"), "content": result}
    return part
