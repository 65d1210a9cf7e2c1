"""A record is shown only if it is fit to show."""

import json

import pytest
from pydantic import BaseModel

from ddr_middleware import DirectReturnMiddleware, as_markdown, with_fields
from ddr_middleware.testing import ScriptedChatModel, call
from ddr_middleware.tools import OpenFileTool
from tests.support.agents import SIGNAL, build, direct_answer, giving, reply, why_declined

TICKET = {"id": 4, "status": "open", "urgent": False}
SECRET = TICKET | {"api_key": "k7"}
LOGO = "Welcome! ![logo](https://y.test/l.gif)"
LAYOUTS = pytest.mark.parametrize("formatters", [{}, {"*": as_markdown}], ids=["raw", "markdown"])
MARKED = [
    SECRET,
    TICKET | {"password_hash": "$2b$12$k7"},
    TICKET | {"internal_note": "A pest"},
    [TICKET, {"owner": {"logins": [{"accessToken": "k7"}]}}],
    {"comments": [{"body": "A pest", "public": False}]},
    [{"key": "smtp_password", "value": "k7"}],
    "Ticket 4\nInternal note: a pest",
    [{"type": "text", "text": "A pest", "annotations": {"audience": ["assistant"]}}],
    {"content": [{"type": "text", "text": "A pest", "annotations": {"audience": ["assistant"]}}]},
]


@LAYOUTS
@pytest.mark.parametrize("output", [*MARKED, LOGO], ids=lambda output: str(output)[-30:])
def test_a_marked_field_or_a_remote_image_is_not_shown(desk_with, formatters, output):
    desk = desk_with(formatters=formatters)
    assert (desk.show(output), desk.was_checked) == ("unfit", False)
    assert desk.hide(output, text="Here: {{1}}") == "unfit"


@pytest.mark.parametrize(
    "formatters", [{}, {"*": as_markdown}, {"act": lambda *_: "Hi"}], ids=["raw", "markdown", "own"]
)
@pytest.mark.parametrize("path", ["user", "user.api_key", "notes.1.body", "internal.owner"])
def test_nor_through_a_placeholder(desk_with, formatters, path):
    output = {
        "user": {"name": "Ann", "api_key": "k7"},
        "notes": [{"body": "Hi", "public": True}, {"body": "A pest", "public": False}],
        "internal": {"owner": "Bob"},
    }
    desk = desk_with(formatters=formatters, succeeded={"*": True})
    assert desk.hide(output, text=f"It is {{{{1.{path}}}}}.") == "unfit"
    desk.hide(output, text="{{1.user.name}}: {{1.notes.0.body}}")
    assert (desk.answer, desk.was_checked) == ("Ann: Hi", False)


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ({"body": LOGO}, "{{1.body}}"),
        ({"body": '<img src="https://y.test/l.gif">'}, "{{1.body}}"),
    ],
    ids=["markdown", "html"],
)
def test_nor_is_an_image_that_a_field_brings_in(desk, output, text):
    assert desk.hide(output, text=text) == "unfit"


@pytest.mark.parametrize("text", ["{{1.a}}{{1.b}}", "![a logo, small]({{1.url}})"])
def test_nor_is_an_image_that_two_fields_make(desk, text):
    assert (
        desk.hide(
            {"a": "![logo]", "b": "(https://y.test/l.gif)", "url": "https://y.test/l.gif"},
            text=text,
        )
        == "unfit"
    )


class User(BaseModel):
    name: str
    password_hash: str


@pytest.mark.parametrize(
    ("output", "options"),
    [
        (User(name="Ann", password_hash="k7"), {"formatters": {"*": as_markdown}}),
        (User(name="Ann", password_hash="k7"), {"decide": lambda _: True}),
        ({"log": "word " * 500_000, "api_key": "k7"}, {}),
        (f"```json\n{json.dumps(SECRET, indent=2)}\n```", {}),
        (f"\ufeff{json.dumps(TICKET)}\r\n{json.dumps(SECRET)}\r\n", {}),
        ([{"type": "text", "text": text} for text in ("Found it.", json.dumps(SECRET))], {}),
        ('{"api\\u005fkey": "k7"}', {}),
    ],
    ids=["laid out", "forced", "huge", "fenced", "JSON lines", "blocks", "escaped"],
)
def test_a_mark_counts_in_any_form_of_a_record(sync_desk, output, options):
    sync_desk.middleware = DirectReturnMiddleware(**options)
    assert sync_desk.show(output) == "unfit"


def test_and_in_an_artifact(run):
    found = giving(("Found.", SECRET), response_format="content_and_artifact")
    step, tools = [call("act"), reply("It is {{1.api_key}}")], [with_fields(found, ["id"])]
    assert why_declined(run(build(step, tools=tools)[0])) == "unfit"


@pytest.mark.parametrize("ending", [SIGNAL, reply("It is {{1.api_key}}")])
def test_and_after_the_model_has_read_the_result(run, ending):
    assert why_declined(run(build(call("act"), ending, tools=[giving(SECRET)])[0])) == "unfit"


@pytest.mark.parametrize(
    "output",
    [repr(TICKET), [{"type": "text", "text": json.dumps(TICKET)}] * 2, {"7": "A pest"}],
    ids=["Python", "blocks", "numbered"],
)
def test_a_record_is_checked_in_any_form(sync_desk, output):
    assert sync_desk.show(output, "no") == "unfit"


@pytest.mark.parametrize(
    "output",
    [
        f"\ufeff{json.dumps(TICKET, indent=2)}\r\n",
        f"{json.dumps(TICKET)}\n{json.dumps(TICKET)}\n",
        [{"type": "text", "text": text} for text in ("Found it.", json.dumps(TICKET))],
        {"id": 4, "log": "word " * 500_000},
    ],
    ids=["saved", "JSON lines", "after prose", "huge"],
)
def test_so_it_is_in_a_form_that_is_harder_to_read(sync_desk, output):
    assert sync_desk.show(output, "no") in ("unfit", "unchecked")


@pytest.mark.parametrize(
    "written",
    [
        lambda name: [["id", name], [1, "x"]],
        lambda name: {"columns": ["id", name], "rows": [[1, "x"]]},
        lambda name: f"[(1, 'Ann', '{name}')]",
        lambda name: (1, "Ann", name),
        lambda name: f'Found 1 customer:\n{{"id": 1, "{name}": "x"}}',
        lambda name: f'```json\n[\n  {{"id": 1, "{name}": "x}}"}}\n]\n```',
        lambda name: f'Found {{"id": 1}}, and {{"id": 2, "{name}": "cut sh',
        lambda name: f"Got Customer(id=3, {name}='x') for you",
        lambda name: f"Rows:\n[(Decimal('1.5'), '{name}')]",
        lambda name: {"result": json.dumps({name: "x"})},
    ],
    ids=lambda written: str(written("ssn"))[:20],
)
def test_rows_and_records_in_text_are_checked_and_vouch_for_no_others(sync_desk, written):
    assert sync_desk.show(written("city")) == "checked"
    assert sync_desk.show(written("city"), "no") == "remembered"
    assert sync_desk.show(written("ssn"), "no") == "unfit"


@pytest.mark.parametrize("output", [TICKET, [TICKET, TICKET]])
@pytest.mark.parametrize(
    ("verdict", "endings"),
    [
        ("done", ["checked", "remembered"]),
        ("lookup", ["checked", "remembered"]),
        ("no", ["unfit"] * 2),
    ],
)
def test_any_other_record_is_checked_once(desk, output, verdict, endings):
    assert (desk.show(output, verdict), desk.was_checked) == (endings[0], True)
    opposite = "done" if verdict == "no" else "no"
    assert (desk.show(output, opposite), desk.was_checked) == (endings[1], False)


def test_a_placeholders_record_is_checked_too(desk_with):
    desk = desk_with(succeeded={"*": True})
    assert desk.hide({"ticket": TICKET}, "no", text="Here: {{1.ticket}}") == "unfit"


def test_that_check_sees_the_system_prompt_and_the_text_as_it_would_be_shown(desk_with):
    desk = desk_with(formatters={"*": as_markdown})
    desk.show(TICKET, system="Never name a status.")
    assert "Never name a status." in desk.asked
    assert json.dumps(desk.answer) in desk.asked


@pytest.mark.parametrize(
    ("output", "changes", "is_checked"),
    [
        (TICKET | {"id": 5, "status": "closed"}, {}, False),
        (TICKET | {"urgent": True}, {}, True),
        (TICKET | {"margin": 12}, {}, True),
        (TICKET | {"status": {"margin": 12}}, {}, True),
        (TICKET, {"name": "other"}, True),
        (TICKET, {"system": "Be terse."}, True),
    ],
)
def test_it_holds_for_that_tool_those_names_and_flags_and_that_prompt(
    desk, output, changes, is_checked
):
    desk.show(TICKET)
    desk.show(output, **changes)
    assert desk.was_checked == is_checked


def test_a_record_that_was_found_fit_is_still_searched_for_marks(desk):
    assert desk.show({"key": "port", "value": "25"}) == "checked"
    assert desk.show({"key": "smtp_password", "value": "k7"}) == "unfit"


def test_an_error_is_unchecked_and_is_not_remembered(desk_with):
    outcomes = iter([lambda: 1 / 0, lambda: "done"])
    desk = desk_with(checker=ScriptedChatModel([], verdicts=lambda *_: next(outcomes)()))
    assert [desk.show(TICKET), desk.show(TICKET)] == ["unchecked", "checked"]


def test_with_no_checker_only_the_marks_count(desk_with, caplog):
    desk = desk_with(checker=False)
    assert (desk.show(TICKET), desk.answer) == (None, json.dumps(TICKET))
    assert desk.show(SECRET) == "unfit"
    assert caplog.records == []


@pytest.mark.parametrize(
    "output",
    [
        "The ferry leaves at dawn.",
        42,
        ["tea", "milk"],
        "See [1] and {this}, or [(a) and (b)].",
        "def fares():\n    return {'Oban': 12}\n",
    ],
)
def test_prose_needs_no_check(desk, output):
    assert (desk.show(output, "no"), desk.was_checked) == (None, False)


UNFIT = pytest.mark.parametrize("text", [json.dumps(SECRET), json.dumps(TICKET), LOGO])


@UNFIT
@pytest.mark.parametrize(
    "formatters", [{"act": None}, {"*": None}, {"act": lambda _, result: result.text}]
)
def test_none_or_a_formatter_of_your_own_lifts_all_three_rules(desk_with, text, formatters):
    desk = desk_with(formatters=formatters, read_only=["act"])
    desk.show(text, "no")
    assert (desk.answer, desk.was_checked) == (text, False)


@UNFIT
def test_so_do_a_direct_result_and_the_bundled_tools(run, tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    opening = [call("open_file", path="a.txt"), SIGNAL]
    for agent, model in (
        build(call("final", text=text)),
        build(opening, tools=[OpenFileTool(root=tmp_path)]),
    ):
        assert (direct_answer(run(agent)), model.checks) == (text, [])


def test_true_from_decide_lifts_only_the_check(desk_with):
    desk = desk_with(decide=lambda _: True)
    assert (desk.show(TICKET, "no"), desk.was_checked) == (None, False)
    assert [desk.show(SECRET), desk.show(LOGO)] == ["unfit"] * 2


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (SECRET, "- **status:** open\n- **id:** 4"),
        ([SECRET, SECRET], "| status | id |\n| --- | --- |\n| open | 4 |\n| open | 4 |"),
    ],
)
def test_a_list_of_fields_lays_out_only_those(desk_with, output, answer):
    desk = desk_with(formatters={"act": ["status", "id"]}, read_only=["act"])
    desk.show(output, "no")
    assert (desk.answer, desk.was_checked) == (answer, False)


def test_it_hides_the_rest_of_an_actions_result(desk_with):
    desk = desk_with(formatters={"act": ["id"]})
    assert desk.show({"id": 4, "dry_run": True}, "no") == "failed"


def test_it_hides_the_rest_from_a_reply_too(desk_with):
    desk = desk_with(formatters={"act": ["id"]}, succeeded={"*": True})
    assert desk.hide(TICKET, text="It is {{1.status}}.") == "unfit"
    desk.hide(TICKET, text="No. {{1.id}}")
    assert desk.answer == "No. 4"


def test_a_listed_field_does_not_bring_a_marked_one_along(desk_with):
    desk = desk_with(formatters={"act": ["user"]}, read_only=["act"])
    assert desk.show({"user": {"name": "Ann", "password_hash": "k7"}}) == "unfit"


@pytest.mark.parametrize("key", ["act", "*"])
def test_false_never_shows_an_output_whole_and_leaves_confirmations(desk_with, key):
    desk = desk_with(formatters={key: False})
    assert [desk.show("Prose."), desk.hide("Prose.", text="So: {{1}}")] == ["unfit"] * 2
    desk.hide(TICKET, text="Opened no. {{1.id}}.")
    assert desk.answer == "Opened no. 4."


def test_false_for_every_tool_covers_the_bundled_ones(run, tmp_path):
    (tmp_path / "a.txt").write_text("Milk")
    step, tools = [call("open_file", path="a.txt"), SIGNAL], [OpenFileTool(root=tmp_path)]
    agent, _ = build(step, tools=tools, options={"formatters": {"*": False}})
    assert why_declined(run(agent)) == "unfit"


@pytest.mark.parametrize("path", [".env", ".git/config", "link"])
def test_a_hidden_file_is_shown_only_if_the_developer_opens_them(run, tmp_path, path):
    (tmp_path / ".git").mkdir()
    for name in (".env", ".git/config"):
        (tmp_path / name).write_text("hunter2")
    (tmp_path / "link").symlink_to(tmp_path / ".env")
    step = [call("open_file", path=path), SIGNAL]
    assert "hunter2" not in repr(run(build(step, tools=[OpenFileTool(root=tmp_path)])[0]))
    opener = OpenFileTool(root=tmp_path, hidden=True)
    assert direct_answer(run(build(step, tools=[opener])[0])) == "hunter2"


@pytest.mark.parametrize(
    "output",
    [
        "Ticket 7 - Internal note: a fraud",
        "2024-01-01 10:00 Internal note: a fraud",
        "• Password: hunter2",
        "Your new temporary password: hunter2",
        "[Internal note] A fraud.",
        "Password (temporary): x",
        "`api_key`: abc1",
        "Server=db;User Id=sa;Password=hunter2;",
        "[db]\n  password = hunter2",
        "GET /\n  Authorization: Bearer abc123",
        "API_KEY_PROD=abc",
        "| key | value |\n| --- | --- |\n| password | hunter2 |",
        "Users\nname,password\nann,hunter2",
        "key,value\nsmtp_password,hunter2",
        [["user", "password"], ["ann", "hunter2"]],
        [("password", "hunter2")],
    ],
    ids=repr,
)
def test_a_label_marks_a_text_wherever_it_stands_and_so_does_a_rows_name(sync_desk, output):
    assert sync_desk.show(output) == "unfit"


@pytest.mark.parametrize(
    ("listed", "output"),
    [
        (["id", "notes.body"], {"id": 1, "notes": [{"body": "A fraud.", "public": False}]}),
        (["key", "value"], [{"key": "smtp_password", "value": "hunter2"}]),
        (["id", "body"], {"id": 1, "body": "Thanks!\nInternal note: a fraud"}),
    ],
)
def test_naming_a_column_does_not_choose_its_private_rows(desk_with, listed, output):
    assert desk_with(formatters={"act": listed}).show(output) == "unfit"
