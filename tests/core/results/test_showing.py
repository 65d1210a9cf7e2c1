"""What the user is shown under `as_markdown`, and which tables are no answer."""

import json

import numpy as np
import pandas as pd
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, SecretStr

from ddr_middleware import DirectReturnMiddleware, as_markdown, result_data, with_fields
from ddr_middleware.testing import call, chain
from ddr_middleware.tools import OpenFileTool
from tests.support.agents import (
    DONE,
    MODEL_ANSWER,
    SIGNAL,
    THREAD,
    build,
    direct_answer,
    giving,
    reply,
    says,
    why_declined,
)

ALL = {"*": as_markdown}
JOBS = [{"job": "build", "status": "passed"}, {"job": "deploy", "status": "failed"}]
TABLE = "| job | status |\n| --- | --- |\n| build | passed |\n| deploy | failed |"
SALES = pd.DataFrame({"city": ["Oban", "Wick"], "sold": [3, 4]})


class Login(BaseModel):
    name: str
    key: SecretStr | None = None


def played(output, signal=SIGNAL, formatters=ALL, verdicts=DONE, **options):
    options["formatters"] = formatters
    agent, _ = build(
        [call("act"), signal], tools=[giving(output)], options=options, verdicts=verdicts
    )
    return agent.invoke({"messages": "Go"})


def filled(template, output, formatters=ALL):
    return direct_answer(played(output, reply(template), formatters, succeeded={"act": True}))


def shout(made, result):
    return result.text.upper()


def test_records_are_laid_out_and_judged_as_shown(run):
    agent, _ = build([says(JOBS), SIGNAL], options={"formatters": ALL})
    state = run(agent)
    assert direct_answer(state) == TABLE
    assert type(direct_answer(state)) is str
    assert json.loads(state["messages"][2].content) == JOBS


def test_any_other_formatter_hides_the_result():
    assert direct_answer(played("ok", formatters={"*": shout})) == "OK"
    assert (
        why_declined(played({"status": "pending"}, formatters={"*": shout}, verdicts={"*": "no"}))
        == "failed"
    )
    assert direct_answer(played({"status": "pending"})) == "**status:** pending"


def test_a_tools_own_formatter_or_none_comes_first():
    assert direct_answer(played({"a": "b"}, formatters=ALL | {"act": shout})) == '{"A": "B"}'
    assert direct_answer(played(JOBS, formatters=ALL | {"act": None})) == json.dumps(JOBS)
    assert direct_answer(played(JOBS, formatters={"act": as_markdown})) == TABLE


@pytest.mark.parametrize("text", [json.dumps(JOBS), "city,sold\n"])
@pytest.mark.parametrize("formatters", [{}, ALL, {"*": shout}])
def test_bundled_tools_and_direct_results_keep_their_bytes(text, formatters, tmp_path, caplog):
    (tmp_path / "a.txt").write_text(text)
    options = {"formatters": formatters}
    opening = [call("open_file", path="a.txt"), SIGNAL]
    opener, _ = build(opening, tools=[OpenFileTool(root=tmp_path)], options=options)
    forwarder, _ = build(call("final", text=text), options=options)
    for agent in (opener, forwarder):
        assert direct_answer(agent.invoke({"messages": "Go"})) == text
    assert not caplog.records


def test_two_records_do_not_run_into_one_list():
    calls = [says({"id": 1, "n": 2}), says({"id": 3, "n": 4}), says(JOBS), SIGNAL]
    agent, _ = build(calls, options={"formatters": ALL})
    assert direct_answer(agent.invoke({"messages": "Go"})) == (
        f"- **id:** 1\n- **n:** 2\n\n---\n\n- **id:** 3\n- **n:** 4\n\n{TABLE}"
    )


def test_a_chain_passes_on_the_bytes_and_shows_the_layout():
    steps = chain(says({"to": "*a*"}), says({"got": "{{1.to}}"}), SIGNAL)
    agent, _ = build(steps, options={"formatters": ALL, "chain": True})
    assert direct_answer(agent.invoke({"messages": "Go"})) == r"**got:** \*a\*"


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (object(), "repr"),
        (Login(name="ann", key="k"), "layout"),
        ('[{"a": 1}, {"a": ', "layout"),
        pytest.param([{"n": "x" * 2_000_000}], "layout", id="too large"),
        ({"error": "No such city"}, "failed"),
        ({"rows": []}, "empty"),
        ([{"type": "image", "url": "a.png"}], "not_text"),
    ],
)
def test_what_is_not_fit_to_show_goes_to_the_model(output, reason, caplog):
    assert why_declined(played(output)) == reason
    assert not caplog.records


def test_a_printed_model_is_shown_only_once_it_is_laid_out():
    assert direct_answer(played(Login(name="ann"))) == "- **name:** ann\n- **key:** —"
    assert why_declined(played(Login(name="ann"), formatters=ALL | {"act": None})) == "repr"


def test_a_formatter_of_your_own_may_let_the_refusal_through():
    titled = {"act": lambda made, result: f"Jobs:\n\n{as_markdown(made, result)}"}
    assert why_declined(played("[{'a': ", formatters=titled, succeeded={"act": True})) == "layout"


@pytest.mark.parametrize("signal", [SIGNAL, reply("The jobs: {{1}}")])
@pytest.mark.parametrize(("formatter", "is_noted"), [(as_markdown, True), (shout, False)])
def test_later_requests_hold_a_long_table_once(signal, formatter, is_noted):
    options = {"formatters": {"*": formatter}, "succeeded": {"echo": True}}
    agent, model = build([says(JOBS * 20), signal], options=options, checkpointer=InMemorySaver())
    answer = direct_answer(agent.invoke({"messages": "Go"}, THREAD))
    assert agent.invoke({"messages": "Thanks"}, THREAD)["messages"][-1].content == MODEL_ANSWER
    note = "[The tool output above was shown to the user.]"
    assert model.requests[-1].messages[-2].content == (note if is_noted else answer)


@pytest.mark.parametrize(
    ("template", "value", "answer"),
    [
        ("Sent to {{1.x}}.", ["Ann", "Bob"], "Sent to Ann, Bob."),
        ("It is {{1.x}}.", 0.1 + 0.2, "It is 0.3."),
        ("It is {{1.x}}.", np.int64(7), "It is 7."),
        ("Due {{1.x}}.", pd.Timestamp("2027-01-15 09:30"), "Due 2027-01-15T09:30:00."),
        ("Jobs: {{1.x}}. Anything else?", JOBS, f"Jobs:\n\n{TABLE}\n\nAnything else?"),
        ("Jobs:\n{{1.x}}", JOBS, f"Jobs:\n\n{TABLE}"),
        ("{{1.x}}.", JOBS, TABLE),
        ("Saved {{1.x}}.", "*.py", r"Saved \*.py."),
        ("Saved `{{1.x}}`.", "*.py", "Saved `*.py`."),
        ("Saved `{{1.x}}`.", "`<b>", r"Saved `\`\<b>`."),
        ("```py\n{{1.x}}\n```", "if a:\n  b[0]*2", "```py\nif a:\n  b[0]*2\n```"),
        ("To Ann <{{1.x}}>", "img src=x", r"To Ann \<img src=x>"),
        ("Seen [1]{{1.x}}", "(a.png)", r"Seen [1\](a.png)"),
        ("## {{1.x}}", "a\nb", "## a b"),
    ],
)
def test_a_field_is_written_for_people(template, value, answer):
    assert filled(template, {"x": value}) == answer


@pytest.mark.parametrize("formatters", [{}, {"*": None}, {"act": shout}, ALL | {"act": None}])
def test_a_field_keeps_its_bytes_otherwise(formatters):
    output = {"to": ["Ann", "*"], "sum": 0.1 + 0.2, "n": np.int64(7)}
    answer = filled("{{1.to}} {{1.sum}} {{1.n}}", output, formatters)
    assert answer == '["Ann", "*"] 0.30000000000000004 7'


@pytest.mark.parametrize("value", [None, "", [], [None], {"a": []}, float("nan")])
def test_a_field_with_nothing_to_show_is_still_a_gap(value):
    state = played({"x": value}, reply("It is {{1.x}}."), succeeded={"act": True})
    assert why_declined(state) == "placeholder"


NO_ROWS = [
    '{"columns": ["a", "b"], "rows": []}',
    SALES[:0],
    SALES["sold"][:0],
    "| city | sold |\n|:--|--:|\n",
    "Sales:\n\n| city |\n| --- |",
]
CUT = [
    pd.DataFrame({"n": range(100)}),
    pd.DataFrame([range(60)]),
    pd.DataFrame({"id": [1, 2], "note": ["word " * 30, "short"]}),
    pd.DataFrame({"note": ["word " * 30]}),
    pd.Series(range(100)),
]
WHOLE = [SALES, SALES["sold"], SALES.to_csv(), "Title\n-----", "Wait... it is\n...\nhere", "a | b"]
WHOLE += ["red,green,blue\n", "Hello\tworld\n", "Total  due\n----------", TABLE]


@pytest.mark.parametrize("formatters", [{}, ALL], ids=["raw", "as_markdown"])
@pytest.mark.parametrize(
    ("output", "reason"), [*((o, "empty") for o in NO_ROWS), *((o, "stand_in") for o in CUT)]
)
def test_a_table_with_no_row_or_with_rows_left_out_is_no_answer(output, reason, formatters):
    for given, signal in [
        (output, SIGNAL),
        (output, reply("Here are the sales:\n{{1}}")),
        ({"table": str(output)}, reply("Here are the sales:\n{{1.table}}")),
    ]:
        assert why_declined(played(given, signal, formatters, succeeded={"act": True})) == reason


@pytest.mark.parametrize("output", WHOLE, ids=range(len(WHOLE)))
def test_a_whole_table_is_shown(output):
    assert direct_answer(played(output)) == str(output)


def test_result_data_reads_the_artifact_under_with_fields():
    tool = giving(("Paid.", {"cents": 250}), response_format="content_and_artifact")
    options = {
        "formatters": {"act": lambda made, result: f"€{result_data(result)['cents'] / 100}"},
        "succeeded": {"act": lambda result: result_data(result)["cents"] > 0},
    }
    agent, _ = build([call("act"), SIGNAL], tools=[with_fields(tool, ["cents"])], options=options)
    assert direct_answer(agent.invoke({"messages": "Go"})) == "€2.5"


def test_a_wrong_formatter_points_to_as_markdown():
    with pytest.raises(ValueError, match=r"`formatters` must be .*as_markdown"):
        DirectReturnMiddleware(formatters={"*": "markdown"})


def test_a_listed_field_that_the_result_lacks_gets_one_warning(run, caplog):
    options = {"formatters": {"act": ["plate", "modle"]}, "read_only": ["act"]}
    tools, step = [giving({"plate": "AB1", "model": "Uno"})], [call("act"), SIGNAL]
    agent, _ = build(step, step, tools=tools, options=options)
    assert [direct_answer(run(agent)) for _ in range(2)] == ["**plate:** AB1"] * 2
    assert caplog.messages == [
        "`formatters` lists the field 'modle' for 'act', which its result lacks."
    ]


def test_a_list_of_fields_does_not_hide_that_nothing_was_found(run):
    options = {"formatters": {"act": ["plate"]}, "read_only": ["act"]}
    tools = [giving({"found": False, "plate": "AB1"})]
    assert (
        why_declined(run(build([call("act"), SIGNAL], tools=tools, options=options)[0])) == "failed"
    )
