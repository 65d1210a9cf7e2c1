"""Compares a result with its call: where it contradicts the call, and where it only repeats it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice

from ddr_middleware._results.fields import walk
from ddr_middleware._results.reprs import plain_text
from ddr_middleware._results.text import spaced

_VALUE_LIMIT = 200  # With no bound on how many are sought, a search would not be linear.
_SHORT_LENGTH = 60
_ENVELOPE_FIELDS = 4
_REACH = 60  # How far before a word its introduction may start.
_QUOTES = tuple("\"'`“„«「『")

_LOOKUPS = ("", "get", "list", "search", "find", "read", "fetch", "look", "lookup", "count", "open")
_ACTIONS = (
    r"book|reserve|order|place|buy|pay|charge|refund|transfer|send|post|share|invite|submit|upload"
    r"|create|add|(?:re)?schedule|update|change|set|assign|move|merge|deploy|cancel|delete|remove"
    r"|request|apply|enroll|register|(?:un)?subscribe|renew|forward|reply|publish|save|write|grant"
    r"|(?:en|dis)able|(?:de)?activate|(?:un)?lock|(?:re)?start|stop|turn|close|approve|archive"
    r"|rename|reset|install|import|issue|modify|edit|upgrade|sell|withdraw|check (?:in|out)"
)
# Trouble, unless it is the job: by a tool's leading verb, the words for its outcome.
_OWN_OUTCOMES = {
    "cancel|ann?ul|storn": r"cancell?ed|(?:cancel|ann?ul|annull)(?:ée?|ad[oa]|at[oa])|storniert"
    r"|geannuleerd|anulowan[aoe]|отмен[её]н[аоы]?|iptal|取消|キャンセル|취소",
    "void|reverse|revoke": "voided|reversed|revoked",
    "stop|kill|terminate": "stopped|killed|terminated",
    "block|lock|suspend|freeze|ban(?!k)": "blocked|locked|suspended|frozen|banned",
    "(?:re)?start": "started|running",
    "reject|decline|deny": "rejected|declined|denied",
    "(?:(?:create|save|update) .*)?draft": "draft",
}
# Done for another tool, but how things stood before this one.
_STATES_BEFORE = {
    "cancel|void|stop|revoke": "active|open|confirmed|booked|shipped|delivered",
    "lock|block": "unlocked|open|active",
    "unlock": "locked",
    "close|resolve|merge": "open",
    "(?:re)?open": "closed",
    "(?:turn|switch) on|enable|activate": "off|disabled|deactivated",
    "(?:turn|switch) off|disable|deactivate": "on|enabled|active",
}
_SPACING = re.compile(r"[\s_()-]")
_CLAUSE_END = r"[.,;!?]\s|[\n:=>{(]|\band\b"
_OBSTACLES = {"account", "user", "you", "card", "payment", "request", "operation", "access"}
_OBSTACLES |= {"action", "command", "call", "session", "transaction", "connection", "key", "token"}
_KEY_BEFORE = r"""(\w++)["'*]* ?(?:=>|[:=>])[ *]*["']?\Z"""
_SET_BEFORE = r"""(?i)(?:\b(?:to|as|now) ["'*`]*|(?:→|->) ?)\Z"""
# A value that is the tool's own word or a redaction's, whatever an argument is called.
_NO_ANSWER = r"(?is)(?:message|msg|result)=.*|status=(?:ok|success|20\d)|.*(?:\[redacted|\*{4}).*"
_NUMBER = r"[$€£¥]?([+-]?\d++(?:\.\d++)?(?:e[+-]?\d{1,3})?)(%|[$€£¥]|°?[a-z]{1,3})?"
_CLOCK = r"(?i)(\d\d?)(?:[:h](\d\d)(?::(\d\d))?|(?= ?[ap]m)) ?([ap]m)?\Z"
_CLOCK_IN_TEXT = r"(?i)\b\d\d?(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d.%m.%Y")


class Asked:
    """What a call asked for.

    Attributes:
        tool: The words of the tool's name, after any namespace.
        verb: The first of them.
        is_lookup: Whether that says that it only reads.
        is_action: Whether it says that the tool changes something. Most verbs say neither.
        states_before: The states that the tool is there to end.
    """

    def __init__(self, name: str | None, arguments: Mapping[str, object], output: str = "") -> None:
        self.tool = spaced(re.split(r"__|[.:/]", (name or "")[-100:])[-1])
        self.verb = self.tool.partition(" ")[0]
        self.is_lookup = self.verb in _LOOKUPS
        self.is_action = bool(re.match(rf"(?:{_ACTIONS})\b", self.tool))
        self._arguments = arguments
        self._outcome = _by_verb(_OWN_OUTCOMES, self.tool)
        self.states_before = _by_verb(_STATES_BEFORE, self.tool).split("|")
        # An output that is nothing but an argument has no other word on how the call went.
        quotable = {k: v for k, v in arguments.items() if output not in _printed(v)}
        self._values = sorted(_named_values(quotable), key=lambda named: -len(named[1]))
        short = (value for _, value in self._values if len(value) <= _SHORT_LENGTH)
        self._objects = _nouns(" ".join([self.tool, *short]))
        self._clocks = _clocks(v for _, v in self._values if re.fullmatch(_CLOCK_IN_TEXT, v))
        lists = (value for value in arguments.values() if isinstance(value, list))
        self._lists = [set(map(str, items)) for items in lists]
        self._names: dict[str, set[str]] = {}
        for key, value in self._values:
            self._names.setdefault(_letters(value), set()).add(key)

    def is_contradicted_by(self, data: object, shown: Collection[tuple[str, ...]]) -> bool:
        """Tell whether a field that the user does not see differs from the argument of its name."""
        asked = {name: value for name, _, value in _short_fields(dict(self._arguments))}
        found = {name: (path, value) for name, path, value in _short_fields(data)}
        return any(
            not (path in shown or _same(value, asked[name]))
            for name, (path, value) in found.items()
            if asked.get(name, "None") not in ("", "None")
            and not re.fullmatch(_NO_ANSWER, f"{name}={value}")
        )

    def is_partly_listed(self, items: list[object]) -> bool:
        """Tell whether a list gives back some of a list argument's items, but not all."""
        found = {plain_text(item) for item in items}
        return any(found < asked for asked in self._lists)

    def is_another_time_in(self, text: str) -> bool:
        """Tell whether a text gives times of day, but none that was asked for."""
        found = _clocks(re.findall(_CLOCK_IN_TEXT, text)) if self._clocks else None
        return bool(found and not found & self._clocks)

    def is_repeated_by(self, key: str, value: str) -> bool:
        """Tell whether a field only gives an argument back."""
        names = self._names.get(_letters(value)) if self._names else None
        return names is not None and any(_repeats(key, name, value) for name in names)

    def is_own_state(self, state: str) -> bool:
        """Tell whether a status is the verb's participle, as "paused" is for `pause_job`."""
        participle = re.escape(self.verb.removesuffix("e")) + r"\w?ed"
        return bool(self.verb and re.fullmatch(participle, state))

    def explained(self, text: str) -> str:
        """Blank what only repeats an argument, and write "done" for the verb's own outcome."""
        for name, value in self._values:
            for spelling in dict.fromkeys((value, value.replace("_", " "), repr(value)[1:-1])):
                text = _without(spelling, name, text)
        if not self._outcome:
            return text
        outcome = rf"(?i)(?<![a-z])(?:{self._outcome})(?![a-z]| (?:by|due|because)\b)"
        return re.sub(outcome, self._excused, text)

    def _excused(self, found: re.Match[str]) -> str:
        """It must not be said of what stands in the way: a locked account is no locked door."""
        subject = _nouns(re.split(_CLAUSE_END, _before(found))[-1])
        is_english = found[0].lower().endswith(("ed", "en"))
        is_other = is_english and subject & _OBSTACLES and not subject & self._objects
        return found[0] if is_other else "done"


def _by_verb(table: Mapping[str, str], tool: str) -> str:
    return next((words for verbs, words in table.items() if re.match(verbs, tool)), "")


def _printed(value: object) -> tuple[str, str]:
    return str(value), json.dumps(value, ensure_ascii=False, default=str)


def _named_values(arguments: dict[str, object]) -> Iterator[tuple[str, str]]:
    """Give each text and flag among the arguments, with the name that it stands under."""
    for place, value in islice(walk(arguments), _VALUE_LIMIT):
        if isinstance(value, str | bool) and (text := str(value).strip()):
            yield _name(next(key for key in reversed(place) if isinstance(key, str))), text


def _name(key: str) -> str:
    """Make `cabinClass`, `cabin_class` and `new_cabin_class` one name."""
    return _letters(re.sub(r"^new(?=[_A-Z])", "", key))


def _letters(text: str) -> str:
    return _SPACING.sub("", text.lstrip("#@")).casefold()


def _nouns(text: str) -> set[str]:
    return {re.sub(r"(?<!s)s$", "", word) for word in re.findall(r"\w+", spaced(text))}


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _REACH, 0) : found.start()]


def _is_phrase(value: str) -> bool:
    return " " in value or (len(value) > 4 and not value.isascii())


def _repeats(key: str, name: str, value: str) -> bool:
    """Under another name than the argument's, one word could be the tool's own "failed"."""
    key = _name(key)
    is_verdict = key in ("error", "status", "state", "reason", "result")
    is_same = key == name or {key, name} == {"status", "state"}
    return is_same or (_is_phrase(value) and not is_verdict)


def _without(value: str, name: str, text: str) -> str:
    def blanked(found: re.Match[str]) -> str:
        before = _before(found)
        if key := re.search(_KEY_BEFORE, before):
            return "null" if _repeats(key[1], name, value) else found[0]
        is_cited = before.endswith(_QUOTES) or re.search(_SET_BEFORE, before)
        return "null" if is_cited or (before and _is_phrase(value)) else found[0]

    if len(value) > _SHORT_LENGTH:
        return text.replace(value, "null")
    if value.lower() not in text.lower():
        return text
    return re.sub(rf"(?i)(?<![a-z\d_]){re.escape(value)}(?![a-z\d_])", blanked, text)


def _short_fields(data: object) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """Give the short values at the top, then those of the one object that it only wraps."""
    path: tuple[str, ...] = ()
    while isinstance(data, dict):
        for key, value in data.items():
            text = str(value) if isinstance(value, int | float | None) else plain_text(value)
            if text is not None and len(text) <= _SHORT_LENGTH:
                yield _name(key), (*path, key), text
        objects = [key for key, value in data.items() if isinstance(value, dict) and value]
        wrapped = [key for key in objects if key in ("data", "result")]
        if not wrapped and len(data) <= _ENVELOPE_FIELDS and "id" not in data:
            wrapped = objects
        if len(wrapped) != 1:
            return
        path, data = (*path, wrapped[0]), data[wrapped[0]]


def _same(one: str, other: str) -> bool:
    """Case, spacing and the spelling of a number or a time are no difference."""
    (day, clock, moment), (other_day, other_clock, other_moment) = _when(one), _when(other)
    if moment and other_moment:
        return moment == other_moment
    if pairs := [(a, b) for a, b in ((day, other_day), (clock, other_clock)) if a and b]:
        return all(a == b for a, b in pairs)
    first, second = (
        re.fullmatch(_NUMBER, re.sub(r"(?<=\d),(?=\d{3}\b)|\s", "", text).lower())
        for text in (one, other)
    )
    if first and second:
        return Decimal(first[1]) == Decimal(second[1]) and len({first[2], second[2]} - {None}) < 2
    return _letters(one) == _letters(other)


def _clocks(texts: Iterable[str]) -> set[time | None]:
    return {_when(text)[1] for text in texts}


def _when(text: str) -> tuple[date | None, time | None, datetime | None]:
    """Read as much as a text gives of a day, a time of day, and a moment with its zone."""
    with suppress(ValueError):
        if ":" in text and (moment := datetime.fromisoformat(text)):
            return moment.date(), moment.time(), moment if moment.tzinfo else None
    clock = None
    if found := re.search(_CLOCK, text):
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        hour = hour % 12 + 12 * (found[4].lower() == "pm") if found[4] else hour
        clock = time(hour, minute, second) if hour < 24 and max(minute, second) < 60 else None
        text = text[: found.start()]
    rest = " ".join(word for word in text.replace(",", " ").split() if word != "at")
    for form in _DAYS if any(map(str.isdigit, rest)) else ():
        with suppress(ValueError):
            return datetime.strptime(rest, form).date(), clock, None
    return None, None if rest else clock, None
