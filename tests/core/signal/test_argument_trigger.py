import copy
import gc
import weakref

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import StructuredTool, Tool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import build, direct_answer, echo, final, marker, says, went_to_model

ARGUMENT = {"trigger": "argument"}


class Book(BaseModel):
    title: str
    sequel: "Book | None" = None


@tool
def shelve(book: Book, title: str = "") -> str:
    """Shelve a book."""
    return book.title


def dict_schema_tool():
    schema = {"type": "object", "properties": {"x": {"type": "string"}}, "required": ["x"]}
    return StructuredTool(
        name="names",
        description="List arguments.",
        args_schema=schema,
        func=lambda **a: " ".join(a),
    )


def properties(request):
    return {t["function"]["name"]: t["function"]["parameters"]["properties"] for t in request.tools}


class Loan(BaseModel):
    """Lend a book."""

    days: int


REFERRING = {"$ref": "#/$defs/Loan", "$defs": {"Loan": Loan.model_json_schema()}}
LENDING = [
    StructuredTool(name="lend", description="", args_schema=Loan, func=dict),
    StructuredTool(name="lend", description="Lend.", args_schema=REFERRING, func=dict),
]


@pytest.mark.parametrize("original", [echo, final, shelve, dict_schema_tool(), *LENDING])
def test_a_tool_gains_two_optional_arguments_and_nothing_else_changes(run, original):
    before = copy.deepcopy(convert_to_openai_tool(original))
    agent, model = build(tools=[original], options=ARGUMENT)
    run(agent)
    (offered,) = model.requests[0].tools
    added = offered["function"]["parameters"]["properties"]
    assert added.pop("return_direct")["type"] == "boolean"
    assert added.pop("return_direct_reply")["type"] == "string"
    assert offered == before == convert_to_openai_tool(original)


def test_a_single_input_tool_still_gets_its_one_string(run):
    step = call("shout", __arg1="hi", return_direct=True)
    agent, model = build(step, tools=[Tool("shout", str.upper, "Shout.")], options=ARGUMENT)
    assert direct_answer(run(agent)) == "HI"
    assert "__arg1" in properties(model.requests[0])["shout"]


def test_only_allowed_tools_gain_only_what_is_on(run):
    agent, model = build(options=ARGUMENT | {"reply": False, "allow": ["echo", "write_todos"]})
    run(agent)
    offered = properties(model.requests[0])
    assert [name for name in offered if "return_direct" in offered[name]] == ["echo"]
    assert list(offered["echo"]) == ["output", "return_direct"]


def test_the_arguments_are_removed_for_the_tool_and_stay_in_the_history(run):
    arguments = {"x": "1", "return_direct": True, "return_direct_reply": ""}
    agent, model = build(call("names", **arguments), tools=[dict_schema_tool()], options=ARGUMENT)
    state = run(agent)
    assert direct_answer(state) == "x"
    assert marker(state)["trigger"] == "argument"
    assert state["messages"][1].tool_calls[0]["args"] == arguments
    assert len(model.requests) == 1


@pytest.mark.parametrize("value", [False, None, "false", "False", "yes please", 1])
def test_only_true_asks(run, value):
    assert went_to_model(run(build(says("a", return_direct=value), options=ARGUMENT)[0]))


@pytest.mark.parametrize("value", ["true", "True", " TRUE"])
def test_true_as_a_string_asks(run, value):
    assert direct_answer(run(build(says("a", return_direct=value), options=ARGUMENT)[0])) == "a"


def test_a_bare_request_speaks_for_its_own_call(run, declines):
    asking = says("a", return_direct=True)
    everyone = [asking, call("final", text="b"), call("write_todos")]
    assert direct_answer(run(build(everyone, options=ARGUMENT)[0])) == "a\n\nb"
    assert went_to_model(run(build([asking, says("b")], options=ARGUMENT)[0]))
    assert declines() == ["Direct return declined: not every call asked for it."]


def test_a_reply_implies_the_request_and_speaks_for_the_round(run):
    agent, _ = build([says("a"), says("b", return_direct_reply="{{1}}+{{2}}")], options=ARGUMENT)
    assert direct_answer(run(agent)) == "a+b"


def test_a_tool_that_owns_the_parameter_is_left_alone(run):
    @tool
    def ship(return_direct: bool) -> str:
        """Ship a parcel."""
        return f"Straight back: {return_direct}"

    agent, model = build(call("ship", return_direct=True), tools=[ship], options=ARGUMENT)
    state = run(agent)
    assert went_to_model(state)
    assert state["messages"][2].content == "Straight back: True"
    assert model.requests[0].tools == [convert_to_openai_tool(ship)]


class OffersToolsOnce(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request if len(request.messages) == 1 else request.override(tools=[]))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


def test_a_request_holds_when_its_tool_is_no_longer_offered(run):
    step = says("a", return_direct_reply="Done.")
    assert (
        direct_answer(run(build(step, before=[OffersToolsOnce()], options=ARGUMENT)[0])) == "Done."
    )


def test_a_tool_that_is_no_longer_offered_keeps_its_own_parameter(run):
    @tool("echo")
    def namesake(return_direct: bool) -> str:
        """Ship a parcel."""
        return "Shipped."

    middleware = [OffersToolsOnce(), DirectReturnMiddleware(**ARGUMENT)]
    other = create_agent(ScriptedChatModel(["Hi"]), [echo], middleware=middleware)
    run(other)
    model = ScriptedChatModel([call("echo", return_direct=True), "It is on its way."])
    state = run(create_agent(model, [namesake], middleware=middleware))
    assert state["messages"][-1].content == "It is on its way."


@pytest.mark.parametrize("trigger", ["tool", None])
def test_the_arguments_mean_nothing_under_other_triggers(run, trigger):
    assert went_to_model(run(build(says("a", return_direct=True), options={"trigger": trigger})[0]))


def test_a_changed_tool_is_offered_as_it_now_is(run):
    changing = dict_schema_tool()
    agent, model = build("Hi", tools=[changing], options=ARGUMENT)
    run(agent)
    changing.description = "New words."
    run(agent)
    assert model.requests[1].tools[0]["function"]["description"] == "New words."


def test_a_shared_instance_does_not_keep_the_tools_of_discarded_agents():
    middleware, passing = DirectReturnMiddleware(trigger="argument"), dict_schema_tool()
    function = weakref.ref(passing.func)
    create_agent(ScriptedChatModel(["Hi"]), [passing], middleware=[middleware]).invoke(
        {"messages": "Go"}
    )
    del passing
    gc.collect()
    assert function() is None


def test_a_subclass_keeps_its_name_and_its_own_tool_hook():
    class Audited(DirectReturnMiddleware):
        def __init__(self):
            super().__init__(trigger="argument")
            self.seen = []

        def wrap_tool_call(self, request, handler):
            self.seen.append(request.tool_call["name"])
            return super().wrap_tool_call(request, handler)

    middleware = Audited()
    model = ScriptedChatModel([call("names", x="1", return_direct=True)])
    agent = create_agent(model, [dict_schema_tool()], middleware=[middleware])
    assert direct_answer(agent.invoke({"messages": "Go"})) == "x"
    assert (middleware.name, middleware.seen) == ("Audited", ["names"])


def test_the_model_is_told_that_a_reply_in_mid_chain_was_not_shown(run):
    steps = chain(says("a", return_direct_reply="Done."), says("b"))
    agent, model = build(steps, options={"trigger": "argument", "chain": True})
    run(agent)
    assert model.requests[-1].messages[-1].text.endswith("was not shown to the user.]")


@pytest.mark.parametrize("trigger", ["tool", None])
@pytest.mark.parametrize("name", ["return_direct", "return_direct_reply"])
def test_under_other_triggers_a_tool_gets_its_own_argument_of_that_name(run, trigger, name):
    step, tools = call("names", x="1", **{name: True}), [dict_schema_tool()]
    state = run(build(step, tools=tools, options={"trigger": trigger})[0])
    assert state["messages"][2].content == f"x {name}"
