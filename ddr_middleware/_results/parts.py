"""Builds one result's content from several outputs, which may hold images and files."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage

from ddr_middleware import _upstream
from ddr_middleware._results.text import SEPARATOR, text_of

Part = str | dict[str, Any]

_NO_OUTPUT = "[No output.]"


def parts_of(result: ToolMessage) -> list[Part]:
    text = text_of(result)
    return list(map(_upstream.mixable, result.content)) if text is None else [text or _NO_OUTPUT]


def headed(heading: str, parts: Sequence[Part]) -> list[Part]:
    first, *rest = parts
    return [f"{heading}\n{first}", *rest] if isinstance(first, str) else [heading, *parts]


def joined(parts: Sequence[Part]) -> str | list[Part]:
    """One text, or blocks if some part is not text."""
    if all(isinstance(part, str) for part in parts):
        return SEPARATOR.join(map(str, parts))
    blocks: list[Part] = []
    for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
        group = list(run)
        blocks += [{"type": "text", "text": SEPARATOR.join(map(str, group))}] if is_text else group
    return blocks


def extended(result: ToolMessage, parts: Sequence[Part]) -> ToolMessage:
    return _upstream.with_content(result, joined([*parts_of(result), *parts]))


def arguments_of(call: ToolCall) -> str:
    return json.dumps(call["args"], ensure_ascii=False, default=str)
