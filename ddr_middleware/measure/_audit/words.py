"""Guess, from words alone, whether an answer could have been written before the results.

The audit asks whether the answer used anything that only a result could have told the model. Such
words, which the conversation did not already hold, are the result's news.
"""

import json
import re
from collections.abc import Sequence, Set
from typing import Literal
from unicodedata import normalize

from langchain_core.messages import BaseMessage

from ddr_middleware.measure._audit.sizes import texts

# "echo": the output would do as it is. "reply": a sentence written ahead would, with or without
# fields of the output in it. "read": the model had to read the results.
Kind = Literal["echo", "reply", "read"]
KINDS: tuple[Kind, ...] = ("echo", "reply", "read")

_FEW_WORDS = 5
_SMALL_RECORD_WORDS = 20
_ECHO_KEPT = 0.8  # The share of the output's words that are in the answer,
_ECHO_FILLED = 0.6  # and of the answer's words that are in the output.

# Chinese and Japanese have no spaces, so two characters stand for a word.
_WORD = re.compile(r"\d+(?:\.\d+)?|[\u3040-\u9fff]{1,2}|[^\W\d_\u3040-\u9fff]+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_STRUCTURE = re.compile(r"[\[{]")
_EMPTY_SEARCH = ("[]", "{}")
_ACTION = re.compile(
    "add|append|book|cancel|create|delete|edit|insert|invite|modify|move|pay|post|publish|remove"
    "|rename|reschedule|reserve|save|schedule|send|set|share|submit|transfer|update|upload|write"
)
_LOOKUP = re.compile("check|fetch|find|get|list|look|lookup|query|read|search|show|view")
# Some of those verbs are also nouns, as in `clear_list`, so they count only if they lead.
_ONLY_READS = re.compile(
    rf"^(?:{_LOOKUP.pattern})(?:e?s)?\b|\b(?:describe|fetch|find|get|lookup|retrieve)(?:e?s)?\b"
)
_ALSO_ACTS = re.compile(r"\b(?:and|or|then|checks? (?:in|out))\b")  # As in `get_or_create`.


def words(text: str) -> set[str]:
    return set(words_in_order(text))


def words_in_order(text: str) -> list[str]:
    """A text's words and numbers, spelled alike whether or not it is escaped."""
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    found = _WORD.findall(normalize("NFC", text).lower())
    return [word.rstrip("0").rstrip(".") if "." in word else word for word in found]


def words_of(*messages: BaseMessage) -> set[str]:
    return words("\n".join(text for message in messages for text in texts(message)))


def classify(answer: str, tools: Sequence[str], outputs: Sequence[str], known: Set[str]) -> Kind:
    """Classify the answer that followed a round in which no call failed.

    A reply would do for a small JSON record that the answer quotes, a lookup of one bare value, an
    action whose news the answer hardly uses, or any other tool that brings hardly any news.
    `known` has the words of the conversation before the results.
    """
    if any(output.strip() in _EMPTY_SEARCH for output in outputs):
        return "read"
    said, returned = words(answer), words("\n".join(outputs))
    shared = len(said & returned)
    if shared and shared >= _ECHO_KEPT * len(returned) and shared >= _ECHO_FILLED * len(said):
        return "echo"
    news = returned - known
    used = news & said
    if used and len(news) <= _SMALL_RECORD_WORDS and all(map(_is_record, outputs)):
        return "reply"
    verbs = set(map(verb, tools))
    if "lookup" in verbs:  # A model looks things up in order to read them.
        ahead = len(returned) <= _FEW_WORDS and not _STRUCTURE.search("".join(outputs))
    else:
        ahead = len(used if verbs == {"action"} else news) <= _FEW_WORDS
    return "reply" if ahead else "read"


def is_lookup(tool: str, description: str) -> bool:
    """Guess that a tool changes nothing, by its name or else by how its description starts."""
    name = " ".join(name_parts(tool))
    start = " ".join(description.lower().split(maxsplit=3)[:3])
    reads = _ONLY_READS.search(name) or (_ONLY_READS.match(start) and not _ALSO_ACTS.search(start))
    return bool(reads) and verb(tool) != "action" and not _ALSO_ACTS.search(name)


def verb(tool: str) -> Literal["action", "lookup"] | None:
    """Go by the first verb in a tool's name: `send_email` acts, `get_schedule` does not."""
    for part in name_parts(tool):
        if _ACTION.fullmatch(part):
            return "action"
        if _LOOKUP.fullmatch(part):
            return "lookup"
    return None


def name_parts(name: str) -> list[str]:
    return [part.lower() for part in _NAME_PART.findall(name)]


def _is_record(output: str) -> bool:
    """Say whether an output is a JSON object with no list in it, so each field has a name."""
    try:
        return isinstance(record := json.loads(output), dict) and not _holds_list(record)
    except (ValueError, RecursionError):
        return False


def _holds_list(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_list, value.values()))
    return isinstance(value, list) and bool(value)
