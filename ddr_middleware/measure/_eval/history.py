"""The earlier turns of a task, which are written as OpenAI chat messages."""

from copy import deepcopy
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

_ROLES = ("system", "user", "assistant", "tool")
_Entries = tuple[dict[str, Any], ...]


def read_history(entries: _Entries) -> list[BaseMessage]:
    """New messages for each run, since an agent may edit them."""
    return [_message(deepcopy(entry), number) for number, entry in enumerate(entries, 1)]


def sendable(entries: _Entries) -> _Entries:
    """Refuse a history whose order a provider would refuse."""
    waiting: list[str | None] = []
    for number, message in enumerate(read_history(entries), 1):
        if isinstance(message, ToolMessage):
            if message.tool_call_id not in waiting:
                raise ValueError(f"has a result in message {number} that answers no call")
            waiting.remove(message.tool_call_id)
        elif waiting:
            break
        elif isinstance(message, AIMessage):
            waiting = [call["id"] for call in message.tool_calls]
    if waiting:
        raise ValueError(f"has no result right after the call with the id {waiting[0]!r}")
    if entries and entries[-1]["role"] != "assistant":
        raise ValueError("must end with the assistant's answer, since 'prompt' comes next")
    return entries


def _message(entry: dict[str, Any], number: int) -> BaseMessage:
    if entry.get("role") not in _ROLES:
        raise ValueError(f"needs a role in message {number}: one of {', '.join(_ROLES)}")
    if not (entry.get("content") or entry.get("tool_calls") or entry["role"] == "tool"):
        raise ValueError(f"has no content in message {number}")
    try:
        return convert_to_messages([{"content": "", **entry, "id": f"earlier-{number}"}])[0]
    except KeyError as error:
        raise ValueError(f"lacks {error} in message {number}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"has a message {number} that cannot be read: 'content' must be text, and each of "
            "'tool_calls' a function with a JSON object as its arguments"
        ) from error
