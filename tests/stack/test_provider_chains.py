"""Chains through the real OpenAI and Anthropic clients."""

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from tests.support.agents import steps_made, why_declined
from tests.support.providers import Reply, call

from .common import (
    CLIENTS,
    COUNT_REPORT,
    COUNTED,
    IMAGE,
    REPORT,
    THREAD,
    StrictTools,
    agent_on,
    assert_append_only,
    calls_sent,
    copies_of_the_report,
    every_way_to_chat,
    steps,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

READ_NOTE = call("read", path="note.txt")
BOOK = call("book", train="9:40")
STOPPED = steps(call("read", path="x"), BOOK, reply="Booked.")


def chaining(model, *middleware, checkpointer=None, **options):
    ours = DirectReturnMiddleware(chain=True, **options)
    return agent_on(model, *middleware, ours, checkpointer=checkpointer)


@pytest.mark.parametrize(("history", "copies"), [("once", 1), ("omit", 0)])
def test_finished_stopped_and_bad_chains_in_one_thread(server, model, chat, history, copies):
    agent = chaining(model, history=history)
    turns = [
        ([COUNT_REPORT], COUNTED),
        ([steps(READ_NOTE, BOOK), "Both done."], "Both done."),
        ([STOPPED, "Which file?"], "Which file?"),
        ([steps(call("fly")), steps(BOOK, reply="Booked: {{1.id}}.")], "Booked: K7Q2."),
        (["Welcome."], "Welcome."),
    ]

    for replies, answer in turns:
        server.replies += replies
        assert chat(agent, "Go") == answer
        assert not server.replies

    both, stopped, bad = (server.requests[n].messages[-1].text for n in (2, 4, 6))
    assert both.startswith("Step 1, read:\nBuy milk.\n\nStep 2, book:\n")
    assert "Not run: step 2 (book), step 3 (return_direct)." in stopped
    assert "Step 1 names 'fly'" in bad
    assert calls_sent(server.requests[-1]) == 5 * ["run_steps"]
    assert copies_of_the_report(server.requests[-1]) == copies
    assert_append_only(server.requests)


@every_way_to_chat
def test_every_way_to_run_shows_a_chains_answer_once(server, model, chat):
    server.replies += [COUNT_REPORT, STOPPED, "Which file?", "Welcome."]
    agent = chaining(model)

    assert [chat(agent, "Go") for _ in range(3)] == [COUNTED, "Which file?", "Welcome."]
    assert_append_only(server.requests)


def test_calls_beside_a_chain(server, model, chat):
    beside = [READ_NOTE, *steps(BOOK), call("return_direct", reply="Booked.")]
    server.replies += [beside, "Welcome."]
    agent = chaining(model)

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Booked.", "Welcome."]
    assert calls_sent(server.requests[-1]) == ["read", "run_steps", "return_direct"]


def test_a_chain_under_strict_tools(server, model, chat):
    server.replies += [COUNT_REPORT, "Welcome."]
    agent = chaining(model, StrictTools())

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == [COUNTED, "Welcome."]
    assert all(each.get("function", each)["strict"] for each in server.requests[0].body["tools"])
    step = server.requests[0].tools["run_steps"]["properties"]["steps"]["items"]
    assert (step["additionalProperties"], step["required"]) == (False, ["tool", "args"])


def test_an_image_reaches_the_model_as_it_would_from_an_ordinary_call(server, model, chat):
    server.replies += [[call("chart")], "Up.", steps(READ_NOTE, call("chart"), BOOK), "Up.", "Bye."]
    chat(agent_on(model), "Go")
    agent = chaining(model)

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == ["Up.", "Bye."]

    ordinary, chained = (list(blocks_with_the_image(server.requests[n].body)) for n in (1, 3))
    assert len(ordinary) == 1
    assert chained == ordinary
    assert_append_only(server.requests[2:])


def blocks_with_the_image(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if any(isinstance(item, str) and IMAGE in item for item in inner):
        yield value
    for item in inner:
        yield from blocks_with_the_image(item)


def test_a_chain_cut_short_by_the_output_limit_runs_nothing(server, model, chat):
    server.replies += [Reply(calls=steps(BOOK, reply="Booked."), cut_short=True), "Once more?"]
    agent = chaining(model)

    assert chat(agent, "Go") == "Once more?"
    state = agent.get_state(THREAD).values
    assert (steps_made(state), why_declined(state)) == ([], "invalid_call")


def test_a_user_who_writes_during_a_review_leaves_a_valid_history(server, model, chat):
    server.replies += [steps(READ_NOTE, BOOK, READ_NOTE), "Dropped.", "Welcome."]
    agent = chaining(model, HumanInTheLoopMiddleware({"book": True}))
    chat(agent, "Go")

    assert [chat(agent, "Never mind"), chat(agent, "Thanks")] == ["Dropped.", "Welcome."]
    assert "Not run: step 3 (read)." in server.requests[1].messages[-2].text
    assert_append_only(server.requests)


def test_stored_responses_get_one_result_for_the_chain(server, chat):
    server.replies += [COUNT_REPORT, "Welcome."]
    agent = chaining(CLIENTS["stored-responses"](server))

    assert [chat(agent, "Go"), chat(agent, "Thanks")] == [COUNTED, "Welcome."]

    body = server.requests[-1].body
    assert body["previous_response_id"].startswith("resp_")
    sent = [item.get("role", item["type"]) for item in body["input"]]
    assert sent == ["function_call_output", "assistant", "user"]


def test_a_chain_with_anthropic_prompt_caching(server, chat):
    server.replies += [COUNT_REPORT, STOPPED, "Which file?", "Welcome."]
    agent = chaining(CLIENTS["anthropic"](server), AnthropicPromptCachingMiddleware())

    assert [chat(agent, "Go") for _ in range(3)] == [COUNTED, "Which file?", "Welcome."]
    assert_append_only(server.requests)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_thread_with_chains_continues_without_the_middleware(server, chat, client):
    server.replies += [STOPPED, "Which file?", COUNT_REPORT, "Welcome."]
    model, saver = CLIENTS[client](server), InMemorySaver()
    if client == "anthropic":  # With thinking, Claude refuses any change to a thread's tools.
        model = ChatAnthropic(model="test", base_url=server.url, api_key="test")
    for _ in range(2):
        chat(chaining(model, checkpointer=saver), "Go")

    assert chat(agent_on(model, checkpointer=saver), "Thanks") == "Welcome."

    last = server.requests[-1]
    assert "run_steps" not in last.tools
    assert [made["args"] for made in last.messages[-4].calls] == [{"text": REPORT}]
