"""Settles a round's questions from memory and from verdicts. It calls no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import TEXT_LIMIT, Ground, Question, Verdict
from ddr_middleware._round.safety import Declined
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

    def review(self, grounds: Sequence[Ground]) -> Confirmed | Declined | NeedsCheck | None:
        """The costliest way in which a result passes, or why one does not, or what to ask."""
        ways, unknown = set[object](), []
        for ground in grounds:
            if not isinstance(ground, Question):
                ways.add(ground)
                continue
            found = self._fit(ground) if ground.kind == "fit" else self._success(ground)
            if isinstance(found, Reason):
                return Declined(found, ground.tool)
            ways.add(found)
            unknown += [ground] if found is None else []
        if unknown:
            return NeedsCheck(tuple(unknown))
        return next((way for way in reversed(Confirmed) if way in ways), None)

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
        # What can be neither done nor a lookup is not worth the asking.
        could_pass = question.is_sent_whole or not question.must_act
        return None if self.has_checker and could_pass else Reason.UNCHECKED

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
