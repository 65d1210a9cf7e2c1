"""Writes a round's answer: the outputs, or the reply with its placeholders filled in."""

from dataclasses import replace

from ddr_middleware._data.fields import as_text, field, is_repr
from ddr_middleware._data.placeholders import Placeholder, UnresolvedPlaceholderError, render
from ddr_middleware._data.text import SEPARATOR, is_empty, text_of
from ddr_middleware._decision.outcomes import Answer, Declined
from ddr_middleware._decision.typed import structured
from ddr_middleware._options import Options
from ddr_middleware._round.facts import Record, RoundFacts
from ddr_middleware._round.plan import strings_at
from ddr_middleware._stored import Reason, is_direct_result


def compose(round_: RoundFacts, options: Options) -> Answer | Declined:
    writer, response_format = _Writer(round_, options), round_.response_format
    answer = writer.answer()
    if response_format is None or isinstance(answer, Declined):
        return answer
    only, *others = writer.unused
    typed = None if others else structured(text_of(only.result) or "", response_format)
    if typed is None:
        return Declined(Reason.RESPONSE_FORMAT)
    text = answer.text if answer.is_formatted else typed[0]
    return replace(answer, text=text, structured=typed[1], unless_forced=None)


class _Writer:
    def __init__(self, round_: RoundFacts, options: Options) -> None:
        self._round = round_
        self._options = options
        # By number, since ignored calls count in a placeholder's.
        self._records = {r.number: r for r in round_.records if r.tool not in options.ignore}
        self._wholes: dict[int, str | None] = {}

    @property
    def unused(self) -> list[Record]:
        """The records whose output no later step took."""
        steps = self._round.chain.made if self._round.chain else ()
        used = {reference.number for step in steps for reference in step.references}
        return [record for number, record in self._records.items() if number not in used]

    def answer(self) -> Answer | Declined:
        text = self._reply() if self._round.replies else self._outputs()
        if isinstance(text, Declined):
            return text
        shown = [(self._records[number], whole) for number, whole in self._wholes.items()]
        reprs = (Declined(Reason.REPR, r.tool) for r, whole in shown if self._is_repr(r, whole))
        return Answer(
            text,
            trigger=(self._round.ask and self._round.ask.trigger) or "decide",
            call_ids=tuple(record.result.tool_call_id for record in self._records.values()),
            is_formatted=any(whole != text_of(record.result) for record, whole in shown),
            unless_forced=next(reprs, None),
        )

    def _outputs(self) -> str | Declined:
        texts = []
        for record in self.unused:
            text = self._whole(record)
            if text is None or is_empty(text):
                return Declined(Reason.NOT_TEXT if text is None else Reason.EMPTY, record.tool)
            texts.append(text)
        return SEPARATOR.join(texts) if texts else Declined(Reason.NO_ROUND)

    def _reply(self) -> str | Declined:
        try:
            text = render(self._round.replies, self._resolve, self._is_quoted)
        except UnresolvedPlaceholderError as error:
            return Declined(Reason.PLACEHOLDER, detail=str(error))
        if self._round.placeholders and self._counts_two_ways():
            return Declined(Reason.AMBIGUOUS_PLACEHOLDER, detail=str(self._round.placeholders[0]))
        return text

    def _resolve(self, placeholder: Placeholder) -> str | None:
        record = self._records.get(placeholder.number)
        if record is None:
            return None
        if placeholder.path:
            return as_text(field(record.data, placeholder.path))
        text = self._whole(record)
        return None if text is None or is_empty(text) else text

    def _counts_two_ways(self) -> bool:
        """Tell whether a signal stands beside both a chain and other calls."""
        calls = (call for exchange in self._round.exchanges for call in exchange.message.tool_calls)
        has_signal = any(self._options.is_signal(call["name"]) for call in calls)
        return has_signal and any(record.number < 0 for record in self._round.records)

    def _is_quoted(self, text: str) -> bool:
        calls = self._round.calls
        return any(text in given for call in calls for _, given in strings_at(call["args"]))

    def _is_repr(self, record: Record, whole: str | None) -> bool:
        is_chosen = record.tool in self._options.formatters or is_direct_result(record.result)
        return not is_chosen and is_repr(whole or "")

    def _whole(self, record: Record) -> str | None:
        if record.number not in self._wholes:
            self._wholes[record.number] = _formatted(record, self._options)
        return self._wholes[record.number]


def _formatted(record: Record, options: Options) -> str | None:
    formatter = options.formatters.get(record.tool)
    if formatter is None:
        return text_of(record.result)
    text = formatter(record.call, record.result)
    if not isinstance(text, str):
        raise TypeError(f"The formatter for {record.tool!r} gave {type(text).__name__}, not str.")
    return text
