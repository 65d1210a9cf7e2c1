"""Find the spans in a value that LangSmith, Langfuse or OpenTelemetry exported."""

import re
from collections.abc import Iterator

from ddr_middleware.measure._logs import otel
from ddr_middleware.measure._logs.spans import Span
from ddr_middleware.measure._logs.usage import langfuse_usage
from ddr_middleware.measure._logs.values import Fields, dig, listed, mapping, unquoted


def spans_in(value: object) -> Iterator[Span] | None:
    """A value's spans, or `None` if it is in no tracer's format."""
    record = mapping(value)
    keys = record.keys()
    if "messages" in keys:
        return None
    if keys & {"run_type", "dotted_order"} or keys >= {"operation", "id", "trace_id"}:
        return _langsmith(record)
    if batch := [*listed(record.get("post")), *listed(record.get("patch"))]:
        is_batch = all(dig(run, "run_type", "dotted_order") for run in batch)
        return (span for run in batch for span in _langsmith(run)) if is_batch else None
    if spans := otel.spans_in(record):
        return spans
    if "type" in keys and keys & {"traceId", "trace_id"} and keys & {"startTime", "start_time"}:
        return iter([_observation(record)])
    if keys >= {"trace", "observations"} or (
        keys >= {"id", "timestamp"} and keys & {"observations", "projectId", "htmlPath"}
    ):
        return _langfuse_trace(record)
    return None


def _langsmith(run: Fields, parent: Span | None = None) -> Iterator[Span]:
    options = mapping(dig(run, "extra.invocation_params"))
    metadata = dig(run, "extra.metadata", "metadata")
    span = Span(
        trace=run.get("trace_id") or (parent and parent.trace),
        id=dig(run, "id", "run_id") or (run.get("child_runs") and f"run at {id(run)}"),
        parent=run.get("parent_run_id")
        or next(reversed(listed(run.get("parent_run_ids"))), parent and parent.id),
        name=run.get("name"),
        is_model=str(run.get("run_type")).lower() in ("llm", "chat_model"),
        inputs=[dig(run, "inputs.prompts.0", "inputs")],
        outputs=[run.get("outputs")],
        request={
            "model": dig(metadata, "ls_model_name") or dig(options, "model", "model_name"),
            "provider": dig(metadata, "ls_provider"),
            "tools": dig(options, "tools", "functions"),
            "previous_response_id": options.get("previous_response_id"),
        },
        usage=dig(run, "outputs.usage_metadata", "extra.metadata.usage_metadata")
        or {key: run[key] for key in ("prompt_tokens", "completion_tokens") if run.get(key)},
    )
    yield span
    for child in listed(run.get("child_runs")):
        yield from _langsmith(mapping(child), span)


def _langfuse_trace(record: Fields) -> Iterator[Span]:
    trace = mapping(record.get("trace")) or record
    sent, said = trace.get("input"), trace.get("output")
    yield Span(trace.get("id"), f"trace {trace.get('id')}", inputs=[sent], outputs=[said])
    for observation in listed(record.get("observations")):
        if isinstance(observation, dict):  # A list of traces gives only their ids.
            yield _observation({"traceId": trace.get("id")} | observation)


def _observation(record: Fields) -> Span:
    # The Python client and the batch exports write in snake case.
    record = {re.sub("_([a-z])", lambda m: m[1].upper(), str(k)): v for k, v in record.items()}
    metadata = unquoted(record.get("metadata"))
    # What came in through OpenTelemetry keeps its attributes.
    kept = otel.span_of({"attributes": dig(metadata, "attributes")})
    sent, tools = otel.without_schemas(record.get("input"))
    request = {
        "model": dig(record, "model", "providedModelName"),
        "provider": dig(metadata, "ls_provider"),
        "tools": tools or dig(metadata, "tools"),
    }
    return Span(
        trace=record.get("traceId"),
        id=record.get("id"),
        parent=record.get("parentObservationId") or f"trace {record.get('traceId')}",
        name=record.get("name"),
        is_model=str(record.get("type")).upper() == "GENERATION",
        inputs=[sent, *kept.inputs],
        outputs=[record.get("output"), *kept.outputs],
        request={**kept.request, **{key: value for key, value in request.items() if value}},
        usage=kept.usage or langfuse_usage(record.get("usageDetails") or record.get("usage")),
        response_id=kept.response_id,
    )
