import gzip
import io
import json
import sys
import tracemalloc
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.load import dumps
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogError, LogReader, to_conversation, values
from ddr_middleware.testing import ScriptedChatModel
from tests.measure._logs import (
    CONFIRMED,
    CONVERSATIONS,
    PRICES,
    SHAPES,
    anthropic,
    calls,
    jsonl,
    openai,
    result,
    says,
    user,
)

RECORDS = [openai(messages) for messages in CONVERSATIONS]
CLEAN = jsonl(RECORDS)
LINES = CLEAN.splitlines()


@pytest.fixture
def log(tmp_path):
    def write(content, name="log.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


def read(*paths, **options):
    return list(LogReader(paths, **options).read())


def texts(conversations):
    return [[message.text for message in c.messages] for c in conversations]


EXPECTED = [[message["content"] or "" for message in messages] for messages in CONVERSATIONS]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_report(log, shape):
    report = audit(read(log(jsonl(map(shape, CONVERSATIONS)))), cache=True)
    assert (report.conversations, report.model_calls, report.final_calls) == (3, 7, 3)
    assert report == audit(RECORDS, cache=True)


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "pretty windows-1252": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "no last newline": CLEAN.rstrip(),
    "joined files with marks": "".join(f"\ufeff{line}\n" for line in LINES),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2),
    "unindented array": json.dumps(RECORDS, indent=0),
    "array, a record a line": "[\n" + ",\n".join(LINES) + "\n]",
    "wrapped, a record a line": '{"threads": [\n' + ",\n".join(LINES) + "\n]}",
    "pretty records in a row": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "one line, then pretty": "\n".join(
        json.dumps(r, indent=n or None) for n, r in enumerate(RECORDS)
    ),
    "bare lists": jsonl(CONVERSATIONS),
    "list of lists": json.dumps(CONVERSATIONS),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_however_a_file_was_saved_it_reads_the_same(log, content):
    assert texts(read(log(content, "no-telling-suffix"))) == EXPECTED


@pytest.mark.parametrize("content", [jsonl(CONFIRMED), json.dumps(CONFIRMED, indent=1)])
def test_a_file_of_messages_is_one_conversation(log, content):
    assert texts(read(log(content))) == EXPECTED[:1]


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert texts(read("-")) == EXPECTED


def test_a_folder_is_searched_and_other_json_is_named(log, tmp_path):
    first = log(LINES[0], "a.json")
    log(gzip.compress("\n".join(LINES[1:]).encode()), "week/b.jsonl.gz")
    other = log('[{"role": "admin"}, {"type": "function"}]', "settings.json")
    log("not a log", "notes.txt")
    log("{", ".cache/c.json")
    logs = LogReader([str(tmp_path), first])
    assert texts(logs.read()) == EXPECTED
    assert logs.other_files == [other]


def test_a_log_in_a_folder_is_not_dropped_for_its_first_line(log, tmp_path):
    log('{"version": 2}\n' + CLEAN)
    with pytest.raises(LogError, match=r"log\.jsonl, line 1: no conversation"):
        read(str(tmp_path))


def test_progress_adds_up_to_the_stored_size(log):
    stored = gzip.compress(CLEAN.encode())
    logs, steps = LogReader([log(stored)]), []
    list(logs.read(steps.append))
    assert sum(steps) == logs.size == len(stored)


def test_a_long_log_is_not_held_in_memory(log):
    path = log(jsonl([user(f"{n} " * 20_000), says("Hm.")] for n in range(300)))
    tracemalloc.start()
    count = sum(1 for _ in LogReader([path]).read())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300
    assert peak < Path(path).stat().st_size / 5


BROKEN = {
    "cut in a string": (LINES[0][:50], "not valid JSON"),
    "cut after a bracket": ('{"messages": [', "ends too soon"),
    "cut after a value": ('{"messages": []', "ends too soon"),
    "prose": ("INFO server started", "not valid JSON"),
    "no messages": ('{"event": "ping"}', "no conversation here"),
    "numbers": ("[1, 2, 3]", "no conversation here"),
    "messages as text": ('{"messages": "hi"}', "'messages' is not a list"),
    "unknown role": ('{"messages": [{"role": "bot", "content": "hi"}]}', "message 1: unknown role"),
    "deep": ("[" * 201 + "]" * 201, "limit of 200 levels"),
    "very deep": ("[" * 100_000, "limit of 200 levels"),
    "long number": ("9" * 5000, "too many digits"),
    "binary": ("\x01\x02\x03\udcc8\udce2", "not UTF-8"),
}


@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize(("line", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_line_is_named_or_else_skipped_and_counted(log, line, cause, at):
    path = log("\n".join([*LINES[:at], line, *LINES[at:]]).encode(errors="surrogateescape"))
    with pytest.raises(LogError, match=rf"log\.jsonl, line {at + 1}: .*{cause}"):
        read(path)
    logs = LogReader([path], skip_bad=True)
    assert texts(logs.read()) == EXPECTED
    assert logs.skipped == 1


def test_a_fault_in_pretty_json_is_named_by_its_own_line(log):
    lines = json.dumps(RECORDS, indent=2).splitlines()
    lines[6] += " oops"
    with pytest.raises(LogError, match="line 7: not valid JSON"):
        read(log("\n".join(lines)))


def test_a_bad_item_of_an_array_is_named_by_its_place(log):
    with pytest.raises(LogError, match="line 1, item 4: no conversation"):
        read(log(json.dumps([*RECORDS, {}])))


@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize("content", ["", "\n\n", "[]", "{}", "null", '{"a": [1]}'])
def test_a_file_with_no_conversation(log, content, skip_bad):
    with pytest.raises(LogError, match=r"empty\.json.*no conversation"):
        read(log(CLEAN), log(content, "empty.json"), skip_bad=skip_bad)


@pytest.mark.parametrize(
    "content",
    [" " * 5000, json.dumps(RECORDS * 2, indent=1), jsonl(CONFIRMED * 5)],
    ids=list("abc"),
)
def test_a_value_past_the_limit_of_size_stops_even_a_lenient_run(log, monkeypatch, content):
    monkeypatch.setattr(values, "MAX_CHARACTERS", 4000)
    monkeypatch.setattr("ddr_middleware.measure._logs.reader.MAX_CHARACTERS", 4000)
    with pytest.raises(LogError, match="line 1: larger than the limit"):
        read(log(gzip.compress(content.encode())), skip_bad=True)


@pytest.mark.parametrize("item", ["{},", "[],", "0,", '{"a":1},', "{},\n"])
def test_a_value_of_too_many_items_is_refused_before_it_is_parsed(log, monkeypatch, item):
    monkeypatch.setattr(values, "MAX_ITEMS", 100)
    commas = openai([user('", [{' * 200), says("Hm.")])
    assert len(read(log(json.dumps(commas)))) == 1
    with pytest.raises(LogError, match="line 1: larger than the limit"):
        read(log('{"messages": [' + item * 101 + "0]}"))


def test_missing_and_damaged_files(log, tmp_path):
    with pytest.raises(LogError, match="has no JSON or JSONL file"):
        read(str(tmp_path))
    with pytest.raises(LogError, match=r"absent\.jsonl: No such file"):
        read(str(tmp_path / "absent.jsonl"))


def cut_after(text):
    """A gzip file whose writer was killed once it had flushed this text."""
    packer = zlib.compressobj(wbits=31)
    return packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH)


CUT_SHORT = {
    "in a line": (cut_after(CLEAN + LINES[0][:50]), 3),
    "after a line": (cut_after(LINES[0] + "\n"), 1),
    "in pretty JSON": (cut_after(json.dumps(RECORDS, indent=1)[:200]), 0),
    "to nothing": (b"", 0),
    "to one byte": (cut_after(CLEAN)[:1], 0),
    "in the header": (cut_after(CLEAN)[:6], 0),
    "with a wrong checksum": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), 3),
}


@pytest.mark.parametrize(("content", "whole"), CUT_SHORT.values(), ids=CUT_SHORT)
def test_a_damaged_gzip_file_is_named_or_else_counted_and_the_rest_is_read(log, content, whole):
    paths = [log(content, "cut.gz"), log(CLEAN)]
    with pytest.raises(LogError, match=r"cut\.gz.*: damaged gzip.*--skip-bad"):
        read(*paths)
    logs = LogReader(paths, skip_bad=True)
    assert texts(logs.read()) == EXPECTED[:whole] + EXPECTED
    assert logs.skipped == 1


def test_skipping_every_line_is_an_error_that_names_the_first(log):
    with pytest.raises(LogError, match=r"no conversation.*line 1: not valid JSON"):
        read(log("INFO server started"), skip_bad=True)


def test_broken_lines_in_a_row_are_each_counted(log):
    logs = LogReader(
        [log("\n".join(["INFO a", "INFO b", LINES[0], "c", "d", *LINES[1:]]))], skip_bad=True
    )
    assert texts(logs.read()) == EXPECTED
    assert logs.skipped == 4


@pytest.mark.parametrize(
    "fields",
    [
        {
            "usage": {
                "prompt_tokens": 900,
                "completion_tokens": 7,
                "prompt_tokens_details": {"cached_tokens": 600},
            }
        },
        {"usage": {"input_tokens": 300, "output_tokens": 7, "cache_read_input_tokens": 600}},
        {
            "usage_metadata": {
                "input_tokens": 900,
                "output_tokens": "7",
                "input_token_details": {"cache_read": 600},
            }
        },
    ],
    ids=["openai", "anthropic", "langchain"],
)
def test_input_tokens_include_the_cached_part_for_every_provider(fields):
    usage = to_conversation([says("Hi", **fields)]).messages[0].usage_metadata
    assert (usage["input_tokens"], usage["output_tokens"]) == (900, 7)
    assert usage["input_token_details"]["cache_read"] == 600


@pytest.mark.parametrize("count", [-1, float("nan"), "many", True, 10**400])
def test_usage_that_is_no_count_is_refused(count):
    with pytest.raises(LogError, match="prompt_tokens in its usage is not a count"):
        to_conversation([says("Hi", usage={"prompt_tokens": count})])


@pytest.mark.parametrize("name", ["prompt_tokens", "input_tokens"])
def test_openais_cache_writes_are_read(name):
    logged = {name: 900, f"{name}_details": {"cached_tokens": 600, "cache_write_tokens": 200}}
    usage = to_conversation([says("Hi", usage=logged)]).messages[0].usage_metadata
    assert usage["input_token_details"] == {"cache_read": 600, "cache_creation": 200}


@pytest.mark.parametrize(
    ("output", "total", "billed"), [(50, 180, 80), (5, None, 35), (50, 150, 50), (50, None, 50)]
)
def test_reasoning_is_billed_once_whether_or_not_the_output_includes_it(output, total, billed):
    usage = {"prompt_tokens": 100, "completion_tokens": output, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 30}
    report = audit([[user("Hi"), says("Hello", usage=usage)]], input_price=0, output_price=1e6)
    assert report.bill == billed


def test_a_whole_chat_response_may_stand_for_its_message():
    response = {
        "model": "gpt-4o",
        "choices": [{"message": says("Hello")}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
    }
    assert audit([[user("Hi"), response]]).bill == pytest.approx(0.0035)


@pytest.mark.parametrize(
    "details",
    [
        {"flex_cache_read": 600, "flex_cache_creation": 200, "flex": 300},
        {"priority_cache_read": 600, "priority_cache_creation": 200},
        {
            "cache_read": 600,
            "cache_creation": 0,
            "ephemeral_5m_input_tokens": 150,
            "ephemeral_1h_input_tokens": 50,
        },
        {"cache_read": 600, "cache_creation": 200, "ephemeral_5m_input_tokens": 200},
    ],
)
def test_cached_tokens_under_langchains_other_names(details):
    logged = {"input_tokens": 900, "output_tokens": 7, "input_token_details": details}
    usage = to_conversation([says("Hi", usage_metadata=logged)]).messages[0].usage_metadata
    assert usage["input_token_details"] == {"cache_read": 600, "cache_creation": 200}


@pytest.mark.parametrize("nested", [True, False])
def test_a_response_beside_the_messages_is_the_last_of_them(nested):
    response = {"choices": [{"message": CONFIRMED[-1]}]}
    beside = {"response": response} if nested else response
    for messages in (CONFIRMED[:-1], CONFIRMED):
        assert audit([{"messages": messages, **beside}], **PRICES) == audit([CONFIRMED], **PRICES)


_GREETED = [says("Welcome."), *CONFIRMED[1:]]
_ASKED = CONFIRMED[1]["content"]
RUNS = {
    "new messages": ({"messages": CONFIRMED[:2]}, {"messages": CONFIRMED[2:]}, CONFIRMED),
    "bare lists": (CONFIRMED[:3], CONFIRMED[3:], CONFIRMED),
    "bare text": ({"messages": _ASKED}, {"messages": CONFIRMED[2:]}, CONFIRMED[1:]),
    "a pair": ({"messages": [["user", _ASKED]]}, {"messages": CONFIRMED[2:]}, CONFIRMED[1:]),
    "a response": (
        {"messages": CONFIRMED[:4]},
        {"choices": [{"message": CONFIRMED[4]}]},
        CONFIRMED,
    ),
    "the whole state": ({"messages": CONFIRMED[1:2]}, {"messages": CONFIRMED}, CONFIRMED),
    "redacted": ({"messages": "I am zoe@a.example"}, {"messages": CONFIRMED[1:]}, CONFIRMED[1:]),
    "after a greeting": ({"messages": [_ASKED]}, {"messages": _GREETED}, _GREETED),
    "other inputs": ({"order": 41}, {"messages": CONFIRMED}, CONFIRMED),
    "a failed run": ({"messages": CONFIRMED[:4]}, None, CONFIRMED[:4]),
}


@pytest.mark.parametrize(("inputs", "outputs", "whole"), RUNS.values(), ids=RUNS)
def test_a_traced_run_holds_each_message_once(log, inputs, outputs, whole):
    for more in ({}, {"id": "1", "trace_id": "1", "run_type": "chain"}):
        [found] = read(log(json.dumps({"inputs": inputs, "outputs": outputs, **more})))
        assert audit([found], **PRICES) == audit([whole], **PRICES)
        assert texts([found]) == texts([to_conversation(whole)])


def test_a_traced_request_gives_the_model_the_system_prompt_and_the_tools():
    whole = anthropic(CONFIRMED) | {"tools": [{"name": "cancel_order", "input_schema": {}}]}
    *sent, response = whole["messages"]
    run = {"inputs": whole | {"messages": sent}, "outputs": response}
    assert audit([run]) == audit([whole])


def test_outputs_that_are_no_messages_are_not_dropped_in_silence():
    with pytest.raises(LogError, match="no conversation here"):
        to_conversation({"inputs": {"messages": CONFIRMED[:4]}, "outputs": {"answer": "Done."}})


def test_a_threads_snapshot_reads_as_its_values(log):
    agent = create_agent(ScriptedChatModel(["Hello."]), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    agent.invoke({"messages": "Hi"}, config)
    snapshot = agent.get_state(config)
    assert texts(read(log(dumps(snapshot)))) == [["Hi", "Hello."]]
    assert texts(read(log(dumps([snapshot] * 3), "all.json"))) == [["Hi", "Hello."]] * 3
    assert audit([snapshot], **PRICES) == audit([snapshot.values], **PRICES)


def test_a_chat_response_that_was_cut_short_is_unsafe():
    cut = {"choices": [{"message": CONFIRMED[2], "finish_reason": "length"}]}
    report = audit([[*CONFIRMED[:2], cut, *CONFIRMED[3:]]], **PRICES)
    assert sum(report.unsafe.values()) == 1
    assert report.net_saving.ceiling == report.net_saving.floor


def test_records_that_have_a_type_are_data_and_not_blocks():
    def read_as(content):
        return to_conversation([calls(("f", {})), result(content)]).messages[1].content

    assert read_as([{"type": "flight", "id": 1}]) == '[{"type":"flight","id":1}]'
    assert read_as([{"type": "post", "text": "Hi"}]) == '[{"type":"post","text":"Hi"}]'
    assert read_as([{"type": "image", "data": "AAAA"}]) == [{"type": "image"}]
    assert read_as([{"type": "input_text", "text": "Hi"}]) == "Hi"


def test_calls_that_langchain_holds_twice_are_read_once():
    block = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    message = {
        "type": "ai",
        "content": [block],
        "tool_calls": [{"name": "f", "args": {}, "id": "a"}],
    }
    assert len(to_conversation([message]).messages[0].tool_calls) == 1


@pytest.mark.parametrize(
    "round_",
    [
        [
            says(
                "", tool_calls=[{"function": {"name": "cancel_order", "arguments": {"order": 41}}}]
            ),
            {"role": "tool", "content": "OK"},
        ],
        [
            says(None, function_call={"name": "cancel_order", "arguments": '{"order": 41}'}),
            {"role": "function", "name": "cancel_order", "content": "OK"},
        ],
    ],
    ids=["no ids", "function_call"],
)
def test_results_without_ids_answer_the_calls_in_order(round_):
    assert audit([[*CONFIRMED[:2], *round_, CONFIRMED[-1]]], **PRICES) == audit(
        [CONFIRMED], **PRICES
    )


@pytest.mark.parametrize("kind", ["text", "input_text", "output_text", "Text"])
def test_a_block_that_holds_text_is_text(kind):
    assert to_conversation([says([{"type": kind, "text": "Hi"}])]).messages[0].content == "Hi"


def test_a_result_that_was_logged_as_data_is_its_json():
    messages = to_conversation([calls(("f", {})), result([{"id": 1}])]).messages
    assert messages[1].text == '[{"id":1}]'


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "parts": [{"text": "Hi"}]}, "'parts'"),
        ({"role": "user", "content": [{"text": "Hi"}]}, "blocks with a 'type'"),
        ({"type": "bot", "content": "Hi"}, "unknown role or type 'bot'"),
    ],
    ids=["gemini", "bedrock", "type"],
)
def test_other_providers_shapes_are_refused_rather_than_misread(message, cause):
    with pytest.raises(LogError, match=cause):
        to_conversation({"messages": [message]})


FIELDS = """role type content text tool_calls invalid_tool_calls function name arguments args id lc
    kwargs data usage prompt_tokens response_metadata model tool_call_id choices message"""
KEYS = st.sampled_from(FIELDS.split())
WORDS = st.sampled_from(["assistant", "tool", "user", "text", "tool_use", "tool_result", "", "{}"])
JUNK = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.integers(0, len(CONFIRMED) - 1), st.dictionaries(KEYS, JUNK, max_size=3), JUNK)
def test_a_mangled_message_is_read_or_refused_but_never_crashes(at, fields, tools):
    messages = [*CONFIRMED[:at], CONFIRMED[at] | fields, *CONFIRMED[at + 1 :]]
    with suppress(LogError):
        assert audit([{"messages": messages, "tools": tools}], **PRICES).bill > 0
