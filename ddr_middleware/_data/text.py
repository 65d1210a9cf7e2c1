"""A tool result as text."""

import re

from langchain_core.messages import BaseMessage

SEPARATOR = "\n\n"
READ_LIMIT = 2_000_000  # In characters. A larger output is not searched or parsed.

_BLANK = r"[\s\ufeff\u200b]*+"
# "<no output>" is what the shell tools of LangChain and deepagents put in place of a blank.
_EMPTY = re.compile(rf"{_BLANK}(?:null|None|\[\s*+\]|\{{\s*+\}}|<no output>)?{_BLANK}")
_FALSE = re.compile(rf"{_BLANK}false{_BLANK}", re.IGNORECASE)


def text_of(message: BaseMessage) -> str | None:
    """Give the message's text unchanged, or `None` if any part of it is not text."""
    if isinstance(message.content, str):
        return message.content
    parts = []
    for block in message.content:
        if isinstance(block, str):
            parts.append(block)
        elif block.get("type") == "text" and isinstance(block.get("text"), str):
            parts.append(block["text"])
        else:
            return None
    return "\n".join(parts)


def is_empty(text: str) -> bool:
    return _EMPTY.fullmatch(text) is not None


def is_false(text: str) -> bool:
    return _FALSE.fullmatch(text) is not None


def excerpt(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much is missing."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
