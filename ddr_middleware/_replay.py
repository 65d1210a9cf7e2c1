"""The one door from `measure` into the core: its names, and its decision on a logged round."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import Question, Verdict
from ddr_middleware._checks.request import QUIET_FAILURES, messages_for
from ddr_middleware._checks.review import Checks, NeedsCheck
from ddr_middleware._decision.follow_ups import MAX_FOLLOW_UPS, MAX_LEVELS
from ddr_middleware._decision.outcomes import Answer, Outcome, Steps
from ddr_middleware._decision.verdict import answer_for, confirm, propose, settle
from ddr_middleware._middleware import DirectReturnMiddleware
from ddr_middleware._offer.arguments import ArgumentTrigger
from ddr_middleware._offer.history import for_model, marker_keys, with_returns_omitted
from ddr_middleware._offer.tools import CHAIN_DESCRIPTION, own_tools, signal_tool
from ddr_middleware._offer.with_fields import FIELDS_HEADING
from ddr_middleware._options import SIGNAL_NAME, Options, require
from ddr_middleware._results.fields import as_text, content_data, read, walk
from ddr_middleware._results.reprs import DEPTH_LIMIT, read_repr
from ddr_middleware._results.text import SEPARATOR, excerpt, text_of
from ddr_middleware._round.declined import Declined
from ddr_middleware._round.facts import RoundFacts
from ddr_middleware._round.messages import read_round
from ddr_middleware._round.plan import BadChainError, Step, chain_calls, read_plan
from ddr_middleware._stored import *  # noqa: F403  A log holds any of our markers and notes.


def options_of(middleware: DirectReturnMiddleware) -> Options:
    is_ours = isinstance(middleware, DirectReturnMiddleware)
    require("middleware", middleware, is_ours, "an instance of DirectReturnMiddleware")
    return middleware._options


def decide(round_: RoundFacts, options: Options) -> Outcome | None:
    """What comes of a round's request or chain, but for checks, or what `decide` could force."""
    if not (round_.ask or round_.running_chain):
        return answer_for(round_, options)
    outcome = propose(round_, options)
    return settle(round_, outcome, None) if isinstance(outcome, Answer) else outcome


def as_sent(thread: list[Any], options: Options) -> Sequence[BaseMessage]:
    kept = with_returns_omitted(thread) if options.history == "omit" else thread
    return for_model(kept, thread, {}, marker_keys(thread), options)


def chain_in(message: BaseMessage, options: Options) -> tuple[str, Sequence[Step]]:
    """The id and the steps of the chain that a message writes, if it writes a valid one."""
    calls = chain_calls(message) if options.chain and isinstance(message, AIMessage) else []
    try:
        return (str(calls[0]["id"]), read_plan(calls[0], options).steps) if calls else ("", ())
    except BadChainError:
        return "", ()
