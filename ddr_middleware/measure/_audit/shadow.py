"""Pair each answer that shadow mode held back with the model's own."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ddr_middleware._replay import SHADOW_ANSWER_KEY, Answer
from ddr_middleware.measure._audit.calls import Call, makes_calls
from ddr_middleware.measure._audit.report import ShadowAnswer


def shadow_answers(calls: Sequence[Call], conversation: int) -> Iterator[ShadowAnswer]:
    for _, group in groupby(calls, key=lambda call: call.turn):
        turn = list(group)
        said = None if makes_calls(turn[-1].message) else turn[-1].message.text
        for call in (call for call in turn if call.shadowed):
            logged = call.message.response_metadata.get(SHADOW_ANSWER_KEY)
            rebuilt = not isinstance(logged, str)
            if rebuilt:  # Version 0.1.0 stored only the fact.
                outcome = call.round and call.round.if_allowed()
                logged = outcome.text if isinstance(outcome, Answer) else None
            yield ShadowAnswer(conversation, call.question, logged, said, [*call.tools], rebuilt)
