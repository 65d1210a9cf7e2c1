"""The whole decision about a round: what happens in the place of the next model call."""

from dataclasses import dataclass, replace
from typing import Literal

from ddr_middleware._decision.outcomes import Answer, Declined, NextStep, Reason
from ddr_middleware._decision.safety import Circumstances, answer_for, settle
from ddr_middleware._decision.steps import next_step
from ddr_middleware._options import Options
from ddr_middleware._round.messages import Round


@dataclass(frozen=True)
class Verdict:
    round: Round
    outcome: Answer | NextStep | Declined
    shadow: bool = False

    @property
    def name(self) -> Literal["returned", "shadowed", "declined", "step", "stopped"]:
        if isinstance(self.outcome, Answer):
            return "shadowed" if self.shadow else "returned"
        if isinstance(self.outcome, NextStep):
            return "step"
        return "stopped" if self.round.running_chain else "declined"

    def settled(self, vote: bool | Exception | None) -> "Verdict | None":
        """Weigh in what `decide` said about an answer."""
        if not isinstance(self.outcome, Answer):
            return self
        return _if_asked(replace(self, outcome=settle(self.round, self.outcome, vote)))


def may_act_on(round_: Round, options: Options) -> bool:
    return bool(round_.ask or round_.chain or options.decide)


def verdict_on(round_: Round, options: Options, known: Circumstances) -> Verdict | None:
    """Decide, but for the vote of `decide`. Give `None` if the model just goes on as usual."""
    if chain := round_.running_chain:
        return Verdict(round_, next_step(round_, chain, options, known))
    if round_.chain and known.altered:
        # The model never sees a step's message, so it must be told of an edit, asked or not.
        return Verdict(round_, Declined(Reason.ALTERED))
    if round_.ask or options.decide:
        return _if_asked(Verdict(round_, answer_for(round_, options, known), options.shadow))
    return None


def _if_asked(verdict: Verdict) -> Verdict | None:
    outcome = verdict.outcome
    is_news = not isinstance(outcome, Declined) or verdict.round.ask or outcome.error
    return verdict if is_news else None
