"""Chains: the model writes several calls in one `run_steps`, and we make them in order."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage

from ddr_middleware._chains.folding import Folder
from ddr_middleware._chains.plan import chain_calls, chain_tool, vet
from ddr_middleware._chains.progress import with_chain
from ddr_middleware._chains.restoring import restore_chain_call
from ddr_middleware._chains.steps import next_steps
from ddr_middleware._delivery.feature import Decision, Feature, Outgoing, guarded
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool
from ddr_middleware._round.request import digest_of
from ddr_middleware._stored import CHAIN_KEY


class Chains(Feature):
    when_declined = ("stopped", "Chain stopped")

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if options.chain:
            self.tools = (chain_tool(options.tool_name if options.trigger else None),)

    def add_to(self, request: Outgoing) -> None:
        if self.options.chain:
            restore_chain_call(request, self.options)
            folder = Folder(self.options, request.thread, request.marks)
            request.messages = folder.folded(request.messages)
            request.own_tools += self.tools
            request.on_message += (self._vetted,)

    def after_round(self, decision: Decision) -> Decision:
        if not self.options.chain:
            return decision
        round_ = with_chain(decision.round, self.options)
        chain = round_.running_chain
        outcome = guarded(lambda: next_steps(round_, chain, self.options)) if chain else None
        return replace(decision, round=round_).having(self, outcome)

    def _vetted(self, message: AIMessage, tools: Sequence[Tool]) -> dict[str, object]:
        """A chain is checked against the tools of the request in which the model wrote it."""
        if not chain_calls(message):
            return {}
        return {CHAIN_KEY: {"calls": digest_of(message), **vet(message, tools, self.options)}}
