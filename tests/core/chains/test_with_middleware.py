"""Beside LangChain's middleware, a chain goes on correctly, or stops and tells the model."""

import itertools
import json

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    ToolSearchMiddleware,
    after_model,
    before_model,
)
from langchain_core.messages import RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundModel,
    chained,
    direct_answer,
    echo,
    final,
    giving,
    reply,
    rewriting_results,
    says,
    steps_made,
    told,
    went_to_model,
    why_declined,
)

PAYMENT = chain(call("act"), call("pay", amount="{{1.due}}"), says("mailed"), reply("Paid."))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def tools(paid):
    @tool
    def pay(amount: int):
        """Pay."""
        paid.append(amount)

    return [giving({"due": 500}), pay, echo]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "amounts"),
    [
        ({"type": "approve"}, [500]),
        ({"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 50}}}, [50]),
        ({"type": "reject", "message": "Too much."}, []),
        ({"type": "respond", "message": "OK"}, []),
    ],
    ids=["approve", "edit", "reject", "respond"],
)
def test_a_reviewer_sees_a_steps_real_arguments(run, tools, paid, mode, decision, amounts):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    agent, model = chained(PAYMENT, tools=tools, before=[review], checkpointer=InMemorySaver())
    asked = run(agent, "Go", THREAD)["__interrupt__"][0].value
    assert (asked.get("action_requests", [asked])[0]["args"], paid) == ({"amount": 500}, [])

    resume = {"decisions": [decision]} if mode == "batched" else decision
    state = run(agent, Command(resume=resume), THREAD)
    assert paid == amounts
    if decision["type"] == "approve":
        assert (direct_answer(state), len(model.requests)) == ("Paid.", 1)
    else:
        assert (why_declined(state), len(steps_made(state))) == ("reviewed", 2)
        assert "Not run: step 3 (echo), step 4 (return_direct)" in told(model)


def test_a_reviewer_who_rejects_the_chain_itself_stops_every_step(run):
    review = HumanInTheLoopMiddleware({"run_steps": True})
    agent, model = chained(chain(says("a")), before=[review], checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    state = run(
        agent, Command(resume={"decisions": [{"type": "reject", "message": "No."}]}), THREAD
    )
    assert steps_made(state) == []
    assert "No." in told(model)


def test_a_redaction_holds_in_later_steps_and_for_the_model(run):
    agent, model = chained(
        chain(call("act"), says("{{1}}")),
        tools=[giving("Write to eric@example.org"), echo],
        before=[PIIMiddleware("email", apply_to_tool_results=True)],
    )
    assert steps_made(run(agent))[1] == ("echo", {"output": "Write to [REDACTED_EMAIL]"})
    assert "eric@" not in repr(model.requests)


def test_a_name_beside_a_redacted_address_is_not_passed_on_as_an_address(run):
    agent, _ = chained(
        chain(call("act"), says("{{1}}")),
        tools=[giving("Ann <ann@example.org>"), echo],
        before=[PIIMiddleware("email", apply_to_tool_results=True)],
    )
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (1, "redacted_reference")


def test_a_guardrails_notice_is_not_passed_on_as_the_tools_output(run):
    @before_model
    def moderated(state, runtime):
        if "attack" in (last := state["messages"][-1]).text and last.name == "act":
            return {"messages": [last.model_copy(update={"content": "It was flagged for harm."})]}
        return None

    agent, _ = chained(
        chain(call("act"), says("{{1}}")),
        tools=[giving("Notes for the attack"), echo],
        before=[moderated],
        options={"succeeded": {"act": True}},
    )
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (1, "redacted_reference")


def test_a_redaction_for_the_request_alone_stops_the_chain(run):
    agent, model = chained(
        chain(call("act"), says("{{1}}")),
        tools=[giving("Key: hunter2"), echo],
        before=[rewriting_results(lambda text: text.replace("hunter2", "***"))],
    )
    assert why_declined(run(agent)) == "withheld"
    assert told(model).startswith("Step 1, act:\nKey: ***")


def test_a_step_and_the_model_call_are_retried_as_any_other(run):
    outcomes = iter([0, 1])
    flaky = tool("flaky", description="Fail once.")(lambda: 6 // next(outcomes))
    retries = [
        kind(initial_delay=0, jitter=False) for kind in (ToolRetryMiddleware, ModelRetryMiddleware)
    ]
    step = chain(call("flaky"), says("{{1}}"), SIGNAL)
    agent, _ = chained(lambda _: 1 / 0, step, tools=[flaky, echo], before=retries)
    assert direct_answer(run(agent)) == "6"


def test_the_selector_does_not_drop_our_tools(run):
    chooser = ScriptedChatModel(itertools.repeat(call("ToolSelectionResponse", tools=["echo"])))
    step = chain(says(7), says("{{1}}"), SIGNAL)
    agent, model = chained(
        step, tools=[echo, final], before=[LLMToolSelectorMiddleware(model=chooser)]
    )
    assert direct_answer(run(agent)) == "7"
    assert model.requests[0].tool_names == ["return_direct", "run_steps", "echo"]


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_searchable_tool_is_a_step_only_once_it_is_found(run):
    search = ToolSearchMiddleware(searchable_tools=["echo"], loading="bind")
    step = chain(says("a"), SIGNAL)
    agent, model = chained(step, call("tool_search", query="echo output"), step, before=[search])
    assert direct_answer(run(agent)) == "a"
    assert "not one of your tools" in told(model)


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_step_can_go_through_the_dispatcher(run):
    search = ToolSearchMiddleware(searchable_tools=["echo"], loading="dispatch")
    steps = [call("call_tool", name="echo", arguments={"output": text}) for text in ("a", "{{1}}")]
    state = run(chained(chain(*steps, reply("Got {{2}}")), before=[search])[0])
    assert (direct_answer(state), steps_made(state)) == ("Got a", [("echo", {"output": "a"})] * 2)


def test_a_result_that_context_editing_clears_is_not_passed_on_and_stays_cleared(run):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    agent, model = chained(chain(says("a"), says("b"), says("{{1}}-z")), before=[editing])
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (2, "withheld")
    assert "Step 1, echo:\n[cleared]" in told(model)


def test_a_summary_in_mid_chain_stops_it_and_no_output_is_sent_in_the_users_role(run):
    summary = SummarizationMiddleware(
        ScriptedChatModel(["They wanted three."]), trigger=("messages", 5), keep=("messages", 2)
    )
    agent, model = chained(chain(says("a"), says("b"), says("c")), before=[summary])
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (1, "chain_cut_off")
    assert [message.type for message in model.requests[-1].messages] == ["human", "ai", "tool"]
    assert told(model).startswith("Step 1, echo:\na\n\nNot run: step 2 (echo), step 3 (echo).")
    assert [message.type for message in state["messages"]] == ["human", *["ai", "tool"] * 2, "ai"]


def test_a_step_that_a_guardrail_removes_is_not_made_again(run, tools, paid):
    @after_model(can_jump_to=["model"])
    def no_payments(state, runtime):
        last = state["messages"][-1]
        if any(made["name"] == "pay" for made in last.tool_calls):
            return {"messages": [RemoveMessage(last.id)], "jump_to": "model"}
        return None

    agent, model = chained(PAYMENT, tools=tools, before=[no_payments])
    assert (went_to_model(run(agent, "Go", {"recursion_limit": 30})), paid) == (True, [])
    assert "Not run: step 2 (pay)" in told(model)


def test_a_chains_call_that_a_summary_took_comes_back_as_masked(run):
    def masked(message):
        calls = json.dumps(getattr(message, "tool_calls", [])).replace("ann@example.org", "<EMAIL>")
        return message.model_copy(update={"tool_calls": json.loads(calls)})

    masker = AroundModel(lambda r: r.override(messages=list(map(masked, r.messages))))
    summary = SummarizationMiddleware(
        ScriptedChatModel(["A summary."]), trigger=("messages", 5), keep=("messages", 2)
    )
    agent, model = chained(chain(says("a"), says("ann@example.org")), before=[summary, masker])
    run(agent)
    assert told(model).startswith("Step 1, echo:\na\n\nNot run: step 2 (echo).")
    assert "ann@" not in repr(model.requests[-1].messages)


def test_chains_whose_calls_have_the_same_id_stay_in_their_own_turns(run):
    first, second = ({**chain(says(text)), "id": "call_0"} for text in "ab")
    agent, model = chained(first, "Hello.", second, checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    assert len(run(agent, "Again", THREAD)["messages"]) == 12
    results = [m.text for m in model.requests[-1].messages if m.type == "tool"]
    assert results == ["Step 1, echo:\na", "Step 1, echo:\nb"]
