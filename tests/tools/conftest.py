import asyncio
import os

import httpx2
import pytest

from ddr_middleware.tools._http import client
from tests.support.services.server import Server


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """Keep a developer's own key and proxy away from the loopback servers."""
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF", lambda state: 0.001)


@pytest.fixture
def serve():
    """Start a loopback server for an app. It stops when the test ends."""
    servers = []

    def serve(app=None, **options):
        servers.append(Server(app, **options))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()


@pytest.fixture(params=["sync", "async"])
def use(request):
    """Call a tool as an agent would, and return its `ToolMessage`."""

    def use(tool, **args):
        call = {"type": "tool_call", "id": "call_1", "name": tool.name, "args": args}
        return tool.invoke(call) if request.param == "sync" else asyncio.run(tool.ainvoke(call))

    return use


@pytest.fixture
def intercept(monkeypatch):
    """Answer every request with one JSON body and open no socket, to see the default URLs."""

    def intercept(body):
        requests = []

        async def handle(transport, request):
            requests.append(request)
            return httpx2.Response(200, json=body)

        monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", handle)
        return requests

    return intercept
