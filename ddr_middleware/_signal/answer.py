"""Writes a round's answer: the outputs, or the reply with its placeholders filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage

from ddr_middleware import _stored as stored
from ddr_middleware._checks.fit import fitness, has_private_below
from ddr_middleware._checks.private import loads_remote_image
from ddr_middleware._checks.question import Ground, Question
from ddr_middleware._delivery.feature import Action, Decision, Outcome
from ddr_middleware._history import repeats_marker
from ddr_middleware._options import EVERY_TOOL, Options
from ddr_middleware._results.escaping import LayoutError, Markdown, stacked
from ddr_middleware._results.fields import Missing, as_text, field, is_repr
from ddr_middleware._results.markdown import as_markdown, for_people, only_fields
from ddr_middleware._results.placeholders import Placeholder, UnresolvedPlaceholderError, render
from ddr_middleware._results.tables import has_no_rows, is_cut
from ddr_middleware._results.text import is_empty, text_of
from ddr_middleware._round.facts import Receipt, Round, strings_at
from ddr_middleware._round.mode import Mode
from ddr_middleware._round.safety import Declined
from ddr_middleware._signal.decide import Vote, vote_on
from ddr_middleware._signal.formatters import formatted, formatter_of, is_reworded
from ddr_middleware._signal.typed import structured
from ddr_middleware._stored import Reason


@dataclass(frozen=True, kw_only=True)
class Answer(Action):
    """What the user could be told with no model call.

    Attributes:
        is_formatted: Whether a formatter says something other than the results do.
        unless_forced: What speaks against it, though `decide` may overrule that.
        structured: The value for the agent's `response_format`, if it has one.
    """

    event = "returned"
    text: str
    trigger: stored.Trigger
    call_ids: tuple[str, ...]
    is_formatted: bool = False
    unless_forced: Declined | None = None
    structured: object = None

    async def weighed(self, decision: Decision, request: ModelRequest[Any], mode: Mode) -> Outcome:
        return self.after(await vote_on(self.text, decision, request, mode), decision.round)

    def after(self, vote: Vote, round_: Round) -> Outcome:
        """Weigh what `decide` said about the answer against the request."""
        if isinstance(vote, Exception):
            return Declined(Reason.CALLBACK_ERROR, error=vote)
        if vote is not None:
            return self.forced() if vote else Declined(Reason.VETOED)
        return (self.unless_forced or self) if round_.requested else Declined(Reason.NOT_REQUESTED)

    def forced(self) -> Self:
        """The answer once the developer has chosen it, so that no check need find it fit."""
        kept = (g for g in self.grounds if not (isinstance(g, Question) and g.kind == "fit"))
        return replace(self, grounds=tuple(kept))

    def message(self, decision: Decision) -> AIMessage:
        repeats = repeats_marker(self.text, self.call_ids, decision.round, self.is_formatted)
        return AIMessage(
            self.text, response_metadata={stored.ANSWER_KEY: self.details(), **repeats}
        )

    def summary(self, *, is_shadowed: bool) -> str:
        return "Direct return shadowed." if is_shadowed else "Returned directly."

    def details(self) -> dict[str, Any]:
        return {"trigger": self.trigger, "tool_call_ids": list(self.call_ids)}

    def shadow_marks(self) -> dict[str, object]:
        return {stored.SHADOW_KEY: self.details()}  # Not the text, which no redactor would find.


def compose(round_: Round, grounds: Sequence[Ground], options: Options) -> Answer | Declined:
    writer = _Writer(round_, options)
    try:
        text = writer.reply() if round_.replies else writer.outputs()
    except _NoAnswerError as error:
        return error.declined
    if writer.unvouched and loads_remote_image(text):  # Its parts may make one only together.
        return Declined(Reason.UNFIT, writer.unvouched)
    filled = [replace(g, reply=text) if isinstance(g, Question) and g.reply else g for g in grounds]
    changed = [r for r, whole in writer.shown if whole != text_of(r.result)]
    answer = Answer(
        text=text,
        trigger=(round_.ask and round_.ask.trigger) or "decide",
        call_ids=tuple(receipt.result.tool_call_id for receipt in writer.receipts.values()),
        is_formatted=any(is_reworded(receipt, round_, options) for receipt in changed),
        grounds=(*filled, *writer.questions),
        unless_forced=writer.printed_object(),
    )
    if round_.response_format is None:
        return answer
    only, *others = writer.unused
    # Later middleware would be handed the message, but not the value.
    is_possible = round_.is_last and not others
    typed = structured(text_of(only.result) or "", round_.response_format) if is_possible else None
    if typed is None:
        return Declined(Reason.RESPONSE_FORMAT)
    # By its schema, the developer has said that these fields are fit to show.
    answer = replace(answer, structured=typed[1], unless_forced=None).forced()
    return answer if changed else replace(answer, text=typed[0])


class _NoAnswerError(Exception):
    def __init__(self, reason: Reason, tool: str | None = None, detail: str | None = None) -> None:
        self.declined = Declined(reason, tool, detail=detail)


class _Writer:
    """Gathers an answer's text, and the questions whether its parts are fit to show."""

    def __init__(self, round_: Round, options: Options) -> None:
        self._round, self._options = round_, options
        # By number, since ignored calls count in a placeholder's.
        self.receipts = {r.number: r for r in round_.receipts if r.tool not in options.ignore}
        self.unused = [r for number, r in self.receipts.items() if number not in round_.used]
        self.shown: list[tuple[Receipt, str]] = []
        self.questions: list[Question] = []
        self.unvouched: str | None = None  # A tool whose text nobody has chosen to show.

    def outputs(self) -> str:
        texts = []
        for receipt in self.unused:
            text = self._text(receipt, ())
            if text is None or is_empty(text):
                raise _NoAnswerError(
                    Reason.NOT_TEXT if text is None else Reason.EMPTY, receipt.tool
                )
            texts.append(text)
        if not texts:
            raise _NoAnswerError(Reason.NO_ROUND)
        return stacked(texts)

    def reply(self) -> str:
        round_ = self._round
        try:
            text = render(round_.replies, self._resolve, self._is_quoted)
        except UnresolvedPlaceholderError as error:
            raise _NoAnswerError(Reason.PLACEHOLDER, detail=str(error)) from None
        # A signal beside both a chain and other calls may count either way.
        calls = (call for exchange in round_.exchanges for call in exchange.message.tool_calls)
        has_signal = any(self._options.is_signal(call["name"]) for call in calls)
        if round_.placeholders and has_signal and any(r.number < 0 for r in round_.receipts):
            raise _NoAnswerError(Reason.AMBIGUOUS_PLACEHOLDER, detail=str(round_.placeholders[0]))
        return text

    def printed_object(self) -> Declined | None:
        for receipt, text in self.shown:
            is_chosen = stored.is_direct_result(receipt.result) or isinstance(text, Markdown)
            if not (is_chosen or is_reworded(receipt, self._round, self._options)) and is_repr(
                text
            ):
                return Declined(Reason.REPR, receipt.tool)
        return None

    def _resolve(self, placeholder: Placeholder) -> str | None:
        receipt = self.receipts.get(placeholder.number)
        text = self._text(receipt, placeholder.path) if receipt else None
        return None if text is None or is_empty(text) else text

    def _is_quoted(self, text: str) -> bool:
        calls = self._round.calls
        return any(text in given for call in calls for _, given in strings_at(call["args"]))

    def _text(self, receipt: Receipt, path: tuple[str, ...]) -> str | None:
        try:
            return self._field(receipt, path) if path else self._whole(receipt)
        except LayoutError:
            raise _NoAnswerError(Reason.LAYOUT, receipt.tool) from None

    def _whole(self, receipt: Receipt) -> str | None:
        formatter = formatter_of(receipt, self._round, self._options)
        if formatter is False or (
            isinstance(formatter, Sequence) and has_private_below(receipt.data, formatter)
        ):
            raise _NoAnswerError(Reason.UNFIT, receipt.tool)
        if text := formatted(receipt, formatter, self._options):
            self._require_rows(
                receipt, text_of(receipt.result) if isinstance(text, Markdown) else text
            )
            if not is_reworded(receipt, self._round, self._options):
                self._require_fit(receipt, (), text)
            self.shown.append((receipt, text))
        return text

    def _field(self, receipt: Receipt, path: tuple[str, ...]) -> str | None:
        value, formatters = field(receipt.data, path), self._options.formatters
        text, shared = as_text(value), formatters.get(EVERY_TOOL)
        own = formatters.get(receipt.tool, shared)
        self._require_rows(receipt, text)
        if text is not None and isinstance(own, Sequence):
            listed = field(only_fields(receipt.data, own), path)
            if listed is Missing or has_private_below(receipt.data, own):
                raise _NoAnswerError(Reason.UNFIT, receipt.tool)
            return for_people(listed)
        if text is not None and (own is as_markdown or (own and shared)):
            text = for_people(value)
        if text:  # A function rewords only the whole, so it vouches for no field.
            self._require_fit(receipt, path, text)
        return text

    def _require_fit(self, receipt: Receipt, path: tuple[str, ...], text: str) -> None:
        if self._round.shows_as_it_is(receipt, self._options):
            return
        found = fitness(receipt, path, text, self._round, self._options)
        if isinstance(found, Declined):
            raise _NoAnswerError(found.reason, found.tool)
        self.unvouched = receipt.tool
        self.questions += [found] if found else []

    def _require_rows(self, receipt: Receipt, text: str | None) -> None:
        """Refuse a printed table that has no row, or whose printer left some out."""
        if text and not self._round.is_for_the_user(receipt):
            if has_no_rows(text):
                raise _NoAnswerError(Reason.EMPTY, receipt.tool)
            if is_cut(text):
                raise _NoAnswerError(Reason.STAND_IN, receipt.tool)
