"""Pair each answer that shadow mode held back with the model's own, and say how far they differ."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.reader import Entry
from ddr_middleware.measure._audit.report import ShadowAnswer
from ddr_middleware.measure._audit.restore import makes_calls
from ddr_middleware.measure._audit.words import words, words_in_order

DISAGREES = 0.5

_EDITED = 0.6  # Sentences that are this alike are one sentence, edited.
_MAX_SENTENCES, _MAX_WORDS = 10, 100  # Each sentence is compared with each.
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？\n])")
_DOUBT = re.compile(r"n['’]t\b|\b(?:not?|cannot|unable|sorry|failed|but|however)\b", re.I)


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
    """A small edit inside a sentence scores highest, since that is how a text is contradicted.

    Next come answers that share no word, where only one doubts, or where the model gave a number or
    a result's word that we did not. Any other sentence counts by its share of new words.
    """
    own, other = words(ours), words(theirs)
    omits = any(word in news or word[0].isdigit() for word in other - own if word)
    doubts = bool(_DOUBT.search(ours)) != bool(_DOUBT.search(theirs))
    least = 0.7 if omits or doubts or (own != other and not own & other) else 0
    both = _sentences(ours), _sentences(theirs)
    return max([least, *_changes(*both, other), *_changes(*both[::-1], own)])


def _sentences(text: str) -> dict[tuple[str, ...], bool]:
    """Each sentence's words, and whether it is a question. "" makes their starts alike."""
    parts = (part.strip() for part in _SENTENCE_END.split(text))
    return {("", *words_in_order(p)): p.endswith(("?", "？", "؟")) for p in parts if words(p)}


def _changes(
    said: Mapping[tuple[str, ...], bool], others: Mapping[tuple[str, ...], bool], known: set[str]
) -> Iterator[float]:
    unmatched = [other[:_MAX_WORDS] for other in others if other not in said][:_MAX_SENTENCES]
    for sentence in [sentence for sentence in said if sentence not in others][:_MAX_SENTENCES]:
        ratios = (SequenceMatcher(a=sentence[:_MAX_WORDS], b=other).ratio() for other in unmatched)
        alike = max(ratios, default=0)
        new = sum(word not in known for word in sentence[1:]) / len(sentence)
        change = 0.7 + 0.29 * alike if alike >= _EDITED else 0.7 * new
        # A question beside the answer, such as "Anything else?", takes nothing back.
        yield change / 2 if said[sentence] and not all(said.values()) else change
