"""Play recorded runs through two commits, and list what differs in requests, checks and answers."""

import argparse
import difflib
import json
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks._recorded import SUFFIX, Replay, conversations, middleware_for

ROOT = Path(__file__).parent.parent


def observed(folder):
    """For each conversation, what the model and its checker were sent, and the user was told."""
    logging.getLogger("ddr_middleware").setLevel(logging.ERROR)  # Options name every suite's tools.
    seen = {}
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        runs = list(conversations(path))
        middleware = middleware_for(runs)  # One for a file, so that its memory is put to use.
        for run in runs:
            replay = Replay(run)
            messages = replay.play(middleware)["messages"]
            seen[f"{path.name} {run['id']}"] = {
                "answers": [
                    ["direct" if "direct_return" in m.response_metadata else "model", m.content]
                    for m in messages
                    if m.type == "ai" and not m.tool_calls
                ],
                "requests": [[r.tools, *map(_as_sent, r.messages)] for r in replay.model.requests],
                "checks": [
                    list(map(_as_sent, check.messages))
                    for check in getattr(replay.model, "checks", ())
                ],
            }
    return seen


def _as_sent(message):
    keys = ("type", "content", "tool_calls", "tool_call_id", "status")
    return {key: value for key in keys if (value := getattr(message, key, None))}


def observed_at(commit, folder):
    """Play the runs in a process that imports that commit's package, or else the working tree's."""
    with tempfile.TemporaryDirectory() as checkout:
        if commit:
            archive = subprocess.check_output(
                ["git", "archive", commit, "ddr_middleware"], cwd=ROOT
            )
            subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        command = [sys.executable, "-m", __spec__.name, folder.resolve(), "--print"]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        return json.loads(subprocess.check_output(command, cwd=checkout, env=environment))


def report(old, new):
    """Print what differs, and return the number of conversations in which anything does."""
    changed = [name for name in old if old[name] != new[name]]
    for name in changed:
        part = next(part for part in old[name] if old[name][part] != new[name][part])
        lines = (json.dumps(side[name][part], indent=1).splitlines() for side in (old, new))
        differing = [line for line in difflib.unified_diff(*lines, n=0) if line[0] in "+-"]
        print(f"{name}: its {part} differ", *(line[:200] for line in differing[2:10]), sep="\n  ")
    for label, seen in (("Old", old), ("New", new)):
        requests, checks = (sum(len(o[p]) for o in seen.values()) for p in ("requests", "checks"))
        direct = sum(by == "direct" for one in seen.values() for by, _ in one["answers"])
        print(f"{label}: {requests:,} requests, {checks:,} checks, {direct:,} direct answers")
    print(f"{len(changed)} of {len(old)} conversations differ")
    return len(changed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the runs, as *.jsonl.gz")
    parser.add_argument("--old", default="HEAD", help="a commit (default: HEAD)")
    parser.add_argument("--new", help="a commit (default: the working tree)")
    parser.add_argument("--print", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not any(given.folder.glob("*.jsonl.gz")):
        parser.error(f"{given.folder} holds no *.jsonl.gz file")
    if given.print:
        json.dump(observed(given.folder), sys.stdout)
    elif report(observed_at(given.old, given.folder), observed_at(given.new, given.folder)):
        sys.exit(1)


if __name__ == "__main__":
    main()
