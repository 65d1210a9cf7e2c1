"""A reply is said only if its calls ran as they were written."""

import json

import pytest
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundTools,
    build,
    chained,
    direct_answer,
    echo,
    giving,
    reply,
    says,
    steps_made,
    went_to_model,
    why_declined,
)


def test_a_tool_does_not_vouch_for_what_a_formatter_says(run):
    options = {"formatters": {"final": lambda *_: "Refunded."}}
    assert went_to_model(run(build(call("final", text='{"status": "failed"}'), options=options)[0]))


@tool
def pay(amount: int, user: str | None = None, fee: int = 0) -> str:
    """Pay."""
    return "R1"


PAID = [call("pay", amount=500), reply("I paid 500.")]


def with_arguments(**changes):
    def change(request):
        made = request.tool_call
        if made["name"] != "pay":
            return request
        return request.override(tool_call=made | {"args": made["args"] | changes})

    return AroundTools(change)


@pytest.mark.parametrize("script", [[PAID], PAID, [[PAID[0], SIGNAL]]])
def test_a_call_that_was_changed_on_its_way_goes_to_the_model(run, declines, script):
    assert went_to_model(run(build(*script, tools=[pay], before=[with_arguments(amount=50)])[0]))
    assert "changed on its way to the tool ('pay')" in declines()[0]


def test_a_call_that_was_sent_to_another_tool_goes_to_the_model(run):
    swap = AroundTools(lambda r: r.override(tool=giving("OK")) if r.tool is pay else r)
    assert went_to_model(run(build(PAID, tools=[pay], before=[swap])[0]))


@pytest.mark.parametrize("written", [{}, {"user": None}])
def test_middleware_that_only_adds_an_argument_keeps_the_return(run, written):
    step = [call("pay", amount=500, **written), PAID[1]]
    agent, _ = build(step, tools=[pay], before=[with_arguments(user="ann")])
    assert direct_answer(run(agent)) == "I paid 500."


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("arguments", [{"amount": 50}, {"amount": 500, "fee": 9}])
@pytest.mark.parametrize("script", [[PAID], PAID], ids=["beside", "alone"])
def test_a_reviewers_edit_is_seen_with_no_notice(run, mode, arguments, script):
    review = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode, edit_notice=None)
    agent, _ = build(*script, tools=[pay], before=[review], checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": arguments}}
    resume = Command(resume={"decisions": [edit]} if mode == "batched" else edit)
    assert went_to_model(run(agent, resume, THREAD))


def test_a_result_that_a_person_supplies_is_not_confirmed(run, declines):
    agent, _ = build(PAID, tools=[pay], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    asking = run(agent, "Go", THREAD)["messages"][-1]
    results = [ToolMessage("Pay by hand.", tool_call_id=made["id"]) for made in asking.tool_calls]
    agent.update_state(THREAD, {"messages": results}, as_node="tools")
    assert went_to_model(run(agent, None, THREAD))
    assert "did not come from running its call" in declines()[0]


def test_a_result_from_a_hook_that_interrupts_is_not_confirmed(run):
    def ask(request):
        is_payment = request.tool is pay
        return (
            ToolMessage(interrupt("?"), tool_call_id=request.tool_call["id"])
            if is_payment
            else request
        )

    agent, _ = build(PAID, tools=[pay], before=[AroundTools(ask)], checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    assert went_to_model(run(agent, Command(resume="Leave it."), THREAD))


def test_a_cached_copy_of_another_calls_result_is_not_confirmed(run):
    earlier = run(build(PAID, tools=[pay])[0])["messages"][2]

    def cached(request):
        copy = earlier.model_copy(update={"tool_call_id": request.tool_call["id"], "id": None})
        return copy if request.tool is pay else request

    assert went_to_model(run(build(PAID, tools=[pay], before=[AroundTools(cached)])[0]))


@pytest.mark.parametrize("form", [ToolMessage, lambda **fields: {"role": "tool", **fields}])
def test_a_result_inside_a_command_is_confirmed(run, form):
    @tool
    def save(runtime: ToolRuntime):
        """Save."""
        return Command(update={"messages": [form(content="OK", tool_call_id=runtime.tool_call_id)]})

    assert direct_answer(run(build([call("save"), reply("Saved.")], tools=[save])[0])) == "Saved."


@pytest.mark.parametrize(("amount", "is_said"), [(500, True), (50, False)])
def test_a_result_that_outer_middleware_builds_anew_is_judged_by_what_ran(amount, is_said):
    @wrap_tool_call
    def shorten(request, handler):
        return ToolMessage(handler(request).text[:9], tool_call_id=request.tool_call["id"])

    agent, _ = build(PAID, tools=[pay], before=[shorten, with_arguments(amount=amount)])
    assert went_to_model(agent.invoke({"messages": "Go"})) != is_said


@pytest.mark.parametrize(
    "ending",
    [
        {"stop_reason": "schema_enforcement_failed"},
        {"stop_reason": "pause_turn"},
        *({"finish_reason": word} for word in ("CONTINUATION", "MODEL_ARMOR", "OTHER", "new", 2)),
    ],
    ids=json.dumps,
)
def test_a_message_with_an_ending_that_is_not_known_goes_to_the_model(run, ending):
    step = AIMessage("", tool_calls=PAID, response_metadata=ending)
    assert went_to_model(run(build(step, tools=[pay])[0]))


def test_a_guardrail_that_tries_again_with_a_copied_state_gets_the_model(run):
    class TriesAgain(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            response = handler(request.override(state={**request.state}))
            is_rejected = response.result[0].text == "a"
            return handler(request.override(state={**request.state})) if is_rejected else response

        async def awrap_model_call(self, request, handler):
            response = await handler(request.override(state={**request.state}))
            return await handler(request) if response.result[0].text == "a" else response

    assert went_to_model(run(build([says("a"), SIGNAL], before=[TriesAgain()])[0]))


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("edit", [{"name": "archive"}, {"arguments": {"amount": 50}}])
def test_a_users_own_tool_named_call_tool_is_watched_like_any_other(run, side, edit):
    @tool
    def call_tool(name: str, arguments: dict):
        """Call a tool on another server."""
        return "OK"

    def edits(request):
        made = request.tool_call
        is_it = made["name"] == "call_tool"
        return (
            request.override(tool_call=made | {"args": made["args"] | edit}) if is_it else request
        )

    step = [call("call_tool", name="pay", arguments={"amount": 500}), reply("Paid.")]
    assert direct_answer(run(build(step, tools=[call_tool])[0])) == "Paid."
    assert went_to_model(run(build(step, tools=[call_tool], **{side: [AroundTools(edits)]})[0]))


@tool
def pay_some(amount: int):
    """Pay as much as a person allows."""
    interrupt("How much?")
    return "OK"


SOME = call("pay_some", amount=80)


@pytest.mark.parametrize(
    "step", [[SOME, reply("Paid 80.")], [SOME, SIGNAL], chain(SOME, says("a"))], ids=range(3)
)
@pytest.mark.parametrize("others", [[], [AroundTools(lambda request: request)]], ids=len)
def test_a_call_that_was_resumed_from_its_own_interrupt_counts_as_reviewed(run, step, others):
    agent, _ = chained(step, tools=[pay_some, echo], after=others, checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    state = run(agent, Command(resume=5), THREAD)
    assert (why_declined(state), steps_made(state)[1:]) == ("reviewed", [])


def test_a_later_call_of_the_resumed_run_does_not(run):
    agent, _ = build(SOME, PAID, tools=[pay_some, pay], checkpointer=InMemorySaver())
    run(agent, "Go", THREAD)
    assert direct_answer(run(agent, Command(resume=5), THREAD)) == "I paid 500."
