"""For any result and any schema, the next tool gets an equal value or does not run."""

import json
import math
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st
from langchain.agents.middleware import PIIMiddleware, ToolSearchMiddleware
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.testing import call, chain
from tests.support.agents import THREAD, chained, giving, steps_made
from tests.support.examples import examples

LIKE_LITERALS = ["1.10", "12345e6", "PORT=80", "(555)", "007", "-0", "1_000", "true", "'a'"]
LIKE_LITERALS += ["NaN", "1e400", "12345678901234567890", "0x1F", " 1", "١٢"]
SCALARS = st.one_of(
    st.sampled_from(LIKE_LITERALS),
    st.text(min_size=1, max_size=6),
    st.integers() | st.integers(2**53, 2**70),
    st.floats(),
    st.decimals() | st.decimals(allow_nan=False, allow_infinity=False, places=19),
    st.booleans(),
)
KEYS = st.text(max_size=3) | st.sampled_from(["a", "1", "a.b", 1, 2.5, None, True, (1, 2)])
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner | st.none(), max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
    ),
    max_leaves=5,
)
TYPES = ["string", "integer", "number", "boolean", "array", "object"]
SCHEMAS = st.one_of(
    st.just({}),
    st.just({"type": ["array", "object", "number", "string"]}),
    st.lists(st.sampled_from(TYPES), min_size=1, max_size=3, unique=True).map(
        lambda types: {"anyOf": [{"type": name} for name in types]}
    ),
    st.sampled_from(TYPES[:3]).map(lambda name: {"type": "array", "items": {"type": name}}),
)


def passed(printed, reference, schema, **agent_options):
    """Give what the second step's tool got, in a list that is empty if it did not run."""
    got = []
    take = StructuredTool(
        name="take",
        description="Take.",
        args_schema={"type": "object", "properties": {"value": schema}},
        func=lambda value: got.append(value),
    )
    agent, _ = chained(
        chain(call("act"), call("take", value=reference)),
        tools=[giving(printed), take],
        options={"succeeded": {"act": True}},
        checkpointer=InMemorySaver(),
        **agent_options,
    )
    agent.invoke({"messages": "Go"}, THREAD, durability="sync")
    stored = steps_made(agent.get_state(THREAD).values)[1:]
    assert [arguments["value"] for _, arguments in stored] == got
    return got


def is_equal(got, value):
    """Compare as a reader would: a number may come as its text, and a list or dict as its JSON."""
    if isinstance(value, dict | list) and isinstance(got, str):
        return is_equal(json.loads(got, parse_float=Decimal, parse_constant=Decimal), value)
    if isinstance(value, dict):
        return got.keys() == value.keys() and all(is_equal(got[k], value[k]) for k in value)
    if isinstance(value, list):
        return len(got) == len(value) and all(map(is_equal, got, value))
    if value is None or isinstance(value, bool):
        return got is value or str(got).lower() == str(value).lower()
    if isinstance(value, str) and isinstance(got, str):
        return got == value
    ours, theirs = Decimal(str(got)), Decimal(str(value))
    return ours.is_nan() if theirs.is_nan() else ours == theirs


@examples(300)
@given(VALUES, SCHEMAS)
def test_a_field_arrives_equal_and_can_be_stored_or_the_chain_stops(value, schema):
    got = passed(repr({"field": value}), "{{1.field}}", schema)
    event(f"ran: {bool(got)}")
    assert all(is_equal(each, value) for each in got)


@given(st.sampled_from(LIKE_LITERALS) | SCALARS.map(lambda value: f"{value}x"))
@example(" 1.10\n")
def test_a_whole_output_arrives_as_its_text(text):
    assert passed(text, "{{1}}", {"type": "string"}) == [text]


@given(st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False))
@example(0.1 + 0.2)
def test_or_as_the_number_that_it_spells(number):
    assert passed(str(number), "{{1}}", {"type": "number"}) == [number]


@pytest.mark.parametrize("text", LIKE_LITERALS)
def test_text_that_looks_like_a_literal_stays_text_in_an_untyped_parameter(text):
    assert passed(text, "{{1}}", {}) == [text]


@pytest.mark.parametrize(
    ("value", "schema", "got"),
    [
        (10**19, {"type": ["string", "integer"]}, [str(10**19)]),
        (10**19, {"type": "integer"}, []),
        (90210, {"type": ["string", "integer"]}, [90210]),
        ([Decimal("0.1234567890123456789")], {}, []),
        (
            [Decimal("0.1234567890123456789")],
            {"items": {"type": "string"}},
            [["0.1234567890123456789"]],
        ),
        ([math.inf], {}, []),
        (timedelta(seconds=-5), {"type": "string"}, []),
        ({1: "a", "1": "b"}, {}, []),
    ],
)
def test_a_field_keeps_its_type_where_the_schema_holds_it_whole(value, schema, got):
    assert passed(repr({"field": value}), "{{1.field}}", schema) == got


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_dispatched_step_goes_by_its_targets_schema(run):
    @tool
    def deliver(zip_code: str):
        """Deliver."""

    search = ToolSearchMiddleware(searchable_tools=["deliver"], loading="dispatch")
    step = call("call_tool", name="deliver", arguments={"zip_code": "{{1}}"})
    agent, _ = chained(chain(call("act"), step), tools=[giving("90210"), deliver], before=[search])
    assert steps_made(run(agent))[1] == ("deliver", {"zip_code": "90210"})


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash"])
@pytest.mark.parametrize(
    ("output", "reference", "got"),
    [
        ({"email": "ann@example.org", "id": "u7"}, "{{1.email}}", []),
        ({"to": ["ann@example.org"], "id": "u7"}, "{{1.to}}", []),
        ("ann@example.org", "{{1}}", []),
        ({"email": "ann@example.org", "id": "u7"}, "{{1.id}}", ["u7"]),
    ],
)
def test_a_redactions_stand_in_is_never_a_value(strategy, output, reference, got):
    pii = PIIMiddleware("email", strategy=strategy, apply_to_tool_results=True)
    assert passed(output, reference, {}, before=[pii]) == got


@pytest.mark.parametrize(
    ("people", "reference", "got"),
    [
        (["ann"], "{{1.0.id}}", ["ann"]),
        (["ann", "anne"], "{{1.0.id}}", []),
        (["ann", "anne"], "{{1.1.id}}", []),
        (["ann", "anne", "anna", "annie"], "{{1.2.id}}", []),
    ],
)
def test_an_action_does_not_take_one_of_several(people, reference, got):
    assert passed([{"id": name} for name in people], reference, {}) == got


@pytest.mark.parametrize("word", ["ann.lee+x@example.org", "q3-report_v2.pdf", "1.10.0-rc.1"])
def test_an_address_a_file_name_and_a_version_are_plain_words(word):
    assert passed(word, "{{1}},{{1}}", {}) == [f"{word},{word}"]


@pytest.mark.parametrize(("parameter", "steps"), [("body", 2), ("to", 1)])
def test_a_tool_may_take_any_text_inside_the_parameters_that_it_names(run, parameter, steps):
    def mail(to: str = "", body: str = ""):
        """Send a mail."""

    free = StructuredTool.from_function(mail, metadata={"free_text": ["body"]})
    written = chain(call("act"), call("mail", **{parameter: "Notes: {{1}}"}))
    state = run(chained(written, tools=[giving("Two lines\nof notes."), free])[0])
    assert len(steps_made(state)) == steps
