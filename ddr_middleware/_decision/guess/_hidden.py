"""Rules for a result that nobody reads, where the burden of proof is on success."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from ddr_middleware._decision.guess import _prose as prose
from ddr_middleware._decision.guess import _syntax as syntax
from ddr_middleware._decision.guess import _words as words
from ddr_middleware._decision.guess._keys import Role, flags_error, is_false, is_nothing, role_of
from ddr_middleware._decision.guess._pattern import Pattern
from ddr_middleware._decision.guess._syntax import Node

Path = tuple[str, ...]

_NESTING_LIMIT = 4  # of data inside a string inside data
_FEW_FIELDS = 4  # An object this small is an answer, not a record.
_MANY_RECORDS = 3
_PLACES = frozenset({"city", "zip", "postal_code", "postalcode", "country", "street", "county"})
_TITLES = frozenset({"title", "subject", "topic", "name", "content"})
_AUTHORS = frozenset({"sender", "author"})

_OUTCOMES = (Role.RESULT, Role.PAYLOAD, Role.CODE, Role.MESSAGE, Role.ACT, Role.EFFECT)

_NUMBER = Pattern(r"-?\d{1,18}(?:\.\d{1,18})?")
_ONE_WORD = Pattern(r"[^\W\d]{2,40}(?:[.-][^\W\d]{1,40}){0,4}")
_OWN_STATE = Pattern(r"(?i: complete | cancel | merged | resolved | stock | published )")
_LOOKED_AT = Pattern(r"(?i: n?match | scan )")
_DONE = Pattern(rf"""
    (?: 20[014] | 250 | true | 0x1 ) (?:\ .*)?
  | (?! .*? \b (?: to | be | non | un | semi | pre | half | almost | nearly ) \b )
    (?:.*\b)? (?:{words.ACHIEVED}|{words.SETTLED}) (?:\ successfully)? \W*+
  | (?:success|successfully|ok|done|approved\ by)\b .*
""")
# How a ticket, a task or an event stands once it has been made.
_JUST_MADE = Pattern(r"(?i: new | to.?do | backlog | triage | not.?started )")
_UNDOING = Pattern(r"(?i: \b (?: cancell?ed | void(?:ed)? | reversed | stopped | terminated ) \b )")
_READS = Pattern(r"\b (?: get | list | search | find | read | fetch | look | check | status ) \b")
_REGION = Pattern(r"(?!KO|NG|NO) [A-Z]{2}")


class _Field(NamedTuple):
    role: Role
    key: str
    value: str | Node
    path: Path | None


class _Place(NamedTuple):
    """Where an object stands in an output.

    Attributes:
        path: `None` if no reply could show it.
        depth: How many strings it is inside.
        among: How many records it is one of. The words in one of many are content.
        proven: Whether it, or an object around it, has a flag or a status that means "done".
        role: That of the key that it stands under.
    """

    path: Path | None
    depth: int
    among: int = 1
    is_top: bool = True
    proven: bool = False
    role: Role = Role.OTHER


class Reader:
    """Reads all of one result.

    Args:
        tool: The tool's name, if it is known.
        shown: The paths of the fields that the user sees, which need prove nothing.
    """

    def __init__(self, tool: str, shown: Collection[Path]) -> None:
        self._tool = prose.spaced(tool[:100])
        self._shown = shown
        # "Cancelled" is a fact about what was looked up, but the failure of any other act.
        self._may_be_undone = not tool or bool(_READS.re.search(self._tool))
        self._is_done = cache(self._is_done_uncached)

    def fails(self, output: str | Node, depth: int = 0, *, proven: bool = False) -> bool:
        """Judge an output as data where it is data, and as prose where it is not."""
        if isinstance(output, Node):
            return self._node_fails(output, _Place(None if depth else (), depth, proven=proven))
        if depth > _NESTING_LIMIT:
            return prose.leaves_doubt(output)
        if syntax.is_html(output):
            return prose.page_leaves_doubt(syntax.elements(output))
        output = prose.without_progress(output)
        nodes, has_words = syntax.scan(output)
        is_remark = has_words and len(output) <= prose.MESSAGE_LENGTH
        if is_remark and not self._may_be_undone and _UNDOING.re.search(output):
            return True
        return any(self.fails(node, depth) for node in nodes) or (
            has_words and prose.leaves_doubt(output, proven=proven)
        )

    def _node_fails(self, node: Node, place: _Place) -> bool:
        """Judge an object or a list."""
        fields: list[_Field] = []
        for position, (key, value) in enumerate(node.fields):
            path = None if place.path is None else (*place.path, key or str(position))
            role = Role.MESSAGE if not key and place.role is Role.MESSAGE else role_of(key)
            if flags_error(role, value) or (role is Role.UNDONE and not is_nothing(value)):
                if path not in self._shown:
                    return True
            elif role is Role.ASKED or (role is not Role.ASIDE and path not in self._shown):
                fields.append(_Field(role, key, value, path))
        place = place._replace(proven=place.proven or any(map(self._proves_success, fields)))
        items = sum(not key for key, _ in node.fields)
        for field in fields:
            if isinstance(field.value, str):
                if self._text_fails(field.role, field.key, field.value, node, place):
                    return True
                continue
            is_block = ("type", "text") in field.value.fields  # These make one message.
            among = place.among if field.key or is_block else max(place.among, items)
            inside = place._replace(path=field.path, among=among, is_top=False, role=field.role)
            if self._node_fails(field.value, inside) or self._named_status_fails(field):
                return True
        return self._act_fails(fields, node, place) or self._batch_fails(fields, place)

    def _proves_success(self, field: _Field) -> bool:
        roles = (Role.SUCCESS, Role.STATUS, Role.EXIT_CODE)
        if field.role not in roles or not isinstance(field.value, str):
            return False
        if field.role is Role.SUCCESS:
            return not is_nothing(field.value)
        return field.value == "0" if field.role is Role.EXIT_CODE else self._is_done(field.value)

    def _named_status_fails(self, field: _Field) -> bool:
        """Judge a status such as `{"code": 64, "name": "stopping"}`."""
        inside = field.value.fields if isinstance(field.value, Node) else ()
        names = (v for k, v in inside if k.lower() in ("name", "value") and isinstance(v, str))
        unknown = (name for name in names if not _JUST_MADE.re.fullmatch(name))
        return field.role is Role.STATUS and not all(map(self._is_done, unknown))

    def _text_fails(self, role: Role, key: str, text: str, node: Node, place: _Place) -> bool:
        is_own = place.among < _MANY_RECORDS
        match role:
            case Role.STATUS if key.lower() in ("state", "estado") and _has(node, _PLACES):
                return False
            case Role.STATUS if key.lower() == "state" and _REGION.re.fullmatch(text):
                return False
            case Role.STATUS if text == "received" and _has(node, _AUTHORS):  # Mail, not a request.
                return False
            case Role.STATUS if _JUST_MADE.re.fullmatch(text) and _has(node, _TITLES):
                return False
            case Role.STATUS if text.lower() == "unknown" and place.proven and "_" in key:
                return False
            case Role.STATUS:
                is_unset = is_nothing(text) and not is_false(text) and text != "0"
                is_zero_code = text.strip("0") == "" and "code" in key.lower()
                return not (is_unset or is_zero_code or self._is_done(text))
            case Role.CODE if is_own and _NUMBER.re.fullmatch(text):
                return not (is_nothing(text) or self._is_done(text))
            case Role.EXIT_CODE:
                return not (is_nothing(text) or self._is_done(text))
            case Role.RESULT if _ONE_WORD.re.fullmatch(text):
                return is_false(text) or not (is_nothing(text) or self._is_done(text))
            case Role.NAME | Role.ERROR:
                return False
            case Role.CONTENT if _is_record(node, place):
                is_message = False
            case Role.RESULT | Role.PAYLOAD | Role.CONTENT:
                if is_own and is_false(text):
                    return True
                is_message = is_own
            case Role.MESSAGE | Role.CODE:
                is_message = True
            case _:
                is_answer = place.is_top and len(node.fields) <= _FEW_FIELDS and is_own
                is_message = is_answer and len(text) <= prose.MESSAGE_LENGTH
        if is_message:
            return self.fails(text.strip(), place.depth + 1, proven=place.proven)
        return prose.is_bad_outcome(text)

    def _act_fails(self, fields: list[_Field], node: Node, place: _Place) -> bool:
        """Tell whether flags or counts say that the act did not take place, or not in full."""
        acts = [field for field in fields if field.role in (Role.ACT, Role.STATE, Role.EFFECT)]
        is_small = len(node.fields) <= _FEW_FIELDS
        has_status = any(field.role is Role.STATUS for field in fields)
        is_proven = has_status or any(field.value in ("true", "True") for field in acts)
        is_thing = _has(node, {"title"} if is_small else _TITLES)
        for role, key, _, _ in (field for field in acts if is_false(field.value)):
            is_named = prose.spaced(key).split()[-1].replace("paid", "pay")[:4] in self._tool
            is_own_state = is_thing and _OWN_STATE.re.search(key)
            counts = not is_own_state and {
                Role.STATE: len(node.fields) < _FEW_FIELDS and not place.proven,
                Role.EFFECT: is_small or not is_proven,
            }.get(role, True)
            if is_named or counts:
                return True
        # What was matched or scanned need not have changed.
        done = (_count(field.value) for field in acts if not _LOOKED_AT.re.match(field.key))
        amounts = [amount for amount in done if amount is not None]
        if not amounts:
            return any(field.value == "0" for field in acts)
        asked = max((_count(f.value) or 0 for f in fields if f.role is Role.ASKED), default=0)
        total = sum(amounts) + sum(_count(f.value) or 0 for f in fields if f.role is Role.SUCCESS)
        return total < asked or not (total or (is_proven and not is_small))

    def _batch_fails(self, fields: list[_Field], place: _Place) -> bool:
        """Judge the outcomes of a batch, where each must be like the rest."""
        values = [field.value for field in fields if field.role is Role.OTHER]
        texts = [value for value in values if isinstance(value, str)]
        if (place.is_top or place.role in _OUTCOMES) and any(map(is_false, texts)):
            is_flags = len(fields) == sum(text.lower() in ("true", "false") for text in texts) > 1
            if is_flags or not fields[0].key:
                return True
        columns: dict[str, list[str]] = {"": texts if len(texts) == len(values) else []}
        for record in (value for value in values if isinstance(value, Node)):
            for key, value in record.fields:
                if isinstance(value, str) and role_of(key) in _OUTCOMES:
                    columns.setdefault(key, []).append(value)
        return any(
            len(column) / 2 < sum(map(prose.is_achievement, column)) > 1
            and not all(map(self._is_done, column))
            for column in columns.values()
        )

    def _is_done_uncached(self, outcome: str) -> bool:
        name = prose.spaced(outcome.strip())
        if _UNDOING.re.fullmatch(name):
            return self._may_be_undone
        if len(name) > prose.MESSAGE_LENGTH or not _DONE.re.fullmatch(name):
            return False
        return " " not in name or not (prose.leaves_doubt(name) or prose.hints_at_trouble(name))


def _is_record(node: Node, place: _Place) -> bool:
    """Tell a thing that was made or found from an envelope around the tool's own words."""
    is_detail = not place.is_top and (place.proven or len(node.fields) > _FEW_FIELDS)
    return is_detail or _has(node, _AUTHORS | {"id", "id_"})


def _has(node: Node, keys: Collection[str]) -> bool:
    return any(key.lower() in keys for key, _ in node.fields)


def _count(value: str | Node) -> float | None:
    if isinstance(value, Node):
        return len(value.fields) if not any(key for key, _ in value.fields) else None
    return float(value) if _NUMBER.re.fullmatch(value) else None
