import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import ToolMessage

from ddr_middleware import looks_failed

PARAGRAPH = "The ferry leaves the harbour at dawn and calls at three islands on its way north.\n"
LONG = PARAGRAPH * 30
HUGE = PARAGRAPH * 1000
ROWS = [{"id": number, "port": "Oban", "berths": 12} for number in range(1000)]
PYTHON_TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nStopIteration'


def judge(content, **fields):
    return looks_failed(ToolMessage(content, tool_call_id="1", **fields))


def text_block(text):
    return {"type": "text", "text": text}


def by_kind(table):
    cases = [
        pytest.param(text, id=f"{kind}-{number}")
        for kind, texts in table.items()
        for number, text in enumerate(texts)
    ]
    return pytest.mark.parametrize("text", cases)


# These count however much text follows them.
OPENINGS = {
    "error word": [
        "Error: the berth is gone",
        "ERROR - berth 4",
        "error[E0382]: use of moved value",
        "Error 1064 (42000) near SELECT",
        "Error booking the cabin for two",
        "Error in book_cabin: berth 4",
        "fatal: bad object HEAD",
        "Database error: berth 4",
        "An error occurred (Throttling) when calling the PutItem operation",
    ],
    "language": [
        "Erreur : cabine 4",
        "Échec de la réservation",
        "Erreur lors de la réservation",
        "Fehler: Kabine 4",
        "Errore: cabina 4",
        "Erro ao reservar",
        "Błąd: kabina 4",
        "Ошибка: каюта 4",
        "خطأ: المقصورة 4",
        "错误：4号舱",
        "エラー: 4号室",
        "오류: 4호실",
    ],
    "decoration": [
        "**Error**: berth 4",
        "## Error",
        "# Booking failed",
        "❌ Error: berth 4",
        "[ERROR] berth 4",
        "<error>berth 4</error>",
        "<tool_use_error>berth 4</tool_use_error>",
        "\x1b[31merror\x1b[0m: berth 4",
        "\ufeff\r\n  Error: berth 4",
        "2031-04-02T09:15:00Z ERROR berth 4",
    ],
    "exception": [
        "KeyError: 'berth'",
        "KeyError('berth')",
        "httpx.ConnectError: [SSL] handshake",
        "java.lang.NullPointerException",
        "Uncaught TypeError: berth is null",
        "requests.exceptions.ReadTimeout: port 443",
    ],
    "headline": [
        "Failed to reach the harbour office.",
        "Unable to book that crossing.",
        "Sorry, that crossing is gone.",
        "The 9:40 crossing is sold out.",
        "Invalid date for a crossing",
    ],
    "http": ["HTTP/1.1 503", "404 Not Found", "502 Bad Gateway", "Status code: 429"],
}

# These count however much text comes before them.
ENDINGS = {
    "trace": [
        PYTHON_TRACE,
        "Oh no\n    at book (/srv/ferry.js:4:11)\n    at main (/srv/ferry.js:9:3)",
        "\tat org.ferry.Desk.book(Desk.java:41)\n\t... 12 more",
        "   at Ferry.Desk.Book() in C:\\Desk.cs:line 41",
        "goroutine 1 [running]:\nmain.main()",
        "thread 'main' panicked at src/main.rs:2:5:",
        "\tfrom desk.rb:4:in 'book'",
        "#0 /srv/desk.php(4): book()\n#1 {main}",
    ],
    "exit code": [
        "Exit code: 2",
        "[process exited with code 137]",
        "exit status 1",
        "Command 'ferry' returned non-zero exit status 3.",
    ],
    "command line": [
        "sh: 1: ferry: command not found",
        "desk.c:4:2: error: stray token",
        "make: *** [all] Interrupt",
        "npm ERR! code E404",
        "==== 2 failed, 31 passed in 0.4s ====",
        "CONFLICT (content): desk.py",
        "Segmentation fault",
    ],
}

FAILURES = {
    "refusal": [
        "Your card was declined.",
        "Insufficient funds",
        "Pets are not allowed in cabins.",
        "A booking with that reference already exists.",
        "Rate limit reached, wait 20 s",
        "The message wasn’t sent.",
        "Only 2 berths left.",
        "The date must be in the future.",
        "The operation was cancelled.",
        "Please confirm the passenger's age.",
        "The lorry is over the weight limit.",
        "Query OK, 0 rows affected",
        "SOLD_OUT",
        "AccessDenied",
    ],
    "nothing found": [
        "No matches.",
        "No results found",
        "No crossings on that day.",
        "0 results",
        "Cabin 41 does not exist",
        '"Unknown port"',
    ],
    "language": [
        "Aucune traversée ce jour-là.",
        "Die Fähre ist ausgebucht.",
        "No se pudo reservar.",
        "Pagamento recusado",
        "Не удалось забронировать каюту",
        "预订失败",
        "予約できませんでした",
        "예약에 실패했습니다",
        "تعذر إتمام الحجز",
    ],
    "short report": [
        "<Response [403]>",
        "ECONNRESET",
        "UNIQUE constraint failed: cabins.id",
        "1. Booked the cabin\n2. Could not book the car",
        "1. https://example.org/a saved\n2. https://example.org/b failed",
        "Reference: K7\n**Status:** failed",
        "0 errors, 1 failed",
        "No errors in the form, but the payment was refused.",
    ],
    "flag": [
        '{"error": "berth 4"}',
        '{"error": {"id": 7}}',
        '{"errors": [{"id": 7}], "data": null}',
        '{"ok": false}',
        '{"a": {"b": {"success": false}}}',
        '[{"id": 1, "ok": true}, {"id": 2, "ok": false}]',
        '{"errorMessage": "berth 4"}',
        '{"errcode": 40013}',
        '{"booked": false}',
        '{"id": 4, "booked": false}',
        '{"paid": false}',
        '{"result": false}',
        '{"acknowledged": true, "deletedCount": 0}',
        '{"stdout": "", "exit_code": 1}',
        'The office said:\n```json\n{"ok": false}\n```',
    ],
    "flag under a longer name": [
        *(f'{{"error_{part}": "berth 4"}}' for part in ("class", "name", "id", "string", "cause")),
        '{"errorOccurred": true}',
        '{"errorNum": 12}',
        '{"erreurs": ["quai 4"]}',
        '{"rejection_reason": "berth 4"}',
        '{"FailedEntryCount": 1}',
        '{"id": 4, "failedRecipients": ["ann"]}',
        '{"booking_success": false}',
        '{"paymentSuccessful": false}',
        '{"email_sent": false}',
        '{"is_booked": false}',
    ],
    "flag under an escaped name": [json.dumps({"échec": True}), json.dumps({"成功": False})],
    "flag first in a tuple": ['[false, "berth 4"]', "[false, null]", "(False, 'berth 4')"],
    "words around data": [
        f'Sending {{"id": 4}}\n{LONG}KeyError: berth (4)',
        'The request {"id": 4} was refused.',
        f'{LONG}{{\n  "ok": false\n}}',
    ],
    "status": [
        '{"status": "FAILED"}',
        '{"status": "ZERO_RESULTS"}',
        '{"status": false}',
        '{"status": "errored"}',
        '{"status": "undelivered"}',
        '{"statusCode": 500}',
        '{"code": -32601}',
        '{"id": 1, "a": 2, "b": 3, "c": 4, "payment_status": "declined"}',
    ],
    "message field": [
        '{"detail": "Not authenticated"}',
        '{"id": 1, "a": 2, "b": 3, "c": 4, "message": "The cabin is taken"}',
        json.dumps({"msg": "余额不足"}),
        '{"Oban": "closed for maintenance"}',
        '["Error: berth 4"]',
    ],
    "repr": [
        "{'success': False, 'id': None}",
        "b'{\"ok\": false}'",
        "Result(id=4, is_error=True)",
        "CompletedProcess(args=['ferry'], returncode=2)",
        "{ id: 4, ok: false }",
        "{:ok=>false}",
        "(False, 'berth 4')",
    ],
    "yaml": [
        "id: 4\nok: false",
        "---\nbooking:\n  result:\n    success: no",
        "errors:\n- berth 4",
        "- id: 1\n  status: done\n- id: 2\n  status: rejected",
    ],
    "markup": [
        "<?xml version='1.0'?><Error><Code>Berth4</Code></Error>",
        "<s:Envelope><s:Body><s:Fault><id>4</id></s:Fault></s:Body></s:Envelope>",
        '<booking success="false"/>',
        f"<!DOCTYPE html><html><head><title>503 Oh dear</title></head><body>{LONG}</body></html>",
        f"<html><body><h1>Page not found</h1>{LONG}</body></html>",
    ],
    "data in a string": [
        json.dumps([text_block(text) for text in ("Cabin 4", "Sold out.", "Goodbye")]),
        json.dumps({"body": json.dumps({"ok": False})}),
        json.dumps(json.dumps({"ok": False})),
        json.dumps({"output": LONG + PYTHON_TRACE}),
    ],
    "in the middle": [
        f"{LONG}{PYTHON_TRACE}\n{LONG}",
        f'{LONG}{{"ok": false}}\n{LONG}',
        f"title: Ferries\n{LONG}error: an example\n{LONG}",
    ],
    "after much data": [
        json.dumps({"ok": False, "rows": ROWS}),
        json.dumps({"rows": ROWS, "ok": False}),
        json.dumps({"rows": ROWS, "ok": False}, indent=2),
        json.dumps({"log": HUGE, "error": "berth 4"}),
        json.dumps({"output": HUGE + PYTHON_TRACE}),
        json.dumps({"body": json.dumps({"rows": ROWS, "ok": False})}),
        repr({"rows": ROWS, "ok": False}),
        "rows:\n" + "- id: 4\n  port: Oban\n" * 2000 + "ok: false\n" + "a: 1\n" * 20,
        "log: |\n" + "  calm sea\n" * 4000 + "ok: false",
        json.dumps({"rows": ROWS}) + "\nExit code: 1",
    ],
}

SUCCESSES = {
    "a note": ["Don't forget the tickets.", "Pack and do not be late.", "- need to ring the port"],
    "a value": ["false"],
    "empty": ["", " \n", "None", "null", "[]", "{}"],
    "ordinary": [
        "Bonjour Éric !",
        "117.5",
        "-1",
        "404",
        "True",
        "Booked, reference K7Q2.",
        "Your booking has been cancelled.",
        "预订成功",
        "Каюта забронирована",
        "Paid 404.50 for order 500",
        "Terror: a history",
    ],
    "absence of trouble": [
        "No errors found",
        "31 passed, 0 failed",
        "Finished without errors.",
        "Errors: 0\nFailures: 0",
        "No syntax errors or warnings were found.",
        "Aucune erreur.",
        "Exit code: 0",
        "HTTP/1.1 200 OK",
        "Already up to date.",
    ],
    "mention": [
        "Saved to logs/error.log",
        "Opened https://example.org/not-found",
        'Sent, with the subject "Payment failed"',
        "Booked. If you cannot come, call us.",
        "Your code is 7712. Do not share it.",
        "1. Fixing a failed build\n   https://example.org/a\n   Error: what it means\n\n"
        "2. TypeError: x is undefined\n   https://example.org/b",
    ],
    "clear flag": [
        '{"error": null}',
        '{"errors": [], "data": {"id": 4}}',
        '{"error": "", "ok": true}',
        '{"error": {}, "failed": 0, "isError": false}',
        '{"errcode": 0, "errmsg": "ok"}',
        '{"error_id": null, "errorOccurred": false, "FailedEntryCount": 0, "failedItems": []}',
        '{"booking_success": true, "notify_on_success": false}',
        '[true, "berth 4"]',
        "{'error': None, 'success': True}",
        "error: null\nerrors: []\nid: 4",
        "error:\nid: 4",
        'The office said: {"id": 4, "error": null}',
        '{"stdout": "done", "stderr": "", "exit_code": 0}',
        "<result><error/><id>4</id></result>",
        "<result><errors></errors><id>4</id></result>",
    ],
    "data": [
        '{"id": "K7", "status": "cancelled"}',
        '{"status": 200, "message": "Cabin booked"}',
        '{"mean_squared_error": 0.25, "on_error": "stop"}',
        '{"id": 4, "title": "Login failed", "state": "open"}',
        '{"id": 4, "port": "Oban", "berths": 2, "pets": false, "deleted": false}',
        json.dumps([{"text": text} for text in ("Hello", "I can't come", "Pity")]),
        json.dumps({"rows": ROWS, "error": None}),
    ],
    "document": [
        f"# Error handling\n{LONG}",
        f"Errors and exceptions\n{LONG}",
        f"Why the first crossing failed\n{LONG}",
        f"{LONG}The engine failed, and the error was not found for a week.\n{LONG}",
        f"<html><head><title>Error handling</title></head><body>{LONG}</body></html>",
        f"{LONG}try:\n    book()\nexcept KeyError as error:\n    raise Full('Sold out')",
    ],
}


@by_kind(OPENINGS)
def test_an_opening_fails_a_text_of_any_length(text):
    assert [judge(f"{text}\n{rest}") for rest in ("", PARAGRAPH * 8, LONG, HUGE)] == [True] * 4


@by_kind(ENDINGS)
def test_an_ending_fails_a_text_of_any_length(text):
    assert [judge(start + text) for start in ("", PARAGRAPH * 8, LONG, HUGE)] == [True] * 4


@by_kind(FAILURES)
def test_a_failure_is_caught(text):
    assert judge(text) is True


@by_kind(SUCCESSES)
def test_a_success_passes(text):
    assert judge(text) is False


def test_an_error_status_needs_no_words():
    assert judge("Booked.", status="error")


@pytest.mark.parametrize(
    "block",
    [
        "Error: berth 4",
        text_block("Sold out."),
        {"type": "text-plain", "text": "Sold out.", "mime_type": "text/plain"},
        {"type": "json", "json": {"booking": {"ok": False}}},
        {"type": "resource", "resource": {"uri": "ferry://4", "text": '{"ok": false}'}},
        {"type": "tool_result", "content": [text_block("berth 4")], "is_error": True},
    ],
)
@pytest.mark.parametrize("position", [0, 5, 10])
def test_a_failure_may_be_in_any_block(block, position):
    blocks = [text_block(LONG)] * 10
    assert judge([*blocks[:position], block, *blocks[position:]])


def test_the_last_of_very_many_blocks_is_read():
    assert judge([text_block("Booked.")] * 5000 + [text_block("Sold out.")])


@pytest.mark.parametrize(
    "blocks",
    [
        [],
        [text_block("Booked."), "Paid."],
        [{"type": "image", "base64": "AAAA" * 9000, "mime_type": "image/png"}],
        [{"type": "json", "json": {"error": None, "errors": [], "ok": True}}],
        [{"type": "text", "text": None}],
        [text_block(f"{PARAGRAPH * 8}The engine failed.\n{LONG}")] * 500,
    ],
)
def test_blocks_without_a_failure_pass(blocks):
    assert not judge(blocks)


def test_a_block_that_holds_itself_is_read_once():
    loop = []
    loop.append(loop)
    assert not judge([{"type": "json", "json": loop}])


@pytest.mark.parametrize("wrap", [str, lambda text: [text_block(text)], lambda text: [{"a": text}]])
def test_a_huge_text_is_not_copied(wrap):
    message = ToolMessage(wrap(f" {HUGE * 100} "), tool_call_id="1")
    looks_failed(message)
    tracemalloc.start()
    try:
        looks_failed(message)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(HUGE) * 5


def test_importing_compiles_no_rule():
    program = """
import gc
from ddr_middleware._decision.guess._pattern import Pattern
rules = [rule for rule in gc.get_objects() if type(rule) is Pattern]
assert rules and not any("re" in vars(rule) for rule in rules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


FRAGMENTS = [
    *"{}[]()<>\"'\\:=,- \n\r\0",
    "\\u",
    "\\ud800",
    "\x1b[",
    "error",
    "text",
    "<html>",
    "1.",
]
noise = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=40).map("".join)
texts = st.builds(lambda text, times: text * times, noise, st.sampled_from([1, 1, 30, 2000]))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | noise,
    lambda inner: st.lists(inner) | st.dictionaries(noise | st.integers(), inner),
    max_leaves=8,
)
blocks = texts | st.dictionaries(
    st.sampled_from(["type", "text", "json"]), values | st.just("text")
)


@given(texts | st.lists(blocks, max_size=4))
def test_any_content_gets_a_verdict(content):
    assert isinstance(judge(content), bool)


@given(texts)
def test_nothing_after_an_error_opening_hides_it(text):
    assert judge(f"Error: berth 4 {text}")


@given(texts, st.booleans(), st.sampled_from([json.dumps, repr]))
def test_no_neighbouring_string_hides_a_flag(text, flag_first, dump):
    fields = [("ok", False), ("name", text)]
    assert judge(dump(dict(fields if flag_first else reversed(fields))))
