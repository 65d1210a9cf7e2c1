"""What a check asks about a result, and what it answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from langchain_core.messages import ToolCall

from ddr_middleware._results.text import is_empty
from ddr_middleware._stored import Confirmed

TEXT_LIMIT = 8000  # In characters. Of a longer text, a checker reads the start and the end.


@dataclass(frozen=True, kw_only=True, eq=False)
class Question:
    """A result that only memory or a check can pass.

    Attributes:
        kind: `"success"` asks whether it may go unread, and `"fit"` whether it may be shown.
        description: The tool's.
        text: The result, or for `"fit"` the text as it would be shown.
        has_media: Whether the result also holds an image or the like, which is not sent.
        is_silent: Whether the result says nothing, as `None` or a bare id does.
        must_act: Whether a reply hides all of the result, so that it may not be a lookup's.
        next_action: The call that a chain is about to make on the strength of it.
        reply: The filled reply, if that shows only some of the result's fields.
        system: For `"fit"`, the agent's system prompt.
        fields: For `"fit"`, the record's field names and its true-or-false values.
    """

    kind: Literal["success", "fit"] = "success"
    call: ToolCall
    description: str
    text: str
    has_media: bool = False
    is_silent: bool = False
    must_act: bool = False
    next_action: str | None = None
    reply: str | None = None
    system: str = ""
    fields: tuple[str, ...] = ()

    @property
    def tool(self) -> str:
        return self.call["name"]

    @property
    def is_blank(self) -> bool:
        return self.is_silent and is_empty(self.text.strip().strip('"'))

    @property
    def is_sent_whole(self) -> bool:
        return not self.has_media and len(self.text) <= TEXT_LIMIT


# Why a result may pass, or the question that has yet to settle that.
Ground = Confirmed | Question


class Verdict(NamedTuple):
    """A checker's word on a question, and the places that had no bearing on it."""

    word: Literal["done", "lookup", "fit", "no"]
    incidental: tuple[str, ...] = ()
