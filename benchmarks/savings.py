"""Report what each set-up saves against the bare agent, from a folder of saved runs.

A file is `BENCHMARK-ARM.jsonl.gz`, and is set against `BENCHMARK-bare.jsonl.gz` on the tasks that
both hold. Runs with the middleware are replayed through today's, with scripted verdicts, and every
check is charged. Tokens and times are the recorded ones where both sides have them, and else are
counted and simulated. The cache is always simulated, and never holds a check.
"""

import argparse
import logging
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from statistics import fmean

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage

from benchmarks._recorded import (
    CHAIN,
    LOOKUP,
    SIGNAL,
    SUFFIX,
    Replay,
    conversations,
    is_written,
    lookups_in,
    middleware_for,
    own_outputs,
    turns_of,
)
from benchmarks._timing import print_header, print_row
from benchmarks._usage import tokens_of
from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.measure._eval.intervals import of_amounts, of_counts
from ddr_middleware.measure._prices import Prices, given_prices
from ddr_middleware.measure._tokens import compact_json, count_tokens
from ddr_middleware.testing import ScriptedChatModel

PRICES = Prices(2.5, 10)
CACHED_SHARE = 0.1
FRAMING = 4  # The tokens around each message and each call.
SECONDS_A_CALL, TOKENS_A_SECOND = 0.5, 50
SAVINGS = {
    "calls": "Agent's calls saved",
    "bill": "Bill",
    "cached_bill": "Cached bill",
    "seconds": "Whole answer",
    "first_word": "First word",
}


@dataclass
class Cost:
    """One conversation's totals. `calls` are the agent's own, and the rest includes the checks."""

    passed: bool
    calls: int = 0
    checks: int = 0
    bill: float = 0
    cached_bill: float = 0
    seconds: float = 0
    first_word: float = 0

    def charge(self, prices, read, written, *, cached=0, is_streamed=False):
        self.bill += prices.cost(read, written)
        self.cached_bill += prices.cost(read - cached * (1 - CACHED_SHARE), written)
        writing = written / TOKENS_A_SECOND
        self.seconds += SECONDS_A_CALL + writing
        self.first_word += SECONDS_A_CALL + (0 if is_streamed else writing)


class CheckMeter(BaseCallbackHandler):
    """Collects each check's input and output tokens: as reported, or else as counted."""

    def __init__(self):
        self.tokens, self._sent = [], {}

    @staticmethod
    def is_check(metadata):
        return (metadata or {}).get("lc_source") == "direct_return_check"

    def on_chat_model_start(self, serialized, messages, *, run_id, metadata=None, **_):
        if self.is_check(metadata):
            self._sent[run_id] = messages[0]

    def on_llm_end(self, response, *, run_id, **_):
        if sent := self._sent.pop(run_id, None):
            answer = response.generations[0][0].message
            if _has_usage(answer):
                usage = answer.usage_metadata
                self.tokens.append([usage["input_tokens"], usage["output_tokens"]])
            else:
                self.tokens.append([sum(map(size_of, sent)), size_of(answer)])


def size_of(message):
    return tokens_of(message) + FRAMING * (1 + len(getattr(message, "tool_calls", ())))


def as_sent(messages):
    """A thread as the model reads it. Each earlier request is a prefix of this one."""
    model = ScriptedChatModel(repeat(""))
    agent = create_agent(model, [], middleware=[DirectReturnMiddleware(chain=True)])
    agent.invoke({"messages": [*messages, HumanMessage("")]})
    return model.requests[0].messages[:-1]


def model_calls(run, reported):
    """Each of the agent's calls: its message, and its input, cached and output tokens."""
    written = {message.id: message for message in run["messages"] if is_written(message)}
    read = held = count_tokens(compact_json(run["tools"]))
    for message in as_sent(run["messages"]):
        size = size_of(message)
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
    for message, read, cached, written in model_calls(run, reported):
        cost.calls += 1
        # An answer is streamed. A reply that was written ahead, beside a call, is not.
        cost.charge(prices, read, written, cached=cached, is_streamed=not message.tool_calls)
    for read, written in run.get("check_tokens", ()):
        cost.checks += 1
        cost.charge(prices, read, written)
    if timed:
        cost.seconds, cost.first_word = run["seconds"], run["first_word_seconds"]
    return cost


def saving(costs, bare, name):
    """The share of the bare agent's total that was saved, with its 95% interval."""
    after, before = ([getattr(cost, name) for cost in side] for side in (costs, bare))
    if not any(before):
        return "n/a"
    ratio = sum(after) / sum(before)
    # The delta method: a ratio of sums varies as these residuals do.
    high = of_amounts([a - ratio * b for a, b in zip(after, before, strict=True)]).high
    return f"{1 - ratio:z.0%}" + ("" if high is None else f" ±{100 * high / fmean(before):.0f}")


def compare(runs, bare_runs, prices):
    """A row's cells by their headings, for runs of the same tasks in the same order."""
    both = [*runs, *bare_runs]
    reported = all(_has_usage(m) for run in both for m in run["messages"] if is_written(m))
    timed = all("seconds" in run for run in both)
    costs, bare = (
        [cost_of(run, prices, reported=reported, timed=timed) for run in side]
        for side in (runs, bare_runs)
    )
    passed, bare_passed = (sum(cost.passed for cost in side) for side in (costs, bare))
    calls, bare_calls = (sum(cost.calls for cost in side) for side in (costs, bare))
    gained = of_counts([a.passed - b.passed for a, b in zip(costs, bare, strict=True)], bound=1)
    checks = [tokens for run in runs for tokens in run.get("check_tokens", ())]
    return {
        "Tasks passed (bare)": f"{passed} of {len(costs)} ({bare_passed})",
        "Difference": f"{gained.low * len(costs):+z.0f} to {gained.high * len(costs):+z.0f}",
        "Direct returns": sum(is_direct_return(m) for run in runs for m in run["messages"]),
        "Agent's calls (bare)": f"{calls} ({bare_calls})",
        "Checks": len(checks),
        "Their tokens in, out": ", ".join(str(sum(t[side] for t in checks)) for side in (0, 1)),
        **{heading: saving(costs, bare, name) for name, heading in SAVINGS.items()},
        "Tokens": "reported" if reported else "counted",
        "Time": "measured" if timed else "simulated",
    }


def _has_usage(message):
    return message.usage_metadata and not message.response_metadata.get("usage_is_estimate")


def set_ups(runs):
    """The options with which runs are replayed, by name. Each starts with an empty memory."""
    yield "cold start", {}
    if any(tool["function"]["name"] == CHAIN for tool in runs[0]["tools"]):
        yield "read_only", {"read_only": lookups_in(runs)}
    yield "succeeded", {"succeeded": {"*": lambda result: not result.text.startswith("Error")}}


def replayed(runs, bare_runs, known, options):
    middleware = middleware_for(runs, **options)
    for run, bare_run in zip(runs, bare_runs, strict=True):
        # Only in a task of one turn did the bare agent answer the same question.
        first, *later = turns_of(bare_run["messages"])
        meter = CheckMeter()
        played = Replay(run, None if later else first.answer, known).play(middleware, [meter])
        played.pop("seconds", None)
        yield played | {"check_tokens": meter.tokens}


def known_lookups(runs):
    """Every lookup's result by its `call_key`, and one for each tool by that tool's name."""
    found = {
        key: results[0]
        for run in runs
        for key, results in own_outputs(run["messages"]).items()
        if LOOKUP.match(key[0])
    }
    return found | {key[0]: r for key, r in found.items() if not r.text.startswith("Error")}


def saved_in(folder):
    saved = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        try:
            saved[path.name.removesuffix(SUFFIX)] = {run["id"]: run for run in conversations(path)}
        except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} does not hold saved runs: {error!r}") from error
    return saved


def rows(folder, prices=PRICES, *, replay=False):
    """Each row's cells, by the name of its file and set-up.

    Raises:
        ValueError: If a file cannot be read, or nothing can be compared.
    """
    saved, found = saved_in(folder), {}
    known = known_lookups(run for runs in saved.values() for run in runs.values()) if replay else {}
    for name, by_id in sorted(saved.items()):
        bare = saved.get(f"{name.partition('-')[0]}-bare", {})
        if by_id is bare or not (ids := [task for task in by_id if task in bare]):
            continue
        runs, bare_runs = [by_id[task] for task in ids], [bare[task] for task in ids]
        if replay and f'"{SIGNAL}"' in compact_json(runs[0]["tools"]):
            for label, options in set_ups(runs):
                played = list(replayed(runs, bare_runs, known, options))
                found[f"{name}, {label}"] = compare(played, bare_runs, prices)
        else:
            found[name] = compare(runs, bare_runs, prices)
    if not found:
        raise ValueError(f"{folder} must hold NAME-bare{SUFFIX}, and another arm of the same tasks")
    return found


def print_report(folder, prices=PRICES, *, replay=False):
    found = rows(folder, prices, replay=replay)
    print_header("Run", *next(iter(found.values())))
    for name, cells in found.items():
        print_row(name, *cells.values())
    print(
        f"\nSavings against the bare agent, with 95% intervals over tasks. Bills and times include "
        f"the checks.\n{prices.input:g} and {prices.output:g} USD a million tokens; a simulated "
        "cache reads at a tenth." + " Tasks passed are as recorded." * replay
    )


def add_prices(parser):
    parser.add_argument("--input-price", type=float, help="USD per million tokens (2.5)")
    parser.add_argument("--output-price", type=float, help="USD per million tokens (10)")


def prices_in(arguments):
    return given_prices(arguments.input_price, arguments.output_price) or PRICES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--as-recorded", action="store_true", help="price the runs, and replay none"
    )
    add_prices(parser)
    arguments = parser.parse_args()
    logging.getLogger("ddr_middleware").setLevel(logging.ERROR)  # Options name every suite's tools.
    try:
        print_report(arguments.folder, prices_in(arguments), replay=not arguments.as_recorded)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
