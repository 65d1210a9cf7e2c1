"""Conversations through the real OpenAI and Anthropic clients."""

from typing import Literal

import anthropic
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy
from langchain.tools import ToolRuntime, tool
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.callbacks import get_usage_metadata_callback
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from ddr_middleware import DirectReturnMiddleware, ModelJudge
from tests.support.providers import HttpError, Reply, call

from .common import (
    CLIENTS,
    REPORT,
    THREAD,
    StrictTools,
    assert_append_only,
    book,
    copies_of_the_report,
    direct_answers,
    every_way_to_chat,
    read,
    returning,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

READ_REPORT = call("read", path="report.txt")
READ_NOTE = call("read", path="note.txt")


def build(model, *middleware, checkpointer=None):
    return create_agent(
        model,
        [read, book],
        system_prompt="Be brief.",
        middleware=middleware,
        checkpointer=checkpointer or InMemorySaver(),
    )


@pytest.mark.parametrize(("history", "copies"), [("keep", 2), ("once", 1), ("omit", 0)])
def test_a_conversation_of_several_turns(server, model, chat, trigger, history, copies):
    agent = build(model, DirectReturnMiddleware(trigger=trigger, history=history))
    booking = returning(trigger, call("book", train="9:40"), reply="Booked: {{1.id}}.")
    turns = [
        ("Show report.txt", [returning(trigger, READ_REPORT)], REPORT),
        ("Summarise note.txt", [[READ_NOTE], "Milk."], "Milk."),
        ("Book the 9:40", [booking], "Booked: K7Q2."),
        ("Show x", [returning(trigger, call("read", path="x")), "Which file?"], "Which file?"),
        ("Twice", [returning(trigger, READ_NOTE, READ_NOTE)], "Buy milk.\n\nBuy milk."),
        ("Thanks", ["Welcome."], "Welcome."),
    ]

    for question, replies, answer in turns:
        server.replies += replies
        assert chat(agent, question) == answer
        assert not server.replies

    assert len(server.requests) == 8
    assert_append_only(server.requests)
    assert copies_of_the_report(server.requests[-1]) == copies
    assert direct_answers(agent.get_state(THREAD).values)[0] == REPORT
    assert not any("parallel_tool_calls" in request.body for request in server.requests)


@every_way_to_chat
def test_every_way_to_run_shows_the_answer_once(server, model, chat, trigger):
    server.replies += [returning(trigger, READ_REPORT), "Welcome."]
    agent = build(model, DirectReturnMiddleware(trigger=trigger))

    assert [chat(agent, text) for text in ("Show report.txt", "Thanks")] == [REPORT, "Welcome."]
    assert copies_of_the_report(server.requests[-1]) == 1


@pytest.mark.parametrize(("history", "copies"), [("keep", 2), ("once", 1), ("omit", 1)])
def test_a_signal_that_comes_alone(server, model, chat, history, copies):
    server.replies += [[READ_REPORT], [call("return_direct")], "Welcome."]
    agent = build(model, DirectReturnMiddleware(history=history))

    assert chat(agent, "Show report.txt") == REPORT
    assert chat(agent, "Thanks") == "Welcome."
    assert_append_only(server.requests)
    assert copies_of_the_report(server.requests[-1]) == copies


def test_a_signal_alone_in_a_later_turn_changes_no_earlier_message(server, model, chat):
    server.replies += [returning("tool", READ_REPORT), [call("return_direct")], "Above.", "Bye."]
    agent = build(model, DirectReturnMiddleware(history="omit"))

    assert [chat(agent, text) for text in ("Show", "Again", "Bye")] == [REPORT, "Above.", "Bye."]
    assert_append_only(server.requests)


def test_text_beside_the_calls_is_not_part_of_the_answer(server, model, run, trigger):
    server.replies += [Reply("One moment.", returning(trigger, READ_NOTE)), "Welcome."]
    agent = build(model, DirectReturnMiddleware(trigger=trigger))

    assert direct_answers(run(agent, "Show note.txt", THREAD)) == ["Buy milk."]
    assert run(agent, "Thanks", THREAD)["messages"][-1].text == "Welcome."


@pytest.mark.parametrize("no_reply", ["", None])
def test_strict_tools_make_the_model_fill_every_parameter(server, model, chat, trigger, no_reply):
    def reading(direct):
        if trigger == "tool":
            return [READ_NOTE, call("return_direct", reply=no_reply)] if direct else [READ_NOTE]
        return [call("read", path="note.txt", return_direct=direct, return_direct_reply=no_reply)]

    server.replies += [reading(direct=True), reading(direct=False), "Milk."]
    agent = build(model, StrictTools(), DirectReturnMiddleware(trigger=trigger))

    assert chat(agent, "Show note.txt") == "Buy milk."
    assert chat(agent, "Summarise note.txt") == "Milk."
    assert all(each.get("function", each)["strict"] for each in server.requests[0].body["tools"])


def test_a_signal_with_an_empty_string_for_arguments(server, chat):
    server.replies += [[READ_NOTE, {"name": "return_direct", "args": ""}], "Welcome."]
    agent = build(CLIENTS["chat"](server), DirectReturnMiddleware())

    assert chat(agent, "Show note.txt") == "Buy milk."
    assert chat(agent, "Thanks") == "Welcome."


@every_way_to_chat
def test_a_reply_cut_short_by_the_output_limit_goes_to_the_model(server, model, chat, trigger):
    calls = returning(trigger, call("book", train="9:40"), reply="Booked, but you must")
    server.replies += [Reply(calls=calls, cut_short=True), "Booked. Pay by noon."]

    agent = build(model, DirectReturnMiddleware(trigger=trigger))

    assert chat(agent, "Book the 9:40") == "Booked. Pay by noon."


class Seat(BaseModel):
    """A place on the train."""

    title: str = Field(description="The passenger's title.")
    deck: Literal["upper", "lower"] | None = None


@tool(extras={"cache_control": {"type": "ephemeral"}})
def reserve(seats: list[Seat], runtime: ToolRuntime, title: str = "Trip") -> str:
    """Reserve seats."""
    return f"{title}: {seats[0].deck} deck"


@pytest.mark.parametrize("middleware", [[], [StrictTools()]], ids=["lax", "strict"])
def test_the_argument_trigger_changes_nothing_else_in_a_definition(server, model, run, middleware):
    reserving = call("reserve", seats=[{"title": "Dr", "deck": "upper"}], title="Visit")
    server.replies += ["Hello.", returning("argument", reserving)]
    widening = [*middleware, DirectReturnMiddleware(trigger="argument")]

    run(create_agent(model, [reserve], middleware=middleware))
    state = run(create_agent(model, [reserve], middleware=widening))

    bare, widened = server.requests
    schema = widened.tools["reserve"]
    for name in ("return_direct", "return_direct_reply"):
        del schema["properties"][name]
        schema["required"] = [other for other in schema["required"] if other != name]
    assert widened.body["tools"] == bare.body["tools"]
    assert direct_answers(state) == ["Visit: upper deck"]


@pytest.mark.parametrize(
    ("client", "definition"),
    [
        ("responses", {"type": "web_search"}),
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}),
    ],
)
def test_a_providers_own_tool_is_sent_unchanged(server, run, trigger, client, definition):
    server.replies.append(returning(trigger, READ_NOTE))
    middleware = [DirectReturnMiddleware(trigger=trigger)]

    state = run(create_agent(CLIENTS[client](server), [read, definition], middleware=middleware))

    assert definition in server.requests[0].body["tools"]
    assert direct_answers(state) == ["Buy milk."]


def test_native_structured_output_is_not_offered_a_direct_return(server, model, run, trigger):
    server.replies += [[READ_NOTE], '{"title": "Dr", "deck": null}']
    middleware = [DirectReturnMiddleware(trigger=trigger, decide=lambda _: True)]
    agent = create_agent(
        model, [read], middleware=middleware, response_format=ProviderStrategy(Seat)
    )

    assert run(agent)["structured_response"] == Seat(title="Dr")
    assert "return_direct" not in str(server.requests[0].body)


def test_stored_responses_get_the_results_and_the_answer_on_the_next_turn(server, chat):
    server.replies += [returning("tool", READ_NOTE), "Welcome."]
    agent = build(CLIENTS["stored-responses"](server), DirectReturnMiddleware())

    chat(agent, "Show note.txt")
    chat(agent, "Thanks")

    body = server.requests[-1].body
    assert body["previous_response_id"].startswith("resp_")
    sent = [item.get("role", item["type"]) for item in body["input"]]
    assert sent[-4:] == ["function_call_output", "function_call_output", "assistant", "user"]


def test_usage_is_that_of_the_one_real_call(server, model, chat):
    server.replies.append(returning("tool", READ_REPORT))

    with get_usage_metadata_callback() as callback:
        chat(build(model, DirectReturnMiddleware()), "Show report.txt")

    [request], [usage] = server.requests, callback.usage_metadata.values()
    assert (usage["input_tokens"], usage["output_tokens"]) == request.reply.usage[:2]


def test_markers_are_never_sent(server, model, run):
    server.replies += [returning("tool", READ_NOTE), "Milk.", returning("tool", READ_NOTE), "Bye."]
    saver = InMemorySaver()
    shadow = build(model, DirectReturnMiddleware(shadow=True), checkpointer=saver)
    live = build(model, DirectReturnMiddleware(), checkpointer=saver)

    assert "direct_return_shadow" in run(shadow, "Show", THREAD)["messages"][-1].response_metadata
    assert direct_answers(run(live, "Again", THREAD)) == ["Buy milk."]
    run(live, "Bye", THREAD)

    assert_append_only(server.requests)
    assert "direct_return" not in str(server.requests[-1].body)


@every_way_to_chat
def test_a_judges_tokens_stay_out_of_the_stream(server, model, chat):
    server.replies += [[READ_NOTE], "yes"]
    agent = build(model, DirectReturnMiddleware(trigger=None, decide=ModelJudge(model)))

    assert chat(agent, "Show note.txt") == "Buy milk."
    assert len(server.requests) == 2


def test_a_retried_request_is_sent_the_same_way(server, chat, trigger):
    server.replies += [returning(trigger, READ_REPORT), HttpError(503), "Welcome."]
    retry = ModelRetryMiddleware(initial_delay=0)
    agent = build(
        CLIENTS["chat"](server, max_retries=0), retry, DirectReturnMiddleware(trigger=trigger)
    )

    chat(agent, "Show report.txt")

    assert chat(agent, "Thanks") == "Welcome."
    assert server.requests[1].body == server.requests[2].body


def test_a_summariser_reads_what_omit_hides_from_the_model(server, run):
    server.replies += [returning("tool", READ_REPORT), "A summary.", "Welcome."]
    model = CLIENTS["chat"](server)
    summariser = SummarizationMiddleware(model, trigger=("messages", 6), keep=("messages", 1))
    agent = build(model, summariser, DirectReturnMiddleware(history="omit"))

    run(agent, "Show report.txt", THREAD)
    run(agent, "Thanks", THREAD)

    seen = ["Quarterly report" in str(request.messages) for request in server.requests]
    assert seen == [False, True, False]


def test_anthropic_prompt_caching(server, chat, trigger):
    server.replies += [returning(trigger, READ_REPORT), "Welcome.", "Bye."]
    middleware = AnthropicPromptCachingMiddleware(), DirectReturnMiddleware(trigger=trigger)
    agent = build(CLIENTS["anthropic"](server), *middleware)

    assert [chat(agent, text) for text in ("Show", "Thanks", "Bye")] == [REPORT, "Welcome.", "Bye."]
    assert_append_only(server.requests)
    assert any("cache_control" in each for each in server.requests[0].body["tools"])


@pytest.mark.parametrize("change", [{"history": "keep"}, {"reply": False}, {"trigger": None}])
def test_on_claude_a_running_thread_must_keep_its_options(server, run, change):
    server.replies += [returning("tool", READ_REPORT), "Welcome."]
    model, saver = CLIENTS["anthropic"](server), InMemorySaver()
    for question in ("Show report.txt", "Thanks"):
        run(build(model, DirectReturnMiddleware(), checkpointer=saver), question, THREAD)

    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        run(build(model, DirectReturnMiddleware(**change), checkpointer=saver), "Bye", THREAD)
