"""How the audit's time and peak memory grow with a log ten times as large.

Time is CPU time without start-up, which would flatter the ratio. Memory is the peak that Python
allocates while it reads. The logs are generated, and no two of their turns are alike.
"""

import gc
import json
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio
from ddr_middleware.measure import audit
from ddr_middleware.measure._logs import LogReader

ROUNDS = 5
FIRST_ORDER = 100_000  # Numbers of one width make the larger log exactly ten times as large.
# Each load gives (conversations, turns in each, how they are logged), at a scale of 1 or 10.
LOADS = {
    "50 to 500 conversations": lambda x: (50 * x, 1, whole),
    "One conversation, 40 to 400 turns": lambda x: (1, 40 * x, whole),
    "One turn, 80 to 800 rounds": lambda x: (1, 40 * x, unbroken),
    "20 to 200 traces of six model calls": lambda x: (20 * x, 2, traced),
}


def whole(messages, number):
    yield {"model": "gpt-6.2-sol", "messages": messages}


def unbroken(messages, number):
    rounds = [
        message for message in messages if "tool_calls" in message or message["role"] == "tool"
    ]
    return whole([messages[0], *rounds, messages[-1]], number)


def traced(messages, number):
    for at in range(len(messages) - 1, 0, -2):
        run = {"id": f"{number}-{at}", "trace_id": number, "run_type": "llm"}
        sent = {"model": "gpt-6.2-sol", "messages": messages[:at]}
        yield {**run, "inputs": sent, "outputs": {"choices": [{"message": messages[at]}]}}


def turn(n):
    function = {"name": "list_parcels" if n % 2 else "send_parcel", "arguments": f'{{"n": {n}}}'}
    lookup = {"name": "get_parcel", "arguments": f'{{"id": {4 * n}}}'}
    parcels = [{"id": 4 * n + i, "city": "Orléans", "kilos": i} for i in range(4)]
    return [
        {"role": "user", "content": f"What about order {n}?"},
        {"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{n}", "content": json.dumps(parcels)},
        {"role": "assistant", "tool_calls": [{"id": f"d{n}", "function": lookup}]},
        {"role": "tool", "tool_call_id": f"d{n}", "content": json.dumps(parcels[0])},
        {"role": "assistant", "content": f"Order {n} has four parcels, and all are on time."},
    ]


def write_log(path, conversations, turns, records):
    with path.open("w", encoding="utf-8") as log:
        for first in range(FIRST_ORDER, FIRST_ORDER + conversations * turns, turns):
            messages = [message for n in range(first, first + turns) for message in turn(n)]
            for record in records(messages, first):
                print(json.dumps(record), file=log)
    return path


def run(path, times=1):
    for _ in range(times):
        audit(LogReader([str(path)]).read(), cache=True)


def peak_memory(function):
    gc.collect()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    print_header("Log", "Time ratio (quartiles)", "Peak memory (MB)", "Memory ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name, load in LOADS.items():
            small, large = (write_log(Path(folder, f"{x}.jsonl"), *load(x)) for x in (1, 10))
            run(small)  # Loads the vocabulary and the prices.
            # The small log runs ten times, so that both arms meet as much of the machine's noise.
            arms = {"small": partial(run, small, times=10), "large": partial(run, large)}
            times = interleave(arms, ROUNDS, measure=cpu_time, warm_up=False)
            growth = ratio(times["large"], [seconds / 10 for seconds in times["small"]])
            low, high = (peak_memory(partial(run, log)) / 1e6 for log in (small, large))
            print_row(name, growth, f"{low:.2f} to {high:.2f}", f"{high / low:.2f}")


if __name__ == "__main__":
    main()
