"""Adding the middleware breaks no thread that is under way."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundModel,
    build,
    chained,
    direct_answer,
    echo,
    says,
    went_to_model,
)


def refuses(_):
    raise ValueError("messages.1.content.0: the block is bound to a different conversation")


@pytest.mark.parametrize("later", [[], [AroundModel(lambda request: request)]], ids=len)
@pytest.mark.parametrize("options", [{}, {"chain": True}, {"trigger": "argument"}], ids=str)
def test_a_thread_that_refuses_our_tools_goes_on_without_them(run, options, later):
    saver = InMemorySaver()
    shared = {"tools": [echo], "options": options, "after": later, "checkpointer": saver}
    agent, model = build(refuses, says("a"), **shared)
    assert went_to_model(run(agent, "Go", THREAD))
    restarted, next_model = build("Hi", **shared)
    run(restarted, "Thanks", THREAD)
    run(restarted, "Hello", {"configurable": {"thread_id": "another"}})

    requests = [*model.requests, *next_model.requests]
    assert ["return_direct" in repr(r.tools) for r in requests] == [True, False, False, False, True]
    assert requests[1].tool_names == requests[3].tool_names == ["echo"]


def test_a_tool_can_still_end_such_a_threads_turn(run):
    assert direct_answer(run(build(refuses, call("final", text="a"))[0])) == "a"


@pytest.mark.parametrize(("options", "requests"), [({}, 2), ({"trigger": None}, 1)])
def test_a_refusal_that_is_not_due_to_our_tools_is_raised(run, options, requests):
    agent, model = build(refuses, refuses, options=options)
    with pytest.raises(ValueError, match="different conversation"):
        run(agent)
    assert len(model.requests) == requests


@pytest.mark.parametrize("calls", [[says("a"), SIGNAL], [chain(says("a"), SIGNAL)]], ids=len)
@pytest.mark.parametrize(
    ("reasoning", "padding"), [({"reasoning_content": "Hm."}, " "), ({}, None)]
)
def test_our_answer_is_padded_only_in_the_request_of_a_model_that_reasons(
    run, calls, reasoning, padding
):
    asking = AIMessage("", tool_calls=calls, additional_kwargs=reasoning)
    agent, model = chained(asking, checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    stored, sent = run(agent, "Thanks", THREAD)["messages"][-3], model.requests[-1].messages[-2]
    assert (stored.text, stored.additional_kwargs) == ("a", {})
    assert (sent.text, sent.additional_kwargs.get("reasoning_content")) == ("a", padding)
