"""What the middleware adds to a turn that never asks for it: tokens in each request, and time.

The model and the tools do as little as they can, so as to hide no overhead.
"""

import argparse
import asyncio
import statistics
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio, timed
from benchmarks._usage import schema_tokens
from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel

TOOL_COUNTS = (1, 2, 3, 10, 50)
PRICED = (
    {"trigger": "tool"},
    {"trigger": "tool", "reply": False},
    {"trigger": "argument"},
    {"trigger": "argument", "reply": False},
    {"trigger": "tool", "chain": True},
    {"trigger": "argument", "chain": True},
    {"trigger": None, "chain": True},
)


class InstantModel(BaseChatModel):
    """Makes its calls after a user's message, and repeats the result after a tool's."""

    calls: Callable

    @property
    def _llm_type(self):
        return "instant"

    def bind_tools(self, tools, **kwargs):
        # Every provider's client converts the tools on every call.
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        last = messages[-1]
        if last.type == "human":
            made = [call | {"id": uuid.uuid4().hex} for call in self.calls(last.content)]
            message = AIMessage("", tool_calls=made)
        else:
            message = AIMessage(last.content)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._generate(messages)


def echo_tool(name):
    def echo(text: str) -> str:
        """Repeat the text."""
        return text

    async def aecho(text: str) -> str:
        return text

    return StructuredTool.from_function(echo, aecho, name=name)


class Idle(AgentMiddleware):
    """Our hooks and one extra tool, doing nothing: LangChain's own cost."""

    tools = DirectReturnMiddleware().tools

    def wrap_model_call(self, request, handler):
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await handler(request)

    def wrap_tool_call(self, request, handler):
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await handler(request)


def history(length, *, direct):
    """Earlier turns of five messages, each of which showed 1,000 characters."""
    messages = []
    for turn in range(length // 5):
        text, ids = f"{turn} ".ljust(1000, "x"), [f"a{turn}", f"b{turn}"]
        calls = [
            {"name": "echo", "args": {"text": "x"}, "id": ids[0]},
            {"name": "return_direct", "args": {}, "id": ids[1]},
        ]
        marker = {"direct_return": {"trigger": "tool", "tool_call_ids": ids[:1]}}
        messages += [
            HumanMessage("Show it"),
            AIMessage("", tool_calls=calls),
            ToolMessage(text, tool_call_id=ids[0]),
            ToolMessage("Noted.", tool_call_id=ids[1]),
            # An equal string, not the same object, as after a checkpoint.
            AIMessage(text.encode().decode(), response_metadata=marker if direct else {}),
        ]
    for number, message in enumerate(messages):
        message.id = str(number)
    return messages


@dataclass
class Load:
    name: str
    rounds: int
    earlier: list = field(default_factory=list)
    calls: int = 1
    tools: int = 1
    threads: int = 1
    trigger: str = "tool"
    history: str = "once"
    chain: bool = False
    rules: int = 0


def loads():
    yield Load("One call", 600)
    yield Load("One call, argument trigger", 600, trigger="argument")
    yield Load("10,000 messages", 30, earlier=history(10_000, direct=False))
    returns = history(10_000, direct=True)
    yield Load("10,000 messages, 2,000 long direct returns", 30, earlier=returns)
    yield Load('The same, `history="keep"`', 30, earlier=returns, history="keep")
    yield Load(
        "10,000 messages, `chain=True`", 30, earlier=history(10_000, direct=False), chain=True
    )
    yield Load("100 rules that do not apply", 300, tools=101, rules=100)
    yield Load("200 calls in a round", 80, calls=200)
    yield Load("100 tools, argument trigger", 150, tools=100, trigger="argument")
    yield Load("500 threads at once", 17, threads=500)


def agents(load):
    names = ["echo", *(f"tool_{number}" for number in range(1, load.tools))]
    follow = {name: {names[1]: {"text": "{{1}}"}} for name in names[1 : load.rules + 1]}

    def build(*middleware):
        model = InstantModel(
            calls=lambda text: [{"name": "echo", "args": {"text": text}}] * load.calls
        )
        tools = [echo_tool(name) for name in names]
        return create_agent(model, tools, middleware=middleware)

    return {
        "bare": build(),
        "idle": build(Idle()),
        "ours": build(
            DirectReturnMiddleware(
                trigger=load.trigger,
                history=load.history,
                chain=load.chain,
                read_only=list(follow),
                follow=follow,
            )
        ),
    }


def turn(agent, load, loop):
    texts = [f"thread {number}" for number in range(load.threads)]
    inputs = [{"messages": [*load.earlier, ("user", text)]} for text in texts]
    if loop:
        states = loop.run(agent.abatch(inputs))
    else:
        states = agent.batch(inputs, {"max_concurrency": max(load.threads, 8)})
    assert [state["messages"][-1].content for state in states] == texts, "wrong thread's answer"


def print_times(chosen, rounds, measure):
    print_header("Load", "Run", "Bare", "Idle middleware", "Ours", "Ours / idle")
    with asyncio.Runner() as runner:
        for load in chosen:
            for kind, loop in (("sync", None), ("async", runner)):
                arms = {name: partial(turn, a, load, loop) for name, a in agents(load).items()}
                times = interleave(arms, rounds or load.rounds, measure)
                print_row(
                    load.name,
                    kind,
                    f"{statistics.median(times['bare']) * 1000:,.1f} ms",
                    *(ratio(times[name], times["bare"]) for name in ("idle", "ours")),
                    ratio(times["ours"], times["idle"]),
                )


def offered_tokens(tool_count, *middleware):
    model = ScriptedChatModel(["Hello."])
    tools = [echo_tool(f"tool_{number}") for number in range(tool_count)]
    create_agent(model, tools, middleware=middleware).invoke({"messages": "Hi"})
    return schema_tokens(model.requests[0].tools)


def print_tokens():
    print_header("Tokens added, by the number of tools", *TOOL_COUNTS)
    bare = {count: offered_tokens(count) for count in TOOL_COUNTS}
    for options in PRICED:
        added = (offered_tokens(n, DirectReturnMiddleware(**options)) - bare[n] for n in bare)
        print_row(", ".join(f"{name}={value!r}" for name, value in options.items()), *added)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tokens", action="store_true", help="count o200k tokens of OpenAI's tool format instead")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the loads whose names hold one")
    add("--rounds", type=int, metavar="N", help="for every load (default: 17 to 600, by load)")
    add("--cpu", action="store_true", help="measure CPU time, which a busy machine disturbs less")
    given = parser.parse_args()
    if given.tokens:
        print_tokens()
    elif given.rounds is not None and given.rounds < 2:
        parser.error("--rounds must be 2 or more")
    elif chosen := [load for load in loads() if any(text in load.name for text in given.only)]:
        print_times(chosen, given.rounds, cpu_time if given.cpu else timed)
    else:
        parser.error(f"--only matches none of: {'; '.join(load.name for load in loads())}")


if __name__ == "__main__":
    main()
