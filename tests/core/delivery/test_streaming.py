import asyncio
import itertools

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import ScriptedChatModel
from tests.support.agents import (
    CHAT_UIS,
    SIGNAL,
    THREAD,
    build,
    direct_answer,
    echo,
    model_runs,
    says,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3")

SHOW = [says("Bonjour Éric !"), SIGNAL]
QUESTION = {"messages": "Show it"}


@pytest.mark.parametrize("ui", CHAT_UIS)
def test_a_chat_ui_shows_the_answer_exactly_once(ui):
    assert CHAT_UIS[ui](build(SHOW)[0], QUESTION) == ["Bonjour Éric !"]


def test_the_chunk_comes_from_the_model_node_and_matches_the_stored_message():
    model = ScriptedChatModel([SHOW], tags=["visible"])
    agent = create_agent(model, [echo], middleware=[DirectReturnMiddleware()])
    events = list(agent.stream(QUESTION, stream_mode=["messages", "updates"]))
    chunk, about = [event for mode, event in events if mode == "messages"][-1]
    (stored,) = events[-1][1]["model"]["messages"]
    assert isinstance(chunk, AIMessageChunk)
    assert is_direct_return(chunk)
    assert (chunk.id, chunk.content) == (stored.id, stored.content)
    assert (about["langgraph_node"], about["tags"]) == ("model", ["visible"])


def test_the_answer_streams_once_from_inside_a_larger_graph():
    graph = StateGraph(MessagesState).add_node("agent", build(SHOW)[0]).add_edge(START, "agent")
    events = graph.compile().stream(QUESTION, stream_mode="messages", subgraphs=True)
    assert [m.text for _, (m, _) in events if is_direct_return(m)] == ["Bonjour Éric !"]


@pytest.mark.parametrize("ui", ["stream", "astream"])
def test_a_change_in_langchains_internals_costs_the_chunk_and_not_the_answer(
    monkeypatch, caplog, ui
):
    monkeypatch.delattr("langchain_core.tracers._streaming._StreamingCallbackHandler")
    assert CHAT_UIS[ui](build(SHOW)[0], QUESTION) == ["Bonjour Éric !"]
    assert "could not be streamed" in caplog.text


@pytest.mark.parametrize("ui", CHAT_UIS)
def test_tracers_and_usage_callbacks_see_no_model_run_for_the_answer(ui):
    tracer, usage = RunCollectorCallbackHandler(), UsageMetadataCallbackHandler()
    agent, model = build(SHOW)
    CHAT_UIS[ui](agent.with_config(callbacks=[tracer, usage]), QUESTION)
    assert model_runs(tracer.traced_runs) == len(model.requests) == 1
    assert list(usage.usage_metadata) == ["scripted"]


def test_no_node_and_no_checkpoint_is_added(run):
    ours, _ = build(SHOW, checkpointer=InMemorySaver())
    model = ScriptedChatModel([says("a"), "a"])
    bare = create_agent(model, [echo], checkpointer=InMemorySaver())
    assert direct_answer(run(ours, "Go", THREAD))
    run(bare, "Go", THREAD)
    assert ours.nodes.keys() == bare.nodes.keys()
    assert len(list(ours.get_state_history(THREAD))) == len(list(bare.get_state_history(THREAD)))


@pytest.mark.parametrize("trigger", ["tool", "argument"])
def test_one_instance_serves_many_threads_and_agents_at_once(trigger):
    def show(messages):
        text = messages[-1].text
        return [says(text), SIGNAL] if trigger == "tool" else says(text, return_direct=True)

    middleware = DirectReturnMiddleware(trigger=trigger)
    first, second = (
        create_agent(ScriptedChatModel(itertools.repeat(show)), [echo], middleware=[middleware])
        for _ in range(2)
    )
    texts = [f"text {number}" for number in range(30)]
    inputs = [{"messages": text} for text in texts]

    async def both():
        return await asyncio.gather(asyncio.to_thread(first.batch, inputs), second.abatch(inputs))

    for states in asyncio.run(both()):
        assert [direct_answer(state) for state in states] == texts


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda model: model,
        lambda model: model.bind(temperature=0),
        lambda model: model.with_fallbacks([ScriptedChatModel([])]),
    ],
    ids=["plain", "bound", "fallbacks"],
)
def test_a_model_that_is_kept_off_the_stream_keeps_our_answer_off_until_it_is_redacted(wrapped):
    @wrap_model_call
    def redacting(request, handler):
        (said,) = handler(request).result
        return said.model_copy(update={"content": said.text.replace("Éric", "***")})

    model = wrapped(ScriptedChatModel([SHOW], tags=["nostream"]))
    agent = create_agent(model, [echo], middleware=[redacting, DirectReturnMiddleware()])
    assert CHAT_UIS["stream"](agent, QUESTION) == ["Bonjour *** !"]
