"""In a chain, lookups run at once, and only an action waits for the results to be judged."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.testing import call, chain
from tests.support.agents import THREAD, direct_answer, doubting, giving, reply, told, why_declined
from tests.support.shop import FIND, shop

A, B = (call("get_order", order_id=id_) for id_ in "AB")
CANCEL = call("cancel", order_id="A")
USER = call("get_user", user_id="{{1}}")


PENDING = doubting("pending")


def play(run, *steps, tools=()):
    agent, model = shop(
        chain(*steps), tools=tools, options={"chain": True, "follow": {}}, verdicts=PENDING
    )
    state = run(agent)
    made = [m for m in state["messages"] if "direct_return_step" in m.response_metadata]
    return [[c["name"] for c in message.tool_calls] for message in made], state, model


@pytest.mark.parametrize(
    ("steps", "messages"),
    [
        ([A, B, FIND], [["get_order", "get_order", "find_user"]]),
        ([FIND, USER, A], [["find_user"], ["get_user", "get_order"]]),
        ([FIND, CANCEL, CANCEL, A, B], [["find_user"], ["cancel"], ["cancel"], ["get_order"] * 2]),
    ],
)
def test_neighbouring_lookups_share_a_message_unless_one_needs_another(run, steps, messages):
    assert play(run, *steps)[0] == messages


def test_each_keeps_its_number_for_the_model_and_for_references(run):
    _, _, model = play(run, A, FIND, call("get_user", user_id="{{2}}"))
    headings = [part.splitlines()[0] for part in told(model).split("\n\n")]
    assert headings == ["Step 1, get_order:", "Step 2, find_user:", "Step 3, get_user:"]


def test_a_pending_order_does_not_stop_the_next_lookup(run):
    made, state, _ = play(run, A, call("get_user", user_id="{{1.id}}"))
    assert made == [["get_order"], ["get_user"]]
    assert "direct_return_declined" not in state["messages"][-1].response_metadata


@pytest.mark.parametrize("last", [CANCEL, reply("{{2.id}} is sent to {{3.email}}.")])
def test_it_still_stops_the_next_action_or_reply(run, last):
    made, state, _ = play(run, FIND, A, USER, last)
    assert (made, why_declined(state)) == ([["find_user", "get_order"], ["get_user"]], "failed")


def test_a_reply_follows_lookups_that_all_pass(run):
    _, state, _ = play(run, FIND, call("act"), reply("{{1}} is {{2}}"), tools=[giving("gold")])
    assert direct_answer(state) == "u7 is gold"


def test_a_lookup_does_not_use_a_result_that_plainly_failed(run):
    made, state, model = play(run, call("find_user", name="Nobody"), A, USER, B)
    assert (made, why_declined(state)) == ([["find_user", "get_order"]], "failed")
    assert "Not run: step 3 (get_user), step 4 (get_order)." in told(model)


@pytest.mark.parametrize(("tool", "messages"), [("get_order", 2), ("cancel", 1)])
def test_only_a_lookup_may_take_the_first_of_several(run, tool, messages):
    steps = call("act"), call(tool, order_id="{{1.0}}")
    assert len(play(run, *steps, tools=[giving(["A", "B"])])[0]) == messages


def test_nor_may_an_action_take_it_through_a_lookup(run):
    steps = call("act"), call("get_user", user_id="{{1.0}}"), call("cancel", order_id="{{2.email}}")
    made, state, _ = play(run, *steps, tools=[giving(["u7", "u8"])])
    assert (made, why_declined(state)) == ([["act"], ["get_user"]], "ambiguous_reference")


def test_a_lookup_that_ends_the_turn_waits_as_a_reply_does(run):
    made, state, _ = play(run, A, call("act"), tools=[giving("Thank you!", return_direct=True)])
    assert (made, why_declined(state)) == ([["get_order"]], "failed")


def test_judging_that_was_put_off_is_not_lost_if_read_only_changes_during_a_pause(run):
    paused = {"checkpointer": InMemorySaver(), "interrupt_after": ["tools"]}
    steps = chain(A, call("get_user", user_id="{{1.id}}"), CANCEL)
    agent, _ = shop(steps, options={"chain": True, "follow": {}}, **paused)
    for given in ("Go", None, None):
        run(agent, given, THREAD)
    agent, _ = shop(
        options={"chain": True, "follow": {}, "read_only": []}, verdicts=PENDING, **paused
    )
    assert why_declined(run(agent, None, THREAD)) == "failed"
