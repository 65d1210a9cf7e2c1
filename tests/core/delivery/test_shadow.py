import pytest

from ddr_middleware.testing import call
from tests.support.agents import (
    CHAT_UIS,
    MODEL_ANSWER,
    SIGNAL,
    build,
    call_ids,
    reply,
    says,
    went_to_model,
)

SHADOW = {"shadow": True}


def marks(state):
    found = (m.response_metadata.get("direct_return_shadow") for m in state["messages"])
    return {index: mark for index, mark in enumerate(found) if mark}


@pytest.mark.parametrize("history", ["once", "omit"])
def test_the_model_gets_the_results_and_its_message_is_marked(run, history):
    agent, model = build([says("a"), SIGNAL], options=SHADOW | {"history": history})
    state = run(agent)
    assert went_to_model(state)
    assert marks(state) == {
        4: {"trigger": "tool", "tool_call_ids": call_ids(state["messages"][1])[:1]}
    }
    assert state["messages"][4].usage_metadata["output_tokens"] > 0
    assert "return_direct" in model.requests[0].tool_names
    assert model.requests[1].messages == state["messages"][:4]


@pytest.mark.parametrize("step", [says("a"), [call("broken"), reply("Done.")]])
def test_nothing_is_marked_where_no_return_would_happen(run, step):
    assert marks(run(build(step, options=SHADOW)[0])) == {}


def test_a_round_is_marked_once_even_if_the_model_signals_again(run):
    state = run(build([says("a"), SIGNAL], SIGNAL, options=SHADOW)[0])
    assert went_to_model(state)
    assert list(marks(state)) == [4]


@pytest.mark.filterwarnings("ignore:.*v3")
@pytest.mark.parametrize("ui", CHAT_UIS)
def test_only_the_models_answer_is_streamed(ui):
    agent, _ = build([says("a"), SIGNAL], options=SHADOW)
    assert "".join(CHAT_UIS[ui](agent, {"messages": "Go"})) == MODEL_ANSWER
