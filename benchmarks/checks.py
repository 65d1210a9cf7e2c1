"""What the memory of forms lets through, and how many checks it spares.

    python -m benchmarks.checks [--calls FILE ...] [--runs FOLDER] [--show]

Every check gets the true verdict, so this measures the memory, and no checker.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks._labelled import SETS, Player, read_lines, recorded_sets
from benchmarks._timing import print_header, print_row

COLD, WARM = 8, 50  # A tool's first successes, and those after which it counts as warm.


def play(cases):
    """Each case in order, with its outcome and the number of earlier calls of its tool."""
    by_tool = defaultdict(list)
    for case in cases:
        by_tool[case["tool"], case["description"]].append(case)
    for calls in by_tool.values():
        player = Player(calls)
        for earlier, case in enumerate(calls):
            yield case, player.play(case), earlier


def share(passes):
    return f"{sum(passes)} of {len(passes)} ({sum(passes) / max(len(passes), 1):.0%})"


def report_set(name, played):
    failures = [o.is_unchecked_pass for case, o, _ in played if case["verdict"] == "no"]
    successes = [(o, n) for case, o, n in played if case["verdict"] == "done"]
    print_row(
        name,
        f"{sum(failures)} of {len(failures)}",
        share([o.is_unchecked_pass for o, n in successes if n < COLD]),
        share([o.is_unchecked_pass for o, _ in successes]),
        share([o.is_unchecked_pass for o, n in successes if n >= WARM]),
        sum(not o.is_direct for o, _ in successes),
    )


def show(played):
    spared, made = Counter(), Counter()
    for case, outcome, _ in played:
        if case["verdict"] == "done":
            made[case["tool"]] += 1
            spared[case["tool"]] += outcome.is_unchecked_pass
        elif outcome.is_unchecked_pass:
            print(f"Passed with no check: {json.dumps(case, ensure_ascii=False)}")
    print(", ".join(f"{tool} {spared[tool]}/{made[tool]}" for tool in made))


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--calls", type=Path, nargs="*", default=SETS.values(), metavar="FILE")
    parser.add_argument("--runs", type=Path, metavar="FOLDER", help="recorded runs to play too")
    parser.add_argument("--show", action="store_true", help="list each tool, and what got through")
    given = parser.parse_args(arguments)
    sets = {path.name.partition(".")[0]: read_lines(path) for path in given.calls}
    sets |= recorded_sets(given.runs)
    print_header(
        "Calls",
        "Failures passed with no check",
        f"No check: a tool's first {COLD} successes",
        "No check: all successes",
        f"No check: after {WARM}",
        "Successes declined",
    )
    played = {name: list(play(cases)) for name, cases in sets.items()}
    for name, outcomes in played.items():
        report_set(name, outcomes)
    for outcomes in played.values() if given.show else ():
        show(outcomes)


if __name__ == "__main__":
    main()
