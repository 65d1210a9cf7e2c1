"""A tool may give more than its result: another message, or a hand-off to another agent."""

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware, SummarizationMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send

from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import SIGNAL, THREAD, build, chained, echo, says, told


@tool
def chart(name: str, runtime: ToolRuntime):
    """Draw a chart."""
    result = ToolMessage(f"Drew {name}.", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [result, HumanMessage("(The picture.)")]})


@tool
def transfer(brief: str, runtime: ToolRuntime):
    """Hand over this call and its result alone."""
    result = ToolMessage("Verified.", tool_call_id=runtime.tool_call_id)
    update = {"messages": [runtime.state["messages"][-1], result]}
    if holder := {"sent": list, "sent in a tuple": tuple}.get(brief):
        return Command(goto=holder([Send("second", update)]), graph=Command.PARENT)
    return Command(goto="second", update=update, graph=Command.PARENT)


def kinds(messages):
    return [message.type for message in messages]


def test_the_signals_result_does_not_come_after_a_tools_picture(run):
    agent, model = build([call("chart", name="a"), SIGNAL], tools=[chart])
    state = run(agent)
    assert kinds(model.requests[-1].messages) == ["human", "ai", "tool", "tool", "human"]
    assert state["messages"][:-1] == model.requests[-1].messages


def test_the_order_is_mended_in_the_next_turn_if_a_limit_ended_this_one(run):
    others = {"before": [ModelCallLimitMiddleware(run_limit=1)], "checkpointer": InMemorySaver()}
    agent, model = build([call("chart", name="a"), SIGNAL], tools=[chart], **others)
    run(agent, "Draw it", THREAD)
    run(agent, "Thanks", THREAD)
    assert kinds(model.requests[-1].messages)[1:5] == ["ai", "tool", "tool", "human"]


def test_a_summary_that_cuts_at_the_picture_leaves_no_result_without_its_call(run):
    writer = ScriptedChatModel(["They asked for a chart."])
    summary = SummarizationMiddleware(writer, trigger=("messages", 5), keep=("messages", 2))
    agent, model = build([call("chart", name="a"), SIGNAL], tools=[chart], before=[summary])
    state = run(agent)
    assert kinds(model.requests[-1].messages) == ["human", "human"]
    assert kinds(state["messages"]) == ["human", "human", "ai"]


def test_the_model_reads_both_lookups_of_a_chain_and_then_their_pictures(run):
    both = chain(call("chart", name="a"), call("chart", name="b"))
    agent, model = chained(both, tools=[chart], options={"read_only": ["chart"]})
    run(agent)
    assert kinds(model.requests[-1].messages) == ["human", "ai", "tool", "human", "human"]
    assert told(model) == "Step 1, chart:\nDrew a.\n\nStep 2, chart:\nDrew b."


def handed_over(run, step):
    """What the second agent's model is sent."""
    (first, _), (second, model) = chained(step, tools=[echo, transfer]), chained()
    graph = StateGraph(MessagesState).add_node("first", first).add_node("second", second)
    run(graph.add_edge(START, "first").compile())
    return model.requests[0].messages


@pytest.mark.parametrize("brief", ["sent", "sent in a tuple", "updated"])
def test_the_signal_beside_a_hand_off_has_its_result(run, brief):
    *_, asking, one, other = handed_over(run, [call("transfer", brief=brief), SIGNAL])
    assert {one.tool_call_id, other.tool_call_id} == {made["id"] for made in asking.tool_calls}


@pytest.mark.parametrize("brief", ["sent", "updated"])
def test_a_step_that_is_handed_over_without_its_chain_is_an_ordinary_call(run, brief):
    *_, asking, result = handed_over(run, chain(says("OK"), call("transfer", brief=brief)))
    assert (asking.tool_calls[0]["args"], result.text) == ({"brief": brief}, "Verified.")
