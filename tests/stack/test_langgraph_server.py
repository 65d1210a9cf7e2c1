"""LangGraph's server, started with `langgraph dev` and used through its SDK."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain_core.messages import convert_to_messages
from langgraph_sdk import get_sync_client

from ddr_middleware import is_direct_return
from tests.support.providers import call

from .common import REPORT, ask, assert_append_only, returning, steps

APP = Path(__file__).with_name("app")
SHOW_REPORT = returning("tool", call("open_file", path="report.txt"))


@pytest.fixture(scope="module")
def client(shared_server, tmp_path_factory):
    folder = shutil.copytree(APP, tmp_path_factory.mktemp("langgraph") / "app")
    (folder / "report.txt").write_bytes(REPORT.encode())
    for number in range(10):
        (folder / f"{number}.txt").write_text(f"File {number}")
    (folder / "next.txt").write_text("3.txt")
    (folder / "price.txt").write_text("6")
    # The file itself stays as the docs show it.
    config = json.loads((APP / "langgraph.json").read_text())
    config["graphs"] |= {name: f"./{name}.py:agent" for name in ("chains", "follow_ups")}
    (folder / "langgraph.json").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--host=127.0.0.1", f"--port={port}", "--n-jobs-per-worker=10"]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | shared_server.env)
    try:
        wait_until_listening(process, port)
        with get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None, timeout=60) as client:
            yield client
    finally:
        process.kill()
        process.wait()


def wait_until_listening(process, port):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail("langgraph dev did not start; its log is in the captured output.")


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


def stream(client, thread, mode, graph="agent", **options):
    """Run the agent and give the data of each event, by the event's name."""
    events = {}
    for part in client.runs.stream(thread, graph, stream_mode=mode, **options):
        events.setdefault(part.event, []).append(part.data)
    assert "error" not in events
    return events


def assistant_text(messages):
    return [m["content"] for m in messages if m["type"] != "tool" and m["content"]]


def test_the_answer_streams_once_as_a_chunk_from_the_model_node(server, client, thread):
    server.replies.append(SHOW_REPORT)

    events = stream(client, thread, "messages-tuple", input=ask("Show report.txt"))

    assert assistant_text(message for message, _ in events["messages"]) == [REPORT]
    [(chunk, metadata)] = [pair for pair in events["messages"] if assistant_text(pair[:1])]
    assert (chunk["type"], metadata["langgraph_node"]) == ("AIMessageChunk", "model")
    assert chunk["id"] == client.threads.get_state(thread)["values"]["messages"][-1]["id"]
    assert len(server.requests) == 1


def test_a_client_that_replaces_messages_by_id_shows_the_answer_once(server, client, thread):
    server.replies.append(SHOW_REPORT)

    events = stream(client, thread, "messages", input=ask("Show report.txt"))

    batches = events["messages/partial"] + events["messages/complete"]
    shown = {message["id"]: message for batch in batches for message in batch}
    assert assistant_text(m for m in shown.values() if m["type"] != "human") == [REPORT]


def test_the_answer_streams_once_in_events_mode(server, client, thread):
    server.replies.append(SHOW_REPORT)

    events = stream(client, thread, "events", input=ask("Show report.txt"))["events"]

    chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
    assert assistant_text(chunks) == [REPORT]


def test_the_answer_streams_once_in_updates_mode(server, client, thread):
    server.replies.append(SHOW_REPORT)

    updates = stream(client, thread, "updates", input=ask("Show report.txt"))["updates"]

    messages = [m for update in updates if "model" in update for m in update["model"]["messages"]]
    assert assistant_text(messages) == [REPORT]


def test_a_thread_keeps_the_marker_and_continues(server, client, thread):
    server.replies += [SHOW_REPORT, "Welcome."]

    client.runs.wait(thread, "agent", input=ask("Show report.txt"))
    state = client.runs.wait(thread, "agent", input=ask("Thanks"))

    assert list(state) == ["messages"]
    messages = convert_to_messages(state["messages"])
    assert [message.content for message in messages if is_direct_return(message)] == [REPORT]
    assert messages[-1].text == "Welcome."


def test_a_client_that_holds_the_history_sends_the_text_once(server, client):
    server.replies += [SHOW_REPORT, "Welcome."]

    history = client.runs.wait(None, "agent", input=ask("Show report.txt"))["messages"]
    client.runs.wait(None, "agent", input={"messages": history + ask("Thanks")["messages"]})

    assert sum(message.text == REPORT for message in server.requests[-1].messages) == 1


def test_an_approved_call_streams_its_answer_in_the_resumed_run(server, client, thread):
    server.replies.append(returning("tool", call("calculator", expression="6 * 7")))
    assert "__interrupt__" in client.runs.wait(thread, "agent", input=ask("What is 6 * 7?"))

    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    events = stream(client, thread, "messages-tuple", command=approval)

    assert assistant_text(message for message, _ in events["messages"]) == ["42"]
    assert len(server.requests) == 1


def test_concurrent_clients_each_get_their_own_answer(server, client):
    server.replies += 10 * [
        lambda request: returning("tool", call("open_file", path=request.messages[-1].text))
    ]

    def show(number):
        events = stream(client, None, "messages-tuple", input=ask(f"{number}.txt"))
        return assistant_text(message for message, _ in events["messages"])

    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(show, range(10))) == [[f"File {number}"] for number in range(10)]


def test_a_client_sees_each_step_as_any_tool_call(server, client, thread):
    opening = (call("open_file", path=path) for path in ("next.txt", "{{1}}"))
    server.replies.append(steps(*opening, reply="It says: {{2}}"))
    modes = ["messages-tuple", "updates", "events"]

    events = stream(client, thread, modes, "chains", input=ask("Follow next.txt"))

    stored = client.threads.get_state(thread)["values"]["messages"]
    made = [each for message in stored[3:] for each in message.get("tool_calls", ())]
    assert [each["args"] for each in made] == [{"path": "next.txt"}, {"path": "3.txt"}]
    chunks = [e["data"]["chunk"] for e in events["events"] if e["event"] == "on_chat_model_stream"]
    tuples = [message for message, _ in events["messages"]]
    updates = [
        m for u in events["updates"] for n in u.values() for m in (n or {}).get("messages", ())
    ]
    for seen in (chunks, tuples):
        calls = [each for message in seen for each in message.get("tool_calls", ())]
        assert [each for each in calls if each["name"] == "open_file"] == made
        assert assistant_text(seen) == ["It says: File 3"]
    for seen in (tuples, updates):
        results = [(m["tool_call_id"], m["content"]) for m in seen if m["type"] == "tool"]
        assert results[1:] == [(made[0]["id"], "3.txt"), (made[1]["id"], "File 3")]
    ours = [e["data"]["outcome"] for e in events["events"] if e["event"] == "on_custom_event"]
    assert ours == ["step", "step", "returned"]
    assert len(server.requests) == 1


def test_a_client_reviews_a_step_with_its_real_arguments(server, client, thread):
    pricing = call("open_file", path="price.txt"), call("calculator", expression="{{1}} * 7")
    server.replies.append(steps(*pricing, reply="It costs {{2}}."))

    [pause] = client.runs.wait(thread, "chains", input=ask("Price seven"))["__interrupt__"]
    assert pause["value"]["action_requests"][0]["args"] == {"expression": "6 * 7"}

    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    state = client.runs.wait(thread, "chains", command=approval)
    assert (list(state), state["messages"][-1]["content"]) == (["messages"], "It costs 42.")
    assert len(server.requests) == 1


def test_a_client_that_holds_the_history_never_sends_a_step_to_the_model(server, client):
    server.replies += [steps(call("open_file", path="3.txt"), reply="See: {{1}}"), "Welcome."]

    history = client.runs.wait(None, "chains", input=ask("Open 3.txt"))["messages"]
    client.runs.wait(None, "chains", input={"messages": history + ask("Thanks")["messages"]})

    sent = [message.text for message in server.requests[-1].messages]
    assert sent == ["Open 3.txt", "", "Step 1, open_file:\nFile 3", "See: File 3", "Thanks"]


def test_a_client_sees_a_follow_up_as_any_tool_call(server, client, thread):
    server.replies += [[call("open_file", path="price.txt")], "It costs 42."]
    modes = ["messages-tuple", "events"]

    events = stream(client, thread, modes, "follow_ups", input=ask("Price seven"))

    [made] = client.threads.get_state(thread)["values"]["messages"][3]["tool_calls"]
    assert made["args"] == {"expression": "6 * 7"}
    chunks = [e["data"]["chunk"] for e in events["events"] if e["event"] == "on_chat_model_stream"]
    tuples = [message for message, _ in events["messages"]]
    for seen in (chunks, tuples):
        calls = [each for message in seen for each in message.get("tool_calls", ())]
        assert [each for each in calls if each["name"] == "calculator"] == [made]
        assert "".join(assistant_text(seen)) == "It costs 42."
    assert [m["content"] for m in tuples if m.get("tool_call_id") == made["id"]] == ["42"]
    ours = [e["data"]["outcome"] for e in events["events"] if e["event"] == "on_custom_event"]
    assert ours == ["followed"]


def test_a_client_that_holds_the_history_sends_follow_ups_the_same_way(server, client):
    server.replies += [[call("open_file", path="price.txt")], "It costs 42.", "Welcome."]

    history = client.runs.wait(None, "follow_ups", input=ask("Price seven"))["messages"]
    client.runs.wait(None, "follow_ups", input={"messages": history + ask("Thanks")["messages"]})

    result = server.requests[1].messages[-1].text
    assert result == '6\n\nAlso called calculator({"expression": "6 * 7"}):\n42'
    assert_append_only(server.requests)


def test_the_docs_show_the_configuration_that_is_tested():
    page = APP.parents[2] / "docs" / "compatibility.md"

    assert (APP / "langgraph.json").read_text() in page.read_text(encoding="utf-8")
