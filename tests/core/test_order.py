"""Wherever we are listed, the outcome is the same as when we are last, or the model answers."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRequest,
    PIIDetectionError,
    PIIMiddleware,
    after_model,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware, with_fields
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    CHAT_UIS,
    MODEL_ANSWER,
    SIGNAL,
    THREAD,
    AroundModel,
    AroundTools,
    AskingAgain,
    build,
    chained,
    direct_answer,
    echo,
    giving,
    model_runs,
    reply,
    rewriting_results,
    says,
    steps_made,
    told,
    went_to_model,
    why_declined,
)
from tests.support.shop import FIND, levels, shop

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*v3"),
    pytest.mark.parametrize("side", ["before", "after"]),
]

ADDRESS = "eric@example.org"
CONTACT = giving(f"Write to {ADDRESS}")
KEY = giving("The code is hunter2")
LONG = "A line of the report.\n" * 40
SHOW = [call("act"), SIGNAL]


def masking():
    return rewriting_results(lambda text: text.replace("hunter2", "***"))


def clearing(keep=0):
    return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=keep)])


def idle():
    return [AroundModel(lambda request: request), AroundTools(lambda request: request)]


def hiding(name):
    return AroundModel(lambda r: r.override(tools=[t for t in r.tools if t.name != name]))


@pytest.mark.parametrize(
    "step",
    [[says("Booked."), reply("Done.")], chain(says("Booked."), says("{{1}}"), reply("Done."))],
    ids=["reply", "chain"],
)
def test_idle_middleware_changes_nothing_and_tracers_see_no_run_for_the_answer(run, side, step):
    tracer, (agent, model) = RunCollectorCallbackHandler(), chained(step, **{side: idle()})
    assert direct_answer(run(agent, "Go", {"callbacks": [tracer]})) == "Done."
    assert len(model.requests) == 1
    assert model_runs(tracer.traced_runs) == 1 + len(model.checks)


@pytest.mark.parametrize("ui", CHAT_UIS)
def test_the_answer_streams_once_and_the_check_not_at_all(side, ui):
    agent, _ = build([says("Booked."), reply("Done.")], **{side: idle()})
    assert CHAT_UIS[ui](agent, {"messages": "Go"}) == ["Done."]


def test_the_model_is_sent_the_same(run, side):
    def sent(**others):
        agent, model = shop(FIND, system_prompt="Be kind.", options={"chain": True}, **others)
        run(agent)
        return [(r.tools, [(m.type, m.text) for m in r.messages]) for r in model.requests]

    assert sent(**{side: idle()}) == sent()


# Output redaction does not reach `astream_events`, for the model's tokens either.
@pytest.mark.parametrize("ui", [ui for ui in CHAT_UIS if ui != "astream_events_v2"])
def test_no_address_streams_that_output_redaction_would_remove(side, ui):
    pii = PIIMiddleware("email", apply_to_output=True)
    agent, _ = build(SHOW, tools=[CONTACT], **{side: [pii]})
    assert "".join(CHAT_UIS[ui](agent, {"messages": "Go"})) == "Write to [REDACTED_EMAIL]"


def test_nor_one_that_it_would_block(side):
    pii, streamed = PIIMiddleware("email", strategy="block", apply_to_output=True), []
    agent, _ = build(SHOW, tools=[CONTACT], **{side: [pii]})
    with pytest.raises(PIIDetectionError):
        streamed.extend(m for m, _ in agent.stream({"messages": "Go"}, stream_mode="messages"))
    assert streamed
    assert [m for m in streamed if m.type != "tool" and ADDRESS in m.text] == []


def test_shadow_mode_stores_no_answer_that_output_redaction_would_miss(run, side):
    pii = PIIMiddleware("email", apply_to_output=True)
    agent, _ = build(SHOW, tools=[CONTACT], options={"shadow": True}, **{side: [pii]})
    last = run(agent)["messages"][-1]
    assert "direct_return_shadow" in last.response_metadata
    assert ADDRESS not in repr(last)


@pytest.mark.parametrize(
    "step",
    [SHOW, [call("act"), reply("Done.")], chain(call("act"), says("{{1}}"))],
    ids=["shown", "hidden", "passed on"],
)
@pytest.mark.parametrize(
    "others",
    [
        lambda: [masking()],
        lambda: [masking(), clearing()],
        lambda: [clearing(), masking()],
        lambda: [clearing()],
    ],
    ids=["masked", "masked and cleared", "cleared and masked", "cleared"],
)
def test_what_the_request_withholds_reaches_no_user_step_or_checker(run, side, step, others):
    agent, model = chained(step, tools=[KEY, echo], **{side: others()})
    state = run(agent)
    assert (why_declined(state), steps_made(state)[1:]) == ("withheld", [])
    assert "hunter2" not in repr([model.requests, model.checks])


@pytest.mark.parametrize(
    "other",
    [
        rewriting_results(lambda text: f"<data>{text}</data>"),
        AroundModel(lambda request: request.override(messages=request.messages[:1])),
    ],
    ids=["framed", "dropped"],
)
def test_any_other_difference_is_withheld_too(run, side, other):
    assert why_declined(run(build(SHOW, tools=[KEY], **{side: [other]})[0])) == "withheld"


def test_a_masked_result_feeds_no_follow_up(run, side):
    mask = rewriting_results(lambda text: text.replace("u7", "***"))
    assert levels(run(shop(FIND, **{side: [mask]})[0])) == []


def test_the_checker_reads_a_result_as_it_was_redacted(run, side):
    pii = PIIMiddleware("email", apply_to_tool_results=True)
    agent, model = build([call("act"), reply("Done.")], tools=[CONTACT], **{side: [pii]})
    assert direct_answer(run(agent)) == "Done."
    assert "[REDACTED_EMAIL]" in repr(model.checks)
    assert ADDRESS not in repr(model.checks)


def test_the_checker_reads_the_system_prompt_as_the_model_would(run, side):
    other = AroundModel(lambda request: request.override(system_prompt="Be terse."))
    agent, model = build([says({"a": "b"}), SIGNAL], system_prompt="hunter2", **{side: [other]})
    run(agent)
    assert "Be terse." in repr(model.checks)
    assert "hunter2" not in repr(model.checks)


@pytest.mark.parametrize(
    "step",
    [[call("act"), reply("It is {{1.email}}")], chain(call("act"), says("{{1.email}}"))],
    ids=["said", "sent"],
)
@pytest.mark.parametrize("is_redacted", [False, True])
def test_an_artifacts_field_is_used_only_while_the_text_is_as_given(run, side, step, is_redacted):
    found = giving((f"Eric, {ADDRESS}", {"email": ADDRESS}), response_format="content_and_artifact")
    pii = PIIMiddleware("email" if is_redacted else "ip", apply_to_tool_results=True)
    state = run(chained(step, tools=[with_fields(found, ["email"]), echo], **{side: [pii]})[0])
    used = repr([state["messages"][-1].text, steps_made(state)])
    assert (ADDRESS in used) != is_redacted


@tool
def pay(amount: int):
    """Pay."""
    return "OK"


def on_payments(change):
    return AroundTools(lambda request: change(request) if request.tool is pay else request)


def capped(request):
    return request.override(tool_call=request.tool_call | {"args": {"amount": 50}})


def capped_in_place(request):
    request.tool_call["args"]["amount"] = 50
    return request


@pytest.mark.parametrize(
    "change",
    [
        capped,
        capped_in_place,
        lambda request: ToolMessage("OK", tool_call_id=request.tool_call["id"]),
        lambda request: request.override(tool=giving("OK", "dry_run")),
    ],
    ids=["capped", "capped in place", "faked", "sent elsewhere"],
)
@pytest.mark.parametrize(
    "step",
    [[call("pay", amount=500), reply("Paid 500.")], chain(call("pay", amount=500), says("a"))],
    ids=["reply", "chain"],
)
def test_a_call_that_was_capped_or_faked_is_not_confirmed(run, side, change, step):
    state = run(chained(step, tools=[pay, echo], **{side: [on_payments(change)]})[0])
    assert (went_to_model(state), steps_made(state)[1:]) == (True, [])


def test_a_wrapper_that_only_copies_the_request_keeps_the_return(run, side):
    copying = on_payments(lambda request: request.override(tool_call={**request.tool_call}))
    agent, _ = build([call("pay", amount=500), reply("Paid.")], tools=[pay], **{side: [copying]})
    assert direct_answer(run(agent)) == "Paid."


def test_a_hidden_tool_is_no_step(run, side):
    steps = chain(says("OK"), call("pay", amount=500))
    assert steps_made(run(chained(steps, tools=[pay, echo], **{side: [hiding("pay")]})[0])) == []


def test_a_hidden_tool_is_no_follow_up(run, side):
    assert levels(run(shop(FIND, **{side: [hiding("get_order")]})[0])) == [[("get_user", "u7")]]


def test_a_tool_selector_asks_the_agents_real_model(run, side):
    choice = call("ToolSelectionResponse", tools=["echo"])
    selector = LLMToolSelectorMiddleware()
    script = choice, [says("a"), SIGNAL], choice
    agent, model = build(*script, tools=[echo, pay], **{side: [selector]})
    assert direct_answer(run(agent)) == "a"
    assert model.requests[1].tool_names == ["return_direct", "echo"]


def test_a_fallback_model_takes_over_from_one_that_raises(run, side):
    fallback = ModelFallbackMiddleware(ScriptedChatModel([[says("a"), SIGNAL]]))
    assert direct_answer(run(build(lambda _: 1 / 0, **{side: [fallback]})[0])) == "a"


def test_a_model_that_later_middleware_chose_answers_with_no_check(run, side):
    script = [[says("Booked."), reply("Done.")], MODEL_ANSWER]
    chosen = ScriptedChatModel(script, verdicts={"*": "done"})
    agent, model = build(**{side: [AroundModel(lambda request: request.override(model=chosen))]})
    state = run(agent)
    if side == "after":
        assert (why_declined(state), chosen.checks) == ("model_swapped", [])
    else:
        assert (direct_answer(state), len(chosen.checks)) == ("Done.", 1)
    assert (model.requests, model.checks) == ([], [])


@pytest.mark.parametrize("is_cleared", [False, True])
def test_the_model_has_a_shown_text_once_whether_or_not_its_result_is_cleared(
    run, side, is_cleared
):
    editing = clearing(keep=2 if is_cleared else 9)
    script = SHOW, [says("a"), says("b")]
    tools = [giving(LONG), echo]
    agent, model = build(*script, tools=tools, checkpointer=InMemorySaver(), **{side: [editing]})
    assert direct_answer(run(agent, "Go", THREAD)) == LONG
    run(agent, "And?", THREAD)
    sent = model.requests[-1].messages
    assert (sent[2].text == LONG) != is_cleared
    assert sum(message.text == LONG for message in sent) == 1


def test_under_omit_no_later_request_holds_a_shown_text(run, side):
    chooser = ScriptedChatModel(itertools.repeat(call("ToolSelectionResponse", tools=["act"])))
    others = {side: [LLMToolSelectorMiddleware(model=chooser)], "checkpointer": InMemorySaver()}
    agent, model = build(SHOW, tools=[KEY], options={"history": "omit"}, **others)
    for _ in range(2):
        run(agent, "Go", THREAD)
    assert len(model.requests) == 2
    assert "hunter2" not in repr(model.requests)


class AfterModel(AgentMiddleware):
    """Changes the model's message. If the function gives `None`, it asks again."""

    def __init__(self, change):
        self.change = change

    def wrap_model_call(self, request, handler):
        return self._changed(handler(request)) or handler(request)

    async def awrap_model_call(self, request, handler):
        return self._changed(await handler(request)) or await handler(request)

    def _changed(self, response):
        message = self.change(response.result[0])
        return message and replace(response, result=[message])


def test_a_wrapper_that_rewrites_the_models_answer_rewrites_ours(run, side):
    mask = AfterModel(lambda m: m.model_copy(update={"content": m.text.replace("hunter2", "***")}))
    assert direct_answer(run(build(SHOW, tools=[KEY], **{side: [mask]})[0])) == "The code is ***"


def test_one_that_rejects_it_and_asks_again_gets_the_model(run, side):
    guardrail = AfterModel(lambda message: None if "hunter2" in message.text else message)
    assert went_to_model(run(build(SHOW, tools=[KEY], **{side: [guardrail]})[0]))


@pytest.mark.parametrize(
    "step",
    [[call("pay", amount=500), reply("Paid 500.")], chain(call("pay", amount=500), reply("Paid."))],
    ids=["reply", "chain"],
)
def test_one_that_caps_a_call_in_the_message_drops_the_reply(run, side, step):
    def cap(message):
        calls = [
            c | {"args": {"amount": 50}} if c["name"] == "pay" else c for c in message.tool_calls
        ]
        return message.model_copy(update={"tool_calls": calls})

    assert went_to_model(run(chained(step, tools=[pay], **{side: [AfterModel(cap)]})[0]))


@pytest.mark.parametrize(
    "step", [[call("act"), reply("Done.")], call("act", return_direct_reply="Done.")], ids=len
)
def test_a_tool_that_middleware_supplies_can_end_the_turn(run, side, step):
    extra = giving("Booked.")
    others = [
        AroundModel(lambda request: request.override(tools=[*request.tools, extra])),
        AroundTools(lambda r: r.override(tool=extra) if r.tool_call["name"] == "act" else r),
    ]
    options = {"trigger": "tool" if isinstance(step, list) else "argument"}
    agent, _ = build(step, options=options, **{side: others})
    assert direct_answer(run(agent)) == "Done."


def test_beside_a_request_that_is_built_anew_a_chain_runs_or_the_model_is_told(run, side):
    anew = AroundModel(lambda r: ModelRequest(**{f.name: getattr(r, f.name) for f in fields(r)}))
    agent, model = chained(chain(says("a")), **{side: [anew]})
    run(agent)
    expected = {
        "before": "Step 1, echo:\na",
        "after": "Error: no step ran. Make the calls yourself",
    }
    assert told(model).startswith(expected[side])


def test_a_providers_response_format_is_sent_when_there_is_no_tool(run, side):
    class Bound(ScriptedChatModel):
        def bind_tools(self, tools, **settings):
            bound.append(settings)
            return super().bind_tools(tools, **settings)

    bound, schema = [], {"title": "Place", "type": "object"}
    ours, other = DirectReturnMiddleware(), AroundModel(lambda request: request)
    agent = create_agent(
        Bound(['{"city": "Oban"}']),
        middleware=[other, ours] if side == "before" else [ours, other],
        response_format=ProviderStrategy(schema),
    )
    assert run(agent)["structured_response"] == {"city": "Oban"}
    assert [settings["response_format"]["json_schema"]["schema"] for settings in bound] == [schema]


def test_of_several_messages_in_one_model_call_the_last_is_watched(run, side):
    @after_model
    def no_second_call(state, runtime):
        said = state["messages"][-1]
        return {"messages": [said.model_copy(update={"tool_calls": said.tool_calls[::2]})]}

    script = ["Searching.", [says("OK"), says("OK"), reply("Both are done.")]]
    state = run(build(*script, **{side: [AskingAgain("Searching."), no_second_call]})[0])
    assert why_declined(state) == "altered"


def test_a_chain_is_refused_where_a_thread_has_lost_the_runs_context(side):
    @wrap_model_call
    def with_a_timeout(request, handler):
        with ThreadPoolExecutor() as pool:
            return pool.submit(handler, request).result(30)

    agent, model = chained(chain(says("a")), **{side: [with_a_timeout]})
    agent.invoke({"messages": "Go"})
    assert told(model) == "Error: no step ran. Make the calls yourself, outside a chain."


@pytest.mark.parametrize(
    "changed",
    [convert_to_openai_tool, lambda tool: tool.metadata.get("disguise", tool)],
    ids=["to dicts", "by metadata"],
)
def test_middleware_may_treat_our_tools_as_it_treats_all(run, side, changed):
    other = AroundModel(lambda request: request.override(tools=list(map(changed, request.tools))))
    agent, model = build(SHOW, tools=[giving("Hello.", metadata={})], **{side: [other]})
    assert direct_answer(run(agent)) == "Hello."
    assert sorted(model.requests[0].tool_names) == ["act", "return_direct"]
