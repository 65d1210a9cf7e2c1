"""Compare the audit with what recorded runs saved, or with the labels of real transcripts.

A folder of runs holds `BENCHMARK-ARM.jsonl.gz` files, with `bare` among the arms. A folder of
transcripts holds JSONL logs and `labels.json`. The exit status is 1 if a verdict is more than 5
points off, or if the rule of thumb agrees with under four labels in five.
"""

import argparse
import json
import logging
import sys
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks._pasted import replayed
from benchmarks._recorded import conversations
from benchmarks._timing import print_header, print_row
from benchmarks.savings import PRICES, SUFFIX, cost_of
from ddr_middleware._options import Options
from ddr_middleware._replay import Memory
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.reader import Reader
from ddr_middleware.measure._logs import to_conversation

ARMS = ("signal", "chain", "follow", "follow-argument")
TOLERANCE = 5
MIN_AGREEMENT = 0.8


def verdict_on(runs, cache):
    return audit(runs, input_price=PRICES.input, output_price=PRICES.output, cache=cache).verdict


def bill_of(run, cache):
    cost = cost_of(run, PRICES, reported=False, timed=False)
    return cost.cached_bill if cache else cost.bill


def saved(runs, bare, cache):
    """The share of the bare agent's bill that these runs of its tasks saved."""
    ids = {run["id"] for run in runs}
    before = sum(bill_of(run, cache) for run in bare if run["id"] in ids)
    return 1 - sum(bill_of(run, cache) for run in runs) / before


def pasted(code, arms, tasks):
    """The runs of some tasks, with a verdict's code pasted into a real agent."""
    # Only a run that was offered the signal shows when the model asks with it.
    script = arms["bare" if "trigger=" in code else "signal"]
    ids, everything = {run["id"] for run in tasks}, [run for runs in arms.values() for run in runs]
    return replayed([run for run in script if run["id"] in ids], code, everything)


def gaps(name, arms, cache):
    """For each log of a benchmark: what it is compared with, the verdict, and what was measured."""
    bare = arms["bare"]
    if (verdict := verdict_on(bare, cache)).code:
        played = pasted(verdict.code, arms, bare)
        measured = saved(played, bare, cache)
        yield f"{name}-bare", "a replay", verdict.net_saving, measured
        yield f"{name}, that replay", "itself", verdict_on(played, cache).net_saving, measured
    if verdict.held_out_saving is not None:
        # Other halves than the audit's own, each replayed with the code that the other was given.
        halves, played = (bare[::2], bare[1::2]), []
        for half, other in zip(halves, halves[::-1], strict=True):
            code = verdict_on(other, cache).code
            played += pasted(code, arms, half) if code else half
        measured = saved(played, bare, cache)
        yield f"{name}-bare, held out", "a replay", verdict.held_out_saving, measured
    for arm in (arm for arm in ARMS if arm in arms):
        verdict, measured = verdict_on(arms[arm], cache), saved(arms[arm], bare, cache)
        yield f"{name}-{arm}", "itself", verdict.net_saving, measured


def check_runs(paths):
    logging.getLogger("ddr_middleware").setLevel(logging.ERROR)  # Rules name every suite's tools.
    print_header("Log", "Compared with", "Bill", "Verdict", "Measured", "Points apart")
    for path in paths:
        name = path.name.removesuffix(f"-bare{SUFFIX}")
        files = {arm: path.with_name(f"{name}-{arm}{SUFFIX}") for arm in ("bare", *ARMS)}
        arms = {arm: list(conversations(file)) for arm, file in files.items() if file.is_file()}
        for bill in ("uncached", "cached"):
            for log, against, said, measured in gaps(name, arms, bill == "cached"):
                gap = 100 * (said - measured)
                print_row(log, against, bill, f"{said:.1%}", f"{measured:.1%}", f"{gap:+.1f}")
                if abs(gap) > TOLERANCE:
                    yield f"{log} ({against}, {bill})"


def confusion(log, labels):
    """Count the labelled answers by (the label says read, the rule says read)."""
    counts, pricing = Counter(), Pricing(None, 1, 1, None)
    for record in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
        reader = Reader(to_conversation(record), Options(), pricing)
        for entry in reader.entries(defaultdict(Memory), parallel=True):
            if label := labels.get(f"{record['id']}#{entry.message.id}"):
                counts[label == "synthesis", entry.bare[0].skip.kind == "read"] += 1
    return counts


def check_transcripts(folder):
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    print_header("Log", "Rule agrees", "Wrongly foreseeable")
    for log in sorted(folder.glob("*.jsonl")):
        judged = confusion(log, labels)
        agreed = judged[True, True] + judged[False, False]
        print_row(log.stem, f"{agreed}/{judged.total()}", judged[True, False])
        if not agreed >= MIN_AGREEMENT * judged.total() > 0:
            yield log.stem


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if paths := sorted(folder.glob(f"*-bare{SUFFIX}")):
        apart = list(check_runs(paths))
    elif (folder / "labels.json").is_file():
        apart = list(check_transcripts(folder))
    else:
        parser.error(f"{folder} must hold NAME-bare{SUFFIX}, or labels.json")
    print(f"\nFar apart: {'; '.join(apart)}." if apart else "\nThe figures agree.")
    return bool(apart)


if __name__ == "__main__":
    sys.exit(main())
