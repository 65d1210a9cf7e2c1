"""Rewrite a thread as an agent without the middleware would have run it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import chain

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.restore import Exchange, calls_in, pairs_in
from ddr_middleware.measure._audit.words import words, words_of
from ddr_middleware.measure._tokens import compact_json

# A model that chains has no need of parallel calls, so only its orders tell if it could make them.
ONE_AT_A_TIME = re.compile(
    r"\b(?:one|a single) (?:tool|function)(?: call)? (?:at a time|per (?:turn|message|response))"
    r"|\b(?:not|never|no|don't) (?:\w+ ){0,3}(?:tools? (?:calls )?in parallel|parallel tool)",
    re.IGNORECASE,
)


def drawn_on(exchanges: Sequence[Exchange]) -> set[int]:
    """The `id()` of each result that the model later used.

    It did if it named what only that call looked up. Where it named none of a tool's calls, a word
    that the result was the first to hold will do, though that may be a coincidence.
    """
    known, news = set[str](), {}
    for message in chain(*exchanges):
        news[id(message)] = words_of(message) - known
        known |= news[id(message)]
    used, written_later = set[int](), set[str]()
    for exchange in reversed(exchanges):
        pairs = pairs_in(exchange)
        named = _named([call for call, _ in pairs], written_later)
        for call, result in pairs:
            has_told = call["name"] not in named and news[id(result)] & written_later
            if has_told or call["id"] in named.get(call["name"], ()):
                used.add(id(result))
        if exchange[0].type == "ai":
            written_later |= words_of(exchange[0])
    return used


def _named(calls: Sequence[ToolCall], written: Set[str]) -> dict[str, set[str | None]]:
    """By tool, the ids of the calls whose arguments were written, and are no other call's too."""
    arguments = [frozenset(words(compact_json([*call["args"].values()]))) for call in calls]
    times, named = Counter(arguments), defaultdict(set)
    for call, own in zip(calls, arguments, strict=True):
        if own and times[own] == 1 and own <= written:
            named[call["name"]].add(call["id"])
    return named


def without_us(
    exchange: Exchange, options: core.Options, used: Set[int], *, parallel: bool
) -> list[tuple[BaseMessage, Exchange]]:
    """The exchanges that stand for a logged one, each beside the message that made its calls.

    Args:
        exchange: The model's message, and all that follows until the next call or answer.
        options: They name our tools.
        used: The results that the model drew on. A follow-up after the last of these was of no
            use, so the agent would not have made it.
        parallel: Whether the agent makes calls together if they do not depend on each other.
    """
    head = exchange[0]
    if head.type != "ai" or not any(_is_ours(message, options) for message in exchange):
        return [(head, exchange)]
    last = max((at for at, m in enumerate(exchange) if at and id(m) in used), default=len(exchange))
    wanted = {call["id"] for call, _ in pairs_in(exchange[: last + 1])}
    rounds: defaultdict[int, list[tuple[AIMessage, ToolCall]]] = defaultdict(list)
    depths = _depths(head, options)
    for message in (m for m in exchange if isinstance(m, AIMessage)):
        level = len(rounds)
        for call in (call for call in message.tool_calls if not options.is_ours(call["name"])):
            if core.follow_up_of(message) and call["id"] not in wanted:
                continue
            if core.is_made(message) and not parallel:
                level = len(rounds)
            elif core.step_of(message):
                level = next(depths, level)
            rounds[level].append((message, {**call, "args": core.without_ours(call["args"])}))
    results = {call["id"]: result for call, result in pairs_in(exchange)}
    bare: list[tuple[BaseMessage, Exchange]] = []
    for made in rounds.values():
        calls = [call for _, call in made]
        asking = (AIMessage("") if bare else head).model_copy(update={"tool_calls": calls})
        answers = (results[call["id"]] for call in calls if call["id"] in results)
        bare.append((made[0][0] if bare else head, [asking, *answers]))
    return bare


def _is_ours(message: BaseMessage, options: core.Options) -> bool:
    calls = calls_in([message])
    asks = any(options.is_ours(call["name"]) or core.ARGUMENTS & {*call["args"]} for call in calls)
    return asks or core.is_made(message)


def _depths(head: BaseMessage, options: core.Options) -> Iterator[int]:
    """For each step of a chain, how many rounds its references must wait for."""
    depths: list[int] = []
    for step in core.chain_in(head, options)[1]:
        depths.append(max((depths[found.number - 1] + 1 for found in step.references), default=0))
        yield depths[-1]
