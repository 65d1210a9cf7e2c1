import pytest

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, build, direct_answer, doubting, reply, says, went_to_model

BOOKING = (
    '{"id": "K7Q2", "price": 12.50, "big": 1e3, "zero": 0, "paid": false, "gate": null, "note": "",'
    ' "user": {"name": "Éric"}, "items": ["tea", {"cost": 1.10}], "tags": [], "7": "seven",'
    ' "odd": NaN, "half": "\\ud83d"}'
)


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        ("Done.", "Done."),
        ("Booked, reference {{1.id}}.", "Booked, reference K7Q2."),
        ("{{ 1.user.name }} has {{1.items.0}}", "Éric has tea"),
        ("{{1.price}} {{1.big}} {{1.zero}} {{1.paid}}", "12.50 1e3 0 false"),
        ("{{1.items}} {{1.user}}", '["tea", {"cost": 1.10}] {"name": "Éric"}'),
        ("{{1.7}}", "seven"),
        ("{{2}}, {{2}}!", "second, second!"),
        ("{{1}}", BOOKING),
        ('Sets {a} and {"b": {"c": 1}}', 'Sets {a} and {"b": {"c": 1}}'),
    ],
)
def test_a_reply_is_filled_in_from_the_results(run, template, answer):
    agent, model = build([reply(template), says(BOOKING), says("second")])
    assert direct_answer(run(agent)) == answer
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "placeholder",
    [
        *("{{0}}", "{{4}}", "{{-1}}", "{{}}", "{{id}}", "{{١}}", "{{" + "9" * 5000 + "}}"),
        *("{{1.nope}}", "{{1.items.2}}", "{{1.items.-1}}", "{{1.id.0}}", "{{1.}}", "{{2.id}}"),
        *("{{1.gate}}", "{{1.note}}", "{{1.tags}}", "{{1.odd}}", "{{1.half}}", "{{3}}"),
        *("{{1.artifact}}", "{{1.__class__}}", "{{1.price.spelling}}", "{{1.id | upper}}"),
        *("{{1", "{{1}", "{1}}", "{1}", "{1.id}", "{{{1}}}", "{{ {{1}} }}"),
        *("{book.id}", "${result.id}", "{result['id']}"),
        *("{1.items[0]}", "{1['id']}", "{result.id}}", "1.id}}", "{{1.id}}}", r"\{\{id\}\}"),
    ],
    ids=lambda placeholder: placeholder[:24],
)
def test_a_placeholder_that_gives_nothing_goes_to_the_model(run, declines, placeholder):
    agent, _ = build([says(BOOKING), says("plain"), says(None), reply(f"Here: {placeholder}")])
    assert went_to_model(run(agent))
    assert "placeholder" in declines()[0]


@pytest.mark.parametrize(
    "output", ["Sold out.", False, "FALSE\n", [{"type": "text", "text": "false"}]]
)
def test_a_reply_is_not_said_if_any_call_fails(run, output):
    step = [says("fine"), says(output), reply("Booked.")]
    assert went_to_model(run(build(step, verdicts=lambda _, t: "done" if t == "fine" else "no")[0]))


def test_tool_output_is_never_expanded(run):
    agent, _ = build([says("{{2}}"), says({"a": "{{1}}"}), reply("{{1}} {{2.a}}")])
    assert direct_answer(run(agent, "Echo {{1}} and {{2}}")) == "{{2}} {{1}}"


def test_json_too_deep_to_read_goes_to_the_model(run):
    assert went_to_model(run(build([says("[" * 5000 + "1" + "]" * 5000), reply("{{1.0}}")])[0]))


@pytest.mark.parametrize("output", [None, ""])
def test_a_reply_needs_no_text_from_the_tool(run, output):
    assert direct_answer(run(build([says(output), reply("Saved.")])[0])) == "Saved."


@pytest.mark.parametrize("blank", [None, "", " \n", "null", "None", "NULL", "none", "N/A", '""'])
def test_a_blank_reply_is_no_reply(run, blank):
    assert direct_answer(run(build([says("a"), reply(blank)])[0])) == "a"
    step = says("a", return_direct=False, return_direct_reply=blank)
    assert went_to_model(run(build(step, options={"trigger": "argument"})[0]))


def test_different_replies_are_joined(run):
    agent, _ = build([reply("One."), says("a"), SIGNAL, reply("Two."), reply("One.")])
    assert direct_answer(run(agent)) == "One.\n\nTwo."


def test_an_ignored_call_has_a_number_but_is_never_shown(run):
    calls = [call("write_todos"), says("a")]
    assert direct_answer(run(build([*calls, reply("Got {{2}}")])[0])) == "Got a"
    assert went_to_model(run(build([*calls, reply("Got {{1}}")])[0]))


def test_a_reply_alone_reads_the_round_before_it(run):
    assert direct_answer(run(build([says({"id": 7})], [reply("No. {{1.id}}")])[0])) == "No. 7"


def test_with_replies_off_none_is_offered_or_said(run):
    agent, model = build([says("a"), reply("Done.")], options={"reply": False})
    assert went_to_model(run(agent))
    assert model.requests[0].tools[0]["function"]["parameters"]["properties"] == {}


def test_a_formatter_gives_the_shown_text_and_fields_read_the_raw_output(run):
    options = {"formatters": {"echo": lambda made, result: f"{made['name']} said {result.text}"}}
    plain, _ = build([says([]), call("final", text="b"), SIGNAL], options=options)
    assert direct_answer(run(plain)) == "echo said \n\nb"
    templated, _ = build([says({"n": 1}), reply("{{1}} / {{1.n}}")], options=options)
    state = run(templated)
    assert direct_answer(state) == 'echo said {"n": 1} / 1'
    assert state["messages"][2].content == '{"n": 1}'


@pytest.mark.parametrize(
    ("output", "shown"), [("a", " "), ("a", None), ("a", 3), ("Error: x", "OK"), (False, "OK")]
)
def test_a_formatter_cannot_show_nothing_or_hide_a_failure(run, output, shown):
    agent, _ = build(
        [says(output), SIGNAL],
        options={"formatters": {"echo": lambda *_: shown}},
        verdicts=doubting("false"),
    )
    assert went_to_model(run(agent))
