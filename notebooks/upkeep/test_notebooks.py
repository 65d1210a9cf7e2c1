"""Execute copies of the notebooks, offline and through a real provider's client on loopback."""

import re
import subprocess
import sys

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

from notebooks.upkeep.refresh import FOLDER, NOTEBOOKS, execute
from tests.support.providers import ModelServer, call

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

LOOPBACK_ONLY = """
import pytest_socket
pytest_socket.socket_allow_hosts(["127.0.0.1"], allow_unix_socket=True)
"""
# Setting a model also turns on the real services, which no test may contact.
KEEP_STAND_INS = """
import ddr_middleware.tools, stand_ins
ddr_middleware.tools.WeatherTool = stand_ins.made_up_weather
ddr_middleware.tools.SearchTool = lambda backend: stand_ins.made_up_search()
"""
ARGUMENTS = {
    "book": {"train": "9:40"},
    "book_room": {"room": 4},
    "calculator": {"expression": "1 / 0"},
    "open_file": {"path": "test.txt"},
    "recall": {"kind": "facts"},
    "remember": {"kind": "facts", "text": "Pays in $ and in $."},
    "run_steps": {"steps": [{"tool": "open_file", "args": '{"path": "test.txt"}'}]},
    "send": {"to": "Ana", "body": "Hi"},
    "search": {"query": "electricity"},
    "weather": {"location": "Paris"},
    "write_todos": {"todos": []},
}


@pytest.fixture(autouse=True)
def kernel_environment(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    # Without bytecode, each new kernel spends most of its time compiling the libraries.
    if sys.dont_write_bytecode:
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))


def read(path):
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def run(notebook, model=None):
    setting = code_cells(notebook)[0]
    assert setting.source.startswith("MODEL = None"), "Commit notebooks with no real model set."
    setting.source = f"{LOOPBACK_ONLY}{KEEP_STAND_INS if model else ''}MODEL = {model!r}"
    execute(notebook)
    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []


def uses_no_tool(request):
    return "I cannot help with that."


def uses_every_tool_twice(request):
    if not request.tools or (len(request.messages) > 3 and request.messages[-1].role == "tool"):
        return "Done."
    return [call(name, **ARGUMENTS.get(name, {})) for name in request.tools for _ in range(2)]


@each_notebook
def test_it_runs_offline(path):
    run(read(path))


@each_notebook
@pytest.mark.parametrize("behaviour", [uses_no_tool, uses_every_tool_twice])
def test_it_runs_on_a_model_that_ignores_the_script(path, behaviour, monkeypatch):
    with ModelServer(behaviour, verdicts={"*": "done"}) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        run(read(path), "openai:local")
    assert server.requests
    assert [request.error for request in server.requests if request.error] == []


@each_notebook
def test_it_is_committed_with_clean_output(path):
    notebook = read(path)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(cell.metadata for cell in notebook.cells)
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(rf"127\.0\.0\.1|site-packages| at 0x|{re.escape(str(FOLDER))}", text)


@each_notebook
def test_its_links_lead_to_a_file_and_a_heading(path):
    prose = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", prose):
        headings = re.findall(r"^#+ (.*)", (FOLDER / name).read_text(encoding="utf-8"), re.M)
        anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
        assert not anchor or anchor in anchors, name


def test_the_lesson_on_checks_shows_what_its_text_says():
    notebook = read(FOLDER / "6-checks.ipynb")
    run(notebook)
    printed = "".join(output.get("text", "") for output in outputs(notebook))
    assert re.findall(r"^Room (\d) +(.*?) +\[(\w+)\]", printed, re.M) == [
        ("1", "checked: done", "direct"),
        ("2", "checked: done", "direct"),
        ("3", "no check", "direct"),
        ("4", "checked: no", "model"),
        ("5", "no check", "direct"),
        ("4", "no check", "direct"),
    ]


def test_an_error_in_a_cell_fails():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("1 / 0")])
    with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
        execute(notebook)


def test_the_test_to_copy_passes_on_its_own(tmp_path):
    source = code_cells(read(FOLDER / "3-real-agent.ipynb"))[-1].source
    (tmp_path / "test_agent.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-q"]
    assert "2 passed" in subprocess.check_output(command, cwd=tmp_path, text=True)
