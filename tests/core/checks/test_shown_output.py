"""A result that somebody reads goes to the model only on a plain sign of failure."""

import json

import pytest

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, build, direct_answer, giving, reply, says, went_to_model

LONG = "The ferry leaves the harbour at dawn and calls at three islands on its way north.\n" * 30
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nStopIteration'

CONTENT = [
    "Buy milk, not cream.",
    "Passport required.",
    "TODO: fix the failed login test",
    "Door code 512",
    "Use another colour for the header.",
    "The index is down 2% today.",
    "| Job | Status |\n|---|---|\n| build | passed |\n| deploy | failed |",
    json.dumps([{"job": "build", "status": "passed"}, {"job": "deploy", "status": "failed"}]),
    "# Can't log in?\nReset your password from the sign-in page.",
    "You don't have any open invoices.",
    "Oban, Scotland: 11 °C, light rain, wind 24 km/h.\nTomorrow: 9 to 13 °C. No snow.",
    '{"id": 4, "paid": false}',
    '{"id": "R1", "status": "pending"}',
    "[false, true]",
    "Uploaded 7 of 9 files.",
    f"{LONG}{TRACE}\n{LONG}",
    f'{LONG}{{"ok": false}}\n{LONG}',
    f"title: Ferries\n{LONG}error: an example\n{LONG}",
    json.dumps({"content": f'{LONG}{{"ok": false}}\n{LONG}'}),
]
PLAIN_SIGNS = [
    "Error: no seats",
    f"{LONG}{TRACE}",
    f"{LONG}Exit code: 2",
    "HTTP/1.1 503 Service Unavailable",
    '{"ok": false}',
    '{"error": {"code": 7}}',
    '{"status": "failed"}',
    "Sorry, that crossing is gone.",
    "No results found",
    "The rates service is down. Use another tool.",
    "Geocoder offline, try lookup_address instead.",
    "This endpoint is not responding; switch to the backup provider.",
]
WAYS = {
    "raw": lambda: [[call("act"), SIGNAL]],
    "whole in a reply": lambda: [[call("act"), reply("{{1}}")]],
    "read by the model": lambda: [call("act"), reply("{{1}}")],
}


def shown(output, way, **options):
    agent, _ = build(*WAYS[way](), tools=[giving(output)], options=options)
    return agent.invoke({"messages": "Go"})


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("output", CONTENT, ids=lambda text: text[-24:])
def test_content_is_shown(output, way):
    assert direct_answer(shown(output, way)) == output


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("output", PLAIN_SIGNS, ids=lambda text: text[-24:])
def test_a_plain_sign_of_failure_goes_to_the_model(output, way):
    assert went_to_model(shown(output, way))


def test_a_reply_after_the_model_has_read_the_result_hides_nothing(run):
    agent, _ = build(says({"status": "pending"}), reply("It is on its way."))
    assert direct_answer(run(agent)) == "It is on its way."


def test_each_result_of_a_round_is_judged_by_what_becomes_of_it(run):
    calls = [says("Passport required."), says("OK")]
    assert (
        direct_answer(run(build([*calls, reply("{{1}}")], verdicts={})[0])) == "Passport required."
    )
    assert went_to_model(run(build([*calls, reply("{{2}}")], verdicts={})[0]))


def test_a_users_own_failed_applies_to_a_shown_result():
    assert went_to_model(shown("Buy milk.", "raw", failed=lambda result: "milk" in result.text))
