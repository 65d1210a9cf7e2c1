"""What other middleware tells the model after a result, the model gets to act on."""

import itertools

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundModel,
    AskingAgain,
    build,
    chained,
    direct_answer,
    echo,
    says,
    steps_made,
    told,
    why_declined,
)
from tests.support.shop import FIND, levels, shop

pytestmark = pytest.mark.parametrize("side", ["before", "after"])

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
TELLING = {
    "prompt": lambda request, text: request.override(system_message=SystemMessage(text)),
    "message": lambda r, text: r.override(messages=[*r.messages, HumanMessage(text)]),
}
STEERING = {
    **TELLING,
    "named tool": lambda request, _: request.override(tool_choice="echo"),
    "no tool": lambda request, _: request.override(tool_choice="none"),
}


def after_a_result(how):
    def steered(request):
        is_due = any(m.type == "tool" and m.name != "run_steps" for m in request.messages)
        return STEERING[how](request, "Fraud alert: stop.") if is_due else request

    return AroundModel(steered)


@pytest.mark.parametrize("how", STEERING)
@pytest.mark.parametrize("step", [[says("a"), SIGNAL], FIND], ids=["signal", "follow-ups"])
def test_nothing_is_said_or_looked_up_in_the_models_place(run, side, step, how):
    state = run(shop(step, tools=[echo], **{side: [after_a_result(how)]})[0])
    assert (levels(state), why_declined(state)) == ([], "steered")


@pytest.mark.parametrize("how", STEERING)
def test_a_chain_stops_even_after_a_pause(run, side, how):
    others = {side: [after_a_result(how), HumanInTheLoopMiddleware({"echo": True})]}
    agent, _ = chained(chain(says("a"), says("b")), checkpointer=InMemorySaver(), **others)
    run(agent, "Go", THREAD)
    state = run(agent, APPROVE, THREAD)
    assert (len(steps_made(state)), why_declined(state)) == (1, "steered")


def test_a_decline_stands_when_the_model_is_asked_again(run, side):
    words = iter(["no", "done"])
    script, others = [chain(says("Booked."), says("b")), "Wait."], {side: [AskingAgain("Wait.")]}
    agent, model = chained(*script, verdicts=lambda *_: next(words), **others)
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state), len(model.checks)) == (1, "failed", 1)


@pytest.mark.parametrize("how", TELLING)
def test_the_same_words_in_every_request_are_no_objection_whatever_the_time(run, side, how):
    clock = itertools.count(9)
    reminder = AroundModel(lambda r: TELLING[how](r, f"Be brief. It is {next(clock)} o'clock."))
    assert direct_answer(run(build([says("a"), SIGNAL], **{side: [reminder]})[0])) == "a"


def test_a_model_that_must_call_a_tool_ends_the_turn_only_with_a_signal_on_its_own(run, side):
    always = AroundModel(lambda request: request.override(tool_choice="any"))
    agent, model = build([says("a"), SIGNAL], says("b"), SIGNAL, **{side: [always]})
    assert (direct_answer(run(agent)), len(model.requests)) == ("b", 3)


def choosing(choice):
    return AroundModel(lambda request: request.override(tool_choice=choice))


@pytest.mark.parametrize("choice", ["any", "required", {"type": "any"}, {"any": {}}])
def test_a_step_is_a_call_to_a_tool_so_only_the_answer_is_left_to_the_model(run, side, choice):
    state = run(chained(chain(says("OK"), says("b"), SIGNAL), **{side: [choosing(choice)]})[0])
    assert (len(steps_made(state)), why_declined(state)) == (2, "steered")


@pytest.mark.parametrize("choice", ["auto", {"type": "auto", "disable_parallel_tool_use": True}])
def test_a_free_choice_is_no_objection(run, side, choice):
    assert direct_answer(run(build([says("a"), SIGNAL], **{side: [choosing(choice)]})[0])) == "a"


@pytest.mark.parametrize("choice", ["any", "submit"])
def test_a_tool_that_ends_the_turn_does_so_beside_the_signal_too(run, side, choice):
    submit = tool("submit", description="Submit.", return_direct=True)(lambda: "Submitted.")
    agent, model = build([call("submit"), SIGNAL], tools=[submit], **{side: [choosing(choice)]})
    assert (direct_answer(run(agent)), len(model.requests)) == ("Submitted.", 1)


def test_a_signal_on_its_own_is_heeded_after_a_decline(run, side):
    agent, model = build([says("a"), SIGNAL], SIGNAL, **{side: [choosing("any")]})
    assert (direct_answer(run(agent)), len(model.requests)) == ("a", 2)


def test_the_model_is_told_to_go_on_without_a_chain(run, side):
    agent, model = chained(chain(says("a"), says("b")), **{side: [after_a_result("prompt")]})
    run(agent)
    assert "make the next call yourself" in told(model)
