"""The one door from `measure` into the core: its names, and its decision on a logged round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ddr_middleware._chains.plan import CHAIN_DESCRIPTION, BadChainError, chain_calls, read_plan
from ddr_middleware._chains.progress import with_chain
from ddr_middleware._chains.steps import Steps, next_steps
from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._checks.memory import Memory
from ddr_middleware._checks.question import Question, Verdict
from ddr_middleware._checks.request import QUIET_FAILURES, messages_for
from ddr_middleware._checks.review import Checks, NeedsCheck
from ddr_middleware._delivery.feature import Action, Outcome, Outgoing, guarded
from ddr_middleware._follow_ups.levels import MAX_FOLLOW_UPS, MAX_LEVELS
from ddr_middleware._history import with_returns_omitted
from ddr_middleware._middleware import DirectReturnMiddleware, features_for
from ddr_middleware._model_call import prepared
from ddr_middleware._options import SIGNAL_NAME, Options, require
from ddr_middleware._results.fields import as_text, content_data, read, walk
from ddr_middleware._results.reprs import DEPTH_LIMIT, read_repr
from ddr_middleware._results.text import SEPARATOR, excerpt, text_of
from ddr_middleware._results.with_fields import FIELDS_HEADING
from ddr_middleware._round import messages as _messages
from ddr_middleware._round.facts import Round, Step
from ddr_middleware._round.safety import Declined
from ddr_middleware._signal import answer_for
from ddr_middleware._signal.answer import Answer
from ddr_middleware._signal.asking import ask_of
from ddr_middleware._signal.offer import ArgumentTrigger, signal_tool
from ddr_middleware._stored import *  # noqa: F403  A log holds any of our markers and notes.


def read_round(messages: Sequence[BaseMessage], options: Options) -> Round | None:
    """The round that the messages close with, with its chain and what was asked for."""
    if (round_ := _messages.read_round(messages, options)) is None:
        return None
    round_ = with_chain(round_, options) if options.chain else round_
    return replace(round_, ask=ask_of(round_, options, lambda name: True))


def decide(round_: Round, options: Options) -> Outcome | None:
    """What comes of a round's request or chain, but for checks, or what `decide` could force."""
    if chain := round_.running_chain:
        return guarded(lambda: next_steps(round_, chain, options))
    outcome = None if round_.ask and round_.was_judged else answer_for(round_, options)
    if round_.ask and isinstance(outcome, Answer):
        return outcome.after(None, round_)
    return outcome


def as_sent(thread: list[Any], options: Options) -> Sequence[BaseMessage]:
    kept = with_returns_omitted(thread) if options.history == "omit" else thread
    outgoing = Outgoing(messages=kept, tools=[], thread=thread)
    return prepared(outgoing, features_for(options), options).messages


def chain_in(message: BaseMessage, options: Options) -> tuple[str, Sequence[Step]]:
    """The id and the steps of the chain that a message writes, if it writes a valid one."""
    calls = chain_calls(message) if options.chain and isinstance(message, AIMessage) else []
    try:
        return (str(calls[0]["id"]), read_plan(calls[0], options).steps) if calls else ("", ())
    except BadChainError:
        return "", ()
