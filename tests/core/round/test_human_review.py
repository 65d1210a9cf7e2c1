import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, THREAD, build, direct_answer, reply, says, went_to_model

MODES = pytest.mark.parametrize("mode", ["batched", "per_call"])
EDIT = {"type": "edit", "edited_action": {"name": "echo", "args": {"output": "Sent 10."}}}


def resume(decision, mode="batched"):
    return Command(resume={"decisions": [decision]} if mode == "batched" else decision)


def reviewed(run, decision, *script, mode="batched", **review_options):
    review = HumanInTheLoopMiddleware({"echo": True}, interrupt_mode=mode, **review_options)
    agent, _ = build(*script, before=[review], checkpointer=InMemorySaver())
    assert "__interrupt__" in run(agent, "Go", THREAD)
    return run(agent, resume(decision, mode), THREAD)


@MODES
def test_a_call_approved_after_a_restore_runs_once_with_no_further_model_call(run, mode):
    sent = []

    @tool
    def send():
        """Send the money."""
        sent.append(100)
        return "Sent 100."

    review = HumanInTheLoopMiddleware({"send": True}, interrupt_mode=mode)
    shared = {"tools": [send], "before": [review], "checkpointer": InMemorySaver()}
    run(build([call("send"), SIGNAL], **shared)[0], "Go", THREAD)
    restored, model = build(**shared)
    assert direct_answer(run(restored, resume({"type": "approve"}, mode), THREAD)) == "Sent 100."
    assert (sent, model.requests) == ([100], [])


@MODES
@pytest.mark.parametrize(
    "decision", [{"type": "reject"}, {"type": "respond", "message": "Hi"}, EDIT]
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_call_that_a_reviewer_changed_goes_to_the_model(run, declines, mode, decision, alone):
    calls = [says("Sent 100."), reply("I sent 100.")]
    assert went_to_model(reviewed(run, decision, *(calls if alone else [calls]), mode=mode))
    assert "reviewer" in declines()[0]


@pytest.mark.parametrize(
    ("mode", "notice"), [("batched", "Changed."), ("per_call", "Changed."), ("batched", None)]
)
def test_an_edit_is_seen_under_another_notice(run, mode, notice):
    step = [says("Sent 100."), reply("I sent 100.")]
    assert went_to_model(reviewed(run, EDIT, step, mode=mode, edit_notice=notice))


def test_an_edit_is_seen_in_a_result_of_blocks(run):
    blocks = [{"type": "text", "text": "Sent 10."}]
    edit = {"type": "edit", "edited_action": {"name": "echo", "args": {"output": blocks}}}
    assert went_to_model(reviewed(run, edit, [says("Sent 100."), SIGNAL], mode="per_call"))
