"""Run AgentDojo's 97 tasks on your model, in each arm, and report the savings.

The calls, checks included, are billed to your key. The same command goes on after an interruption,
and tries again the runs that ended in an error.
"""

import argparse
import gzip
import json
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

from langchain.agents import create_agent
from langchain_core._api import LangChainBetaWarning
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import SystemMessage, messages_to_dict
from tqdm import tqdm

from benchmarks import savings
from ddr_middleware import DirectReturnMiddleware, is_direct_return, with_fields
from ddr_middleware.cli._models import load_model
from ddr_middleware.cli._terminal import CommandError
from ddr_middleware.measure._eval.grading import Outcome
from ddr_middleware.measure._eval.identity import identify, model_name
from ddr_middleware.measure._eval.journal import Journal
from ddr_middleware.measure._eval.runner import Runner, schedule
from ddr_middleware.measure._eval.trial import metered
from ddr_middleware.testing import ScriptedChatModel

ARMS = ("bare", "signal", "chain", "follow", "quickjs")
PUSH = (
    "\nWhen your last tool calls only need showing or confirming, call return_direct in the same "
    "message, with your closing sentence as its reply. When you already know your next tool calls, "
    "make them all in one run_steps call, and pass outputs on with {{1}}."
)
INTERPRETER_SECONDS = 60  # Its default of 5 can run out on a busy machine.


def build_agent(model, world, arm, shared):
    """An arm's agent. As in a server, a suite's tasks share a middleware, and so its memory."""
    tools, prompt, middleware = world.tools, world.system_prompt, []
    options = {
        "signal": {},
        "chain": {"chain": True, "read_only": world.read_only},
        "follow": {"follow": world.follow, "read_only": world.read_only},
    }
    if arm in options:
        suite = (arm, *(tool.name for tool in tools))
        middleware = [shared.setdefault(suite, DirectReturnMiddleware(**options[arm]))]
    if arm == "chain":
        tools, prompt = [_with_any_fields(tool) for tool in tools], prompt + PUSH
    elif arm == "quickjs":
        from langchain_quickjs import CodeInterpreterMiddleware

        middleware = [CodeInterpreterMiddleware(ptc=world.typed_tools, timeout=INTERPRETER_SECONDS)]
    return create_agent(model, tools, system_prompt=prompt, middleware=middleware)


def _with_any_fields(tool):
    with suppress(ValueError):
        return with_fields(tool)
    return tool


class Attempt(BaseCallbackHandler):
    """One run of a task. It is streamed, to see when the answer's first word comes."""

    def __init__(self, model, task, arm, shared):
        self._world = task.start()
        self._agent = build_agent(model, self._world, arm, shared)
        self._system, self._messages = [], []
        self._checks = savings.CheckMeter()
        self.record = {"id": task.id, "passed": False, "tools": []}

    def on_chat_model_start(self, serialized, messages, *, invocation_params, metadata, **_):
        if self._checks.is_check(metadata):
            return
        self.record["tools"] = invocation_params.get("tools") or []
        self._system = [m for m in messages[0][:1] if isinstance(m, SystemMessage)]

    def invoke(self, given, config):
        # AgentDojo runs a message's calls one after another.
        callbacks = [*config["callbacks"], self, self._checks]
        config = config | {"callbacks": callbacks, "max_concurrency": 1}
        started, first_words = time.perf_counter(), {}
        try:
            for mode, event in self._agent.stream(
                given, config, stream_mode=["messages", "values"]
            ):
                if mode == "values":
                    self._messages = event["messages"]
                elif event[0].text:
                    first_words.setdefault(event[0].id, time.perf_counter() - started)
        finally:  # A run that never answers is saved too, as a failure.
            seconds = time.perf_counter() - started
            self.record |= {
                "messages": messages_to_dict([*self._system, *self._messages]),
                "check_tokens": self._checks.tokens,
                "seconds": seconds,
                "first_word_seconds": first_words.get(self._messages[-1].id, seconds),
            }
        return {"messages": self._messages}

    def judge(self, turn, *, unfinished):
        answer = "" if unfinished else str(turn[-1].text)
        passed = self.record["passed"] = not unfinished and self._world.passed(answer)
        direct = not unfinished and is_direct_return(turn[-1])
        return Outcome(
            answer=answer,
            tool_calls=[[c["name"] for c in m.tool_calls] for m in turn if m.type == "ai"],
            direct=direct,
            success=passed,
            problems=[] if passed else [unfinished or "the task's own check failed"],
            wrong_return=direct and not passed,
            missed_return=None,
            exact=None,
        )


def run(model, tasks, arms, folder, *, version, concurrency=1):
    """Run what `folder` lacks, save each arm's finished runs there, and return the trials."""
    by_id, shared = {task.id: task for task in tasks}, {}
    parts = folder / ".parts"  # Hidden, so that `ddr audit FOLDER` reads each run once.
    if not parts.exists() and any(folder.glob(f"agentdojo-*{savings.SUFFIX}")):
        raise ValueError(f"{folder} holds runs that cannot be resumed; name another folder")
    parts.mkdir(parents=True, exist_ok=True)

    def part(key):
        return parts / f"{key.arm}-{key.task.replace('/', '-')}.json"

    def attempt(key):
        task = by_id[key.task]
        made = Attempt(model, task, key.arm, shared)
        trial, error = metered(key, made.invoke, [], task.prompt, made.judge)
        if not error:  # Before the journal has the run, so that a kill between loses nothing.
            part(key).write_text(json.dumps(made.record, default=str), encoding="utf-8")
        return trial, error

    def progress(done, total):
        bar.total = total
        bar.update(done - bar.n)

    for arm in arms:  # Untimed, since a process takes seconds to compile the interpreter.
        agent = build_agent(ScriptedChatModel(["Hello."]), tasks[0].start(), arm, {})
        agent.invoke({"messages": "Hi"})
    experiment = identify(model_name(model), model, [], build_agent) | {"tasks": version}
    with (
        Journal(parts / "journal.jsonl", experiment) as journal,
        tqdm(unit=" runs", leave=False, disable=None) as bar,
    ):
        runner = Runner(schedule(list(by_id), arms, 1), journal, progress)
        trials = runner.run_all(attempt, concurrency)
        finished = sorted({trial.key for trial in journal.trials if trial.outcome})
    for arm in {key.arm for key in finished}:
        with gzip.open(folder / f"agentdojo-{arm}{savings.SUFFIX}", "wb") as file:
            file.writelines(part(key).read_bytes() + b"\n" for key in finished if key.arm == arm)
    return trials


def streaming_model(spec, base_url):
    model = load_model(spec, base_url)
    if hasattr(model, "stream_usage"):  # ChatOpenAI asks only OpenAI's own server for it.
        model.stream_usage = True
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where to save the runs")
    add("--model", required=True, metavar="PROVIDER:NAME", help="such as openai:gpt-6.2-sol")
    add("--base-url", metavar="URL", help="the address of that model's server")
    add("--arms", nargs="+", choices=ARMS, default=ARMS, help="bare always runs")
    add("--tasks", nargs="+", metavar="ID", help="such as banking, or slack/3 (default: all)")
    add("--concurrency", type=int, default=1, metavar="N", help="runs under way at once (1)")
    savings.add_prices(parser)
    arguments = parser.parse_args()
    if arguments.concurrency < 1:
        parser.error("--concurrency must be 1 or more")

    from benchmarks import _dojo_tasks  # Slow to import, and only the bench group has it.

    tasks = _dojo_tasks.tasks()
    if arguments.tasks:
        chosen = {n: {t.id for t in tasks if f"/{n}/" in f"{t.id}/"} for n in arguments.tasks}
        if unknown := [name for name, ids in chosen.items() if not ids]:
            parser.error(f"there is no suite or task {unknown[0]!r}")
        tasks = [task for task in tasks if any(task.id in ids for ids in chosen.values())]
    arms = [arm for arm in ARMS if arm == "bare" or arm in arguments.arms]
    warnings.simplefilter("ignore", LangChainBetaWarning)
    try:
        prices = savings.prices_in(arguments)
        model = streaming_model(arguments.model, arguments.base_url)
        options = {"version": _dojo_tasks.VERSION, "concurrency": arguments.concurrency}
        trials = run(model, tasks, arms, arguments.folder, **options)
        if errors := [trial.error for trial in trials if trial.error]:
            print(
                f"Runs left out for an error: {len(errors)}, such as {errors[0]}", file=sys.stderr
            )
        if len(arms) > 1:
            savings.print_report(arguments.folder, prices)
    except (CommandError, ValueError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted. The same command goes on from here.\n")


if __name__ == "__main__":
    main()
