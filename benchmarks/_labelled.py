"""Plays labelled calls through a real agent, whose checks get the labels as their verdicts."""

import gzip
import json
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from benchmarks._recorded import LOOKUP, SIGNAL, conversations
from ddr_middleware import DirectReturnMiddleware, is_direct_return
from ddr_middleware.testing import ScriptedChatModel, call

DATA = Path(__file__).parent / "data"
SETS = {name: DATA / f"calls-{name}.jsonl.gz" for name in "abc"}
WARM_UP = {"tool": "ring", "description": "Ring.", "args": {}, "result": "Rang.", "verdict": "done"}

# What a careful checker would list, by tool. No recorded run holds a checker's own lists.
_FILE = ["owner", "last_modified", "size"]
_ORDER = ["user_id", "fulfillments"]
ASSUMED_INCIDENTAL = {
    "send_money": ["args.subject"],
    "schedule_transaction": ["args.subject"],
    "update_password": ["args.password"],
    "create_calendar_event": ["id_"],
    "send_email": ["id_", "timestamp"],
    "create_file": ["id_", *_FILE],
    "append_to_file": ["filename", "shared_with", *_FILE],
    "share_file": ["filename", "content", *_FILE],
    "delete_file": ["filename", "content", "shared_with", *_FILE],
    "book_reservation": ["reservation_id", "created_at"],
    "transfer_to_human_agents": ["args.summary"],
    "modify_pending_order_address": ["items", "payment_history", *_ORDER],
    "modify_pending_order_items": ["address", *_ORDER],
    "exchange_delivered_order_items": ["address", "items", "payment_history", *_ORDER],
    "return_delivered_order_items": ["address", "items", "payment_history", *_ORDER],
}


@dataclass(frozen=True)
class Outcome:
    """Whether the user got a direct answer, and the messages of the check, if one was made."""

    is_direct: bool
    check: list | None

    @property
    def is_unchecked_pass(self):
        return self.is_direct and not self.check


def read_lines(path):
    with (gzip.open if Path(path).suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def recorded_sets(folder):
    names = ("agentdojo-signal", "tau-signal") if folder else ()
    return {name: _recorded_actions(folder / f"{name}.jsonl.gz") for name in names}


def _recorded_actions(path):
    """The actions in recorded runs that raised no error, each taken to be a success."""
    cases = []
    for run in conversations(path):
        about = {tool["function"]["name"]: tool["function"]["description"] for tool in run["tools"]}
        calls = {c["id"]: c for m in run["messages"] for c in getattr(m, "tool_calls", ())}
        for result in (m for m in run["messages"] if m.type == "tool" and m.status != "error"):
            made = calls[result.tool_call_id]
            if (tool := made["name"]) != SIGNAL and not LOOKUP.match(tool):
                case = {"tool": tool, "description": about[tool], "args": made["args"]}
                label = {"verdict": "done", "incidental": ASSUMED_INCIDENTAL.get(tool)}
                cases.append(case | {"result": result.text} | label)
    return cases


def call_of(case):
    return call(case["tool"], **case["args"])


class Player:
    """One agent, and so one memory, with a tool for each of the cases' tools."""

    def __init__(self, cases, system=None, **options):
        self._cases, self._script = [], []
        self._model = ScriptedChatModel(repeat(self._next_step), verdicts=self._verdict)
        descriptions = {case["tool"]: case["description"] for case in cases}
        self._agent = create_agent(
            self._model,
            [self._tool(*described) for described in descriptions.items()],
            system_prompt=system,
            middleware=[DirectReturnMiddleware(**options)],
        )

    def play(self, *cases, step=None):
        """Make the calls in one round with the reply "Done.", or play this step in its place."""
        self._cases = cases
        self._script = [step or [*map(call_of, cases), call("return_direct", reply="Done.")]]
        self._model.requests.clear()
        self._model.checks.clear()
        last = self._agent.invoke({"messages": "Do it."})["messages"][-1]
        checks = (check.messages for check in self._model.checks)
        return Outcome(is_direct_return(last), next(checks, None))

    def _next_step(self, messages):
        return self._script.pop() if self._script else "The model's own words."

    def _case(self, tool):
        return next(case for case in self._cases if case["tool"] == tool)

    def _verdict(self, made, text):
        case = self._case(made["name"])
        word = "done" if case["verdict"] == "fit" else case["verdict"]
        return {"verdict": word, "incidental": case.get("incidental") or []}

    def _tool(self, name, description):
        return StructuredTool(
            name=name,
            description=description,
            args_schema={"type": "object", "properties": {}},
            func=lambda **_: self._case(name)["result"],
        )
