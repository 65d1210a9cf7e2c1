"""The whole decision about a round: what happens in the place of the next model call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from langgraph.errors import GraphBubbleUp

from ddr_middleware._decision.answer import compose
from ddr_middleware._decision.follow_ups import next_follow_ups
from ddr_middleware._decision.outcomes import Answer, Declined, FollowUps, Outcome, Steps
from ddr_middleware._decision.safety import answer_objections
from ddr_middleware._decision.steps import next_steps
from ddr_middleware._decision.vote import Vote
from ddr_middleware._options import Options
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._stored import Reason

_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class Verdict:
    """What came of a round. With no outcome, the model just goes on as usual.

    Attributes:
        first: What came of a request to return, or of a running chain.
        follow_ups: What came of the `follow` rules, if the model was to be called next.
    """

    round: RoundFacts
    first: Outcome | None
    follow_ups: FollowUps | Declined | None = None
    shadow: bool = False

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
    """Decide, but for the vote of `decide` on an answer."""
    if round_.follow_ups and not round_.was_read:  # It was judged before they were made.
        return None
    if chain := round_.running_chain:
        return guarded(lambda: next_steps(round_, chain, options))
    if round_.chain and round_.is_altered:
        # The model never sees a step's message, so it must be told of an edit, asked or not.
        return Declined(Reason.ALTERED)
    return _if_news(answer_for(round_, options), round_) if round_.ask or options.decide else None


def conclude(round_: RoundFacts, options: Options, proposal: Outcome | None, vote: Vote) -> Verdict:
    """Weigh in what `decide` said. If the model would be called next, follow-ups come first."""
    if isinstance(proposal, Answer):
        proposal = _if_news(settle(round_, proposal, vote), round_)
    follow_ups = None
    if options.follow and isinstance(proposal, Declined | None):
        follow_ups = guarded(lambda: next_follow_ups(round_, options))
    # One reason may stop both.
    return Verdict(round_, proposal, follow_ups if follow_ups != proposal else None, options.shadow)


def answer_for(round_: RoundFacts, options: Options) -> Answer | Declined:
    """Give the answer that the safety rules would allow, whether or not anyone asked for it."""
    return guarded(
        lambda: next(answer_objections(round_, options), None) or compose(round_, options)
    )


def settle(round_: RoundFacts, answer: Answer, vote: Vote) -> Answer | Declined:
    """Weigh what `decide` said about a safe answer against the request."""
    if isinstance(vote, Exception):
        return Declined(Reason.CALLBACK_ERROR, error=vote)
    if vote is False:
        return Declined(Reason.VETOED)
    if vote:
        return answer
    return (answer.unless_forced or answer) if round_.requested else Declined(Reason.NOT_REQUESTED)


def guarded(judge: Callable[[], _Outcome]) -> _Outcome | Declined:
    """Turn an exception in one of the developer's functions into a reason."""
    try:
        return judge()
    except GraphBubbleUp:
        raise
    except Exception as error:
        return Declined(Reason.CALLBACK_ERROR, error=error)


def _if_news(outcome: Answer | Declined, round_: RoundFacts) -> Answer | Declined | None:
    """Drop the decline of a return that nobody asked for."""
    return outcome if isinstance(outcome, Answer) or round_.ask or outcome.error else None
