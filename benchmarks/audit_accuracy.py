"""Compare the audit with what recorded runs saved, or with the labels of real transcripts.

A folder of runs holds `BENCHMARK-ARM.jsonl.gz` files, with `bare` among the arms. A folder of
transcripts holds JSONL logs, `labels.json` and a `README.md` whose tables give each log's counts,
`Ceiling` and `All three, 90`. The exit status is 1 if a target is missed.
"""

import argparse
import json
import logging
import sys
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

from benchmarks._pasted import replayed
from benchmarks._recorded import conversations
from benchmarks._timing import print_header, print_row
from benchmarks.savings import PRICES as RUN_PRICES
from benchmarks.savings import SUFFIX, cost_of
from ddr_middleware._options import Options
from ddr_middleware.measure import audit
from ddr_middleware.measure._audit.calls import read_calls
from ddr_middleware.measure._logs import to_conversation

ARMS = ("bare", "signal", "chain", "follow", "follow-argument")
RUN_TOLERANCE = 8
SHARE_TOLERANCE = 2
ESTIMATE_TOLERANCE = 4
MIN_AGREEMENT = 0.8
PRICES = {"input_price": RUN_PRICES.input, "output_price": RUN_PRICES.output}


def saved(runs, bare):
    """Give the share of the bare agent's bill that these runs of its tasks saved."""
    by_id = {run["id"]: run for run in bare}
    after, before = (
        sum(cost_of(run, RUN_PRICES, reported=False, timed=False).bill for run in side)
        for side in (runs, [by_id[run["id"]] for run in runs])
    )
    return 1 - after / before


def print_gap(log, against, verdict, measured):
    """Print a row, and say whether the verdict is close enough."""
    gap = 100 * (verdict.net_saving - measured)
    print_row(log, against, f"{verdict.net_saving:.1%}", f"{measured:.1%}", f"{gap:+.1f}")
    return abs(gap) <= RUN_TOLERANCE


def saved_by_line(verdict, arms, tasks):
    """Give what a verdict's line saves on these tasks, when it is pasted into a real agent."""
    if not (line := verdict.configuration):
        return 0
    # Only a run that was offered the signal shows when the model asks with it.
    script = arms["signal" if "trigger=" not in line and "signal" in arms else "bare"]
    everything = [run for runs in arms.values() for run in runs]
    played = replayed([run for run in script if run["id"] in tasks], line, everything)
    return saved(played, arms["bare"])


def compare_with_runs(name, arms, held_out):
    """Print the rows of one benchmark or suite, and say which targets they meet."""
    bare, met = arms["bare"], {}
    ids = [run["id"] for run in bare]
    verdict = audit(bare, **PRICES).verdict
    measured = saved_by_line(verdict, arms, ids)
    met["its line"] = print_gap(f"{name}-bare", "its line, replayed", verdict, measured)
    if held_out:
        for half in (0, 1):
            found = audit(bare[half::2], **PRICES).verdict
            measured = saved_by_line(found, arms, ids[1 - half :: 2])
            print_gap(f"{name}-bare, half {half + 1}", "its line, on the other", found, measured)
    if "follow" in arms:
        measured = saved(arms["follow"], bare)
        met["advice"] = print_gap(f"{name}-bare", "the `follow` run", verdict, measured)
    for arm, runs in arms.items():
        if runs is not bare:
            observed = audit(runs, **PRICES).verdict
            met[arm] = print_gap(f"{name}-{arm}", "the run itself", observed, saved(runs, bare))
    return met


def reference_figures(readme):
    """Give {log: {column: cell}} from all of the README's tables."""
    figures, header = defaultdict(dict), []
    for line in readme.read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not line.startswith("|"):
            header = []
        elif not header:
            header = cells
        else:
            figures[cells[0]].update(zip(header, cells, strict=True))
    return figures


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def records_of(log):
    with log.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def confusion(records, labels):
    """Count the labelled answers by (label says read, rule says read)."""
    counts = Counter()
    for record in records:
        for call in read_calls(to_conversation(record), Options(), parallel=True):
            if label := labels.get(f"{record['id']}#{call.index}"):
                counts[label == "synthesis", call.ending.kind == "read"] += 1
    return counts


def compare_with_labels(log, expected, labels):
    """Print one log's row, and say which targets it meets. The references omit tools' schemas."""
    records = records_of(log)
    report = audit(records, **PRICES)
    counts = [report.conversations, report.model_calls, report.final_calls]
    wanted = [int(expected[column]) for column in ("Conversations", "Model calls", "Final calls")]
    rounds = f"{report.parallel_rounds}/{report.rounds}"
    share, estimate = 100 * report.final_share, 100 * report.net_saving.estimate
    wanted_share, wanted_estimate = (
        float(expected[column].rstrip("%")) for column in ("Ceiling", "All three, 90")
    )
    judged = confusion(records, labels)
    agreed = judged[True, True] + judged[False, False]
    print_row(
        log.stem,
        " / ".join(map(str, counts)),
        f"{share:.1f}% ({wanted_share:.1f}%)",
        f"{estimate:+.1f}% ({wanted_estimate:+.1f}%)",
        f"{agreed}/{judged.total()}",
        judged[True, False],
    )
    return {
        "counts": counts == wanted and rounds == expected["Parallel rounds"].split()[0],
        "final share": abs(share - wanted_share) <= SHARE_TOLERANCE,
        "estimate": abs(estimate - wanted_estimate) <= ESTIMATE_TOLERANCE,
        "agreement": agreed >= MIN_AGREEMENT * judged.total() > 0,
    }


def check_runs(paths, by_suite):
    logging.getLogger("ddr_middleware").setLevel(logging.ERROR)  # A line names every suite's tools.
    print_header("Log", "Compared with", "Verdict", "Measured", "Points apart")
    groups = defaultdict(lambda: defaultdict(list))
    for path, arm in product(paths, ARMS):
        name = path.name.removesuffix(f"-bare{SUFFIX}")
        file = path.with_name(f"{name}-{arm}{SUFFIX}")
        for run in conversations(file) if file.is_file() else ():
            groups[run["id"].rpartition("/")[0] if by_suite else name][arm].append(run)
    return {name: compare_with_runs(name, arms, not by_suite) for name, arms in groups.items()}


def check_transcripts(folder):
    figures, labels = reference_figures(folder / "README.md"), read_json(folder / "labels.json")
    print_header(
        "Log, without schemas",
        "Conversations / calls / final",
        "Final share (reference)",
        "Estimate (reference)",
        "Rule agrees",
        "Wrongly ahead",
    )
    logs = sorted(folder.glob("*.jsonl"))
    return {log.stem: compare_with_labels(log, figures[log.stem], labels) for log in logs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--by-suite", action="store_true", help="audit each suite's runs apart")
    arguments = parser.parse_args()
    folder = arguments.folder
    if paths := sorted(folder.glob(f"*-bare{SUFFIX}")):
        met = check_runs(paths, arguments.by_suite)
    elif all((folder / name).is_file() for name in ("README.md", "labels.json")):
        met = check_transcripts(folder)
    else:
        parser.error(f"{folder} must hold NAME-bare{SUFFIX}, or README.md and labels.json")
    missed = [f"{log}: {name}" for log in met for name, ok in met[log].items() if not ok]
    print(f"\nMissed: {'; '.join(missed)}." if missed else "\nThe figures agree.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
