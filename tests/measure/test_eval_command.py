"""`ddr eval`, as a user runs it."""

import _thread
import json
import signal
import socket
import subprocess
import sys
import threading

import pytest

from ddr_middleware.cli import main
from ddr_middleware.measure._figures import _figure_class
from ddr_middleware.measure._prices import listed_tiers
from tests.support import eval_models
from tests.support.providers import HttpError, ModelServer, call

AGENT = """
from langchain.agents import create_agent

def ping() -> str:
    "Ping."
    print("noise")
    return "pong"

def build(model, middleware):
    return create_agent(model, [ping], middleware=middleware)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    tasks = [{"prompt": f"Hello {n}", "contains": "hi"} for n in range(3)]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    return tmp_path


def command(url, *flags):
    return ["eval", "--model", "openai:local", "--base-url", url, "--tasks", "tasks.json", *flags]


def test_the_table_and_the_plot_need_no_price(folder, capsys):
    def model(request):
        if "return_direct" in request.tools:
            return HttpError(400) if request.messages[-1].text == "Hello 0" else "\x1b[2JBye"
        return "Hi"

    with ModelServer(model) as server:
        assert main(command(server.openai_url, "--plot", "plot.png")) == 0
    text = capsys.readouterr().out
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "Success, % 100.0 100.0 0.0 100.0" in rows
    assert "Provider errors 0 0 1 0" in rows
    assert "Cost, USD per 1,000 tasks n/a n/a n/a n/a" in rows
    assert "2: the answer lacks 'hi'" in rows
    assert "give --input-price" in text
    assert "\x1b" not in text
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_json_of_the_users_agent(folder, capsys):
    (folder / "eval_test_agent.py").write_text(AGENT)
    (folder / "tasks.json").write_text('{"prompt": "Ping", "exact": "pong", "direct": true}')

    def model(request):
        if request.messages[-1].role != "user":
            return "pong!"
        return eval_models.signalled([call("ping")], request.tools)

    with ModelServer(model) as server:
        flags = ["--agent", "eval_test_agent:build", "--json", "--repeat", "2", "--arms", "tool"]
        assert main(command(server.openai_url, *flags)) == 0
    output = capsys.readouterr()
    report = json.loads(output.out)
    assert output.err == "noise\n" * 4
    assert list(report) == [
        *("format_version", "model", "tasks", "repeat", "prices", "arms"),
        *("resumed", "results_file", "trials"),
    ]
    assert report["format_version"] == 1
    assert report["arms"]["tool"]["differences"]["exact"] == {
        "mean": 1,
        "low": -1,
        "high": 1,
        "tasks": 1,
    }


@pytest.mark.parametrize("calls_tools", [False, True])
def test_a_model_that_calls_no_tool_does_not_pass_for_faultless(capsys, calls_tools):
    def model(request):
        asked = calls_tools and request.messages[-1].text == "Hello 0"
        return [call("calculator", expression="1")] if asked else "Hi"

    with ModelServer(model) as server:
        assert main(command(server.openai_url, "--arms", "tool")) == 0
    assert ("never called a tool" in capsys.readouterr().out) is not calls_tools


def test_the_reasons_for_missed_returns_are_printed(folder, capsys):
    (folder / "tasks.json").write_text('{"prompt": "Go", "contains": "hi", "direct": true}')

    def model(request):
        if request.messages[-1].role != "user":
            return "Hi"
        return eval_models.book(0) + [call("return_direct")] * ("run_steps" in request.tools)

    with ModelServer(model) as server:
        assert main(command(server.openai_url, "--arms", "tool,chain")) == 0
    assert (
        "\n\nMissed returns with signal tool:\n  1: the model did not ask (not_asked)\n"
        "Missed returns with chains:\n  1: a call failed (failed)\n\n"
    ) in capsys.readouterr().out


def test_a_bad_key_is_one_line(folder, capsys):
    with ModelServer(lambda _: HttpError(401)) as server:
        assert main(command(server.openai_url)) == 1
    line = "ddr: The server refused the key for openai:local: check OPENAI_API_KEY.\n"
    assert (capsys.readouterr().err, len(server.requests)) == (line, 1)
    assert not list(folder.glob("ddr-eval*"))


def test_an_unreachable_server_is_one_line(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert main(command(url)) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"ddr: Cannot reach {url}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "plot.gif"], "must end in .png"),
        (["--results", "nowhere/results.jsonl"], "cannot write nowhere"),
        (["--results", "nowhere/"], "there is no folder nowhere"),
        (["--results", "tasks.json"], "is not a results file"),
        (["--agent", "agent.py"], "Name the agent as module:factory"),
        (["--agent", "json:build"], "Cannot load json:build: AttributeError"),
        (["--tasks", "absent.json"], "absent.json: No such file"),
    ],
)
def test_a_wrong_flag_costs_nothing(capsys, flags, message):
    with ModelServer() as server:
        assert main(command(server.openai_url, *flags)) == 1
    assert message in capsys.readouterr().err
    assert not server.requests


def test_only_the_plot_needs_the_extra(folder, monkeypatch, capsys):
    for module in ("genai_prices", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, module, None)
    listed_tiers.cache_clear()
    _figure_class.cache_clear()
    with ModelServer(lambda _: "Hi") as server:
        assert main(command(server.openai_url, "--plot", "plot.png")) == 1
        assert 'pip install ".[measure]"' in capsys.readouterr().err
        (folder / "tasks.json").write_text('{"prompt": "Go", "matches": "h.*"}')
        assert main(command(server.openai_url, "--arms", "none")) == 0
    assert len(server.requests) == 1


def stopping_at_the_fifth(stop):
    """A server that calls `stop` while its fifth request is under way."""

    def model(request):
        if len(server.requests) == 5:
            stop()
        return "Hi"

    server = ModelServer(model)
    return server


def test_a_killed_run_resumes(capsys):
    with stopping_at_the_fifth(lambda: (process.kill(), process.wait())) as server:
        arguments = command(server.openai_url)
        process = subprocess.Popen([sys.executable, "-m", "ddr_middleware", *arguments])
        assert process.wait(60) != 0
        assert main(arguments) == 0
    assert "4 of 12 runs were read from ddr-eval-" in capsys.readouterr().out
    assert len(server.requests) == 13


def test_ctrl_c_keeps_the_run_that_is_under_way(capsys, request):
    pressed = threading.Event()

    def interrupt(*_):
        pressed.set()
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with stopping_at_the_fifth(lambda: (_thread.interrupt_main(), pressed.wait(30))) as server:
        assert main(command(server.openai_url)) == 130
        said = capsys.readouterr().err
        assert said.startswith("ddr: interrupted. Finished runs (5) are kept in ddr-eval-")
        assert main(command(server.openai_url)) == 0
    assert len(server.requests) == 12


def test_ctrl_c_does_not_wait_for_a_request_that_hangs():
    released = threading.Event()
    code = (
        "import signal, sys; from ddr_middleware.cli import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    with stopping_at_the_fifth(
        lambda: (process.send_signal(signal.SIGINT), released.wait(90))
    ) as server:
        process = subprocess.Popen([sys.executable, "-c", code, *command(server.openai_url)])
        try:
            assert process.wait(60) == 130
        finally:
            released.set()


REVIEWED = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

def ping() -> str:
    "Ping."
    return "pong"

{kind} build(model, middleware):
    review = HumanInTheLoopMiddleware({{"ping": True}}, {mode})
    return create_agent(model, [ping], middleware=[review, *middleware])
"""


@pytest.mark.parametrize(
    ("kind", "mode"), [("def", ""), ("async def", "interrupt_mode='per_call'")]
)
def test_a_wait_for_review_is_explained_and_a_flag_approves(folder, capsys, kind, mode):
    name = f"reviewed_{len(kind)}"
    (folder / f"{name}.py").write_text(REVIEWED.format(kind=kind, mode=mode))

    def model(request):
        needs_more = request.messages[0].text != "Hello 0" and len(request.messages) < 5
        return [call("ping"), call("ping")] if needs_more else "Hi"

    with ModelServer(model) as server:
        flags = command(server.openai_url, "--agent", f"{name}:build", "--arms", "tool")
        assert main(flags) == 0
        text = capsys.readouterr().out
        assert "wait for a person (4) count as failures.\n--approve" in text
        assert main([*flags, "--approve", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["resumed"] == 2
    assert [arm["means"]["success"] for arm in report["arms"].values()] == [1, 1]
    assert [message.text for message in server.requests[-1].messages[-2:]] == ["pong", "pong"]
