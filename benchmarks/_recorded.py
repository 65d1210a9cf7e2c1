"""Plays a recorded conversation's model messages and tool results through a real agent.

It uses public names only, so that it runs against any commit of the package.
"""

import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import repeat

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, messages_from_dict
from langchain_core.tools import StructuredTool, ToolException

from ddr_middleware import DirectReturnMiddleware
from ddr_middleware.testing import ScriptedChatModel

UNRECORDED = "[The recording has nothing for this.]"
OUR_ARGUMENTS = ("return_direct", "return_direct_reply")
OUR_MESSAGES = {"direct_return", "direct_return_step", "direct_return_follow"}


@dataclass
class Played:
    requests: list
    messages: list


def conversations(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            yield record | {"messages": messages_from_dict(record["messages"])}


def recorded_outputs(messages):
    """Give each call's results, in order, by `call_key`."""
    calls, outputs = {}, defaultdict(list)
    for message in messages:
        calls |= {call["id"]: call for call in getattr(message, "tool_calls", ())}
        if message.type == "tool":
            call = calls[message.tool_call_id]
            outputs[call_key(call["name"], call["args"])].append(message)
    return outputs


def call_key(name, arguments):
    return name, json.dumps(_without_ours(arguments), sort_keys=True)


def covers(made, call):
    """Say whether a call that was made, as its name and JSON, asks for all that another does."""
    name, arguments = made[0], json.loads(made[1])
    return name == call["name"] and all(
        all(item in arguments.get(key, ()) for item in value)
        if isinstance(value, list)
        else value == arguments.get(key)
        for key, value in call["args"].items()
    )


def play(conversation, outputs=None, **options):
    """Play it with the options that its tools show, and these besides."""
    outputs = outputs or recorded_outputs(conversation["messages"])
    specs = {tool["function"]["name"]: tool["function"] for tool in conversation["tools"]}
    options = _options_shown(specs) | options
    ours = ("return_direct", "run_steps")
    tools = [_tool(spec, outputs) for name, spec in specs.items() if name not in ours]
    script = []
    model = ScriptedChatModel(repeat(lambda _: script.pop(0) if script else UNRECORDED))
    agent = create_agent(model, tools, middleware=[DirectReturnMiddleware(**options)])
    messages = []
    for opening, said in _turns(conversation["messages"]):
        script[:] = said
        messages = agent.invoke({"messages": messages + opening})["messages"]
    return Played(model.requests, messages)


def _options_shown(specs):
    widened = [n for n, s in specs.items() if "return_direct" in s["parameters"]["properties"]]
    if widened:
        return {"trigger": "argument", "allow": widened}
    return {"trigger": "tool" if "return_direct" in specs else None, "chain": "run_steps" in specs}


def _turns(messages):
    """Give each turn's opening messages, and what the model itself wrote after them."""
    turns = [([], [])]
    for message in messages:
        if message.type in ("system", "human"):
            if turns[-1][1]:
                turns.append(([], []))
            turns[-1][0].append(message)
        elif message.type == "ai" and OUR_MESSAGES.isdisjoint(message.response_metadata):
            turns[-1][1].append(AIMessage(message.content, tool_calls=message.tool_calls))
    return turns


def _tool(spec, outputs):
    return recorded_tool(spec, lambda key: next_result(outputs.get(key)))


def next_result(results):
    """Give a call's results in order, and then its last one again."""
    return results and (results.pop(0) if len(results) > 1 else results[0])


def recorded_tool(spec, result_for):
    """Make a tool that gives what a function finds for each call's `call_key`."""

    def give(**arguments):
        result = result_for(call_key(spec["name"], arguments))
        if not result or result.status == "error":
            raise ToolException(result.text if result else UNRECORDED)
        return result.content

    properties = _without_ours(spec["parameters"]["properties"])
    return StructuredTool(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"] | {"properties": properties},
        func=give,
        handle_tool_error=True,
    )


def _without_ours(arguments):
    return {name: value for name, value in arguments.items() if name not in OUR_ARGUMENTS}
