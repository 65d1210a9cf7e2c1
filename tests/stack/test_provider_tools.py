"""Tools and blocks that only one provider has. A wrong message beside one breaks the thread."""

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import custom_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware import DirectReturnMiddleware
from tests.support.agents import steps_made, why_declined
from tests.support.providers import Reply, call

from .common import (
    CLIENTS,
    PASSAGE,
    THREAD,
    TOOL_REFERENCE,
    assert_append_only,
    count,
    every_way_to_chat,
    read,
    returning,
    steps,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

READ_NOTE = call("read", path="note.txt")
SHOUT = {"name": "shout", "args": "Buy tea."}
WEB_SEARCH = {
    "responses": {"type": "web_search"},
    "anthropic": {"type": "web_search_20250305", "name": "web_search"},
}

on_claude = pytest.mark.parametrize("model", ["anthropic"], indirect=True)
on_responses = pytest.mark.parametrize("model", ["responses", "stored-responses"], indirect=True)


@custom_tool
def shout(text: str) -> str:
    """Give a text in capitals."""
    return text.upper()


def build(model, extra, **options):
    ours = DirectReturnMiddleware(chain=True, read_only=["count", "shout", "act"], **options)
    tools = [read, count, extra]
    return create_agent(model, tools, middleware=[ours], checkpointer=InMemorySaver())


@on_claude
@every_way_to_chat
@pytest.mark.parametrize("kind", ["server_tool_use", "mcp_tool_use"])
def test_nothing_takes_the_place_of_a_server_tools_result(server, model, chat, kind):
    agent = build(model, WEB_SEARCH["anthropic"], follow={"read": {"count": {"text": "{{1}}"}}})

    for calls in (returning("tool", READ_NOTE), steps(READ_NOTE), [READ_NOTE]):
        server.replies += [Reply(calls=calls, server_call=kind), "Found it."]
        assert chat(agent, "Go") == "Found it."
        assert why_declined(agent.get_state(THREAD).values) == "server_tool_pending"

    # Once its result has come, the same turn may end directly.
    server.replies += [Reply(calls=[READ_NOTE], server_call=kind), returning("tool", READ_NOTE)]
    server.replies.append("Welcome.")
    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Buy milk.", "Welcome."]


@pytest.mark.parametrize("client", WEB_SEARCH)
def test_a_chain_that_names_a_providers_tool_runs_nothing(server, run, client):
    server.replies += [steps(READ_NOTE, call("web_search", query="{{1}}")), "Once more?"]

    state = run(build(CLIENTS[client](server), WEB_SEARCH[client]), "Go", THREAD)

    assert (steps_made(state), why_declined(state)) == ([], "bad_chain")
    assert "no step ran. Step 2" in server.requests[1].messages[-1].text


@on_responses
@pytest.mark.parametrize("history", ["once", "omit"])
def test_a_custom_tool_as_a_step_and_as_the_answer(server, model, chat, history):
    shouting = READ_NOTE, call("shout", input="{{1}}")
    server.replies += [steps(*shouting, reply="{{2}}"), steps(*shouting), "Loud."]
    server.replies += [returning("tool", SHOUT), "Welcome."]
    agent = build(model, shout, history=history)

    answers = [chat(agent, "Go") for _ in range(4)]

    assert answers == ["BUY MILK.", "Loud.", "BUY TEA.", "Welcome."]
    assert server.requests[2].messages[-1].text.endswith("Step 2, shout:\nBUY MILK.")
    assert_append_only(server.requests)


@on_responses
def test_a_custom_tool_has_follow_ups_and_is_one(server, model, chat, trigger):
    server.replies += [[SHOUT, READ_NOTE], "Loud.", "Welcome."]
    follow = {"shout": {"count": {"text": "tea"}}, "read": {"shout": {"input": "{{1}}"}}}
    agent = build(model, shout, follow=follow, trigger=trigger)

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Loud.", "Welcome."]
    assert [message.text for message in server.requests[1].messages[-2:]] == [
        'BUY TEA.\n\nAlso called count({"text": "tea"}):\n3 characters',
        'Buy milk.\n\nAlso called shout({"input": "Buy milk."}):\nBUY MILK.',
    ]


@on_claude
@pytest.mark.parametrize(
    ("block", "text"), [(PASSAGE, "Shopping\nnotes/1\nBuy tea."), (TOOL_REFERENCE, "book")]
)
@pytest.mark.parametrize(
    ("calls", "follow"),
    [
        (steps(READ_NOTE, call("act")), {}),
        ([READ_NOTE], {"read": {"act": {}}}),
        ([call("act")], {"act": {"count": {"text": "tea"}}}),
    ],
    ids=["step", "follow-up", "followed"],
)
def test_a_block_that_must_stand_alone_becomes_text(server, model, run, block, text, calls, follow):
    @tool
    def act(runtime: ToolRuntime):
        """Search."""
        # Outside a command, LangChain would turn a tool reference into JSON.
        result = ToolMessage([block], tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result]})

    server.replies += [calls, "Tea."]

    run(build(model, act, follow=follow), "Go", THREAD)

    assert f"\n{text}\n" in f"\n{server.requests[1].messages[-1].text}\n"
