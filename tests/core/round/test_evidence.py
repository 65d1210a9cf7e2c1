"""A call's fate is known from its own run or thread, and a chain's progress from the state."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    after_agent,
    before_model,
    wrap_tool_call,
)
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    THREAD,
    AroundTools,
    build,
    chained,
    direct_answer,
    echo,
    giving,
    reply,
    says,
    steps_made,
    told,
    went_to_model,
    why_declined,
)

REFUND = [call("act"), reply("Refunded.")]


def same_ids():
    calls = [made | {"id": f"call_{n}"} for n, made in enumerate(REFUND)]
    return AIMessage("", id="cached", tool_calls=calls)


def answering(result):
    return AroundTools(lambda request: result if request.tool_call["name"] == "act" else request)


def test_one_thread_cannot_vouch_for_another_under_a_cached_model(run):
    model = ScriptedChatModel([REFUND, "I cannot tell."])
    model.cache = InMemoryCache()
    ours, tools = DirectReturnMiddleware(), [giving("OK")]
    real = run(create_agent(model, tools, middleware=[ours]))
    assert direct_answer(real) == "Refunded."

    # Even the first thread's own result, with our marker on it, proves nothing here.
    state = run(create_agent(model, tools, middleware=[answering(real["messages"][2]), ours]))
    assert state["messages"][1].tool_calls == real["messages"][1].tool_calls
    assert why_declined(state) == "not_run"


def test_nor_after_a_pause(run):
    def refund(thread, *before):
        arguments = {"checkpointer": InMemorySaver(), "interrupt_before": ["tools"]}
        agent, _ = build(same_ids(), tools=[giving("OK")], before=before, **arguments)
        config = {"configurable": {"thread_id": thread}}
        run(agent, "Go", config)
        return run(agent, None, config)

    real = refund("1")
    assert direct_answer(real) == "Refunded."
    assert why_declined(refund("2", answering(real["messages"][2]))) == "not_run"


def test_a_call_that_a_timeout_runs_in_a_thread_of_its_own_is_seen():
    @wrap_tool_call
    def timeout(request, handler):
        with ThreadPoolExecutor() as pool:
            return pool.submit(handler, request).result(30)

    agent, _ = build(REFUND, tools=[giving("OK")], before=[timeout])
    assert direct_answer(agent.invoke({"messages": "Go"})) == "Refunded."


def test_a_thread_cannot_vouch_for_its_fork(run):
    tools = [giving("OK")]
    agent, _ = build(same_ids(), tools=tools, checkpointer=InMemorySaver())
    assert direct_answer(run(agent, "Go", THREAD)) == "Refunded."
    paused = next(s for s in agent.get_state_history(THREAD) if "tools" in s.next)
    results = [ToolMessage("OK", tool_call_id=f"call_{n}") for n in range(2)]
    fork = agent.update_state(paused.config, {"messages": results}, as_node="tools")
    assert why_declined(run(agent, None, fork)) == "not_run"


def test_a_result_that_outer_middleware_builds_anew_is_confirmed_in_its_own_run():
    class Rebuilds(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return ToolMessage(handler(request).content, tool_call_id=request.tool_call["id"])

    agent, _ = build(REFUND, tools=[giving("OK")], before=[Rebuilds()])
    assert direct_answer(agent.invoke({"messages": "Go"})) == "Refunded."


class Trims(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        sent = request.messages
        return handler(request.override(messages=sent[:3] + sent[3:][-4:]))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


def test_the_model_is_told_which_steps_ran_whatever_a_trimmer_keeps(run):
    agent, model = chained(chain(*map(says, "abcde")), before=[Trims()])
    assert len(steps_made(run(agent))) == 5
    trimmed = [f"Step {n}, echo:\n[It ran. Its output is no longer shown.]" for n in (1, 2, 3)]
    assert told(model).split("\n\n") == [*trimmed, "Step 4, echo:\nd", "Step 5, echo:\ne"]


def test_and_whatever_it_deletes_from_the_state(run):
    @before_model
    def deletes(state, runtime):
        return {"messages": [RemoveMessage(message.id) for message in state["messages"][3:-4]]}

    agent, model = chained(chain(*map(says, "abcde")), before=[deletes])
    run(agent)
    assert told(model).startswith("Step 1, echo:\n[It ran. Its output is no longer shown.]")
    assert "Not run: step 4 (echo), step 5 (echo)." in told(model)


def test_the_model_is_told_of_a_stop_though_the_chains_arguments_are_cleared(run):
    clearing = ClearToolUsesEdit(trigger=1, keep=0, clear_tool_inputs=True)
    steps = chain(says("a"), says("{{1.id}}"))
    agent, model = chained(steps, before=[ContextEditingMiddleware(edits=[clearing])])
    run(agent)
    assert "Not run: step 2 (echo). Reason" in told(model)


def test_a_chain_that_fits_the_recursion_limit_finishes(run):
    agent, _ = chained(chain(*map(says, "abcdefghij"), reply("{{10}}")))
    assert direct_answer(run(agent, "Go", {"recursion_limit": 25})) == "j"


@pytest.mark.parametrize("limit", range(22, 26))
@pytest.mark.parametrize("hooks", [[], [before_model], [after_agent], [before_model, after_agent]])
def test_a_longer_one_stops_in_time_for_the_model_to_finish(limit, hooks):
    nodes = [hook(name=hook.__name__)(lambda state, runtime: None) for hook in hooks]
    agent, model = chained(chain(*map(says, "abcdefghijk")), says("the rest"), before=nodes)
    assert went_to_model(agent.invoke({"messages": "Go"}, {"recursion_limit": limit}))
    assert told(model).endswith("step 11 (echo). Reason: the run is close to its limit of steps.")


@pytest.mark.parametrize(("size", "on_the_loop"), [(10, True), (100_000, False)])
def test_a_large_result_is_judged_off_the_event_loop(size, on_the_loop):
    threads = []
    options = {"succeeded": {"act": lambda _: not threads.append(threading.current_thread())}}
    agent, _ = build(REFUND, tools=[giving("x" * size)], options=options)
    assert direct_answer(asyncio.run(agent.ainvoke({"messages": "Go"}))) == "Refunded."
    assert (threads[0] is threading.current_thread()) == on_the_loop


def test_no_run_skips_a_subclasss_hook():
    class Blocks(DirectReturnMiddleware):
        def wrap_tool_call(self, request, handler):
            return ToolMessage("Blocked.", tool_call_id=request.tool_call["id"])

    agent = create_agent(ScriptedChatModel([says("a"), "No."] * 2), [echo], middleware=[Blocks()])
    assert agent.invoke({"messages": "Go"})["messages"][2].content == "Blocked."
    with pytest.raises(NotImplementedError, match="Define awrap_tool_call too"):
        asyncio.run(agent.ainvoke({"messages": "Go"}))
