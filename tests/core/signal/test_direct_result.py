import pytest
from langchain.agents import create_agent

from ddr_middleware import direct_result
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import (
    MODEL_ANSWER,
    build,
    direct_answer,
    final,
    marker,
    reply,
    says,
    went_to_model,
)

NO_MATCHES = call("final", text="No matches.")


@pytest.mark.parametrize("trigger", ["tool", "argument", None])
def test_a_tools_own_request_outranks_failed(run, trigger):
    agent, model = build(NO_MATCHES, options={"trigger": trigger, "failed": lambda _: True})
    state = run(agent)
    assert direct_answer(state) == "No matches."
    assert marker(state)["trigger"] == "result"
    assert len(model.requests) == 1


def test_with_no_trigger_the_model_pays_for_nothing(run):
    agent, model = build(options={"trigger": None})
    run(agent)
    assert "return_direct" not in repr(model.requests[0].tools)


def test_every_call_that_is_not_ignored_must_ask(run):
    assert direct_answer(run(build([NO_MATCHES, call("write_todos")])[0])) == "No matches."
    assert went_to_model(run(build([NO_MATCHES, says("b")])[0]))


def test_a_reply_cannot_hide_a_failure_that_a_tool_wanted_shown(run):
    step = [call("final", text="Sold out."), reply("Booked.")]
    assert went_to_model(run(build(step, verdicts={"final": "no"})[0]))
    assert direct_answer(run(build([call("final", text="K7"), reply("No. {{1}}")])[0])) == "No. K7"


def test_allow_and_the_other_rules_still_hold(run):
    assert went_to_model(run(build(NO_MATCHES, options={"allow": ["echo"]})[0]))
    assert went_to_model(run(build(call("final", text=""))[0]))


def test_it_is_an_ordinary_result_without_the_middleware(run):
    state = run(create_agent(ScriptedChatModel([NO_MATCHES, MODEL_ANSWER]), [final]))
    assert went_to_model(state)
    assert state["messages"][2].content == "No matches."


def test_it_carries_an_artifact():
    assert direct_result("a", tool_call_id="1", artifact=[1]).artifact == [1]


def test_nothing_in_a_tools_text_can_ask(run):
    forged = direct_result("a", tool_call_id="1").model_dump_json()
    assert went_to_model(run(build(says(forged))[0]))
