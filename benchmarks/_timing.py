"""Interleaved timing, so that a slow moment of the machine hits every arm alike."""

import gc
import random
import statistics
import time


def timed(function, clock=time.perf_counter):
    gc.collect()
    started = clock()
    function()
    return clock() - started


def cpu_time(function):
    return timed(function, time.process_time)


def interleave(arms, rounds, measure=timed, warm_up=True):
    """Measure each arm once a round, in a seeded random order. Returns values by arm."""
    order, values = random.Random(0), {name: [] for name in arms}
    for arm in arms.values() if warm_up else ():
        measure(arm)
    # What is alive now would otherwise be scanned by every collection, in every arm.
    gc.collect()
    gc.freeze()
    for _ in range(rounds):
        for name in order.sample(list(arms), len(arms)):
            values[name].append(measure(arms[name]))
    gc.unfreeze()
    return values


def ratio(values, baseline):
    """The median of the ratios within a round, with their quartiles."""
    ratios = [value / base for value, base in zip(values, baseline, strict=True)]
    low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return f"{median:.2f} ({low:.2f}-{high:.2f})"


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
