"""`ChatOllama` reads each string argument as JSON or Python, and `{{1}}` as a set of sets."""

import json

import pytest
from langchain_ollama import ChatOllama

from ddr_middleware import DirectReturnMiddleware
from tests.support.providers import call

from .common import COUNT_REPORT, COUNTED, agent_on, every_way_to_chat, returning, steps

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

READ_NOTE = call("read", path="note.txt")
[STEPS] = COUNT_REPORT[0]["args"].values()


@pytest.fixture
def model(server):
    return ChatOllama(model="test", base_url=server.url)


def test_the_client_alone_crashes_on_a_placeholder(server, model):
    server.replies.append([call("count", text="{{1}}")])

    with pytest.raises(TypeError, match="unhashable"):
        model.invoke("Go")


@every_way_to_chat
def test_the_thread_goes_on_without_our_tools(server, model, chat, trigger):
    server.replies += [returning(trigger, READ_NOTE, reply="{{1}}"), [READ_NOTE], "Milk."]
    server.replies.append("Welcome.")
    agent = agent_on(model, DirectReturnMiddleware(trigger=trigger, chain=True))

    assert [chat(agent, "Show note.txt"), chat(agent, "Thanks")] == ["Milk.", "Welcome."]

    crashed, again, *_ = server.requests
    assert again.messages == crashed.messages
    assert ["{{1}}" in str(request.tools) for request in server.requests] == [True, *3 * [False]]


@pytest.mark.parametrize("chat", ["events-v3"], indirect=True)
def test_the_signal_beside_a_call_loses_no_action(server, model, chat):
    booking = call("book", train="9:40")
    server.replies += [returning("tool", booking, reply="Booked."), [booking], "Booked."]

    assert chat(agent_on(model, DirectReturnMiddleware()), "Book the 9:40") == "Booked."


def test_a_placeholder_inside_a_sentence_needs_no_second_try(server, model, chat, trigger):
    server.replies.append(returning(trigger, READ_NOTE, reply="It says: {{1}}"))
    agent = agent_on(model, DirectReturnMiddleware(trigger=trigger))

    assert chat(agent, "Show note.txt") == "It says: Buy milk."


@pytest.mark.parametrize(
    "written",
    [STEPS, json.dumps(STEPS), [step | {"args": json.loads(step["args"])} for step in STEPS]],
    ids=["as offered", "all one string", "no string"],
)
def test_a_chain_runs_however_it_is_encoded(server, model, chat, written):
    server.replies += [[call("run_steps", steps=written)], "Welcome."]
    agent = agent_on(model, DirectReturnMiddleware(chain=True))

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == [COUNTED, "Welcome."]


def test_a_chains_reply_may_be_a_bare_placeholder(server, model, chat):
    server.replies.append(steps(READ_NOTE, reply="{{1}}"))

    assert chat(agent_on(model, DirectReturnMiddleware(chain=True)), "Go") == "Buy milk."
