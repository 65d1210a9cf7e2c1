"""What a running agent knows beyond its messages."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage

from ddr_middleware import _upstream
from ddr_middleware._decision.safety import Circumstances
from ddr_middleware._options import Options
from ddr_middleware._round.asking import may_ask
from ddr_middleware._round.messages import Round
from ddr_middleware._stored import CALLS_KEY, CHAIN_KEY, RETURNED_KEY, WATCHED_KEY, step_of


def circumstances(request: ModelRequest[Any], round_: Round, options: Options) -> Circumstances:
    state = cast("Mapping[str, Any]", request.state)
    now = calls_digest(round_.exchanges[-1].message, request, options)
    # With no digest the round came in with the input. In a subgraph, that makes it another
    # agent's, or one whose answer the parent graph threw away.
    then = state.get(CALLS_KEY, None if _is_nested(request) else now)
    chain = state.get(CHAIN_KEY) if round_.chain else None
    is_same = chain and chain["calls"] == calls_digest(
        round_.exchanges[0].message, request, options
    )
    return Circumstances(
        response_format=request.response_format,
        chain=chain if is_same else None,
        was_returned=round_.id == state.get(RETURNED_KEY) or round_.id in answered_now(request),
        altered=now is not None and now != then,
        edited=_upstream.edited_call_ids(state),
        sent=request.messages,
        watched=state.get(WATCHED_KEY, CALLS_KEY not in state),
        changed={id_: flag for e in round_.exchanges for id_, flag in calls_run(e.message).items()},
    )


def calls_run(message: AIMessage) -> dict[str | None, bool]:
    """Give a message's calls that this process saw succeed, and whether each was changed.

    Outer middleware that builds a new result from a tool's own drops the marker that says so.
    """
    return _calls_run(message.id) if message.id else {}


@lru_cache(maxsize=4096)
def _calls_run(message_id: str) -> dict[str | None, bool]:
    return {}


def answered_now(request: ModelRequest[Any]) -> set[str]:
    """Give the rounds that were answered in the running step, which the state does not yet hold.

    Outer middleware that rejects an answer may call us again at once, with any state it likes.
    """
    task = request.runtime and request.runtime.execution_info
    return _answered_in(task.task_id, task.node_first_attempt_time) if task else set()


@lru_cache(maxsize=4096)
def _answered_in(task_id: str, started: float | None) -> set[str]:
    return set()


def calls_digest(message: AIMessage, request: ModelRequest[Any], options: Options) -> str | None:
    """Give a digest of the calls, or `None` if nothing hangs on their staying as they are."""
    calls = message.tool_calls
    is_asking = any(may_ask(call, options) or options.is_chain(call["name"]) for call in calls)
    if not calls or not (is_asking or (options.chain and step_of(message)) or _is_nested(request)):
        return None
    text = json.dumps([_upstream.undispatched(call) for call in calls], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _is_nested(request: ModelRequest[Any]) -> bool:
    task = request.runtime and request.runtime.execution_info
    return "|" in task.checkpoint_ns if task else False
