"""Pastes a verdict's code into a real agent, and plays recorded conversations through it.

The model says what the recorded one said, less the calls that a follow-up has made for it. So this
measures the rules and their tokens, and not how a model takes to them. Where a tool takes a
reply as an argument, the model foresees its recorded answer. Its checks pass every result.
"""

from collections import defaultdict
from itertools import repeat

from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from benchmarks._recorded import (
    LOOKUP,
    SIGNAL,
    call_key,
    covers,
    next_result,
    recorded_outputs,
    recorded_tool,
    turns_of,
)
from benchmarks.savings import CheckMeter
from ddr_middleware.testing import ScriptedChatModel

REPLY = "return_direct_reply"


def replayed(runs, code, recorded):
    """Play each run. A call that it lacks is answered from the other `recorded` runs."""
    known, by_tool = {}, defaultdict(list)
    for run in recorded:
        for key, results in recorded_outputs(run["messages"]).items():
            known.setdefault(key, results[0])
            by_tool[key[0]] += (result for result in results if result.status != "error")
    typical = {
        tool: sorted(results, key=lambda result: len(result.text))[len(results) // 2]
        for tool, results in by_tool.items()
        if results
    }
    exec(code, pasted := {})
    return [Player(run, known | typical).play(pasted["direct"]) for run in runs]


def verdict(call, text):
    return {"verdict": "lookup" if LOOKUP.match(call["name"]) else "done", "incidental": ["id"]}


class Player:
    """The model and the tools of one conversation."""

    def __init__(self, run, fallbacks):
        self._run, self._fallbacks = run, fallbacks
        self._outputs = recorded_outputs(run["messages"])
        self._script, self._asked, self._followed = [], set(), set()

    def play(self, middleware):
        specs = [tool["function"] for tool in self._run["tools"]]
        tools = [recorded_tool(spec, self._result) for spec in specs if spec["name"] != SIGNAL]
        model = self._model = ScriptedChatModel(repeat(self._say), verdicts=verdict)
        agent, messages = create_agent(model, tools, middleware=[middleware]), []
        meter = CheckMeter()
        for turn in turns_of(self._run["messages"]):
            self._script = turn.said
            state = agent.invoke({"messages": messages + turn.opening}, {"callbacks": [meter]})
            messages = state["messages"]
        for message in (message for message in messages if isinstance(message, AIMessage)):
            message.usage_metadata = None  # The script's guess. Without it, both sides count o200k.
        tools = model.requests[0].tools
        return self._run | {"messages": messages, "tools": tools, "check_tokens": meter.tokens}

    def _say(self, messages):
        while self._script:
            said = self._script.pop(0)
            calls = [c for c in said.tool_calls if not any(covers(f, c) for f in self._followed)]
            # A call that comes again wants fresh data.
            self._followed -= {call_key(call["name"], call["args"]) for call in said.tool_calls}
            self._asked = {call_key(call["name"], call["args"]) for call in calls}
            if calls == said.tool_calls or any(call["name"] != SIGNAL for call in calls):
                return AIMessage(said.content, tool_calls=list(map(self._with_reply, calls)))
            if calls and not self._script:  # Its last lookups were made for it, so it answers.
                return calls[0]["args"].get("reply") or messages[-1].text
        return "The recording has no answer here."

    def _with_reply(self, call):
        offered = {t["function"]["name"]: t["function"] for t in self._model.requests[-1].tools}
        takes_reply = REPLY in offered.get(call["name"], {}).get("parameters", {}).get(
            "properties", ()
        )
        if takes_reply and self._script and not self._script[0].tool_calls:
            return call | {"args": call["args"] | {REPLY: self._script[0].text}}
        return call

    def _result(self, key):
        if key not in self._asked:
            self._followed.add(key)
        own = next_result(self._outputs.get(key))
        return own or self._fallbacks.get(key) or self._fallbacks[key[0]]
