"""Which follow-ups are made, and what the model is sent of them."""

import json

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundTools,
    build,
    direct_answer,
    giving,
    reply,
    steps_made,
    told,
    went_to_model,
    why_declined,
)
from tests.support.shop import (
    EVERYTHING,
    FIND,
    READ_ONLY,
    TOOLS,
    levels,
    order,
    results_read,
    shop,
)

BOTH_LEVELS = [[("get_user", "u7")], [("get_order", "A"), ("get_order", "B")]]
EACH = {"get_order": {"order_id": "{{1.*}}"}}


def after(output, rule, *, tools=(), **options):
    """Run one call that gives this output, under this rule."""
    options = {"follow": {"act": rule}, **options}
    agent, model = shop(call("act"), tools=[giving(output), *tools], options=options)
    return agent.invoke({"messages": "Go"}), model


def warnings_in(caplog):
    return [r.getMessage() for r in caplog.records if r.levelname == "WARNING"]


@pytest.mark.parametrize("trigger", ["tool", "argument", None])
def test_the_model_reads_every_level_in_one_call(run, trigger):
    agent, model = shop(FIND, options={"trigger": trigger})
    state = run(agent)
    assert (levels(state), len(model.requests)) == (BOTH_LEVELS, 2)
    assert [m.type for m in model.requests[1].messages] == ["human", "ai", "tool"]
    assert results_read(model) == [EVERYTHING]
    assert state["messages"][2].content == "u7"


def test_the_options_add_nothing_to_the_tool_list(run):
    (agent, model), (plain, plain_model) = shop(), build(tools=TOOLS)
    run(agent), run(plain)
    assert model.requests[0].tools == plain_model.requests[0].tools


def test_a_thread_sends_the_same_after_its_rules_go(run):
    saver = InMemorySaver()
    run(shop(FIND, checkpointer=saver)[0], "Go", THREAD)
    agent, model = build(tools=TOOLS, checkpointer=saver)
    run(agent, "Thanks", THREAD)
    assert results_read(model) == [EVERYTHING]


def test_each_goes_after_its_own_result_though_ids_repeat_in_every_round(run):
    def calling(*made):
        return AIMessage("", tool_calls=[c | {"id": str(n)} for n, c in enumerate(made)])

    agent, model = shop(calling(call("cancel", order_id="Z"), FIND), calling(FIND, FIND))
    run(agent)
    assert results_read(model) == ["OK", EVERYTHING, "u7", "u7"]


@pytest.mark.parametrize(
    ("output", "rule", "made"),
    [
        (["A", 7, "A"], EACH, [("get_order", "A"), ("get_order", "7")]),
        ("A\nB\n", EACH, [("get_order", "A"), ("get_order", "B")]),
        ("A\r\n\r\nB\r\n", EACH, [("get_order", "A"), ("get_order", "B")]),
        ("A", EACH, [("get_order", "A")]),
        ("007\n1.10", EACH, [("get_order", "007"), ("get_order", "1.10")]),
        ("A\nB", {"get_orders": {"order_ids": "{{1.*}}"}}, [("get_orders", ["A", "B"])]),
        (["A", "B"], {"get_orders": {"order_ids": "{{1.*}}"}}, [("get_orders", ["A", "B"])]),
        ([{"id": "A"}, {}], {"get_order": {"order_id": "{{1.*.id}}"}}, [("get_order", "A")]),
        (
            [{"a": "A", "b": 1}, {"a": "B", "b": 2}],
            {"get_order": {"order_id": "{{1.*.a}}", "n": "{{1.*.b}}", "full": True}},
            [("get_order", "A", 1, True), ("get_order", "B", 2, True)],
        ),
        ({"ids": ["A", "B"]}, {"get_order": {"order_id": "#{{1.ids.0}}"}}, [("get_order", "#A")]),
        (
            [{"type": "text", "text": '{"id": "A"}'}] * 2,
            {"get_order": {"order_id": "{{1.*.id}}"}},
            [("get_order", "A")],
        ),
        (
            "a\nb",
            lambda c, r: [call("get_orders", order_ids=r.text.split())],
            [("get_orders", ["a", "b"])],
        ),
        ("{{1}}", lambda c, r: [call("get_order", order_id=r.text)], [("get_order", "{{1}}")]),
    ],
)
def test_a_rule_gives_calls(output, rule, made):
    assert levels(after(output, rule)[0]) == [made]


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        ("Error: user not found", {"get_user": {"user_id": "{{1}}"}}),
        ("", {"get_user": {"user_id": "{{1}}"}}),
        ({"id": None}, {"get_user": {"user_id": "{{1.id}}"}}),
        ({"id": "[REDACTED_EMAIL]"}, {"get_user": {"user_id": "{{1.id}}"}}),
        ("two words", {"get_user": {"user_id": "id={{1}}"}}),
        ({"ids": []}, {"get_orders": {"order_ids": "{{1.ids.*}}"}}),
        ([{"id": "A"}, {}], {"get_orders": {"order_ids": "{{1.*.id}}"}}),
        ({"A": 1}, EACH),
        ('{\n  "A": 1\n}', EACH),
        (" \n\n", EACH),
        ("Error: no orders\nTry again", EACH),
        ([f"o{n}" for n in range(41)], EACH),
        ("a", lambda c, r: None),
        ("a", {"act": {}}),
    ],
)
def test_a_rule_gives_none(output, rule):
    state, model = after(output, rule)
    assert (levels(state), went_to_model(state), len(model.requests)) == ([], True, 2)


def test_the_limit_is_forty_calls_over_all_levels_and_spares_a_rule_that_fits():
    ids = [f"o{n}" for n in range(39)]
    follow = {
        "act": {**EACH},
        "get_order": {"get_user": {"user_id": "{{1.id}}"}},
    }
    assert [len(level) for level in levels(after([*ids, "x"], EACH)[0])] == [40]
    assert [len(level) for level in levels(after(ids, EACH, follow=follow)[0])] == [39]
    assert [len(level) for level in levels(after(ids[:20], EACH, follow=follow)[0])] == [20, 20]


def test_a_cycle_of_rules_ends_after_three_levels(run):
    def again(made, result):
        return [call("get_order", order_id=made["args"]["order_id"] + "x")]

    agent, _ = shop(call("get_order", order_id="a"), options={"follow": {"get_order": again}})
    assert levels(run(agent)) == [[("get_order", id_)] for id_ in ("ax", "axx", "axxx")]


def test_past_the_limit_of_text_the_rest_are_left_out_and_the_model_is_told():
    @tool
    def get_order(order_id: str):
        """Give a long order."""
        return order_id * 20_000

    follow = {"act": EACH, "get_order": {"get_user": {"user_id": "u"}}}
    state, model = after(list("abcd"), EACH, tools=[get_order], follow=follow)
    (read,) = results_read(model)
    assert (len(levels(state)), read.count("Also called")) == (1, 2)
    assert read.endswith(
        "b\n\n[More lookups are left out, since their output is too long. "
        "Make any that you need: get_order.]"
    )


def test_one_that_raises_is_left_out_and_any_other_is_sent(run, caplog):
    user = giving({"orders": ["A", "lost", "B"], "status": "ok"}, "get_user")
    agent, model = shop(call("get_user"), tools=[user])
    state = run(agent)
    assert results_read(model)[0].split("\n\n")[1:] == [order("A"), order("B")]
    assert "Error: get_order raised ConnectionError." in [m.content for m in state["messages"]]
    assert warnings_in(caplog) == ["The follow-up 'get_order' raised."]


def test_a_call_of_the_models_own_still_raises(run):
    with pytest.raises(ConnectionError):
        run(shop(call("get_order", order_id="lost"))[0])


def test_a_follow_up_that_says_it_failed_is_data():
    _, model = after(["A"], EACH, tools=[giving({"status": "failed"}, "get_order")])
    assert results_read(model)[0].endswith('"A"}):\n{"status": "failed"}')


def test_an_image_stays_a_block():
    image = {"type": "image", "url": "https://example.org/a.png"}
    _, model = after(["A"], EACH, tools=[giving([image], "get_order")])
    assert results_read(model)[0][1:] == [image]


def test_none_is_made_twice_in_a_turn_but_the_next_turn_makes_it_again(run):
    first = [call("get_order", order_id="A"), FIND]
    agent, _ = shop(first, FIND, "Hello.", FIND, checkpointer=InMemorySaver())
    assert levels(run(agent, "Go", THREAD)) == [[("get_user", "u7")], [("get_order", "B")]]
    assert levels(run(agent, "Again", THREAD))[2:] == BOTH_LEVELS


def test_none_follows_a_result_that_is_not_the_tools_own(run):
    cache = AroundTools(lambda r: ToolMessage("u7", tool_call_id=r.tool_call["id"]))
    assert levels(run(shop(FIND, before=[cache])[0])) == []


def test_none_is_a_tool_that_would_end_the_turn():
    assert levels(after(["A"], EACH, tools=[giving("a", "get_order", return_direct=True)])[0]) == []


def test_a_dict_rule_never_reads_an_artifact_and_a_function_may():
    act = StructuredTool.from_function(
        lambda: ("Found.", {"id": "A"}),
        name="act",
        description="Act.",
        response_format="content_and_artifact",
        metadata={"direct_return_fields_in_artifact": []},
    )
    by_function = lambda c, r: [call("get_order", order_id=r.artifact["id"])]  # noqa: E731
    assert levels(after("", {"get_order": {"order_id": "{{1.id}}"}}, tools=[act])[0]) == []
    assert levels(after("", by_function, tools=[act])[0]) == [[("get_order", "A")]]


@pytest.mark.parametrize(
    "rule",
    [
        lambda c, r: 1 / 0,
        lambda c, r: [call("cancel", order_id="A")],
        lambda c, r: call("get_order", order_id="A"),
        lambda c, r: [{"tool": "get_order", "arguments": {}}],
        lambda c, r: [call("get_order", order_id=10**30)],
        lambda c, r: [call("get_order", order_id="A"), call("get_order", order_id=object())],
    ],
)
def test_a_function_that_goes_wrong_makes_no_call(caplog, rule):
    state, _ = after("a", rule)
    assert (levels(state), why_declined(state)) == ([], "callback_error")
    assert warnings_in(caplog)[0].startswith("Follow-ups declined")


def test_a_direct_return_comes_first_and_a_declined_one_is_followed(run):
    assert direct_answer(run(shop([FIND, SIGNAL])[0])) == "u7"
    state = run(shop([FIND, reply("{{1.nope}}")])[0])
    assert (levels(state), why_declined(state)) == (BOTH_LEVELS, "placeholder")


def test_decide_sees_the_round_once(run):
    seen = []
    run(shop(FIND, options={"decide": seen.append})[0])
    assert len(seen) == 1


def test_the_model_is_told_after_them_that_its_reply_was_not_shown(run):
    asking = call("find_user", name="Ann", return_direct_reply="{{1.nope}}")
    agent, model = shop(asking, options={"trigger": "argument"})
    run(agent)
    assert results_read(model) == [
        f"{EVERYTHING}\n\n[Your return_direct_reply was not shown to the user.]"
    ]


@pytest.mark.parametrize("signal", [SIGNAL, reply("It is {{1}}.")])
def test_a_lone_signal_after_them_goes_to_the_model(run, signal):
    assert why_declined(run(shop(FIND, signal)[0])) == "after_follow_ups"


def test_a_lone_reply_with_no_placeholder_is_said(run):
    assert direct_answer(run(shop(FIND, reply("Two orders."))[0])) == "Two orders."


def test_they_come_after_a_chain_and_each_is_sent_after_its_step(run):
    steps = chain(FIND, call("cancel", order_id="Z"), call("cancel", order_id="{{2.id}}"))
    agent, model = shop(steps, options={"chain": True})
    state = run(agent)
    assert (len(steps_made(state)), levels(state)) == (2, BOTH_LEVELS)
    assert told(model) == (
        f"Step 1, find_user:\n{EVERYTHING}\n\nStep 2, cancel:\nOK\n\n"
        "Not run: step 3 (cancel). Reason (cancel): a reference in the next step has no value."
    )
    agent, next_model = shop(options={"chain": True})
    run(agent, {"messages": [*state["messages"], ("user", "Thanks")]})
    assert told(next_model) == told(model)


def test_in_shadow_mode_they_are_recorded_and_not_made(run, declines):
    state = run(shop(FIND, options={"shadow": True})[0])
    recorded = state["messages"][-1].response_metadata["direct_return_shadow_follow"]
    assert (levels(state), recorded) == ([], [{"name": "get_user", "args": {"user_id": "u7"}}])
    assert declines() == ["Follow-ups shadowed: 1 at level 1."]


def test_each_level_is_an_event_and_streams_as_tool_calls(caplog):
    caplog.set_level("DEBUG", logger="ddr_middleware")
    streamed = shop(FIND)[0].stream({"messages": "Go"}, stream_mode="messages")
    chunks = [c for message, _ in streamed for c in getattr(message, "tool_call_chunks", ())]
    assert [json.loads(c["args"]) for c in chunks[-2:]] == [{"order_id": "A"}, {"order_id": "B"}]
    events = [(r.outcome, r.tool, len(r.tool_call_ids)) for r in caplog.records]
    assert events == [("followed", "get_user", 1), ("followed", "get_order", 2)]


@pytest.mark.parametrize(
    ("follow", "warning"),
    [
        ({"find_usr": {"get_user": {}}}, "Did you mean 'find_user'?"),
        ({"search": {"get_user": {}}}, "tools are ['cancel', 'find_user',"),
        ({"get_user": {"get_order": {"order_id": "{{1.order.*}}"}}}, "['email', 'orders']"),
        ({"get_user": {"get_order": {"order_id": "{{1.orders.id}}"}}}, "has a list"),
        ({"find_user": {"get_user": {"user_id": "{{1.id}}"}}}, "has no fields"),
        ({"find_user": {"get_user": {"id": "{{1}}"}}}, "it takes ['user_id']"),
    ],
)
def test_a_slip_in_a_rule_gives_one_warning_that_names_what_exists(run, caplog, follow, warning):
    turn = [FIND, call("get_user", user_id="u7")]
    run(shop(turn, turn, options={"follow": follow})[0])
    (logged,) = warnings_in(caplog)
    assert warning in logged


def test_a_field_that_only_some_results_have_gives_no_warning(caplog):
    after([{"id": "A"}, {}], {"get_order": {"order_id": "{{1.*.id}}"}})
    assert warnings_in(caplog) == []


async def asynchronous(call, result):
    return []


@pytest.mark.parametrize(
    "follow",
    [
        ["find_user"],
        {"find_user": "get_user"},
        {"find_user": ["get_user"]},
        {"find_user": {}},
        {"find_user": {"get_user": "{{1}}"}},
        {"find_user": asynchronous},
        *(
            {"find_user": {"get_user": {"user_id": text}}}
            for text in ("{{2}}", "{{id}}", "{{1.a[0]}}", "{1.id}", "{{1.*.*}}", "#{{1.*}}", {1})
        ),
        {"find_user": {"get_user": {"a": "{{1.a.*}}", "b": "{{1.b.*}}"}}},
    ],
)
def test_a_malformed_rule_is_an_error_that_shows_the_right_form(follow):
    with pytest.raises(ValueError, match=r'as in \{"get_user": \{"get_order"'):
        DirectReturnMiddleware(read_only=READ_ONLY, follow=follow)


def test_a_rule_may_name_only_tools_in_read_only():
    with pytest.raises(ValueError, match="calls 'cancel', which is not in `read_only`"):
        DirectReturnMiddleware(read_only=READ_ONLY, follow={"get_user": {"cancel": {}}})
