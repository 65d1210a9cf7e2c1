"""Plays recorded conversations through a real agent, with a script for its model and its checks.

It uses public names only, so that it runs against version 0.3.0 and every later commit.
"""

import gzip
import inspect
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import repeat

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage, messages_from_dict
from langchain_core.tools import StructuredTool, ToolException

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel

SUFFIX = ".jsonl.gz"
UNRECORDED = "[The recording has nothing for this.]"
SIGNAL, CHAIN = "return_direct", "run_steps"
OUR_ARGUMENTS = ("return_direct", "return_direct_reply")
OUR_MESSAGES = {"direct_return", "direct_return_step", "direct_return_follow"}

# In AgentDojo and τ-bench, every other tool acts.
LOOKUP = re.compile("(check|find|get|list|read|search)_|(calculate|think)$")
# The new ids and creation times in an action's result.
INCIDENTAL = {
    "book_reservation": ["reservation_id", "created_at"],
    "create_calendar_event": ["id_"],
    "create_file": ["id_", "last_modified"],
    "send_email": ["id_", "timestamp"],
}
# In the recordings of follow-ups, a wrapper joined their output to a tool's own by these rules.
_ALSO_CALLED = re.compile(r"\n\nAlso called (\w+)\((.*)\):\n")
_USER = {"get_user_details": {"user_id": "{{1}}"}}
_FOLLOW = {
    "find_user_id_by_email": _USER,
    "find_user_id_by_name_zip": _USER,
    "get_user_details": {
        "get_order_details": {"order_id": "{{1.orders.*}}"},
        "get_reservation_details": {"reservation_id": "{{1.reservations.*}}"},
    },
}


def conversations(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            yield record | {"messages": messages_from_dict(record["messages"])}


def is_written(message):
    """Whether the model wrote a message, as it did not write a step or a direct answer."""
    return message.type == "ai" and OUR_MESSAGES.isdisjoint(message.response_metadata)


def call_key(name, arguments):
    return name, json.dumps(_without_ours(arguments), sort_keys=True)


def covers(made, call):
    """Whether a call that was made, as its `call_key`, asks for all that another does."""
    name, arguments = made[0], json.loads(made[1])
    return name == call["name"] and all(
        all(item in arguments.get(key, ()) for item in value)
        if isinstance(value, list)
        else value == arguments.get(key)
        for key, value in call["args"].items()
    )


def recorded_outputs(messages):
    """Each call's results, in order, by `call_key`."""
    calls, outputs = {}, defaultdict(list)
    for message in messages:
        calls |= {call["id"]: call for call in getattr(message, "tool_calls", ())}
        if message.type == "tool":
            call = calls[message.tool_call_id]
            outputs[call_key(call["name"], call["args"])].append(message)
    return outputs


def own_outputs(messages):
    """The recorded outputs, with the follow-ups that a wrapper joined to them taken apart again."""
    outputs = recorded_outputs(messages)
    for results in list(outputs.values()):
        for position, result in enumerate(list(results)):
            own, *rest = _ALSO_CALLED.split(result.text)
            results[position] = result.model_copy(update={"content": own})
            for name, arguments, output in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
                key = call_key(name, json.loads(arguments))
                outputs[key].insert(0, ToolMessage(output, tool_call_id=""))
    return outputs


def next_result(results):
    """A call's results in order, and then its last one again."""
    return results and (results.pop(0) if len(results) > 1 else results[0])


def recorded_tool(spec, result_for):
    """A tool that returns what a function finds for each call's `call_key`."""

    def run(**arguments):
        result = result_for(call_key(spec["name"], arguments))
        if not result or result.status == "error":
            raise ToolException(result.text if result else UNRECORDED)
        return result.content

    properties = _without_ours(spec["parameters"]["properties"])
    return StructuredTool(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"] | {"properties": properties},
        func=run,
        handle_tool_error=True,
    )


def lookups_in(runs):
    return sorted(filter(LOOKUP.match, _specs(runs)))


def middleware_for(runs, **options):
    """One instance for all of a file's runs, with the options that they show and these besides."""
    specs = _specs(runs)
    shown = {"trigger": "tool" if SIGNAL in specs else None, "chain": CHAIN in specs}
    if widened := [name for name, s in specs.items() if SIGNAL in s["parameters"]["properties"]]:
        shown = {"trigger": "argument", "allow": widened}
    if any(_ALSO_CALLED.search(message.text) for run in runs for message in run["messages"]):
        shown |= {"read_only": lookups_in(runs), "follow": _FOLLOW}
    return DirectReturnMiddleware(**shown | options)


def careful_verdict(call, text):
    """What a careful checker would say of a recorded call's success."""
    if text.startswith("Error"):
        return "no"
    if LOOKUP.match(call["name"]):
        return "lookup"
    # τ-bench changes a reservation's flights, and leaves it in the old cabin.
    if "cabin" in call["args"] and json.loads(text)["cabin"] != call["args"]["cabin"]:
        return "no"
    return {"verdict": "done", "incidental": INCIDENTAL.get(call["name"], [])}


@dataclass
class Turn:
    """A turn's opening messages, what the model wrote, and the answer that the user got.

    `steps` holds, for each of the model's messages, the calls that its chain then made.
    """

    opening: list = field(default_factory=list)
    said: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    answer: str = UNRECORDED


def turns_of(messages):
    turns = [Turn()]
    for message in messages:
        if message.type in ("system", "human"):
            if turns[-1].said:
                turns.append(Turn())
            turns[-1].opening.append(message)
        elif is_written(message):
            turns[-1].said.append(AIMessage(message.content, tool_calls=message.tool_calls))
            turns[-1].steps.append([])
        elif "direct_return_step" in message.response_metadata:
            turns[-1].steps[-1] += message.tool_calls
        if message.type == "ai" and not message.tool_calls:
            turns[-1].answer = message.text
    return turns


class Replay:
    """The model and the tools of one recorded conversation.

    The model says what it said in the recording, unless the middleware now does otherwise:

    - Where a direct return is now declined, it writes `answer`, or else what the user was told.
    - Where a chain now stops, it makes the remaining calls itself, one for each request.
    - Where a chain now goes on, it leaves out the calls that the chain has made.

    A lookup that the conversation lacks is answered from `known`, by its `call_key` or its tool.
    """

    def __init__(self, run, answer=None, known=None):
        self._run, self._answer, self._known = run, answer, known or {}
        self._outputs = own_outputs(run["messages"])
        self._specs = _specs([run])
        # By call: how many more times it has now run in this turn than in the recording so far.
        self._ahead = Counter()
        self._script = iter(())
        has_checks = "verdicts" in inspect.signature(ScriptedChatModel.__init__).parameters
        verdicts = {"verdicts": self._verdict} if has_checks else {}
        self.model = ScriptedChatModel(repeat(lambda _: next(self._script)), **verdicts)

    def play(self, middleware, callbacks=()):
        """The conversation as it goes now, in the form in which it was recorded."""
        system = [message for message in self._run["messages"][:1] if message.type == "system"]
        specs = (spec for name, spec in self._specs.items() if name not in (SIGNAL, CHAIN))
        agent = create_agent(
            self.model,
            [recorded_tool(spec, self._result) for spec in specs],
            system_prompt=next(iter(system), None),
            middleware=[middleware],
        )
        messages, config = [], {"callbacks": list(callbacks), "max_concurrency": 1}
        for turn in turns_of(self._run["messages"][len(system) :]):
            self._ahead.clear()
            self._script = self._said_in(turn)
            messages = agent.invoke({"messages": messages + turn.opening}, config)["messages"]
        return self._run | {"messages": system + messages, "tools": self.model.requests[0].tools}

    def _said_in(self, turn):
        for said, steps in zip(turn.said, turn.steps, strict=True):
            calls = self._still_to_make(said.tool_calls) if CHAIN in self._specs else None
            self._ahead.subtract(call_key(c["name"], c["args"]) for c in (*said.tool_calls, *steps))
            if calls is None or calls == said.tool_calls:
                yield said
            elif any(call["name"] != SIGNAL for call in calls):
                yield AIMessage(said.content, tool_calls=calls)
            for step in steps:
                if self._ahead[call_key(step["name"], step["args"])] < 0:
                    yield AIMessage("", tool_calls=[step | {"id": f"own_{step['id']}"}])
        yield from repeat(self._answer or turn.answer)

    def _still_to_make(self, calls):
        left = []
        for call in calls:
            steps = call["args"]["steps"] if call["name"] == CHAIN else []
            kept = [s for s in steps if self._ahead[call_key(s["tool"], json.loads(s["args"]))] < 1]
            if kept == steps:
                left += [call] * (self._ahead[call_key(call["name"], call["args"])] < 1)
            elif any("{{" in step["args"] for step in kept):
                left.append(call)  # Its references count the steps.
            elif any(step["tool"] != SIGNAL for step in kept):
                left.append(call | {"args": {"steps": kept}})
        return left

    def _result(self, key):
        self._ahead[key] += 1
        return next_result(self._outputs.get(key)) or self._known.get(key, self._known.get(key[0]))

    def _verdict(self, call, text):
        # Only the request tells "is this fit to show?" from "did this succeed?".
        entries = map(json.loads, self.model.checks[-1].messages[-1].text.splitlines())
        if any(entry.get("shown", "")[:100] == text[:100] != "" for entry in entries):
            return "no" if re.search(r'^[\[{]+"', text, re.MULTILINE) else "done"
        return careful_verdict(call, text)


def _specs(runs):
    return {tool["function"]["name"]: tool["function"] for run in runs for tool in run["tools"]}


def _without_ours(arguments):
    return {name: value for name, value in arguments.items() if name not in OUR_ARGUMENTS}
