"""Placeholders where they do not belong, that may mean two things, or in another spelling."""

import pytest
from langchain_core.tools import tool

from ddr_middleware.testing import call
from tests.support.agents import build, direct_answer, giving, reply, says, went_to_model


@pytest.fixture
def saved():
    return []


@pytest.fixture
def save(saved):
    @tool
    def save(text: object):
        """Save a text."""
        saved.append(text)

    return save


@pytest.mark.parametrize("text", ["{{1}}", " {{ 2.id }}\n", {"rows": ["{{1}}"]}])
def test_an_argument_that_is_only_a_placeholder_does_not_run(run, save, saved, text):
    step = [call("save", text=text), reply("Saved.")]
    agent, model = build(step, step, tools=[save])
    assert went_to_model(run(agent))
    assert saved == []
    assert "only a placeholder" in model.requests[1].messages[2].content


@pytest.mark.parametrize("text", ["Hello {{1}}", "{{name}}", "{1}", "{{0}}", "{{1.0, 2.0}}"])
def test_other_braces_are_an_arguments_text(run, save, saved, text):
    run(build(call("save", text=text), tools=[save])[0])
    assert saved == [text]


def test_a_placeholder_that_a_user_or_a_tool_wrote_runs(run, save, saved):
    step = call("save", text="{{1}}")
    run(build(step, tools=[save])[0], "Save the text {{1}}")
    run(build(call("act"), step, tools=[giving("Dear {{1}}"), save])[0])
    run(build(step, tools=[save.model_copy(update={"description": "Save, say, {{1}}."})])[0])
    assert saved == ["{{1}}"] * 3


@pytest.mark.parametrize("options", [{"reply": False}, {"trigger": None}, {"shadow": True}])
def test_it_runs_if_the_model_was_taught_no_placeholder_and_in_shadow_mode(
    run, save, saved, options
):
    run(build(call("save", text="{{1}}"), tools=[save], options=options)[0])
    assert saved == ["{{1}}"]


def test_a_reply_counts_from_its_own_message_so_an_agent_can_look_up_act_and_confirm(run):
    agent, _ = build(says({"id": "A1"}), [says({"id": "R9"}), reply("Refunded, ref {{1.id}}.")])
    assert direct_answer(run(agent)) == "Refunded, ref R9."


def test_an_earlier_turn_does_not_count(run):
    agent, _ = build(says({"id": "A1"}), "Found it.", [says({"id": "R9"}), reply("{{1.id}}")])
    messages = run(agent)["messages"]
    assert direct_answer(run(agent, {"messages": [*messages, ("user", "Refund it")]})) == "R9"


@pytest.mark.parametrize(
    "gap",
    [
        "{booking_id}",
        "[ID]",
        "<id>",
        "[order number]",
        "<<REF>>",
        "[1.id]",
        "<1.id>",
        "{sum:.2f}",
    ],
)
def test_a_gap_in_another_spelling_goes_to_the_model(run, declines, gap):
    assert went_to_model(run(build([says("OK"), reply(f"Your reference is {gap}.")])[0]))
    assert "placeholder" in declines()[0]


@pytest.mark.parametrize(
    "text",
    [
        "Booked [see the terms](https://example.org/terms).",
        "Booked [1], and paid [sic].",
        "- [x] Booked",
        "Sent to Ann <ann@example.org>, since 1 < 2 > 0.",
        "<b>Booked.</b><br>",
        "Set items[0] to 5% for $20.",
    ],
)
def test_ordinary_brackets_and_links_are_said(run, text):
    question = "Mail ann@example.org, and link https://example.org/terms"
    assert direct_answer(run(build([says("OK"), reply(text)])[0], question)) == text


def test_brackets_that_the_model_also_sent_are_no_gap(run, save):
    step = [call("save", text="[URGENT] Outage"), reply("Saved as [URGENT] Outage.")]
    assert direct_answer(run(build(step, tools=[save])[0])) == "Saved as [URGENT] Outage."


def test_a_text_that_went_out_with_a_placeholder_in_it_is_not_confirmed(run, save):
    step = [call("save", text="Your code is {{1.code}}"), reply("Saved.")]
    assert went_to_model(run(build(step, tools=[save])[0]))
