"""Reads LangChain's request, once, and notes in the state what the next reading will need."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from ddr_middleware import _stored as stored
from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import name_of
from ddr_middleware._results.text import text_of
from ddr_middleware._round.facts import Exchange, Fate, Receipt, Round
from ddr_middleware._round.messages import exchange_before, is_of_interest, read_round, receipt_for
from ddr_middleware._round.notes import RunNotes, run_notes

_ANY_TOOL = ("any", "required", True)


def read_request(request: ModelRequest[Any], options: Options) -> Round | None:
    """The round that the request follows, or `None` if nothing could come of it."""
    state = cast("Mapping[str, Any]", request.state)
    messages = state["messages"]
    notes = run_notes()
    rounds_left = notes.rounds_left()
    last = exchange_before(messages, len(messages))
    if last is None or not (
        options.decide
        or last.message.invalid_tool_calls
        or is_of_interest(last.message, options)
        or any(map(stored.is_direct_result, last.results.values()))
    ):
        return None
    if notes.is_detached and request.runtime and request.runtime.execution_info:
        return None  # LangGraph has changed, and we cannot tell what ran.
    round_ = read_round(messages, options, witness=partial(_witnessed, request, notes))
    if round_ is None:
        return None
    offered = {name_of(tool): tool for tool in request.tools}
    now = _watched_digest(last.message, request, options)
    # With no digest the round came in with the input. In a subgraph, that makes it another
    # agent's, or one whose answer the parent graph threw away.
    then = state.get(stored.CALLS_KEY, None if _is_nested(request) else now)
    return replace(
        round_,
        state=state,
        sent=request.messages,
        system=request.system_prompt or "",
        response_format=request.response_format,
        tools={**notes.tools, **offered},
        offered=offered,
        lookups=() if notes.loses_follow_ups else state.get(stored.OFFERED_KEY, options.read_only),
        was_returned=round_.id == state.get(stored.RETURNED_KEY) or round_.id in notes.answered,
        is_altered=now is not None and now != then,
        is_steered=is_of_interest(last.message, options) and _is_steered(request, round_),
        must_call=_tool_choice(request) in _ANY_TOOL,
        rounds_left=rounds_left,
        levels_left=notes.levels_left() if options.follow else 0,
    )


def instructions_in(request: ModelRequest[Any]) -> list[str]:
    """Digests of the system prompt, and of each message after the last result.

    Their digits are left out, since a clock or a counter changes in every request.
    """
    closing = takewhile(lambda m: m.type not in ("tool", "ai"), reversed(request.messages))
    texts = [request.system_prompt or "", *(message.text for message in closing)]
    return [_digest(re.sub(r"\d+", "", text)) for text in texts]


def _is_steered(request: ModelRequest[Any], round_: Round) -> bool:
    # A signal on its own is heeded, since the model wrote it under the same choice.
    is_forced = _tool_choice(request) not in ("auto", *_ANY_TOOL) and not round_.was_read
    known = cast("Mapping[str, Any]", request.state).get(stored.INSTRUCTIONS_KEY)
    return is_forced or (known is not None and not set(instructions_in(request)) <= set(known))


def _tool_choice(request: ModelRequest[Any]) -> object:
    """The choice as one word. Providers also take `{"type": "auto"}` and `{"auto": {}}`."""
    choice = request.tool_choice or "auto"
    return choice.get("type", next(iter(choice))) if isinstance(choice, dict) else choice


def _witnessed(
    request: ModelRequest[Any], notes: RunNotes, found: list[Exchange]
) -> list[Exchange]:
    """The exchanges, with what this run has seen of each call and what the model would read."""
    state = cast("Mapping[str, Any]", request.state)
    task = request.runtime and request.runtime.execution_info
    thread_id = task.thread_id if task else None
    is_watched = state.get(stored.WATCHED_KEY, stored.CALLS_KEY not in state)

    def ran_earlier(receipt: Receipt, asking: AIMessage) -> bool:
        # A marker speaks only for an earlier run of this thread: a cache can copy one, ids and all.
        here = stored.origin(thread_id, asking)
        ran_for = receipt.result.response_metadata.get(stored.RAN_FOR_KEY, here)
        is_own = asking.id not in notes.issued and (thread_id is None or ran_for == here)
        return is_own and bool(stored.ran(receipt.result))

    def receipts(exchange: Exchange, copy: Exchange | None) -> Iterator[Receipt]:
        copied = {call["id"]: call for call in copy.message.tool_calls} if copy else {}
        seen = notes.results.get(exchange.message.id, {})
        for receipt in exchange.receipts:
            call = receipt.call
            original, marks = seen.get(call["id"], (None, {}))
            if original and receipt.fate is Fate.RAN:
                receipt = receipt_for(receipt.number, call, receipt.result, marks)
            fate, has_run = receipt.fate, original or ran_earlier(receipt, exchange.message)
            if call["id"] in _upstream.edited_call_ids(state):
                fate = Fate.REVIEWED
            elif fate is Fate.RAN and is_watched and not has_run:
                fate = Fate.NEVER_RAN
            is_sent = copy is not None and _is_sent(receipt, copied.get(call["id"]), copy)
            yield replace(receipt, fate=fate, original=original, is_withheld=not is_sent)

    def witnessed(exchange: Exchange, copy: Exchange | None) -> Exchange:
        as_sent = copy.message if copy else None
        return replace(exchange, receipts=tuple(receipts(exchange, copy)), as_sent=as_sent)

    copies = _copies(found, request.messages)
    return [witnessed(exchange, copies.get(n)) for n, exchange in enumerate(found)]


def _copies(exchanges: Sequence[Exchange], sent: Sequence[BaseMessage]) -> dict[int, Exchange]:
    """Each exchange as the request has it. From the end, since providers reuse the ids of calls."""
    copies: dict[int, Exchange] = {}
    waiting, end = dict(enumerate(exchanges)), len(sent)
    for index in range(len(sent) - 1, -1, -1):
        if not waiting:
            break
        if isinstance(message := sent[index], AIMessage):
            copy, end = Exchange(sent, index, message, sent[index + 1 : end]), index
            alike = (n for n, known in waiting.items() if known.results.keys() & copy.results)
            if (n := max(alike, default=None)) is not None:
                copies[n] = copy
                del waiting[n]
    return copies


def _is_sent(receipt: Receipt, call: ToolCall | None, copy: Exchange) -> bool:
    """Whether the model would read a call and its result as they are stored."""
    result, sent = receipt.result, copy.results.get(receipt.call["id"])
    if call is None or sent is None:
        return False
    is_same = sent.content == result.content or text_of(sent) == text_of(result) is not None
    return is_same and (call is receipt.call or _unwrapped(call) == _unwrapped(receipt.call))


def watch(message: AIMessage, request: ModelRequest[Any], options: Options) -> dict[str, object]:
    """Note a message's calls as they are now, so that a later edit shows. Return the update."""
    if not message.tool_calls:
        return {}
    notes = run_notes()
    notes.issued.add(message.id)
    notes.results.pop(message.id, None)  # A cached model gives the same ids again.
    thread = _upstream.graph_thread() if options.follow else []
    if any(earlier.type == "human" for earlier in reversed(thread)):
        notes.with_question = (thread, message)
    digest = _watched_digest(message, request, options)
    if digest is None:
        return {}
    is_follow_up = stored.follow_up_of(message)
    if is_follow_up:
        notes.levels += 1
        notes.give_back(1)
    ours = (call for call in message.tool_calls if is_follow_up or options.is_ours(call["name"]))
    uncounted = list(map(stored.uncounted_name, ours))
    return {stored.CALLS_KEY: digest, stored.WATCHED_KEY: True, stored.UNCOUNTED_KEY: uncounted}


def digest_of(message: AIMessage) -> str:
    return _digest(list(map(_unwrapped, message.tool_calls)))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _unwrapped(call: ToolCall) -> tuple[object, object]:
    return _upstream.undispatched(call["name"], call["args"])


def _watched_digest(message: AIMessage, request: ModelRequest[Any], options: Options) -> str | None:
    return digest_of(message) if is_of_interest(message, options) or _is_nested(request) else None


def _is_nested(request: ModelRequest[Any]) -> bool:
    task = request.runtime and request.runtime.execution_info
    return "|" in task.checkpoint_ns if task else False
