import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HostExecutionPolicy,
    LLMToolEmulator,
    LLMToolSelectorMiddleware,
    PIIMiddleware,
    ShellToolMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolRetryMiddleware,
    ToolSearchMiddleware,
    after_model,
    before_model,
)
from langchain_core.messages import RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call
from tests.support.agents import (
    CHAT_UIS,
    SIGNAL,
    THREAD,
    build,
    direct_answer,
    echo,
    final,
    reply,
    says,
    went_to_model,
    why_declined,
)

EITHER_SIDE = pytest.mark.parametrize("side", ["before", "after"])


@tool
def contact():
    """Give an address."""
    return "Write to eric@example.org"


@EITHER_SIDE
def test_before_and_after_model_hooks_run_as_for_the_model(run, side):
    seen = []

    @before_model
    def going_in(state, runtime):
        seen.append(state["messages"][-1].type)

    @after_model
    def coming_out(state, runtime):
        seen.append(state["messages"][-1].content)

    assert (
        direct_answer(run(build([says("a"), SIGNAL], **{side: [going_in, coming_out]})[0])) == "a"
    )
    assert seen == ["human", "", "tool", "a"]


@EITHER_SIDE
@pytest.mark.parametrize("where", ["apply_to_tool_results", "apply_to_output"])
def test_pii_is_redacted_from_the_answer(run, side, where):
    pii = PIIMiddleware("email", **{where: True})
    agent, _ = build([call("contact"), SIGNAL], tools=[contact], **{side: [pii]})
    assert direct_answer(run(agent)) == "Write to [REDACTED_EMAIL]"


@pytest.mark.filterwarnings("ignore:.*v3")
@pytest.mark.parametrize(
    ("ui", "where"),
    [(ui, "apply_to_tool_results") for ui in CHAT_UIS]
    # Output redaction does not reach astream_events, for the model's tokens either.
    + [(ui, "apply_to_output") for ui in CHAT_UIS if ui != "astream_events_v2"],
)
def test_pii_is_redacted_from_the_stream(ui, where):
    pii = PIIMiddleware("email", **{where: True})
    agent, _ = build([call("contact"), SIGNAL], tools=[contact], before=[pii])
    assert CHAT_UIS[ui](agent, {"messages": "Go"}) == ["Write to [REDACTED_EMAIL]"]


@pytest.mark.parametrize("signals_again", [[], [SIGNAL]])
def test_a_round_is_not_returned_again_after_a_guardrail_removes_the_answer(
    run, declines, signals_again
):
    @after_model(can_jump_to=["model"])
    def guardrail(state, runtime):
        if is_direct_return(last := state["messages"][-1]):
            return {"messages": [RemoveMessage(last.id)], "jump_to": "model"}
        return None

    agent, _ = build([says("a"), SIGNAL], *signals_again, before=[guardrail])
    assert went_to_model(run(agent, "Go", {"recursion_limit": 20}))
    assert "already returned" in declines()[-1]


def test_a_guardrail_that_tries_again_within_the_step_gets_the_model(run):
    class TriesAgain(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            response = handler(request)
            return handler(request) if response.result[0].text == "a" else response

        async def awrap_model_call(self, request, handler):
            response = await handler(request)
            return await handler(request) if response.result[0].text == "a" else response

    assert went_to_model(run(build([says("a"), SIGNAL], before=[TriesAgain()])[0]))


def test_the_todo_list_is_updated_and_stays_out_of_the_answer(run):
    todos = [{"content": "Show it", "status": "completed"}]
    step = [call("write_todos", todos=todos), says("a"), SIGNAL]
    state = run(build(step, tools=[echo], before=[TodoListMiddleware()])[0])
    assert (direct_answer(state), state["todos"]) == ("a", todos)


def test_the_signal_is_put_back_after_the_tool_selector_drops_it(run):
    choice = call("ToolSelectionResponse", tools=["echo"])
    selector = LLMToolSelectorMiddleware(model=ScriptedChatModel([choice] * 2))
    agent, model = build([says("a"), SIGNAL], tools=[echo, final], before=[selector])
    assert direct_answer(run(agent)) == "a"
    assert model.requests[0].tool_names == ["return_direct", "echo"]


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize(
    ("trigger", "step"),
    [("tool", [says("a"), SIGNAL]), ("argument", [says("a", return_direct=True)])],
)
def test_a_tool_found_by_tool_search_can_end_the_turn(run, trigger, step):
    find = call("tool_search", query="echo output")
    search = ToolSearchMiddleware(searchable_tools=["echo"], loading="bind")
    agent, _ = build(find, [*step, find], before=[search], options={"trigger": trigger})
    assert direct_answer(run(agent)) == "a"


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_call_that_tool_search_dispatches_can_end_the_turn(run):
    search = ToolSearchMiddleware(searchable_tools=["echo"], loading="dispatch")
    dispatched = call("call_tool", name="echo", arguments={"output": "a"})
    assert (
        direct_answer(run(build([dispatched, reply("Got {{1}}")], before=[search])[0])) == "Got a"
    )


def test_a_signal_that_is_always_included_takes_no_slot_from_the_selector(run):
    chooser = ScriptedChatModel([call("ToolSelectionResponse", tools=["echo"])])
    selector = LLMToolSelectorMiddleware(
        model=chooser, max_tools=1, always_include=["return_direct"]
    )
    agent, model = build(tools=[echo, final], before=[selector])
    run(agent)
    assert "return_direct" not in repr(chooser.requests)
    assert model.requests[0].tool_names == ["echo", "return_direct"]


def test_a_summary_just_before_the_return_leaves_the_answer_whole(run):
    summariser = ScriptedChatModel(["They said hello."])
    summary = SummarizationMiddleware(summariser, trigger=("messages", 5), keep=("messages", 1))
    agent, _ = build("Hi", [says("a"), SIGNAL], before=[summary], checkpointer=InMemorySaver())
    run(agent, "Hello", THREAD)
    state = run(agent, "Show it", THREAD)
    assert direct_answer(state) == "a"
    assert "They said hello." in state["messages"][0].content


def test_a_silent_shell_command_has_no_output_to_show_but_can_be_confirmed(run, tmp_path):
    silent, shell = call("shell", command="true"), [ShellToolMiddleware(tmp_path)]
    assert went_to_model(run(build([silent, SIGNAL], before=shell)[0]))
    assert direct_answer(run(build([silent, reply("Done.")], before=shell)[0])) == "Done."


@pytest.mark.parametrize(("emulated", "model_calls"), [(None, 2), (["echo"], 1)])
def test_an_emulator_of_all_tools_emulates_the_signal_too(run, emulated, model_calls):
    emulator = ScriptedChatModel(["Made up."] * 2)
    before = [LLMToolEmulator(tools=emulated, model=emulator)]
    assert direct_answer(run(build([says("Real."), SIGNAL], before=before)[0])) == "Made up."
    assert len(emulator.requests) == model_calls


def test_a_tool_with_the_static_flag_ends_the_run_before_a_reply_is_said(run):
    static = echo.model_copy(update={"return_direct": True})
    step = says("Raw.", return_direct_reply="Done.")
    last = run(build(step, tools=[static], options={"trigger": "argument"})[0])["messages"][-1]
    assert (last.type, last.content) == ("tool", "Raw.")


def test_an_output_that_the_shell_cut_short_is_not_shown(run, tmp_path):
    policy = HostExecutionPolicy(max_output_lines=2)
    shell = ShellToolMiddleware(tmp_path, execution_policy=policy)
    agent, _ = build([call("shell", command="seq 9"), SIGNAL], before=[shell])
    assert why_declined(run(agent)) == "stand_in"


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_tools_stop_iteration_reaches_a_retry_as_it_is(side):
    stock = iter([[], ["In stock."]])

    @tool
    def first_match():
        """Find an item."""
        return next(iter(next(stock)))

    retry = ToolRetryMiddleware(retry_on=(StopIteration,), initial_delay=0)
    agent, _ = build([call("first_match"), SIGNAL], tools=[first_match], **{side: [retry]})
    assert direct_answer(agent.invoke({"messages": "Go"})) == "In stock."


@pytest.mark.parametrize(("own", "added"), [([], 0), ([echo], 1)])
def test_the_signal_is_not_offered_beside_geminis_search_alone(run, own, added):
    agent, model = build(tools=[{"google_search": {}}, *own])
    run(agent)
    assert len(model.requests[0].tools) == 1 + len(own) + added


def test_a_round_in_which_nobody_asks_is_the_same_in_every_thread_as_an_llm_cache_needs(run):
    made = {**says("a"), "id": "call_0"}
    agent, model = build(made, "Hello.", made, checkpointer=InMemorySaver())
    for thread in "12":
        run(agent, "Go", {"configurable": {"thread_id": thread}})
    one, other = (model.requests[n].messages[-1] for n in (1, 3))
    assert one.response_metadata == other.response_metadata
