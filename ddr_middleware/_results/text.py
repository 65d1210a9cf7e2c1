"""A tool result as text."""

import re

from langchain_core.messages import BaseMessage

SEPARATOR = "\n\n"
READ_LIMIT = 2_000_000  # In characters. A larger output is not searched or parsed.

# Where a block of each type holds its text. The second is from OpenAI's `@custom_tool`.
_TEXT_KEYS = {"text": "text", "custom_tool_call_output": "output"}
_BLANK = r"[\s\ufeff\u200b]*+"
# "<no output>" is what the shell tools of LangChain and deepagents put in place of a blank.
_EMPTY = re.compile(rf"{_BLANK}(?:null|None|\[\s*+\]|\{{\s*+\}}|<no output>)?{_BLANK}")
_WORD_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[_-](?=\w)")


def text_of(message: BaseMessage) -> str | None:
    """The message's text unchanged, or `None` if any part of it is not text."""
    blocks = text_blocks(message)
    return None if blocks is None else "\n".join(blocks)


def text_blocks(message: BaseMessage) -> list[str] | None:
    if isinstance(message.content, str):
        return [message.content]
    texts = []
    for block in message.content:
        text = block if isinstance(block, str) else _text_in(block)
        if not isinstance(text, str):
            return None
        texts.append(text)
    return texts


def _text_in(block: dict[str, object]) -> object:
    key = _TEXT_KEYS.get(str(block.get("type")))
    return key and block.get(key)


def is_empty(text: str) -> bool:
    return _EMPTY.fullmatch(text) is not None


def spaced(name: str) -> str:
    """Turn `NOT_FOUND`, `not-found` and `NotFound` into `not found`."""
    return _WORD_JOINT.sub(" ", name).lower()


def excerpt(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much is missing."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
