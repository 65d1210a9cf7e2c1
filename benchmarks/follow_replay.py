"""Plays recorded τ-bench runs with `follow` and `read_only`, which they were made without.

In `tau-follow`, a wrapper added the follow-ups' output to a tool's own. Here the outputs are taken
apart again, and the real option must put them together. The model repeats its recorded messages.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from langchain_core.messages import ToolMessage

from benchmarks._recorded import call_key, conversations, play, recorded_outputs
from benchmarks._timing import print_header, print_row

LOOKUP = re.compile("(find|get|list|search)_")
HEADING = re.compile(r"\n\nAlso called (\w+)\((.*)\):\n")
USER = {"get_user_details": {"user_id": "{{1}}"}}
RULES = {
    "retail": {
        "find_user_id_by_email": USER,
        "find_user_id_by_name_zip": USER,
        "get_user_details": {"get_order_details": {"order_id": "{{1.orders.*}}"}},
    },
    "airline": {
        "get_user_details": {"get_reservation_details": {"reservation_id": "{{1.reservations.*}}"}}
    },
}


def lookups(conversation):
    return list(filter(LOOKUP.match, (tool["function"]["name"] for tool in conversation["tools"])))


def taken_apart(messages):
    outputs = recorded_outputs(messages)
    for results in list(outputs.values()):
        for position, result in enumerate(results):
            own, *rest = HEADING.split(result.text)
            results[position] = result.model_copy(update={"content": own})
            for name, arguments, output in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
                key = call_key(name, json.loads(arguments))
                outputs[key].insert(0, ToolMessage(output, tool_call_id=""))
    return outputs


def results_in(messages):
    return [message.text for message in messages if message.type == "tool"]


def report_follow_ups(path):
    total = Counter()
    for conversation in conversations(path):
        recorded = play(conversation)
        real = play(
            conversation,
            taken_apart(conversation["messages"]),
            read_only=lookups(conversation),
            follow=RULES[conversation["id"].split("/")[1]],
        )
        total["recorded"] += len(recorded.requests)
        total["real"] += len(real.requests)
        total["follow-ups"] += len(results_in(real.messages)) - len(results_in(recorded.messages))
        for then, now in zip(recorded.requests, real.requests, strict=False):
            total["same"] += results_in(then.messages) == results_in(now.messages)
    print_header("Run", "Model calls, wrapper", "With `follow`", "Sent the same", "Follow-ups")
    print_row(path.name, *(total[key] for key in ("recorded", "real", "same", "follow-ups")))


def stops_at_a_lookup(messages):
    """Give, for each, what the chain was to do next."""
    chain, made = [], 0
    for message in messages:
        stop = message.response_metadata.get("direct_return_declined") or {}
        if LOOKUP.match(stop.get("tool") or ""):
            left = chain[made:]
            yield "lookup" if left and LOOKUP.match(left[0]["tool"]) else "action or reply"
        if "direct_return_step" in message.response_metadata:
            made += len(message.tool_calls)
        elif message.type == "ai":
            written = [c["args"]["steps"] for c in message.tool_calls if c["name"] == "run_steps"]
            chain, made = written[0] if written else [], 0


def report_chains(path):
    print_header(path.name, "Stops at a lookup, before a lookup", "Before an action or a reply")
    for name, is_named in (("As recorded", False), ("With `read_only`", True)):
        stops = Counter()
        for conversation in conversations(path):
            played = play(conversation, read_only=lookups(conversation) if is_named else ())
            stops.update(stops_at_a_lookup(played.messages))
        print_row(name, stops["lookup"], stops["action or reply"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("runs", type=Path, help="the folder of recorded runs")
    runs = parser.parse_args().runs
    report_follow_ups(runs / "tau-follow.jsonl.gz")
    print()
    report_chains(runs / "tau-chain.jsonl.gz")


if __name__ == "__main__":
    main()
