"""A reply is not said if a call went out with a gap in it, or if it may mean another result."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    build,
    chained,
    direct_answer,
    giving,
    reply,
    says,
    why_declined,
)


@tool
def send(text: object):
    """Send a message."""
    return "Sent."


STYLES = ["{{1}}", "{{ name }}", "[Customer Name]", "{{1['id']}}", "{{code|default('x')}}"]


@pytest.mark.parametrize("ending", [reply("Done."), SIGNAL])
@pytest.mark.parametrize("gap", STYLES)
def test_an_ordinary_call_that_holds_a_placeholder_is_not_confirmed(gap, ending):
    agent, _ = build([call("send", text=f"Your code is {gap}"), ending], tools=[send])
    assert why_declined(agent.invoke({"messages": "Go"})) == "placeholder"


@pytest.mark.parametrize("text", ["SKU {1.sku}", "{{prev}}", "{{{1}}}", "$1.id", {"{{1}}": 3}])
@pytest.mark.parametrize("then", [reply("Done."), call("act")])
def test_nor_is_a_step_and_the_chain_goes_no_further(run, text, then):
    steps = chain(call("act"), call("send", text=text), then)
    assert why_declined(run(chained(steps, tools=[giving("K7"), send])[0])) == "placeholder"


@pytest.mark.parametrize(
    "text",
    [
        "It costs $1.50",
        "<b>Hi</b>",
        "[URGENT] Outage",
        '{"a": {"b": 1}}',
        'import { ref } from "vue"',
        "import {ref} from 'vue'",
        'print(f"{user.name}: %s" % n)',
        "useEffect(load, [id])",
        "<div style={{ margin: 0 }}>",
        "echo $last_name",
        "a{3}",
    ],
)
def test_other_brackets_are_text(run, text):
    agent, _ = build([call("send", text=text), reply("Done.")], tools=[send])
    assert direct_answer(run(agent)) == "Done."


@pytest.mark.parametrize("author", ["user", "tool"])
def test_a_placeholder_that_a_user_or_a_tool_wrote_is_text(run, author):
    template = "Your code is {{1}}"
    tools = [giving(template if author == "tool" else "OK"), send]
    agent, _ = build(call("act"), [call("send", text=template), reply("Done.")], tools=tools)
    assert direct_answer(run(agent, template if author == "user" else "Go")) == "Done."


def test_a_reply_beside_both_a_chain_and_other_calls_may_count_either_way(run):
    agent, _ = chained([says("100"), chain(says("5")), reply("Your balance is {{1}}")])
    assert why_declined(run(agent)) == "ambiguous_placeholder"


def test_look_up_act_confirm(run):
    tools = [giving({"id": "A1"}, "get_order"), giving({"id": "R9"}, "refund")]
    agent, _ = build(call("get_order"), [call("refund"), reply("Ref {{1.id}}.")], tools=tools)
    assert direct_answer(run(agent)) == "Ref R9."


@pytest.mark.parametrize("kind", ["server_tool_use", "mcp_tool_use"])
def test_no_answer_takes_the_place_of_a_server_tools_result(run, kind):
    pending = [{"type": kind, "id": "srv_1", "name": "search", "input": {}}]
    calls = [made | {"id": made["name"]} for made in (says("OK"), reply("Done."))]
    assert (
        why_declined(run(build(AIMessage(pending, tool_calls=calls))[0])) == "server_tool_pending"
    )


def test_a_bad_placeholder_is_logged_escaped_and_cut_short(run, declines):
    run(build([says("a"), reply("{{1.a\n\x1b[31m" + "b" * 5000 + "}}")])[0])
    (logged,) = declines()
    assert logged.isprintable()
    assert len(logged) < 400
