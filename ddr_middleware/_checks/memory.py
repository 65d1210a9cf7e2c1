"""What checks have found, so that the next call of the same form needs none."""

import hashlib
import secrets
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, Self

from ddr_middleware._checks.form import Form, form_of
from ddr_middleware._checks.question import Question, Verdict

_CAPACITY = 20_000  # In facts. A form takes two, and one for each incidental place.
_MAX_MASKS = 8  # Kept for each frame. A mask has a bit for each value, set if it was incidental.


class Memory:
    """Facts by tool name and description. It holds digests and no text, and drops the least used.

    Attributes:
        trusted: The checkers that caught the failures put in to test them, and who answered.
        found_out: Those that did not.
        unusable: By checker, how often its answer could not be read.
    """

    def __init__(self) -> None:
        self.trusted: dict[str, object] = {}
        self.found_out: set[str] = set()
        self.unusable = Counter[str]()
        self._facts: OrderedDict[bytes, Any] = OrderedDict()
        self._lock = threading.Lock()
        self._salt = secrets.token_bytes(16)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()  # It is never stored, so a copy starts empty.

    def acts(self, question: Question) -> bool:
        """Whether a check has called any result of this tool done.

        For a blank result it must have been a blank one: a tool that usually gives a record or
        an id gives `None` when it did nothing.
        """
        with self._lock:
            return bool(self._get(question, "acts", question.is_blank))

    def is_fit(self, question: Question) -> bool | None:
        with self._lock:
            is_fit: bool | None = self._get(question, "fit", question.system, question.fields)
        return is_fit

    def is_done(self, question: Question) -> bool:
        """Whether the call's form equals one that was called done, apart from free places."""
        if not self.acts(question) or not (form := _form(question)):
            return False
        frame = self._digest(form.frame)
        with self._lock:
            # A place that is not free has had one incidental value, and only that one matches.
            may_vary = _mask(
                self._get(question, "place", value.place) in (True, self._digest(value.text))
                for value in form.values
            )
            return any(
                mask & may_vary == mask and self._get(question, "done", frame, _fixed(form, mask))
                for mask in self._get(question, "masks", frame) or ()
            )

    def learn(self, question: Question, verdict: Verdict) -> None:
        form = _form(question) if verdict.word == "done" else None
        with self._lock:
            if question.kind == "fit":
                self._put(verdict.word != "no", question, "fit", question.system, question.fields)
            elif verdict.word == "done":
                for is_blank in {False, question.is_blank}:
                    self._put(True, question, "acts", is_blank)
            if form:
                self._learn_form(question, form, form.named_by(verdict.incidental))

    def _learn_form(self, question: Question, form: Form, incidental: Sequence[bool]) -> None:
        frame, mask = self._digest(form.frame), _mask(incidental)
        masks = dict.fromkeys((mask, *(self._get(question, "masks", frame) or ())))
        self._put(tuple(masks)[:_MAX_MASKS], question, "masks", frame)
        self._put(True, question, "done", frame, _fixed(form, mask))
        for value in compress(form.values, incidental):
            # A place holds its first value until a second one, which differs, frees it.
            digest = self._digest(value.text)
            first = self._get(question, "place", value.place) or digest
            self._put(first != digest or digest, question, "place", value.place)

    def _get(self, question: Question, *fact: object) -> Any:
        key = self._digest((question.tool, question.description, fact))
        if key in self._facts:
            self._facts.move_to_end(key)
        return self._facts.get(key)

    def _put(self, value: object, question: Question, *fact: object) -> None:
        key = self._digest((question.tool, question.description, fact))
        self._facts[key] = value
        self._facts.move_to_end(key)
        if len(self._facts) > _CAPACITY:
            self._facts.popitem(last=False)

    def _digest(self, value: object) -> bytes:
        return hashlib.blake2b(ascii(value).encode(), digest_size=12, key=self._salt).digest()


def _form(question: Question) -> Form | None:
    return None if question.has_media else form_of(question.call["args"], question.text)


def _mask(bits: Iterable[bool]) -> int:
    return sum(bit << n for n, bit in enumerate(bits))


def _fixed(form: Form, mask: int) -> list[str | None]:
    return [None if mask >> n & 1 else value.text for n, value in enumerate(form.values)]
