"""A bad chain runs nothing, and the model is told what to mend."""

import json

import pytest
from langchain.agents.middleware import wrap_model_call

from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    chained,
    direct_answer,
    echo,
    final,
    giving,
    reply,
    says,
    steps_made,
    told,
    why_declined,
)

FIRST = {"tool": "echo", "args": '{"output": "a"}'}


def then(step):
    return call("run_steps", steps=[FIRST, step])


BAD = {
    "no steps": (call("run_steps"), "list of one or more"),
    "empty": (chain(), "list of one or more"),
    "too long": (chain(*[says("a")] * 26), "26 steps, and 25 is the most"),
    "another argument": (call("run_steps", steps=[FIRST], reply="Hi"), "not 'reply'"),
    "not a step": (then("echo"), "Step 2 must be"),
    "another key": (then({"tool": "echo", "when": "{}"}), "not 'when'"),
    "two names": (then({"tool": "echo", "name": "final"}), "Step 2 must be"),
    "trailing comma": (then({"tool": "echo", "args": '{"output": "{{1}}",}'}), "no trailing comma"),
    "single quotes": (then({"tool": "echo", "args": "{'output': '{{1}}'}"}), "not single quotes"),
    "huge integer": (then({"tool": "echo", "args": f'{{"output": {10**20}}}'}), "too large"),
    "not JSON": (then({"tool": "echo", "args": '{"output": {{1}}}'}), "goes in quotes"),
    "not a number": (then({"tool": "echo", "args": '{"output": NaN}'}), "not valid JSON"),
    "infinite": (then({"tool": "echo", "args": '{"output": 1e999}'}), "not valid JSON"),
    "half a character": (then({"tool": "echo", "args": '{"a": "\\ud83d"}'}), "not valid JSON"),
    "not an object": (then({"tool": "echo", "args": "[1]"}), "must be a JSON object"),
    "deep": (then({"tool": "echo", "args": '{"a":' * 99 + "1" + "}" * 99}), "too deeply"),
    "unknown tool": (chain(says("a"), call("nope")), "Step 2 names 'nope'"),
    "forward": (chain(says("{{2}}"), says("a")), "Step 1 refers to step 2"),
    "itself": (chain(says("a"), says(["x {{2.id}}"])), "Step 2 refers to step 2"),
    "zero": (chain(says("a"), says("{{0}}")), "counting from 1"),
    "forward in the reply": (chain(says("a"), reply("{{3}}")), "Step 2 refers to step 3"),
    "subscript": (chain(says("a"), says("{{1.items[0]}}")), "{{1.items.0.id}}"),
    "step by name": (chain(says("a"), says("{{step1}}")), "write a reference as {{1}}"),
    "single braces": (chain(says("a"), says("{1.id}")), "write a reference as {{1}}"),
    "nested": (chain(says("a"), chain(says("b"))), "Step 2 is a chain"),
    "early return": (chain(says("a"), SIGNAL, says("b")), "may only come last"),
    "only a return": (chain(reply("Hi")), "needs a step before"),
    "static flag": (chain(call("act"), says("a")), "ends the turn. Put it last"),
    "two chains": ([chain(says("a")), chain(says("b"))], "Call run_steps once"),
}


@pytest.mark.parametrize(("step", "advice"), BAD.values(), ids=BAD)
def test_a_bad_chain_runs_nothing(run, step, advice):
    agent, model = chained(step, tools=[echo, giving("a", return_direct=True)])
    state = run(agent)
    assert (steps_made(state), why_declined(state)) == ([], "bad_chain")
    assert told(model).startswith("Error: no step ran.")
    assert advice in told(model)


def test_the_model_can_mend_it(run):
    assert direct_answer(run(chained(chain(call("ecko")), chain(says("a"), SIGNAL))[0])) == "a"


def test_a_tool_that_was_not_offered_in_that_request_does_not_run():
    @wrap_model_call
    def only_echo_at_first(request, handler):
        return handler(request.override(tools=[echo]) if len(request.messages) == 1 else request)

    step = chain(says("a"), call("final", text="b"))
    agent, model = chained(step, tools=[echo, final], before=[only_echo_at_first])
    assert steps_made(agent.invoke({"messages": "Go"})) == []
    assert model.requests[0].tool_names == ["return_direct", "run_steps", "echo"]


@pytest.mark.parametrize(
    "steps",
    [
        [{"tool": "echo", "args": {"output": "a\nb"}}, {"tool": "return_direct"}],
        [{"tool": "echo", "args": '{"output": "a\nb"}'}, {"tool": "return_direct", "args": ""}],
        '[{"tool": "echo", "args": {"output": "a\\nb"}}, {"tool": "return_direct", "args": null}]',
        [{"name": "functions.echo", "parameters": {"output": "a\nb"}}, {"name": "return_direct"}],
        [
            {"tool": "default_api.echo", "arguments": json.dumps(json.dumps({"output": "a\nb"}))},
            {"tool": "functions.return_direct"},
        ],
    ],
)
def test_the_other_ways_in_which_models_write_steps_are_accepted(run, steps):
    assert direct_answer(run(chained(call("run_steps", steps=steps))[0])) == "a\nb"


def test_the_longest_chain_runs():
    state = chained(chain(*[says("a")] * 24, reply("Done.")))[0].invoke({"messages": "Go"})
    assert (direct_answer(state), len(steps_made(state))) == ("Done.", 24)
