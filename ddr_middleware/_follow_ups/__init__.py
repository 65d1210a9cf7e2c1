"""Follow-ups: the lookups that the developer's rules make before the model reads a result."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage

from ddr_middleware._delivery.feature import Action, Decision, Feature, Outgoing, guarded
from ddr_middleware._follow_ups.folding import with_follow_ups
from ddr_middleware._follow_ups.levels import next_level
from ddr_middleware._follow_ups.rules import warn_of_idle_rules
from ddr_middleware._follow_ups.trimming import mend_after_trimming
from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._stored import FOLLOW_KEY, OFFERED_KEY


class FollowUps(Feature):
    when_declined = ("declined", "Follow-ups declined")

    def add_to(self, request: Outgoing) -> None:
        if self.options.follow:
            warn_of_idle_rules(request.tools, self.options)
            mend_after_trimming(request, self.options)
            request.on_message += (self._offered,)
        if FOLLOW_KEY in request.keys:  # A thread may hold some from rules that are gone.
            request.messages = with_follow_ups(request.messages)

    def after_round(self, decision: Decision) -> Decision:
        if not self.options.follow or isinstance(decision.last, Action):
            return decision
        outcome = guarded(lambda: next_level(decision.round, self.options))
        # One reason may stop both a return and the follow-ups.
        return decision if outcome == decision.last else decision.having(self, outcome)

    def _offered(self, message: AIMessage, tools: Sequence[Tool]) -> dict[str, object]:
        """Only a lookup that the model could have made itself may be a follow-up."""
        if not any(map(self.options.may_act_on, message.tool_calls)):
            return {}
        return {OFFERED_KEY: sorted(self.options.read_only.intersection(map(name_of, tools)))}
