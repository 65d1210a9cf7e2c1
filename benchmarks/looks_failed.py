"""Measure the default failure checks: what they catch and flag, and how their time grows.

Usage: python -m benchmarks.looks_failed FOLDER [--show] [--speed]

FOLDER holds any number of these:

- `*.json` with labelled outputs, as `{"failed": [text, ...], "succeeded": [text, ...]}`. An
  optional `"look_alike"` lists the positions of the successes that resemble failures.
- `*.json` with labelled calls, as a list of `{"tool", "args", "output", "label", "language"}`. The
  label is `failure`, `success` or `lookalike`, and English is `en`. A real agent judges each.
- `*.jsonl` logs with one `{"messages": [...]}` a line, in OpenAI's chat format.
"""

import argparse
import json
import sysconfig
import time
import timeit
from functools import partial
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool

from benchmarks._agents import echo_tool
from benchmarks._timing import print_header, print_row
from ddr_middleware import DirectReturnMiddleware, is_direct_return, looks_failed
from ddr_middleware._decision.guess import fails_shown
from ddr_middleware._results.fields import is_repr, read
from ddr_middleware.testing import ScriptedChatModel, call, chain

# Each opening selects a scanner, and each unit starts a match that never completes.
OPENINGS = ["", '{"text": "', '{"a": ', "a: ", "a:\n", "<a>", "<html>", "1. http://a\n", "A(b=["]
UNITS = [
    *"a1 \n\"'\\{[<-.:#é_",
    "a.",
    "a ",
    "a:",
    "a=",
    "a\n",
    "1. a\n",
    "<a ",
    " at ",
    "aA",
    '\\"',
]
UNITS += ["1, ", "A(), ", "a_", "no "]
LABELS = ("failure", "success", "lookalike")
SMALL, LARGE = 20_000, 200_000


def result(content, name=None):
    return ToolMessage(content, tool_call_id="1", name=name)


CHECKS = {
    "`looks_failed`": lambda text: looks_failed(result(text)),
    "The check of a shown result": lambda text: fails_shown(result(text)),
    "The reader of fields": lambda text: (read(text), is_repr(text)),
}


def chain_goes_past(message):
    """Tell whether a real chain makes its second step, once its first has given this result."""
    name = message.name or "first"
    first = StructuredTool.from_function(lambda: message.content, name=name, description="Look.")
    model = ScriptedChatModel([chain(call(name), call("echo", text="Next")), "Done."])
    middleware = [DirectReturnMiddleware(chain=True)]
    agent = create_agent(model, [first, echo_tool()], middleware=middleware)
    return any(made.name == "echo" for made in agent.invoke({"messages": "Go"})["messages"])


def is_confirmed(case):
    """Tell whether a real agent says "Done." over a labelled call's output."""
    schema = {"type": "object", "properties": {name: {} for name in case["args"]}}
    tool = StructuredTool(
        name=case["tool"], description="Act.", args_schema=schema, func=lambda **_: case["output"]
    )
    made = call(case["tool"]) | {"args": case["args"]}
    model = ScriptedChatModel([[made, call("return_direct", reply="Done.")], "Let me see."])
    agent = create_agent(model, [tool], middleware=[DirectReturnMiddleware()])
    return is_direct_return(agent.invoke({"messages": "Go"})["messages"][-1])


def share(found, among):
    return f"{len(found)} of {len(among)} ({len(found) / len(among):.1%})" if among else ""


def report_calls(path, cases, listed):
    declined = [case for case in cases if not is_confirmed(case)]
    foreign = [case for case in cases if case.get("language", "en") != "en"]
    for name, among in (("behind a reply", cases), ("the same, not English", foreign)):
        kinds = ([case for case in among if case["label"] == label] for label in LABELS)
        print_row(path.name, name, *(share([c for c in k if c in declined], k) for k in kinds))
    for case in cases:
        if (case in declined) != (case["label"] == "failure"):
            label = "false alarm" if case in declined else "missed"
            listed.append((f"{label}, {case['tool']}", result(str(case["output"]))))


def report_labelled(path, listed):
    labelled = json.loads(path.read_text(encoding="utf-8"))
    if isinstance(labelled, list):
        report_calls(path, labelled, listed)
    if not isinstance(labelled, dict) or not {"failed", "succeeded"} <= labelled.keys():
        return
    failed, succeeded = ([result(text) for text in labelled[k]] for k in ("failed", "succeeded"))
    alike = [succeeded[position] for position in labelled.get("look_alike", ())]
    for name, check in (("hidden", looks_failed), ("shown", fails_shown)):
        flagged = [share(list(filter(check, kind)), kind) for kind in (failed, succeeded, alike)]
        print_row(path.name, name, *flagged)
    listed += [("missed", message) for message in failed if not looks_failed(message)]
    listed += [("false alarm", message) for message in filter(looks_failed, succeeded)]


def tool_results(path):
    with path.open(encoding="utf-8") as lines:
        messages = [m for line in lines if line.strip() for m in json.loads(line)["messages"]]
    calls = (made for message in messages for made in message.get("tool_calls") or ())
    names = {made["id"]: made["function"]["name"] for made in calls}
    return [
        result(message["content"] or "", names.get(message["tool_call_id"]))
        for message in messages
        if message["role"] == "tool"
    ]


def report_log(path, listed):
    """Logs have no labels, so a result with no plain sign of failure counts as a success."""
    results = tool_results(path)
    succeeded = [message for message in results if not fails_shown(message)]
    flagged = list(filter(looks_failed, succeeded))
    passed = list(filter(chain_goes_past, succeeded))
    shares = (share(found, succeeded) for found in (flagged, passed))
    print_row(path.name, len(results), len(results) - len(succeeded), *shares)
    listed += [("flagged", message) for message in flagged]


def report_standard_library():
    files = Path(sysconfig.get_path("stdlib")).rglob("*")
    kinds = (".py", ".txt", ".rst", ".md")
    files = [path for path in files if path.suffix in kinds and "site-packages" not in path.parts]
    refused = [p for p in files if fails_shown(result(p.read_text("utf-8", errors="replace")))]
    print(
        f"\nText files of Python's standard library that cannot be shown: {share(refused, files)}"
    )


def seconds(check, text):
    return min(timeit.Timer(partial(check, text), timer=time.process_time).repeat(3, number=1))


def report_growth():
    shapes = [(opening, unit) for opening in OPENINGS for unit in UNITS]
    print(f"\nFrom {SMALL:,} to {LARGE:,} characters, on {len(shapes)} adversarial shapes:\n")
    print_header("Check", "Steepest growth", "Slowest")
    for name, check in CHECKS.items():
        times = [
            [seconds(check, f"{opening}{unit * (size // len(unit))}>") for size in (SMALL, LARGE)]
            for opening, unit in shapes
        ]
        # Below a millisecond, the ratio is noise.
        growth = [large / max(small, 1e-3) for small, large in times]
        steepest = shapes[growth.index(max(growth))]
        slowest = max(large for _, large in times)
        print_row(name, f"{max(growth):.1f}, on {steepest}", f"{slowest * 1e3:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds labelled outputs and logs")
    parser.add_argument("--show", action="store_true", help="print misses and flagged outputs")
    parser.add_argument("--speed", action="store_true", help="also time adversarial inputs")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    listed = []
    print_header("Set", "Judged as", "Failures caught", "Successes flagged", "Look-alikes flagged")
    for path in sorted(options.folder.glob("*.json")):
        report_labelled(path, listed)
    print()
    print_header(
        "Log", "Results", "Plain failures", "Of the rest, flagged when hidden", "A chain goes past"
    )
    for path in sorted(options.folder.glob("*.jsonl")):
        report_log(path, listed)
    report_standard_library()
    for label, message in listed if options.show else ():
        print(f"{label}: {message.text[:300]!r}")
    if options.speed:
        report_growth()


if __name__ == "__main__":
    main()
