"""Whenever someone asked, the outcome is an event, a log record and a marker."""

import asyncio
import logging

import pytest
from langchain_core.callbacks import BaseCallbackHandler

from ddr_middleware._stored import Reason
from ddr_middleware.testing import call, chain
from tests.support.agents import (
    SIGNAL,
    Events,
    build,
    call_ids,
    chained,
    direct_answer,
    reply,
    says,
)

FIELDS = ("outcome", "reason", "tool", "trigger", "tool_call_ids", "confirmed")


@pytest.fixture
def watch(run, caplog):
    """Run an agent, and give its state and its events, which the log's records must equal."""
    caplog.set_level(logging.DEBUG, logger="ddr_middleware")

    def watch(agent):
        events = Events()
        state = run(agent, "Go", {"callbacks": [events], "configurable": {"thread_id": "t7"}})
        assert [{name: getattr(r, name) for name in FIELDS} for r in caplog.records] == events.seen
        assert all(record.thread_id == "t7" for record in caplog.records)
        assert "hunter2" not in repr([vars(record) for record in caplog.records])
        return state, [tuple(event.values()) for event in events.seen]

    return watch


def test_a_return(watch, caplog):
    state, events = watch(build([says("hunter2"), SIGNAL])[0])
    assert events == [("returned", None, None, "tool", call_ids(state["messages"][1])[:1], None)]
    assert caplog.records[0].levelno == logging.DEBUG


def test_a_decline_marks_the_models_next_message(watch, caplog):
    state, events = watch(build([says("Error: hunter2"), SIGNAL])[0])
    assert events == [
        ("declined", "failed", "echo", "tool", call_ids(state["messages"][1])[:1], None)
    ]
    marker = state["messages"][-1].response_metadata["direct_return_declined"]
    assert (marker, caplog.records[0].levelno) == (
        {"reason": "failed", "tool": "echo"},
        logging.INFO,
    )


def test_shadow_mode_records_no_answer(watch):
    step = [says("hunter2"), reply("It is {{1}}")]
    state, events = watch(build(step, options={"shadow": True})[0])
    assert [event[:4] for event in events] == [("shadowed", None, None, "tool")]
    assert "hunter2" not in repr(state["messages"][-1])


def test_a_chains_steps_and_its_stop(watch):
    state, events = watch(chained(chain(says("hunter2"), call("broken"), says("c")))[0])
    ids = [call_ids(message)[0] for message in state["messages"][3:6:2]]
    assert events == [
        ("step", None, "echo", None, ids[:1], None),
        ("step", None, "broken", None, ids[1:], "checked"),
        ("stopped", "failed", "broken", None, ids, None),
    ]


@pytest.mark.parametrize("decide", [None, lambda _: None, lambda _: False])
@pytest.mark.parametrize("output", ["a", "Error: x"])
def test_nothing_is_recorded_when_nobody_asked(watch, decide, output):
    state, events = watch(build(says(output), options={"decide": decide})[0])
    assert events == []
    assert "direct_return_declined" not in state["messages"][-1].response_metadata


def test_the_event_reaches_astream_events():
    async def collect():
        stream = build([says("a"), SIGNAL])[0].astream_events({"messages": "Go"}, version="v2")
        return [e async for e in stream if e["event"] == "on_custom_event"]

    (event,) = asyncio.run(collect())
    assert (event["name"], event["data"]["outcome"]) == ("direct_return", "returned")


def test_a_handler_that_raises_does_not_break_the_run(run):
    class Broken(BaseCallbackHandler):
        raise_error = True

        def on_custom_event(self, *_, **__):
            raise RuntimeError

    assert direct_answer(run(build([says("a"), SIGNAL])[0], "Go", {"callbacks": [Broken()]})) == "a"


def test_every_code_is_in_the_manual(request):
    manual = (request.config.rootpath / "docs" / "safety.md").read_text(encoding="utf-8")
    assert [reason.code for reason in Reason if f"`{reason.code}`" not in manual] == []
