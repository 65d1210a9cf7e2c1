import threading

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware import is_direct_return
from ddr_middleware.testing import call
from tests.support.agents import (
    SIGNAL,
    THREAD,
    build,
    call_ids,
    direct_answer,
    marker,
    says,
    went_to_model,
)


@pytest.mark.parametrize("text", ["Bonjour Éric !", "  two\r\nlines \n", "0", "false", "a {{1}}"])
def test_one_result_is_the_answer_byte_for_byte(run, text):
    agent, model = build([says(text), SIGNAL])
    assert direct_answer(run(agent)) == text
    assert len(model.requests) == 1


def test_without_the_signal_the_model_answers(run, declines):
    agent, model = build([says("text")])
    assert went_to_model(run(agent))
    assert model.requests[1].messages[-1].content == "text"
    assert declines() == []


def test_results_are_joined_in_call_order_whatever_order_they_finish_in(run):
    time_is_done = threading.Event()

    @tool
    def date():
        """Tell the date."""
        assert time_is_done.wait(10)
        return "1 May"

    @tool
    def time():
        """Tell the time."""
        time_is_done.set()
        return "9:40"

    agent, _ = build([call("date"), call("time"), SIGNAL], tools=[date, time])
    assert direct_answer(run(agent)) == "1 May\n\n9:40"


def test_results_stored_out_of_order_are_still_in_call_order(run):
    calls = [says("a") | {"id": "1"}, says("b") | {"id": "2"}, SIGNAL | {"id": "3"}]
    results = [ToolMessage(text, tool_call_id=i) for text, i in ["b2", "x3", "a1"]]
    agent, _ = build()
    state = run(agent, {"messages": [("user", "Go"), AIMessage("", tool_calls=calls), *results]})
    assert direct_answer(state) == "a\n\nb"


def test_text_blocks_are_joined_by_a_newline(run):
    agent, _ = build([says([{"type": "text", "text": t} for t in ("one", "two")]), SIGNAL])
    assert direct_answer(run(agent)) == "one\ntwo"


@pytest.mark.parametrize("order", ["sab", "asb", "abs", "sasbs"])
def test_the_signal_may_stand_anywhere_and_more_than_once(run, order):
    agent, _ = build([SIGNAL if letter == "s" else says(letter) for letter in order])
    assert direct_answer(run(agent)) == "a\n\nb"


def test_the_answer_is_a_new_plain_message_with_the_marker(run):
    asking = AIMessage(
        "Let me look.",
        tool_calls=[says("a"), call("write_todos"), SIGNAL, says("b")],
        response_metadata={"id": "resp_1"},
        additional_kwargs={"reasoning_content": "Hmm"},
    )
    messages = run(build(asking)[0])["messages"]
    answer, ids = messages[-1], call_ids(messages[1])
    assert answer == AIMessage(
        "a\n\nb",
        id=answer.id,
        response_metadata={"direct_return": {"trigger": "tool", "tool_call_ids": [ids[0], ids[3]]}},
    )
    assert type(answer.content) is str
    assert len({message.id for message in messages}) == len(messages)
    assert [message.tool_call_id for message in messages[2:-1]] == ids
    assert [is_direct_return(message) for message in messages] == [False] * 6 + [True]


def test_a_named_agent_signs_the_answer(run):
    agent, _ = build([says("a"), SIGNAL], name="librarian")
    assert run(agent)["messages"][-1].name == "librarian"


def test_a_signal_alone_returns_the_round_before_it(run):
    agent, model = build([says("old")], [says("a"), says("b")], [SIGNAL])
    state = run(agent)
    assert direct_answer(state) == "a\n\nb"
    assert marker(state)["tool_call_ids"] == call_ids(state["messages"][3])
    assert len(model.requests) == 3


def test_a_signal_alone_may_have_the_id_of_the_call_before_it(run):
    agent, _ = build(says("a") | {"id": "0"}, SIGNAL | {"id": "0"})
    assert direct_answer(run(agent)) == "a"


@pytest.mark.parametrize(
    "earlier",
    [[], [[call("broken")]], [[says("Error: full")]], [[says("Error: full")], [SIGNAL]]],
    ids=["no round", "error status", "error text", "twice"],
)
def test_a_signal_alone_follows_the_same_rules(run, earlier):
    assert went_to_model(run(build(*earlier, [SIGNAL])[0]))


def test_a_signal_alone_does_not_reach_into_an_earlier_turn(run):
    earlier = [
        HumanMessage("Show it"),
        AIMessage("", tool_calls=[says("old") | {"id": "1"}]),
        ToolMessage("old", tool_call_id="1"),
    ]
    assert went_to_model(run(build([SIGNAL])[0], {"messages": [*earlier, HumanMessage("Hi")]}))


def test_a_command_updates_the_state_and_its_message_is_the_answer(run):
    class State(AgentState):
        city: str

    @tool
    def move(runtime: ToolRuntime):
        """Move house."""
        message = ToolMessage("Moved to Lyon.", tool_call_id=runtime.tool_call_id)
        return Command(update={"city": "Lyon", "messages": [message]})

    state = run(build([call("move"), SIGNAL], tools=[move], state_schema=State)[0])
    assert direct_answer(state) == "Moved to Lyon."
    assert state.keys() == {"messages", "city"}
    assert state["city"] == "Lyon"


def test_the_next_turn_has_an_assistant_message_between_results_and_user(run):
    agent, model = build([says("a"), SIGNAL], checkpointer=InMemorySaver())
    run(agent, "Show it", THREAD)
    assert went_to_model(run(agent, "Thanks", THREAD))
    sent = [message.type for message in model.requests[-1].messages]
    assert sent == ["human", "ai", "tool", "tool", "ai", "human"]


def test_every_turn_can_return_even_with_the_same_call_ids(run):
    turns = [[says(text) | {"id": "0"}, SIGNAL | {"id": "1"}] for text in "ab"]
    agent, _ = build(*turns, checkpointer=InMemorySaver())
    assert [direct_answer(run(agent, "Go", THREAD)) for _ in turns] == ["a", "b"]
