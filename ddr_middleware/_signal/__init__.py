"""Direct returns: the model or a tool asks, and the turn ends with the outputs or a reply."""

from dataclasses import replace

from ddr_middleware._delivery.feature import Decision, Feature, Outcome, Outgoing, guarded
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool
from ddr_middleware._round.facts import Round
from ddr_middleware._round.safety import Declined
from ddr_middleware._signal.answer import compose
from ddr_middleware._signal.asking import ask_of, has_reply_argument
from ddr_middleware._signal.offer import ArgumentTrigger, signal_tool
from ddr_middleware._signal.rules import grounds_to_answer, objections
from ddr_middleware._stored import UNSAID_KEY, Reason


class Signal(Feature):
    when_declined = ("declined", "Direct return declined")

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.arguments = ArgumentTrigger(options)
        if options.trigger == "tool":
            name, description = options.tool_name, options.tool_description
            self.tools = (signal_tool(name, reply=options.has_replies, description=description),)

    def add_to(self, request: Outgoing) -> None:
        if request.may_ask:
            request.own_tools += self.tools
            if self.options.trigger == "argument":
                request.tools = self.arguments.widen(request.tools)

    def after_round(self, decision: Decision) -> Decision:
        round_, options = decision.round, self.options

        def is_ours(name: str) -> bool:
            """Whether the trigger's arguments in a call are ours. A log does not say."""
            tool: Tool | None = round_.tools.get(name)
            return round_.state is None or self.arguments.is_widened(tool)

        round_ = replace(round_, ask=ask_of(round_, options, is_ours))
        # The signal's own result tells the model to go on. An argument has none.
        marks = {UNSAID_KEY: True} if has_reply_argument(round_, options, is_ours) else {}
        decision = replace(decision, round=round_, marks={**decision.marks, **marks})
        if decision.outcomes or round_.was_judged:
            return decision
        if round_.chain and round_.is_altered:
            # The model never sees a step's message, so it must be told of an edit, asked or not.
            return decision.having(self, Declined(Reason.ALTERED))
        if not (round_.ask or options.decide):
            return decision
        return decision.having(self, answer_for(round_, options))

    def reports(self, declined: Declined, round_: Round) -> bool:
        """`decide` sees every round, and most are ones that nobody wanted returned."""
        return bool(round_.ask or declined.error or (round_.chain and round_.is_altered))


def answer_for(round_: Round, options: Options) -> Outcome | None:
    """The answer that the safety rules would allow, whether or not anyone asked for it."""

    def answer() -> Outcome:
        grounds = next(objections(round_, options), None) or grounds_to_answer(round_, options)
        return grounds if isinstance(grounds, Declined) else compose(round_, grounds, options)

    return guarded(answer)
