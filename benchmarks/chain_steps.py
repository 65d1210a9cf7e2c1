"""The CPU time of a chain's step, against the same tool round driven by an instant model."""

import argparse
import asyncio
import json
import statistics

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from benchmarks._agents import RoundByRound, echo_tool
from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio
from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import call, chain

LENGTHS = (5, 25)
SIZES = (10_000, 100_000, 1_000_000)
ROW = {"id": 7, "item": "Desk lamp", "city": "Lyon"}
LINE = "One more line of an ordinary file.\n"


def turn(steps, tools, *, middleware=True, chained=True, runner=None):
    """Give a function that runs these steps as one turn."""
    rounds = [[chain(*steps)]] if chained else [[step] for step in steps]
    ours = [DirectReturnMiddleware(chain=True)] if middleware else []
    agent = create_agent(RoundByRound(calls=lambda: rounds), tools, middleware=ours)

    def run():
        asked = {"messages": "Go"}
        state = runner.run(agent.ainvoke(asked)) if runner else agent.invoke(asked)
        assert len(state["messages"]) == 2 * (len(steps) + chained + 1), "the chain stopped"

    return run


def report_steps(kind, runner, rounds):
    ways = {
        "bare": {"middleware": False, "chained": False},
        "unchained": {"chained": False},
        "chain": {},
    }
    steps = [call("echo", text=f"Line {number}") for number in range(max(LENGTHS))]
    arms = {
        (way, length): turn(steps[:length], [echo_tool()], runner=runner, **options)
        for way, options in ways.items()
        for length in (1, *LENGTHS)
    }
    times = interleave(arms, rounds, cpu_time)
    for length in LENGTHS:
        # Less a turn of one step, which leaves out the answer and the `run_steps` call itself.
        step = {
            way: [
                (long - short) / (length - 1)
                for long, short in zip(times[way, length], times[way, 1], strict=True)
            ]
            for way in ways
        }
        print_row(
            length,
            kind,
            f"{statistics.median(step['bare']) * 1000:.1f} ms",
            ratio(step["chain"], step["bare"]),
            ratio(step["chain"], step["unchained"]),
            ratio(times["chain", length], times["bare", length]),
        )


def text(size):
    return LINE * (size // len(LINE))


def records(size):
    return json.dumps({"rows": [ROW] * (size // len(json.dumps(ROW)))})


# Each load gives a step's output at a size, and what the next step takes of it.
LOADS = {
    "Text, not passed on": (text, "Next"),
    "Text, passed on whole": (text, "{{%d}}"),
    "JSON, one field passed on": (records, "{{%d.rows.1.city}}"),
}


def with_output(output, argument):
    def work(text: str) -> str:
        """Give a large output."""
        return output

    later = [call("work", text=argument.replace("%d", str(n))) for n in range(1, min(LENGTHS))]
    return turn([call("work", text="First"), *later], [StructuredTool.from_function(work)])


def report_growth(name, rounds):
    output, argument = LOADS[name]
    times = interleave({n: with_output(output(n), argument) for n in SIZES}, rounds, cpu_time)
    growth = (ratio(times[size * 10], times[size]) for size in SIZES[:-1])
    print_row(name, *growth, f"{statistics.median(times[SIZES[-1]]) * 1000:,.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    print_header(
        "Steps, instant model",
        "Run",
        "Bare round",
        "Step / bare round",
        "Step / round with the middleware",
        "Whole turn / bare",
    )
    with asyncio.Runner() as runner:
        report_steps("sync", None, rounds)
        report_steps("async", runner, rounds)
    print()
    spans = (f"{size // 1000:,} to {size // 100:,} KB" for size in SIZES[:-1])
    print_header(f"Each of {min(LENGTHS)} steps gives", *spans, "Turn at the largest")
    for name in LOADS:
        report_growth(name, max(rounds // 10, 2))


if __name__ == "__main__":
    main()
