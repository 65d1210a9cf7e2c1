"""The longest time for which the event loop stands still, with 1 MB of JSON behind a reply."""

import asyncio
import statistics
import time
from functools import partial

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from benchmarks._agents import InstantModel
from benchmarks._timing import interleave, print_header, print_row, ratio
from benchmarks.chain_steps import records
from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import call

OUTPUT = records(1_000_000)


async def longest_stall(agent, is_direct):
    """Give the longest gap between a ticker's ticks, and the turn's whole time."""
    turn = asyncio.ensure_future(agent.ainvoke({"messages": "Go"}))
    started = last = time.perf_counter()
    longest = 0
    while not turn.done():
        await asyncio.sleep(0.001)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    assert is_direct_return(turn.result()["messages"][-1]) == is_direct, "wrong ending"
    return longest, last - started


def main():
    save = StructuredTool.from_function(lambda: OUTPUT, name="save", description="Save.")

    def arm(calls, middleware):
        agent = create_agent(InstantModel(calls=lambda _: calls), [save], middleware=middleware)
        return partial(longest_stall, agent, bool(middleware))

    reply = call("return_direct", reply="Saved.")
    arms = {
        "Bare": arm([call("save")], []),
        "Behind a reply": arm([call("save"), reply], [DirectReturnMiddleware()]),
    }
    with asyncio.Runner() as runner:
        measured = interleave(arms, 10, lambda each: runner.run(each()))
    print_header("Turn", "Longest stall, median", "Worst", "Whole turn", "Stall / turn")
    for name, turns in measured.items():
        stalls, times = zip(*turns, strict=True)
        seconds = (statistics.median(stalls), max(stalls), statistics.median(times))
        print_row(name, *(f"{s * 1000:,.0f} ms" for s in seconds), ratio(stalls, times))


if __name__ == "__main__":
    main()
