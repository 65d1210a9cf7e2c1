"""Each refusal of the model server can fire, so an accepted history means something."""

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from tests.support.providers import Reply, call

from .common import CLIENTS, PASSAGE, TOOL_REFERENCE, book, read

REFUSED = (openai.BadRequestError, anthropic.BadRequestError)
ASK = HumanMessage("Show note.txt")
CALLS = AIMessage("", tool_calls=[{"id": id, **call("read", path="note.txt")} for id in "ab"])
RESULTS = [ToolMessage("Buy milk.", tool_call_id=id) for id in "ab"]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("history", "reason"),
    [
        ([ASK, CALLS, RESULTS[0], AIMessage("Buy milk."), ASK], "without a result"),
        ([ASK, CALLS, RESULTS[0]], "without a result"),
        ([ASK, AIMessage("Yes?"), *RESULTS], "answers no tool call"),
        ([ASK, CALLS, *RESULTS, AIMessage(" "), ASK], "blank"),
        ([ASK, CALLS, *RESULTS, AIMessage("Buy milk.")], "ends with an assistant"),
    ],
    ids=["unanswered", "unanswered last", "stray result", "blank", "final assistant"],
)
def test_a_bad_history_is_refused(server, client, streaming, history, reason):
    with pytest.raises(REFUSED, match=reason):
        CLIENTS[client](server, streaming=streaming).invoke(history)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("changed", ["system", "tools", "message"])
def test_anthropic_refuses_a_changed_prefix(server, streaming, changed):
    server.replies += ["Hello.", "Hello again."]
    model = CLIENTS["anthropic"](server, streaming=streaming)
    tools, prefix = [read], [SystemMessage("Be brief."), ASK]
    rest = [model.bind_tools(tools).invoke(prefix), ASK]
    assert model.bind_tools(tools).invoke(prefix + rest).text == "Hello again."

    tools, prefix = {
        "system": (tools, [SystemMessage("Be kind."), ASK]),
        "tools": ([read, book], prefix),
        "message": (tools, [prefix[0], HumanMessage("Hi")]),
    }[changed]
    with pytest.raises(REFUSED, match="bound to a different conversation"):
        model.bind_tools(tools).invoke(prefix + rest)


def test_an_answer_with_copied_metadata_leaves_stored_calls_unanswered(server):
    server.replies.append([call("read", path="note.txt")])
    model = CLIENTS["stored-responses"](server)
    calls = model.invoke([ASK])
    result = ToolMessage("Buy milk.", tool_call_id=calls.tool_calls[0]["id"])
    answer = AIMessage("Buy milk.", response_metadata=calls.response_metadata)

    with pytest.raises(REFUSED, match="without a result"):
        model.invoke([ASK, calls, result, answer, ASK])


@pytest.mark.parametrize("kind", ["server_tool_use", "mcp_tool_use"])
@pytest.mark.parametrize("answer", [[], [AIMessage("Buy milk.")]], ids=["user", "assistant"])
def test_only_results_may_follow_a_pending_server_tool(server, kind, answer):
    server.replies.append(Reply(calls=CALLS.tool_calls, server_call=kind))
    model = CLIENTS["anthropic"](server)

    with pytest.raises(REFUSED, match="without a corresponding result"):
        model.invoke([ASK, model.invoke([ASK]), *RESULTS, *answer, ASK])


@pytest.mark.parametrize(
    ("client", "block", "reason"),
    [
        ("responses", {"type": "custom_tool_call_output", "output": "2"}, "no tool output found"),
        ("anthropic", PASSAGE, "must be of that type"),
        ("anthropic", TOOL_REFERENCE, "must be of that type"),
    ],
    ids=["custom tool", "search result", "tool reference"],
)
def test_a_block_in_the_wrong_result_is_refused(server, client, block, reason):
    mixed = ToolMessage([{"type": "text", "text": "Step 1:"}, block], tool_call_id="b")

    with pytest.raises(REFUSED, match=reason):
        CLIENTS[client](server).invoke([ASK, CALLS, RESULTS[0], mixed])


def test_a_strict_tool_with_an_optional_parameter_is_refused(server):
    schema = {"properties": {"path": {"type": "string"}}, "additionalProperties": False}
    definition = {"name": "read", "strict": True, "parameters": schema}

    with pytest.raises(REFUSED, match="every property in required"):
        CLIENTS["chat"](server).invoke([ASK], tools=[{"type": "function", "function": definition}])
