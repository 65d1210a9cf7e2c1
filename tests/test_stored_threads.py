"""Threads that earlier releases stored still open and continue."""

import json

import pytest
from langchain_core.messages import RemoveMessage
from langgraph.types import Command

from ddr_middleware import is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call
from tests.fixtures import chained_threads, checked_threads, followed_threads
from tests.fixtures.stored_threads import (
    FOLDER,
    NEXT_REQUESTS,
    REPORT,
    THREAD,
    TURNS,
    build,
    dump,
    load,
    next_request,
    play,
)
from tests.fixtures.templated_threads import speak

RELEASES = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}


@pytest.fixture(params=RELEASES)
def release(request):
    return RELEASES[request.param]


def stored_values(saver):
    return saver.get(THREAD)["channel_values"]


def test_answers_are_recognised(release):
    messages = stored_values(load(release["finished"]))["messages"]
    tools = {c["id"]: c["name"] for m in messages if m.type == "ai" for c in m.tool_calls}

    found = []
    for answer in filter(is_direct_return, messages):
        marker = answer.response_metadata["direct_return"]
        found.append(
            (marker["trigger"], [tools[id] for id in marker["tool_call_ids"]], answer.text)
        )

    assert found == [
        ("decide", ["book"], '{"id": "K7Q2"}'),
        ("result", ["look_up"], "No matches."),
        ("argument", ["book"], "Booked: K7Q2."),
        ("tool", ["book"], "Booked: K7Q2."),
        ("tool", ["read"], REPORT),
    ]


def test_a_finished_thread_takes_another_turn(release, run):
    model = ScriptedChatModel([[call("read"), call("return_direct")]])

    messages = run(build(load(release["finished"]), model), "Again", THREAD)["messages"]

    assert sum(map(is_direct_return, messages)) == 6
    assert messages[-1].text == REPORT


@pytest.mark.parametrize("name", NEXT_REQUESTS)
def test_the_model_is_sent_what_that_release_sent(release, name):
    """New Claude models refuse a thread once a note or a tool's definition is reworded."""
    sent = next_request(load(release["finished"]), **NEXT_REQUESTS[name])

    assert sent == release["next requests"][name]


@pytest.mark.parametrize("name", NEXT_REQUESTS)
@pytest.mark.parametrize("path", sorted(FOLDER.glob("templated/*.json")), ids=lambda p: p.stem)
def test_a_long_templated_answer_is_sent_as_that_release_sent_it(path, name):
    release = json.loads(path.read_bytes())

    sent = speak(load(release["finished"]), ["Hi"], **NEXT_REQUESTS[name])

    assert sent == release["next requests"][name]


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ("tool", REPORT),
        ("reply", "Booked: K7Q2."),
        ("argument", "Booked: K7Q2."),
        ("result", "No matches."),
    ],
    ids=["tool", "reply", "argument", "result"],
)
def test_a_run_stopped_after_its_tools_ends_with_no_model_call(release, run, turn, answer):
    options, _ = TURNS[turn]
    saver = load(release["stopped after the tools"][turn])

    last = run(build(saver, ScriptedChatModel([]), **options), None, THREAD)["messages"][-1]

    assert is_direct_return(last)
    assert last.text == answer


def test_a_reply_is_dropped_if_the_stored_calls_are_edited(release, run):
    saver = load(release["stopped after the tools"]["reply"])
    agent = build(saver, ScriptedChatModel(["In my own words."]))
    calls = stored_values(saver)["messages"][1]
    calls.tool_calls[0]["args"] = {"train": "10:10"}
    agent.update_state(THREAD, {"messages": [calls]}, as_node="tools")

    assert run(agent, None, THREAD)["messages"][-1].text == "In my own words."


def test_a_round_that_was_returned_is_not_returned_again(release, run):
    saver = load(release["finished"])
    agent = build(saver, ScriptedChatModel(["In my own words."]))
    answer = stored_values(saver)["messages"][-1]
    agent.update_state(THREAD, {"messages": [RemoveMessage(answer.id)]}, as_node="tools")

    assert run(agent, None, THREAD)["messages"][-1].text == "In my own words."


@pytest.fixture(params=sorted(FOLDER.glob("chained/*.json")), ids=lambda path: path.stem)
def chains(request):
    return json.loads(request.param.read_bytes())


@pytest.mark.parametrize("name", NEXT_REQUESTS)
def test_stored_chains_are_sent_as_that_release_sent_them(chains, name):
    sent = next_request(load(chains["finished"]), chained_threads.build, **NEXT_REQUESTS[name])

    assert sent == chains["next requests"][name]


def test_a_chain_that_was_paused_for_review_goes_on_with_no_model_call(chains, run):
    model = ScriptedChatModel([], verdicts=chained_threads.VERDICTS)
    agent = chained_threads.build(load(chains["paused"]), model, review=True)

    messages = run(agent, Command(resume={"decisions": [{"type": "approve"}]}), THREAD)["messages"]

    assert [m.name for m in messages if m.type == "tool"] == ["run_steps", "book", "send", "read"]
    assert messages[-1].text == "Sent K7Q2."


@pytest.fixture(params=sorted(FOLDER.glob("followed/*.json")), ids=lambda path: path.stem)
def followed(request):
    return json.loads(request.param.read_bytes())


@pytest.mark.parametrize("follow", [followed_threads.RULES, None])
@pytest.mark.parametrize("name", NEXT_REQUESTS)
def test_stored_follow_ups_are_sent_as_that_release_sent_them(followed, name, follow):
    saver, options = load(followed["finished"]), NEXT_REQUESTS[name]

    sent = next_request(saver, followed_threads.build, follow=follow, **options)

    assert sent == followed["next requests"][name]


def test_follow_ups_that_were_paused_for_review_go_on_with_no_model_call(followed, run):
    model = ScriptedChatModel(["Two trips."])
    agent = followed_threads.build(load(followed["paused"]), model, review=True)

    run(agent, Command(resume={"decisions": [{"type": "approve"}]}), THREAD)

    assert model.requests[0].messages[-1].text.count("Also called") == 3


CHECKED = {p.stem: json.loads(p.read_bytes()) for p in sorted(FOLDER.glob("checked/*.json"))}


@pytest.fixture(scope="module")
def checked_today():
    return checked_threads.threads()


@pytest.fixture(params=[*CHECKED, "today"])
def checked(request, checked_today):
    return CHECKED.get(request.param) or {name: dump(s) for name, s in checked_today.items()}


@pytest.mark.parametrize("name", NEXT_REQUESTS)
@pytest.mark.parametrize("version", CHECKED)
def test_stored_checks_are_sent_as_that_release_sent_them(version, name):
    release = CHECKED[version]

    sent = next_request(load(release["finished"]), checked_threads.build, **NEXT_REQUESTS[name])

    assert sent == release["next requests"][name]


def test_a_thread_that_went_on_without_our_tools_still_does(checked):
    sent = next_request(load(checked["without our tools"]), checked_threads.build)

    assert [json.loads(tool)["name"] for tool in sent["tools"]] == ["reserve", "guest", "pay"]


def test_a_stopped_chain_takes_a_field_from_a_stored_artifact_and_checks_on(checked, run):
    model = checked_threads.scripted([])

    state = run(checked_threads.build(load(checked["stopped in a chain"]), model), None, THREAD)

    assert [m.text for m in state["messages"][-2:]] == ["Room 4 is yours.", "Reserved."]
    assert len(model.checks) == 2


def test_a_stored_call_is_still_known_to_have_been_resumed(checked, run):
    saver = load(checked["stopped after a resumed call"])

    last = run(checked_threads.build(saver, ScriptedChatModel(["5."])), None, THREAD)["messages"][
        -1
    ]

    assert last.response_metadata["direct_return_declined"]["reason"] == "reviewed"


def layout(*savers):
    """The keys of the state and of the messages, with the shape of what each holds."""
    states = list(map(stored_values, savers))
    by_call_id = "direct_return_step_numbers"
    return set().union(*states) | {
        (
            message.type,
            key,
            tuple(value) if type(value) is dict and key != by_call_id else type(value),
        )
        for values in states
        for message in values["messages"]
        for key, value in (message.additional_kwargs | message.response_metadata).items()
    }


def test_the_checked_threads_hold_every_key_that_came_with_checks(checked):
    savers = (load(thread) for name, thread in checked.items() if name != "next requests")
    keys = {each if isinstance(each, str) else each[1] for each in layout(*savers)}

    new = ("check", "resumed", "text_sum", "unoffered", "step_confirmed", "uncounted")
    new += ("instructions",)
    assert {f"direct_return_{name}" for name in new} <= keys


def test_some_release_holds_everything_that_is_stored_today(checked_today):
    """If this fails, the stored format changed: see tests/fixtures/stored_threads.py."""
    today = layout(play(TURNS))

    assert ("ai", "direct_return_shadow", ("trigger", "tool_call_ids")) in today
    assert any(today <= layout(load(release["finished"])) for release in RELEASES.values())
    assert any(
        layout(*checked_today.values()) <= layout(*(load(release[name]) for name in checked_today))
        for release in CHECKED.values()
    )
