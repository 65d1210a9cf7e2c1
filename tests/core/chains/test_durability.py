"""A finished step never runs twice where the bare agent's would not."""

import asyncio
import copy
import threading
import time

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    MODEL_ANSWER,
    THREAD,
    chained,
    direct_answer,
    reply,
    steps_made,
    why_declined,
)

PAYMENTS = chain(*(call("pay", number=number) for number in (1, 2, 3)), reply("Paid."))


class SlowSaver(InMemorySaver):
    """Calls `wait` before it stores a checkpoint."""

    def __init__(self, wait):
        super().__init__()
        self.wait, self.lock = wait, threading.Lock()

    def put(self, *args):
        self.wait()
        with self.lock:
            return super().put(*args)

    def put_writes(self, *args, **kwargs):
        with self.lock:
            return super().put_writes(*args, **kwargs)

    async def aput(self, *args):
        return await asyncio.to_thread(self.put, *args)

    def as_a_kill_leaves_it(self):
        left = InMemorySaver()
        with self.lock:
            left.storage, left.writes, left.blobs = copy.deepcopy(
                (self.storage, self.writes, self.blobs)
            )
        return left


def paying(then):
    @tool
    def pay(number: int):
        """Pay a bill."""
        then(number)
        return "OK"

    return [pay]


@pytest.mark.parametrize("killed_in", [2, 3])
def test_after_a_kill_no_finished_step_runs_again(run, caplog, killed_in):
    saver, left, paid = SlowSaver(lambda: time.sleep(0.03)), {}, []
    tools = paying(lambda number: left.update({number: saver.as_a_kill_leaves_it()}))
    run(chained(PAYMENTS, tools=tools, checkpointer=saver)[0], "Go", THREAD)

    restarted, _ = chained(tools=paying(paid.append), checkpointer=left[killed_in])
    assert direct_answer(run(restarted, None, THREAD)) == "Paid."
    assert (paid, caplog.records) == (list(range(killed_in, 4)), [])


def stuck_until_the_model_answers():
    answered = threading.Event()
    return SlowSaver(lambda: answered.wait(30)), lambda _: answered.set() or MODEL_ANSWER


def test_the_model_takes_over_if_the_checkpoint_is_not_stored_in_time(run):
    saver, answer = stuck_until_the_model_answers()
    agent, _ = chained(PAYMENTS, answer, tools=paying(str), checkpointer=saver)
    state = run(agent, "Go", THREAD)
    assert (steps_made(state), why_declined(state)) == ([], "unsaved")


def test_a_lookup_does_not_wait(run):
    saver, answer = stuck_until_the_model_answers()
    lookups, options = chain(call("pay", number=1)), {"read_only": ["pay"]}
    agent, _ = chained(lookups, answer, tools=paying(str), options=options, checkpointer=saver)
    assert len(steps_made(run(agent, "Go", THREAD))) == 1


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_chain_finishes_under_any_other_durability_with_no_warning(caplog, durability):
    agent, _ = chained(PAYMENTS, tools=paying(str), checkpointer=InMemorySaver())
    state = agent.invoke({"messages": "Go"}, THREAD, durability=durability)
    assert (direct_answer(state), caplog.records) == ("Paid.", [])
