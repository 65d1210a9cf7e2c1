"""Tools from a real MCP server, which runs as a process of its own."""

import asyncio
import copy
import os
import sys
from pathlib import Path

import pytest
from fastmcp.client.transports import StdioTransport
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter

from ddr_middleware import DirectReturnMiddleware, with_fields
from tests.support.agents import steps_made, why_declined
from tests.support.providers import call
from tests.support.shop import levels
from tests.test_docs import MCP_IMPORT, PAGES, by_name, read, run_examples

from .common import CLIENTS, IMAGE, REPORT, ask, direct_answers, returning, steps


@pytest.fixture(scope="module")
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def tools(loop):
    script = Path(__file__).with_name("mcp_server.py")
    transport = StdioTransport(sys.executable, [str(script)], env=dict(os.environ))
    yield loop.run(MCPAdapter(transport).list_tools())
    loop.run(transport.close())


@pytest.fixture(params=["chat", "responses", "anthropic"])
def converse(request, server, loop, tools, trigger):
    """Play a turn with the given replies, then one more that sends its history to the model."""

    def converse(*replies, described=(), **options):
        server.replies += [*replies, "Welcome."]
        middleware = [DirectReturnMiddleware(trigger=trigger, **options)]
        offered = [with_fields(tool) if tool.name in described else tool for tool in tools]
        agent = create_agent(CLIENTS[request.param](server), offered, middleware=middleware)
        state = loop.run(agent.ainvoke(ask("Go")))
        loop.run(agent.ainvoke({"messages": [*state["messages"], ("user", "Thanks")]}))
        assert not server.replies
        return state

    return converse


@pytest.mark.parametrize(("history", "copies"), [("keep", 2), ("once", 1), ("omit", 0)])
def test_text_is_the_answer(server, converse, trigger, history, copies):
    state = converse(returning(trigger, call("echo", text=REPORT)), history=history)

    assert direct_answers(state) == [REPORT]
    assert sum(REPORT in message.text for message in server.requests[-1].messages) == copies


def test_several_blocks_are_joined_by_a_newline(converse, trigger):
    state = converse(returning(trigger, call("blocks", texts=["a", "b"]), call("echo", text="c")))

    assert direct_answers(state) == ["a\nb\n\nc"]


def test_an_image_goes_to_the_model(converse, trigger):
    state = converse(returning(trigger, call("chart")), "Sales rose.")

    assert [block["type"] for block in state["messages"][2].content] == ["text", "image"]
    assert state["messages"][-1].text == "Sales rose."


def test_an_error_goes_to_the_model(converse, trigger):
    state = converse(returning(trigger, call("book", train="full"), reply="Booked."), "Sold out.")

    assert state["messages"][2].status == "error"
    assert state["messages"][-1].text == "Sold out."


def test_a_reply_reaches_into_a_json_result(converse, trigger):
    state = converse(returning(trigger, call("book", train="9:40"), reply="Booked: {{1.id}}."))

    assert direct_answers(state) == ["Booked: K7Q2."]


def test_no_output_needs_a_reply(converse, trigger):
    silent, spoken = (returning(trigger, call("save"), reply=text) for text in (None, "Saved."))

    assert direct_answers(converse(silent, "Done.")) == []
    assert direct_answers(converse(spoken)) == ["Saved."]


@pytest.mark.parametrize("trigger", ["argument"])
def test_the_argument_trigger_widens_a_copy_of_a_dict_schema(server, converse, tools, trigger):
    [echo] = [tool for tool in tools if tool.name == "echo"]
    schema = copy.deepcopy(echo.args_schema)

    state = converse(returning(trigger, call("echo", text="Hi")))

    offered = server.requests[0].tools["echo"]
    assert list(offered["properties"]) == ["text", "return_direct", "return_direct_reply"]
    assert offered["required"] == ["text"]
    assert echo.args_schema == schema
    assert list(schema["properties"]) == ["text"]
    assert direct_answers(state) == ["Hi"]


def test_the_server_would_refuse_an_argument_that_was_not_removed(loop, tools):
    [echo] = [tool for tool in tools if tool.name == "echo"]
    unstripped = {"type": "tool_call", "id": "1", **call("echo", text="Hi", return_direct=True)}

    assert loop.run(echo.ainvoke(unstripped)).status == "error"


with_the_signal = pytest.mark.parametrize("trigger", ["tool"])


@with_the_signal
def test_a_chain_passes_text_on_unchanged(converse):
    text = REPORT.replace("{{1}}", "")  # In a step, that would be a reference.
    chain = steps(call("echo", text=text), call("echo", text="{{1}}"), reply="{{2}}")

    assert direct_answers(converse(chain, chain=True)) == [text]


@with_the_signal
@pytest.mark.parametrize(
    ("first", "fields", "path"),
    [
        (call("cheapest"), "train, price", "1"),
        # The server wraps what is no object, so only the structured content has this shape.
        (call("fares", under=20), "result.0.train, result.0.price", "1.result.0"),
    ],
)
def test_the_fields_of_an_output_schema_feed_later_steps(server, converse, first, fields, path):
    train, price = (f"{{{{{path}.{field}}}}}" for field in ("train", "price"))
    booking, adding = call("book", train=train), call("total", prices=[price, 2])
    chain = steps(first, booking, adding, reply="{{2.id}} costs {{3}}.")

    state = converse(chain, chain=True, described=[first["name"]])

    assert f"Output fields: {fields}'" in str(server.requests[0].body["tools"])
    assert steps_made(state)[1:] == [("book", {"train": "9:40"}), ("total", {"prices": [12.5, 2]})]
    assert direct_answers(state) == ["K7Q2 costs 14.5."]


@with_the_signal
@pytest.mark.parametrize(
    ("lookups", "made"), [(["echo"], ["9:40"]), ([], [])], ids=["lookup", "action"]
)
def test_one_block_for_each_item_is_a_list(converse, lookups, made):
    listing = call("blocks", texts=['{"train": "7:10"}', '{"train": "9:40"}'])
    chain = steps(listing, call("echo", text="{{1.1.train}}"))

    state = converse(chain, "Noted.", chain=True, read_only=lookups)

    assert [args["text"] for _, args in steps_made(state)[1:]] == made
    assert made or why_declined(state) == "ambiguous_reference"


@with_the_signal
@pytest.mark.parametrize(
    ("first", "trains"),
    [
        (call("fares"), ["7:10", "9:40"]),
        (call("blocks", texts=['{"train": "7:10"}', '{"train": "9:40"}']), ["7:10", "9:40"]),
        (call("blocks", texts=['{"train": "7:10"}']), ["7:10"]),
        (call("blocks", texts=[]), []),
    ],
    ids=["one block", "a block for each", "a list of one", "an empty list"],
)
def test_a_follow_up_is_made_for_each_item(server, converse, first, trains):
    follow = {first["name"]: {"echo": {"text": "{{1.*.train}}"}}}

    converse([first], "Noted.", read_only=["echo"], follow=follow)

    _, *lookups = server.requests[1].messages[-1].text.split("\n\nAlso called ")
    assert lookups == [f'echo({{"text": "{train}"}}):\n{train}' for train in trains]


@with_the_signal
def test_a_follow_ups_error_is_left_out_and_its_image_is_sent(server, converse):
    follow = {"echo": {"book": {"train": "{{1}}"}, "chart": {}}}

    state = converse([call("echo", text="full")], "Up.", read_only=["book", "chart"], follow=follow)

    assert levels(state) == [[("book", "full"), ("chart",)]]
    sent = str(server.requests[1].body)
    assert (sent.count(IMAGE), "Try a later train" in sent) == (1, False)


@with_the_signal
def test_a_chain_goes_past_no_output_and_stops_at_an_error(server, converse):
    chain = steps(call("save"), call("book", train="full"), call("echo", text="Booked"))

    state = converse(chain, "Sold out.", chain=True)

    assert [name for name, _ in steps_made(state)] == ["save", "book"]
    told = server.requests[1].messages[-1].text
    assert "Step 2, book, failed:\nTry a later train.\n\nNot run: step 3 (echo)." in told


@with_the_signal
def test_a_chain_gives_its_image_to_the_model(server, converse):
    converse(steps(call("echo", text="Hi"), call("chart")), "Sales rose.", chain=True)

    assert str(server.requests[1].body).count(IMAGE) == 1


@by_name([page for page in PAGES if MCP_IMPORT in read(page)])
def test_the_manuals_examples_with_mcp_run(page):
    run_examples(page, has_mcp=True)
