"""Our keys in the agent's state, and the notes that last for one run."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, Self

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue

from ddr_middleware import _upstream
from ddr_middleware._stored import RUN_KEY


class RunNotes(dict[str, Any]):
    """What our hooks have seen in this run. To whatever prints or copies the state, it is empty.

    Attributes:
        is_detached: Whether the run's own notes could not be found, so these last for nothing.
        issued: The ids of the messages with calls that were written in this run.
        results: By message id and call id, the results that were no error, as the tools gave
            them, and our markers for each. Other middleware may redact a result, or build it anew.
        writers: By message id and key of the state, the first of our calls to write that key.
        answered: The rounds that we have acted on. Outer middleware that rejects an answer may
            call us again at once, before the state holds that.
        tools: The agent's tools, which outer middleware may have stopped offering.
        declined: The last decision, if it left its round to the model.
        extra_steps: By how many steps the recursion limit was raised, for rounds that we caused.
        levels: How many levels of follow-ups have been made.
        with_question: The thread when it last held a question, and the message that came next.
        free_calls: The ids of the calls to our tools in the one model call that went uncounted.
        loses_follow_ups: Whether a trimmer or a summary has cut some off before they were read.
        has_taken_back: Whether they were then taken out of the thread.
        scanned: The last long history that was sent, and the keys of all markers seen so far.
    """

    def __init__(self, *, is_detached: bool = False) -> None:
        self.is_detached = is_detached
        self.issued: set[str | None] = set()
        self.results: dict[str | None, dict[str | None, tuple[ToolMessage, dict[str, Any]]]] = {}
        self.writers: dict[tuple[str | None, str], str | None] = {}
        self.answered: set[str] = set()
        self.tools: dict[str | None, BaseTool] = {}
        self.declined: object = None
        self.levels = self.extra_steps = self._own_rounds = 0
        self.with_question: tuple[list[AnyMessage], AIMessage] | None = None
        self.free_calls: list[str | None] = []
        self.loses_follow_ups = self.has_taken_back = False
        self.scanned: tuple[list[AnyMessage], set[str]] = ([], set())
        self._step: int | None = None
        self._steps_a_round = 2

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[()]]:
        return dict, ()

    def rounds_left(self) -> float:
        """Count the rounds that fit the recursion limit. Each call also measures the last one."""
        now, last = _upstream.graph_steps()
        if self._step is not None:  # Other middleware's nodes make a round longer.
            self._steps_a_round = max(self._steps_a_round, now - self._step)
        self._step = now
        closing = self._steps_a_round - 1  # For the nodes that run after the answer.
        left = (last - self.extra_steps - now - closing) // self._steps_a_round
        self.give_back(0)
        return left

    def give_back(self, rounds: int) -> None:
        """Keep rounds that only we cause out of the recursion limit, at their latest length."""
        self._own_rounds += rounds
        if owed := self._own_rounds * self._steps_a_round - self.extra_steps:
            self.extra_steps += _upstream.allow_more_steps(owed)

    def levels_left(self) -> int:
        """Nobody asked for follow-ups, so they take at most a fifth of the recursion limit."""
        return ensure_config()["recursion_limit"] // (5 * self._steps_a_round) - self.levels


class _RunChannel(UntrackedValue[dict[str, Any]]):
    """Makes fresh notes for each run, which no checkpoint holds and no node can replace."""

    def from_checkpoint(self, checkpoint: dict[str, Any]) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = RunNotes()
        return channel

    def update(self, values: Sequence[dict[str, Any]]) -> bool:
        return False


class DirectReturnState(AgentState[Any]):
    """The agent's state, with our private keys.

    Attributes:
        direct_return_round: The id of the last round that was returned.
        direct_return_calls: A digest of the last watched tool calls, as the model made them.
        direct_return_watched: Whether our tool hook marks the results of those calls. Version
            0.1.0 marked none.
        direct_return_chain: How the last chain fits the tools that the model was offered, with a
            digest of the chain.
        direct_return_chain_call: The model's message with the last chain that made a step, as it
            would have been sent back to the model.
        direct_return_offered: The tools in `read_only` that the model was offered when it made
            the last watched calls.
        direct_return_uncounted: The name and id of each of the last watched calls that is ours.
        direct_return_instructions: Digests of what the model was told when it made those calls.
        direct_return_run: The run's `RunNotes`.
    """

    direct_return_round: NotRequired[Annotated[str, PrivateStateAttr]]
    direct_return_calls: NotRequired[Annotated[str, PrivateStateAttr]]
    direct_return_watched: NotRequired[Annotated[bool, PrivateStateAttr]]
    direct_return_chain: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    direct_return_chain_call: NotRequired[Annotated[AIMessage | None, PrivateStateAttr]]
    direct_return_offered: NotRequired[Annotated[list[str], PrivateStateAttr]]
    direct_return_uncounted: NotRequired[Annotated[list[str], PrivateStateAttr]]
    direct_return_instructions: NotRequired[Annotated[list[str], PrivateStateAttr]]
    direct_return_run: NotRequired[Annotated[dict[str, Any], _RunChannel, PrivateStateAttr]]


def run_notes(config: RunnableConfig | None = None) -> RunNotes:
    """The running graph's notes. Outer middleware may hand us any state that it likes."""
    notes = _upstream.graph_value(RUN_KEY, config)
    return notes if isinstance(notes, RunNotes) else RunNotes(is_detached=True)
