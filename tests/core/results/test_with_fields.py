import dataclasses
import typing
from decimal import Decimal
from typing import Annotated, NotRequired

import pytest
from langchain_core.tools import BaseTool, StructuredTool, tool
from pydantic import BaseModel, Field, RootModel
from typing_extensions import TypedDict

from ddr_middleware import with_fields
from ddr_middleware.testing import call, chain
from ddr_middleware.tools import calculator
from tests.support.agents import (
    build,
    chained,
    direct_answer,
    reply,
    steps_made,
    went_to_model,
)


class Line(TypedDict):
    sku: str
    price: NotRequired[Decimal]


@dataclasses.dataclass
class Address:
    city: str
    code: str = dataclasses.field(default="", repr=False)


class Order(BaseModel):
    id: str = Field(alias="orderId")
    lines: list[Line]
    to: Address | None = None
    parent: "Order | None" = None
    extras: dict[str, Line] = {}


ORDER = Order(orderId="A1", lines=[{"sku": "tea", "price": Decimal("12.50")}])


def returning(annotation, output=None, **fields):
    def act():
        return output

    act.__annotations__["return"] = annotation
    return StructuredTool.from_function(act, description="Act.", **fields)


@pytest.mark.parametrize(
    ("annotation", "fields"),
    [
        (Order, "id, lines.0.sku, lines.0.price, to.city, parent, extras"),
        (Line, "sku, price"),
        (typing.TypedDict("Plain", {"a": int}), "a"),
        (Annotated[Address, "home"] | None, "city"),
        (list[Address], "0.city"),
        (tuple[Address, int], "0.city, 1"),
        (RootModel[list[Line]], "0.sku, 0.price"),
    ],
)
def test_the_description_ends_with_the_fields(annotation, fields):
    original = returning(annotation)
    assert with_fields(with_fields(original)).description == f"Act.\nOutput fields: {fields}"
    assert (original.description, original.metadata) == ("Act.", None)


def test_async_tools_and_subclasses_have_fields_too():
    @tool
    async def find() -> Address:
        """Find."""

    class Finder(BaseTool):
        def _run(self) -> Address: ...

    for each in (find, Finder(name="find", description="Find.")):
        assert with_fields(each).description == "Find.\nOutput fields: city"


@pytest.mark.parametrize("annotation", [str, dict[str, int], None, "Unknown"])
def test_a_tool_that_declares_no_fields_is_named_in_the_error(annotation):
    broken = returning(str)
    broken.func.__annotations__["return"] = annotation
    with pytest.raises(ValueError, match="'act'"):
        with_fields(broken)


def test_the_fields_that_the_model_is_told_resolve(run):
    step = [call("act"), reply("{{1.id}} costs {{1.lines.0.price}}")]
    agent, _ = build(step, tools=[with_fields(returning(Order, ORDER))])
    assert direct_answer(run(agent)) == "A1 costs 12.50"


def test_only_the_copy_reads_its_fields_from_the_artifact(run):
    original = returning(
        tuple[str, Order], ("One order.", ORDER), response_format="content_and_artifact"
    )
    step = [call("act"), reply("{{1}} {{1.lines.0.price}}")]
    assert direct_answer(run(build(step, tools=[with_fields(original)])[0])) == "One order. 12.50"
    assert went_to_model(run(build(step, tools=[original])[0]))


def test_a_bundled_tools_field_feeds_a_later_step(run):
    step = chain(
        call("calculator", expression="1/8"),
        call("calculator", expression="{{1.value}} * 2"),
        reply("{{2.fraction}}"),
    )
    state = run(chained(step, tools=[with_fields(calculator)])[0])
    assert (steps_made(state)[1][1], direct_answer(state)) == ({"expression": "0.125 * 2"}, "1/4")


@pytest.mark.parametrize("annotation", [Order, dict])
def test_a_short_list_is_all_that_the_model_is_told(annotation):
    original = returning(annotation, ORDER)
    listed = with_fields(with_fields(original, ["to.city"]), ["id", "lines.0.price"])
    assert listed.description == "Act.\nOutput fields: id, lines.0.price"
    agent, _ = build([call("act"), reply("{{1.id}} costs {{1.lines.0.price}}")], tools=[listed])
    assert direct_answer(agent.invoke({"messages": "Go"})) == "A1 costs 12.50"


@pytest.mark.parametrize("fields", ["id", [], [""], [1], ["a..b"], ["{{1.id}}"]])
def test_fields_must_be_a_list_of_paths(fields):
    with pytest.raises(ValueError, match="`fields` must be a list of paths"):
        with_fields(returning(Order), fields)
