"""The whole decision about a round: what happens in the place of the next model call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from langgraph.errors import GraphBubbleUp

from ddr_middleware._checks.question import Question
from ddr_middleware._checks.review import Checks, NeedsCheck
from ddr_middleware._decision.answer import compose
from ddr_middleware._decision.follow_ups import next_follow_ups
from ddr_middleware._decision.outcomes import Answer, FollowUps, Outcome, Steps
from ddr_middleware._decision.safety import answer_objections, grounds_to_answer
from ddr_middleware._decision.steps import next_steps
from ddr_middleware._decision.vote import Vote
from ddr_middleware._options import Options
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._stored import Confirmed, Reason

_Outcome = TypeVar("_Outcome")
_Unconfirmed = TypeVar("_Unconfirmed", Answer, Steps)


@dataclass(frozen=True)
class Decision:
    """What came of a round. With no outcome, the model just goes on as usual.

    Attributes:
        first: What came of a request to return, or of a running chain.
        follow_ups: What came of the `follow` rules, if the model was to be called next.
        check: The marker of the check that it took, if it took one.
    """

    round: RoundFacts
    first: Outcome | None
    follow_ups: FollowUps | Declined | None = None
    shadow: bool = False
    check: dict[str, object] | None = None

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for outcome in (self.first, self.follow_ups) if outcome]

    @property
    def action(self) -> Answer | Steps | FollowUps | None:
        """What takes the place of the model call."""
        last = self.follow_ups or self.first
        return None if isinstance(last, Declined | None) or self.is_shadowed(last) else last

    def is_shadowed(self, outcome: Outcome) -> bool:
        return self.shadow and isinstance(outcome, Answer | FollowUps)


def propose(round_: RoundFacts, options: Options) -> Outcome | None:
    """Decide, but for the vote of `decide` and the checks."""
    if round_.follow_ups and not round_.was_read:  # It was judged before they were made.
        return None
    if chain := round_.running_chain:
        return guarded(lambda: next_steps(round_, chain, options))
    if round_.chain and round_.is_altered:
        # The model never sees a step's message, so it must be told of an edit, asked or not.
        return Declined(Reason.ALTERED)
    return answer_for(round_, options) if round_.ask or options.decide else None


def answer_for(round_: RoundFacts, options: Options) -> Answer | Declined:
    """The answer that the safety rules would allow, whether or not anyone asked for it."""

    def answer() -> Answer | Declined:
        grounds = next(answer_objections(round_, options), None) or grounds_to_answer(
            round_, options
        )
        if isinstance(grounds, Declined):
            return grounds
        if isinstance(written := compose(round_, options), Declined):
            return written
        with_reply = (
            replace(g, reply=written.text) if isinstance(g, Question) and g.reply else g
            for g in grounds
        )
        return replace(written, grounds=(*with_reply, *written.grounds))

    return guarded(answer)


def settle(round_: RoundFacts, answer: Answer, vote: Vote) -> Answer | Declined:
    """Weigh what `decide` said about a safe answer against the request."""
    if isinstance(vote, Exception):
        return Declined(Reason.CALLBACK_ERROR, error=vote)
    if vote is False:
        return Declined(Reason.VETOED)
    if vote:  # The developer has seen the text, so no check need find it fit.
        kept = (g for g in answer.grounds if not (isinstance(g, Question) and g.kind == "fit"))
        return replace(answer, grounds=tuple(kept))
    return (answer.unless_forced or answer) if round_.requested else Declined(Reason.NOT_REQUESTED)


def confirm(outcome: _Unconfirmed, checks: Checks) -> _Unconfirmed | Declined | NeedsCheck:
    """Settle the questions on which an answer or a step rests, or say which need a check."""
    questions: list[Question] = [g for g in outcome.grounds if isinstance(g, Question)]
    passed: list[Confirmed] | Declined | NeedsCheck = checks.review(questions)
    if not isinstance(passed, list):
        return passed
    ways = {*passed, *outcome.grounds}
    return replace(outcome, confirmed=next((w for w in reversed(Confirmed) if w in ways), None))


def conclude(round_: RoundFacts, options: Options, first: Outcome | None) -> Decision:
    """If the model would be called next, follow-ups come first."""
    is_due = round_.ask or round_.running_chain or (round_.chain and round_.is_altered)
    if isinstance(first, Declined) and not (is_due or first.error):
        first = None  # It is no news that a return which nobody asked for was not made.
    follow_ups = None
    if options.follow and isinstance(first, Declined | None):
        follow_ups = guarded(lambda: next_follow_ups(round_, options))
    # One reason may stop both.
    return Decision(round_, first, follow_ups if follow_ups != first else None, options.shadow)


def guarded(judge: Callable[[], _Outcome]) -> _Outcome | Declined:
    """Turn an exception in one of the developer's functions into a reason."""
    try:
        return judge()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return Declined(Reason.CALLBACK_ERROR, error=error)
