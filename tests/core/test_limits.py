"""A job that fits the bare agent's limits fits ours, and the limits still hold."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ToolCallLimitMiddleware,
    after_agent,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    MODEL_ANSWER,
    SIGNAL,
    THREAD,
    AroundModel,
    build,
    chained,
    direct_answer,
    reply,
    says,
    steps_made,
    told,
    went_to_model,
)
from tests.support.shop import EVERYTHING, FIND, TOOLS, USER, levels, order, results_read, shop

EITHER_SIDE = pytest.mark.parametrize("side", ["before", "after"])
EITHER_SCOPE = pytest.mark.parametrize("scope", ["run_limit", "thread_limit"])
CANCEL = call("cancel", order_id="A")
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def echoed(state):
    results = (m for m in state["messages"] if m.type == "tool" and m.name == "echo")
    return [result.text for result in results if result.status == "success"]


@EITHER_SIDE
@pytest.mark.parametrize("exit_behavior", ["continue", "error"])
@pytest.mark.parametrize(
    "script",
    [[[SIGNAL, says("a")]], [[says("a"), SIGNAL]], [says("a"), SIGNAL], [chain(says("a"), SIGNAL)]],
    ids=["first", "last", "alone", "chain"],
)
def test_the_signal_and_run_steps_use_up_no_tool_call(run, side, exit_behavior, script):
    limit = ToolCallLimitMiddleware(run_limit=1, exit_behavior=exit_behavior)
    assert direct_answer(run(chained(*script, **{side: [limit]})[0])) == "a"


@EITHER_SIDE
@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("review_side", ["before", "after"])
@pytest.mark.parametrize("step", [[SIGNAL, says("a")], chain(says("a"), SIGNAL)], ids=len)
def test_nor_across_human_review(run, side, mode, review_side, step):
    others = {"before": [], "after": []}
    others[review_side].append(HumanInTheLoopMiddleware({"echo": True}, interrupt_mode=mode))
    others[side].append(ToolCallLimitMiddleware(run_limit=1))
    agent, _ = chained(step, checkpointer=InMemorySaver(), **others)
    run(agent, "Go", THREAD)
    resume = APPROVE if mode == "batched" else Command(resume={"type": "approve"})
    assert direct_answer(run(agent, resume, THREAD)) == "a"


@EITHER_SIDE
def test_nor_over_the_turns_of_a_thread(run, side):
    turns = [[SIGNAL, says(text)] for text in "abc"]
    limit = ToolCallLimitMiddleware(thread_limit=2)
    agent, _ = build(*turns, checkpointer=InMemorySaver(), **{side: [limit]})
    states = [run(agent, "Go", THREAD) for _ in turns]
    assert (echoed(states[-1]), went_to_model(states[-1])) == (["a", "b"], True)


@EITHER_SIDE
@EITHER_SCOPE
def test_a_call_past_the_limit_is_still_blocked(run, side, scope):
    step = [SIGNAL, says("a"), says("b")]
    state = run(build(step, **{side: [ToolCallLimitMiddleware(**{scope: 1})]})[0])
    assert (echoed(state), went_to_model(state)) == (["a"], True)


def test_an_agent_without_our_middleware_counts_every_call(run):
    build()
    model = ScriptedChatModel([[SIGNAL, FIND], MODEL_ANSWER])
    run(create_agent(model, TOOLS, middleware=[ToolCallLimitMiddleware(run_limit=1)]))
    assert "u7" not in results_read(model)


@EITHER_SIDE
def test_a_chains_steps_count_as_tool_calls(run, side):
    steps = chain(*map(says, "abc"), reply("Done."))
    agent, model = chained(steps, **{side: [ToolCallLimitMiddleware(run_limit=2)]})
    assert echoed(run(agent)) == ["a", "b"]
    assert "Step 3, echo, failed:\nTool call limit exceeded" in told(model)


@EITHER_SIDE
@EITHER_SCOPE
def test_follow_ups_do_not_count_against_a_limit_on_all_tools(run, side, scope):
    agent, model = shop(FIND, CANCEL, **{side: [ToolCallLimitMiddleware(**{scope: 2})]})
    run(agent)
    assert results_read(model) == [EVERYTHING, "OK"]


@EITHER_SIDE
def test_they_count_against_one_that_names_their_tool(run, side):
    limit = ToolCallLimitMiddleware(tool_name="get_order", run_limit=1)
    agent, model = shop(FIND, **{side: [limit]})
    assert went_to_model(run(agent))
    assert results_read(model) == ["\n\n".join(["u7", USER, order("A")])]


@EITHER_SIDE
@EITHER_SCOPE
@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ([[CANCEL, reply("Done.")]], 2),
        ([CANCEL, reply("Done.")], 2),
        ([chain(CANCEL, CANCEL, CANCEL, reply("Done."))], 2),
        ([chain(CANCEL, CANCEL, CANCEL), "Done."], 2),
        ([chain(call("cancle")), CANCEL, "Done."], 2),
        ([FIND, "Done."], 2),
        ([FIND, CANCEL, "Done."], 3),
    ],
    ids=["reply", "lone reply", "chain", "chain, read", "bad chain", "follow-ups", "and an action"],
)
def test_a_job_meets_the_model_call_limit_that_the_bare_agent_meets(
    run, side, scope, script, limit
):
    limits = {side: [ModelCallLimitMiddleware(**{scope: limit}, exit_behavior="error")]}
    agent, _ = shop(*script, options={"chain": True}, **limits)
    assert run(agent)["messages"][-1].text == "Done."


@EITHER_SIDE
@pytest.mark.parametrize(
    "step", [FIND, chain(CANCEL, CANCEL), SIGNAL, chain(call("cancle"))], ids=range(4)
)
def test_the_model_call_limit_still_ends_a_loop(run, side, step):
    limits = {side: [ModelCallLimitMiddleware(run_limit=3)]}
    agent, model = shop(*[step] * 9, options={"chain": True}, **limits)
    assert "limit" in run(agent)["messages"][-1].text
    assert len(model.requests) in (3, 4)


def test_an_answer_of_ours_leaves_the_threads_model_calls_to_the_model(run):
    limit = ModelCallLimitMiddleware(thread_limit=4)
    turns = [[says(text), SIGNAL] for text in "abc"]
    agent, _ = build(*turns, before=[limit], checkpointer=InMemorySaver())
    assert [direct_answer(run(agent, "Go", THREAD)) for _ in turns] == ["a", "b", "c"]


@pytest.mark.parametrize(("limit", "made"), [(9, 0), (10, 1), (19, 1), (20, 2)])
def test_follow_ups_take_at_most_a_fifth_of_the_recursion_limit(run, limit, made):
    state = run(shop(FIND)[0], "Go", {"recursion_limit": limit})
    assert (went_to_model(state), len(levels(state))) == (True, made)


def test_a_short_job_that_the_bare_agent_just_finishes_is_finished(run):
    script, limit = [FIND, CANCEL, CANCEL], {"recursion_limit": 9}
    with pytest.raises(GraphRecursionError):
        run(create_agent(ScriptedChatModel([*script, CANCEL, MODEL_ANSWER]), TOOLS), "Go", limit)
    assert went_to_model(run(shop(*script)[0], "Go", limit))


def test_a_chain_is_not_cut_by_a_limit_on_model_calls(run):
    limit = ModelCallLimitMiddleware(run_limit=2)
    state = run(chained(chain(*map(says, "abcdef")), before=[limit])[0])
    assert (len(steps_made(state)), went_to_model(state)) == (6, True)


@EITHER_SIDE
@EITHER_SCOPE
def test_steps_use_up_no_model_call_across_human_review(run, side, scope):
    others = [HumanInTheLoopMiddleware({"cancel": True}), ModelCallLimitMiddleware(**{scope: 2})]
    steps = chain(FIND, CANCEL, FIND)
    agent, _ = shop(steps, options={"chain": True}, checkpointer=InMemorySaver(), **{side: others})
    run(agent, "Go", THREAD)
    assert went_to_model(run(agent, APPROVE, THREAD))


@EITHER_SIDE
def test_our_messages_earn_the_model_no_extra_call(run, side):
    turns = [chain(says("a"), says("b"), SIGNAL), *["Hello."] * 9]
    limits = {side: [ModelCallLimitMiddleware(thread_limit=3)]}
    agent, model = chained(*turns, checkpointer=InMemorySaver(), **limits)
    for _ in range(5):
        run(agent, "Go", THREAD)
    assert len(model.requests) == 3


@EITHER_SIDE
@pytest.mark.parametrize("exit_behavior", ["continue", "end"])
def test_a_limit_that_is_passed_leaves_every_call_a_result(run, side, exit_behavior):
    limit = ToolCallLimitMiddleware(run_limit=1, exit_behavior=exit_behavior)
    messages = run(build(says("a"), [says("b"), SIGNAL], **{side: [limit]})[0])["messages"]
    made = {c["id"] for m in messages if m.type == "ai" for c in m.tool_calls}
    assert {m.tool_call_id for m in messages if m.type == "tool"} == made
    assert echoed({"messages": messages}) == ["a"]


@pytest.mark.parametrize("nodes", [0, 1])
@pytest.mark.parametrize(
    "script",
    [
        [FIND, CANCEL, CANCEL, CANCEL],
        [CANCEL, CANCEL, CANCEL, CANCEL, SIGNAL],
        [chain(CANCEL, CANCEL), CANCEL, CANCEL],
    ],
    ids=["follow-ups", "lone signal", "chain"],
)
def test_our_rounds_take_nothing_from_a_recursion_limit_that_the_bare_agent_meets(
    run, script, nodes
):
    others = [ToolCallLimitMiddleware(run_limit=9)][:nodes]
    limit = {"recursion_limit": 10 + 5 * nodes}

    def bare(rounds):
        model = ScriptedChatModel([*[CANCEL] * rounds, MODEL_ANSWER])
        return run(create_agent(model, TOOLS, middleware=others), "Go", limit)

    assert went_to_model(bare(4))
    with pytest.raises(GraphRecursionError):
        bare(5)
    messages = run(shop(*script, options={"chain": True}, before=others)[0], "Go", limit)[
        "messages"
    ]
    assert sum(m.type == "tool" and m.name in ("cancel", "find_user") for m in messages) == 4
    assert messages[-1].text in (MODEL_ANSWER, "OK")


def test_taking_follow_ups_back_costs_nothing_of_the_recursion_limit(run):
    trimmer = AroundModel(lambda request: request.override(messages=request.messages[-4:]))
    agent, _ = shop(FIND, CANCEL, CANCEL, CANCEL, before=[trimmer])
    assert went_to_model(run(agent, "Go", {"recursion_limit": 10}))


@pytest.mark.parametrize("limit", [6, 7])
def test_a_lone_signal_leaves_room_for_the_nodes_that_run_after_the_agent(run, limit):
    others = [after_agent(lambda *_: None, name=name) for name in ("first", "second")]
    agent, _ = build(says("a"), SIGNAL, before=others)
    assert direct_answer(run(agent, "Go", {"recursion_limit": limit})) == "a"


@pytest.mark.parametrize("step", [SIGNAL, FIND, chain(CANCEL), chain(call("unknown"))])
def test_a_model_that_never_ends_still_meets_the_recursion_limit(run, step):
    agent, model = shop(*[step] * 20, options={"chain": True, "allow": ["get_order"]})
    with pytest.raises(GraphRecursionError):
        run(agent, "Go", {"recursion_limit": 10})
    assert len(model.requests) <= 6
