"""Rules for a result that nobody reads, where the burden of proof is on success."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

from ddr_middleware._decision.arguments import Asked
from ddr_middleware._decision.guess import _languages as languages
from ddr_middleware._decision.guess import _prose as prose
from ddr_middleware._decision.guess import _words as words
from ddr_middleware._decision.guess._keys import Field, Role, fields_of
from ddr_middleware._decision.guess._pattern import Pattern
from ddr_middleware._decision.guess._syntax import Output, scan
from ddr_middleware._results.fields import Place
from ddr_middleware._results.reprs import DEPTH_LIMIT
from ddr_middleware._results.text import spaced

_NESTING_LIMIT = 4  # of data inside a string inside data
_FEW_FIELDS = 4  # An object this small is an answer, not a record.
_MANY_RECORDS = 3
_DOCUMENT_LINES = 6
_PLACES = frozenset({"city", "zip", "postal_code", "postalcode", "country", "street", "county"})
_TITLES = frozenset({"title", "subject", "topic", "task", "todo", "text", "summary", "description"})
_NAMES = _TITLES | {"name", "content"}
_AUTHORS = frozenset({"sender", "author"})
_OUTCOMES = (Role.RESULT, Role.PAYLOAD, Role.CODE, Role.MESSAGE, Role.ACT, Role.EFFECT)

_NUMBER = Pattern(r"-?\d{1,18}(?:\.\d{1,18})?")
_ONE_WORD = Pattern(r"[^\W\d]{2,40}(?:[.-][^\W\d]{1,40}){0,4}")
_DONE = Pattern(rf"""
    (?: 20[014] | 250 | true | 0x1 ) (?:\ .*)?
  | (?! .*? \b (?: to | be | non | un | semi | pre | half | almost | nearly ) \b )
    (?:.*\b)? (?:{words.ACHIEVED}|{words.SETTLED}) (?:\ successfully)? \W*+
  | (?:success|successfully|ok|done|approved\ by)\b .*
""")
# How a ticket, a task or an event stands once it has been made.
_JUST_MADE = Pattern(r"(?i: new | to.?do | backlog | triage | not.?started | needs.?action )")
_OWN_STATE = Pattern(r"(?i: complete | done | cancel | merged | resolved | stock | published )")
_UNDOING = Pattern(r"(?i: \b (?: cancell?ed | void(?:ed)? | reversed | stopped | terminated ) \b )")
_LOOKED_AT = Pattern(r"(?i: n?match | scan )")
_REGION = Pattern(r"(?i:state)=(?!KO|NG|NO)[A-Z]{2}")
_PROPER_NAME = Pattern(r"\ [A-Z][a-z'] | \A[A-Z]{2,3}\Z")
_NO_COUNT = Pattern(r"0 | -1 | 0\.0 | np\.\w++\(0\) | np\.False_")
# The default print of an object in Python, Django, JavaScript and Java.
_UNREADABLE = Pattern(r"""
    \ at\ 0x[0-9a-fA-F]{4,16}+> | \ object\ \(\w++\) | \A\[?<\w++:\ .*>\]?\Z | \[object\ \w++\]
  | \A[\w.$]++@[0-9a-f]{6,8}\Z
""")


class _Standing(NamedTuple):
    """Where a text or an object stands in an output.

    Attributes:
        depth: How many strings it is inside.
        among: How many records it is one of. The words in one of many are content.
        proven: Whether it, or an object around it, has a flag or a status that means "done".
        role: That of the key that it stands under, if it is not at the top.
        words: The text that it was found in, if that has been read as words too.
    """

    depth: int = 0
    among: int = 1
    proven: bool = False
    role: Role | None = None
    words: str = ""


class _Node(NamedTuple):
    """An object or a list."""

    place: Place
    fields: list[Field]
    at: _Standing


class Reader:
    """Reads all of one result. The fields at the `shown` paths need prove nothing."""

    def __init__(self, asked: Asked, shown: Collection[tuple[str, ...]]) -> None:
        self._asked = asked
        self._shown = shown
        self._is_done = cache(self._is_done_uncached)
        self._is_bad_outcome = cache(prose.is_bad_outcome)

    def fails(self, output: Output, at: _Standing | None = None) -> bool:
        at = at or _Standing()
        if not output.is_readable or at.depth > _NESTING_LIMIT or self._words_fail(output, at):
            return True
        role = Role.OTHER if output.words else None  # Its pairs have been read as words too.
        top = at._replace(role=role, words=output.words[:1000])
        pending = [_Node((), fields_of(output.data, self._asked), top)]
        while pending:
            node = pending.pop()
            if len(node.place) >= DEPTH_LIMIT or self._node_fails(node, pending):
                return True
        return False

    def _words_fail(self, output: Output, at: _Standing) -> bool:
        text = prose.without_progress(self._asked.explained(output.words)).strip()
        is_short = len(text) <= prose.DOCUMENT_LENGTH
        if prose.leaves_doubt(text, proven=at.proven) or (is_short and _UNREADABLE.re.search(text)):
            return True
        # "Cancelled" or 0 is a fact about what was looked up, but the failure of any other act.
        if not self._asked.is_lookup and len(text) <= prose.MESSAGE_LENGTH:
            is_nothing = not at.depth and _NO_COUNT.re.fullmatch(text)
            if is_nothing or _UNDOING.re.search(text) or self._asked.is_another_time_in(text):
                return True
        if self._asked.is_action and is_short and not at.depth:
            news = (word for word in text.split(" ") if word not in self._asked.states_before)
            if prose.is_mere_fact(" ".join(news)):
                return True
        is_name = at.role is Role.OTHER and not text.endswith((".", "。"))
        # A document that was looked up is content, in any language.
        is_document = not is_short or text.count("\n") >= _DOCUMENT_LINES
        return not (is_document and self._asked.is_lookup) and prose.is_foreign_doubt(
            text, needs_word=not is_name
        )

    def _node_fails(self, node: _Node, pending: list[_Node]) -> bool:
        """Judge an object or a list, and add those inside it to the pending ones."""
        place, every, at = node
        keys = {field.key.lower() for field in every}
        fields = [field for field in every if field.role is not Role.ASIDE]
        if self._shown and not at.depth:
            path = tuple(map(str, place))
            seen = {shown[-1] for shown in self._shown if shown and shown[:-1] == path}
            fields = [f for f in fields if f.role is Role.ASKED or str(f.step) not in seen]
        at = at._replace(proven=at.proven or any(map(self._proves_success, fields)))
        items = sum(not field.key for field in every)
        inner = []
        for field in fields:
            if not field.key and at.role is Role.MESSAGE:
                field = field._replace(role=Role.MESSAGE)
            elif at.role is Role.STATUS and field.key.lower() in ("name", "value"):
                field = field._replace(role=Role.STATUS)  # As in {"code": 64, "name": "stopping"}.
            if field.flags_error or (field.role is Role.UNDONE and not field.is_nothing):
                return True
            if field.text is None:
                is_block = isinstance(field.value, dict) and field.value.get("type") == "text"
                among = at.among if field.key or is_block else max(at.among, items)
                inside = at._replace(among=among, role=field.role)
                inner.append(
                    _Node((*place, field.step), fields_of(field.value, self._asked), inside)
                )
            elif self._text_fails(field, field.text, keys, at):
                return True
        pending += inner
        return (
            (not at.proven and at.role in (None, Role.PAYLOAD) and _is_void(every))
            or self._act_fails(fields, keys, at)
            or self._batch_fails(fields, inner, at)
            or (len(place) < 2 and _foreign_record_fails(fields, at))
        )

    def _proves_success(self, field: Field) -> bool:
        if field.role is Role.STATUS:
            return self._is_done(field.text or "")
        is_set = field.role is Role.SUCCESS and field.text and not field.is_nothing
        return bool(is_set) or (field.role in (Role.EXIT_CODE, Role.CODE) and field.text == "0")

    def _text_fails(self, field: Field, text: str, keys: set[str], at: _Standing) -> bool:
        is_own, key = at.among < _MANY_RECORDS, field.key.lower()
        is_detail = at.role is not None and (at.proven or len(keys) > _FEW_FIELDS)
        match field.role:
            case Role.NAME | Role.ERROR:
                return False
            case Role.STATUS if key in ("state", "estado") and keys & _PLACES:
                return False
            case Role.STATUS if _REGION.re.fullmatch(f"{key}={text}"):
                return False
            case Role.STATUS if text == "received" and keys & _AUTHORS:  # Mail, not a request.
                return False
            case Role.STATUS if _JUST_MADE.re.fullmatch(text) and keys & _NAMES:
                return False
            case Role.STATUS if text.lower() == "unknown" and at.proven and "_" in key:
                return False
            case Role.STATUS:
                is_unset = field.is_nothing and not field.is_false and text != "0"
                return not (is_unset or ("code" in key and field.is_nothing) or self._is_done(text))
            case Role.CODE if is_own and _NUMBER.re.fullmatch(text):
                return not (field.is_nothing or self._is_done(text))
            case Role.EXIT_CODE:
                return not (field.is_nothing or self._is_done(text))
            case Role.RESULT if _ONE_WORD.re.fullmatch(text):
                return field.is_false or not (field.is_nothing or self._is_done(text))
            case Role.CONTENT if key != "note" and (is_detail or keys & {*_AUTHORS, "id", "id_"}):
                is_message = False  # It is in a thing that was made or found, not in an envelope.
            case Role.RESULT | Role.PAYLOAD | Role.CONTENT:
                if is_own and field.is_false:
                    return True
                is_message = is_own
            case Role.MESSAGE | Role.CODE:
                is_message = True
            case _:
                is_answer = at.role is None and len(keys) <= _FEW_FIELDS
                is_message = is_answer and len(text) <= prose.MESSAGE_LENGTH
        if is_message:
            return self.fails(scan(text), _Standing(at.depth + 1, 1, at.proven, field.role))
        return self._is_bad_outcome(text) or bool(_UNREADABLE.re.search(text[-80:]))

    def _act_fails(self, fields: list[Field], keys: set[str], at: _Standing) -> bool:
        """Tell whether flags or counts say that the act did not take place, or not in full."""
        acts = [field for field in fields if field.role in (Role.ACT, Role.STATE, Role.EFFECT)]
        if not acts:
            return False
        is_small = len(keys) <= _FEW_FIELDS
        is_proven = any(f.role is Role.STATUS for f in fields) or "true" in (f.text for f in acts)
        is_made = self._asked.verb in ("create", "add", "new", "insert", "register")
        is_thing = is_made or bool(keys & (_TITLES if is_small else _NAMES))
        for field in (field for field in acts if field.is_false):
            stem = spaced(field.key).split()[-1].replace("paid", "pay")[:4]
            if not is_made and f" {stem}" in f" {self._asked.tool}":
                return True
            counts = {
                Role.STATE: len(keys) < _FEW_FIELDS and not (at.proven or is_made or keys & _NAMES),
                Role.EFFECT: is_small or not is_proven,
            }.get(field.role, True)
            is_wanted = self._asked.verb.startswith(f"un{stem}")
            if counts and not is_wanted and not (is_thing and _OWN_STATE.re.search(field.key)):
                return True
        if any(isinstance(f.value, list) and self._asked.is_partly_listed(f.value) for f in acts):
            return True
        # What was matched or scanned need not have changed.
        amounts = _counts([field for field in acts if not _LOOKED_AT.re.match(field.key)])
        if not amounts:
            return any(field.text == "0" for field in acts)
        asked = max(_counts([field for field in fields if field.role is Role.ASKED]), default=0)
        total = sum(amounts + _counts([field for field in fields if field.role is Role.SUCCESS]))
        return total < asked or not (total or (is_proven and not is_small))

    def _batch_fails(self, fields: list[Field], inner: list[_Node], at: _Standing) -> bool:
        """Judge the outcomes of a batch, where each must be like the rest."""
        others = [field for field in fields if field.role is Role.OTHER]
        if at.role in (None, *_OUTCOMES) and any(field.is_false for field in others):
            is_flags = len(fields) == sum(field.text in ("true", "false") for field in others) > 1
            if is_flags or not fields[0].key:
                return True
        columns = {"": [f.text or "" for f in others if f.text is not None]}
        for field in (f for node in inner if node.at.role is Role.OTHER for f in node.fields):
            if field.text is not None and field.role in _OUTCOMES:
                columns.setdefault(field.key, []).append(field.text)
        return any(
            len(column) / 2 < sum(map(self._is_achieved, column))
            and not all(map(self._is_done, column))
            for column in columns.values()
            if len(column) > 2
        )

    def _is_achieved(self, outcome: str) -> bool:
        return prose.is_achievement(outcome) or self._asked.is_own_state(outcome.lower())

    def _is_done_uncached(self, outcome: str) -> bool:
        if len(outcome) > prose.MESSAGE_LENGTH:
            return False
        name = self._asked.explained(spaced(outcome))
        if _UNDOING.re.fullmatch(name):
            return self._asked.is_lookup
        if name in self._asked.states_before:
            return False
        if self._asked.is_own_state(name):
            return True
        if not (_DONE.re.fullmatch(name) or languages.says_done(name, in_english=False)):
            return False
        is_doubted = " " in name and (prose.leaves_doubt(name) or words.HINTS.re.search(name))
        return not (is_doubted or prose.is_foreign_doubt(name, needs_word=False))


def _is_void(fields: list[Field]) -> bool:
    """An act that gives only a null, as in {"createOrder": null}, has made nothing."""
    is_null = len(fields) == 1 and fields[0].value is None
    return is_null and fields[0].role in (Role.NAME, Role.OTHER)


def _foreign_record_fails(fields: list[Field], at: _Standing) -> bool:
    """Keys that are not English hide which field is the status, so read the record as a text."""
    fields = [f for f in fields[:50] if f.key not in at.words and f.text is not None]
    if not _are_foreign(tuple(field.key for field in fields)):
        return False
    if any(f.is_nothing and f.text != "" and languages.says_done(f.key) for f in fields):
        return True
    # A flag or a count speaks through its key.
    said = (
        f.key if f.text == "true" or _counts([f]) else f.text for f in fields if not f.is_nothing
    )
    text = "\n".join(map(str, said))[: prose.DOCUMENT_LENGTH]
    return languages.shows_trouble(text) or not (at.proven or languages.says_done(text))


@lru_cache(maxsize=256)
def _are_foreign(keys: tuple[str, ...]) -> bool:
    return languages.is_foreign(" ".join(spaced(k) for k in keys if not _PROPER_NAME.re.search(k)))


def _counts(fields: list[Field]) -> list[float]:
    lists = [len(field.value) for field in fields if isinstance(field.value, list)]
    return [*lists, *(float(f.text) for f in fields if f.text and _NUMBER.re.fullmatch(f.text))]
