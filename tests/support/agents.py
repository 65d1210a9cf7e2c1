"""Small tools and a real agent around a script."""

import asyncio
import itertools

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelResponse
from langchain.tools import ToolRuntime
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.tools import StructuredTool, tool

from ddr_middleware import DirectReturnMiddleware, direct_result, is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call

SIGNAL = call("return_direct")
THREAD = {"configurable": {"thread_id": "1"}}
MODEL_ANSWER = "The model's own words."
# A checker that passes everything, so that a decline is the work of the rule under test.
DONE = {"*": "done"}


@tool
def echo(output: object):
    """Give the output back."""
    return output


@tool
def final(text: str, runtime: ToolRuntime):
    """Ask for the text to be the answer."""
    return direct_result(text, tool_call_id=runtime.tool_call_id)


@tool
def broken(runtime: ToolRuntime):
    """Fail, with words that do not say so."""
    return ToolMessage("Try another tool.", tool_call_id=runtime.tool_call_id, status="error")


@tool
def write_todos(output: str = "Updated the list."):
    """Stand in for a bookkeeping tool."""
    return output


def giving(output, name="act", **fields):
    """Make a tool that gives any Python value, and takes no argument."""
    return StructuredTool.from_function(lambda: output, name=name, description="Act.", **fields)


class AroundTools(AgentMiddleware):
    """Puts a function's request, or its result, in the place of each tool call."""

    def __init__(self, change):
        self.change = change

    def wrap_tool_call(self, request, handler):
        changed = self.change(request)
        return changed if isinstance(changed, ToolMessage) else handler(changed)

    async def awrap_tool_call(self, request, handler):
        changed = self.change(request)
        return changed if isinstance(changed, ToolMessage) else await handler(changed)


class AroundModel(AgentMiddleware):
    """Puts a function's request in the place of each request to the model."""

    def __init__(self, change):
        self.change = change

    def wrap_model_call(self, request, handler):
        return handler(self.change(request))

    async def awrap_model_call(self, request, handler):
        return await handler(self.change(request))


class AskingAgain(AgentMiddleware):
    """Goes on after a text, and keeps both messages, as for a turn that the provider paused."""

    def __init__(self, text):
        self.text = text

    def wrap_model_call(self, request, handler):
        said = handler(request).result
        return ModelResponse(said + handler(request).result if said[0].text == self.text else said)

    async def awrap_model_call(self, request, handler):
        said = (await handler(request)).result
        more = (await handler(request)).result if said[0].text == self.text else []
        return ModelResponse(said + more)


def rewriting_results(rewrite):
    """Middleware that changes what the model reads of each result, and leaves the state alone."""

    def rewritten(message):
        is_result = isinstance(message, ToolMessage)
        return (
            message.model_copy(update={"content": rewrite(message.text)}) if is_result else message
        )

    return AroundModel(lambda r: r.override(messages=list(map(rewritten, r.messages))))


class Events(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_custom_event(self, name, data, **_):
        assert name == "direct_return"
        self.seen.append(data)


def model_runs(runs):
    return sum((run.run_type in ("llm", "chat_model")) + model_runs(run.child_runs) for run in runs)


def doubting(*texts):
    """Verdicts that refuse a result with any of these texts in it, and pass all others."""
    return lambda made, result: "no" if any(text in result for text in texts) else "done"


def says(output, **arguments):
    return call("echo", output=output, **arguments)


def reply(text):
    return call("return_direct", reply=text)


def build(*script, tools=None, before=(), after=(), options=None, verdicts=DONE, **agent_options):
    """An agent with the middleware, and its model, which ends on `MODEL_ANSWER`."""
    model = ScriptedChatModel([*script, MODEL_ANSWER], verdicts=verdicts)
    agent = create_agent(
        model,
        [echo, final, broken, write_todos] if tools is None else tools,
        middleware=[*before, DirectReturnMiddleware(**options or {}), *after],
        **agent_options,
    )
    return agent, model


def direct_answer(state):
    """The text of the last message, which must be a direct return."""
    assert is_direct_return(state["messages"][-1]), state["messages"][-1]
    return state["messages"][-1].content


def went_to_model(state):
    last = state["messages"][-1]
    return last.content == MODEL_ANSWER and not is_direct_return(last)


def marker(state):
    return state["messages"][-1].response_metadata["direct_return"]


def call_ids(message):
    return [made["id"] for made in message.tool_calls]


def _collect(stream):
    async def collect():
        return [item async for item in stream]

    return asyncio.run(collect())


def _from_messages(events):
    return [m.text for m, about in events if isinstance(m, AIMessage) and m.text]


def _from_events(agent, given):
    events = _collect(agent.astream_events(given, version="v2"))
    chunks = [e["data"]["chunk"] for e in events if e["event"] == "on_chat_model_stream"]
    assert all(isinstance(chunk, AIMessageChunk) for chunk in chunks)
    return [chunk.text for chunk in chunks if chunk.text]


def _from_v3(agent, given):
    texts = [str(message.text) for message in agent.stream_events(given, version="v3").messages]
    return [text for text in texts if text]


# The pieces of assistant text that a chat UI gets from each streaming interface.
CHAT_UIS = {
    "stream": lambda agent, given: _from_messages(agent.stream(given, stream_mode="messages")),
    "astream": lambda agent, given: _from_messages(
        _collect(agent.astream(given, stream_mode="messages"))
    ),
    "astream_events_v2": _from_events,
    "stream_events_v3": _from_v3,
}


def chained(*script, **arguments):
    """Like `build`, with chains on."""
    return build(
        *script, **arguments | {"options": {"chain": True, **arguments.get("options", {})}}
    )


def steps_made(state):
    """The name and the real arguments of each step's call."""
    steps = [m for m in state["messages"] if "direct_return_step" in m.response_metadata]
    return [(made["name"], made["args"]) for step in steps for made in step.tool_calls]


def why_declined(state):
    return state["messages"][-1].response_metadata["direct_return_declined"]["reason"]


def told(model, request=-1):
    """The result that the model got for its latest chain."""
    messages = model.requests[request].messages
    return next(m for m in reversed(messages) if m.type == "tool" and m.name == "run_steps").content


def assert_paired_and_growing(state, model, marker):
    """Every call has one result, each request extends the last, and none holds this marker."""
    for messages in (state["messages"], *(request.messages for request in model.requests)):
        made = [c["id"] for m in messages if m.type == "ai" for c in m.tool_calls]
        assert [m.tool_call_id for m in messages if m.type == "tool"] == made
    for earlier, later in itertools.pairwise(model.requests):
        assert later.tools == earlier.tools
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert not any(marker in m.response_metadata for m in later.messages)
