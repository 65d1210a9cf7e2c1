"""Settles a round's questions from memory and from verdicts. It calls no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import TEXT_LIMIT, Question, Verdict
from ddr_middleware._round.declined import Declined
from ddr_middleware._stored import Confirmed, Reason


@dataclass(frozen=True)
class NeedsCheck:
    """All else allows the round, but these questions need a verdict first."""

    questions: tuple[Question, ...]


@dataclass
class Checks:
    """What is remembered, and the verdicts on one round. `None` is a check that gave none."""

    memory: Memory
    has_checker: bool = True
    verdicts: dict[Question, Verdict | None] = field(default_factory=dict)

    def learn(self, questions: Sequence[Question], verdicts: Sequence[Verdict | None]) -> None:
        for question, verdict in zip(questions, verdicts, strict=True):
            self.verdicts[question] = verdict and _as_far_as_it_read(verdict, question)
            if usable := self.verdicts[question]:
                self.memory.learn(question, usable)

    def review(self, questions: Sequence[Question]) -> list[Confirmed] | Declined | NeedsCheck:
        """How the questions pass, or why one does not, or which of them to ask."""
        passed, unknown = [], []
        for question in questions:
            found = self._fit(question) if question.kind == "fit" else self._success(question)
            if isinstance(found, Reason):
                return Declined(found, question.tool)
            if found is None:
                unknown.append(question)
            elif found is not True:
                passed.append(found)
        return NeedsCheck(tuple(unknown)) if unknown else passed

    def _success(self, question: Question) -> Confirmed | Reason | None:
        if verdict := self.verdicts.get(question):
            if verdict.word == "no":
                return Reason.FAILED
            is_unread = verdict.word == "lookup" and question.must_act
            return Reason.UNREAD_LOOKUP if is_unread else Confirmed.CHECKED
        if question.is_silent and (not self.has_checker or self.memory.acts(question)):
            return Confirmed.PLAIN
        if question in self.verdicts:
            return Reason.UNCHECKED
        if self.memory.is_done(question):
            return Confirmed.REMEMBERED
        return None if self.has_checker else Reason.UNCHECKED

    def _fit(self, question: Question) -> Confirmed | Reason | Literal[True] | None:
        if verdict := self.verdicts.get(question):
            return Reason.UNFIT if verdict.word == "no" else Confirmed.CHECKED
        if (is_fit := self.memory.is_fit(question)) is not None:
            return Confirmed.REMEMBERED if is_fit else Reason.UNFIT
        if not self.has_checker:
            return True
        return Reason.UNCHECKED if question in self.verdicts else None


def _as_far_as_it_read(verdict: Verdict, question: Question) -> Verdict | None:
    """Drop a verdict that would vouch for text which the checker was not sent."""
    is_blind = verdict.word == "done" and not question.is_sent_whole
    has_long_reply = verdict.word != "no" and len(question.reply or "") > TEXT_LIMIT
    return None if is_blind or has_long_reply else verdict
