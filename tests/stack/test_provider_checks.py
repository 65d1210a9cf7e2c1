"""A check's request through each real client: what it carries, and what its failure costs."""

import threading
from itertools import count

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import get_usage_metadata_callback

from ddr_middleware import DirectReturnMiddleware, ModelJudge
from tests.support.agents import steps_made, why_declined
from tests.support.providers import HttpError, Reply, answer_to, call, entries_of

from .common import (
    ALL_CLIENTS,
    CLIENTS,
    OTHER_CLIENTS,
    THREAD,
    agent_on,
    direct_answers,
    every_way_to_chat,
    read,
    returning,
    steps,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*v3.* is deprecated")

BOOK = call("book", train="9:40")
BOOKING = returning("tool", BOOK, reply="Booked.")
OWN_WORDS = "The model's own words."
NO_RETRIES = {"gemini": {}, "interactions": {}, "ollama": {}, "mistral": {"max_retries": 1}}
AGENTS_KEYS = {
    *("tools", "toolConfig", "tool_choice", "parallel_tool_calls", "mcp_servers"),
    *("conversation", "previous_response_id", "previous_interaction_id"),
}


@pytest.fixture(params=ALL_CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def model(server, client):
    return ALL_CLIENTS[client](server, **NO_RETRIES.get(client, {"max_retries": 0}))


def done(request):
    return answer_to(request, {"*": "done"})


def tools_in(check):
    return [entry["tool"] for entry in entries_of(check)]


def assert_stands_alone(check):
    assert check.error is None
    assert not {key for key in AGENTS_KEYS if check.body.get(key)}
    assert [message.role for message in check.messages if message.role != "system"] == ["user"]


def test_a_check_holds_no_tool_and_no_conversation(server, model, run):
    server.replies += ["Hello.", BOOKING, returning("tool", call("count", text="a"), reply="One.")]
    server.replies.append("Welcome.")
    agent = agent_on(model, DirectReturnMiddleware(), system_prompt="Serve Zanzibar.")

    for question in ("I am Quentin", "Book the 9:40", "Count it", "Thanks"):
        state = run(agent, question, THREAD)

    assert direct_answers(state) == ["Booked.", "One."]
    assert list(map(tools_in, server.checks)) == [["reserve", "book", "pay"], ["count"]]
    for check in server.checks:
        assert_stands_alone(check)
        assert not any(word in check.raw for word in (b"Quentin", b"Zanzibar", b"return_direct"))
    # These are the messages as the provider has them, those of its own thread included.
    assert "verdict" not in str(server.requests[-1].messages)
    assert "Quentin" in str(server.requests[-1].messages)


def test_a_no_goes_to_the_model(server, model, run):
    server.replies += [BOOKING, OWN_WORDS]
    server.verdicts = {"book": "no"}

    state = run(agent_on(model, DirectReturnMiddleware()), "Book the 9:40", THREAD)

    assert (state["messages"][-1].text, why_declined(state)) == (OWN_WORDS, "failed")
    assert "verdict" not in str(server.requests[-1].messages)


def test_a_check_in_mid_chain(server, model, run):
    server.replies.append(steps(BOOK, call("book", train="{{1.id}}"), reply="Booked both."))

    state = run(agent_on(model, DirectReturnMiddleware(chain=True)), "Book two", THREAD)

    assert (len(steps_made(state)), direct_answers(state)) == (2, ["Booked both."])
    assert entries_of(server.checks[0])[1]["next"].startswith("book(")
    for check in server.checks:
        assert_stands_alone(check)


@pytest.mark.parametrize("client", CLIENTS | OTHER_CLIENTS)
@every_way_to_chat
def test_no_token_of_a_check_reaches_a_stream(server, client, chat, request):
    if (client, request.node.callspec.params["chat"]) == ("mistral", "events-v3"):
        pytest.skip("Under v3 the client loses the id of a call that comes in parts.")
    server.replies.append(returning("argument", BOOK, reply="Booked."))
    # Ollama always streams, and Bedrock only for models that it knows.
    options = {"ollama": {}, "bedrock": {"streaming": True, "disable_streaming": False}}
    model = ALL_CLIENTS[client](server, **options.get(client, {"streaming": True}))
    agent = agent_on(model, DirectReturnMiddleware(trigger="argument"))

    assert chat(agent, "Book the 9:40") == "Booked."
    assert [check.is_streamed for check in server.checks] == [True]


def test_a_checks_tokens_are_counted_and_stored(server, model, run):
    server.replies.append(BOOKING)

    with get_usage_metadata_callback() as callback:
        state = run(agent_on(model, DirectReturnMiddleware()), "Book the 9:40", THREAD)

    [own], [check] = (
        [each.reply.usage for each in sent] for sent in (server.requests, server.checks)
    )
    [counted] = callback.usage_metadata.values()
    stored = state["messages"][-1].response_metadata["direct_return_check"]["usage"]
    assert counted["input_tokens"] == own.input + check.input
    assert (stored["input_tokens"], stored["output_tokens"]) == check[:2]


FUNCTION = {"name": "marked", "description": "A tool.", "parameters": {"type": "object"}}
OPENAI_TOOL = {"type": "function", "function": FUNCTION}
CLAUDE_TOOL = {"name": "marked", "input_schema": {"type": "object"}}
MCP_SERVER = {"type": "url", "name": "marked", "url": "http://127.0.0.1/mcp"}
MARKED = read.model_copy(update={"name": "marked"})


def built(client, **options):
    return lambda server: ALL_CLIENTS[client](server, **options)


def bound(client, **settings):
    return lambda server: ALL_CLIENTS[client](server).bind(**settings)


def with_tools(client, **settings):
    return lambda server: ALL_CLIENTS[client](server).bind_tools([MARKED], **settings)


def in_a_thread(client, key, place):
    def make(server):
        server.replies.appendleft("Noted.")
        earlier = ALL_CLIENTS[client](server).invoke("I am marked").response_metadata
        setting = {key: earlier.get("interaction_id") or earlier["id"]}
        return (
            built(client, model_kwargs=setting) if place == "built" else bound(client, **setting)
        )(server)

    return make


def configurable(server, **options):
    address = {"base_url": server.openai_url, "api_key": "test"}
    return init_chat_model("openai:test", configurable_fields=["temperature"], **address, **options)


# Each of these models sends the word "marked" with a plain call, or joins a thread that has it.
SETTINGS = {
    **{f"{name} bind_tools": with_tools(name) for name in ALL_CLIENTS},
    **{
        f"{name} tool_choice": with_tools(name, tool_choice="marked")
        for name in ALL_CLIENTS
        if name != "ollama"  # It has none.
    },
    "chat parallel_tool_calls": with_tools("chat", parallel_tool_calls=True),
    "chat model_kwargs": built(
        "chat", model_kwargs={"tools": [OPENAI_TOOL], "tool_choice": "auto"}
    ),
    "chat extra_body": built("chat", extra_body={"tools": [OPENAI_TOOL]}),
    "chat bound extra_body": bound("chat", extra_body={"tools": [OPENAI_TOOL]}),
    "chat functions": bound("chat", functions=[FUNCTION], function_call={"name": "marked"}),
    "chat web search": built(
        "chat", model_kwargs={"web_search_options": {"user_location": "marked"}}
    ),
    "chat configurable": lambda server: configurable(server).bind_tools([MARKED]),
    "responses model_kwargs": built("responses", model_kwargs={"tools": [OPENAI_TOOL]}),
    "responses conversation": built("responses", model_kwargs={"conversation": "marked"}),
    "responses bound conversation": bound("responses", conversation="marked"),
    "responses extra_body": built("responses", extra_body={"conversation": "marked"}),
    "responses bound extra_body": bound("responses", extra_body={"conversation": "marked"}),
    "responses configurable": lambda server: configurable(
        server, use_responses_api=True, model_kwargs={"conversation": "marked"}
    ),
    "responses previous id": in_a_thread("responses", "previous_response_id", "built"),
    "responses bound previous id": in_a_thread("responses", "previous_response_id", "bound"),
    "anthropic model_kwargs": built("anthropic", model_kwargs={"tools": [CLAUDE_TOOL]}),
    "anthropic mcp_servers": built("anthropic", mcp_servers=[MCP_SERVER]),
    "anthropic bound mcp_servers": bound("anthropic", mcp_servers=[MCP_SERVER]),
    "anthropic container": built("anthropic", container="marked"),
    "gemini cached_content": built("gemini", cached_content="cachedContents/marked"),
    "interactions model_kwargs": built("interactions", model_kwargs={"tools": [MARKED]}),
    "interactions previous id": in_a_thread("interactions", "previous_interaction_id", "built"),
    "interactions bound previous id": in_a_thread(
        "interactions", "previous_interaction_id", "bound"
    ),
    "bedrock request fields": built(
        "bedrock", additional_model_request_fields={"tools": [CLAUDE_TOOL]}
    ),
    "bedrock bound request fields": bound(
        "bedrock", additional_model_request_fields={"tools": [CLAUDE_TOOL]}
    ),
    "mistral model_kwargs": built("mistral", model_kwargs={"tools": [OPENAI_TOOL]}),
}


def is_marked(request):
    return b"marked" in request.raw or "marked" in str(request.messages)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_models_own_tools_and_thread_stay_out_of_a_check(server, run, setting):
    server.replies += [BOOKING, "Hello."]
    model = SETTINGS[setting](server)

    state = run(agent_on(model, DirectReturnMiddleware()), "Book the 9:40", THREAD)
    model.invoke("Hi")

    assert is_marked(server.requests[-1])
    [check] = server.checks
    assert not is_marked(check)
    assert_stands_alone(check)
    assert direct_answers(state) == ["Booked."]


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda model: model,
        lambda model: model.with_retry(),
        lambda model: model.with_config(tags=["checker"]),
        lambda model: model.with_fallbacks([model]),
    ],
    ids=["bound", "with_retry", "with_config", "with_fallbacks"],
)
def test_a_checker_or_a_judge_of_ones_own_loses_its_tools_too(server, run, wrapped):
    server.replies += [BOOKING, "yes"]
    other = wrapped(with_tools("anthropic")(server))
    ours = DirectReturnMiddleware(checker=other, decide=ModelJudge(other))

    state = run(agent_on(ALL_CLIENTS["chat"](server), ours), "Book the 9:40", THREAD)

    assert direct_answers(state) == ["Booked."]
    sent = [server.requests[1], *server.checks]
    assert [(each.api, each.tools) for each in sent] == 2 * [("anthropic", {})]


@pytest.mark.parametrize(("provider", "api"), [("openai", "chat"), ("anthropic", "anthropic")])
def test_a_checker_by_name(server, run, monkeypatch, provider, api):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    server.replies.append(BOOKING)
    ours = DirectReturnMiddleware(checker=f"{provider}:small")

    state = run(agent_on(ALL_CLIENTS["ollama"](server), ours), "Book the 9:40", THREAD)

    assert direct_answers(state) == ["Booked."]
    assert [(check.api, check.body["model"]) for check in server.checks] == [(api, "small")]
    assert state["messages"][-1].response_metadata["direct_return_check"]["model"] == "small"


def assert_costs_one_model_call(server, run, agent):
    server.replies += [BOOKING, OWN_WORDS]

    state = run(agent, "Book the 9:40", THREAD)

    assert (state["messages"][-1].text, why_declined(state)) == (OWN_WORDS, "unchecked")
    assert (len(server.requests), len(server.checks)) == (2, 1)


NO_VERDICT = {
    "refusal in words": "I cannot help with that.",
    "http error": HttpError(400),
    "half an answer": lambda check: Reply(done(check)[:60], cut_short=True),
    # These two would parse. Only the provider's reason for stopping tells them apart.
    "stopped by the provider": lambda check: Reply(done(check), refused=True),
    "cut short": lambda check: Reply(done(check), cut_short=True),
}


@pytest.mark.parametrize(
    ("client", "failure"),
    [
        (client, failure)
        for client in ALL_CLIENTS
        for failure in NO_VERDICT
        if (client, failure) != ("ollama", "stopped by the provider")  # It has no filter.
    ],
)
def test_a_check_with_no_verdict_costs_one_model_call(server, model, run, failure):
    server.verdicts = NO_VERDICT[failure]

    assert_costs_one_model_call(server, run, agent_on(model, DirectReturnMiddleware()))


def test_a_check_has_its_models_timeout(server, client, model, run):
    is_over = threading.Event()
    server.verdicts = lambda check: done(check) if not is_over.wait(60) else HttpError(400)
    timeout = {"client_kwargs": {"timeout": 1}} if client == "ollama" else {"timeout": 1}
    checker = ALL_CLIENTS[client](server, **timeout, **NO_RETRIES.get(client, {"max_retries": 0}))

    try:
        assert_costs_one_model_call(
            server, run, agent_on(model, DirectReturnMiddleware(checker=checker))
        )
    finally:
        is_over.set()


@pytest.mark.parametrize("client", ["chat", "anthropic"])
def test_a_check_has_its_models_retries(server, client, run):
    tries, busy = count(), HttpError(503, headers={"retry-after-ms": 1})
    server.replies.append(BOOKING)
    server.verdicts = lambda check: done(check) if next(tries) else busy
    agent = agent_on(ALL_CLIENTS[client](server), DirectReturnMiddleware())

    assert direct_answers(run(agent, "Book the 9:40", THREAD)) == ["Booked."]
    assert len(server.checks) == 2


def test_a_failed_check_does_not_put_off_the_next(server, run):
    server.verdicts = HttpError(400)
    agent = agent_on(ALL_CLIENTS["chat"](server), DirectReturnMiddleware())
    assert_costs_one_model_call(server, run, agent)
    server.verdicts = {"book": "done"}
    server.replies.append(BOOKING)

    assert direct_answers(run(agent, "Again", THREAD)) == ["Booked."]
    assert tools_in(server.checks[-1]) == ["reserve", "book", "pay"]
