"""A request holds for the calls that this agent's model made, and for no others."""

import pytest
from langchain.agents.middleware import after_model
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph

from ddr_middleware import is_direct_return
from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, THREAD, build, direct_answer, reply, says, went_to_model


def with_calls(message, calls):
    return {"messages": [message.model_copy(update={"tool_calls": calls})]}


def in_a_graph(agent):
    return StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")


@pytest.mark.parametrize("train", ["9:40", "12:15"])
@pytest.mark.parametrize("trigger", ["tool", "argument"])
def test_a_reply_is_dropped_if_a_reviewer_edits_the_paused_state(run, trigger, train):
    step = {
        "tool": [says("9:40"), reply("Booked the 9:40.")],
        "argument": [says("9:40", return_direct_reply="Booked the 9:40.")],
    }[trigger]
    agent, _ = build(
        step, options={"trigger": trigger}, checkpointer=InMemorySaver(), interrupt_before=["tools"]
    )
    asking = run(agent, "Go", THREAD)["messages"][-1]
    first, *rest = asking.tool_calls
    edited = first | {"args": first["args"] | {"output": train}}
    agent.update_state(THREAD, with_calls(asking, [edited, *rest]))
    assert is_direct_return(run(agent, None, THREAD)["messages"][-1]) == (train == "9:40")


def test_a_reply_is_dropped_if_a_guardrail_removes_a_call(run, declines):
    @after_model
    def no_payments(state, runtime):
        last = state["messages"][-1]
        return with_calls(last, [c for c in last.tool_calls if c["args"] != {"output": "pay"}])

    agent, _ = build([says("book"), says("pay"), reply("Booked and paid.")], before=[no_payments])
    assert went_to_model(run(agent))
    assert "not those that this agent's model made" in declines()[0]


@pytest.mark.parametrize("step", [[says("a"), SIGNAL], call("final", text="a")])
def test_a_parent_graph_that_rejects_the_answer_gets_the_model(run, step):
    rejected = []

    def check(state):
        last = state["messages"][-1]
        if not is_direct_return(last):
            return None
        rejected.append(last.content)
        return {"messages": [RemoveMessage(last.id)]}

    graph = in_a_graph(build(step)[0]).add_node(check).add_edge("agent", "check")
    graph.add_conditional_edges("check", lambda s: END if went_to_model(s) else "agent")
    assert went_to_model(run(graph.compile(), "Go", {"recursion_limit": 12}))
    assert rejected == ["a"]


def test_an_agent_that_is_handed_a_round_does_not_return_it(run):
    handoff = [
        ("user", "Go"),
        AIMessage("", tool_calls=[call("transfer") | {"id": "1"}]),
        ToolMessage("Transferred.", tool_call_id="1"),
    ]
    agent, _ = build(says("Its own work."), options={"decide": lambda _: True})
    assert direct_answer(run(in_a_graph(agent).compile(), {"messages": handoff})) == "Its own work."
