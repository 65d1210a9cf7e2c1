import subprocess
import sys

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import tool

from ddr_middleware import DirectReturnMiddleware, ModelJudge
from ddr_middleware.testing import call
from tests.support.agents import build, direct_answer, echo, says, went_to_model


async def asynchronous(*_):
    return False


@tool("return_direct")
def namesake():
    """Return a parcel directly to its sender."""
    return "Parcel returned."


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("trigger", "signal"),
        ("trigger", False),
        ("reply", "yes"),
        ("reply", 1),
        ("allow", "echo"),
        ("allow", [echo]),
        ("allow", 3),
        ("ignore", "write_todos"),
        ("ignore", None),
        ("decide", True),
        ("failed", None),
        ("failed", asynchronous),
        ("reply", [echo]),
        ("succeeded", ["echo"]),
        ("succeeded", {"echo": False}),
        ("succeeded", {"echo": {}}),
        ("succeeded", {"echo": "ok"}),
        ("succeeded", {"echo": {"status": set()}}),
        ("succeeded", {"echo": asynchronous}),
        ("checker", None),
        ("checker", 1),
        ("checker", lambda _: "done"),
        ("formatters", [str]),
        ("formatters", {"echo": True}),
        ("formatters", {"echo": []}),
        ("formatters", {"echo": ["id", 1]}),
        ("formatters", {"echo": "{}"}),
        ("formatters", {"echo": asynchronous}),
        ("history", "never"),
        ("shadow", "false"),
        ("tool_name", "return direct"),
        ("tool_name", "é"),
        ("tool_name", "x" * 65),
        ("tool_name", None),
        ("tool_description", " "),
    ],
)
def test_a_wrong_option_fails_in_the_constructor_by_name(option, value):
    with pytest.raises(ValueError, match=f"`{option}` must be .+; got "):
        DirectReturnMiddleware(**{option: value})


def test_the_error_lists_what_is_accepted():
    with pytest.raises(ValueError, match="'once', 'keep' or 'omit'"):
        DirectReturnMiddleware(history=None)
    with pytest.raises(ValueError, match="`model` must be a chat model"):
        ModelJudge(None)


def test_a_tool_with_the_signals_name_points_to_tool_name(run):
    with pytest.raises(ValueError, match="tool_name="):
        run(build(tools=[namesake])[0])
    with pytest.raises(ValueError, match="tool_name="):
        run(build(tools=[{"type": "function", "function": {"name": "return_direct"}}])[0])


def test_the_signal_can_be_renamed_and_described(run):
    options = {"tool_name": "finish", "tool_description": "Stop here."}
    agent, model = build([call("return_direct"), call("finish")], tools=[namesake], options=options)
    assert direct_answer(run(agent)) == "Parcel returned."
    assert model.requests[0].tools[0]["function"]["description"] == "Stop here."


def test_only_the_signal_is_added_to_a_request(run):
    agent, model = build(
        [says("a")], tools=[echo, {"type": "web_search"}], system_prompt="Be kind."
    )
    assert went_to_model(run(agent))
    for request in model.requests:
        assert request.tool_names == ["return_direct", "echo", "web_search"]
        assert request.messages[0].content == "Be kind."


def test_a_request_stripped_of_its_tools_gets_no_signal():
    @wrap_model_call
    def no_tools(request, handler):
        return handler(request.override(tools=[]))

    agent, model = build(before=[no_tools])
    agent.invoke({"messages": "Go"})
    assert model.requests[0].tools == []


def test_an_agent_with_no_tools_does_not_pay_for_the_signal(run):
    agent, model = build(tools=[])
    assert went_to_model(run(agent))
    assert model.requests[0].tools == []


def test_the_core_imports_nothing_beyond_langchain():
    program = (
        "import sys, langchain.agents; before = set(sys.modules); import ddr_middleware;"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("ddr_middleware.")}
    assert "_middleware" in ours
    assert ours.isdisjoint({"tools", "measure", "cli"})
    packages = {name.split(".")[0] for name in loaded} - sys.stdlib_module_names
    assert packages <= {"ddr_middleware", "langchain", "langchain_core", "langgraph"}
