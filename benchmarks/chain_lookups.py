"""Five lookups and an answer, beside the bare agent and langchain-quickjs.

The real ChatOpenAI client talks to a scripted model on loopback. Its latency is simulated, and so
is the tool's. The lookups are independent, so an agent that can run them at once does.
"""

import argparse
import asyncio
import json
import statistics
import time
import warnings
from functools import partial

from langchain.agents import create_agent
from langchain_core._api import LangChainBetaWarning
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langchain_quickjs import CodeInterpreterMiddleware

from benchmarks._timing import interleave, print_header, print_row, ratio
from benchmarks._usage import message_tokens, schema_tokens
from benchmarks.latency import FIRST_TOKEN_SECONDS, TOKENS_PER_SECOND
from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import call, chain
from tests.support.providers import ModelServer, Reply, Usage

LOOKUP_SECONDS = 0.2
ORDERS = {f"A10{n}": f"2025-03-1{n}" for n in range(1, 6)}
QUESTION = f"When do orders {', '.join(ORDERS)} arrive?"
BARE, BATCHED, PEER = "Bare, one call at a time", "Bare, parallel calls", "langchain-quickjs"


@tool
async def get_order(order_id: str) -> dict:
    """Look up an order: its status, carrier, city, item, total and the day that it arrives."""
    await asyncio.sleep(LOOKUP_SECONDS)
    details = {"status": "shipped", "carrier": "Parcel Post", "city": "Lyon", "item": "Desk lamp"}
    return {"order_id": order_id, **details, "total": 39.9, "arrives": ORDERS[order_id]}


def answer(days):
    return " ".join(f"{order} arrives on {day}." for order, day in zip(ORDERS, days, strict=True))


def read_and_answer(request):
    read = "".join(message.text for message in request.messages if message.role == "tool")
    return answer(day if day in read else "an unknown day" for day in ORDERS.values())


def interpreter(*tools):
    with warnings.catch_warnings(action="ignore", category=LangChainBetaWarning):
        return CodeInterpreterMiddleware(ptc=list(tools))


def arms():
    """Give each agent's tools, middleware and script."""
    lookups = [call("get_order", order_id=order) for order in ORDERS]
    reply = call("return_direct", reply=answer(f"{{{{{n}.arrives}}}}" for n in range(1, 6)))
    chains = [DirectReturnMiddleware(chain=True, read_only=["get_order"])]
    # The peer at its best: lookups at once, only the field needed, and the schema only once.
    code = (
        f"await Promise.all({json.dumps(list(ORDERS))}"
        ".map(async order_id => (await tools.getOrder({order_id})).arrives))"
    )
    return {
        BARE: ([get_order], [], [*([lookup] for lookup in lookups), read_and_answer]),
        BATCHED: ([get_order], [], [lookups, read_and_answer]),
        PEER: ([], [interpreter(get_order)], [[call("eval", code=code)], read_and_answer]),
        "Chain, then the model answers": (
            [get_order],
            chains,
            [[chain(*lookups)], read_and_answer],
        ),
        "Chain that ends with a reply": ([get_order], chains, [[chain(*lookups, reply)]]),
    }


def counted(step, request):
    """Reply with o200k usage, which also sets how long the server takes to write."""
    said = step(request) if callable(step) else step
    text, calls = (said, []) if isinstance(said, str) else ("", said)
    read = schema_tokens(request.body["tools"])
    read += sum(message_tokens(message.text, message.calls) for message in request.messages)
    return Reply(text, calls, Usage(read, message_tokens(text, calls)))


def turn(server, runner, question, arm):
    """Give the turn's seconds, and the usage of each of its model calls."""
    agent, script = arm
    server.requests.clear()
    server.replies.extend(partial(counted, step) for step in script)
    started = time.perf_counter()
    state = runner.run(agent.ainvoke({"messages": question}))
    seconds = time.perf_counter() - started
    assert state["messages"][-1].text == answer(ORDERS.values()), "wrong answer"
    return seconds, [request.reply.usage for request in server.requests]


def compare(arms, question, rounds):
    with ModelServer() as server, asyncio.Runner() as runner:
        model = ChatOpenAI(model="simulated", base_url=server.openai_url, api_key="none")
        agents = {
            name: (create_agent(model, tools, middleware=middleware), script)
            for name, (tools, middleware, script) in arms.items()
        }
        measure = partial(turn, server, runner, question)
        interleave(agents, 1, measure, warm_up=False)
        server.first_token, server.tokens_per_second = FIRST_TOKEN_SECONDS, TOKENS_PER_SECOND
        measured = interleave(agents, rounds, measure, warm_up=False)

    times = {name: [seconds for seconds, _ in turns] for name, turns in measured.items()}
    print_header(
        "Agent, simulated model",
        "Model calls",
        "Input tokens",
        "Output tokens",
        "Time",
        "Time / bare",
        "Time / parallel",
        "Time / quickjs",
    )
    for name, turns in measured.items():
        usage = turns[-1][1]
        print_row(
            name,
            len(usage),
            f"{sum(used.input for used in usage):,}",
            sum(used.output for used in usage),
            f"{statistics.median(times[name]):.2f} s",
            *(ratio(times[name], times[other]) for other in (BARE, BATCHED, PEER)),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    compare(arms(), QUESTION, parser.parse_args().rounds)


if __name__ == "__main__":
    main()
