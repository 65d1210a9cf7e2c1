"""Threads of thinking models: one that the middleware joins, and one that holds our answers."""

import anthropic as sdk
import openai
import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_deepseek import ChatDeepSeek
from langchain_moonshot import ChatMoonshot
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from tests.support.providers import call

from .common import (
    COUNT_REPORT,
    COUNTED,
    REPORT,
    THREAD,
    agent_on,
    anthropic,
    direct_answers,
    every_way_to_chat,
    read,
    returning,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

READ_NOTE, READ_REPORT = call("read", path="note.txt"), call("read", path="report.txt")
CHANGED = "bound to a different conversation"
OPTIONS = {
    "tool": {"trigger": "tool"},
    "argument": {"trigger": "argument"},
    "chains": {"trigger": None, "chain": True},
    "tool and chains": {"trigger": "tool", "chain": True},
    "argument and chains": {"trigger": "argument", "chain": True},
    "shadow": {"shadow": True},
}


@pytest.fixture
def claude(server):
    """Build agents that share their threads, as a program does from one release to the next."""
    saver = InMemorySaver()
    return lambda *middleware, **options: agent_on(
        anthropic(server), *middleware, checkpointer=saver, **options
    )


def refusals(server):
    return [request.error is not None for request in server.requests]


def assert_joins(server, chat, bare, joined):
    server.replies += ["Hello.", [READ_NOTE], "Milk.", "Welcome."]
    chat(bare, "Hi")

    # Each turn has an agent of its own, so only the thread can remember.
    assert [chat(joined(), text) for text in ("Read note.txt", "Thanks")] == ["Milk.", "Welcome."]

    assert refusals(server) == [False, True, False, False, False]
    before, _, *after = server.requests
    assert [request.body["tools"] for request in after] == 3 * [before.body["tools"]]


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_a_running_thread_goes_on_without_our_tools(server, claude, chat, options):
    assert_joins(server, chat, claude(), lambda: claude(DirectReturnMiddleware(**options)))


@every_way_to_chat
def test_the_refusal_reaches_no_stream(server, claude, chat):
    assert_joins(server, chat, claude(), lambda: claude(DirectReturnMiddleware()))


@pytest.mark.parametrize("place", [1, -1], ids=["first", "last"])
@pytest.mark.parametrize(
    "other",
    [
        lambda server: AnthropicPromptCachingMiddleware(),
        lambda server: ModelRetryMiddleware(initial_delay=0),
        lambda server: ModelFallbackMiddleware(anthropic(server)),
    ],
    ids=["caching", "retry", "fallback"],
)
def test_other_middleware_never_meets_the_refusal(server, claude, chat, trigger, other, place):
    def joined():
        return claude(*[DirectReturnMiddleware(trigger=trigger), other(server)][::place])

    assert_joins(server, chat, claude(other(server)), joined)


def test_a_deep_agents_running_thread(server, chat, trigger):
    saver = InMemorySaver()

    def deep(*ours):
        return create_deep_agent(anthropic(server), [read], middleware=ours, checkpointer=saver)

    assert_joins(server, chat, deep(), lambda: deep(DirectReturnMiddleware(trigger=trigger)))


def test_a_thread_that_waits_for_its_tools(server, claude, run, trigger):
    server.replies += [[READ_NOTE], "Milk.", "Welcome."]
    run(claude(interrupt_before=["tools"]), "Read note.txt", THREAD)
    agent = claude(DirectReturnMiddleware(trigger=trigger))

    assert run(agent, None, THREAD)["messages"][-1].text == "Milk."
    assert run(agent, "Thanks", THREAD)["messages"][-1].text == "Welcome."
    assert refusals(server) == [False, True, False, False]


def test_decide_and_follow_ups_still_serve_that_thread(server, claude, chat):
    server.replies += ["Hello.", [READ_REPORT], [call("book", train="9:40")], "Booked.", "Welcome."]
    chat(claude(), "Hi")
    ours = DirectReturnMiddleware(
        decide=lambda round_: round_.calls[0]["name"] == "read",
        read_only=["count"],
        follow={"book": {"count": {"text": "{{1.id}}"}}},
    )

    answers = [chat(claude(ours), text) for text in ("Show", "Book", "Thanks")]

    assert answers == [REPORT, "Booked.", "Welcome."]
    assert "4 characters" in server.requests[-2].messages[-1].text
    assert refusals(server) == [False, True, False, False, False, False]


def test_a_new_thread_still_gets_our_tools(server, claude, run, trigger):
    server.replies += ["Hello.", "Hello again.", returning(trigger, READ_NOTE)]
    run(claude(), "Hi", THREAD)
    agent = claude(DirectReturnMiddleware(trigger=trigger))
    run(agent, "Hi", THREAD)

    state = run(agent, "Show note.txt", {"configurable": {"thread_id": "2"}})

    assert "return_direct" in str(server.requests[-1].tools)
    assert direct_answers(state) == ["Buy milk."]


def test_a_silent_middleware_joins_with_no_refusal(server, claude, chat):
    server.replies += ["Hello.", "Hello again."]
    chat(claude(), "Hi")

    assert chat(claude(DirectReturnMiddleware(trigger=None)), "Hi") == "Hello again."
    assert refusals(server) == [False, False]


def test_a_refusal_with_another_cause_is_raised_and_changes_nothing(server, claude, run):
    server.replies += ["Hello.", returning("tool", READ_NOTE)]
    run(claude(DirectReturnMiddleware()), "Hi", THREAD)

    with pytest.raises(sdk.BadRequestError, match=CHANGED):
        run(claude(DirectReturnMiddleware(), system_prompt="Be brief."), "Show note.txt", THREAD)

    assert direct_answers(run(claude(DirectReturnMiddleware()), None, THREAD)) == ["Buy milk."]


def kimi(server, name="thinker"):
    return ChatMoonshot(model=name, base_url=server.openai_url, api_key="test")


def reasoning_sent(request):
    said = [message for message in request.body["messages"] if message["role"] == "assistant"]
    return [message.get("reasoning_content") for message in said]


@pytest.mark.parametrize(
    ("name", "thought", "reason"),
    [("thinker", {}, "must be passed back"), ("test", {"reasoning_content": " "}, "not permitted")],
)
def test_the_server_minds_the_reasoning_field(server, name, thought, reason):
    history = [HumanMessage("Hi"), AIMessage("Hi.", additional_kwargs=thought), HumanMessage("Bye")]

    with pytest.raises(openai.BadRequestError, match=reason):
        kimi(server, name).invoke(history)


@pytest.mark.parametrize("history", ["keep", "once", "omit"])
def test_kimi_gets_our_answers_padded(server, chat, trigger, history):
    server.replies += [returning(trigger, READ_REPORT), COUNT_REPORT, "Welcome."]
    ours = DirectReturnMiddleware(trigger=trigger, chain=True, history=history)
    agent = agent_on(kimi(server), ours)

    assert [chat(agent, "Go") for _ in range(3)] == [REPORT, COUNTED, "Welcome."]

    assert reasoning_sent(server.requests[-1]) == ["Hm.", " ", "Hm.", " "]
    stored = agent.get_state(THREAD).values["messages"]
    assert " " not in [message.additional_kwargs.get("reasoning_content") for message in stored]


def test_kimi_gets_no_message_of_a_follow_up(server, chat):
    server.replies += [[READ_NOTE], "Milk.", "Welcome."]
    ours = DirectReturnMiddleware(read_only=["count"], follow={"read": {"count": {"text": "a"}}})
    agent = agent_on(kimi(server), ours)

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Milk.", "Welcome."]
    assert reasoning_sent(server.requests[-1]) == ["Hm.", "Hm."]


def test_a_model_that_does_not_think_gets_no_padding(server, chat):
    server.replies += [returning("tool", READ_NOTE), "Welcome."]
    agent = agent_on(kimi(server, "test"), DirectReturnMiddleware())

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Buy milk.", "Welcome."]
    assert reasoning_sent(server.requests[-1]) == [None, None]


def test_deepseeks_client_sends_the_field_for_no_message(server, run):
    """So it is refused with or without us. Once it sends the field, test it as Kimi is."""
    server.replies.append(returning("tool", READ_NOTE))
    model = ChatDeepSeek(model="thinker", base_url=server.openai_url, api_key="test")
    agent = agent_on(model, DirectReturnMiddleware())
    asking = run(agent, "Go", THREAD)["messages"][1]

    with pytest.raises(openai.BadRequestError, match="must be passed back"):
        run(agent, "Thanks", THREAD)

    assert asking.additional_kwargs["reasoning_content"] == "Hm."
    assert reasoning_sent(server.requests[-1]) == [None, None]
