"""What holds for every chain."""

import itertools
import json
import re

from hypothesis import event, example, given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel, call, chain
from tests.support.agents import (
    SIGNAL,
    THREAD,
    assert_paired_and_growing,
    broken,
    chained,
    doubting,
    giving,
    reply,
    steps_made,
    told,
    why_declined,
)

OUTPUTS = {
    "word": "K7",
    "number": "42",
    "record": '{"id": "A1", "name": "two words"}',
    "template": "{{1}}",
    "long": "A line of the report.\n" * 30,
    "pending": '{"status": "pending"}',
    "secret": "hunter2",
}
DOUBTFUL = {"pending", "broken"}


@tool
def take(text: str) -> str:
    """Take a text."""
    return "OK"


@wrap_model_call
def hides_secret(request, handler):
    return handler(request.override(tools=[t for t in request.tools if t.name != "secret"]))


TOOLS = [take, broken, *(giving(output, name) for name, output in OUTPUTS.items())]
TEXTS = st.sampled_from(["a", "{{1}}", "{{1.id}}", "{{2}}", "<{{1}}>", "<{{1.name}}>", "<{{2}}>"])
SOURCES = st.sampled_from([*[*OUTPUTS][:5] * 4, "pending", "broken", "secret"]).map(call)
STEPS = SOURCES | TEXTS.map(lambda text: call("take", text=text))
ENDINGS = st.sampled_from([[], [SIGNAL], [reply("Done.")], [reply("{{1}}")]])
CHAINS = st.builds(lambda a, b, c: [a, *b, *c], SOURCES, st.lists(STEPS, max_size=4), ENDINGS)


def play(*chains, **options):
    """Give the state after a turn for each chain and one more, and the model."""
    waiting = list(chains)

    def respond(messages):
        return chain(*waiting.pop(0)) if waiting and messages[-1].type == "human" else "Fine."

    model = ScriptedChatModel(itertools.repeat(respond), verdicts=doubting("pending"))
    middleware = [hides_secret, DirectReturnMiddleware(chain=True, **options)]
    agent = create_agent(model, TOOLS, middleware=middleware, checkpointer=InMemorySaver())
    for _ in range(len(chains) + 1):
        state = agent.invoke({"messages": "Go"}, THREAD)
    return state, model


@given(CHAINS)
def test_steps_run_in_order_until_one_is_in_doubt_and_only_if_all_were_offered(steps):
    written = [step["name"] for step in steps if step["name"] != "return_direct"]
    made = [name for name, _ in steps_made(play(steps)[0])]
    event(f"steps made: {len(made)}")
    assert made == written[: len(made)]
    assert DOUBTFUL.isdisjoint(made[:-1])
    if "secret" in written:
        assert made == []
    elif "take" not in written and DOUBTFUL.isdisjoint(written):
        assert made == written


REFERENCES = {
    ("word", "{{1}}"): "K7",
    ("number", "{{1}}"): "42",
    ("template", "{{1}}"): OUTPUTS["template"],
    ("long", "{{1}}"): OUTPUTS["long"],
    ("record", "{{1.id}}"): "A1",
    ("record", "{{1.name}}"): "two words",
}


@given(st.sampled_from(list(REFERENCES)), st.sampled_from(["%s", "<%s>", "%s, %s"]), ENDINGS)
@example(("template", "{{1}}"), "%s", [])
@example(("record", "{{1.id}}"), "%s, %s", [])
@example(("record", "{{1.name}}"), "<%s>", [])
def test_an_output_is_passed_on_once_and_joins_a_string_only_if_it_is_plain(source, form, ending):
    (name, reference), value = source, REFERENCES[source]
    steps = [call(name), call("take", text=form.replace("%s", reference)), *ending]
    taken = [arguments["text"] for _, arguments in steps_made(play(steps)[0])[1:]]
    assert taken == ([form.replace("%s", value)] if form == "%s" or value.isalnum() else [])


@given(
    st.lists(CHAINS, min_size=1, max_size=2),
    st.sampled_from(["once", "keep", "omit"]),
    st.booleans(),
)
def test_every_call_has_one_result_and_each_request_extends_the_last(chains, history, shadow):
    state, model = play(*chains, history=history, shadow=shadow)
    assert_paired_and_growing(state, model, "direct_return_step")


WORDS = st.sampled_from(["tool", "args", "take", "run_steps", "return_direct", "{{1}}", "{{9.a}}"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5) | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(WORDS, inner, max_size=2)
        | st.fixed_dictionaries({"tool": WORDS, "args": inner})
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@given(JUNK | st.lists(JUNK, max_size=3))
@example([{"tool": "take", "args": {"text": "a"}}])
def test_any_steps_either_start_to_run_or_the_model_is_told_what_to_mend(steps):
    agent, model = chained(call("run_steps", steps=steps), tools=TOOLS)
    state = agent.invoke({"messages": "Go"})
    if steps_made(state):
        assert told(model).startswith("Step 1, take")
    else:
        assert why_declined(state) == "bad_chain"
        assert re.fullmatch(r"(?s)Error: no step ran\. .+ Mend the chain .+", told(model))
