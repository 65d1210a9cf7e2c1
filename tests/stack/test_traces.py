"""What real tracers export of one thread must give the bill that the model's server sent."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogReader
from tests.stack import traced_agent
from tests.stack.common import CLIENTS
from tests.stack.traced_agent import REPLIES, json_server
from tests.support.providers import ModelServer, Reply, call

ROOT = Path(__file__).parents[2]
# A token costs 1 USD, and a cached one nothing.
PRICES = {"input_price": 1e6, "output_price": 1e6, "cache_price": 0}
BILL = sum(reply.usage.input + reply.usage.output for reply in REPLIES)
CACHED = sum(reply.usage.cached for reply in REPLIES)


def checked(records, *, shows_cache=True, conversations=1):
    report = audit(
        LogReader([str(records)]).read() if isinstance(records, Path) else records, **PRICES
    )
    assert (report.conversations, report.model_calls, report.final_calls) == (conversations, 4, 1)
    assert (report.rounds, report.parallel_rounds) == (2, 1)
    assert (report.requests.asked, report.requests.returned, report.requests.declined) == (1, 1, {})
    assert report.bill == pytest.approx(BILL)
    if shows_cache:
        assert report.cached.bill == pytest.approx(BILL - CACHED)
    return report


def trace(folder, *arguments):
    command = [sys.executable, "-m", traced_agent.__name__, str(folder), *arguments]
    subprocess.run(command, cwd=ROOT, check=True)


@pytest.mark.parametrize(
    "setup",
    [
        "chat genai-events",
        "chat genai-langchain genai-openai",
        "stored-responses genai-openai",
        "anthropic openllmetry",
        "anthropic openinference-langchain",
        "stored-responses openinference-openai",
        "chat openinference-langchain openinference-openai",
        "anthropic langfuse",
        "responses langfuse openinference-openai",
    ],
)
def test_opentelemetry(tmp_path, setup):
    trace(tmp_path, *setup.split())
    # This tracer drops `previous_response_id`, so nothing ties a turn to the answer before it.
    parts = 2 if setup == "stored-responses genai-openai" else 1
    for export in ("console.json", "otlp"):
        checked(tmp_path / export, shows_cache="genai-events" not in setup, conversations=parts)


def test_spans_without_content_say_what_to_turn_on(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "NO_CONTENT")
    trace(tmp_path, "chat", "genai-langchain")
    with pytest.raises(ValueError, match=r"4 model calls .* hold no messages: turn on"):
        checked(tmp_path / "otlp")


def runs_of(operations):
    runs = {}
    for operation in operations:
        runs.setdefault(operation["id"], {}).update((k, v) for k, v in operation.items() if v)
    return list(runs.values())


@pytest.mark.parametrize("client", CLIENTS)
def test_langsmith(server, client):
    server.replies.extend(REPLIES)
    operations = traced_agent.langsmith(server, client)
    runs = runs_of(operations)
    assert checked(operations) == checked(runs[::-1])
    checked([run for run in runs if run["run_type"] == "llm"])
    checked([run for run in runs if "parent_run_id" not in run])


def test_every_export_is_charged_a_check_once(monkeypatch):
    """In the model runs alone, the second turn's history has the first check's marker."""
    monkeypatch.setattr(traced_agent, "QUESTIONS", ["Book the 6607.", "Book the 9."])
    signal = call("return_direct", reply="Booked.")
    first, second = (Reply("", [call("book", train=n), signal]) for n in ("6607", "9"))
    with ModelServer([first, "Sorry.", second, "Sorry again."], verdicts={"*": "no"}) as server:
        runs = runs_of(traced_agent.langsmith(server, "chat"))
        assert len(server.checks) == 2
    models = [run for run in runs if run["run_type"] == "llm"]
    agents = [run for run in runs if "parent_run_id" not in run]
    whole, *parts = (audit(export, **PRICES) for export in (runs, models, agents))
    assert [(row.tool, row.checks) for row in whole.checks] == [("book", 2)]
    for part in parts:
        assert (part.conversations, part.checks, part.bill) == (1, whole.checks, whole.bill)


def run_example(heading, folder):
    page = (ROOT / "docs/traces.md").read_text(encoding="utf-8")
    code = re.search(rf"## {heading}\n\n```py\n(.*?)```", page, re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def test_the_manuals_export_from_langsmith(server, tmp_path, monkeypatch):
    server.replies.extend(REPLIES)
    runs = runs_of(traced_agent.langsmith(server, "chat"))
    for run in runs:
        run["run_type"] = run["run_type"].upper()
        run["parent_run_ids"] = [run["parent_run_id"]] if "parent_run_id" in run else []

    def answer(method, path, body):
        if path.endswith("/runs/query"):
            return {"items": [{k.lower(): r.get(k.lower()) for k in body["selects"]} for r in runs]}
        project = {"id": str(uuid.uuid4()), "tenant_id": str(uuid.uuid4())}
        return [project | {"reference_dataset_id": None}] if "/sessions" in path else {}

    with json_server(answer) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", "test")
        run_example("LangSmith", tmp_path)
    checked(tmp_path / "runs.jsonl")


def test_the_manuals_export_from_langfuse(tmp_path, monkeypatch):
    trace(tmp_path, "chat", "langfuse")
    [resource] = json.loads((tmp_path / "otlp/traces.json").read_text())["resourceSpans"]
    observations = []
    for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
        given = {a["key"]: a["value"].get("stringValue") for a in span["attributes"]}
        given = {key.removeprefix("langfuse.observation."): value for key, value in given.items()}
        observations.append(
            {
                "id": span["spanId"],
                "traceId": span["traceId"],
                "parentObservationId": span.get("parentSpanId"),
                "projectId": "test",
                "startTime": "2026-01-01T00:00:00Z",
                "type": given.get("type", "span").upper(),
                "input": given.get("input"),
                "output": given.get("output"),
                "usageDetails": json.loads(given.get("usage_details", "{}")),
            }
        )

    def answer(method, path, body):
        if "cursor=" in path:
            return {"data": observations[5:], "meta": {}}
        return {"data": observations[:5], "meta": {"cursor": "next"}}

    with json_server(answer) as url:
        for name, value in {"BASE_URL": url, "PUBLIC_KEY": "test", "SECRET_KEY": "test"}.items():
            monkeypatch.setenv(f"LANGFUSE_{name}", value)
        run_example("Langfuse", tmp_path)
    checked(tmp_path / "observations.jsonl")
