"""The developer states what success is."""

import datetime
import enum
from decimal import Decimal

import pytest
from pydantic import BaseModel

from ddr_middleware import looks_failed
from ddr_middleware.testing import call
from ddr_middleware.tools import OpenFileTool, calculator, search, weather
from tests.support.agents import (
    SIGNAL,
    build,
    direct_answer,
    echo,
    final,
    giving,
    reply,
    says,
    went_to_model,
)


class State(enum.Enum):
    SETTLED = "s"


class Refund(BaseModel):
    state: State
    amount: Decimal
    day: datetime.date


REFUND = Refund(state=State.SETTLED, amount=Decimal("12.50"), day=datetime.date(2026, 12, 28))


def confirmed(run, output, step=None, metadata=None, **options):
    tools = [giving(output, metadata=metadata)]
    agent, _ = build(
        [call("act"), step or reply("Done.")], tools=tools, options=options, verdicts={}
    )
    return not went_to_model(run(agent))


@pytest.mark.parametrize(
    ("output", "fields", "holds"),
    [
        ({"status": "frobbed", "error": "none"}, {"status": "frobbed"}, True),
        ({"status": "ok"}, {"status": "succeeded"}, False),
        ({"a": [{"n": 1.0}], "b": None}, {"a.0.n": 1, "b": None}, True),
        ({"a": [{"n": 1}]}, {"a.0.n": 1, "b": None}, False),
        ({"n": 1}, {"n": True}, False),
        ({"n": True}, {"n": 1}, False),
        ({"n": "1"}, {"n": 1}, False),
        ({"n": 1}, {"n": "1"}, False),
        ({"left": [], "by": {"ann": 2}}, {"left": [], "by": {"ann": 2}}, True),
        ({"left": ["bob"]}, {"left": []}, False),
        ({"note": ""}, {"note": ""}, True),
        ({"status": "paid"}, {"status": {"paid", "settled"}}, True),
        ({"status": "open"}, {"status": {"paid", "settled"}}, False),
        ({"n": 1}, {"n": frozenset({True, "1"})}, False),
        ("succeeded", {"status": "succeeded"}, False),
        (REFUND, {"state": State.SETTLED, "amount": 12.5, "day": REFUND.day}, True),
        (REFUND, {"state": "s", "amount": Decimal("12.5"), "day": "2026-12-28"}, True),
    ],
)
def test_fields_must_hold_their_values(run, output, fields, holds):
    assert confirmed(run, output, succeeded={"act": fields}) == holds


@pytest.mark.parametrize("step", [reply("Done."), SIGNAL])
def test_a_condition_replaces_failed_for_its_tool_alone(run, step):
    booked = {"act": lambda result: "Confirmed" in result.text}
    assert confirmed(run, "Confirmed, no refunds.", step, succeeded=booked, failed=lambda _: True)
    assert not confirmed(run, "Seat 14C is Ann's.", step, succeeded=booked)
    assert not confirmed(run, "Error: x", step, succeeded={"other": True})


def test_true_trusts_the_status_and_an_error_status_always_fails(run):
    assert confirmed(run, "Updated 0 rows.", succeeded={"act": True})
    for condition in (True, lambda _: True):
        options = {"succeeded": {"broken": condition}}
        assert went_to_model(run(build([call("broken"), reply("Done.")], options=options)[0]))


@pytest.mark.parametrize(
    "options", [{"failed": lambda _: None}, {"succeeded": {"act": lambda _: None}}]
)
def test_a_function_that_forgot_its_return_is_a_callback_error(run, caplog, options):
    assert not confirmed(run, "Error: sold out", **options)
    assert "gave None" in str(caplog.records[0].exc_info[1])


async def check(result):
    return False


@pytest.mark.parametrize("verdict", [check, lambda _: (False for _ in range(1))])
def test_work_that_is_still_to_be_done_is_no_verdict(run, caplog, verdict):
    assert not confirmed(run, "OK", succeeded={"act": lambda result: verdict(result)})
    assert "must give True or False" in str(caplog.records[0].exc_info[1])


def test_a_field_that_the_result_lacks_gets_one_warning(run, caplog):
    step, options = [call("act"), reply("Done.")], {"succeeded": {"act": {"staus": "paid"}}}
    tools = [giving({"status": "paid", "card": {"brand": "Visa"}})]
    agent, _ = build(step, "No.", step, tools=tools, options=options)
    run(agent)
    assert went_to_model(run(agent))
    [warning] = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert "'staus'" in warning
    assert warning.endswith("The result has 'status', 'card', 'card.brand'.")


def test_a_plain_failure_may_lack_the_field(run, caplog):
    assert not confirmed(run, {"error": "no card"}, succeeded={"act": {"status": "paid"}})
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_function_around_looks_failed_judges_as_the_default_does(run):
    assert confirmed(run, "Passport required.", SIGNAL, failed=lambda m: looks_failed(m))
    assert not confirmed(run, "Error: x", SIGNAL, failed=lambda m: looks_failed(m))


def test_a_reliable_status_outranks_the_words_but_not_a_users_failed(run):
    reliable = {"metadata": {"status_is_reliable": True}}
    assert confirmed(run, "Error: x", **reliable)
    assert confirmed(run, "Error: x", SIGNAL, **reliable)
    assert not confirmed(run, "Error: x", failed=lambda result: "x" in result.text, **reliable)
    assert not confirmed(run, "OK", succeeded={"act": {"ok": True}}, **reliable)


def test_the_bundled_tools_say_that_their_status_is_reliable(run, tmp_path):
    (tmp_path / "log.txt").write_text("Error: disk full")
    opener = OpenFileTool(root=tmp_path, metadata={"team": "a"})
    assert all(t.metadata["status_is_reliable"] for t in (calculator, weather, search, opener))
    agent, _ = build([call("open_file", path="log.txt"), SIGNAL], tools=[opener])
    assert direct_answer(run(agent)) == "Error: disk full"


def test_a_reply_may_hide_only_the_listed_tools_results(run, declines):
    def after(*step):
        return run(build(step, options={"reply": ["final"]})[0])

    assert direct_answer(after(call("final", text="OK"), reply("Done."))) == "Done."
    assert direct_answer(after(says("a"), reply("Here: {{1}}"))) == "Here: a"
    assert direct_answer(after(says("a"), SIGNAL)) == "a"
    assert went_to_model(after(call("final", text="OK"), says("OK"), reply("Done.")))
    assert "outside reply ('echo')" in declines()[0]


@pytest.mark.parametrize("listed", [[], ["echo"]])
def test_a_list_changes_nothing_in_the_signals_schema(run, listed):
    agents = [build(options={"reply": value}) for value in (True, listed)]
    for agent, _ in agents:
        run(agent)
    assert agents[0][1].requests[0].tools == agents[1][1].requests[0].tools


def test_with_the_argument_trigger_only_listed_tools_take_a_reply(run):
    agent, model = build(tools=[echo, final], options={"trigger": "argument", "reply": ["final"]})
    run(agent)
    offered = [t["function"]["parameters"]["properties"] for t in model.requests[0].tools]
    assert [("return_direct" in p, "return_direct_reply" in p) for p in offered] == [
        (True, False),
        (True, True),
    ]
