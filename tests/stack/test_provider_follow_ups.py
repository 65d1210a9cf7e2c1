"""Follow-ups through the real OpenAI and Anthropic clients."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from tests.support.providers import call
from tests.support.shop import EVERYTHING, FOLLOW, READ_ONLY, TOOLS, USER

from .common import assert_append_only, calls_sent, every_way_to_chat, returning, steps

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

FIND = call("find_user", name="Ann")
CANCEL = call("cancel", order_id="A")


def following(model, *middleware, checkpointer=None, **options):
    ours = DirectReturnMiddleware(**{"read_only": READ_ONLY, "follow": FOLLOW, **options})
    saver = checkpointer or InMemorySaver()
    return create_agent(model, TOOLS, middleware=[*middleware, ours], checkpointer=saver)


@every_way_to_chat
def test_the_model_reads_every_level_in_one_result(server, model, chat):
    server.replies += [[FIND], "Two orders.", "Welcome."]
    agent = following(model)

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Two orders.", "Welcome."]
    sent = [message.text for message in server.requests[-1].messages]
    assert sent == ["Go", "", EVERYTHING, "Two orders.", "Thanks"]
    assert_append_only(server.requests)


def test_follow_ups_returns_and_chains_in_one_thread(server, model, chat, trigger):
    agent = following(model, chain=True, trigger=trigger)
    unknown = call("find_user", name="Bob")
    turns = [
        ([[FIND], returning(trigger, CANCEL, reply="Cancelled.")], "Cancelled."),
        ([returning(trigger, FIND, unknown, reply="Found."), "Only Ann."], "Only Ann."),
        ([steps(FIND, unknown, CANCEL), "Not cancelled."], "Not cancelled."),
        (["Welcome."], "Welcome."),
    ]

    for replies, answer in turns:
        server.replies += replies
        assert chat(agent, "Go") == answer
        assert not server.replies

    assert sum(EVERYTHING in message.text for message in server.requests[-1].messages) == 3
    assert {"get_user", "get_order"}.isdisjoint(calls_sent(server.requests[-1]))
    assert_append_only(server.requests)


def test_a_user_who_writes_during_a_review_leaves_a_valid_history(server, model, chat):
    server.replies += [[FIND], "Dropped.", "Welcome."]
    agent = following(model, HumanInTheLoopMiddleware({"get_order": True}))
    chat(agent, "Go")

    assert [chat(agent, "Never mind"), chat(agent, "Thanks")] == ["Dropped.", "Welcome."]
    assert server.requests[1].messages[-2].text == f"u7\n\n{USER}"
    assert_append_only(server.requests)


@pytest.mark.parametrize("model", ["anthropic"], indirect=True)
def test_on_claude_a_running_thread_may_gain_and_lose_its_rules(server, model, chat):
    saver, caching = InMemorySaver(), AnthropicPromptCachingMiddleware()

    for follow in ({}, FOLLOW, {}):
        server.replies += [[FIND], "Found."]
        assert chat(following(model, caching, checkpointer=saver, follow=follow), "Go") == "Found."

    results = [message.text for message in server.requests[-1].messages if message.role == "tool"]
    assert results == ["u7", EVERYTHING, "u7"]


@pytest.mark.parametrize("model", ["chat", "responses", "stored-responses"], indirect=True)
def test_a_thread_with_follow_ups_continues_without_the_middleware(server, model, chat):
    server.replies += [[FIND], "Two orders.", "Welcome."]
    saver = InMemorySaver()
    chat(following(model, checkpointer=saver), "Go")

    assert chat(create_agent(model, TOOLS, checkpointer=saver), "Thanks") == "Welcome."
    assert '"id": "B"' in server.requests[-1].messages[-3].text
