"""Chains and follow-ups through the real Gemini, Bedrock, Mistral and Ollama clients."""

import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from tests.support.agents import steps_made, why_declined
from tests.support.providers import Reply, call

from .common import (
    COUNT_REPORT,
    COUNTED,
    IMAGE,
    OTHER_CLIENTS,
    THREAD,
    agent_on,
    assert_append_only,
    calls_sent,
    direct_answers,
    returning,
    steps,
)

READ_NOTE = call("read", path="note.txt")
STOPPED = steps(call("read", path="x"), call("book", train="9:40"), reply="Booked.")


@pytest.fixture(scope="module", params=OTHER_CLIENTS)
def model(request, shared_server):
    return OTHER_CLIENTS[request.param](shared_server)


def converse(agent, turns):
    for _ in range(turns):
        state = agent.invoke({"messages": [("user", "Go")]}, THREAD)
    return state


def test_finished_stopped_and_bad_chains_in_one_thread(server, model, trigger):
    server.replies += [COUNT_REPORT, STOPPED, "Which file?", steps(call("fly"))]
    server.replies += [returning(trigger, READ_NOTE), "Welcome."]

    state = converse(agent_on(model, DirectReturnMiddleware(chain=True, trigger=trigger)), 4)

    assert direct_answers(state) == [COUNTED, "Buy milk."]
    assert "Not run: step 2 (book)" in server.requests[2].messages[-1].text
    assert calls_sent(server.requests[-1])[:4] == [*3 * ["run_steps"], "read"]
    assert_append_only(server.requests)


def test_follow_ups_are_sent_inside_the_result_that_they_follow(server, model):
    server.replies += [[READ_NOTE, call("book", train="9:40")], "Milk.", "Welcome."]
    follow = {"read": {"count": {"text": "{{1}}"}}, "count": {"chart": {}}}
    ours = DirectReturnMiddleware(read_only=["count", "chart"], follow=follow)

    converse(agent_on(model, ours), 2)

    body = str(server.requests[-1].body)
    assert (body.count(IMAGE), body.count("9 characters"), body.count("Also called")) == (1, 1, 2)
    assert calls_sent(server.requests[-1]) == ["read", "book"]
    assert_append_only(server.requests)


def test_the_schema_of_a_step_survives_the_conversion(server, model):
    server.replies.append("Hello.")

    converse(agent_on(model, DirectReturnMiddleware(chain=True)), 1)

    step = server.requests[0].tools["run_steps"]["properties"]["steps"]["items"]
    assert step["required"] == list(step["properties"]) == ["tool", "args"]
    assert "{{1}}" in step["properties"]["args"]["description"]


def test_an_image_from_a_step_is_sent_once(server, model):
    server.replies += [steps(READ_NOTE, call("chart")), "Sales rose."]

    converse(agent_on(model, DirectReturnMiddleware(chain=True)), 1)

    body = str(server.requests[-1].body)
    assert (body.count(IMAGE), body.count("Buy milk.")) == (1, 1)


def test_a_chain_cut_short_by_the_output_limit_runs_nothing(server, model):
    server.replies += [Reply(calls=COUNT_REPORT, cut_short=True), "Once more?"]

    state = converse(agent_on(model, DirectReturnMiddleware(chain=True)), 1)

    assert (steps_made(state), why_declined(state)) == ([], "invalid_call")


def test_a_thread_with_chains_continues_without_the_middleware(server, model):
    server.replies += [COUNT_REPORT, STOPPED, "Which file?", "Welcome."]
    saver = InMemorySaver()
    converse(agent_on(model, DirectReturnMiddleware(chain=True), checkpointer=saver), 2)

    assert converse(agent_on(model, checkpointer=saver), 1)["messages"][-1].text == "Welcome."
    assert calls_sent(server.requests[-1]) == ["run_steps", "read", "count", "run_steps", "read"]


@pytest.mark.parametrize("model", ["mistral"], indirect=True)
def test_mistral_gets_a_steps_id_in_its_own_form(server, model):
    server.replies += [COUNT_REPORT, "Welcome."]
    saver = InMemorySaver()
    converse(agent_on(model, DirectReturnMiddleware(chain=True), checkpointer=saver), 1)
    converse(agent_on(model, checkpointer=saver), 1)

    ids = {made["id"] for message in server.requests[-1].messages for made in message.calls}
    assert [bool(re.fullmatch("[A-Za-z0-9]{9}", each)) for each in ids] == 3 * [True]
