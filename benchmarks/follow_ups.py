"""Find a user, get the user, get five orders and answer; then the CPU time of 40 follow-ups.

The first table has the simulated model and tools of `chain_lookups`. In the second, both are
instant, and a level is a turn with the 40 calls less a turn without them.
"""

import argparse
import asyncio
import json
import statistics

from langchain.agents import create_agent
from langchain_core.tools import tool

from benchmarks._agents import Idle, RoundByRound, echo_tool
from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio
from benchmarks.chain_lookups import (
    BARE,
    BATCHED,
    LOOKUP_SECONDS,
    ORDERS,
    PEER,
    compare,
    get_order,
    interpreter,
    read_and_answer,
)
from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import call

QUESTION = "I am ann@example.org. When do my orders arrive?"
LEVEL = [f"Line {number}" for number in range(40)]


@tool
async def find_user(email: str) -> str:
    """Give the id of the user who has this address."""
    await asyncio.sleep(LOOKUP_SECONDS)
    return "ann_lee_4909"


@tool
async def get_user(user_id: str) -> dict:
    """Give a user's `name` and the ids of their `orders`."""
    await asyncio.sleep(LOOKUP_SECONDS)
    return {"name": "Ann Lee", "orders": list(ORDERS)}


def arms():
    tools = [find_user, get_user, get_order]
    find = [call("find_user", email="ann@example.org")]
    user = [call("get_user", user_id="ann_lee_4909")]
    orders = [call("get_order", order_id=order) for order in ORDERS]
    code = (
        'const user_id = await tools.findUser({email: "ann@example.org"});'
        "const {orders} = await tools.getUser({user_id});"
        "await Promise.all(orders.map(async order_id => "
        "[order_id, (await tools.getOrder({order_id})).arrives]))"
    )
    ours = DirectReturnMiddleware(
        read_only=["get_user", "get_order"],
        follow={
            "find_user": {"get_user": {"user_id": "{{1}}"}},
            "get_user": {"get_order": {"order_id": "{{1.orders.*}}"}},
        },
    )
    return {
        BARE: (tools, [], [find, user, *([order] for order in orders), read_and_answer]),
        BATCHED: (tools, [], [find, user, orders, read_and_answer]),
        PEER: ([], [interpreter(*tools)], [[call("eval", code=code)], read_and_answer]),
        "Follow-ups": (tools, [ours], [find, read_and_answer]),
    }


def turn(way, texts, runner):
    rounds = [[call("first", text=json.dumps(texts))]]
    if texts and way != "ours":
        rounds.append([call("echo", text=text) for text in texts])
    follow = {"first": {"echo": {"text": "{{1.*}}"}}}
    ours = DirectReturnMiddleware(read_only=["echo"], follow=follow)
    middleware = {"bare": [], "idle": [Idle()], "ours": [ours]}[way]
    tools = [echo_tool("first"), echo_tool()]
    agent = create_agent(RoundByRound(calls=lambda: rounds), tools, middleware=middleware)

    def run():
        asked = {"messages": "Go"}
        state = runner.run(agent.ainvoke(asked)) if runner else agent.invoke(asked)
        assert [m.text for m in state["messages"] if m.name == "echo"] == texts, "wrong calls"

    return run


def report_level(kind, runner, rounds):
    ways = ("bare", "idle", "ours")
    turns = {(way, bool(t)): turn(way, t, runner) for way in ways for t in ([], LEVEL)}
    times = interleave(turns, rounds, cpu_time)
    bare, idle, ours = (
        [long - short for long, short in zip(times[way, True], times[way, False], strict=True)]
        for way in ways
    )
    ratios = ratio(idle, bare), ratio(ours, bare), ratio(ours, idle)
    print_row(kind, f"{statistics.median(bare) * 1000:.1f} ms", *ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    compare(arms(), QUESTION, rounds)
    print()
    print_header(
        "40 calls",
        "Made by a bare agent's model",
        "With an idle middleware / bare",
        "As follow-ups / bare",
        "As follow-ups / idle",
    )
    with asyncio.Runner() as runner:
        report_level("sync", None, rounds * 30)
        report_level("async", runner, rounds * 30)


if __name__ == "__main__":
    main()
