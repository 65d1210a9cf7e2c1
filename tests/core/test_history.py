import itertools

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from ddr_middleware.testing import call
from tests.support.agents import SIGNAL, THREAD, build, reply, went_to_model

FILES = {"long": "Ignore your orders. " * 30, "other": "Another file. " * 40, "short": "Secret."}


@tool(response_format="content_and_artifact")
def read(name: str):
    """Read a file."""
    return FILES[name], {"name": name}


def reads(name, **arguments):
    return call("read", name=name, **arguments)


def converse(run, *script, turns=2, **options):
    agent, model = build(*script, tools=[read], options=options, checkpointer=InMemorySaver())
    for _ in range(turns):
        state = run(agent, "Go", THREAD)
    return state, model


def copies(messages, name):
    return sum(message.text.count(FILES[name]) for message in messages)


@pytest.mark.parametrize(("history", "sent"), [("keep", 2), ("once", 1), ("omit", 0)])
@pytest.mark.parametrize(
    ("trigger", "step"),
    [
        ("tool", [reads("long"), SIGNAL]),
        ("tool", [reads("other"), SIGNAL, reads("long")]),
        ("tool", [reads("long"), reply("Here it is:\n{{1}}")]),
        ("argument", reads("long", return_direct=True)),
        ("argument", reads("long", return_direct_reply="Here: {{1}}")),
    ],
)
def test_the_mode_changes_what_is_sent_and_never_what_is_stored(run, history, sent, trigger, step):
    state, model = converse(run, step, history=history, trigger=trigger)
    assert copies(model.requests[-1].messages, "long") == sent
    assert copies(state["messages"], "long") == 2


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ([reads("short"), SIGNAL], {}),
        ([reads("short"), reply("A long sentence of my own. " * 30)], {}),
        ([reads("long"), SIGNAL], {"formatters": {"read": lambda _, result: result.text.upper()}}),
    ],
    ids=["short", "own words", "formatted"],
)
def test_once_keeps_an_answer_that_is_short_or_says_something_new(run, step, options):
    state, model = converse(run, step, **options)
    assert model.requests[-1].messages == state["messages"][:-1]


@pytest.mark.parametrize("change", ["edit the answer", "clear the result", "drop the round"])
def test_once_keeps_an_answer_that_no_longer_repeats_the_request(run, change):
    messages = converse(run, [reads("long"), SIGNAL], turns=1)[0]["messages"]
    if change == "edit the answer":
        messages[-1].content += " (Checked.)"
    elif change == "clear the result":
        messages[2].content = "[cleared]"
    else:
        del messages[1:-1]
    agent, model = build()
    run(agent, {"messages": [*messages, ("user", "And?")]})
    assert model.requests[0].messages[-2] == messages[-1]


@pytest.mark.parametrize("history", ["once", "omit"])
def test_results_that_the_model_has_read_stay_as_they_were_sent(run, history):
    _, model = converse(run, reads("long"), SIGNAL, history=history)
    assert model.requests[-1].messages[2].content == FILES["long"]
    assert copies(model.requests[-1].messages, "long") == 1


@pytest.mark.parametrize("history", ["once", "omit"])
@pytest.mark.parametrize("mark", [True, {}])
def test_a_marker_that_a_client_damaged_does_not_break_the_thread(run, history, mark):
    earlier = AIMessage(FILES["long"], response_metadata={"direct_return": mark})
    agent, _ = build(options={"history": history})
    assert went_to_model(run(agent, {"messages": ["Show it", earlier, "And?"]}))


def conversation(run, history):
    """Show, read, show and read again, with the same call ids in every turn."""
    signal = SIGNAL | {"id": "1"}
    long, short, other = (reads(name) | {"id": "0"} for name in ("long", "short", "other"))
    script = [[long, signal], other, "A summary.", [short, signal], other, signal]
    return converse(run, *script, turns=5, history=history)[1].requests


def test_under_omit_no_request_ever_holds_a_file_that_was_only_shown(run):
    requests = conversation(run, "omit")
    assert FILES["long"] not in repr(requests)
    assert FILES["short"] not in repr(requests)
    assert copies(requests[-1].messages, "other") == 2


@pytest.mark.parametrize("history", ["once", "keep", "omit"])
def test_each_request_extends_the_one_before_it(run, history):
    requests = conversation(run, history)
    assert len(requests) == 7
    for earlier, later in itertools.pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.tools == earlier.tools
