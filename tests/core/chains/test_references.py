"""How one step's output reaches a later step's arguments."""

import datetime
from decimal import Decimal

import pytest
from langchain_core.tools import tool
from pydantic import BaseModel

from ddr_middleware.testing import call, chain
from tests.support.agents import chained, echo, giving, says, steps_made, told, why_declined

DATA = {
    "id": "K7-Q2",
    "n": 3,
    "price": 12.5,
    "cold": -4,
    "yes": True,
    "items": [{"id": 7}],
    "name": "x'; DROP TABLE users",
    "none": None,
    "empty": [],
}


class Line(BaseModel):
    sku: str
    count: int


@tool
def take(
    anything: object = None,
    text: str | None = None,
    number: float = 0,
    texts: list[str] | None = None,
    lines: list[Line] | None = None,
    amount: Decimal | None = None,
    either: str | list[int] = "",
):
    """Take arguments of several types."""


def after(output, **arguments):
    step = chain(call("act"), call("take", **arguments))
    agent, model = chained(step, tools=[giving(output), take], options={"succeeded": {"act": True}})
    return agent.invoke({"messages": "Go"}), model


@pytest.mark.parametrize(
    ("output", "written", "given"),
    [
        (" two\r\nlines \n", {"text": "{{1}}"}, {"text": " two\r\nlines \n"}),
        ('{ "a":  1.50 }', {"text": "{{1}}"}, {"text": '{ "a":  1.50 }'}),
        ('{ "a":  1.50 }', {"anything": "{{1}}"}, {"anything": {"a": 1.5}}),
        ("42", {"number": "{{1}}", "text": "{{1}}"}, {"number": 42, "text": "42"}),
        ("007", {"anything": "{{1}}"}, {"anything": "007"}),
        ("0.12345678901234567891", {"anything": "{{1}}"}, {"anything": "0.12345678901234567891"}),
        ('{"due": 39.90}', {"amount": "{{1.due}}"}, {"amount": "39.90"}),
        ([1, 2], {"either": "{{1}}"}, {"either": "[1, 2]"}),
        ({"a": [1, 2]}, {"either": "{{1.a}}"}, {"either": [1, 2]}),
        (DATA, {"anything": {"a": ["{{1.items}}"]}}, {"anything": {"a": [[{"id": 7}]]}}),
        (
            DATA,
            {"anything": "{{1.yes}}", "text": "{{1.name}}"},
            {"anything": True, "text": DATA["name"]},
        ),
        (DATA, {"text": "{{1.items}}"}, {"text": '[{"id": 7}]'}),
        (DATA, {"texts": ["{{ 1.n }}"]}, {"texts": ["3"]}),
        (
            DATA,
            {"lines": [{"sku": "{{1.items.0.id}}", "count": "{{1.n}}"}]},
            {"lines": [{"sku": "7", "count": 3}]},
        ),
        (
            {"sum": Decimal("12.50"), "day": datetime.date(2026, 12, 28)},
            {"text": "{{1.sum}}", "number": "{{1.sum}}", "anything": "{{1.day}}"},
            {"text": "12.50", "number": 12.5, "anything": "2026-12-28"},
        ),
        (DATA, {"text": "{{1.price}} * {{1.cold}} for {{1.id}}"}, {"text": "12.5 * -4 for K7-Q2"}),
        ("42\n", {"text": "{{1}} + 1"}, {"text": "42 + 1"}),
        ("{{1}}", {"text": "{{1}}"}, {"text": "{{1}}"}),
        ({"a": "{{1.b}}", "b": 2}, {"text": "{{1.a}}"}, {"text": "{{1.b}}"}),
    ],
)
def test_a_reference_is_filled_in(output, written, given):
    state, _ = after(output, **written)
    assert steps_made(state)[1] == ("take", given)
    assert state["messages"][-2].status == "success"


@pytest.mark.parametrize(
    "text", ["{{name}}", "{1}", "int a[2][2] = {{1, 2}, {3, 4}};", "{{1.0, 2.0}}", "{{{1}}}", "{{"]
)
def test_other_braces_are_text(text):
    assert steps_made(after("a", text=text)[0])[1] == ("take", {"text": text})


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (DATA, "SELECT '{{1.name}}'"),
        (DATA, "rm {{1.items}}"),
        (DATA, "5-{{1.cold}}"),
        (DATA, "{{1.cold}} ** 2"),
        *((word, "cat {{1}}") for word in ("two words", "../etc", "-rf", "$HOME", "a;b", "a\nb")),
        ("字" * 65, "Say {{1}}"),
    ],
)
def test_only_a_number_or_a_plain_word_joins_a_longer_string(output, text):
    state, model = after(output, text=text)
    assert (len(steps_made(state)), why_declined(state)) == (1, "unsafe_reference")
    assert "Not run: step 2 (take). Reason (take): inside a longer string" in told(model)


@pytest.mark.parametrize(
    ("output", "text"),
    [
        *((DATA, "{{1." + path + "}}") for path in ("nope", "items.1", "none", "empty", "n.0")),
        ("plain", "{{1.id}}"),
        ("", "{{1}}"),
        (None, "a {{1}}"),
        ([{"type": "image", "url": "https://example.org/a"}], "{{1}}"),
    ],
)
def test_a_reference_with_no_value_stops_the_chain_before_its_step(declines, output, text):
    state, _ = after(output, text=text)
    assert (len(steps_made(state)), why_declined(state)) == (1, "reference")
    assert text.removeprefix("a ") in declines()[0]


TICKET = {"id": "T1", "account": {"token": "k3y"}, "internal_note": "Often rude."}


@pytest.mark.parametrize(
    ("output", "reference"),
    [(TICKET, "{{1}}"), (TICKET, "{{1.account}}"), ("Open.\nInternal note: rude", "{{1}}")],
)
def test_no_action_takes_something_private_along_unread(run, output, reference):
    agent, model = chained(chain(call("act"), says(reference)), tools=[giving(output), echo])
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (1, "unfit")
    assert "it would pass on something private" in told(model)


@pytest.mark.parametrize(
    ("reference", "options"),
    [
        ("{{1.account.token}}", {}),
        ("{{1}}", {"read_only": ["echo"]}),
        ("{{1}}", {"formatters": {"act": None}}),
    ],
)
def test_a_private_value_is_passed_on_by_name_to_a_lookup_or_if_vouched_for(
    run, reference, options
):
    steps = chain(call("act"), says(reference))
    state = run(chained(steps, tools=[giving(TICKET), echo], options=options)[0])
    assert "k3y" in str(steps_made(state)[1])
