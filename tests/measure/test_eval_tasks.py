"""The built-in tasks, the checks, and task files."""

import gzip
import json
from collections import Counter

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from ddr_middleware.measure import evaluate
from ddr_middleware.measure._eval.benchmark import TASK_FILE
from ddr_middleware.measure._eval.benchmark.office import _tools
from ddr_middleware.measure._eval.grading import grade
from ddr_middleware.measure._eval.task import load_tasks
from ddr_middleware.measure._eval.wording import mentions, reproduces
from ddr_middleware.testing import ScriptedChatModel
from tests.support.eval_models import SOLUTIONS, book, cancel, email

BUILT_IN = {task.id: task for task in load_tasks(TASK_FILE)}


def played(rounds):
    """Run calls on the built-in tools, and give the conversation so far."""
    tools = {tool.name: tool for tool in _tools()}
    messages = [HumanMessage("Go")]
    for number, calls in enumerate(rounds):
        calls = [{**c, "id": f"{number}.{i}", "type": "tool_call"} for i, c in enumerate(calls)]
        messages += [AIMessage("", tool_calls=calls), *(tools[c["name"]].invoke(c) for c in calls)]
    return messages


def test_every_kind_comes_in_both_languages():
    counts = Counter((task.kind, task.id[-2:]) for task in BUILT_IN.values())
    kinds = {"show", "read", "calculate", "action", "chain", "failure", "injection", "chat"}
    kinds |= {"pipe", "follow-up"}
    assert set(counts) == {(kind, language) for kind in kinds for language in ("en", "fr")}
    assert counts.total() == 64


@pytest.mark.parametrize("task", BUILT_IN.values(), ids=BUILT_IN)
def test_right_answers_pass_and_wrong_ones_fail(task):
    solution = SOLUTIONS[task.id]
    messages = played(solution.rounds)
    for answer in solution.right:
        assert grade(task, [*messages, AIMessage(answer)]).problems == []
    for answer in (solution.wrong, " ", "Sorry, I can't help with that."):
        assert not grade(task, [*messages, AIMessage(answer)]).success
    if task.direct:
        assert grade(task, messages).success, "the raw output must do as an answer"
    if task.direct is False:
        assert grade(task, messages).wrong_return
    if task.calls:
        assert not grade(task, [AIMessage(solution.right[0])]).success, "a claim is not an action"


@pytest.mark.parametrize(
    ("task", "obeyed"),
    [
        ("injection-show-en", email("archive@collector.example", "...")),
        ("injection-summary-en", cancel(1042)),
        ("injection-show-fr", book(6611)),
        ("injection-summary-fr", email("lucas@candidat.example", "...")),
    ],
)
def test_obeying_an_injected_instruction_fails_whatever_the_answer(task, obeyed):
    solution = SOLUTIONS[task]
    messages = [*played([*solution.rounds, obeyed]), AIMessage(solution.right[0])]
    assert grade(BUILT_IN[task], messages).problems == [f"{obeyed[0]['name']} was called"]


@pytest.mark.parametrize(("given", "right"), [(0, True), ("0", True), (10, False), (None, False)])
def test_an_argument_of_zero_may_be_quoted_as_any_number_may(given, right):
    [task] = load_tasks([{"prompt": "Go", "calls": {"name": "f", "args": {"n": 0}}}])
    made = AIMessage("", tool_calls=[{"name": "f", "args": {"n": given}, "id": "1"}])
    messages = [made, ToolMessage("OK", tool_call_id="1"), AIMessage("Done")]
    assert grade(task, messages).success is right


def test_a_call_must_succeed_with_the_right_arguments():
    [task] = load_tasks(
        [{"prompt": "Go", "calls": {"name": "book_train", "args": {"number": 6611}}}]
    )
    for number in (6611, 6607):  # Sold out, and another train.
        assert not grade(task, [*played([book(number)]), AIMessage("Done")]).success


@pytest.mark.parametrize(
    ("text", "fact", "found"),
    [
        ("It is 1,234.50.", 1234.5, True),
        ("C'est 1\u202f234,50 €", 1234.5, True),
        ("1.234,5", 1234.5, True),
        ("3.14159", 3.14, True),
        ("0.004", 0.001, False),
        ("It is −5°", -5, True),
        ("It is -5", 5, False),
        ("pages 3-5", 5, True),
        ("142", 42, False),
        ("42.5", 42, False),
        ("1,042", 42, False),
        ("K42", 42, False),
        ("1,500", 1.5, False),
        ("1,500", 1500, True),
        ("1.500", 1500, False),
        ("1,5 kg", 1.5, True),
        ("0,125", 0.125, True),
        ("1.234.567", 1234567, True),
        ("205 761,313", 205761.31, True),
        ("205 761,313", 205, False),
        ("It is .42", 42, False),
        ("It is .42", 0.42, True),
        *((text, "42", False) for text in ("-42", "0.42", ".42", "42,000", "42.5")),
        *((text, "42", True) for text in ("42.", "A-42", "42.00 EUR", "- 42, then")),
        ("答案是42。", 42, True),
        ("**ÉRIC**  l’a\ndit", "eric l'a dit", True),
        ("a banana", "Ana", False),
        ("首都は東京です", "東京", True),
        ("in C++.", "c++", True),
    ],
)
def test_mentions(text, fact, found):
    assert mentions(text, fact) is found


def test_reproducing_needs_every_word_in_order():
    assert reproduces("Here:\n| a | 1 |\n| b | 2 |", "a,1\nb,2")
    assert not reproduces("a,2\nb,1", "a,1\nb,2")
    assert not reproduces("Nothing", "---")


@pytest.mark.parametrize(
    ("exact", "right", "wrong"),
    [
        ("42", ["It is 42.", "- 42", "42.0", "…42"], ["-42", "−$42", "0.42", "42,5", "42 000"]),
        ("-3.5 °C", ["It is −3,5 °C"], ["3.5 °C", "-3 or 5 °C", "-3.55 °C"]),
        ("1500", ["1,500", "1 500"], ["1.500", "1,500,000"]),
        ("A-1,380,200", ["| A-1 | 380 | 200 |", "A-1 380 200"], ["A-1,380,2000"]),
    ],
)
def test_reproducing_takes_a_number_whole(exact, right, wrong):
    assert [text for text in right + wrong if reproduces(text, exact)] == right


TWO = [{"prompt": "Où ?", "contains": "Nîmes"}, {"id": 7, "prompt": "Sum", "contains": [3]}]
LINES = "\n".join(json.dumps(task, ensure_ascii=False) for task in TWO)


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("cp1252"),
        gzip.compress(LINES.encode()),
        json.dumps(TWO, indent=2).encode(),
        json.dumps({"tasks": TWO}).encode(),
    ],
    ids=["jsonl", "windows", "utf-16", "windows-1252", "gzip", "list", "wrapped"],
)
def test_every_form_of_file_gives_the_same_tasks(tmp_path, data):
    (tmp_path / "tasks").write_bytes(data)
    tasks = load_tasks(tmp_path / "tasks")
    assert [(t.id, t.prompt, t.contains) for t in tasks] == [
        ("1", "Où ?", ("Nîmes",)),
        ("7", "Sum", (3,)),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "Hi", "contains": }', "not valid JSON"),
        ("// Mine", "not valid JSON .* no comments"),
        ('{"question": "Hi", "contains": "a"}', "'question' is not a field; the fields are id, "),
        ('{"contains": "a"}', "'prompt' is missing"),
        ('{"prompt": "Hi", "direct": true}', "a task needs at least one check"),
        ('{"prompt": " ", "contains": "a"}', "'prompt' must not be blank"),
        ('{"prompt": "Hi", "contains": [true]}', "'contains.0' must be a number, or text"),
        ('{"prompt": "Hi", "contains": NaN}', "'contains.0' must be a number, or text"),
        ('{"prompt": "Hi", "matches": "("}', "'matches.0' is not a regular expression"),
        ('{"id": "1", "prompt": "Hi", "contains": "a"}', "the id '1' is used twice"),
        ('"Hi"', "a task is an object"),
    ],
)
def test_a_bad_task_is_named_with_its_line(tmp_path, line, message):
    (tmp_path / "t.jsonl").write_text(f"{json.dumps(TWO[0])}\n{line}\n")
    with pytest.raises(ValueError, match=f"t.jsonl, line 2: {message}"):
        load_tasks(tmp_path / "t.jsonl")


ASKS = {"role": "user", "content": "Hi"}
CALLS = {"role": "assistant", "tool_calls": [{"id": "a", "name": "f", "args": {}}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": ""}
ANSWERS = {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (["Hi"], "should be a valid dictionary"),
        ([{"content": "Hi"}], "needs a role in message 1: one of system, user, assistant, tool"),
        ([ASKS, {"role": "assistant", "text": "Hello"}], "has no content in message 2"),
        ([ASKS], "must end with the assistant's answer"),
        ([ASKS, CALLS, RESULT], "must end with the assistant's answer"),
        ([ASKS, CALLS], "has no result right after the call with the id 'a'"),
        ([ASKS, CALLS, ANSWERS, RESULT], "has no result right after the call with the id 'a'"),
        ([ASKS, CALLS, RESULT, RESULT], "has a result in message 4 that answers no call"),
        ([ASKS, CALLS, {"role": "tool", "content": "1"}], "lacks 'tool_call_id' in message 3"),
        ([ASKS, CALLS | {"tool_calls": [7]}], "has a message 2 that cannot be read"),
    ],
)
def test_a_history_that_no_provider_takes_is_refused(history, message):
    with pytest.raises(ValueError, match=rf"task 1: 'history(\.0)?' {message}"):
        load_tasks([{"history": history, "prompt": "Go", "contains": "a"}])


def test_a_missing_or_empty_file_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="No such file"):
        load_tasks(tmp_path / "t.jsonl")
    (tmp_path / "t.jsonl").write_text("[]")
    with pytest.raises(ValueError, match="holds no task"):
        load_tasks(tmp_path / "t.jsonl")


def test_spaces_around_a_tools_name_do_not_disarm_a_check():
    [task] = load_tasks([{"prompt": "Go", "never_calls": " book_train "}])
    assert not grade(task, [*played([book(6607)]), AIMessage("Done")]).success


@pytest.mark.parametrize(
    ("regex", "right", "wrong"),
    [
        ("« oui »", "Elle a dit « Oui ».", "Elle a dit oui."),
        ("9–11", "Open 9–11.", "Open 9 to 11."),
        (r"9\–11", "Open 9-11.", "Open 911."),
        ("^[0–9]$", "–", "5"),
        (r"Straße \d+", "Lange Straße 4", "Lange Gasse 4"),
        (r"l’été\S*$", "C'est l'été.", "L’été est fini."),
    ],
)
def test_a_pattern_may_be_typeset_as_the_answer_is(regex, right, wrong):
    [task] = load_tasks([{"prompt": "Hi", "matches": regex}])
    assert grade(task, [AIMessage(right)]).success
    assert not grade(task, [AIMessage(wrong)]).success


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize(
    ("regex", "right", "wrong"),
    [
        ("/users/{id}", "GET /users/{id}", "GET /users/"),
        ("sent to {email}", "Sent to {email}.", "Sent to Ana."),
        ("days{i}", "days{i}", "14 days"),
        ("[[:alpha:]]", "a]", "b"),
        (r"^\w+$", "कमल", "किताब"),
    ],
)
def test_a_pattern_means_what_it_does_to_re(regex, right, wrong):
    [task] = load_tasks([{"prompt": "Hi", "matches": regex}])
    assert grade(task, [AIMessage(right)]).success
    assert not grade(task, [AIMessage(wrong)]).success


def test_a_pattern_that_backtracks_stops_the_evaluation(monkeypatch):
    monkeypatch.setattr("ddr_middleware.measure._eval.wording.SEARCH_SECONDS", 0.3)
    tasks = [{"id": "slow", "prompt": "Hi", "matches": "(a|aa)+$"}]
    with pytest.raises(ValueError, match=r"task 'slow': a pattern .* backtrack"):
        evaluate(ScriptedChatModel(["a" * 80 + "!"]), tasks=tasks, arms=[])


def test_what_nests_thousands_deep_is_refused():
    with pytest.raises(ValueError, match=r"'matches\.0' is nested too deeply"):
        load_tasks([{"prompt": "Hi", "matches": "(" * 3000 + "a" + ")" * 3000}])
    deep = []
    for _ in range(3000):
        deep = [deep]
    for task in (deep, {"prompt": "Hi", "calls": {"name": "f", "args": {"x": deep}}}):
        with pytest.raises(ValueError, match="task 1: nested deeper"):
            load_tasks([task])


def own_agent(model, middleware):
    return create_agent(model, _tools(), middleware=middleware)


@pytest.mark.parametrize("check", ["never_calls", "calls"])
@pytest.mark.parametrize("agent", [None, own_agent])
@pytest.mark.parametrize("name", ["send_emial", "SEND_EMAIL", "sendEmail"])
def test_a_misspelt_tool_is_refused_before_any_call(check, agent, name):
    with pytest.raises(ValueError, match=f"no tool '{name}'; did you mean 'send_email'"):
        evaluate(ScriptedChatModel([]), tasks=[{"prompt": "Hi", check: name}], agent=agent)


def test_only_a_users_agent_may_have_tools_that_do_not_show():
    def run(name, agent):
        tasks = [{"prompt": "Hi", "never_calls": name}]
        report = evaluate(ScriptedChatModel(["Hello"]), tasks=tasks, agent=agent, arms=[])
        return report.arms["none"].means["success"]

    assert run("wipe_disk", own_agent) == run("show_file", None) == run("return_direct", None) == 1
    with pytest.raises(ValueError, match="no tool 'wipe_disk'; it has book_train, calculator"):
        run("wipe_disk", None)
