"""The whole decision about a round: what happens in the place of the next model call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from langgraph.errors import GraphBubbleUp

from ddr_middleware._decision.answer import compose
from ddr_middleware._decision.outcomes import Answer, Calls, Declined, Outcome
from ddr_middleware._decision.safety import answer_objections
from ddr_middleware._decision.steps import next_steps
from ddr_middleware._decision.vote import Vote
from ddr_middleware._options import Options
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._stored import Reason

_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class Verdict:
    """What came of a round, in order. With no outcome, the model just goes on as usual."""

    round: RoundFacts
    outcomes: tuple[Outcome, ...]
    shadow: bool = False

    @property
    def action(self) -> Answer | Calls | None:
        """What takes the place of the model call."""
        last = self.outcomes[-1] if self.outcomes else None
        return None if isinstance(last, Declined | None) or self.is_shadowed(last) else last

    def is_shadowed(self, outcome: Outcome) -> bool:
        return self.shadow and isinstance(outcome, Answer)


def propose(round_: RoundFacts, options: Options) -> Outcome | None:
    """Decide, but for the vote of `decide` on an answer."""
    if chain := round_.running_chain:
        return guarded(lambda: next_steps(round_, chain, options))
    if round_.chain and round_.is_altered:
        # The model never sees a step's message, so it must be told of an edit, asked or not.
        return Declined(Reason.ALTERED)
    return _if_news(answer_for(round_, options), round_) if round_.ask or options.decide else None


def conclude(round_: RoundFacts, options: Options, proposal: Outcome | None, vote: Vote) -> Verdict:
    """Weigh in what `decide` said."""
    if isinstance(proposal, Answer):
        proposal = _if_news(settle(round_, proposal, vote), round_)
    return Verdict(round_, (proposal,) if proposal else (), options.shadow)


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
