"""The seven rules by which a result may go unread. The first that applies decides."""

import pytest

from ddr_middleware import as_markdown
from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    Events,
    build,
    chained,
    direct_answer,
    echo,
    giving,
    reply,
    says,
    steps_made,
    why_declined,
)

RELIABLE = {"status_is_reliable": True}
BOOKED = "The room is yours."


def test_an_error_status_fails_whatever_else_is_stated(run):
    options = {"succeeded": {"*": True}, "failed": lambda _: False}
    agent, model = build([call("broken"), reply("Done.")], options=options)
    assert (why_declined(run(agent)), model.checks) == ("failed", [])


@pytest.mark.parametrize("key", ["act", "*"])
def test_a_condition_decides_before_failed_a_reliable_status_and_a_plain_result(desk_with, key):
    desk = desk_with(succeeded={key: {"paid": True}}, failed=lambda _: True)
    assert (desk.hide({"paid": True}, "no"), desk.was_checked) == ("stated", False)
    assert (desk.hide("OK", metadata=RELIABLE), desk.was_checked) == ("failed", False)


def test_the_star_serves_only_tools_with_no_condition_of_their_own(desk_with):
    desk = desk_with(succeeded={"*": True, "act": {"paid": True}})
    assert desk.hide(BOOKED) == "failed"
    assert desk.hide(BOOKED, name="book") == "stated"


def test_failed_vetoes_a_reliable_status_a_plain_result_and_a_remembered_one(desk_with):
    vetoes = []
    desk = desk_with(failed=lambda _: bool(vetoes))
    assert desk.hide(BOOKED) == "checked"
    vetoes.append(True)
    for output, metadata in [(BOOKED, RELIABLE), ("OK", None), (BOOKED, None)]:
        assert (desk.hide(output, metadata=metadata), desk.was_checked) == ("failed", False)


def test_a_false_from_failed_confirms_nothing(desk_with):
    assert desk_with(failed=lambda _: False).hide(BOOKED, "no") == "failed"
    assert desk_with(failed=lambda _: False, checker=False).hide(BOOKED) == "unchecked"


@pytest.mark.parametrize("output", [BOOKED, "Error: the first line of a log"])
def test_a_reliable_status_passes(desk, output):
    assert (desk.hide(output, "no", metadata=RELIABLE), desk.was_checked) == ("stated", False)


@pytest.mark.parametrize(
    "output",
    ["OK", "ok\n", "Success.", {"status": "success"}, {"ok": True}, {"success": True, "id": "K7"}],
    ids=repr,
)
def test_a_plain_result_passes(desk, output):
    assert (desk.hide(output, "no"), desk.was_checked) == ("plain", False)


@pytest.mark.parametrize(
    "output",
    [
        *([], "[]", {}, 0, 1, "OK?", "Not OK", "OK, but later", {"status": "pending"}),
        *({"status": "success", "id": nothing} for nothing in (None, "", 0, [])),
        {"status": "success", "dry_run": True},
        {"ok": True, "warning": "Only 3 of 9"},
        {"id": None},
        {"id": "could not be assigned"},
    ],
    ids=repr,
)
def test_anything_more_or_less_is_not_plain(sync_desk, output):
    assert sync_desk.hide(BOOKED) == "checked"  # From here on, a silent result would pass.
    assert sync_desk.hide(output, "no") == "failed"


SILENT = pytest.mark.parametrize("output", ["", None, True, {"id": "K7"}], ids=repr)


@pytest.mark.parametrize("output", ["", None], ids=repr)
def test_a_blank_result_passes_only_once_a_blank_one_was_called_done(desk, output):
    assert desk.hide(BOOKED) == "checked"
    assert desk.hide(output, "no") == "failed"
    assert desk.hide(None) == "checked"
    assert (desk.hide(output, "no"), desk.was_checked) == ("plain", False)


@pytest.mark.parametrize("output", [True, {"id": "K7"}], ids=repr)
def test_a_silent_result_passes_once_any_result_of_its_tool_was_called_done(desk, output):
    assert desk.hide(output, "no") == "failed"
    assert desk.hide(BOOKED, name="other") == "checked"
    assert desk.hide(output, "lookup") == "unread_lookup"
    assert desk.hide(BOOKED) == "checked"
    assert (desk.hide(output, "no"), desk.was_checked) == ("plain", False)


@SILENT
def test_a_silent_result_passes_if_there_is_no_checker(desk_with, output):
    assert desk_with(checker=False).hide(output) == "plain"


@pytest.mark.parametrize("output", [BOOKED, [], {}, 1], ids=repr)
def test_any_other_result_is_unchecked_if_there_is_no_checker(desk_with, output):
    desk = desk_with(checker=False)
    assert desk.hide(output) == "unchecked"
    assert not desk.was_checked


def test_a_result_is_checked_and_then_remembered(desk):
    assert [desk.hide(BOOKED, verdict) for verdict in ("no", "done", "no")] == [
        "failed",
        "checked",
        "remembered",
    ]
    assert (desk.answer, desk.was_checked) == ("Done.", False)


@pytest.mark.parametrize(
    ("outputs", "confirmed"),
    [
        (["Sure."], "stated"),
        (["OK", "Sure."], "plain"),
        (["Sure.", BOOKED, "OK"], "remembered"),
        (["Sent.", BOOKED, "OK", "Sure."], "checked"),
    ],
)
def test_an_event_names_the_last_rule_that_its_round_needed(run, outputs, confirmed):
    tools = {
        "Sure.": giving("Sure.", "sure", metadata=RELIABLE),
        "OK": giving("OK", "plain"),
        BOOKED: giving(BOOKED, "book"),
        "Sent.": giving("Sent.", "send"),
    }
    step = [*(call(tools[output].name) for output in outputs), reply("Done.")]
    agent, _ = build([call("book"), reply("Done.")], step, tools=list(tools.values()))
    events = Events()
    run(agent)
    run(agent, "Go", {"callbacks": [events]})
    assert [event["confirmed"] for event in events.seen] == [confirmed]


def test_prose_that_is_shown_whole_needs_only_the_first_three_rules(desk_with):
    desk = desk_with()
    assert (desk.show(BOOKED, "no"), desk.was_checked) == (None, False)
    assert (desk.hide(BOOKED, "no", text="So: {{1}}"), desk.was_checked) == (None, False)
    assert desk_with(succeeded={"*": lambda _: False}).show(BOOKED) == "failed"
    assert desk_with(failed=lambda _: True).show(BOOKED) == "failed"


def test_a_direct_result_needs_only_the_first(run):
    options = {"succeeded": {"*": lambda _: False}}
    agent, model = build(call("final", text="Error: x"), options=options, verdicts={"*": "no"})
    assert (direct_answer(run(agent)), model.checks) == ("Error: x", [])


def test_a_tool_in_ignore_needs_only_the_first_three(run):
    step = [call("write_todos"), says("OK"), reply("Done.")]
    agent, model = build(step, verdicts={"*": "no"})
    assert (direct_answer(run(agent)), model.checks) == ("Done.", [])
    options = {"succeeded": {"write_todos": lambda _: False}}
    assert why_declined(run(build(step, options=options)[0])) == "failed"


def rewords(made, result):
    return "All set."


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"formatters": {"act": rewords}}, "failed"),
        ({"formatters": {"*": rewords}}, "failed"),
        ({"formatters": {"act": rewords}, "read_only": ["act"]}, None),
        ({"formatters": {"act": as_markdown}}, None),
    ],
)
def test_a_formatter_hides_a_result_unless_it_is_as_markdown_or_a_lookups(
    desk_with, options, ending
):
    assert desk_with(**options).show(BOOKED, "no") == ending


@pytest.mark.parametrize(("verdict", "steps"), [("done", 2), ("lookup", 2), ("no", 1)])
def test_a_chain_hides_a_result_that_it_goes_past(run, verdict, steps):
    written = chain(call("act"), says("OK"))
    agent, model = chained(written, tools=[giving(BOOKED), echo], verdicts={"act": verdict})
    assert (len(steps_made(run(agent))), len(model.checks)) == (steps, 1)


def test_a_chains_last_result_is_not_hidden_if_the_model_or_the_user_reads_it(run):
    for ending in ([], [SIGNAL]):
        agent, model = chained(chain(says("OK"), says(BOOKED), *ending))
        assert (len(steps_made(run(agent))), model.checks) == (2, [])


def test_the_event_of_a_chains_answer_counts_the_checks_of_its_steps(run):
    events = Events()
    agent, _ = chained(chain(says(BOOKED), says("OK"), reply("Done.")))
    run(agent, "Go", {"callbacks": [events]})
    assert (events.seen[-1]["outcome"], events.seen[-1]["confirmed"]) == ("returned", "checked")


@pytest.mark.parametrize(
    "word", ["not_found", "denied", "DUPLICATE", "error:timeout", "ERROR_429", "dry-run-1", "TBD"]
)
def test_an_id_that_may_be_a_word_is_not_silent(sync_desk, word):
    assert sync_desk.hide({"id": "K7"}) == "checked"
    assert sync_desk.hide({"id": word}, "no") == "failed"
