"""A reply is said only if its calls ran as written, and nothing shows that a job is undone."""

import json
from http import HTTPStatus

import pytest
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from ddr_middleware.testing import call
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundTools,
    build,
    direct_answer,
    giving,
    reply,
    says,
    went_to_model,
)


class Receipt(BaseModel):
    id: str
    success: bool


NAMES = [f"user{number}: sent" for number in range(16)]
RECORDS = [{"id": number, "status": "sent"} for number in range(220)]

UNDONE = {
    "unfinished": [
        *({"status": word} for word in ("pending_approval", "processing", "requires_action")),
        {"state": "on_hold"},
        *({"status": word} for word in ("TO_BE_CONFIRMED", "pre_approved", "half done")),
        {"id": 4, "job": {"phase": "Starting"}},
        "Payment pending review.",
        "Your refund will be issued shortly.",
        "HTTP/1.1 202 Accepted",
        "Connected.\nWaiting for the rollout...",
        {"id": 4, "status": "new"},
        {"name": "operations/7", "done": False},
    ],
    "partial": [
        {"status": "partial_success"},
        "Uploaded 7 of 9 files.",
        [True, False, True],
        {"ann": True, "bob": False},
        {"results": [True, False, True]},
        {"sent": ["ann"], "unsent": ["bob"]},
        [{"id": number, "code": 500 if number == 2 else 200} for number in range(4)],
        [{"id": n, "result": "mailbox full" if n == 2 else "sent"} for n in range(4)],
        {"sent": ["ann"], "not_sent": ["bob"]},
        {"UnprocessedItems": {"orders": [{"id": 4}]}},
        {"requested": 9, "uploaded": 7},
        {"ok": True, "warnings": ["3 rows were truncated"]},
        "Imported 940 contacts, but 60 had no address.",
    ],
    "simulated or skipped": [
        {"dry_run": True},
        {"success": True, "dryRun": True},
        {"status": "skipped"},
        "User cancelled the operation.",
        "Would delete 3 files.",
    ],
    "no effect": [
        "Updated 0 rows.",
        "UPDATE 0",
        {"rowcount": 0},
        {"matchedCount": 1, "modifiedCount": 0},
        "Nothing to do.",
    ],
    "own flag": [{"order": "A1", "refunded": False}, {"eligible": False}, {"id": 4, "paid": False}],
    "unknown status": [{"status": "DOWN"}, {"status": 7}, {"code": 4012}, {"result": "frobbed"}],
    "question": ["Which of the two accounts should I use?", "Please confirm the amount."],
    "printed values": [
        Receipt(id="R1", success=False),
        [Receipt(id="R1", success=True), Receipt(id="R2", success=False)],
        "HTTPStatus.FORBIDDEN",
        "{'id': 'R1', 'status': <HTTPStatus.FORBIDDEN: 403>}",
        {"id": "R1", "status": HTTPStatus.FORBIDDEN},
    ],
    "deep in a batch": [
        "\n".join([*NAMES[:8], "bob: FAILED", *NAMES[8:]]),
        "\n".join([*NAMES * 40, "bob: mailbox full", *NAMES * 40]),
        [*RECORDS[:149], {"id": 149, "status": "bounced"}, *RECORDS[150:]],
    ],
    "too large to read": ["sent\n" * 500_000],
}
DONE = [
    *(None, "", "OK", "R-1042", 7, True, [True, True], "The room is yours for Friday."),
    *("Uploaded 9 of 9 files.", "Updated 3 rows.", "\n".join(NAMES), RECORDS),
    Receipt(id="R1", success=True),
    {"status": "succeeded", "failure_reason": None, "reason": "duplicate"},
    {"ok": True, "message": {"text": "The deploy failed, can you look?"}},
    {"sent": ["ann"], "not_sent": [], "dry_run": False},
    {"id": "T1", "name": "Sprint", "archived": False, "colour": "red", "size": 3},
    {"id": 4, "title": "Book a venue", "status": "new", "completed": False, "due": None},
    {"status": "succeeded", "reason": "requested_by_customer", "enqueuedAt": "2026-12-28"},
    "Waiting for the rollout...\nSuccessfully rolled out.",
    "Deleted 14 failed jobs.",
    "Meeting scheduled for 3/15 at 10:00.",
    {"name": "Ana", "state": "CA"},
    {"id": 3, "title": "Buy milk", "completed": False},
    "Deleted 312 expired sessions. This cannot be undone.",
    'Reminder set for 9:00: "Chase the pending invoices".',
]


def confirm(run, output, text="Done.", **options):
    agent, _ = build([call("act"), reply(text)], tools=[giving(output)], options=options)
    return run(agent)


@pytest.mark.parametrize(
    "output",
    [
        pytest.param(o, id=f"{kind}-{n}")
        for kind, all_ in UNDONE.items()
        for n, o in enumerate(all_)
    ],
)
def test_a_job_that_is_not_wholly_done_goes_to_the_model(declines, output):
    assert went_to_model(confirm(lambda agent: agent.invoke({"messages": "Go"}), output))
    assert declines() == ["Direct return declined: a call failed ('act')."]


@pytest.mark.parametrize("output", DONE, ids=lambda output: repr(output)[:30])
def test_a_result_with_no_sign_of_trouble_is_confirmed(output):
    assert direct_answer(confirm(lambda a: a.invoke({"messages": "Go"}), output)) == "Done."


def test_a_formatter_hides_a_result_as_a_reply_does(run):
    options = {"formatters": {"echo": lambda *_: "Refunded."}}
    assert went_to_model(run(build([says({"status": "pending"}), SIGNAL], options=options)[0]))


def test_a_reply_may_show_a_status_that_is_not_known(run):
    order = {"id": "A1", "status": "in_transit"}
    assert direct_answer(confirm(run, order, "It is {{1.status}}.")) == "It is in_transit."
    assert went_to_model(confirm(run, order, "{{1.id}} has arrived."))
    assert went_to_model(confirm(run, order | {"dry_run": True}, "It is {{1.status}}."))
    assert went_to_model(confirm(run, {"status": "failed"}, "Done: {{1.status}}."))


def test_showing_what_was_asked_for_does_not_hide_a_shortfall(run):
    batch = {"total": 9, "uploaded": 7}
    assert went_to_model(confirm(run, batch, "Uploaded all {{1.total}} files."))
    assert direct_answer(confirm(run, batch, "{{1.uploaded}} of {{1.total}}")) == "7 of 9"


@pytest.mark.parametrize(
    ("output", "its_job", "another"),
    [
        ({"id": "K7", "status": "cancelled"}, "cancel_booking", "order_pizza"),
        ({"id": "K7", "status": "cancelled"}, "get_booking", "create_budget"),
        ("Payment was cancelled.", "cancelPayment", "pay"),
        ("Your card has been blocked.", "block_card", "unblock_card"),
        ("Draft saved.", "create_draft", "send_mail"),
    ],
)
def test_an_outcome_is_done_only_for_a_tool_whose_job_it_is(run, output, its_job, another):
    def after(name):
        return run(build([call(name), reply("Done.")], tools=[giving(output, name)])[0])

    assert direct_answer(after(its_job)) == "Done."
    assert went_to_model(after(another))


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
