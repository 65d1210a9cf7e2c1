"""What checks cost: tokens a request, time for a remembered result, and the memory's size.

python -m benchmarks.check_cost [--runs FOLDER]
"""

import argparse
import gc
import json
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks import savings
from benchmarks._labelled import SETS, WARM_UP, Player, call_of, read_lines, recorded_sets
from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import Question, Verdict
from ddr_middleware._checks.request import QUIET_FAILURES, messages_for

SIZES = (10_000, 100_000, 1_000_000)
RESULTS = (10_000, 30_000, 100_000)

# By the size in characters: arguments, and a result that repeats them.
SHAPES = {
    "One long text, echoed in JSON": lambda size: _record({"text": _prose(size)}),
    "One long text, echoed in prose": lambda size: (
        {"text": _prose(size)},
        f"Saved {_prose(size)}.",
    ),
    "A long list, echoed": lambda size: _record({"rows": [*range(10**7, 10**7 + size // 10)]}),
    "A long list of equal numbers, echoed": lambda size: _record({"rows": [7] * (size // 3)}),
    "Many arguments, echoed": lambda size: _record(_many(size)),
    "Many arguments, echoed in prose": lambda size: (_many(size), " ".join(_many(size).values())),
    "Many equal arguments, echoed": lambda size: _record(dict.fromkeys(_many(size), 7)),
    "A long result that repeats nothing": lambda size: ({}, _prose(size)),
}


def _prose(size):
    return "Item 17 was kept on 2027-01-04, as agreed. " * (size // 43) + "End"


def _many(size):
    return {f"key{n:06}": f"value{n:06}" for n in range(size // 28)}


def _record(arguments):
    return arguments, json.dumps({"state": "saved", **arguments})


def question(case):
    return Question(call=call_of(case), description=case["description"], text=case["result"])


def request_tokens(questions):
    return sum(map(savings.size_of, messages_for(questions)))


def report_tokens(sets):
    print_header("Calls", "Mean tokens in", "Median", "Most", "More in a checker's first request")
    for name, cases in sets.items():
        asked = list(map(question, cases))
        tokens = [request_tokens([one]) for one in asked]
        extra = request_tokens([asked[0], *QUIET_FAILURES]) - tokens[0]
        print_row(
            name,
            f"{statistics.mean(tokens):.0f}",
            statistics.median_low(tokens),
            max(tokens),
            extra,
        )


def report_time():
    """CPU time of a whole run of an agent, after a check has confirmed a small call like it."""
    print_header(
        "Result", "Remembered at 1 MB", "100 kB / 10 kB", "1 MB / 100 kB", "Seconds at 1 MB"
    )
    for name, shape in SHAPES.items():
        small, *cases = (
            WARM_UP | dict(zip(("args", "result"), shape(size), strict=True))
            for size in (200, *SIZES)
        )
        player = Player([small])
        player.play(small)
        is_remembered = player.play(cases[-1]).is_unchecked_pass
        arms = {size: partial(player.play, case) for size, case in zip(SIZES, cases, strict=True)}
        least, middle, most = interleave(arms, 3, cpu_time, warm_up=False).values()
        ratios = ratio(middle, least), ratio(most, middle)
        print_row(name, "yes" if is_remembered else "no", *ratios, f"{min(most):.2f}")


def report_memory():
    """The memory is taught directly, since an agent would take an hour over as many checks."""
    print_header("Different results confirmed", "Memory's size")
    memory = Memory()
    for number in range(1, RESULTS[-1] + 1):
        result = json.dumps({f"field{number}": number})
        memory.learn(question(WARM_UP | {"result": result}), Verdict("done", (f"field{number}",)))
        if number in RESULTS:
            print_row(f"{number:,}", f"{size_of(vars(memory)) / 1e6:.1f} MB")


def size_of(root):
    """The bytes of an object and of all that it holds."""
    sizes, pending = {}, [root]
    while pending:
        if id(item := pending.pop()) not in sizes and not isinstance(item, type):
            sizes[id(item)] = sys.getsizeof(item)
            pending += gc.get_referents(item)
    return sum(sizes.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=Path, metavar="FOLDER", help="recorded runs to count too")
    runs = parser.parse_args().runs
    sets = {f"calls-{name}": read_lines(path) for name, path in SETS.items()}
    report_tokens(sets | recorded_sets(runs))
    print()
    report_time()
    print()
    report_memory()


if __name__ == "__main__":
    main()
