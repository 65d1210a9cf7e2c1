"""Read a conversation's model calls twice: as they were logged, and without the middleware."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

import ddr_middleware._replay as core
from ddr_middleware.measure._audit import sizes
from ddr_middleware.measure._audit.bare import ONE_AT_A_TIME, drawn_on, without_us
from ddr_middleware.measure._audit.bill import Request
from ddr_middleware.measure._audit.checks import AssumedChecker, Check, marked
from ddr_middleware.measure._audit.follow import Finder
from ddr_middleware.measure._audit.pricing import Pricing
from ddr_middleware.measure._audit.restore import Exchange, Thread, calls_in, decline_of, pairs_in
from ddr_middleware.measure._audit.skips import Skips
from ddr_middleware.measure._audit.transcript import Call
from ddr_middleware.measure._logs import Conversation
from ddr_middleware.measure._logs.usage import Usage
from ddr_middleware.measure._prices import Tiers
from ddr_middleware.measure._tokens import compact_json, count_tokens


class Entry(NamedTuple):
    """A message in the model's role, with what followed it.

    Attributes:
        turn: The id of the user's latest `question`.
        round: The round before it, with the request that the log holds.
        outcome: What the middleware says to that request now.
        request: Its tokens, or `None` if the middleware wrote it.
        bare: The calls that stand for it without the middleware.
    """

    message: AIMessage
    exchange: Exchange
    turn: str | None
    question: str
    round: core.Round | None
    outcome: object
    request: Request | None
    checks: Sequence[Check]
    bare: Sequence[Call]


class Reader:
    """Reads one conversation.

    Attributes:
        prefix: The tokens of its system prompt and tools, once its first call has been read.
        hints: The part of that which speaks of our tools, apart from their schemas.
    """

    def __init__(self, log: Conversation, options: core.Options, pricing: Pricing) -> None:
        self._log, self._pricing, self._given = log, pricing, options
        self.tools = sizes.offered(log.tools)
        self.options = _as_logged(options, log.messages, self.tools)
        self._system = "\n".join(m.text for m in log.messages if m.type == "system")
        self.hints = sizes.hint_tokens(self._system, self.tools, self.options)
        self._schemas = sum(count_tokens(compact_json(tool)) for tool in log.tools)
        self.prefix = self._schemas + sizes.message_tokens(
            *takewhile(lambda m: m.type == "system", log.messages)
        )

    def entries(self, memories: dict[str, core.Memory], *, parallel: bool) -> Iterator[Entry]:
        """Each message in the model's role, leaving out mere history."""
        options, history = self.options, set(map(str, self._log.unbilled))
        parallel = parallel and not ONE_AT_A_TIME.search(self._system)
        thread = Thread(self._log, options)
        used = drawn_on(thread.exchanges) if any(map(core.follow_up_of, thread.messages)) else set()
        tiers = self._tiers(thread.exchanges)
        name = getattr(options.checker, "model_name", None) or getattr(options.checker, "model", "")
        checkers = self._pricing.of_checker(name, next(iter(tiers.values()), ()))
        skips = Skips(AssumedChecker(memories, self.tools, self._system, checkers), options)
        finder, rate = Finder(self._given), _token_rate(thread)

        # `ours` is the part of the prompt that a bare agent lacks, apart from our schemas.
        prompt, ours, held = self._schemas, self.hints, None
        turn, question, follows_call = None, "", False
        for exchange in thread.exchanges:
            head = exchange[0]
            sent = thread.sent[head.id]
            if not isinstance(head, AIMessage):
                turn, question = (head.id, head.text) if head.type == "human" else (turn, question)
                prompt += sent
                skips.judge(exchange)
                continue
            round_, outcome = thread.rounds[head.id]
            is_ours = core.is_direct_return(head) or core.is_made(head)
            is_counted = head.id not in history or (is_ours and follows_call)
            follows_call = head.id not in history

            request = Request(tiers[head.id], prompt, sizes.message_tokens(head))
            if head.usage_metadata:
                usage = Usage.of(head.usage_metadata)
                if held is None:  # The usage counts schemas and prompts that the log may lack.
                    held = self.prefix = max(0, self.prefix + usage.input - prompt)
                request = Request(request.tiers, usage.input, usage.output, usage, held)
            held = int(request.input) if is_counted and not is_ours else held

            bare, read = [], -ours
            for maker, made in without_us(exchange, options, used, parallel=parallel):
                written = sizes.message_tokens(made[0])
                own = request.longer(rate * read, rate * (written - sizes.message_tokens(head)))
                own = own if maker is head else Request(own.tiers, own.input, rate * written)
                skip = skips.judge(made, _done_by(maker, round_))
                bare.append(Call(own, skip, finder.results(pairs_in(made))))
                read += written + sizes.message_tokens(*made[1:])
            prompt, ours = int(request.input) + sent, sent - read
            if is_counted:
                checks = list(marked(exchange, self._pricing, request.tiers))
                billed = None if is_ours else request
                yield Entry(head, exchange, turn, question, round_, outcome, billed, checks, bare)

    def _tiers(self, exchanges: Sequence[Exchange]) -> dict[str | None, Tiers]:
        """Each call has the prices of its own model, or else of the nearest one that is named."""
        heads = [head for head, *_ in exchanges if head.type == "ai"]
        logged = (head.response_metadata for head in heads)
        named = [(m.get("model_name"), m.get("model_provider")) for m in logged]
        nearest = next((p for p in [(self._log.model, None), *named] if p[0]), (None, None))
        tiers = {}
        for head, own in zip(heads, named, strict=True):
            nearest = own if own[0] else nearest
            tiers[head.id] = self._pricing.of(nearest[0], nearest[1] or self._log.provider)
        return tiers


def _token_rate(thread: Thread) -> float:
    """The provider's tokens for each of ours, where the prompt grew most between two calls.

    Otherwise a result would have one size in the log's usage and another in the calls that we add.
    """
    prompts, counted = [], 0
    for head, *_ in thread.exchanges:
        if isinstance(head, AIMessage) and head.usage_metadata:
            prompts.append((counted, head.usage_metadata["input_tokens"]))
        counted += thread.sent[head.id]
    growths = ((after[0] - before[0], after[1] - before[1]) for before, after in pairwise(prompts))
    ours, theirs = max(growths, default=(0, 0))
    # Beyond a factor of two, the cause is likelier trimming, media or thinking than a tokenizer.
    return theirs / ours if ours / 2 < theirs < ours * 2 else 1


def _as_logged(
    options: core.Options, messages: Sequence[BaseMessage], tools: sizes.Tools
) -> core.Options:
    """Keep how the options judge a result, and let the log say what the model was offered."""
    calls = calls_in(messages)
    by_signal = any(call["name"] == options.tool_name for call in calls)
    by_argument = not by_signal and any(core.ARGUMENTS & {*call["args"]} for call in calls)
    options = replace(options, trigger="argument" if by_argument else "tool", follow={})
    if options.tool_name == core.CHAIN_NAME:
        return options
    # An agent without chains may have a tool of its own with that name.
    options = replace(options, chain=True)
    description = tools.get(core.CHAIN_NAME, {}).get("description", "")
    is_ours = core.CHAIN_DESCRIPTION in description or any(
        core.step_of(m) or core.chain_in(m, options)[1] or decline_of(m)[0] == "bad_chain"
        for m in messages
    )
    return replace(options, chain=is_ours)


def _done_by(maker: BaseMessage, round_: core.Round | None) -> str | None:
    if core.is_direct_return(maker):
        return "reply" if round_ and round_.replies else "echo"
    return "ahead" if core.step_of(maker) else None
