"""Report what each set-up saved against the bare agent, from a folder of saved runs.

A file is `BENCHMARK-ARM.jsonl.gz`, and is set against `BENCHMARK-bare.jsonl.gz` on the tasks that
both hold. Tokens and times are the recorded ones where both files have them, and else are counted
and simulated. The cache is always simulated.
"""

import argparse
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from statistics import fmean

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from benchmarks._recorded import OUR_MESSAGES, conversations
from benchmarks._timing import print_header, print_row
from benchmarks._usage import tokens_of
from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.measure._eval.intervals import of_amounts, of_counts
from ddr_middleware.measure._prices import Prices, given_prices
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel

SUFFIX = ".jsonl.gz"
PRICES = Prices(2.5, 10)
CACHED_SHARE = 0.1
FRAMING = 4  # The tokens around each message and each call.
SECONDS_A_CALL, TOKENS_A_SECOND = 0.5, 50
SAVINGS = {
    "calls": "Calls saved",
    "bill": "Bill",
    "cached_bill": "Cached bill",
    "seconds": "Whole answer",
    "first_word": "First word",
}


@dataclass
class Cost:
    """One conversation's totals. The times are summed over its turns."""

    passed: bool
    calls: int = 0
    bill: float = 0
    cached_bill: float = 0
    seconds: float = 0
    first_word: float = 0


def is_written(message):
    return message.type == "ai" and OUR_MESSAGES.isdisjoint(message.response_metadata)


def as_sent(messages):
    """Give a thread as the model reads it. Each earlier request is a prefix of this one."""
    model = ScriptedChatModel(repeat(""))
    agent = create_agent(model, [], middleware=[DirectReturnMiddleware(chain=True)])
    agent.invoke({"messages": [*messages, HumanMessage("")]})
    return model.requests[0].messages[:-1]


def model_calls(run, reported):
    """Give each model call's message, with its input, cached and output tokens."""
    written = {message.id: message for message in run["messages"] if is_written(message)}
    read = held = count_tokens(compact_json(run["tools"]))
    for message in as_sent(run["messages"]):
        size = tokens_of(message) + FRAMING * (1 + len(getattr(message, "tool_calls", ())))
        if message.type == "system":
            held += size
        if said := written.get(message.id):
            usage = said.usage_metadata if reported else None
            tokens = (usage["input_tokens"], usage["output_tokens"]) if usage else (read, size)
            yield said, tokens[0], min(held, tokens[0]), tokens[1]
            held = tokens[0]
        read += size


def cost_of(run, prices, *, reported, timed):
    cost = Cost(run["passed"])
    for message, read, cached, output in model_calls(run, reported):
        cost.calls += 1
        cost.bill += prices.cost(read, output)
        cost.cached_bill += prices.cost(read - cached * (1 - CACHED_SHARE), output)
        writing = output / TOKENS_A_SECOND
        cost.seconds += SECONDS_A_CALL + writing
        # An answer is streamed. A reply that was written ahead, beside a call, is not.
        cost.first_word += SECONDS_A_CALL + (writing if message.tool_calls else 0)
    if timed:
        cost.seconds, cost.first_word = run["seconds"], run["first_word_seconds"]
    return cost


def saving(costs, bare, name):
    """Give the share of the bare agent's total that was saved, with its 95% interval."""
    after, before = ([getattr(cost, name) for cost in side] for side in (costs, bare))
    if not any(before):
        return "n/a"
    ratio = sum(after) / sum(before)
    # The delta method: a ratio of sums varies as these residuals do.
    high = of_amounts([a - ratio * b for a, b in zip(after, before, strict=True)]).high
    return f"{1 - ratio:z.0%}" + ("" if high is None else f" ±{100 * high / fmean(before):.0f}")


def compare(runs, bare_runs, prices):
    """Give a row's cells, for runs of the same tasks in the same order."""
    both = [*runs, *bare_runs]
    reported = all(m.usage_metadata for run in both for m in run["messages"] if is_written(m))
    timed = all("seconds" in run for run in both)
    costs, bare = (
        [cost_of(run, prices, reported=reported, timed=timed) for run in side]
        for side in (runs, bare_runs)
    )
    passed, bare_passed = (sum(cost.passed for cost in side) for side in (costs, bare))
    calls, bare_calls = (sum(cost.calls for cost in side) for side in (costs, bare))
    gained = of_counts([a.passed - b.passed for a, b in zip(costs, bare, strict=True)], bound=1)
    return (
        f"{passed} of {len(costs)} ({bare_passed})",
        f"{gained.low * len(costs):+z.0f} to {gained.high * len(costs):+z.0f}",
        f"{calls} ({bare_calls})",
        *(saving(costs, bare, name) for name in SAVINGS),
        f"{'reported' if reported else 'counted'}, {'measured' if timed else 'simulated'}",
    )


def rows(folder, prices=PRICES):
    """Give {file's name: cells}.

    Raises:
        ValueError: If a file cannot be read, or nothing can be compared.
    """
    saved = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            saved[path.name.removesuffix(SUFFIX)] = {run["id"]: run for run in conversations(path)}
        except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} does not hold saved runs: {error!r}") from error
    found = {}
    for name, runs in sorted(saved.items()):
        bare = saved.get(f"{name.partition('-')[0]}-bare", {})
        if runs is not bare and (ids := [task for task in runs if task in bare]):
            found[name] = compare([runs[i] for i in ids], [bare[i] for i in ids], prices)
    if not found:
        raise ValueError(f"{folder} must hold NAME-bare{SUFFIX}, and another arm of the same tasks")
    return found


def print_report(folder, prices=PRICES):
    found = rows(folder, prices)
    print_header(
        *("Run", "Tasks passed (bare)", "Difference", "Model calls (bare)"),
        *(*SAVINGS.values(), "Tokens, time"),
    )
    for name, cells in found.items():
        print_row(name, *cells)
    print(
        f"\nSavings against the bare agent, with 95% intervals over tasks. {prices.input:g} and "
        f"{prices.output:g} USD a million tokens; a simulated cache reads at a tenth."
    )


def add_prices(parser):
    parser.add_argument("--input-price", type=float, help="USD per million tokens (2.5)")
    parser.add_argument("--output-price", type=float, help="USD per million tokens (10)")


def prices_in(arguments):
    return given_prices(arguments.input_price, arguments.output_price) or PRICES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_prices(parser)
    arguments = parser.parse_args()
    try:
        print_report(arguments.folder, prices_in(arguments))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
