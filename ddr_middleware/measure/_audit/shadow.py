"""Pair each answer that shadow mode held back with the model's own, and say how far they differ."""

import re
from collections.abc import Iterable, Iterator, Sequence

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.reader import Entry
from ddr_middleware.measure._audit.report import ShadowAnswer
from ddr_middleware.measure._audit.restore import makes_calls
from ddr_middleware.measure._audit.words import words

DISAGREES = 0.5

_DOUBT = re.compile(r"n['’]t\b|\b(?:not?|cannot|unable|sorry|failed|but|however)\b|\?", re.I)


def shadow_answers(
    entries: Sequence[Entry], conversation: int, signal: str
) -> Iterator[ShadowAnswer]:
    said = {e.turn: None if makes_calls(e.message) else e.message.text for e in entries}
    for entry in (e for e in entries if core.SHADOW_KEY in e.message.response_metadata):
        ours = entry.message.response_metadata.get(core.SHADOW_ANSWER_KEY)
        if rebuilt := not isinstance(ours, str):
            ours = entry.outcome.text if isinstance(entry.outcome, core.Answer) else None
        records, theirs = entry.round.receipts if entry.round else (), said[entry.turn]
        went_on = [call["name"] for call in entry.message.tool_calls if call["name"] != signal]
        news = words("\n".join(r.result.text for r in records)) - words(entry.question)
        difference = 1 if went_on or not (ours and theirs) else _difference(ours, theirs, news)
        tools = list(dict.fromkeys(record.tool for record in records))
        texts = entry.question, ours, theirs
        yield ShadowAnswer(conversation, *texts, went_on, rebuilt, tools, difference)


def distinct(answers: Iterable[ShadowAnswer]) -> list[list[ShadowAnswer]]:
    """The answers that read alike, together."""
    alike: dict[object, list[ShadowAnswer]] = {}
    for a in answers:
        alike.setdefault((*a.tools, a.would_say, a.model_said, *a.went_on), []).append(a)
    return list(alike.values())


def _difference(ours: str, theirs: str, news: set[str]) -> float:
    """Half for the words that they do not share, and half if they seem to disagree.

    They do if only one of them doubts or asks, if the model gave a number or a result's word that
    we did not, or if they share no word.
    """
    own, other = words(ours), words(theirs)
    shared = 2 * len(own & other) / (len(own) + len(other)) if own or other else 1
    omits = any(word in news or word[0].isdigit() for word in other - own if word)
    disagrees = omits or bool(_DOUBT.search(ours)) != bool(_DOUBT.search(theirs))
    return (disagrees + 1 - shared) / 2
