"""To LangChain's middleware, a follow-up is an ordinary tool call."""

import itertools
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    after_model,
    before_model,
    wrap_model_call,
)
from langchain_core.messages import RemoveMessage, trim_messages
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import (
    MODEL_ANSWER,
    THREAD,
    AroundModel,
    rewriting_results,
    went_to_model,
    why_declined,
)
from tests.support.shop import EVERYTHING, FIND, TOOLS, USER, levels, order, results_read, shop

FIRST_LEVEL = [[("get_user", "u7")]]


def test_a_redaction_holds_in_a_follow_ups_output_and_feeds_no_call(run):
    follow = {
        "find_user": {"get_user": {"user_id": "{{1}}"}},
        "get_user": {
            "find_user": {"name": "{{1.email}}"},
            "get_order": {"order_id": "{{1.orders.0}}"},
        },
    }
    pii = PIIMiddleware("email", apply_to_tool_results=True)
    agent, model = shop(FIND, before=[pii], options={"follow": follow})
    assert levels(run(agent)) == [*FIRST_LEVEL, [("get_order", "A")]]
    assert "[REDACTED_EMAIL]" in results_read(model)[0]
    assert "ann@" not in repr(model.requests)


@pytest.mark.parametrize(("secret", "made"), [("u7", []), ('"A"', FIRST_LEVEL)])
def test_what_a_masker_hides_from_the_model_comes_back_in_no_argument(run, secret, made):
    agent, model = shop(FIND, before=[rewriting_results(lambda text: text.replace(secret, "***"))])
    state = run(agent)
    assert (levels(state), why_declined(state)) == (made, "withheld")
    assert secret not in results_read(model)[0]


def test_a_follow_up_and_the_model_call_are_retried_as_any_other(run):
    outcomes = iter([0, 1])

    @tool
    def get_user(user_id: str):
        """Fail once."""
        return 6 // next(outcomes)

    retries = [
        kind(initial_delay=0, jitter=False) for kind in (ToolRetryMiddleware, ModelRetryMiddleware)
    ]
    agent, model = shop(FIND, lambda _: 1 / 0, tools=[get_user], before=retries)
    assert levels(run(agent)) == FIRST_LEVEL
    assert results_read(model) == ['u7\n\nAlso called get_user({"user_id": "u7"}):\n6']


def test_a_tool_that_the_selector_held_back_is_no_follow_up(run, caplog):
    chosen = call("ToolSelectionResponse", tools=["find_user", "get_user"])
    selector = LLMToolSelectorMiddleware(model=ScriptedChatModel(itertools.repeat(chosen)))
    assert (levels(run(shop(FIND, before=[selector])[0])), caplog.text) == (FIRST_LEVEL, "")


def test_follow_ups_for_which_context_editing_clears_the_result_are_taken_back(run):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=2)])
    agent, model = shop(FIND, before=[editing])
    run(agent)
    assert results_read(model) == ["u7"]


def test_a_summary_between_two_levels_ends_them_and_drops_those_it_cut_off(run):
    summary = SummarizationMiddleware(
        ScriptedChatModel(["Ann is u7."]), trigger=("messages", 5), keep=("messages", 2)
    )
    agent, model = shop(FIND, before=[summary])
    state = run(agent)
    assert (levels(state), went_to_model(state)) == (FIRST_LEVEL, True)
    (sent,) = model.requests[-1].messages
    assert sent.content.endswith("Ann is u7.")


@pytest.mark.parametrize("removes", ["message", "call"])
def test_a_follow_up_that_a_guardrail_removes_is_not_made_again(run, removes):
    @after_model(can_jump_to=["model"])
    def not_order_b(state, runtime):
        last = state["messages"][-1]
        kept = [made for made in last.tool_calls if made["args"] != {"order_id": "B"}]
        if kept == last.tool_calls:
            return None
        if removes == "call":
            return {"messages": [last.model_copy(update={"tool_calls": kept})]}
        return {"messages": [RemoveMessage(last.id)], "jump_to": "model"}

    agent, model = shop(FIND, before=[not_order_b])
    assert went_to_model(run(agent, "Go", {"recursion_limit": 30}))
    left = [order("A")] if removes == "call" else []
    assert results_read(model) == ["\n\n".join(["u7", USER, *left])]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(("decision", "read"), [("approve", EVERYTHING), ("reject", "u7")])
def test_a_reviewer_sees_its_real_arguments_and_a_rejected_one_is_left_out(
    run, mode, decision, read
):
    review = HumanInTheLoopMiddleware({"get_user": True}, interrupt_mode=mode)
    agent, model = shop(FIND, before=[review], checkpointer=InMemorySaver())
    asked = run(agent, "Go", THREAD)["__interrupt__"][0].value
    assert asked.get("action_requests", [asked])[0]["args"] == {"user_id": "u7"}
    answer = {"type": decision}
    run(agent, Command(resume={"decisions": [answer]} if mode == "batched" else answer), THREAD)
    assert (results_read(model), len(model.requests)) == ([read], 2)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_edited_one_is_never_sent_as_the_answer_to_its_old_arguments(run, mode):
    review = HumanInTheLoopMiddleware({"get_user": True}, interrupt_mode=mode)
    agent, model = shop(FIND, before=[review], checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    edit = {"type": "edit", "edited_action": {"name": "get_user", "args": {"user_id": "u8"}}}
    state = run(agent, Command(resume={"decisions": [edit]} if mode == "batched" else edit), THREAD)
    assert (len(levels(state)), why_declined(state)) == (1, "reviewed")
    assert "u8" in results_read(model)[0]


@pytest.mark.parametrize("retry_on", [(ConnectionError,), lambda error: error.is_brief])
def test_a_retry_still_tells_errors_apart(run, retry_on):
    errors = [ConnectionError()]
    errors[0].is_brief = True

    @tool
    def get_user(user_id: str):
        """Fail once."""
        if errors:
            raise errors.pop()
        return "Ann"

    retry = ToolRetryMiddleware(initial_delay=0, retry_on=retry_on)
    agent, model = shop(FIND, tools=[get_user], before=[retry])
    run(agent)
    assert results_read(model)[0].endswith("Ann")


def test_once_a_trimmer_has_cut_them_off_the_run_makes_no_more(run):
    @before_model
    def trims(state, runtime):
        old = state["messages"][1:-3] if len(state["messages"]) > 6 else []
        return {"messages": [RemoveMessage(message.id) for message in old]}

    agent, model = shop(FIND, FIND, before=[trims])
    assert (went_to_model(run(agent)), results_read(model)[-1]) == (True, "u7")


def window(size):
    return lambda messages: trim_messages(
        messages, max_tokens=size, token_counter=len, start_on="human"
    )


def in_the_request(trim):
    return AroundModel(lambda request: request.override(messages=trim(request.messages)))


def in_the_state(trim):
    @before_model
    def trims(state, runtime):
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *trim(state["messages"])]}

    return trims


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("where", [in_the_request, in_the_state])
@pytest.mark.parametrize(
    ("trim", "script"),
    [
        (window(4), [FIND]),
        (window(6), [FIND]),
        (window(6), [FIND, call("cancel", order_id="A")]),
        (lambda messages: messages[-3:], [FIND]),
    ],
    ids=["one level", "two levels", "a later round", "a slice"],
)
def test_if_they_would_push_the_question_out_the_model_gets_the_bare_agents_request(
    run, side, where, trim, script
):
    def sent(model):
        return [[(m.type, m.text) for m in request.messages] for request in model.requests]

    bare = ScriptedChatModel([*script, MODEL_ANSWER])
    run(create_agent(bare, TOOLS, middleware=[where(trim)]))
    agent, model = shop(*script, **{side: [where(trim)]})
    assert went_to_model(run(agent))
    assert sent(model) == sent(bare)


def on_requests(name, change):
    return wrap_model_call(name=name)(
        lambda r, handler: handler(r.override(messages=change(r.messages)))
    )


def masked(messages):
    return [m.model_copy(update={"content": m.text.replace("ann@", "***@")}) for m in messages]


def last(count):
    return partial(trim_messages, max_tokens=count, token_counter=len, start_on="human")


@pytest.mark.parametrize("side", ["before", "after"])
def test_what_a_trimmer_cut_for_them_comes_back_through_every_mask(side):
    others = [on_requests("trims", last(6)), on_requests("masks", masked)]
    options = {"follow": {"find_user": {"get_order": {"order_id": "A"}}}}
    agent, model = shop(FIND, call("get_user", user_id="u7"), options=options, **{side: others})
    state = agent.invoke({"messages": "Go"})
    assert results_read(model) == ["u7", '{"email": "***@example.org", "orders": ["A", "B"]}']
    assert [m.type for m in state["messages"]] == ["human", *["ai", "tool"] * 2, "ai"]


@pytest.mark.parametrize("kept", [2, 3])
def test_a_trimmer_that_keeps_the_question_does_not_hide_what_they_follow(kept):
    agent, model = shop(FIND, before=[on_requests("trims", lambda m: m[:1] + m[1:][-kept:])])
    assert went_to_model(agent.invoke({"messages": "Go"}))
    assert [m.text for m in model.requests[-1].messages] == ["Go", "", "u7"]


def test_a_thread_that_never_had_a_question_keeps_them(run):
    agent, model = shop(FIND)
    run(agent, {"messages": [("system", "Report on Ann.")]})
    assert results_read(model) == [EVERYTHING]
