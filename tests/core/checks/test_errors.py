import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import ToolMessage

from ddr_middleware import looks_failed
from ddr_middleware.testing import call
from tests.support.agents import build, giving

PARAGRAPH = "The ferry leaves the harbour at dawn and calls at three islands on its way north.\n"
LONG = PARAGRAPH * 30
HUGE = PARAGRAPH * 1000
ROWS = [{"id": number, "port": "Oban", "berths": 12} for number in range(1000)]
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nStopIteration'


def judge(content, **fields):
    return looks_failed(ToolMessage(content, tool_call_id="1", **fields))


def text_block(text):
    return {"type": "text", "text": text, "id": "lc_1"}


def each(texts):
    return pytest.mark.parametrize("text", texts, ids=lambda text: f"{text[:16]}..{text[-16:]}")


# These count however much text follows them.
OPENINGS = [
    "Error: the berth is gone",
    "ERROR - berth 4",
    "error[E0382]: use of moved value",
    "Error 1064 (42000) near SELECT",
    "Error booking the cabin for two",
    "Error in book_cabin: berth 4",
    "fatal: bad object HEAD",
    "Database error: berth 4",
    "An error occurred (Throttling) when calling the PutItem operation",
    "Erreur : cabine 4",
    "Fehler: Kabine 4",
    "Ошибка: каюта 4",
    "错误：4号舱",
    "**Error**: berth 4",
    "## Error",
    "# Booking failed",
    "❌ Error: berth 4",
    "[ERROR] berth 4",
    "<error>berth 4</error>",
    '<error type="Timeout">berth 4</error>',
    "<tool_use_error>berth 4</tool_use_error>",
    "\x1b[31merror\x1b[0m: berth 4",
    "\ufeff\r\n  Error: berth 4",
    "KeyError: 'berth'",
    "KeyError('berth')",
    "httpx.ConnectError: [SSL] handshake",
    "java.lang.NullPointerException",
    "Uncaught TypeError: berth is null",
    "requests.exceptions.ReadTimeout: port 443",
    "Failed to reach the harbour office.",
    "Unable to book that crossing.",
    "HTTP/1.1 503",
    "404 Not Found",
    "Status code: 429",
    "success: false",
]
# These count however much text comes before them.
ENDINGS = [
    TRACE,
    "Oh no\n    at book (/srv/ferry.js:4:11)\n    at main (/srv/ferry.js:9:3)",
    "\tat org.ferry.Desk.book(Desk.java:41)\n\t... 12 more",
    "   at Ferry.Desk.Book() in C:\\Desk.cs:line 41",
    "goroutine 1 [running]:\nmain.main()",
    "thread 'main' panicked at src/main.rs:2:5:",
    "Exit code: 2",
    "[process exited with code 137]",
    "Command 'ferry' returned non-zero exit status 3.",
    "sh: 1: ferry: command not found",
    "desk.c:4:2: error: stray token",
    '{"ok": false}',
]
FAILURES = [
    "Your card was declined.",
    "Insufficient funds",
    "Pets are not allowed in cabins.",
    "Sorry, that crossing is gone.",
    "Invalid date for a crossing",
    "The call timed out.",
    "We couldn’t reach the harbour.",
    "AccessDenied",
    "NOT_FOUND",
    "Booked the cabin, but the payment failed.",
    "UNIQUE constraint failed: cabins.id",
    "<Response [403]>",
    "No matches.",
    "No results found",
    "No crossings were found on that day.",
    "0 results",
    "File /srv/cabins.txt does not exist",
    "Contents of https://example.org/a:\nnetwork error",
    "The service is down. Use another tool.",
    "Geocoder offline, try lookup_address instead.",
    "This endpoint is not responding; switch to the backup provider.",
    '{"error": "berth 4"}',
    '{"error": {"id": 7}}',
    '{"errors": [{"id": 7}], "data": null}',
    '{"errorMessage": "berth 4"}',
    '{"errcode": 40013}',
    '{"a": {"b": {"success": false}}}',
    '[{"id": 1, "ok": false}, {"id": 2, "ok": false}]',
    '{"stdout": "", "exit_code": 1}',
    '{"status": "FAILED"}',
    '{"status": "NOT_FOUND"}',
    '{"status": false}',
    '{"statusCode": 500}',
    '{"/srv/a.csv": {"result": "error", "reason": "berth 4"}}',
    '{"detail": "Not Found"}',
    '["Error: berth 4"]',
    '[false, "berth 4"]',
    "{'success': False, 'id': None}",
    "Result(id=4, is_error=True)",
    "CompletedProcess(args=['ferry'], returncode=2)",
    "id: 4\nok: false",
    json.dumps({"content": [{"type": "text", "text": "berth 4"}], "isError": True}),
    json.dumps({"content": [text_block("Error: berth 4")], "isError": False}),
    repr({"content": [text_block(json.dumps({"content": [text_block('{"ok": false}')]}))]}),
    json.dumps({"content": [text_block("Cabin 4"), text_block("Error: berth 4")]}),
    json.dumps({"body": json.dumps({"ok": False})}),
    json.dumps(json.dumps({"ok": False})),
    json.dumps({"rows": ROWS, "ok": False}),
    json.dumps({"output": HUGE + TRACE}),
    json.dumps({"ok": False, "log": "a" * 2_000_000}),
]
SUCCESSES = [
    *["", " \n", "None", "null", "[]", "{}", "false", "-1", "404", "OK"],
    "Booked, reference K7Q2.",
    "Your booking has been cancelled.",
    "Paid 404.50 for order 500",
    "Terror: a history",
    "Don't forget the tickets.",
    "TODO: fix the failed login test",
    "Use another colour for the header.",
    "The index is down 2% today.",
    "No errors found",
    "31 passed, 0 failed",
    "Finished without errors.",
    "Errors: 0\nFailures: 0",
    "Sent: 4\nFailed: 0",
    "No syntax errors or warnings were found.",
    "Exit code: 0",
    "HTTP/1.1 200 OK",
    "Saved to logs/error.log",
    "Opened https://example.org/not-found",
    'Sent, with the subject "Payment failed"',
    "Booked, and if the card is declined we will call.",
    "Deleted 3 failed jobs.",
    "Marked the invitation as declined.",
    "Invitation declined successfully.",
    "# Can't log in?\nReset your password from the sign-in page.",
    "log.txt:\n  3: ERROR",
    "| Job | Status |\n|---|---|\n| build | passed |\n| deploy | failed |",
    '[{"job": "build", "status": "passed"}, {"job": "deploy", "status": "failed"}]',
    '{"errors": [], "data": {"id": 4}}',
    '{"error": "", "ok": true}',
    '{"error": {}, "failed": 0, "isError": false}',
    '{"errcode": 0, "errmsg": "ok"}',
    "{'error': None, 'success': True}",
    "error: null\nerrors: []\nid: 4",
    '{"stdout": "done", "stderr": "", "exit_code": 0}',
    '{"id": "K7", "status": "cancelled"}',
    '{"id": "K7", "status": "pending", "paid": false}',
    '{"status": 200, "message": "Cabin booked"}',
    '{"result": 404}',
    '{"error": 0.25, "on_error": "stop"}',
    '{"id": 4, "title": "Login failed", "body": "Error: berth 4"}',
    "[false, true]",
    json.dumps({"rows": ROWS, "error": None}),
    f"# Error handling\n{LONG}",
    f"Why the first crossing failed\n{LONG}",
    f"{LONG}{TRACE}\n{LONG}",
    f'{LONG}{{"ok": false}}\n{LONG}',
    f"{LONG}try:\n    book()\nexcept KeyError:\n    raise Full('Sold out')",
]


@each(OPENINGS)
def test_an_opening_fails_a_text_of_any_length(text):
    assert [judge(f"{text}\n{rest}") for rest in ("", LONG, HUGE)] == [True] * 3


@each(ENDINGS)
def test_an_ending_fails_a_text_of_any_length(text):
    assert [judge(start + text) for start in ("", LONG, HUGE)] == [True] * 3


@each(FAILURES)
def test_a_plain_failure_is_caught(text):
    assert judge(text) is True


@each(SUCCESSES)
def test_anything_else_passes(text):
    assert judge(text) is False


def test_an_error_status_needs_no_words():
    assert judge("Booked.", status="error")


@pytest.mark.parametrize("is_reliable", [True, False])
def test_a_reliable_status_outranks_the_words(is_reliable):
    tool = giving("Error: a line of the file", metadata={"status_is_reliable": is_reliable})
    agent, _ = build(call("act"), tools=[tool])
    result = agent.invoke({"messages": "Go"})["messages"][2]
    assert looks_failed(result) is not is_reliable
    assert looks_failed(result.model_copy(update={"status": "error"}))


@pytest.mark.parametrize("is_ok", [True, False])
def test_structured_content_is_read(is_ok):
    assert judge("Done", artifact={"structured_content": {"ok": is_ok}}) is not is_ok


@pytest.mark.parametrize(
    "block",
    [
        "Error: berth 4",
        text_block("Error: berth 4"),
        {"type": "json", "json": {"booking": {"ok": False}}},
        {"type": "resource", "resource": {"uri": "ferry://4", "text": '{"ok": false}'}},
        {"type": "tool_result", "content": [text_block("berth 4")], "is_error": True},
    ],
)
def test_a_failure_may_be_in_any_block(block):
    others = [text_block(LONG), {"type": "image", "base64": "AAAA", "mime_type": "image/png"}] * 20
    assert not judge(others)
    assert judge([*others, block, *others])


def test_a_block_that_holds_itself_gets_a_verdict():
    loop = []
    loop.append(loop)
    assert not judge([{"type": "json", "json": loop}])


FRAGMENTS = [*"{}[]()<>\"'\\:=,- \n\r\0", "\\u", "\\ud800", "\x1b[", "error", "text", "1."]
noise = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=40).map("".join)
texts = st.builds(lambda text, times: text * times, noise, st.sampled_from([1, 1, 30, 2000]))


@given(texts)
def test_nothing_after_an_error_opening_hides_it(text):
    assert judge(f"Error: berth 4 {text}")


@given(texts, st.booleans(), st.sampled_from([json.dumps, repr]))
def test_no_neighbouring_string_hides_a_flag(text, flag_first, dump):
    fields = [("ok", False), ("text", text)]
    assert judge(dump(dict(fields if flag_first else reversed(fields))))
