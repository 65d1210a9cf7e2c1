"""Walk a conversation: count each call's tokens, and ask the middleware about each round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from langchain_core.messages import AIMessage, HumanMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit import sizes
from ddr_middleware.measure._audit.bare import ONE_AT_A_TIME, Pair, Words, bare_rounds
from ddr_middleware.measure._audit.costs import Tokens
from ddr_middleware.measure._audit.skips import Skip, as_step, ending, makes_calls, step
from ddr_middleware.measure._logs import Conversation
from ddr_middleware.measure._logs.usage import Usage
from ddr_middleware.measure._tokens import compact_json, count_tokens


@dataclass(frozen=True)
class Call:
    """A model call that the log shows, or that a bare agent would have made, or both.

    Attributes:
        turn: The `index`, among the logged messages, of the user's latest `question`.
        billed: Its tokens in the log, or `None` if the middleware saved it.
        bare: Its tokens without the middleware, or `None` if it called only our tools.
        pairs: The calls that it would make without the middleware, with their results.
        round: The round before it.
        made: The steps and follow-ups that the middleware made after it.
        assumed: Whether the log shows it only by the lack of a further model call.
        ending: How it could be skipped, if it answers a round. `step` if it calls more tools.
    """

    index: int
    message: AIMessage
    turn: int
    question: str
    billed: Tokens | None
    bare: Tokens | None
    pairs: Sequence[Pair]
    round: core.Replay | None = None
    made: Sequence[AIMessage] = ()
    writes_chain: bool = False
    assumed: bool = False
    ending: Skip | None = None
    step: Skip | None = None

    @property
    def asked(self) -> core.Replay | None:
        """The round before it, if someone asked to return that."""
        return self.round if self.round and self.round.outcome else None

    @property
    def returned(self) -> bool:
        return core.is_direct_return(self.message)

    @property
    def shadowed(self) -> bool:
        return core.SHADOW_KEY in self.message.response_metadata

    @property
    def tools(self) -> list[str]:
        invalid = [call["name"] or "" for call in self.message.invalid_tool_calls]
        return [call["name"] for call, _ in self.pairs] + invalid


def read_calls(
    conversation: Conversation, options: core.Options, *, parallel: bool
) -> Iterator[Call]:
    """Give a conversation's calls in order, leaving out mere history."""
    tools = list(sizes.offered(conversation.tools))
    options = core.for_log(conversation.messages, options, any(tool.is_chain for tool in tools))
    stored = list(core.as_stored(conversation.messages, options))
    if conversation.source != "thread" and isinstance(last := stored[-1][1], AIMessage):
        # A log of model calls that ends on a request: a decline would have been one more call.
        stored += ((len(conversation.messages), m) for m in core.presumed_return(last, options))
    messages, rounds = [message for _, message in stored], {}
    starts = [
        at for at, m in enumerate(messages) if not at or not (m.type == "tool" or core.is_made(m))
    ]
    for at in starts:
        if isinstance(head := messages[at], AIMessage):
            rounds[at] = core.replay(messages, at, options)
            messages[at] = core.recognised(head, rounds[at], stored[at][0] in conversation.unbilled)
    words = Words(messages)
    system = "\n".join(message.text for message in messages if message.type == "system")
    parallel = parallel and not ONE_AT_A_TIME.search(system)

    prompt = sum(count_tokens(compact_json(tool)) for tool in conversation.tools)
    # The part of the prompt that a bare agent lacks. Our schemas are left to the ledger.
    ours = sizes.hint_tokens(system, tools, options)
    turn, question, after_call = 0, "", False
    for start, end in pairwise([*starts, len(messages)]):
        index, head, exchange = stored[start][0], messages[start], messages[start:end]
        sent = sum(map(sizes.message_tokens, core.as_sent(messages, start, end, options)))
        if head.text != stored[start][1].text:  # A note stood for this answer.
            sent = sizes.message_tokens(stored[start][1])
        if isinstance(head, HumanMessage):
            turn, question = index, head.text
        if not isinstance(head, AIMessage):
            prompt += sent
            continue
        is_saved = core.is_direct_return(head) or core.is_made(head)
        if head.usage_metadata:
            used = Tokens(**vars(Usage.of(head.usage_metadata)), logged=True)
        else:
            used = Tokens(prompt, sizes.message_tokens(head), skipped=is_saved)
        prompt = used.input + sent  # Later counts start from the last figure that is known.
        wanted = max((at + 1 for at in range(start + 1, end) if at in words.drawn_on), default=end)
        split = bare_rounds(exchange, options, wanted - start, parallel=parallel)
        bare, added = _bare_tokens(head, used, ours, split or [[]])
        is_ours = is_saved or [call for pairs in split for call, _ in pairs] != head.tool_calls
        ours += sent - added if is_ours else 0

        is_history = index in conversation.unbilled
        is_counted = not is_history or (core.is_direct_return(head) and after_call)
        after_call = not is_history
        if not is_counted:
            continue
        round_, pairs = rounds[start], split[0] if split else []
        made = [m for m in exchange[1:] if isinstance(m, AIMessage)]
        is_final = not makes_calls(head)
        yield Call(
            index=index,
            message=head,
            turn=turn,
            question=question,
            billed=None if is_saved else used,
            bare=bare[0] if split or not head.tool_calls else None,
            pairs=pairs,
            round=round_,
            made=made,
            writes_chain=any(options.is_chain(call["name"]) for call in head.tool_calls),
            assumed=index == len(conversation.messages),
            ending=ending(head, round_, words, options) if round_ and is_final else None,
            step=step(head, round_, pairs, words) if round_ and pairs else None,
        )
        makers = {call["id"]: message for message in made for call in message.tool_calls}
        for pairs, tokens in zip(split[1:], bare[1:], strict=True):
            maker = makers[pairs[0][0]["id"]]
            skip = as_step("ahead", pairs) if core.step_of(maker) else None
            yield Call(index, maker, turn, question, None, tokens, pairs, step=skip)


def _bare_tokens(
    head: AIMessage, used: Tokens, ours: int, rounds: Sequence[Sequence[Pair]]
) -> tuple[list[Tokens], int]:
    """Give the tokens of the calls that stand for a logged one, and what they add to the prompt.

    `ours` is the part of the logged input that a bare agent lacks.
    """
    read, cached = max(0, used.input - ours), max(0, min(used.cached, used.cached - ours))
    calls = [sizes.call_tokens(call for call, _ in pairs) for pairs in rounds]
    longer = calls[0] - sizes.call_tokens(head.tool_calls)
    first = replace(used, input=read, output=max(0, used.output + longer), cached=cached)
    tokens = [replace(first, written=min(used.written, read - cached))]
    added = sizes.message_tokens(head) - sizes.call_tokens(head.tool_calls)
    for pairs, written, following in zip(rounds, calls, [*calls[1:], 0], strict=True):
        added += written + sum(sizes.message_tokens(result) for _, result in pairs if result)
        tokens.append(Tokens(read + added, following, skipped=True))
    return tokens[:-1], added
