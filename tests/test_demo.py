import os
import re
import socket
import subprocess
import sys

import pytest

from ddr_middleware.cli import main
from tests.support import eval_models
from tests.support.providers import HttpError, ModelServer, Reply, Usage, call


@pytest.fixture
def demo(capsys, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def demo(*arguments):
        status = main(["demo", *map(str, arguments)])
        output = capsys.readouterr()
        if status:
            (line,) = output.err.splitlines()
            return status, line
        return status, output.out

    return demo


def row(output, label):
    return re.split(r"\s{2,}", re.search(rf"^{label}  .*", output, re.MULTILINE)[0])[1:]


def scene(output, question):
    """The lines of a request's run with the middleware, each cut after its first word."""
    lines = output.split(f"> {question}\n")[1].split("\n\n")[0].split("  With ")[-1].splitlines()
    return [line.split()[0] for line in lines[1:]]


def test_it_shows_a_file_with_one_model_call_follow_ups_and_a_chain(demo):
    status, output = demo()
    assert status == 0
    assert "the model is scripted" in output
    assert scene(output, "Show timetable.txt") == ["model", "tool", "direct"]
    assert re.findall(r"^ +direct (.*)", output, re.MULTILINE)[-2:] == [
        "I sent it to Ana.",
        "Bonjour Éric !",
    ]
    rows = [row(output, label) for label in ("show", "sold out", "chain", "one line")]
    assert [cells[0] for cells in rows] == ["2 -> 1", "2 -> 2", "3 -> 1 + 1 check", "2 -> 1"]
    assert [cells[-1].split()[1] for cells in rows] == ["saved", "lost", "saved", "saved"]
    assert '    follow get_booking(booking="M3X8"), get_booking(booking="P5T1")' in output
    assert row(output, "follow-ups")[0] == "3 -> 2"
    assert "Model calls saved: 4 of 20. The agent made 12, and the middleware 4" in output
    assert len(output.splitlines()) <= 125


def test_bookings_are_checked_twice_then_remembered_and_a_quiet_failure_is_caught(demo):
    _, output = demo()
    times = ("9:40", "11:10", "14:50", "18:20")
    assert [scene(output, f"Book the {time} train")[2:] for time in times] == [
        ["check", "direct", "(Checked:"],
        ["check", "direct", "(Checked:"],
        ["direct", "(Remembered:"],
        ["check", "model", "(Handed"],
    ]
    assert "direct You are booked on the 14:50, reference H2D6." in output
    assert "model  I could not get the 18:20: your seat is on the 21:30" in output
    rows = [row(output, f"book {time}") for time in times]
    assert [cells[0][5:] for cells in rows] == ["1 + 1 check"] * 2 + ["1", "2 + 1 check"]
    assert [cells[-1].split()[1] for cells in rows] == ["saved", "saved", "saved", "lost"]


def test_the_time_follows_from_the_calls_and_the_stated_speed(demo):
    _, output = demo()
    calls, seconds, _, written, _ = (cell.split(" -> ") for cell in row(output, "chain"))
    assert "0.5 s for each model call, and 50 output tokens a second" in output
    for counts, time, tokens in zip(calls, seconds, written, strict=True):
        count = sum(map(int, re.findall(r"\d+", counts)))
        assert time == f"{count * 0.5 + int(tokens.replace(',', '')) / 50:.1f}"


def test_a_real_clients_check_is_charged_to_the_saving(demo):
    def model(request):
        if eval_models.is_check(request):
            return Reply(eval_models.verdicts(request), usage=Usage(400, 20))
        if request.messages[-1].text != "Book the 9:40 train":
            return Reply("From the server.", usage=Usage(1000, 7))
        calls = [call("book_train", departure="9:40")]
        return Reply(
            calls=eval_models.signalled(calls, request.tools, "Done."), usage=Usage(100, 5)
        )

    with ModelServer(model) as server:
        _, output = demo("--model", "openai:local", "--base-url", server.openai_url)
    assert row(output, "book 9:40") == ["2 -> 1 + 1 check", "1,100 -> 500", "12 -> 25", "587 saved"]


def test_a_users_file_may_have_a_samples_name(demo, tmp_path):
    (tmp_path / "test.txt").write_text("Mine.")
    assert {"Mine.", "Bonjour Éric !"} < set(
        re.findall(r"direct (.*)", demo(tmp_path / "test.txt")[1])
    )


def test_the_figures_follow_the_users_file(demo, tmp_path):
    (tmp_path / ".my notes.txt").write_text("Café au lait. " * 500, encoding="utf-16")
    _, output = demo(tmp_path / ".my notes.txt")
    assert "direct Café au lait." in output
    assert re.fullmatch(r"4,\d\d\d saved", row(output, "show")[-1])


def test_a_file_that_goes_to_the_model_says_why(demo, tmp_path):
    (tmp_path / "a.txt").write_text("")
    _, output = demo(tmp_path / "a.txt")
    assert row(output, "show")[0] == "2 -> 2"
    assert "is empty ('open_file')" in output


def test_control_codes_in_a_file_do_not_reach_the_terminal(demo, tmp_path):
    (tmp_path / "a.txt").write_text("A line of plain text, then \x1b[31mred\r\nand more.")
    assert r"\x1b[31mred\r\n" in demo(tmp_path / "a.txt")[1]


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.txt", "No such file"), ("folder", "folder"), ("a.png", "binary")]
)
def test_a_bad_file_gets_one_line_with_the_cause(demo, tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    status, line = demo(tmp_path / name)
    assert status == 1
    assert cause in line
    assert "the user" not in line


def test_it_runs_as_a_module_with_no_extra_on_an_ascii_terminal():
    extras = ["bpe_openai", "genai_prices", "langchain_openai", "matplotlib", "regex", "tqdm"]
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({extras}));"
        "runpy.run_module('ddr_middleware', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, "demo"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"direct Bonjour \xc9ric !" in output


def test_a_real_client_takes_the_scripts_place(demo):
    def model(request):
        last = request.messages[-1]
        if last.text != "Show test.txt":
            return Reply("From the server.", usage=Usage(1000, 7))
        signal = [call("return_direct")] if "return_direct" in request.tools else []
        return Reply(calls=[call("open_file", path="test.txt"), *signal], usage=Usage(100, 5))

    with ModelServer(model) as server:
        status, output = demo("--model", "openai:local", "--base-url", server.openai_url)
    assert status == 0
    assert "scripted" not in output
    assert "direct Bonjour Éric !" in output
    assert row(output, "one line") == ["2 -> 1", "1,100 -> 100", "12 -> 5", "1,007 saved"]


def test_a_model_cannot_open_the_files_beside_the_users(demo, tmp_path):
    (tmp_path / "a.txt").write_text("To be shown.")
    (tmp_path / "diary.txt").write_text("Private.")
    both = [call("open_file", path="a.txt"), call("open_file", path="diary.txt")]

    def model(request):
        return both if request.messages[-1].text == "Show a.txt" else "Done."

    with ModelServer(model) as server:
        _, output = demo(tmp_path / "a.txt", "--model", "openai:x", "--base-url", server.openai_url)
    assert "tool   To be shown." in output
    assert "'diary.txt' does not exist." in output


def test_a_run_with_no_direct_return_is_not_counted_as_a_saving(demo):
    def model(request):
        return Reply("No.", usage=Usage(100, 5 if "return_direct" in request.tools else 50))

    with ModelServer(model) as server:
        _, output = demo("--model", "openai:x", "--base-url", server.openai_url)
    assert row(output, "show")[-1] == "45 fewer, with no direct return"


def test_a_call_that_the_model_garbles_shows_in_the_trace(demo):
    with ModelServer(lambda _: [{"name": "open_file", "args": "{test.txt"}]) as server:
        _, output = demo("--model", "openai:x", "--base-url", server.openai_url)
    assert "model  invalid: open_file({test.txt)\n" in output


def test_a_model_that_never_stops_gets_one_line(demo):
    with ModelServer(lambda _: [call("open_file", path="test.txt")]) as server:
        result = demo("--model", "openai:x", "--base-url", server.openai_url)
    assert result == (1, "ddr: openai:x kept calling tools, and never answered.")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--model", "openai:gpt-6-luna"], "set OPENAI_API_KEY"),
        (["--model", "groq:llama"], "langchain-groq"),
        (["--model", "nobody:x"], "nobody"),
        (["--model", "gpt-6-luna"], "provider:name"),
        (["--base-url", "http://127.0.0.1:1"], "needs --model"),
        (["--model", "openai:x", "--base-url", "127.0.0.1"], "http://"),
    ],
)
def test_a_model_that_cannot_be_loaded_gets_one_line(demo, arguments, advice):
    status, line = demo(*arguments)
    assert status == 1
    assert advice in line


def test_an_unreachable_server_gets_one_line(demo):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        status, line = demo("--model", "openai:x", "--base-url", url)
    assert status == 1
    assert f"Cannot reach {url}" in line


@pytest.mark.parametrize(
    ("code", "advice"), [(401, "check OPENAI_API_KEY"), (404, "No such model")]
)
def test_a_refusal_gets_one_line(demo, code, advice):
    with ModelServer([HttpError(code, "No such model")]) as server:
        status, line = demo("--model", "openai:x", "--base-url", server.openai_url)
    assert status == 1
    assert advice in line
