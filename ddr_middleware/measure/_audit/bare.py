"""Rewrite a thread as an agent without the middleware would have run it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

import ddr_middleware._replay as core
from ddr_middleware.measure._audit.restore import Exchange, calls_in, pairs_in
from ddr_middleware.measure._audit.words import words_of

# A model that chains has no need of parallel calls, so only its orders tell if it could make them.
ONE_AT_A_TIME = re.compile(
    r"\b(?:one|a single) (?:tool|function)(?: call)? (?:at a time|per (?:turn|message|response))"
    r"|\b(?:not|never|no|don't) (?:\w+ ){0,3}(?:tools? (?:calls )?in parallel|parallel tool)",
    re.IGNORECASE,
)


def drawn_on(thread: Iterable[BaseMessage]) -> set[int]:
    """The `id()` of each message that first held a word which the model later wrote."""
    first: dict[str, int] = {}
    used: set[int] = set()
    for message in thread:
        sources = {first.setdefault(word, id(message)) for word in words_of(message)}
        if message.type == "ai" and not core.follow_up_of(message):
            used |= sources - {id(message)}
    return used


def without_us(
    exchange: Exchange, options: core.Options, used: Set[int], *, parallel: bool
) -> list[tuple[BaseMessage, Exchange]]:
    """The exchanges that stand for a logged one, each beside the message that made its calls.

    Args:
        exchange: The model's message, and all that follows until the next call or answer.
        options: They name our tools.
        used: The messages that the model drew on. A follow-up after the last of these was of no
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
