"""Traces and logs of requests. `tests/stack/test_traces.py` has the real tracers' exports."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import AIMessageChunk

from ddr_middleware._replay import messages_for
from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogError, LogReader, conversations_in
from ddr_middleware.measure._prices import UnknownPriceError
from tests.measure._logs import CONFIRMED, PRICES, calls, jsonl, result, says, user

TOKEN_PRICES = {"input_price": 1e6, "output_price": 1e6}


def thread(order):
    """Two turns: a round and its final call, then plain talk."""
    asking = calls(("cancel_order", {"order": order}))
    return [user(f"Cancel {order}."), asking, result("OK"), says("Done."), user("Bye"), says("Bye")]


def exchanges(messages):
    """Give each call's messages, response and input tokens. Every response has 10 tokens."""
    return [(messages[:at], messages[at], 100 * at) for at in (1, 3, 5)]


BILL = 100 + 300 + 500 + 3 * 10


def response(said, tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 10}
    return {"choices": [{"message": said}], "usage": usage}


def items(messages):
    for message in messages:
        if message["role"] == "tool":
            yield {"type": "function_call_output", "call_id": "c0", "output": message["content"]}
        elif made := message.get("tool_calls"):
            yield {"type": "reasoning", "summary": []}
            yield {"type": "function_call", "call_id": "c0", **made[0]["function"]}
        else:
            text = [{"type": "output_text", "text": message["content"]}]
            yield {"type": "message", "role": message["role"], "content": text}


def parts(message):
    if message["role"] == "tool":
        found = [{"type": "tool_call_response", "id": "c0", "response": message["content"]}]
    elif made := message.get("tool_calls"):
        found = [{"type": "tool_call", "id": "c0", **made[0]["function"]}]
    else:
        found = [{"type": "text", "content": message["content"]}]
    return {"role": message["role"], "parts": found}


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {} if value is None else {prefix: value}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in inner for k, v in flat(f"{prefix}.{key}", item).items()}


def span(tokens, attributes, **more):
    usage = {"gen_ai.usage.prompt_tokens": tokens, "gen_ai.usage.completion_tokens": 10}
    attributes = {"gen_ai.operation.name": "chat", **usage, **attributes}
    return {"trace_id": "t", "span_id": "s", "attributes": attributes, **more}


def openinference(message):
    made = [{"tool_call": call} for call in message.get("tool_calls", [])]
    return {"message": {**message, "tool_calls": made}}


def event(message):
    body = {"content": message["content"], "id": message.get("tool_call_id")}
    body["tool_calls"] = json.dumps(message.get("tool_calls", []))
    return {"name": f"gen_ai.{message['role']}.message", "attributes": body}


def responses_api(sent, said, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 10}
    return {"input": list(items(sent)), "response": {"output": list(items([said])), "usage": usage}}


def run(sent, said, tokens):
    halves = {"inputs": {"messages": sent}, "outputs": response(said, tokens)}
    return {"trace_id": "t", "id": "s", "run_type": "llm", **halves}


def observation(sent, said, tokens):
    usage = {"input": tokens - 40, "input_cache_read": 40, "output": 7, "output_reasoning": 3}
    halves = {"input": json.dumps(json.dumps(sent)), "output": said, "usage_details": usage}
    return {"trace_id": "t", "id": "s", "type": "GENERATION", "start_time": "", **halves}


FORMS = {
    "request": lambda sent, said, n: {"messages": sent, "response": response(said, n)},
    "proxy": lambda sent, said, n: {"request": {"messages": sent}, "response": response(said, n)},
    "batch": lambda sent, said, n: {
        "request": {"body": {"messages": sent}},
        "response": {"body": response(said, n)},
    },
    "ollama": lambda sent, said, n: {
        "messages": sent,
        "response": {"message": said, "prompt_eval_count": n, "eval_count": 10},
    },
    "cohere": lambda sent, said, n: {
        "messages": sent,
        "response": {
            "message": said,
            "usage": {"billed_units": {"input_tokens": n, "output_tokens": 10}},
        },
    },
    "responses": responses_api,
    "stored response": lambda *call: (
        (r := responses_api(*call))["response"] | {"input": r["input"]}
    ),
    "langsmith": run,
    "langfuse": observation,
    "genai": lambda sent, said, n: span(
        n,
        {"gen_ai.input.messages": [*map(parts, sent)], "gen_ai.output.messages": [parts(said)]},
    ),
    "genai, indexed": lambda sent, said, n: span(
        n, flat("gen_ai.prompt", sent) | flat("gen_ai.completion", [said])
    ),
    "genai, two events": lambda sent, said, n: span(
        n,
        {},
        events=[
            {"name": f"gen_ai.content.{half}", "attributes": {f"gen_ai.{half}": json.dumps(value)}}
            for half, value in (("prompt", sent), ("completion", [said]))
        ],
    ),
    "genai, an event a message": lambda sent, said, n: span(
        n,
        {},
        events=[
            *map(event, sent),
            {"name": "gen_ai.choice", "attributes": {"message": json.dumps(said)}},
        ],
    ),
    "openinference": lambda sent, said, n: span(
        n,
        {"openinference.span.kind": "LLM", "input.value": '{"messages": [{"cut sh'}
        | flat("llm.input_messages", [*map(openinference, sent)])
        | flat("llm.output_messages", [openinference(said)]),
    ),
}


def logged(form, orders=(41,)):
    records = []
    for order in orders:
        for number, call in enumerate(exchanges(thread(order))):
            record = FORMS[form](*call)
            if "trace_id" in record:
                record["trace_id"] = f"{order}-{number // 2}"
                record["id" if "id" in record else "span_id"] = str(number)
            records.append(record)
    return records


def counts(records):
    report = audit(records, **TOKEN_PRICES)
    return report.conversations, report.model_calls, report.final_calls, round(report.bill)


@pytest.mark.parametrize("form", FORMS)
def test_each_call_is_billed_once_in_any_order_and_across_files(tmp_path, form):
    records = logged(form, range(5))
    random.Random(0).shuffle(records)
    (tmp_path / "a.jsonl").write_text(jsonl(records[:7]))
    (tmp_path / "b.json").write_text(json.dumps({"data": records[7:]}))
    assert counts(LogReader([str(tmp_path)]).read()) == counts(records) == (5, 15, 5, 5 * BILL)


@pytest.mark.parametrize("form", ["request", "langsmith"])
def test_threads_that_are_exactly_alike_each_count(form):
    records = logged(form) + [record | {"trace_id": "again"} for record in logged(form)]
    assert counts(records) == (2, 6, 2, 2 * BILL)


@pytest.mark.parametrize("form", ["request", "langsmith"])
def test_trimmed_history_and_a_second_try_are_not_billed_again(form):
    first, second, _ = logged(form)
    messages = thread(41)
    trimmed = FORMS[form](messages[1:5], messages[5], 500) | {"id": "trimmed"}
    again = FORMS[form](messages[:3], says("It is done."), 300) | {"id": "again"}
    assert counts([first, second, trimmed, again])[1:] == (4, 2, BILL + 310)


def test_requests_without_responses_and_checkpoints_are_one_conversation():
    messages = thread(41)
    assert counts([messages[:n] for n in range(6, 0, -1)]) == counts([messages])


def test_history_from_before_the_export_is_not_billed():
    assert counts(logged("langsmith")[2:]) == (1, 1, 0, 510)


def test_a_response_that_the_provider_kept_is_found_by_its_id():
    messages, records = thread(41), []
    for at in (5, 3, 1):
        record = responses_api(messages[at - 1 : at], messages[at], 100 * at)
        record["response"]["id"] = f"resp_{at}"
        records.append(record | {"previous_response_id": f"resp_{at - 2}"})
    assert counts(records) == (1, 3, 1, BILL)
    records[-1]["previous_response_id"] = "resp_5"
    assert counts(records)[1:] == (3, 1, BILL)


def test_spans_that_repeat_a_call_are_billed_once():
    runs = logged("langsmith")
    inner = [r | {"id": "in" + r["id"], "parent_run_id": r["id"]} for r in runs]
    innermost = [r | {"id": "in" + r["id"], "parent_run_id": r["id"]} for r in inner]
    beside = [r | {"trace_id": "another", "name": "another tracer"} for r in runs]
    around = runs[1] | {
        "id": "sum",
        "child_runs": runs[:2],
        "outputs": response(says("Done."), 400),
    }
    for records in (
        runs * 2,
        runs + inner,
        inner + innermost + runs,
        runs + beside,
        [around, runs[2]],
    ):
        assert counts(records) == (1, 3, 1, BILL)


@pytest.mark.parametrize("outputs", [{"result": "Done."}, response(says("Done."), 7)])
def test_a_wrapper_that_calls_itself_a_model_gives_way_to_the_call_inside(outputs):
    first, *rest = logged("langsmith")
    wrapper = first | {"id": "wrapper", "outputs": outputs, "child_runs": [first]}
    assert counts([wrapper, *rest]) == (1, 3, 1, BILL)


def test_a_result_may_have_its_tools_name_as_a_role():
    named = [*CONFIRMED[:3], {"role": "cancel_order", "content": "OK"}, CONFIRMED[4]]
    assert audit([named], **PRICES) == audit([CONFIRMED], **PRICES)


@pytest.mark.parametrize("outputs", [None, {"generations": [[]], "type": "LLMResult"}])
def test_a_call_that_failed_is_not_billed(outputs):
    runs = logged("langsmith")
    assert counts([runs[1] | {"id": "failed", "outputs": outputs}, *runs]) == (1, 3, 1, BILL)


def test_a_request_that_no_call_follows_is_a_direct_return():
    asking = calls(("cancel_order", {}), ("return_direct", {"reply": "Cancelled as {{1.id}}."}))
    report = audit([run(CONFIRMED[:2], asking, 2000)], **PRICES)
    assert (report.model_calls, report.requests.returned, report.assumed_returns) == (1, 1, 1)
    assert report.verdict.pays


@pytest.mark.parametrize("key", ["direct_return", "direct_return_shadow"])
def test_markers_are_taken_from_the_agents_own_span(key):
    first, second, _ = logged("langsmith")
    state = [*thread(41)[:3], says("Done.", response_metadata={key: {"trigger": "decide"}})]
    agent = first | {"id": "agent", "run_type": "chain", "outputs": {"messages": state}}
    is_live = key == "direct_return"
    report = audit([agent, first] if is_live else [agent, first, second], **PRICES)
    assert (report.requests.returned, report.requests.shadowed) == (is_live, not is_live)
    assert report.assumed_returns == 0


CHECK = "direct_return_check"


def check_run(form, trace_id):
    sent = [{"role": "system", "content": messages_for([])[0].text}, user('{"tool": "f"}')]
    return FORMS[form](sent, says('[{"verdict": "no"}]'), 450) | {"trace_id": trace_id}


@pytest.mark.parametrize("form", ["langsmith", "langfuse", "openinference", "genai"])
def test_a_checks_run_is_charged_once_and_is_no_conversation(form):
    first, *rest = logged(form)
    check, inner = (check_run(form, first["trace_id"]) for _ in range(2))
    parents = dict.fromkeys(["parent_run_id", "parent_observation_id", "parent_id"], "s")
    inner |= {"id" if "id" in inner else "span_id": "inner", **parents}
    assert counts([first, check, inner, *rest]) == (1, 3, 1, BILL + 460)


@pytest.mark.parametrize("runs", [0, 1, 2])
def test_checks_count_once_though_only_some_have_a_marker(runs):
    marked = {"messages": [*thread(41)[:3], says("Done.", response_metadata=checked(450))]}
    records = [marked, *(check_run("langsmith", trace) for trace in "ab"[:runs])]
    assert [row.checks for row in audit(records, **PRICES).checks] == [max(1, runs)]


def test_a_checks_run_on_a_model_with_no_known_price_has_the_agents():
    records = [*logged("langsmith"), check_run("langsmith", "another")]
    for record, model in zip(records, [*["gpt-4o"] * 3, "my-own"], strict=True):
        record["extra"] = {"metadata": {"ls_model_name": model}}
    assert audit(records).checks[0].cost == pytest.approx((450 * 2.5 + 10 * 10) / 1e6)


def checked(tokens):
    return {
        CHECK: {"verdicts": [{"tool": "f", "verdict": "no"}], "usage": {"input_tokens": tokens}}
    }


def test_a_checks_marker_is_kept_in_a_thread_and_in_a_trace():
    first, second, _ = logged("langsmith")
    state = [*thread(41)[:3], says("Done.", response_metadata=checked(450))]
    agent = first | {"id": "agent", "run_type": "chain", "outputs": {"messages": state}}
    for records in ([{"messages": state}], [agent, first, second]):
        [conversation] = conversations_in(records)
        assert conversation.messages[-1].response_metadata[CHECK] == checked(450)[CHECK]


@pytest.mark.parametrize("steps", [1, 2])
def test_the_checks_on_a_chains_steps_are_kept_though_no_request_has_the_steps(steps):
    first, second, _ = logged("langsmith")
    marks = checked(100) | {"direct_return_step": {"chain": "c0", "step": 1}}
    made = [calls(("f", {})) | {"response_metadata": marks}, result("OK")] * steps
    state = [*thread(41)[:3], *made, says("Done.")]
    agent = first | {"id": "agent", "run_type": "chain", "outputs": {"messages": state}}
    [conversation] = conversations_in([agent, first, second])
    kept = conversation.messages[-1].response_metadata[CHECK]
    assert (len(kept["verdicts"]), kept["usage"]) == (steps, {"input_tokens": 100 * steps})


def test_a_traced_call_has_its_own_providers_price():
    records = logged("langsmith")
    for record, model in zip(records, ["gpt-4o", "gpt-4o", "gpt-4o-mini"], strict=True):
        record["extra"] = {"metadata": {"ls_provider": "openai", "ls_model_name": model}}
    assert list(audit(records).prices) == ["gpt-4o", "gpt-4o-mini"]
    local = logged("ollama")[0]
    local["response"]["model"] = "deepseek-r1"
    with pytest.raises(UnknownPriceError, match="ollama:deepseek-r1"):
        audit([local])


def test_responses_items_are_read_as_messages():
    assert counts([list(items(thread(41)))]) == counts([thread(41)])


@pytest.mark.parametrize("kind", ["text", "Text"])
def test_a_text_part_is_read_whatever_its_case(kind):
    sent, said = (
        [{"role": role, "parts": [{"type": kind, "content": text}]}]
        for role, text in (("user", "Hi"), ("assistant", "Hello"))
    )
    record = span(5, {"gen_ai.input.messages": sent, "gen_ai.output.messages": said})
    [conversation] = conversations_in([record])
    assert [message.content for message in conversation.messages] == ["Hi", "Hello"]


def piece(*blocks):
    usage = {"input_tokens": 100, "output_tokens": 5 + 5 * (blocks[-1] is SECOND)}
    message = {"id": "m1", "role": "assistant", "content": list(blocks), "usage": usage}
    return {"type": "assistant", "message": message}


def chunk(text="", **call):
    made = [{"name": None, "id": None, **call}] if call else []
    return dumpd(AIMessageChunk(text, id="m1", tool_call_chunks=made))


TEXT = {"type": "text", "text": "Ha ha"}
FIRST, SECOND = (
    {"type": "tool_use", "id": f"c{n}", "name": "f", "input": {"n": n}} for n in (0, 1)
)
RESULTS = [result("OK"), result("OK", 1)]
PIECES = {
    "a block a line": [piece(TEXT), piece(FIRST), piece(SECOND), *RESULTS],
    "around a result": [piece(TEXT), piece(FIRST), RESULTS[0], piece(SECOND), RESULTS[1]],
    "growing": [piece(TEXT | {"text": "Ha"}), piece(TEXT), piece(TEXT, FIRST, SECOND), *RESULTS],
    "streamed": [
        chunk("Ha"),
        chunk(" ha"),
        chunk(index=0, id="c0", name="f", args='{"n"'),
        chunk(index=0, args=": 0}"),
        chunk(index=1, id="c1", name="f", args='{"n": 1}'),
        *RESULTS,
    ],
}


@pytest.mark.parametrize("pieces", PIECES)
def test_a_message_in_pieces_with_one_id_is_one_call(tmp_path, pieces):
    (tmp_path / "log.jsonl").write_text(jsonl([user("Go."), *PIECES[pieces]]))
    [conversation] = LogReader([str(tmp_path)]).read()
    _, said, *results = conversation.messages
    assert (said.text, [call["args"] for call in said.tool_calls]) == (
        "Ha ha",
        [{"n": 0}, {"n": 1}],
    )
    assert [message.name for message in results] == ["f", "f"]
    if pieces != "streamed":
        assert said.usage_metadata["total_tokens"] == 110


def test_calls_to_a_server_that_reuses_one_id_stay_apart():
    messages = thread(41)
    for sent, said, tokens in exchanges(messages):
        messages[len(sent)] = response(said, tokens) | {"id": "same"}
    assert counts([messages]) == (1, 3, 1, BILL)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (
            {"contents": [], "candidates": []},
            "object with 'contents', 'candidates'.*reads.*Langfuse",
        ),
        (
            {"messages": [user("Hi")], "response": {"results": ["Hi"]}},
            "'response' holds no message",
        ),
        (run([user("Hi")], {}, 1) | {"outputs": {"result": "Hi"}}, "output: found .* 'result'"),
        (span(5, {}), "1 model calls in these traces hold no messages"),
        ({"trace_id": "1", "span_id": "1", "attributes": {"http.route": "/"}}, "no model call"),
    ],
)
def test_what_is_not_read_is_named(record, cause):
    with pytest.raises(LogError, match=cause):
        list(conversations_in([record]))


def test_a_span_that_cannot_be_read_is_named_or_else_skipped(tmp_path):
    bad = run([user("Hi"), {"role": "bot", "content": "Hi"}], says("Hi"), 1)
    (tmp_path / "log.jsonl").write_text(
        jsonl([*logged("langsmith"), bad, span(5, {}, span_id="2")])
    )
    with pytest.raises(LogError, match=r"line 4: message 2: unknown role.*--skip-bad"):
        list(LogReader([str(tmp_path)]).read())
    logs = LogReader([str(tmp_path)], skip_bad=True)
    assert counts(logs.read()) == (1, 3, 1, BILL)
    assert (logs.skipped, logs.without_messages) == (1, 1)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


JUNK = st.sampled_from([None, "", "x", -1, 1.5, True, [], {}, [[]], [{}], ["x"], {"x": []}, '{"'])


@given(st.sampled_from(list(FORMS)), st.data(), JUNK)
def test_a_mangled_export_is_read_or_refused_but_never_crashes(form, data, junk):
    records = json.loads(json.dumps(logged(form)))
    found = list(places(records[1]))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = junk
    with suppress(LogError):
        assert audit(records, **PRICES).model_calls >= 2


CLAUDE = {"input": 10, "output": 5, "cache_read_input_tokens": 600}
HANDLER = {"output": 5, "total": 815}
LANGFUSE_USAGES = {
    "a write and its lifetimes": CLAUDE
    | {
        "cache_creation_input_tokens": 200,
        "cache_creation_ephemeral_5m_input_tokens": 200,
        "cache_creation_ephemeral_1h_input_tokens": 0,
    },
    "the same, summed by the server": CLAUDE
    | {"cache_creation_input_tokens": 200, "input_cache_creation_5m": 200, "total": 1015},
    "a read under two names": CLAUDE | {"input_cached_tokens": 600, "input_cache_creation": 200},
    "lifetimes alone": HANDLER
    | {"input": 10, "input_cache_read": 600, "input_ephemeral_5m_input_tokens": 200},
    "a write taken out twice": HANDLER
    | {
        "input": 0,
        "input_cache_read": 600,
        "input_cache_creation": 200,
        "input_ephemeral_5m_input_tokens": 200,
    },
    "priority": HANDLER
    | {
        "input": 810,
        "input_priority": 210,
        "input_priority_cache_read": 600,
        "input_priority_cache_creation": 200,
        "output_priority": 5,
    },
    "flex": HANDLER
    | {
        "input": 0,
        "input_flex": 210,
        "input_flex_cache_read": 600,
        "input_flex_cache_creation": 200,
        "output": 0,
        "output_flex": 5,
    },
}


def generation(usage):
    return observation([user("Hi")], says("Hello"), 100) | {"usage_details": usage}


@pytest.mark.parametrize("usage", LANGFUSE_USAGES.values(), ids=LANGFUSE_USAGES)
def test_langfuses_overlapping_counts_are_each_billed_once(usage):
    [conversation] = conversations_in([generation(usage)])
    used = conversation.messages[-1].usage_metadata
    assert (used["input_tokens"], used["output_tokens"]) == (810, 5)
    assert used["input_token_details"] == {"cache_read": 600, "cache_creation": 200}


LIFETIMES = {"ephemeral_5m_input_tokens": 50, "ephemeral_1h_input_tokens": 150}
WRITTEN = {"output_tokens": 5, "cache_creation_input_tokens": 200}
HOUR_LOGS = {
    "langfuse": generation(
        {"input": 10, "output": 5, "cache_creation_input_tokens": 200}
        | {f"cache_creation_{name}": count for name, count in LIFETIMES.items()}
    ),
    "anthropic": [
        user("Hi"),
        says("Hello", usage=WRITTEN | {"input_tokens": 10, "cache_creation": LIFETIMES}),
    ],
    "langchain": [
        user("Hi"),
        says(
            "Hi", usage={"input_tokens": 210, "output_tokens": 5, "input_token_details": LIFETIMES}
        ),
    ],
}


@pytest.mark.parametrize("log", HOUR_LOGS.values(), ids=HOUR_LOGS)
def test_a_write_for_an_hour_has_its_own_price(log):
    bill = audit([log], model="claude-sonnet-4-5").cached.bill
    assert bill * 1e6 == pytest.approx(10 * 3 + 50 * 3.75 + 150 * 6 + 5 * 15)


@pytest.mark.parametrize("scopes", ["instrumentationLibrarySpans", "instrumentation_library_spans"])
@pytest.mark.parametrize("wrapper", [None, "trace", "result"])
def test_otlps_older_names_and_a_servers_wrapping_are_read(scopes, wrapper):
    export = {"batches": [{scopes: [{"spans": logged("genai, indexed")}]}]}
    assert counts([{wrapper: export} if wrapper else export]) == (1, 3, 1, BILL)


def spelled(message, gap):
    fields = {**message, "timer": None}
    text = gap.join(f"{name}={value!r}" for name, value in fields.items())
    return text.replace("timer=None", "timer=Metrics(took=0.5, by=<a.Timer object at 0x1>)")


PRINTED = {
    "pydantic": lambda sent: {"messages": [spelled(message, " ") for message in sent]},
    "dataclass": lambda sent: {"messages": [f"Message({spelled(m, ', ')})" for m in sent]},
    "one list": repr,
    "one dict": lambda sent: repr({"messages": sent}),
}


@pytest.mark.parametrize("printed", PRINTED.values(), ids=PRINTED)
def test_messages_that_python_printed_are_read(printed):
    records = logged("langfuse")
    for record, (sent, _, _) in zip(records, exchanges(thread(41)), strict=True):
        record["input"] = printed(sent)
    assert counts(records) == (1, 3, 1, BILL)


@pytest.mark.parametrize(
    "printed", ["role='user' content='Cancel or", "HumanMessage(content='Hi')", "content='Hi' id=1"]
)
def test_a_printed_message_that_cannot_be_read_is_refused(printed):
    with pytest.raises(LogError, match="Python reprs"):
        list(conversations_in([run([printed], says("Hello"), 5)]))


UNKNOWN_ITEMS = [
    {"type": "item_reference", "id": "rs_1"},
    {"id": "rs_1"},
    {"type": "mcp_approval_response", "approval_request_id": "r1", "approve": True},
    {"type": "next_years_item", "content": [1]},
]


@pytest.mark.parametrize("item", UNKNOWN_ITEMS)
def test_an_unknown_item_is_counted_once_and_passed_over(tmp_path, item):
    records = logged("responses")
    for record in records:
        record["input"].insert(1, item)
    assert counts(records) == (1, 3, 1, BILL)
    assert audit(records, **PRICES).unknown_items == 1
    (tmp_path / "items.jsonl").write_text(jsonl(records[-1]["input"]))
    assert audit(LogReader([str(tmp_path)]).read(), **PRICES).unknown_items == 1


def test_an_approval_lies_between_two_model_calls():
    asked = {"type": "mcp_approval_request", "id": "r1", "name": "roll", "arguments": "{}"}
    ran = {"type": "mcp_call", "id": "m1", "name": "roll", "arguments": "{}", "output": "4"}
    assert counts([[user("Roll."), asked, UNKNOWN_ITEMS[2], ran, *items([says("4")])]])[1] == 2


@pytest.mark.parametrize("kind", ["shell", "local_shell", "apply_patch", "computer"])
def test_a_built_in_tool_is_a_round_only_if_the_agent_ran_it(kind):
    made = {"type": f"{kind}_call", "call_id": "c0", "action": {"commands": ["ls"]}}
    output = {"type": f"{kind}_call_output", "call_id": "c0", "output": [{"stdout": "a.txt"}]}
    said = [made, output, *items([says("One file.")])]
    by_agent = audit([[user("List."), *said]], **PRICES)
    assert (by_agent.model_calls, by_agent.rounds, by_agent.final_calls) == (2, 1, 1)
    by_provider = audit([{"input": [user("List.")], "response": {"output": said}}], **PRICES)
    assert (by_provider.model_calls, by_provider.rounds) == (1, 0)
