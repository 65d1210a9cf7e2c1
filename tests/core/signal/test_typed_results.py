"""With a `response_format`, an output that is exactly the schema's value can end the turn."""

import dataclasses
import json
from decimal import Decimal

import pytest
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel
from typing_extensions import TypedDict

from ddr_middleware import is_direct_return
from ddr_middleware.testing import call, chain
from tests.support.agents import THREAD, AroundModel, build, chained, direct_answer, giving, says


class Line(BaseModel):
    sku: str


class Quote(BaseModel):
    price: Decimal
    lines: list[Line] = []


class Price(TypedDict):
    price: int


@dataclasses.dataclass
class Place:
    city: str


FORCED = {"trigger": None, "decide": lambda _: True}
STRATEGIES = pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])


def own_answer(strategy):
    return call("Quote", price=1) if strategy is ToolStrategy else '{"price": 1}'


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy, lambda schema: schema])
@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (Quote, '{"price": 12.50}', Quote(price=Decimal("12.50"))),
        (Price, '{"price": 3}', {"price": 3}),
        (Place, '{"city": "Lyon"}', Place("Lyon")),
        (Line.model_json_schema(), '{"sku": "a"}', {"sku": "a"}),
    ],
)
def test_a_direct_result_is_the_structured_response(run, strategy, schema, text, value):
    agent, model = build(call("final", text=text), response_format=strategy(schema))
    state = run(agent)
    assert (state["structured_response"], direct_answer(state)) == (value, text)
    assert len(model.requests) == 1


@STRATEGIES
def test_decide_can_end_on_a_python_object(run, strategy):
    quote = Quote(price=Decimal("12.50"), lines=[Line(sku="a")])
    agent, _ = build(
        call("act"), tools=[giving(quote)], options=FORCED, response_format=strategy(Quote)
    )
    state = run(agent)
    assert state["structured_response"] == quote
    assert direct_answer(state) == '{"price": 12.50, "lines": [{"sku": "a"}]}'


@STRATEGIES
@pytest.mark.parametrize(
    "outputs",
    [
        ["Twelve."],
        [{"price": "much"}],
        [{"price": 2, "note": "estimate"}],
        [{"price": 2, "lines": [{"sku": "a", "left": 0}]}],
        [{"price": 2}, {"price": 3}],
    ],
    ids=["text", "invalid", "another field", "a nested one", "two outputs"],
)
def test_any_other_output_goes_to_the_model(run, declines, strategy, outputs):
    step = [call("final", text=o if isinstance(o, str) else json.dumps(o)) for o in outputs]
    state = run(build(step, own_answer(strategy), response_format=strategy(Quote))[0])
    assert state["structured_response"] == Quote(price=1)
    assert "response_format" in declines()[0]


@pytest.mark.parametrize("text", ['{"sku": 1}', '{"sku": "a", "left": 0}', "{}"])
def test_a_json_schema_is_checked_too(run, text):
    strategy = ProviderStrategy(Line.model_json_schema())
    state = run(build(call("final", text=text), '{"sku": "b"}', response_format=strategy)[0])
    assert state["structured_response"] == {"sku": "b"}


@pytest.mark.parametrize(("output", "returns"), [({"city": "Lyon"}, True), ({"price": 3}, False)])
def test_it_must_fit_exactly_one_schema_of_a_union(run, output, returns):
    strategy = ToolStrategy(Quote | Price | Place)
    agent, _ = build(says(output), call("Quote", price=1), options=FORCED, response_format=strategy)
    assert is_direct_return(run(agent)["messages"][-1]) == returns


def test_a_chain_can_end_on_a_typed_result_and_the_next_turn_is_its_own(run):
    step = chain(says({"price": 3}), call("final", text="{{1}}"))
    agent, _ = chained(
        step,
        call("Price", price=4),
        response_format=ToolStrategy(Price),
        checkpointer=InMemorySaver(),
    )
    assert run(agent, "Go", THREAD)["structured_response"] == {"price": 3}
    assert run(agent, "Again", THREAD)["structured_response"] == {"price": 4}


@STRATEGIES
def test_the_model_writes_it_if_later_middleware_wraps_the_model_call(run, strategy):
    script = call("final", text='{"price": 2}'), own_answer(strategy)
    later = [AroundModel(lambda request: request)]
    agent, _ = build(*script, after=later, response_format=strategy(Quote))
    assert run(agent)["structured_response"] == Quote(price=1)
