"""Fields of ordinary Python results, as LangChain prints them."""

import contextlib
import dataclasses
import datetime
import enum
import json
import uuid
import zoneinfo
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from pydantic import BaseModel, SecretStr

from ddr_middleware import as_markdown, result_data
from ddr_middleware.testing import call
from tests.support.agents import (
    SIGNAL,
    build,
    direct_answer,
    giving,
    reply,
    went_to_model,
    why_declined,
)


class State(enum.Enum):
    PAID = "paid"


@dataclasses.dataclass
class Line:
    sku: str
    price: Decimal


class Order(BaseModel):
    id: str
    state: State
    day: datetime.date
    lines: list[Line]
    key: SecretStr = SecretStr("hunter2")


LINE = Line('tea\'s "best"\né', Decimal("12.50"))
ORDER = Order(id="R1", state=State.PAID, day=datetime.date(2026, 12, 28), lines=[LINE])
PARIS = datetime.datetime(2026, 12, 28, 9, 40, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))


def answer(run, output, step, **options):
    return run(build([call("act"), step], tools=[giving(output)], options=options)[0])


@pytest.mark.parametrize(
    ("output", "template", "text"),
    [
        (ORDER, "Ref {{1.id}}, {{1.state}} on {{1.day}}", "Ref R1, paid on 2026-12-28"),
        (ORDER, "{{1.lines.0.price}} {{1.lines.0.sku}}", f"12.50 {LINE.sku}"),
        ([ORDER], "{{1.0.id}}", "R1"),
        (LINE, "{{1.price}}", "12.50"),
        ({"state": enum.Enum("Stage", "NEW PAID").PAID}, "{{1.state}}", "PAID"),
        ({"id": "R1", "amount": Decimal("12.50")}, "Ref {{1.id}}: {{1.amount}}", "Ref R1: 12.50"),
        ({"id": uuid.UUID(int=1)}, "{{1.id}}", str(uuid.UUID(int=1))),
        ({"at": PARIS}, "{{1.at}}", "2026-12-28T09:40:00+01:00"),
        ({"all": [Decimal("1.10"), ORDER.day]}, "{{1.all}}", '[1.10, "2026-12-28"]'),
    ],
)
def test_a_field_is_shown_as_a_person_would_write_it(run, output, template, text):
    assert direct_answer(answer(run, output, reply(template))) == text


@pytest.mark.parametrize("template", ["{{1.key}}", "{{1.nope}}", "{{1.__class__}}"])
def test_a_field_with_no_plain_form_goes_to_the_model(run, template):
    assert went_to_model(answer(run, ORDER, reply(template)))


@pytest.mark.parametrize("step", [SIGNAL, reply("Here: {{1}}")])
@pytest.mark.parametrize(
    "output",
    [ORDER, LINE, {"n": Decimal(1)}, [Document("Hi")], Document("Hi"), object()],
    ids=lambda output: type(output).__name__,
)
def test_a_repr_is_no_answer_unless_decide_forces_it(run, declines, output, step):
    assert went_to_model(answer(run, output, step))
    assert "Python's print of an object" in declines()[0]
    assert went_to_model(answer(run, output, step, decide=lambda _: None))
    assert str(output) in direct_answer(answer(run, output, step, decide=lambda _: True))


@pytest.mark.parametrize("text", ["x=5", "PORT=80", "print(1)", "f(x=1)", "[1, 2]", "{'a': 1}"])
def test_text_that_resembles_a_repr_is_shown(run, text):
    assert direct_answer(answer(run, text, SIGNAL)) == text


def read(text):
    return result_data(ToolMessage(text, tool_call_id="1"))


def test_the_reader_evaluates_nothing(tmp_path):
    target = tmp_path / "made"
    assert read(f"{{'a': open({str(target)!r}, 'w'), 'b': 1}}") == {"a": ..., "b": 1}
    assert not target.exists()


@pytest.mark.parametrize(
    "text", ["A(b=" * 100 + "1" + ")" * 100, f"A(b='{'x' * 2_000_000}')"], ids=len
)
def test_what_is_too_deep_or_too_large_is_not_read_or_shown(run, text):
    assert read(text) is None
    assert why_declined(answer(run, text, SIGNAL)) in ("repr", "unfit")


PIECES = [
    *"[](){}<>'\"\\,=: .-1eb\n",
    "Decimal(",
    "datetime.date(",
    "a=",
    "<A.B: ",
    "None",
    "9" * 30,
]
PIECES += ["datetime.timedelta(", "zoneinfo.ZoneInfo(key=", "TzInfo(", "+99:99", "\\U0011", "'a'"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_is_read_or_left_alone(text):
    assert isinstance(read(text), dict | list | None)
    with contextlib.suppress(ValueError):
        shown = as_markdown(call("act"), ToolMessage(text, tool_call_id="1"))
        assert shown == text or read(text) is not None


LEAVES = st.one_of(
    st.text(),
    st.integers(),
    st.booleans(),
    st.none(),
    st.dates(),
    st.uuids(),
    st.decimals(allow_nan=False, allow_infinity=False),
)
KEYS = st.text("ab'", min_size=1)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)))
def test_what_python_prints_is_read_back(value):
    def plain(data):
        return json.loads(
            json.dumps(data, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))
        )

    assert plain(read(repr({"v": value, "d": Decimal(1)}))["v"]) == plain(value)
