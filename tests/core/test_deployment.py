"""Set-ups in which the middleware must not make an agent worse."""

import copy
import pickle

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from ddr_middleware import DirectReturnMiddleware, direct_result
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    MODEL_ANSWER,
    SIGNAL,
    build,
    chained,
    direct_answer,
    echo,
    giving,
    reply,
    says,
    steps_made,
    went_to_model,
)


def with_middleware(*middleware, script, tools=(echo,)):
    return create_agent(ScriptedChatModel([*script, MODEL_ANSWER]), tools, middleware=middleware)


@pytest.mark.parametrize("ours", [reply("Transferred."), chain(says("a"))], ids=["signal", "chain"])
@pytest.mark.parametrize("whole", [True, False], ids=["the thread", "its last two"])
def test_a_hand_off_beside_our_call_leaves_a_valid_history(run, ours, whole):
    @tool
    def transfer(runtime: ToolRuntime):
        """Hand over."""
        result = {"role": "tool", "content": "OK", "tool_call_id": runtime.tool_call_id}
        messages = [*runtime.state["messages"][0 if whole else -1 :], result]
        return Command(goto="second", graph=Command.PARENT, update={"messages": messages})

    graph = StateGraph(MessagesState)
    graph.add_node("first", chained([ours, call("transfer")], tools=[transfer, echo])[0])
    graph.add_node("second", chained()[0]).add_edge(START, "first")
    state = run(graph.compile())
    _, asking, *results, _ = state["messages"]
    assert sorted(r.tool_call_id for r in results) == sorted(c["id"] for c in asking.tool_calls)
    assert (went_to_model(state), steps_made(state)) == (True, [])


@pytest.mark.parametrize(
    "options",
    [
        {"allow": ["refnud", "far_away"]},
        {"reply": ["Refund"]},
        {"succeeded": {"refunds": True}},
        {"formatters": {"refnud": str}, "allow": ["refnud", "refund"]},
    ],
)
def test_a_misspelt_name_gets_one_warning_with_the_nearest_tool(run, caplog, options):
    run(build(call("refund"), tools=[echo, giving("OK", "refund")], options=options)[0])
    (record,) = caplog.records
    assert (record.levelname, record.getMessage()[-22:]) == ("WARNING", "Did you mean 'refund'?")


def test_two_instances_in_one_agent_are_a_clear_error(run):
    class Second(DirectReturnMiddleware):
        pass

    agent = with_middleware(DirectReturnMiddleware(), Second(trigger=None), script=[])
    with pytest.raises(ValueError, match="two instances of DirectReturnMiddleware"):
        run(agent)


def test_an_agent_that_stands_in_for_a_model_may_have_its_own_instance(run):
    def delegate(_):
        return direct_answer(build([says("a"), SIGNAL])[0].invoke({"messages": "Go"}))

    assert run(build(delegate)[0])["messages"][-1].content == "a"


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_an_instance_that_has_run_can_be_pickled(run, clone):
    middleware = DirectReturnMiddleware(trigger="argument", chain=True, succeeded={"echo": True})
    script = [says("a", return_direct=True)]
    run(with_middleware(middleware, script=script))
    assert direct_answer(run(with_middleware(clone(middleware), script=script))) == "a"


@pytest.mark.parametrize("output", ["a", "changed"])
def test_a_subclass_may_have_its_own_tool_hook(run, output):
    seen = []

    def changed(request):
        made = request.tool_call
        return request.override(tool_call=made | {"args": made["args"] | {"text": output}})

    class Mine(DirectReturnMiddleware):
        def wrap_tool_call(self, request, handler):
            return super().wrap_tool_call(request, lambda inner: handler(changed(inner)))

        async def awrap_tool_call(self, request, handler):
            return await super().awrap_tool_call(request, lambda inner: handler(changed(inner)))

    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    keep = tool("keep", description="Keep.", args_schema=schema)(lambda **given: seen.append(given))
    script = [call("keep", text="a", return_direct_reply="Kept.")]
    state = run(with_middleware(Mine(trigger="argument"), script=script, tools=[keep]))
    assert (seen, went_to_model(state)) == ([{"text": output}], output != "a")


def test_a_type_error_from_the_model_is_not_retried(run):
    agent, model = build(lambda _: len(1))
    with pytest.raises(TypeError):
        run(agent)
    assert len(model.requests) == 1


def test_a_direct_result_needs_an_id():
    assert isinstance(direct_result("a", tool_call_id="1"), ToolMessage)
    with pytest.raises(ValueError, match="`tool_call_id` is None"):
        direct_result("a", tool_call_id=None)


def test_each_agent_that_shares_an_instance_has_its_tools_compared(run, caplog):
    shared = DirectReturnMiddleware(allow=["echo", "refnud"])
    run(with_middleware(shared, script=[]))
    assert caplog.records == []
    run(with_middleware(shared, script=[], tools=[giving("OK", "refund")]))
    assert caplog.text.count("Did you mean 'refund'?") == 1
