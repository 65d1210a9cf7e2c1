import logging

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, THREAD, build, direct_answer, reply, says, went_to_model

IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
GARBLED = {"name": "echo", "args": "{oops", "id": "bad", "error": None}

DECLINED = {
    "error status": ([says("a"), call("broken"), SIGNAL], "a call failed ('broken')"),
    "error text": ([says("a"), says("Error: no seats"), SIGNAL], "a call failed ('echo')"),
    "error flag": ([says({"ok": False}), reply("Booked.")], "a call failed"),
    "ignored tool": ([says("a"), call("write_todos", output="Error: x"), SIGNAL], "a call failed"),
    "unknown tool": ([call("nope"), SIGNAL], "a call failed ('nope')"),
    "bad arguments": ([call("echo"), SIGNAL], "a call failed"),
    "invalid call": (
        AIMessage("", tool_calls=[says("a"), SIGNAL], invalid_tool_calls=[GARBLED]),
        "invalid",
    ),
    "invalid signal": (
        AIMessage(
            "", tool_calls=[says("a")], invalid_tool_calls=[GARBLED | {"name": "return_direct"}]
        ),
        "invalid",
    ),
    **{
        f"{key} {ending}": (
            AIMessage(
                "", tool_calls=[says("a"), reply("Booked, but")], response_metadata={key: ending}
            ),
            "cut short",
        )
        for key, ending in [
            ("finish_reason", "length"),
            ("finish_reason", "lengthlength"),
            ("finish_reason", "content_filter"),
            ("finish_reason", "MAX_TOKENS"),
            ("finish_reason", "SAFETY"),
            ("stop_reason", "refusal"),
            ("stop_reason", "model_context_window_exceeded"),
            ("stopReason", "max_tokens"),
            ("stopReason", "guardrail_intervened"),
            ("done_reason", "length"),
            ("status", "incomplete"),
        ]
    },
    "shared id": ([says("a") | {"id": "1"}, says("b") | {"id": "1"}, SIGNAL], "exactly one result"),
    "stub": ([says("Tool result too large, saved at /x"), SIGNAL], "real output"),
    "image": ([says([{"type": "text", "text": "A map"}, IMAGE]), SIGNAL], "not all text"),
    "only bookkeeping": ([call("write_todos"), reply("Booked.")], "no tool call"),
    "unknown argument": ([says("a"), call("return_direct", say="Hi")], "not offered"),
    "reply of another type": ([says("a"), reply(["Hi"])], "not offered"),
    **{
        f"empty {output!r}": ([says("a"), says(output), SIGNAL], "empty")
        for output in ["", " \n", None, "None", [], "[]", {}, " [ ]\n", "\ufeff"]
    },
}


@pytest.mark.parametrize(("step", "reason"), DECLINED.values(), ids=DECLINED)
def test_a_doubtful_round_goes_to_the_model_with_one_log_record(run, declines, step, reason):
    assert went_to_model(run(build(step)[0]))
    (record,) = declines()
    assert reason in record


@pytest.mark.parametrize(
    "ending",
    [
        {"finish_reason": "tool_calls"},
        {"finish_reason": "STOP"},
        {"stop_reason": "tool_use"},
        {"stopReason": "tool_use"},
        {"done_reason": "stop"},
        {"status": "completed"},
    ],
)
def test_a_message_that_ended_normally_is_returned(run, ending):
    step = AIMessage("", tool_calls=[says("a"), SIGNAL], response_metadata=ending)
    assert direct_answer(run(build(step)[0])) == "a"


def test_the_log_holds_no_tool_output(run, caplog):
    caplog.set_level(logging.DEBUG, logger="ddr_middleware")
    run(build([says("Error: the password is hunter2"), SIGNAL])[0])
    (record,) = caplog.records
    assert "hunter2" not in repr(vars(record))


def test_the_model_gets_the_error_and_its_retry_returns_directly(run):
    @tool
    def first():
        """Fail."""
        raise ToolException("Try another tool.")

    @tool
    def second():
        """Work."""
        return "42"

    first.handle_tool_error = True
    agent, model = build([call("first"), SIGNAL], [call("second"), SIGNAL], tools=[first, second])
    assert direct_answer(run(agent)) == "42"
    assert model.requests[1].messages[2].content == "Try another tool."


def test_the_model_gets_the_validation_error(run):
    agent, model = build([call("final", text=[1]), SIGNAL])
    run(agent)
    assert "valid string" in model.requests[1].messages[2].content


@pytest.mark.parametrize(
    ("answered", "later"),
    [
        ("2", []),
        ("123", []),
        ("112", []),
        ("12", [HumanMessage("No")]),
        ("12", [SystemMessage("")]),
    ],
    ids=["no result", "stray result", "two results", "user speaks", "a reminder"],
)
def test_an_irregular_history_goes_to_the_model(run, answered, later):
    asking = AIMessage("", tool_calls=[says("a") | {"id": "1"}, SIGNAL | {"id": "2"}])
    results = [ToolMessage("a", tool_call_id=call_id) for call_id in answered]
    assert went_to_model(run(build()[0], {"messages": [("user", "Go"), asking, *results, *later]}))


def test_allow_limits_the_tools_that_end_a_turn(run):
    options = {"allow": ["echo"]}
    allowed, _ = build([says("a"), call("write_todos"), SIGNAL], options=options)
    assert direct_answer(run(allowed)) == "a"
    assert went_to_model(
        run(build([says("a"), call("final", text="b"), SIGNAL], options=options)[0])
    )
    assert went_to_model(run(build([says("a"), SIGNAL], options={"allow": []})[0]))


def test_ignore_replaces_the_default_list(run):
    agent, _ = build([says("a"), call("write_todos"), SIGNAL], options={"ignore": ["echo"]})
    assert direct_answer(run(agent)) == "Updated the list."


def test_failed_replaces_the_heuristic_but_not_the_error_status(run):
    options = {"failed": lambda result: result.content == "E42"}
    assert direct_answer(run(build([says("Error: x"), SIGNAL], options=options)[0])) == "Error: x"
    assert went_to_model(run(build([says("E42"), SIGNAL], options=options)[0]))
    assert went_to_model(run(build([call("broken"), SIGNAL], options=options)[0]))


def test_failed_gets_the_name_of_a_tool_that_made_its_own_message(run):
    @tool
    def book(runtime: ToolRuntime):
        """Book a seat."""
        return ToolMessage("Seat 14C is Ann's.", tool_call_id=runtime.tool_call_id)

    options = {"failed": lambda result: result.name == "book" and "Confirmed" not in result.text}
    state = run(build([call("book"), reply("Booked.")], tools=[book], options=options)[0])
    assert went_to_model(state)
    assert state["messages"][2].name is None


def test_failed_never_sees_the_signal(run):
    seen = []
    run(build([says("a"), SIGNAL], options={"failed": seen.append})[0])
    assert [result.content for result in seen] == ["a"]


@pytest.mark.parametrize("trigger", ["tool", "argument"])
def test_an_agent_with_a_response_format_still_gives_it(run, trigger):
    class Verdict(BaseModel):
        text: str

    agent, model = build(
        [call("final", text="a"), *([SIGNAL] if trigger == "tool" else [])],
        call("Verdict", text="a"),
        response_format=ToolStrategy(Verdict),
        options={"trigger": trigger},
    )
    assert run(agent)["structured_response"] == Verdict(text="a")
    assert "return_direct" not in repr([request.tools for request in model.requests])


def callbacks(function):
    return [{"decide": function}, {"failed": function}, {"formatters": {"echo": function}}]


@pytest.mark.parametrize("options", callbacks(lambda *_: 1 / 0), ids="".join)
def test_an_exception_in_a_callback_is_logged_and_the_model_answers(run, caplog, options):
    assert went_to_model(run(build([says("a"), SIGNAL], options=options)[0]))
    (record,) = caplog.records
    assert record.exc_info[0] is ZeroDivisionError
    assert record.levelno == logging.WARNING


@pytest.mark.parametrize(
    ("options", "resume"),
    list(zip(callbacks(lambda *_: interrupt("?")), [True, 0, "a"], strict=True)),
)
def test_an_interrupt_in_a_callback_passes_through(run, options, resume):
    agent, _ = build([says("a"), SIGNAL], options=options, checkpointer=InMemorySaver())
    assert run(agent, "Go", THREAD)["__interrupt__"][0].value == "?"
    assert direct_answer(run(agent, Command(resume=resume), THREAD)) == "a"
