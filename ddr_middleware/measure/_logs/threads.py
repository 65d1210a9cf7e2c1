"""Join records into whole conversations, so that each model call is billed once.

A request repeats the conversation so far. So a record goes on from another if it starts with all
of that one's messages, in whatever order and files the two were logged.
"""

import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ddr_middleware._replay import CHECK_KEY, is_direct_return
from ddr_middleware.measure._logs.conversations import Conversation
from ddr_middleware.measure._logs.spans import markers, tokens_of
from ddr_middleware.measure._logs.values import dig, listed, mapping


@dataclass(slots=True, eq=False)
class Entry:
    """What is kept in memory of a record: digests, and a way to load it.

    Attributes:
        marks: A digest of each message but the system's, which may change on every call.
        names: The ids of its response and of that one's calls, if it is one model call.
        after: The id of the response or call that it goes on from, without repeating it.
        copy_of: What another span of the same call would share with it.
        skip: How many of its messages the record before it holds.
    """

    load: Callable[[], Conversation]
    marks: Sequence[int]
    names: tuple[str, ...] = ()
    after: str | None = None
    copy_of: int | None = None
    tracer: str = ""
    skip: int = 0
    previous: "Entry | None" = None
    following: "Entry | None" = None


def entry_for(record: Conversation, load: Callable[[], Conversation]) -> Entry:
    messages = [message for message in record.messages if message.type != "system"]
    entry = Entry(load, array("q", map(_mark, messages)), after=record.after, tracer=record.tracer)
    if messages and isinstance(messages[0], ToolMessage):
        entry.after = entry.after or messages[0].tool_call_id
    if record.source != "thread" and isinstance(last := messages[-1], AIMessage):
        ids = (last.response_metadata.get("id"), *(call["id"] for call in last.tool_calls))
        entry.names = tuple(str(name or "") for name in ids)
        if record.source == "span":
            entry.copy_of = hash((*entry.marks[-2:], tokens_of(record)))
    return entry


def conversations(entries: Sequence[Entry]) -> Iterator[Conversation]:
    """Each conversation, in the order in which the log has their first records."""
    entries = _without_copies(entries)
    _link(entries)
    responses = {_pair(e.marks, len(e.marks) - 1) for e in entries if e.names}
    for entry in entries:
        if entry.previous is None:
            yield _joined(entry, responses)


def _mark(message: BaseMessage) -> int:
    calls = [(c["id"], c["name"], c["args"]) for c in getattr(message, "tool_calls", ())]
    if not calls:
        return hash((message.type, message.text.strip())) & ~1
    # Some tracers drop the text beside the calls. The lowest bit tells that there are calls.
    try:
        return hash(json.dumps(calls, sort_keys=True, default=str)) | 1
    except (TypeError, ValueError):  # Only Python objects can have keys that JSON cannot sort.
        return hash(repr(calls)) | 1


def _pair(marks: Sequence[int], at: int) -> int:
    """Identify a response wherever it is repeated. Mere text, such as "Done.", needs its prompt."""
    return marks[at] if marks[at] & 1 or not at else hash((marks[at - 1], marks[at]))


def _without_copies(entries: Sequence[Entry]) -> list[Entry]:
    """Keep one tracer's spans of the calls that two tracers saw without nesting them."""
    tracers: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
    seen = set()
    kept = []
    for entry in entries:
        if entry.copy_of is not None:
            if entry.names[0] and (entry.copy_of, entry.names[0]) in seen:
                continue
            seen.add((entry.copy_of, entry.names[0]))
            tracers[entry.copy_of][entry.tracer] += 1
        kept.append(entry)
    best = {copy_of: counts.most_common(1)[0][0] for copy_of, counts in tracers.items()}
    return [entry for entry in kept if entry.tracer == best.get(entry.copy_of, entry.tracer)]


def _link(entries: Sequence[Entry]) -> None:
    """Join each record to the one before it. Where a thread forks, a new conversation starts."""
    ends: defaultdict[int, list[Entry]] = defaultdict(list)
    for entry in sorted((e for e in entries if not e.after), key=lambda e: len(e.marks)):
        starts = list(accumulate(entry.marks, lambda so_far, mark: hash((so_far, mark))))
        for size in range(len(starts) - 1, 0, -1):
            if waiting := ends.get(starts[size - 1]):
                entry.previous, entry.skip = waiting.pop(), size
                entry.previous.following = entry
                break
        if starts:
            ends[starts[-1]].append(entry)

    named = {name: entry for entry in entries for name in entry.names if name}
    # Walking from the first records, ids that form a loop link nothing.
    claims = {named[e.after]: e for e in entries[::-1] if e.after and e.after in named}
    for entry in [e for e in entries if e.after not in named]:
        while entry.following is None and (later := claims.get(entry)):
            entry.following, later.previous = later, entry
            entry = later


def _joined(first: Entry, responses: set[int]) -> Conversation:
    record = later = first.load()
    messages, unbilled, tools = list(record.messages), set(record.unbilled), record.tools
    spoken = [message for message in messages if message.type != "system"]
    if record.source == "request":
        # History that was trimmed or forked still holds the responses of other records.
        known = (n for n in range(len(spoken) - 1)[::-1] if _pair(first.marks, n) in responses)
        history = {id(message) for message in spoken[: next(known, -1) + 1]}
        unbilled = {at for at, message in enumerate(messages) if id(message) in history}
    entry, repeats, unknown = first, 0, record.unknown_items
    while entry.following:
        entry, sequel = entry.following, later.sequel
        later = entry.load()
        own = [(at, m) for at, m in enumerate(later.messages) if m.type != "system"]
        if entry.skip:  # A marker is added after the call, so only a later copy has it.
            messages[-1].response_metadata |= markers(own[entry.skip - 1][1])
        for at, message in own[entry.skip :]:
            if at in later.unbilled:
                unbilled.add(len(messages))
            if isinstance(message, AIMessage):
                metadata = message.response_metadata
                metadata["model_name"] = metadata["model_name"] or later.model
                metadata["model_provider"] = metadata["model_provider"] or later.provider
                metadata |= markers(sequel[-1]) | _checks_in(sequel) if sequel else {}
                sequel = ()
            messages.append(message)
        tools = later.tools or tools
        repeats += later.source != "span" and entry.skip > 0
        unknown = later.unknown_items + (0 if entry.skip else unknown)
    if later.sequel and is_direct_return(later.sequel[-1]):
        messages += later.sequel
    return replace(
        record,
        messages=messages,
        tools=tools,
        source=later.source,
        unbilled=unbilled,
        repeats=repeats,
        unknown_items=unknown,
    )


def _checks_in(sequel: Sequence[BaseMessage]) -> dict[str, object]:
    """A sequel's checks as one marker, since no later request has the steps that hold them."""
    checks = [check for m in sequel if (check := mapping(markers(m).get(CHECK_KEY)))]
    usage: Counter[str] = Counter()
    for check in checks:
        usage.update({k: n for k, n in mapping(check.get("usage")).items() if isinstance(n, int)})
    verdicts = [verdict for check in checks for verdict in listed(dig(check, "verdicts"))]
    summed = {"verdicts": verdicts, "usage": dict(usage)} if len(checks) > 1 else {}
    return {CHECK_KEY: {**checks[-1], **summed}} if checks else {}
