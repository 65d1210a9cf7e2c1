"""The `direct_return` event in traces that the real clients upload."""

import json

import pytest
from langchain_core.tracers import LangChainTracer
from langsmith import Client, tracing_context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from ddr_middleware import DirectReturnMiddleware
from tests.support.providers import call

from .collector import collecting
from .common import CLIENTS, COUNT_REPORT, THREAD, agent_on, returning

OUTCOMES = [
    ("step", "read", None),
    ("step", "count", None),
    ("returned", None, None),
    ("declined", "read", "failed"),
]


@pytest.fixture
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture(params=["context", "callback"])
def trace(request, server, run):
    """Play a chain and then a declined return, traced by the given client."""

    def trace(client):
        server.replies += [COUNT_REPORT, returning("tool", call("read", path="x")), "Which file?"]
        agent = agent_on(CLIENTS["chat"](server), DirectReturnMiddleware(chain=True))
        for _ in range(2):
            if request.param == "callback":
                run(agent, "Go", THREAD | {"callbacks": [LangChainTracer(client=client)]})
            else:
                with tracing_context(enabled=True, client=client):
                    run(agent, "Go", THREAD)
        client.flush()
        client.cleanup()

    return trace


def summary(events):
    return [(event["outcome"], event["tool"], event["reason"]) for event in events]


def test_each_event_reaches_langsmith_once(server, collector, trace):
    trace(Client(api_url=collector.url, api_key="test"))

    events = [e for key, part in collector.parts.items() if key[-1] == "events" for e in part]
    ours = sorted((e for e in events if e["name"] == "direct_return"), key=lambda e: e["time"])
    assert summary(event["kwargs"] for event in ours) == OUTCOMES
    # Steps and answers are no model calls and a check is one, so a trace's count stays true.
    runs = [part["run_type"] for key, part in collector.parts.items() if len(key) == 1]
    assert (runs.count("llm"), len(server.requests), len(server.checks)) == (4, 3, 1)


def test_each_event_reaches_opentelemetry_once(collector, trace):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{collector.url}/v1/traces")))

    trace(
        Client(
            api_url=collector.url,
            api_key="test",
            tracing_mode="otel",
            otel_tracer_provider=provider,
        )
    )
    provider.shutdown()

    spans = sorted(collector.spans, key=lambda span: span.start_time_unix_nano)
    ours = [a for s in spans for a in s.attributes if a.key == "langsmith.metadata.direct_return"]
    assert summary(json.loads(attribute.value.string_value) for attribute in ours) == OUTCOMES
