"""Lookups that we run at once may write the same key of the agent's state."""

import operator
from typing import Annotated

from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command

from ddr_middleware.testing import call, chain
from tests.support.agents import told, went_to_model
from tests.support.shop import FIND, results_read, shop


class Latest(AgentState):
    opened: list[str]


class All(AgentState):
    opened: Annotated[list[str], operator.add]


@tool
def get_order(order_id: str, runtime: ToolRuntime):
    """Open an order."""
    result = ToolMessage(f"Order {order_id} is late.", tool_call_id=runtime.tool_call_id)
    return Command(update={"opened": [order_id], "messages": [result]})


def orders_in(text):
    return [order for order in "AB" if f"Order {order} is late." in text]


def test_of_two_follow_ups_the_model_reads_the_one_that_the_state_holds(run):
    agent, model = shop(FIND, tools=[get_order], state_schema=Latest)
    state = run(agent)
    assert went_to_model(state)
    assert orders_in(results_read(model)[0]) == state["opened"] in (["A"], ["B"])


def test_of_two_steps_the_model_is_told_to_make_the_other_itself(run):
    both = chain(*(call("get_order", order_id=order) for order in "AB"))
    agent, model = shop(both, tools=[get_order], options={"chain": True}, state_schema=Latest)
    state = run(agent)
    assert orders_in(told(model)) == state["opened"] in (["A"], ["B"])
    assert "Make this call again, on its own." in told(model)


def test_a_key_with_a_reducer_takes_them_all(run):
    agent, model = shop(FIND, tools=[get_order], state_schema=All)
    assert sorted(run(agent)["opened"]) == orders_in(results_read(model)[0]) == ["A", "B"]


def test_each_level_may_write_the_key(run):
    follow = {
        "find_user": {"get_order": {"order_id": "A"}},
        "get_order": {"get_order": {"order_id": "B"}},
    }
    agent, _ = shop(FIND, tools=[get_order], options={"follow": follow}, state_schema=Latest)
    assert run(agent)["opened"] == ["B"]


def test_a_command_in_a_list_counts_too(run):
    @tool("get_order")
    def listing(order_id: str, runtime: ToolRuntime):
        """Open an order."""
        result = ToolMessage("Late.", tool_call_id=runtime.tool_call_id)
        return [Command(update={"opened": [order_id]}), result]

    assert run(shop(FIND, tools=[listing], state_schema=Latest)[0])["opened"] in (["A"], ["B"])
