import asyncio
import copy
import itertools

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import SIGNAL, call_ids, echo, reply, says


def test_it_plays_each_kind_of_step_and_records_the_requests(run):
    model = ScriptedChatModel(
        [says("a"), ["Two more.", says("b"), says("c")], lambda messages: messages[-1].text.upper()]
    )
    messages = run(create_agent(model, [echo]))["messages"]
    assert [m.text for m in messages] == ["Go", "", "a", "Two more.", "b", "c", "C"]
    assert [len(request.messages) for request in model.requests] == [1, 3, 6]
    assert model.requests[0].tool_names == ["echo"]
    assert model.requests[0].tools[0]["function"]["description"] == "Give the output back."


def test_each_play_of_a_call_gets_a_new_id_unless_it_has_one():
    model = ScriptedChatModel(itertools.repeat([call("f", name="x"), call("g") | {"id": "mine"}]))
    first, second = model.invoke("1"), model.invoke("2")
    assert first.tool_calls[0]["args"] == {"name": "x"}
    assert call_ids(first)[0] != call_ids(second)[0]
    assert call_ids(first)[1] == "mine"


def test_a_script_that_runs_out_says_so(run):
    with pytest.raises(AssertionError, match=r"script ran out.*request 2.*tool: 'a'"):
        run(create_agent(ScriptedChatModel([says("a")]), [echo]))


def test_a_wrong_script_or_step_says_what_is_accepted():
    with pytest.raises(ValueError, match="list of steps"):
        ScriptedChatModel("Hello")
    with pytest.raises(TypeError, match=r"A step must be.*got 42"):
        ScriptedChatModel([42]).invoke("Go")


@pytest.mark.parametrize("step", ["  Hello,  big\nworld \n", "", ["Wait.", says("é"), call("f")]])
def test_streaming_adds_up_to_the_same_message(step):
    model = ScriptedChatModel(itertools.repeat(step))

    async def astream():
        return [chunk async for chunk in model.astream("Go")]

    whole = model.invoke("Go")
    for first, *rest in (list(model.stream("Go")), asyncio.run(astream())):
        total = sum(rest, first)
        assert (total.content, total.usage_metadata) == (whole.content, whole.usage_metadata)
        assert [c["args"] for c in total.tool_calls] == [c["args"] for c in whole.tool_calls]
        assert len(rest) >= len(whole.content.split())


def test_usage_is_a_labelled_estimate_that_counts_the_tools_offered():
    model = ScriptedChatModel(["12345678"] * 2)
    plain, with_tool = model.invoke("1234"), model.bind_tools([echo]).invoke("1234")
    assert plain.usage_metadata == {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    assert plain.response_metadata["usage_is_estimate"] is True
    assert with_tool.usage_metadata["input_tokens"] > 20


def test_a_message_keeps_its_own_usage_and_is_not_changed():
    usage = {"input_tokens": 7, "output_tokens": 1, "total_tokens": 8}
    step = AIMessage("Hi", usage_metadata=usage)
    played = ScriptedChatModel([step]).invoke("Go")
    assert played.usage_metadata == usage
    assert "usage_is_estimate" not in played.response_metadata
    assert step == AIMessage("Hi", usage_metadata=usage)


def test_a_providers_own_tools_are_recorded_as_they_are():
    model = ScriptedChatModel(["Hi"])
    model.bind_tools([{"google_search": {}}, {"type": "web_search"}]).invoke("Go")
    assert model.requests[0].tool_names == ["google_search", "web_search"]


def test_structured_output_is_a_call_to_the_schema():
    class City(BaseModel):
        name: str

    model = ScriptedChatModel([call("City", name="Lyon")])
    assert model.with_structured_output(City).invoke("Where?") == City(name="Lyon")


def test_a_global_cache_does_not_answer_in_the_scripts_place():
    set_llm_cache(InMemoryCache())
    try:
        model = ScriptedChatModel(["one", "two"])
        assert [model.invoke("Go").text for _ in range(2)] == ["one", "two"]
    finally:
        set_llm_cache(None)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ([says("Sold out."), reply("Done.")], "Direct return declined: a call failed ('echo')."),
        ([says("OK"), reply("Ref {{1.id}}")], "does not resolve ({{1.id}})."),
        (chain(says("Sold out."), says("b")), "Chain stopped: a call failed ('echo')."),
        (chain(call("ecko")), "Chain stopped: the chain is not valid (Step 1 names 'ecko'"),
    ],
)
def test_a_script_that_runs_out_says_why_the_model_was_called(run, step, reason):
    middleware = [DirectReturnMiddleware(chain=True)]
    with pytest.raises(AssertionError, match="script ran out") as error:
        run(create_agent(ScriptedChatModel([step]), [echo], middleware=middleware))
    assert reason in str(error.value)


def test_a_script_that_runs_out_says_why_no_follow_up_was_made(run):
    middleware = [DirectReturnMiddleware(follow={"echo": lambda made, result: 1 / 0})]
    with pytest.raises(AssertionError, match=r"Follow-ups declined: .* raised"):
        run(create_agent(ScriptedChatModel([says("a")]), [echo], middleware=middleware))


def test_a_deep_copy_goes_on_from_the_same_step_by_itself():
    model = ScriptedChatModel((text for text in "abc"), tags=["mine"])
    model.invoke("Go")
    twin = copy.deepcopy(model)
    assert [each.invoke("Go").text for each in (twin, twin, model)] == ["b", "c", "b"]
    assert (len(twin.requests), len(model.requests)) == (3, 2)
    assert twin.tags == model.tags
    assert twin.tags is not model.tags


@pytest.mark.parametrize("method", ["json_schema", "json_mode"])
def test_structured_output_by_a_json_method_parses_scripted_text(method):
    class City(BaseModel):
        name: str

    def parsed(schema, text='{"name": "Lyon"}', **options):
        model = ScriptedChatModel([text])
        return model.with_structured_output(schema, method=method, **options).invoke("Where?")

    assert parsed(City) == City(name="Lyon")
    assert parsed(City.model_json_schema()) == {"name": "Lyon"}
    assert parsed(City, include_raw=True)["parsed"] == City(name="Lyon")
    assert parsed(City, "{}", include_raw=True)["parsing_error"]


def test_two_calls_stream_one_after_the_other():
    chunks = ScriptedChatModel([[says("a"), says("b")]]).stream("Go")
    indexes = [[part["index"] for part in chunk.tool_call_chunks] for chunk in chunks]
    assert indexes == [[0], [0], [1], [1], []]


def checking(*script, **options):
    model = ScriptedChatModel(script, **options)
    return create_agent(model, [echo], middleware=[DirectReturnMiddleware()]), model


def is_said(run, output, ending=None, **options):
    agent, _ = checking([says(output), ending or reply("Done.")], "No.", **options)
    return is_direct_return(run(agent)["messages"][-1])


def test_a_check_uses_no_step_and_is_listed_apart_from_the_requests(run):
    agent, model = checking([says("Booked."), reply("Done.")], "Next.", verdicts={"echo": "done"})
    assert [run(agent)["messages"][-1].text for _ in range(2)] == ["Done.", "Next."]
    [check] = model.checks
    assert (len(model.requests), check.tool_names) == (2, [])
    assert "Booked." in check.messages[-1].text


@pytest.mark.parametrize(
    ("verdicts", "said"),
    [
        ({"echo": "done"}, True),
        ({"*": "done"}, True),
        ({"*": "done", "echo": "no"}, False),
        ({"echo": "lookup"}, False),
        ({"echo": {"verdict": "done", "incidental": ["id"]}}, True),
        ({"echo": {"verdict": "done"}}, True),
        ({"other": "done"}, False),
        (lambda made, text: "done" if made["args"]["output"] == text else "no", True),
        (lambda made, text: None, False),
    ],
)
def test_verdicts_are_a_dict_by_tool_or_a_function(run, verdicts, said):
    assert is_said(run, "Booked.", verdicts=verdicts) == said


def test_a_tool_with_no_verdict_is_judged_as_if_there_were_no_checker(run):
    assert is_said(run, None)
    assert is_said(run, {"city": "Oban"}, SIGNAL)
    assert not is_said(run, "Booked.")


def test_and_so_a_silent_result_vouches_for_no_later_one(run):
    agent, _ = checking(*([says(o), reply("Done.")] for o in (None, "Booked.")), "No.")
    assert [run(agent)["messages"][-1].text for _ in range(2)] == ["Done.", "No."]


@pytest.mark.parametrize("verdict", ["done", "lookup", "no"])
def test_all_but_no_means_that_a_record_is_fit(run, verdict):
    assert is_said(run, {"city": "Oban"}, SIGNAL, verdicts={"echo": verdict}) == (verdict != "no")


def test_a_verdicts_function_never_sees_the_checkers_own_test(run):
    seen = []
    assert is_said(run, "Booked.", verdicts=lambda made, text: seen.append(text) or "done")
    assert seen == ["Booked."]


def test_a_script_that_runs_out_for_want_of_a_verdict_names_verdicts(run):
    with pytest.raises(AssertionError, match=r"script ran out.*verdicts=\{'echo': 'done'\}"):
        run(checking([says("Booked."), reply("Done.")])[0])


@pytest.mark.parametrize(
    "verdicts",
    [
        "done",
        ["echo"],
        {"echo": True},
        {"echo": "yes"},
        {"echo": {"incidental": []}},
        {"echo": {"verdict": "done", "incidental": "id"}},
    ],
)
def test_a_wrong_verdict_fails_in_the_constructor(verdicts):
    with pytest.raises(ValueError, match=r"verdict.* must be"):
        ScriptedChatModel([], verdicts=verdicts)
