"""The rounds that an agent without the middleware would have made, where a log shows ours."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from ddr_middleware._replay import Options, follow_up_of, is_made, plan_of, without_ours
from ddr_middleware.measure._audit.rule import words
from ddr_middleware.measure._audit.sizes import texts

Pair = tuple[ToolCall, ToolMessage | None]

# A model that chains has no need of parallel calls, so only its orders tell if it could make them.
ONE_AT_A_TIME = re.compile(
    r"\b(?:one|a single) (?:tool|function)(?: call)? (?:at a time|per (?:turn|message|response))"
    r"|\b(?:not|never|no|don't) (?:\w+ ){0,3}(?:tools? (?:calls )?in parallel|parallel tool)",
    re.IGNORECASE,
)


class Words:
    """Where each word of a conversation first appears.

    Attributes:
        drawn_on: The positions of the messages with a new word that the model later wrote.
    """

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self._first: dict[str, int] = {}
        self.drawn_on: set[int] = set()
        for at, message in enumerate(messages):
            sources = {self._first.setdefault(w, at) for w in words("\n".join(texts(message)))}
            if message.type == "ai" and not follow_up_of(message):
                self.drawn_on |= sources - {at}

    def known(self, text: str, at: int) -> set[str]:
        """Give those of a text's words that the conversation held by this position."""
        return {word for word in words(text) if self._first.get(word, at + 1) <= at}


def bare_rounds(
    exchange: Sequence[BaseMessage], options: Options, wanted: int, *, parallel: bool
) -> list[list[Pair]]:
    """Split a model's calls, and those that we made after them, by the model call that each takes.

    Args:
        exchange: The model's message, and all that follows until the next call or answer.
        options: They name our tools.
        wanted: How many of those messages there are up to the last one that the model drew on.
            Later follow-ups were of no use, so the agent would not have made them.
        parallel: Whether the agent makes calls together if they do not depend on each other.
    """
    results = {
        m.tool_call_id: (at, m) for at, m in enumerate(exchange) if isinstance(m, ToolMessage)
    }
    rounds: defaultdict[int, list[Pair]] = defaultdict(list)
    depths = _depths(exchange[0], options)
    for message in (m for m in exchange if isinstance(m, AIMessage)):
        level = len(rounds)
        for call in (call for call in message.tool_calls if not options.is_ours(call["name"])):
            at, result = results.get(call["id"] or "", (wanted, None))
            if follow_up_of(message) and at >= wanted:
                continue
            if not is_made(message):
                level = 0
            elif not parallel:
                level = len(rounds)
            elif not follow_up_of(message):
                level = next(depths, level)
            rounds[level].append(({**call, "args": without_ours(call["args"])}, result))
    return list(rounds.values())


def _depths(head: BaseMessage, options: Options) -> Iterator[int]:
    """Give, for each step of a chain, how many rounds its references must wait for."""
    depths: list[int] = []
    for step in plan.steps if (plan := plan_of(head, options)) else ():
        depths.append(max((depths[found.number - 1] + 1 for found in step.references), default=0))
        yield depths[-1]
