"""Writes a round's answer: the outputs, or the reply with its placeholders filled in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ddr_middleware._checks.fit import fitness
from ddr_middleware._checks.question import Question
from ddr_middleware._decision.outcomes import Answer
from ddr_middleware._decision.typed import structured
from ddr_middleware._options import EVERY_TOOL, Formatter, Options
from ddr_middleware._results.escaping import LayoutError, Markdown, stacked
from ddr_middleware._results.fields import Missing, as_text, field, is_repr
from ddr_middleware._results.markdown import as_markdown, for_people, laid_out, only_fields
from ddr_middleware._results.placeholders import Placeholder, UnresolvedPlaceholderError, render
from ddr_middleware._results.tables import has_no_rows, is_cut
from ddr_middleware._results.text import is_empty, text_of
from ddr_middleware._round.declined import Declined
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
    text = answer.text if writer.formatted else typed[0]
    # By its schema, the developer has said that these fields are fit.
    return replace(answer, text=text, structured=typed[1], unless_forced=None, grounds=())


def is_reworded(record: Record, round_: RoundFacts, options: Options) -> bool:
    """Whether a formatter speaks in a result's place. `as_markdown` only lays it out."""
    return _formatter(record, round_, options) not in (None, False, as_markdown)


def _formatter(record: Record, round_: RoundFacts, options: Options) -> Formatter:
    shared = options.formatters.get(EVERY_TOOL)
    if is_direct_result(record.result) or (round_.is_bundled(record.tool) and shared is not False):
        shared = None
    return options.formatters.get(record.tool, shared)


class _NoAnswerError(Exception):
    """A result is no answer, for this reason and this tool."""


class _Writer:
    def __init__(self, round_: RoundFacts, options: Options) -> None:
        self._round = round_
        self._options = options
        # By number, since ignored calls count in a placeholder's.
        self._records = {r.number: r for r in round_.records if r.tool not in options.ignore}
        self._wholes: dict[int, str | None] = {}
        self._questions: list[Question] = []

    @property
    def unused(self) -> list[Record]:
        """The records whose output no later step took."""
        return [record for n, record in self._records.items() if n not in self._round.used]

    @property
    def formatted(self) -> list[Record]:
        """The records that are shown whole, and that a formatter changed."""
        shown = ((self._records[number], whole) for number, whole in self._wholes.items())
        return [record for record, whole in shown if whole != text_of(record.result)]

    def answer(self) -> Answer | Declined:
        round_, options = self._round, self._options
        try:
            text = self._reply() if round_.replies else self._outputs()
        except _NoAnswerError as error:
            return Declined(*error.args)
        if isinstance(text, Declined):
            return text
        shown = [self._records[number] for number in self._wholes]
        return Answer(
            text,
            trigger=(round_.ask and round_.ask.trigger) or "decide",
            call_ids=tuple(record.result.tool_call_id for record in self._records.values()),
            is_formatted=any(is_reworded(record, round_, options) for record in self.formatted),
            unless_forced=next(
                (Declined(Reason.REPR, r.tool) for r in shown if self._is_repr(r)), None
            ),
            grounds=tuple(self._questions),
        )

    def _outputs(self) -> str | Declined:
        texts = []
        for record in self.unused:
            text = self._whole(record)
            if text is None or is_empty(text):
                return Declined(Reason.NOT_TEXT if text is None else Reason.EMPTY, record.tool)
            texts.append(text)
        return stacked(texts) if texts else Declined(Reason.NO_ROUND)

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
            return self._field(record, placeholder.path)
        text = self._whole(record)
        return None if text is None or is_empty(text) else text

    def _counts_two_ways(self) -> bool:
        """Whether a signal stands beside both a chain and other calls."""
        calls = (call for exchange in self._round.exchanges for call in exchange.message.tool_calls)
        has_signal = any(self._options.is_signal(call["name"]) for call in calls)
        return has_signal and any(record.number < 0 for record in self._round.records)

    def _is_quoted(self, text: str) -> bool:
        calls = self._round.calls
        return any(text in given for call in calls for _, given in strings_at(call["args"]))

    def _is_repr(self, record: Record) -> bool:
        whole = self._wholes[record.number]
        is_chosen = is_direct_result(record.result) or isinstance(whole, Markdown)
        is_raw = not (is_chosen or is_reworded(record, self._round, self._options))
        return is_raw and is_repr(whole or "")

    def _field(self, record: Record, path: tuple[str, ...]) -> str | None:
        value, formatters = field(record.data, path), self._options.formatters
        text, shared = as_text(value), formatters.get(EVERY_TOOL)
        own = formatters.get(record.tool, shared)
        self._require_rows(record, text)
        if text is None:
            return None
        with _naming(record):
            if isinstance(own, Sequence):
                value = _among(own, record, path)
            if own is as_markdown or isinstance(own, Sequence) or (own and shared):
                text = for_people(value)
        # A function rewords only the whole, so it vouches for no field.
        if text and not isinstance(own, Sequence):
            self._require_fit(record, path, text)
        return text

    def _whole(self, record: Record) -> str | None:
        if record.number not in self._wholes:
            with _naming(record):
                text = _formatted(record, _formatter(record, self._round, self._options))
            self._require_rows(
                record, text_of(record.result) if isinstance(text, Markdown) else text
            )
            if text and not is_reworded(record, self._round, self._options):
                self._require_fit(record, (), text)
            self._wholes[record.number] = text
        return self._wholes[record.number]

    def _is_for_the_user(self, record: Record) -> bool:
        return self._round.is_bundled(record.tool) or is_direct_result(record.result)

    def _require_fit(self, record: Record, path: tuple[str, ...], text: str) -> None:
        formatters = self._options.formatters
        chosen = formatters.get(record.tool, formatters.get(EVERY_TOOL, as_markdown))
        if chosen is None or self._is_for_the_user(record):
            return
        found = fitness(record, path, text, self._round, self._options)
        if isinstance(found, Declined):
            raise _NoAnswerError(found.reason, found.tool)
        self._questions += [found] if found else []

    def _require_rows(self, record: Record, text: str | None) -> None:
        """Refuse a printed table that has no row, or whose printer left some out."""
        if not text or self._is_for_the_user(record):
            return
        if has_no_rows(text):
            raise _NoAnswerError(Reason.EMPTY, record.tool)
        if is_cut(text):
            raise _NoAnswerError(Reason.STAND_IN, record.tool)


@contextmanager
def _naming(record: Record) -> Iterator[None]:
    try:
        yield
    except LayoutError:
        raise _NoAnswerError(Reason.LAYOUT, record.tool) from None


def _among(listed: Sequence[str], record: Record, path: tuple[str, ...]) -> object:
    """The value at a path, as far as a list of fields shows it."""
    value = field(only_fields(record.data, listed), path)
    if value is Missing:
        raise _NoAnswerError(Reason.UNFIT, record.tool)
    return value


def _formatted(record: Record, formatter: Formatter) -> str | None:
    if formatter is False:
        raise _NoAnswerError(Reason.UNFIT, record.tool)
    if formatter is None or (formatter is as_markdown and text_of(record.result) is None):
        return text_of(record.result)
    if isinstance(formatter, Sequence):
        return laid_out(only_fields(record.data, formatter))
    text = formatter(record.call, record.result)
    if not isinstance(text, str):
        raise TypeError(f"The formatter for {record.tool!r} gave {type(text).__name__}, not str.")
    return text
