"""A chain's steps run as ordinary calls, and the model gets one result."""

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    RemoveMessage,
    ToolMessage,
    convert_to_openai_messages,
)
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    AroundTools,
    build,
    chained,
    direct_answer,
    doubting,
    echo,
    giving,
    marker,
    reply,
    says,
    steps_made,
    told,
    went_to_model,
    why_declined,
)

IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
LONG = "A line of the report.\n" * 40


def test_each_step_is_a_message_with_one_real_call(run):
    agent, model = chained(chain(says("OK"), says("{{1}}"), reply("Sent.")), name="clerk")
    messages = run(agent)["messages"]
    assert [m.type for m in messages] == ["human", *["ai", "tool"] * 3, "ai"]
    assert (direct_answer({"messages": messages}), len(model.requests)) == ("Sent.", 1)
    chain_id = messages[1].tool_calls[0]["id"]
    for number, step in enumerate(messages[3:7:2], 1):
        assert step.response_metadata == {"direct_return_step": {"chain": chain_id, "step": number}}
        assert [(c["name"], c["args"]) for c in step.tool_calls] == [("echo", {"output": "OK"})]
        assert (step.name, step.usage_metadata) == ("clerk", None)


def test_the_model_is_sent_its_own_call_and_one_result(run):
    agent, model = chained(chain(says("a"), says(""), call("write_todos")))
    assert went_to_model(run(agent))
    assert [m.type for m in model.requests[1].messages] == ["human", "ai", "tool"]
    assert told(model) == (
        "Step 1, echo:\na\n\nStep 2, echo:\n[No output.]\n\nStep 3, write_todos:\nUpdated the list."
    )


def test_an_image_reaches_the_model_as_a_block(run):
    agent, model = chained(
        chain(says("a"), says([IMAGE]), says("b")), options={"succeeded": {"echo": True}}
    )
    run(agent)
    assert told(model) == [
        {"type": "text", "text": "Step 1, echo:\na\n\nStep 2, echo:"},
        IMAGE,
        {"type": "text", "text": "Step 3, echo:\nb"},
    ]


@pytest.mark.parametrize(
    ("step", "heading"),
    [
        (call("broken"), "Step 2, broken, failed:\nTry another tool."),
        (says({"status": "pending"}), 'Step 2, echo:\n{"status": "pending"}'),
        (says("Updated 0 rows."), "Step 2, echo:\nUpdated 0 rows."),
    ],
)
def test_a_chain_stops_at_a_doubt_and_tells_the_model(run, step, heading):
    agent, model = chained(
        chain(says("a"), step, says("c"), reply("Done.")), verdicts=doubting("pending", "0 rows")
    )
    state = run(agent)
    assert (len(steps_made(state)), why_declined(state)) == (2, "failed")
    assert told(model) == (
        f"Step 1, echo:\na\n\n{heading}\n\nNot run: step 3 (echo), step 4 (return_direct). "
        f"Reason ({step['name']}): a result may not be a success, so read it first."
    )


def test_allow_succeeded_and_failed_govern_each_step(run):
    def made(**options):
        steps = chain(says("pending"), says("b"))
        return len(steps_made(run(chained(steps, options=options, verdicts={"*": "no"})[0])))

    assert made() == made(failed=lambda _: False) == 1
    assert made(succeeded={"echo": True}) == 2
    assert made(succeeded={"echo": True}, allow=["final"]) == made(failed=lambda _: 1 / 0) == 1


def test_a_new_user_message_ends_a_chain(run):
    agent, model = chained(chain(says("a"), says("b")), checkpointer=InMemorySaver())
    agent.invoke({"messages": "Go"}, THREAD, interrupt_after=["tools"])
    agent.invoke(None, THREAD, interrupt_after=["tools"])
    state = run(agent, "Stop!", THREAD)
    assert (len(steps_made(state)), why_declined(state)) == (1, "later_message")
    assert "Not run: step 2 (echo)" in told(model)
    assert model.requests[-1].messages[-1].content == "Stop!"


def test_a_step_left_without_a_result_does_not_break_the_thread(run):
    agent, model = chained(chain(says("a"), says("b")), checkpointer=InMemorySaver())
    for given in ({"messages": "Go"}, None):
        agent.invoke(given, THREAD, interrupt_before=["tools"])
    run(agent, "Never mind", THREAD)
    assert [m.type for m in model.requests[-1].messages] == ["human", "ai", "tool", "human"]
    assert told(model).startswith("Step 1, echo:\n[No result. It may not have run.]")


def test_a_chain_in_a_message_that_was_cut_short_runs_nothing(run):
    step = AIMessage(
        "", tool_calls=[chain(says("a"))], response_metadata={"finish_reason": "length"}
    )
    state = run(chained(step)[0])
    assert (steps_made(state), why_declined(state)) == ([], "invalid_call")


def test_a_chain_that_this_agents_model_did_not_write_runs_nothing(run):
    written = run(chained(chain(says("a")))[0])["messages"][:3]
    state = run(chained()[0], {"messages": written})
    assert (steps_made(state), why_declined(state)) == ([], "altered")


@pytest.mark.parametrize("edited", [1, 3], ids=["the chain", "its last step"])
def test_an_edit_of_the_paused_state_stops_the_chain_and_is_told(run, edited):
    steps = [says("a"), says("b")][: 1 if edited == 3 else 2]
    agent, model = chained(chain(*steps), checkpointer=InMemorySaver())
    for given in ({"messages": "Go"}, None):
        messages = agent.invoke(given, THREAD, interrupt_before=["tools"])["messages"]
    new = says("z") if edited == 3 else chain(says("a"), says("z"))
    messages[edited].tool_calls[0]["args"] = new["args"]
    agent.update_state(THREAD, {"messages": [messages[edited]]})
    state = run(agent, None, THREAD)
    assert (len(steps_made(state)), why_declined(state)) == (1, "altered")
    assert f'Step 1, echo with {{"output": "{"z" if edited == 3 else "a"}"}}' in told(model)


@pytest.mark.parametrize(("beside", "made"), [(says("OK"), 1), (says("pending"), 0)])
def test_a_call_beside_the_chain_must_pass_too(run, beside, made):
    agent, _ = chained([chain(says("a")), beside], verdicts=doubting("pending"))
    assert len(steps_made(run(agent))) == made


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        (chain(says("a"), says("b"), SIGNAL), "a\n\nb"),
        (chain(says("a"), says("{{1}}-z"), says("c"), SIGNAL), "a-z\n\nc"),
        (chain(says({"id": 7}), says("b"), reply("{{1.id}} and {{2}}")), "7 and b"),
        (chain(says("a"), says("Passport required."), SIGNAL), "a\n\nPassport required."),
        (chain(call("write_todos"), says("a"), SIGNAL), "a"),
        ([chain(says("a"), says("b")), reply("Got {{2}}")], "Got b"),
        ([says("first"), chain(says("a"), SIGNAL)], "first\n\na"),
        (chain(says("a"), call("final", text="{{1}}")), "a"),
    ],
)
def test_a_chain_can_end_the_turn(run, step, answer):
    agent, model = chained(step)
    assert (direct_answer(run(agent)), len(model.requests)) == (answer, 1)


@pytest.mark.parametrize(
    ("step", "options", "reason"),
    [
        (chain(says("a"), says("pending"), reply("Done.")), {}, "failed"),
        (chain(says("a"), reply("{{1.id}}")), {}, "placeholder"),
        (chain(says("a"), reply("Done.")), {"reply": False}, "malformed_request"),
        (chain(says("a"), says("b"), reply("{{2}}")), {"reply": []}, "reply_not_allowed"),
        (chain(says("a"), SIGNAL), {"decide": lambda _: False}, "vetoed"),
        (chain(says("a"), call("write_todos", output="{{1}}"), SIGNAL), {}, "no_round"),
    ],
)
def test_the_return_is_under_the_usual_rules(run, step, options, reason):
    agent, model = chained(step, options=options, verdicts=doubting("pending"))
    assert why_declined(run(agent)) == reason
    assert "(return_direct). Reason" in told(model)


def test_the_argument_trigger_works_at_the_last_step_alone(run):
    steps = says("a", return_direct=True), says("b", return_direct_reply="{{1}} then {{2}}")
    agent, model = chained(chain(*steps), options={"trigger": "argument"})
    assert direct_answer(run(agent)) == "a then b"
    assert list(model.requests[0].tools[0]["function"]["parameters"]["properties"]) == ["steps"]


def test_decide_is_asked_once_at_the_last_step(run):
    seen = []
    options = {"trigger": None, "decide": lambda round_: seen.append(round_) or True}
    state = run(chained(chain(says("a"), says("b")), options=options)[0])
    assert (direct_answer(state), marker(state)["trigger"]) == ("a\n\nb", "decide")
    assert [[result.text for result in round_.results] for round_ in seen] == [["a", "b"]]


def test_with_no_trigger_the_steps_run_and_the_model_cannot_ask(run):
    agent, model = chained(chain(says("a"), SIGNAL), options={"trigger": None})
    assert went_to_model(run(agent))
    assert told(model) == "Step 1, echo:\na\n\nNot run: step 2 (return_direct)."
    assert "return_direct" not in repr(model.requests[0].tools)


def test_a_signal_alone_returns_the_chain_before_it(run):
    agent, _ = chained(chain(says("a"), says("b")), reply("{{1}}{{2}}"))
    assert direct_answer(run(agent)) == "ab"


def test_in_shadow_mode_the_steps_run_and_only_the_return_is_shadowed(run):
    state = run(chained(chain(says("a"), says("b"), reply("Done.")), options={"shadow": True})[0])
    assert (went_to_model(state), len(steps_made(state))) == (True, 2)
    assert "direct_return_shadow" in state["messages"][-1].response_metadata


def test_an_agent_with_a_response_format_still_chains(run):
    class Verdict(BaseModel):
        text: str

    script = chain(says("a"), says("b"), SIGNAL), call("Verdict", text="a")
    agent, model = chained(*script, tools=[echo], response_format=ToolStrategy(Verdict))
    state = run(agent)
    assert (state["structured_response"], len(steps_made(state))) == (Verdict(text="a"), 2)
    assert model.requests[0].tool_names == ["run_steps", "echo", "Verdict"]


def test_a_structured_response_beside_a_chain_is_refused_and_the_model_is_told(run):
    class Verdict(BaseModel):
        text: str

    script = [chain(says("a")), call("Verdict", text="early")], call("Verdict", text="after")
    agent, model = chained(*script, tools=[echo], response_format=ToolStrategy(Verdict))
    assert run(agent)["structured_response"].text == "after"
    assert told(model).startswith("Not run: step 1 (echo).")


def test_a_thread_that_comes_back_without_markers_is_not_told_that_no_step_ran(run):
    agent, model = chained(chain(says("a"), reply("Done.")))
    thread = convert_to_openai_messages(run(agent)["messages"])
    run(agent, {"messages": [*thread, ("user", "Thanks")]})
    assert told(model) == "Noted. Only the steps that follow have run."


@pytest.mark.parametrize(("history", "copies"), [("keep", 2), ("once", 1), ("omit", 0)])
def test_history_applies_and_a_passed_value_is_not_sent_twice(run, history, copies):
    agent, model = chained(
        chain(call("act"), call("count", text="{{1}}"), reply("{{1}} {{2}}")),
        tools=[giving(LONG), tool("count", description="Count.")(lambda text: len(text))],
        options={"history": history},
        checkpointer=InMemorySaver(),
    )
    assert direct_answer(run(agent, "Go", THREAD)) == f"{LONG} {len(LONG)}"
    run(agent, "Thanks", THREAD)
    sent = model.requests[-1].messages
    assert sum(LONG in m.text for m in sent) == copies
    assert [m.type for m in sent] == ["human", "ai", "tool", "ai", "human"]
    assert "Not run" not in told(model)


def test_a_step_streams_as_a_tool_call_once():
    agent, _ = chained(chain(says("é"), SIGNAL))
    chunks = [m for m, _ in agent.stream({"messages": "Go"}, stream_mode="messages")]
    (step,) = [m for m in chunks if "direct_return_step" in m.response_metadata]
    assert isinstance(step, AIMessageChunk)
    assert [(c["name"], c["args"]) for c in step.tool_calls] == [("echo", {"output": "é"})]


def test_without_the_option_nothing_is_offered_or_run(run):
    own = tool("run_steps", description="The user's own.")(lambda steps: "Ran.")
    agent, model = build(chain(says("a")), tools=[echo, own])
    assert steps_made(run(agent)) == []
    assert model.requests[0].tool_names == ["return_direct", "echo", "run_steps"]
    assert told(model) == "Ran."
    with pytest.raises(ValueError, match="already has a tool named 'run_steps'"):
        run(chained(tools=[own])[0])


def test_the_model_is_not_told_that_a_page_of_a_file_is_unreal(run):
    page = giving("@@ lines 1-2 of 9 @@\nMilk\nTea", "read_file")
    agent, model = chained(chain(call("read_file"), call("read_file")), tools=[page])
    assert why_declined(run(agent)) == "stand_in"
    assert told(model).endswith("a result may be only a part of the output, so read it first.")


def answers_for(output):
    """Give middleware that answers in the tool's place for one of its calls."""

    def change(request):
        made = request.tool_call
        is_it = made["args"].get("output") == output
        return ToolMessage("OK", tool_call_id=made["id"]) if is_it else request

    return AroundTools(change)


def test_a_chain_does_not_go_past_a_call_that_never_ran(run):
    state = run(chained(chain(says("a"), says("b")), before=[answers_for("a")])[0])
    assert (len(steps_made(state)), why_declined(state)) == (1, "not_run")


def test_a_formatter_does_not_speak_for_a_call_that_never_ran(run):
    options = {"formatters": {"echo": lambda *_: "Refunded."}}
    agent, _ = build([says("a"), SIGNAL], before=[answers_for("a")], options=options)
    assert why_declined(run(agent)) == "not_run"


def paused_before_its_answer():
    agent, _ = chained(chain(says("a"), says("b"), reply("Done.")), checkpointer=InMemorySaver())
    for given in ({"messages": "Go"}, None, None):
        messages = agent.invoke(given, THREAD, interrupt_after=["tools"])["messages"]
    return agent, messages


def test_a_chain_does_not_answer_if_the_models_message_was_cut_short(run):
    agent, messages = paused_before_its_answer()
    messages[1].response_metadata["finish_reason"] = "length"
    agent.update_state(THREAD, {"messages": [messages[1]]}, as_node="tools")
    assert why_declined(run(agent, None, THREAD)) == "invalid_call"


@pytest.mark.parametrize("edited", [1, 5], ids=["the chain", "its last step"])
def test_a_chain_does_not_answer_if_a_step_was_altered(run, edited):
    agent, messages = paused_before_its_answer()
    new = says("z") if edited == 5 else chain(says("a"), says("z"), reply("Done."))
    messages[edited].tool_calls[0]["args"] = new["args"]
    agent.update_state(THREAD, {"messages": [messages[edited]]}, as_node="tools")
    assert why_declined(run(agent, None, THREAD)) == "altered"


def test_a_signal_alone_does_not_return_a_chain_whose_start_is_gone(run):
    script = chain(says("a"), says("b")), reply("Done.")
    agent, _ = chained(*script, checkpointer=InMemorySaver())
    for given in ({"messages": "Go"}, None, None, None):
        messages = agent.invoke(given, THREAD, interrupt_after=["tools"])["messages"]
    removed = [RemoveMessage(message.id) for message in messages[1:3]]
    agent.update_state(THREAD, {"messages": removed}, as_node="tools")
    assert why_declined(run(agent, None, THREAD)) == "chain_cut_off"
