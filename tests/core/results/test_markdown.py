"""How data is laid out, and that a value stays text for a real parser."""

import dataclasses
import datetime
import enum
import json
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import ToolMessage
from pydantic import BaseModel, SecretStr

from ddr_middleware import as_markdown, result_data
from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, build, direct_answer, giving, reply, why_declined
from tests.support.examples import count
from tests.support.rendering import pieces, spaced

LONG = "The ferry leaves the harbour at dawn, and calls at three islands on its way to the north"


class State(enum.IntEnum):
    PAID = 2


class Invoice(BaseModel):
    total: Decimal
    due: datetime.date
    state: State = State.PAID


class Login(BaseModel):
    name: str
    key: SecretStr


@dataclasses.dataclass
class Stop:
    name: str
    minutes: int


INVOICE = Invoice(total=Decimal("12.10"), due=datetime.date(2027, 1, 15))


def result_of(output):
    """Give the message that LangChain makes of a tool's return value."""
    return giving(output).invoke({"type": "tool_call", "id": "1", "name": "act", "args": {}})


def shown(output):
    return as_markdown(call("act"), result_of(output))


def mcp(text, **rest):
    return {"_meta": None, "content": [{"type": "text", "text": text}], "isError": False, **rest}


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        (
            [{"a": 1, "b": None}, {"b": True}],
            ["| a | b |", "| --- | --- |", "| 1 |  |", "|  | true |"],
        ),
        ([Stop("Oban", 5)], ["| name | minutes |", "| --- | --- |", "| Oban | 5 |"]),
        ([{"fare": {"day": 3}}], ["| fare › day |", "| --- |", "| 3 |"]),
        ([(1, "a"), (2, "b")], ["|  |  |", "| --- | --- |", "| 1 | a |", "| 2 | b |"]),
        ({"x": {"n": 1}, "y": {"n": 2}}, ["|  | n |", "| --- | --- |", "| x | 1 |", "| y | 2 |"]),
        ({"x": {"id": "x"}, "y": {"id": "y"}}, ["| id |", "| --- |", "| x |", "| y |"]),
        ({"rows": [{"n": 1}]}, ["**rows:**", "", "| n |", "| --- |", "| 1 |"]),
        (INVOICE, ["- **total:** 12.10", "- **due:** 2027-01-15", "- **state:** PAID"]),
        ({"to": ["Ann", "Bob"], "cc": []}, ["- **to:** Ann, Bob", "- **cc:** —"]),
        ({"to": ["Lee, Ann", "Bob"]}, ["**to:**", "- Lee, Ann", "- Bob"]),
        ({"id": 1, "to": {"city": "Oban"}}, ["- **id:** 1", "- **to:**", "  - **city:** Oban"]),
        ([{"id": 1, "body": LONG}], ["1. **id:** 1", f"   - **body:** {LONG}"]),
        ([{"body": "Hi\nBye"}], ["1. **body:** Hi  ", "   Bye"]),
        ([{"a": 1}, {"b": 2}], ["1. **a:** 1", "2. **b:** 2"]),
        (["tea", 2, None], ["- tea", "- 2", "- —"]),
        ([0.1 + 0.2, 1 / 3, 1700000000.000001], ["- 0.3", f"- {1 / 3}", "- 1700000000.000001"]),
        ([Decimal("0.30000000000000004"), 1e-20], ["- 0.30000000000000004", "- 1e-20"]),
        ([1700000000000.123, 2500000000000.75], ["- 1700000000000.123", "- 2500000000000.75"]),
        ({"columns": ["a", "a"], "rows": [[1, 2]]}, ["| a | a |", "| --- | --- |", "| 1 | 2 |"]),
        (
            {"n": 1, "data": [["K1"]], "headers": ["sku"]},
            ["- **n:** 1", "- **data:**", "", "  | sku |", "  | --- |", "  | K1 |"],
        ),
        ({"columns": ["body"], "rows": [[LONG]]}, [f"1. **body:** {LONG}"]),
        ({"fee": "$3 or $8"}, [r"**fee:** \$3 or \$8"]),
        ([np.int64(3), float("nan"), pd.NaT], ["- 3", "- nan", "- —"]),
        (
            [{"type": "text", "text": f'{{"n": {n}}}'} for n in (1, 2)],
            ["| n |", "| --- |", "| 1 |", "| 2 |"],
        ),
        ('\ufeff[\r\n  "tea"\r\n]\r\n', ["- tea"]),
        ('{"n": 1}\r\n{"n": 2}\r\n', ["| n |", "| --- |", "| 1 |", "| 2 |"]),
        (
            [{"by": {"size": 1}, "n": 1}, {"by": {"hue": 2}, "n": 2}],
            [
                *("1. - **by:**", "     - **size:** 1", "   - **n:** 1"),
                *("2. - **by:**", "     - **hue:** 2", "   - **n:** 2"),
            ],
        ),
        (mcp(json.dumps(mcp('["tea"]'))), ["- tea"]),
    ],
)
def test_layout(output, lines):
    assert shown(output).split("\n") == lines


@pytest.mark.parametrize("value", [False, 0, None, "", [], {"id": 7}])
def test_an_mcp_envelope_that_holds_more_is_kept(value):
    assert "**paid:**" in shown(mcp("Done", paid=value))
    assert "paid" in shown(mcp("", content=[{"type": "text", "text": "Done", "paid": value}]))


def test_columns_that_say_more_than_their_names_are_kept():
    found = pieces(shown({"columns": [{"name": "qty", "type": "int"}], "rows": [[4]]}))
    assert ("td", "int") in found
    assert found[-2:] == [("th", "qty"), ("td", "4")]


@pytest.mark.parametrize(
    "number",
    [0.9999999999999912, 0.9999999999999999, 1700000000.0000021, 100.000000000001, 100.1 - 100],
)
def test_a_number_keeps_every_digit(number):
    assert shown([number]) == f"- {number}"


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\n| a |\n|---|\n| *b* |\n",
        "42",
        '"Hi"',
        "x=5",
        "PORT=80",
        "f(x=1)",
        "(1, 2)",
        "[1] Smith",
        "<b>",
        "[[Oban]]",
        "a=b c=d",
    ],
)
def test_text_that_is_not_data_is_left_as_it_is(text):
    assert shown(text) == text


@pytest.mark.parametrize(
    "value",
    [
        "first_name",
        "id_",
        "#W123",
        "-4.5",
        "1.5 kg",
        "2 * 3 < 7",
        "a > b",
        "R&D",
        "~5 min",
        r"C:\Users\ann",
        "[URGENT] Call me!",
        "[REDACTED_EMAIL]",
        "https://a.example/~ann/a_b?x=1&y=2",
        "+44 (0) 20",
    ],
)
def test_what_cannot_act_is_not_escaped(value):
    assert shown([value]) == f"- {value}"


@pytest.mark.parametrize("words", ["{}", "See {}.", "({}), or", "[{}]", "a\n{}\nb"])
@pytest.mark.parametrize("path", ["_next", "__main__.py", "?tag[1]=b", "A_(*b*)", "?$top=1", "a|b"])
def test_an_address_gets_no_backslash(path, words):
    address = f"https://a.example/{path}"
    text = shown([words.format(address)])
    assert f"<{address}>" in text
    assert pieces(text) == [("li", spaced(words.format(address)))]


@pytest.mark.parametrize("address", ["www.a.example/__init__.py", "www.a.example/?t[1]=b"])
def test_an_address_with_no_scheme_is_kept_whole_as_code(address):
    assert shown([f"See {address}."]) == f"- See `{address}`."


def test_a_pipe_in_an_address_does_not_end_a_cell():
    address = "https://a.example/?f=a|b"
    assert pieces(shown([{"link": address}])) == [("th", "link"), ("td", address)]
    step, options = [call("act"), reply("| {{1.link}} |")], {"formatters": {"*": as_markdown}}
    agent, _ = build(step, tools=[giving({"link": address})], options=options)
    assert direct_answer(agent.invoke({"messages": "Go"})) == "| <https://a.example/?f=a%7Cb> |"


def test_no_backslash_follows_a_bare_address():
    assert shown(["https://a.example/b`"]) == r"- <https://a.example/b>\`"


def with_only(paths, output):
    options = {"formatters": {"act": paths}, "succeeded": {"act": True}}
    agent, _ = build([call("act"), SIGNAL], tools=[giving(output)], options=options)
    return agent.invoke({"messages": "Go"})


ORDER = {"id": 7, "cost": 3, "items": [{"sku": "K1", "price": 2}, {"sku": "K2"}]}


@pytest.mark.parametrize(
    ("data", "paths", "kept"),
    [
        (ORDER, ["cost", "seat", "id"], {"cost": 3, "id": 7}),
        ([ORDER, {"id": 8}], ["id"], [{"id": 7}, {"id": 8}]),
        ([ORDER, "a note"], ["id"], [{"id": 7}, {}]),
        (ORDER, ["items.price"], {"items": [{"price": 2}, {}]}),
        (ORDER, ["items.*.sku", "id"], {"items": [{"sku": "K1"}, {"sku": "K2"}], "id": 7}),
        (ORDER, ["items.1.sku"], {"items": [{"sku": "K2"}]}),
        (ORDER, ["items.sku", "items"], {"items": ORDER["items"]}),
        ({"x": ORDER, "y": {"id": None}}, ["*.id"], {"x": {"id": 7}, "y": {"id": None}}),
        (mcp('{"a": "b", "c": "d"}'), ["c"], {"c": "d"}),
    ],
)
def test_only_the_listed_fields_are_kept_in_their_order(data, paths, kept):
    assert direct_answer(with_only(paths, data)) == shown(kept)


@pytest.mark.parametrize("data", [ORDER, [ORDER], [], "Booked."])
def test_data_with_none_of_the_listed_fields_is_refused(data):
    assert why_declined(with_only(["seat", "id.x", "items.seat"], data)) == "layout"


@pytest.mark.parametrize(
    "output",
    [
        [object()],
        Login(name="ann", key="k"),
        '{"a": 1, "a": 2}',
        '[{"a": 1}, {"a": ',
        "rows=[Stop(name='Ob",
        "[" * 30 + "1" + "]" * 30,
        "[" * 5000 + "1" + "]" * 5000,
        '["\\ud800"]',
        ["a\0b"],
        {"body": "## Soup\n\n- **Salt** it"},
        {"body": "Run:\n```sh\nmake\n```"},
        pytest.param([1] * 2_000_000, id="too large"),
    ],
    ids=lambda output: type(output).__name__,
)
def test_what_cannot_be_laid_out_whole_is_refused(output):
    with pytest.raises(ValueError, match=r"cannot|no plain form|too deeply"):
        shown(output)


MARKUP = [
    *"\\`*_~<>|[]()!#&;:-+=.1ax \t\n\r",
    *("\n\n", "    ", "**", "~~", "```", "---", "1. ", "- ", "# ", "[ab]", "[ab]: ", "(b.png)"),
    *(
        "![ab](http://a.example/b.png)",
        "<img src=x>",
        "<!--",
        "&amp;",
        "&#35;",
        "http://a.example/",
    ),
]
LETTERS = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
TEXTS = st.lists(st.sampled_from(MARKUP) | LETTERS, min_size=1, max_size=8).map("".join)
# Several lines with a heading, bold words, a code block or a table are refused, as tested above.
DOCUMENT = re.compile(r"(?s)(?=.*[\r\n]).*(## \w\w|\*\*\w\w|```\w*\n.*\w\w|\|[ :]*---)")
VALUES = (TEXTS | st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join)).filter(
    lambda text: text.strip() and not DOCUMENT.match(text)
)
NESTED = st.recursive(
    VALUES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3)
        | st.dictionaries(VALUES, inner, min_size=1, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=count(300))
@given(VALUES, VALUES)
@example("http://a.example/&amp;", "http://a.example/&#35;")
def test_each_value_and_key_comes_back_whole_in_its_own_place(a, b):
    key, value = spaced(a), spaced(b)
    assert pieces(shown([a, b])) == [("li", key), ("li", value)]
    assert pieces(shown({a: b})) == [("label", f"{key}:"), ("p", value)]
    table = [("th", key), ("th", "key"), *[("td", value), ("td", key)] * 2]
    lines = [("label", f"{key}:"), ("li", value), ("label", "key:"), ("li", key)] * 2
    assert pieces(shown([{a: b, "key": a}] * 2)) in (table, lines)


def texts_in(data):
    if isinstance(data, str):
        return [spaced(data)]
    parts = [*data, *data.values()] if isinstance(data, dict) else data
    return [text for part in parts for text in texts_in(part)]


@given(st.dictionaries(VALUES, NESTED, min_size=1, max_size=3))
def test_nested_data_loses_nothing_and_makes_no_markup(data):
    found = [text for _, text in pieces(shown(data))]
    assert [text for text in texts_in(data) if not any(text in piece for piece in found)] == []


@given(VALUES, VALUES)
def test_a_field_stays_text_wherever_a_reply_puts_it(a, b):
    template = "{{1.a}}({{1.b}}) ok\n\n- Or {{1.b}}\n\n| x | y |\n|---|---|\n| {{1.a}} | {{1.b}} |"
    options = {"formatters": {"*": as_markdown}, "succeeded": {"act": True}}
    script = [call("act"), reply(template)]
    agent, _ = build(script, tools=[giving({"a": f"{a}.x", "b": f"x{b}x"})], options=options)
    a, b = spaced(f"{a}.x"), spaced(f"x{b}x")
    assert pieces(direct_answer(agent.invoke({"messages": "Go"}))) == [
        *[("p", f"{a}({b}) ok"), ("li", f"Or {b}")],
        *[("th", "x"), ("th", "y"), ("td", a), ("td", b)],
    ]


@pytest.mark.parametrize(
    ("output", "data"),
    [
        ({"n": 1, "x": 0.1, "ok": True, "no": None}, {"n": 1, "x": 0.1, "ok": True, "no": None}),
        (INVOICE, {"total": Decimal("12.10"), "due": datetime.date(2027, 1, 15), "state": 2}),
        ([Stop("Oban", 5)], [{"name": "Oban", "minutes": 5}]),
        ({"n": np.int64(3), "x": np.float64("inf")}, {"n": 3, "x": float("inf")}),
        (
            "[0.12345678901234567890123, 1e999]",
            [Decimal("0.12345678901234567890123"), Decimal("1e999")],
        ),
        ([{"type": "text", "text": '{"n": 1}'}] * 2, [{"n": 1}, {"n": 1}]),
        (Login(name="ann", key="k"), {"name": "ann", "key": ...}),
        (["007", "tea"], ["007", "tea"]),
        ("[]", []),
        ("Booked.", None),
        (42, None),
        (object(), None),
    ],
)
def test_result_data_is_plain_python(output, data):
    assert repr(result_data(result_of(output))) == repr(data)


def test_result_data_reads_no_artifact_unasked():
    assert result_data(ToolMessage("Done.", tool_call_id="1", artifact={"id": 7})) is None
