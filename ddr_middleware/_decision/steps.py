"""Whether a chain goes on, and the call that it makes next."""

import uuid
from collections.abc import Collection, Iterator

from langchain_core.messages import ToolCall

from ddr_middleware._data.fields import Missing, field, read
from ddr_middleware._data.placeholders import Placeholder
from ddr_middleware._data.text import is_empty, text_of
from ddr_middleware._decision.outcomes import Declined, NextStep, Reason
from ddr_middleware._decision.references import UnusableReferenceError, as_argument, resolve
from ddr_middleware._decision.safety import Circumstances, guarded, passing_objections
from ddr_middleware._options import Options
from ddr_middleware._round.messages import Chain, Round
from ddr_middleware._round.plan import Step, types_key


def next_step(
    round_: Round, chain: Chain, options: Options, known: Circumstances
) -> NextStep | Declined:
    """Give the next call of a chain that has steps left, or the reason why it stops."""
    return guarded(
        lambda: (
            next(_objections(round_, chain, options, known), None)
            or _resolved(chain.left[0], round_, chain, known)
        )
    )


def _objections(
    round_: Round, chain: Chain, options: Options, known: Circumstances
) -> Iterator[Declined]:
    if chain.is_cut_off:
        yield Declined(Reason.CHAIN_CUT_OFF)
    if known.chain is None:
        yield Declined(Reason.ALTERED)
    elif known.chain["problem"]:
        yield Declined(Reason.BAD_CHAIN, detail=known.chain["problem"])
    yield from passing_objections(round_, options, known)


def _resolved(step: Step, round_: Round, chain: Chain, known: Circumstances) -> NextStep | Declined:
    records = {record.number: record for record in round_.records}
    types = known.chain["types"] if known.chain else {}

    def look_up(reference: Placeholder, wanted: Collection[str]) -> object:
        record = records[reference.number]
        if reference.path:
            value = as_argument(field(record.data, reference.path), wanted)
        elif (text := text_of(record.result)) is None or is_empty(text):
            value = Missing
        else:
            value = text if set(wanted) == {"string"} else as_argument(read(text), wanted, text)
        if value is Missing:
            raise UnusableReferenceError(Reason.REFERENCE, reference)
        return value

    try:
        arguments = resolve(step.args, look_up, lambda at: types.get(types_key(step, at), ()))
    except UnusableReferenceError as error:
        return Declined(error.reason, step.tool, detail=str(error.reference))
    # Short and plain enough for every provider, should the middleware be removed.
    call_id = f"call_{uuid.uuid4().hex}"
    call = ToolCall(name=step.tool, args=arguments, id=call_id, type="tool_call")
    return NextStep(call, chain.id, step.number)
