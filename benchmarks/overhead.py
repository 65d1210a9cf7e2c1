"""What the middleware costs on a turn with no signal, against the same agent without it."""

import argparse
import asyncio
import statistics
from dataclasses import dataclass, field
from functools import partial

from langchain.agents import create_agent

from benchmarks._agents import Idle, InstantModel, echo_tool, history
from benchmarks._timing import interleave, print_header, print_row, ratio
from ddr_middleware import DirectReturnMiddleware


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the loads whose name holds this text")
    only = parser.parse_args().only
    print_header("Load", "Run", "Bare", "Idle middleware", "Ours", "Ours / idle")
    with asyncio.Runner() as runner:
        for load in (load for load in loads() if only in load.name):
            for kind, loop in (("sync", None), ("async", runner)):
                arms = {name: partial(turn, a, load, loop) for name, a in agents(load).items()}
                times = interleave(arms, load.rounds)
                print_row(
                    load.name,
                    kind,
                    f"{statistics.median(times['bare']) * 1000:,.1f} ms",
                    *(ratio(times[name], times["bare"]) for name in ("idle", "ours")),
                    ratio(times["ours"], times["idle"]),
                )


if __name__ == "__main__":
    main()
