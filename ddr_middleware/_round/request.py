"""Reads LangChain's request, once, and notes in the state what the next reading will need."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage

from ddr_middleware import _upstream
from ddr_middleware._options import Options
from ddr_middleware._results.schemas import Tool, name_of
from ddr_middleware._round.asking import may_ask
from ddr_middleware._round.evidence import Evidence
from ddr_middleware._round.facts import Chain, RoundFacts
from ddr_middleware._round.messages import exchange_before, has_our_calls, leading_up_to, read_round
from ddr_middleware._round.plan import chain_calls, vet
from ddr_middleware._round.state import run_notes
from ddr_middleware._stored import (
    CALLS_KEY,
    CHAIN_KEY,
    OFFERED_KEY,
    RETURNED_KEY,
    UNCOUNTED_KEY,
    WATCHED_KEY,
    follow_up_of,
    is_direct_result,
)


def read_request(
    request: ModelRequest[Any],
    options: Options,
    is_widened: Callable[[Tool | None], bool],
) -> RoundFacts | None:
    """Give the round that the request follows, or `None` if nothing could come of it."""
    state = cast("Mapping[str, Any]", request.state)
    messages = state["messages"]
    rounds_left = run_notes().rounds_left() if options.makes_calls else 0
    last = exchange_before(messages, len(messages))
    if last is None or not (
        options.decide
        or last.message.invalid_tool_calls
        or _is_of_interest(last.message, options)
        or any(map(is_direct_result, last.results.values()))
    ):
        return None
    notes = run_notes()
    if options.follow and _are_cut_off(request.messages, options):
        # The model will make that lookup again, and following it again would never end.
        notes.loses_follow_ups = True
    offered = {name_of(tool): tool for tool in request.tools}
    tools: dict[str | None, Tool] = {**notes.tools, **offered}
    lookups = () if notes.loses_follow_ups else state.get(OFFERED_KEY, offered)
    task = request.runtime and request.runtime.execution_info
    evidence = Evidence(
        notes=notes,
        thread_id=task.thread_id if task else None,
        is_watched=state.get(WATCHED_KEY, CALLS_KEY not in state),
        edited=_upstream.edited_call_ids(state),
        sent=request.messages,
    )
    round_ = read_round(
        messages, options, evidence=evidence, takes_arguments=lambda n: is_widened(tools.get(n))
    )
    if round_ is None:
        return None
    now = _watched_digest(last.message, request, options)
    # With no digest the round came in with the input. In a subgraph, that makes it another
    # agent's, or one whose answer the parent graph threw away.
    then = state.get(CALLS_KEY, None if _is_nested(request) else now)
    return replace(
        round_,
        chain=round_.chain and _as_vetted(round_.chain, round_.exchanges[0].message, state),
        response_format=request.response_format,
        was_returned=round_.id == state.get(RETURNED_KEY) or round_.id in notes.answered,
        is_altered=now is not None and now != then,
        tools=tools,
        offered={name: offered[name] for name in lookups if name in offered},
        rounds_left=rounds_left,
        levels_left=notes.levels_left() if options.follow else 0,
        sent=request.messages,
        system=request.system_prompt or "",
    )


def watch(
    message: AIMessage,
    request: ModelRequest[Any],
    options: Options,
    after: RoundFacts | None = None,
) -> dict[str, object]:
    """Note a message's calls as they are now, so that a later edit shows. Give the state's part.

    `after` is the round for which we wrote the message, unless the model wrote it.
    """
    update: dict[str, object] = {}
    if not (after or message.tool_calls):
        return update
    notes = run_notes()
    if after:
        notes.answered.add(after.id)
        notes.levels += bool(follow_up_of(message))
        update |= {RETURNED_KEY: after.id, **_upstream.model_call_credit(request.state)}
    else:
        notes.originals.clear()
        notes.last_said = message
    notes.issued.add(message.id)
    notes.seen.pop(message.id, None)  # A cached model gives the same ids again.
    digest = _watched_digest(message, request, options)
    if digest is None or not message.tool_calls:
        return update
    ours = (c for c in message.tool_calls if follow_up_of(message) or options.is_ours(c["name"]))
    uncounted = [f"{call['name']} {call['id']}" for call in ours]
    update |= {CALLS_KEY: digest, WATCHED_KEY: True, UNCOUNTED_KEY: uncounted}
    if options.follow and not after:
        update[OFFERED_KEY] = sorted(options.read_only.intersection(map(name_of, request.tools)))
    if options.chain and chain_calls(message):
        update[CHAIN_KEY] = {"calls": digest, **vet(message, request.tools, options)}
    return update


def free_call(
    message: AIMessage, request: ModelRequest[Any], after: RoundFacts | None, options: Options
) -> dict[str, int]:
    """Keep a call that only our tools caused out of a model-call limit, once in a run.

    That is a lone signal, or the call after a chain that made no step.
    """
    calls, chain = message.tool_calls, after and after.chain
    is_lone = bool(calls) and all(options.is_signal(call["name"]) for call in calls)
    if not (is_lone or (chain and not chain.made)) or not run_notes().has_free_call:
        return {}
    run_notes().has_free_call = False
    return _upstream.model_call_credit(request.state)


def _as_vetted(chain: Chain, head: AIMessage, state: Mapping[str, Any]) -> Chain:
    vetted = state.get(CHAIN_KEY)
    if not vetted or vetted["calls"] != _digest(head):
        return replace(chain, is_altered=True)
    names = vetted.get("names", {})
    left = tuple(replace(s, tool=names[s.tool]) if s.tool in names else s for s in chain.left)
    return replace(chain, left=left, problem=vetted["problem"] or chain.problem)


def _are_cut_off(sent: Sequence[BaseMessage], options: Options) -> bool:
    last = exchange_before(sent, len(sent))
    return bool(last and follow_up_of(leading_up_to(last, options)[0].message))


def _is_of_interest(message: AIMessage, options: Options) -> bool:
    """Tell whether we may act on a message's calls, and so must know if they are edited."""
    return has_our_calls(message, options) or any(
        may_ask(call, options) or options.is_chain(call["name"]) or options.has_rule(call)
        for call in message.tool_calls
    )


def _watched_digest(message: AIMessage, request: ModelRequest[Any], options: Options) -> str | None:
    return _digest(message) if _is_of_interest(message, options) or _is_nested(request) else None


def _digest(message: AIMessage) -> str:
    calls = [_upstream.undispatched(call["name"], call["args"]) for call in message.tool_calls]
    return hashlib.sha256(json.dumps(calls, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _is_nested(request: ModelRequest[Any]) -> bool:
    task = request.runtime and request.runtime.execution_info
    return "|" in task.checkpoint_ns if task else False
