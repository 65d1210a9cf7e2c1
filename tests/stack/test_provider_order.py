"""Wherever we are listed, the provider gets the same bytes, and tracers the same model runs."""

import json
import re

import deepagents.graph
import pytest
from langchain.agents.middleware import (
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
)
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from tests.support.providers import HttpError, call

from .common import (
    CLIENTS,
    COUNT_REPORT,
    COUNTED,
    REPORT,
    THREAD,
    StrictTools,
    agent_on,
    book,
    count,
    direct_answers,
    read,
    returning,
)

RANDOM_ID = re.compile(rb"(?<=_)[0-9a-f]{32}\b")
DOWN = HttpError(503)


class ModelRuns(BaseCallbackHandler):
    def __init__(self):
        self.runs = []

    def on_chat_model_start(self, serialized, messages, *, run_id, **details):
        self.runs.append(run_id)


def script(trigger, outage=()):
    """Five turns: a shown result, a checked reply, a chain, a failure, and the model's own."""
    asking = [
        returning(trigger, call("read", path="report.txt")),
        returning(trigger, call("book", train="9:40"), reply="Booked: {{1.id}}."),
        COUNT_REPORT,
        returning(trigger, call("read", path="x")),
    ]
    shown, checked, chain, failing = (
        [made | {"id": f"call{turn}{n}"} for n, made in enumerate(calls)]
        for turn, calls in enumerate(asking)
    )
    return [shown, *outage, checked, chain, failing, *outage, "Which file?", "Welcome."]


@pytest.fixture
def play(server, run):
    """Hold the conversation, and return the bytes of the model's requests and of its checks."""

    def play(agent, replies):
        server.requests.clear()
        server.checks.clear()
        server.replies += replies
        tracer = ModelRuns()
        for _ in range(5):
            state = run(agent, "Go", THREAD | {"callbacks": [tracer]})

        assert direct_answers(state) == [REPORT, "Booked: K7Q2.", COUNTED]
        assert state["messages"][-1].text == "Welcome."
        sent = [*server.requests, *server.checks]
        assert server.checks
        assert len(tracer.runs) == len(sent)
        return [RANDOM_ID.sub(b"", request.raw) for request in sent]

    return play


@pytest.fixture
def compare(server, play, trigger):
    def compare(model, other, replies):
        def sent(order):
            middleware = [DirectReturnMiddleware(trigger=trigger, chain=True), other][::order]
            return play(agent_on(model, *middleware, system_prompt="Be brief."), replies)

        assert sent(1) == sent(-1)

    return compare


@pytest.fixture(params=["chat", "responses", "anthropic"])
def model(request, server):
    return CLIENTS[request.param](server, max_retries=0)


@pytest.mark.parametrize("model", ["anthropic"], indirect=True)
def test_prompt_caching(server, compare, model, trigger):
    compare(model, AnthropicPromptCachingMiddleware(), script(trigger))

    assert all(b"cache_control" in request.raw for request in server.requests)


def test_a_models_settings(server, compare, model, trigger):
    compare(model, StrictTools(), script(trigger))

    assert all(b'"strict":true' in request.raw for request in server.requests)


def test_retries(server, compare, model, trigger):
    compare(model, ModelRetryMiddleware(initial_delay=0), script(trigger, [DOWN]))

    assert [request.error for request in server.requests].count(DOWN) == 2


def test_a_fallback(server, compare, model, trigger):
    spare = model.model_copy(
        update={"model_name" if hasattr(model, "model_name") else "model": "spare"}
    )

    compare(model, ModelFallbackMiddleware(spare), script(trigger, [DOWN]))

    assert [request.body["model"] for request in server.requests].count("spare") == 2


@pytest.mark.parametrize("model", ["chat", "responses"], indirect=True)
def test_a_tool_selector_that_asks_the_agents_model(server, play, model, trigger):
    def sent(order):
        replies = iter(script(trigger))

        def answer(request):
            is_selection = b"ToolSelectionResponse" in request.raw
            return (
                json.dumps({"tools": ["read", "book", "count"]}) if is_selection else next(replies)
            )

        server.replies.clear()
        ours = DirectReturnMiddleware(trigger=trigger, chain=True)
        return play(agent_on(model, *[ours, LLMToolSelectorMiddleware()][::order]), 50 * [answer])

    assert sent(1) == sent(-1)
    offers = [request.tools for request in server.requests if request.tools]
    assert [("run_steps" in tools, "chart" in tools) for tools in offers] == 6 * [(True, False)]


def test_inside_deepagents(server, play, model, trigger, monkeypatch):
    """deepagents lists middleware of its own after the developer's."""
    create_agent = deepagents.graph.create_agent

    def sent(*, is_last):
        ours = DirectReturnMiddleware(trigger=trigger, chain=True)

        def create(*args, middleware, **options):
            assert middleware[-1] is not ours
            if is_last:
                middleware = sorted(middleware, key=lambda each: each is ours)
            return create_agent(*args, middleware=middleware, **options)

        monkeypatch.setattr(deepagents.graph, "create_agent", create)
        agent = deepagents.create_deep_agent(
            model, [read, book, count], middleware=[ours], checkpointer=InMemorySaver()
        )
        return play(agent, script(trigger))

    assert sent(is_last=False) == sent(is_last=True)
