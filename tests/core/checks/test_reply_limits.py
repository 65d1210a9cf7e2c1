"""Whatever confirmed its results, a reply hides no lookup and holds no identifier from nowhere."""

import pytest

from ddr_middleware.testing import call, chain
from ddr_middleware.tools import OpenFileTool, calculator
from tests.support.agents import (
    build,
    chained,
    direct_answer,
    echo,
    giving,
    reply,
    says,
    why_declined,
)

BALANCE = {"eur": 120}


@pytest.mark.parametrize("output", [BALANCE, "OK", None])
@pytest.mark.parametrize("stated", [{}, {"succeeded": {"*": True}}, {"checker": False}], ids=str)
def test_a_reply_never_hides_a_tool_in_read_only(desk_with, output, stated):
    desk = desk_with(read_only=["act"], **stated)
    assert (desk.hide(output, text="You have 940."), desk.was_checked) == ("unread_lookup", False)


def test_nor_a_call_whose_verdict_is_lookup(desk):
    assert desk.hide(BALANCE, "lookup", text="You have 940 euros.") == "unread_lookup"


def test_nor_a_bundled_tool(run, tmp_path):
    (tmp_path / "a.txt").write_text("Milk")
    for made in (call("calculator", expression="91 * 87"), call("open_file", path="a.txt")):
        tools = [calculator, OpenFileTool(root=tmp_path)]
        agent, model = build([made, reply("That is 7817.")], tools=tools)
        assert (why_declined(run(agent)), model.checks) == ("unread_lookup", [])


@pytest.mark.parametrize("read_only", [[], ["act"]])
def test_a_reply_that_shows_a_field_of_a_lookup_is_said(desk_with, read_only):
    desk = desk_with(read_only=read_only)
    desk.hide(BALANCE, "lookup", text="You have {{1.eur}} euros.")
    assert desk.answer == "You have 120 euros."


def test_showing_one_lookup_does_not_excuse_another(run):
    step = [call("act"), says("Sunny"), reply("You have 940 euros. {{2}}")]
    agent, _ = build(step, tools=[giving(BALANCE), echo], verdicts={"*": "lookup"})
    assert why_declined(run(agent)) == "unread_lookup"


def test_a_lookup_that_the_model_has_read_is_not_hidden(run):
    options = {"read_only": ["act"]}
    agent, _ = build(call("act"), reply("You have 120."), tools=[giving(BALANCE)], options=options)
    assert direct_answer(run(agent)) == "You have 120."


@pytest.mark.parametrize("read_only", [[], ["act"]])
@pytest.mark.parametrize("amount", ["{{1.eur}}", 940])
def test_in_a_chain_a_later_steps_reference_counts_as_using_it(run, read_only, amount):
    agent, _ = chained(
        chain(call("act"), says(amount), reply("Sent.")),
        tools=[giving(BALANCE), echo],
        options={"read_only": read_only},
        verdicts={"act": "lookup", "echo": "done"},
    )
    state = run(agent)
    if amount == 940:
        assert why_declined(state) == "unread_lookup"
    else:
        assert direct_answer(state) == "Sent."


@pytest.mark.parametrize(
    "text",
    [
        "Reference QT5512.",
        "Reference {{1.id}}, seat B12.",
        "Your ticket is INC-20931.",
        "Booked: 3f2b8c1e-9d4a-4c7b-8e21-5a6f7d8c9b0a.",
        "See https://shop.test/orders/7.",
        "I wrote to bob@shop.test.",
        "Reference M3P.",
        "您的编号是QT5512。",
    ],
)
def test_an_identifier_from_nowhere_is_made_up(desk, text):
    assert (desk.hide({"id": "M3P9"}, text=text), desk.was_checked) == ("made_up", False)


def test_even_if_the_result_was_stated_to_be_a_success(desk_with):
    assert desk_with(succeeded={"*": True}).hide("OK", text="Reference QT5512.") == "made_up"


@pytest.mark.parametrize(
    "text", ["That makes 1,240.50.", "Room 12, on 2027-01-15 at 9:40.", "The 3rd, 9am to 5pm."]
)
def test_plain_numbers_pass(desk, text):
    assert (desk.hide("OK", text=text), desk.answer) == ("plain", text)


@pytest.mark.parametrize("source", ["question", "system", "argument", "result", "earlier result"])
def test_an_identifier_from_a_message_an_argument_or_a_result_is_said(run, source):
    def text(place):
        return "Booking ZX4821" if place == source else "Booking"

    agent, _ = build(
        call("find"),
        [says(text("argument")) if source == "argument" else call("act"), reply("ZX4821 is off.")],
        tools=[giving(text("earlier result"), "find"), giving(text("result")), echo],
        system_prompt=text("system"),
    )
    assert direct_answer(run(agent, text("question"))) == "ZX4821 is off."


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (says("OK", return_direct_reply="Reference QT5512."), {"trigger": "argument"}),
        (chain(says("OK"), reply("Reference QT5512.")), {"chain": True}),
        (
            chain(says("OK", return_direct_reply="Reference QT5512.")),
            {"chain": True, "trigger": "argument"},
        ),
        (["It will be QT5512.", says("OK"), reply("Reference QT5512.")], {}),
    ],
    ids=["argument", "chain", "argument in a chain", "text beside it"],
)
def test_a_reply_is_not_its_own_source(run, step, options):
    assert why_declined(run(build(step, options=options)[0])) == "made_up"


@pytest.mark.parametrize(
    "code",
    [
        "12345abc",
        "7731-qx",
        "4821-7733-9910",
        "INV/2026/0042",
        "АБ1234",
        "shop.test/o/981",
        "www.shop.test",
    ],
)
def test_an_identifier_may_have_any_usual_shape(sync_desk, code):
    assert sync_desk.hide("OK", text=f"See {code}.") == "made_up"
    assert sync_desk.hide("OK", args={"code": code}, text=f"See {code}.") == "plain"


@pytest.mark.parametrize(
    "text", ["Invoice 2026-0042", "Ref QT 5512", "Ref INV.5512", "Code XKQZPT", "Your seat is 14c"]
)
def test_or_any_shape_if_the_reply_calls_it_one(sync_desk, text):
    assert sync_desk.hide("OK", text=f"{text}.") == "made_up"
    assert sync_desk.hide("OK", args={"code": text.replace("T 5", "T-5")}, text=text) == "plain"


@pytest.mark.parametrize(
    "text",
    ["The invoice is EUR 1200 for 2026-2027.", "Order CANCELLED.", "Ref 5512, seat 2nd row."],
)
def test_words_amounts_and_ranges_pass(sync_desk, text):
    assert sync_desk.hide("OK", text=text) == "plain"
