"""Check the AgentDojo benchmark: a loopback model plays recorded runs, and must get their results.

Only the model's messages are played. The tools, the middleware and the checks really run. With no
recording of follow-ups, that arm plays the signal's, less the calls that follow-ups have made.
A gained pass is listed, and is no fault: a recording may have lost it to calls that raced.
"""

import argparse
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from langchain_core._api import LangChainBetaWarning

from benchmarks import dojo
from benchmarks._recorded import conversations, covers
from benchmarks._timing import print_header, print_row
from benchmarks.savings import SUFFIX, is_written
from tests.support.providers import ModelServer, Reply

_FOLLOW_UP = re.compile(r"^Also called (\w+)\((.*)\):$", re.MULTILINE)


class Result(NamedTuple):
    passed: bool
    calls: int


def player(runs):
    """Give a model that says, for each task, what was recorded next."""
    scripts = {
        run["messages"][1].text: [m for m in run["messages"] if is_written(m)] for run in runs
    }

    def reply(request):
        script = scripts[request.messages[1].text]
        followed = [found for m in request.messages for found in _FOLLOW_UP.findall(m.text)]
        while script:
            said = script.pop(0)
            calls = [c for c in said.tool_calls if not any(covers(f, c) for f in followed)]
            if calls or not said.tool_calls:
                return Reply(str(said.text), calls)
        return "[The recording has ended.]"

    return reply


def play(runs, tasks, arm, folder, version):
    """Give (task, result as played, result as recorded) for each run."""
    recorded = {r["id"]: Result(r["passed"], sum(map(is_written, r["messages"]))) for r in runs}
    with ModelServer(player(runs)) as server:
        model = dojo.streaming_model("openai:playback", server.openai_url)
        trials = dojo.run(
            model, [t for t in tasks if t.id in recorded], [arm], folder, version=version
        )
    return [
        (t.task, Result(bool(t.outcome and t.outcome.success), t.model_calls), recorded[t.task])
        for t in trials
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"it holds agentdojo-ARM{SUFFIX}")
    parser.add_argument("--arms", nargs="+", choices=dojo.ARMS, default=dojo.ARMS)
    arguments = parser.parse_args()
    files = {arm: arguments.folder / f"agentdojo-{arm}{SUFFIX}" for arm in dojo.ARMS}
    borrows = not files["follow"].is_file()
    files["follow"] = files["signal" if borrows else "follow"]
    if not (arms := [arm for arm in arguments.arms if files[arm].is_file()]):
        parser.error(f"{arguments.folder} holds no agentdojo-ARM{SUFFIX}")

    from benchmarks import _dojo_tasks

    warnings.simplefilter("ignore", LangChainBetaWarning)
    print_header("Arm", "Tasks", "Passed (recorded)", "Model calls (recorded)", "Gained", "Wrong")
    is_wrong = False
    for arm in arms:
        with tempfile.TemporaryDirectory() as folder:
            runs = list(conversations(files[arm]))
            played = play(runs, _dojo_tasks.tasks(), arm, Path(folder), _dojo_tasks.VERSION)
        may_save = arm == "follow" and borrows
        gained = [task for task, now, then in played if now.passed > then.passed]
        wrong = [
            task
            for task, now, then in played
            if now.passed < then.passed
            or now.calls > then.calls
            or (now.calls < then.calls and not may_save)
        ]
        totals = [[sum(row[side][part] for row in played) for side in (1, 2)] for part in (0, 1)]
        lists = (", ".join(tasks) or "none" for tasks in (gained, wrong))
        print_row(arm, len(played), *(f"{now} ({then})" for now, then in totals), *lists)
        is_wrong |= bool(wrong)
    return is_wrong


if __name__ == "__main__":
    sys.exit(main())
