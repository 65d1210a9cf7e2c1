"""Read OpenTelemetry's spans and events, under each convention for model calls."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ddr_middleware.measure._logs.spans import Span
from ddr_middleware.measure._logs.usage import TRACED, langfuse_usage
from ddr_middleware.measure._logs.values import Fields, dig, listed, mapping, unquoted

_BATCHES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
# Before OTLP 0.15, and still in Grafana Tempo's downloads, a scope was an instrumentation library.
_SCOPES = re.compile("(?i)(scope|instrumentation_?library)_?(spans|logs)")
_TRACE_ID = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_ID = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_ID = ("parentSpanId", "parent_span_id", "parent_id", "parentSpanContext.spanId")
_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_MAX_KEY_PARTS = 20


def spans_in(record: Fields) -> Iterator[Span] | None:
    """Read a batch in OTLP's JSON, or one span or event as an SDK prints it."""
    if any(key in record for key in (*_BATCHES, "resourceMetrics")):
        return (
            span_of(mapping(span))
            for resource in map(mapping, listed(dig(record, *_BATCHES)))
            for scope in listed(dig(resource, *filter(_SCOPES.fullmatch, map(str, resource))))
            for span in listed(dig(scope, "spans", "logRecords", "log_records", "logs"))
        )
    has_id = "context.span_id" in record or dig(record, *_SPAN_ID) is not None
    is_span = has_id and any(str(key).startswith(("attributes", "tags")) for key in record)
    return map(span_of, [record]) if is_span else None


def span_of(record: Fields) -> Span:
    """Read a span, or a log record as a part of its span."""
    columns = _nested({key: v for key, v in record.items() if "." in str(key) and v is not None})
    record = {**columns, **record}  # A table has a column for each attribute.
    tree = _attributes(record)
    events = []
    logged = [record] if "body" in record else listed(record.get("events"))
    for event in (*logged, *listed(unquoted(tree.get("events")))):
        more = _attributes(mapping(event))
        if message := _event_message(mapping(event), more):
            events.append(message)
        else:
            tree["gen_ai"] = {**mapping(more.get("gen_ai")), **mapping(tree.get("gen_ai"))}
    ai, llm, langfuse = tree.get("gen_ai"), tree.get("llm"), dig(tree, "langfuse.observation")
    sent, schemas = without_schemas(dig(langfuse, "input"))
    tools = [unquoted(dig(tool, "tool.json_schema")) for tool in _tree_list(dig(llm, "tools"))]
    options = mapping(unquoted(dig(llm, "invocation_parameters")))
    return Span(
        trace=dig(record, *_TRACE_ID),
        id=dig(record, *_SPAN_ID),
        parent=dig(record, *_PARENT_ID, "references.0.spanID"),
        name=dig(record, "name", "operationName"),
        is_model=_is_model(tree, record) or bool(events and "body" in record),
        inputs=[
            sent,
            dig(tree, "input.value", "traceloop.entity.input"),
            _openinference(dig(llm, "input_messages")),
            dig(ai, "input.messages"),
            _indexed(dig(ai, "prompt"), "user"),
        ],
        outputs=[
            dig(langfuse, "output"),
            dig(tree, "output.value", "traceloop.entity.output"),
            _openinference(dig(llm, "output_messages")),
            dig(ai, "output.messages"),
            _indexed(dig(ai, "completion"), "assistant"),
        ],
        events=events,
        request={
            "model": dig(ai, "response.model", "request.model")
            or dig(tree, "llm.model_name", "langfuse.observation.model.name"),
            "provider": dig(ai, "provider.name", "system")
            or dig(llm, "provider", "system")
            or unquoted(dig(langfuse, "metadata.ls_provider")),
            "tools": schemas
            or tools
            or unquoted(dig(tree, "gen_ai.tool.definitions", "llm.request.functions"))
            or options.get("tools"),
            "system": unquoted(dig(ai, "system_instructions")),
            "previous_response_id": options.get("previous_response_id")
            or dig(ai, "request.previous_response.id"),
        },
        usage=_usage(tree),
        response_id=dig(ai, "response.id"),
    )


def without_schemas(sent: object) -> tuple[object, list[object]]:
    """Take out the tools' schemas, which Langfuse lists among the messages."""
    if not isinstance(sent := unquoted(sent), list):
        return sent, []
    messages, schemas = [], []
    for item in sent:
        match item:
            case {"role": "tool", "content": dict(schema), **rest} if not rest and (
                schema.keys() & {"function", "input_schema", "parameters", "description"}
            ):
                schemas.append(schema)
            case _:
                messages.append(item)
    return messages, [*schemas]


def _is_model(tree: Fields, record: Fields) -> bool:
    kind = dig(tree, "openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind")
    if kind := kind or record.get("span_kind"):
        return str(kind).lower() in ("llm", "generation")
    if operation := dig(tree, "gen_ai.operation.name", "llm.request.type"):
        return operation in _OPERATIONS
    return dig(tree, "gen_ai.prompt") is not None


def _usage(tree: Fields) -> object:
    if details := dig(tree, "langfuse.observation.usage_details"):
        return langfuse_usage(unquoted(details))
    counts = mapping(dig(tree, "llm.token_count", "gen_ai.usage"))
    return counts and {**counts, TRACED: True}


def _openinference(entries: object) -> list[object]:
    messages: list[object] = []
    for entry in _tree_list(entries):
        message = mapping(entry.get("message"))
        parts = [
            mapping(part.get("message_content")) for part in _tree_list(message.get("contents"))
        ]
        calls = [call.get("tool_call") for call in _tree_list(message.get("tool_calls"))]
        content = message.get("content") or [{"type": "text", **part} for part in parts]
        messages.append({**message, "content": content, "tool_calls": calls})
    return messages


def _indexed(entries: object, role: str) -> object:
    """Read `gen_ai.prompt.0.role` and its like. The same name may hold all messages as JSON."""
    if not isinstance(entries, list):
        return entries
    return [{"role": role, "content": "", **mapping(entry)} for entry in entries]


def _event_message(event: Fields, tree: Fields) -> tuple[str, object] | None:
    """Read one of the events that the older conventions have for each message."""
    name = dig(event, "eventName", "event_name", "name") or event.get("event.name")
    if not (kind := _MESSAGE_EVENT.fullmatch(str(name or dig(tree, "event.name")))):
        return None
    body = _plain(event.get("body")) or dig(tree, "gen_ai.event.content") or tree or event
    body = mapping(unquoted(body))
    if kind[1]:
        if not dig(body, "content", "tool_calls"):  # Content is captured only on request.
            return None
        calls = unquoted(body.get("tool_calls"))
        ids = {"tool_call_id": body.get("id"), "id": None}
        return "inputs", {"role": kind[1], "content": "", **body, **ids, "tool_calls": calls}
    said = {**body, **mapping(unquoted(body.get("message")))}
    if body.get("index") or not dig(said, "content", "tool_calls"):
        return None
    return "outputs", {"content": "", **said, "role": "assistant"}


def _attributes(record: Fields) -> dict[str, Any]:
    given = unquoted(dig(record, "attributes", "tags"))
    return _nested(_pairs(given) or mapping(given))


def _pairs(pairs: object) -> dict[str, Any]:
    keyed = (pair for pair in listed(pairs) if isinstance(dig(pair, "key"), str))
    return {pair["key"]: _plain(pair.get("value")) for pair in keyed}


def _plain(value: Any) -> Any:
    """Take a value out of OTLP's typed wrapping."""
    if not isinstance(value, dict) or len(value) != 1:
        return None if value == {} else value
    [(kind, inner)] = value.items()
    if kind in ("arrayValue", "array_value"):
        return [_plain(item) for item in listed(dig(inner, "values"))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _pairs(dig(inner, "values"))
    if kind in ("intValue", "int_value") and re.fullmatch(r"-?\d{1,20}", str(inner)):
        return int(inner)
    return inner if str(kind).endswith(("Value", "_value")) else value


def _tree_list(entries: object) -> list[dict[str, Any]]:
    return [_nested(mapping(entry)) for entry in listed(entries)]


class _Branch(dict[str, Any]):
    """A level that `_nested` made, unlike a dict that is some attribute's value."""


def _nested(flat: Mapping[Any, Any]) -> dict[str, Any]:
    """Turn dotted names into a tree, with a list wherever the names are numbers."""
    root = _Branch()
    for name, value in flat.items():
        *path, last = str(name).split(".", _MAX_KEY_PARTS)
        level = root
        for key in path:
            if not isinstance(level.get(key), _Branch):
                level[key] = _Branch()
            level = level[key]
        level.setdefault(last, value)
    return {key: _with_lists(value) for key, value in root.items()}


def _with_lists(value: object) -> object:
    if not isinstance(value, _Branch):
        return value
    if all(key.isdecimal() for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=lambda k: (len(k), k))]
    return {key: _with_lists(inner) for key, inner in value.items()}
