"""Lays out every distinct result of some logs with `as_markdown`, and times it on many records.

    python -m benchmarks.markdown [FOLDER ...]

A folder holds recorded runs (`*.jsonl.gz`) or Chat Completions transcripts (`*.jsonl`). Python's
own readers say which values a result has, and a CommonMark parser says which of them are shown.
It also gives what `with_fields` adds to a request, in o200k tokens.
"""

import argparse
import ast
import json
import math
import re
import statistics
from collections import Counter
from functools import partial
from pathlib import Path

from langchain_core.messages import ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks._agents import echo_tool
from benchmarks._recorded import conversations
from benchmarks._timing import cpu_time, interleave, print_header, print_row, ratio
from benchmarks._usage import schema_tokens
from ddr_middleware import as_markdown, with_fields
from tests.support.rendering import pieces, spaced

OUTCOMES = ("table", "lines or list", "MCP's text", "left as text", "to the model", "value lost")


def laid_out(text):
    return as_markdown({}, ToolMessage(text, tool_call_id="1"))


def results(folder):
    for path in sorted(folder.glob("*.jsonl.gz")):
        for conversation in conversations(path):
            yield from (m.text for m in conversation["messages"] if m.type == "tool")
    for path in sorted(folder.glob("*.jsonl")):
        with path.open(encoding="utf-8") as lines:
            for record in map(json.loads, lines):
                yield from (m["content"] for m in record["messages"] if m["role"] == "tool")


def reference(text):
    """Give the records that `json` or `ast` finds in a text, or `None`."""
    for read in (json.loads, ast.literal_eval):
        try:
            data = read(text)
        except (ValueError, SyntaxError):
            continue
        return data if data and isinstance(data, dict | list) else None
    return None


def leaves(data, with_keys):
    if not isinstance(data, dict | list):
        return [] if data in (None, "") else [data]
    items = data.values() if isinstance(data, dict) else data
    keys = list(data) if with_keys and isinstance(data, dict) else []
    return keys + [leaf for item in items for leaf in leaves(item, with_keys)]


def is_whole(data, found):
    """Tell whether every key is shown, and every value as often as the data has it."""
    texts = [text for _, text in found]
    # A short list shares a cell or a line.
    places = Counter(part for text in texts for part in {text, *text.split(", ")})
    for text in texts:
        places += Counter(text.split(", ")) - Counter(set(text.split(", ")))
    names = {part for text in texts for part in text.removesuffix(":").split(" › ")}
    wanted = Counter(spelling(value, places) for value in leaves(data, with_keys=False))
    every = {spelling(value, places) for value in leaves(data, with_keys=True)}
    return wanted <= places and every <= names | places.keys()


def spelling(value, places):
    text = spaced(value) if isinstance(value, str) else json.dumps(value)
    is_noisy = isinstance(value, float) and math.isclose(value, round(value, 6), rel_tol=1e-11)
    return f"{value:.12g}" if is_noisy and text not in places else text


def outcome(text):
    try:
        markdown = laid_out(text)
    except ValueError:
        return "to the model"
    if markdown == text:
        return "left as text"
    found, data = pieces(markdown), reference(text)
    if data and not is_whole(data, found):
        return "value lost"
    tags = {tag for tag, _ in found}
    return "table" if "td" in tags else "lines or list" if tags & {"li", "label"} else "MCP's text"


def coverage(folders):
    print_header("Folder", "Distinct results", "Count", *OUTCOMES)
    for folder in folders:
        counts = {"records, by json or ast": Counter(), "others": Counter()}
        for text in set(results(folder)):
            counts["records, by json or ast" if reference(text) else "others"][outcome(text)] += 1
        for kind, count in counts.items():
            print_row(folder.name, kind, count.total(), *(count[name] for name in OUTCOMES))
    print()


def field_prices(folders):
    short = [convert_to_openai_tool(with_fields(echo_tool("echo"), ["id", "status"]))]
    runs = (run for folder in folders for run in sorted(folder.glob("*.jsonl.gz")))
    recorded = {field_price(c["tools"]) for run in runs for c in conversations(run)}
    print_header("`with_fields`", "Tools", "Tokens in each request")
    print_row('`["id", "status"]`', *field_price(short))
    for price in sorted(recorded - {(0, 0)}):
        print_row("Every declared field, in a recorded run", *price)
    print()


def field_price(tools):
    text, count = re.subn(r'\\nOutput fields: [^"]*', "", json.dumps(tools))
    return count, schema_tokens(tools) - schema_tokens(json.loads(text))


def speed():
    # The reader stops at 2,000,000 characters, so only tiny records come by the 100,000.
    shapes = {
        "2 fields": (10_000, lambda n: {"n": n % 97, "s": "a"}),
        "6 fields": (1_000, order),
        "with long text": (1_000, lambda n: {"id": n, "body": "Dear Ann,\n\n- see *this*\n" * 5}),
    }
    print_header("Records", "Count", "CPU seconds", "Ten times as many", "Ratio (quartiles)")
    for name, (count, record) in shapes.items():
        arms = {
            size: partial(laid_out, json.dumps(list(map(record, range(size))), separators=",:"))
            for size in (count, 10 * count)
        }
        few, many = interleave(arms, 7, cpu_time).values()
        medians = (f"{statistics.median(seconds):.3f}" for seconds in (few, many))
        print_row(name, count, *medians, ratio(many, few))


def order(n):
    return {
        "id": n,
        "name": f"Customer {n}",
        "email": f"user_{n}@example.org",
        "total": n / 4,
        "due": "2027-01-15",
        "paid": n % 2 == 0,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    if folders := parser.parse_args().folders:
        coverage(folders)
    field_prices(folders)
    speed()
