import asyncio
import os

import pytest
from langchain_core.messages import AIMessageChunk
from langgraph.checkpoint.postgres import PostgresSaver

from tests.support.providers import ModelServer

from .common import CLIENTS, THREAD, ask
from .postgres import cluster

INHERITED = {"HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "PYTEST_CURRENT_TEST", "TMPDIR"}
OFFLINE = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "NO_GCE_CHECK": "true",
}


@pytest.fixture(scope="session", autouse=True)
def _offline():
    """Hide the user's keys, proxies and database settings from the tests and their processes.

    LangGraph's server, for one, reports its usage whenever it finds a LangSmith key.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - INHERITED:
            patch.delenv(name)
        for name, value in OFFLINE.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def shared_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    """The model server with an empty script, and a checker that confirms every result.

    One address lets clients reuse their pools.
    """
    shared_server.requests.clear()
    shared_server.replies.clear()
    shared_server.checks.clear()
    shared_server.verdicts = {"*": "done"}
    return shared_server


@pytest.fixture(params=["tool", "argument"])
def trigger(request):
    return request.param


@pytest.fixture(params=CLIENTS)
def model(request, server):
    return CLIENTS[request.param](server)


@pytest.fixture(params=["invoke", "astream"])
def chat(request):
    """Ask a question and return the text that a chat UI would show."""

    async def astream(agent, given):
        return [item async for item in agent.astream(given, THREAD, stream_mode="messages")]

    async def events(agent, given):
        return [event async for event in agent.astream_events(given, THREAD, version="v2")]

    def chat(agent, question):
        given = ask(question)
        match request.param:
            case "invoke":
                return agent.invoke(given, THREAD)["messages"][-1].text
            case "ainvoke":
                return asyncio.run(agent.ainvoke(given, THREAD))["messages"][-1].text
            case "events-v2":
                seen = asyncio.run(events(agent, given))
                tokens = [event for event in seen if event["event"] == "on_chat_model_stream"]
                return "".join(event["data"]["chunk"].text for event in tokens)
            case "events-v3":
                stream = agent.stream_events(given, THREAD, version="v3")
                return "".join(text for message in stream.messages for text in message.text)
            case "stream":
                items = agent.stream(given, THREAD, stream_mode="messages")
            case "astream":
                items = asyncio.run(astream(agent, given))
        shown = [message for message, _ in items if message.type != "tool"]
        assert all(isinstance(message, AIMessageChunk) for message in shown)
        return "".join(message.text for message in shown)

    return chat


@pytest.fixture(scope="session")
def database():
    with cluster() as database:
        with PostgresSaver.from_conn_string(database) as saver:
            saver.setup()
        yield database
