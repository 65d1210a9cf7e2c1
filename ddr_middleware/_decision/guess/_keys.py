"""The fields of an object, and what each key says about its value."""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from ddr_middleware._decision.arguments import Asked
from ddr_middleware._decision.guess import _words as words
from ddr_middleware._decision.guess._pattern import Pattern, any_of
from ddr_middleware._decision.guess._syntax import REPEAT_MARK
from ddr_middleware._results.reprs import Opaque, plain_text
from ddr_middleware._results.text import spaced

_KEY_LIMIT = 60
UNREADABLE = "[object Object]"  # It stands for any value that has no plain form.

_ERROR_NOUNS = any_of(f"""
    {words.ERROR_WORDS} | errors | errored | failures | fault | exceptions
    erreurs | errores | erros | errori | fouten
""")
_ERROR_PARTS = any_of("""
    message | msg | text | str(?:ing)? | desc(?:ription)? | summary | reason | cause
    code | num(?:ber)? | no | id | name | title | type | kind | class | category | status
    info | detail | data | body | response | list | item | count | flag | occurr?ed
""")


class Role(Enum):
    """The roles and their keys, in the order in which a key is tried for them."""

    ASIDE = r"""  # All under it is about the past, a setting or other people.
        (?:previous|prior|old|original|from|before|marital|employment)(?: .+)? | .*history
        attendees | participants | settings | preferences | permissions | .*schema | .*headers
        (?:.+ )?(?:on|of|ignore|max|allow|show|no) (?:errors?|exceptions?|failures?|fail|success)
        .+ duration
    """
    NAME = rf"""  # It is somebody's words.
        (?!(?:err|error|exception|async|{words.UNDONE}) )(?:.+ )?(?:title|name|id)
        (?!{words.ERRANDS} )(?:.+ )?(?:url|path)
        (?:.+ )?(?:subject|query|label|tags?|snippet)
    """
    ERROR = rf"""  # Anything in it is a failure.
        (?:.+ )?{_ERROR_NOUNS}(?: ?{_ERROR_PARTS}s?)? | failed [a-z ]+
        traceback | stack ?trace | iserror | timed out
        (?:reject(?:ion)?|decline|denial|refusal) (?:code|reason|message)s?
    """
    UNDONE = rf"""  # Anything in it is left to do.
        (?:.+ )?{words.UNDONE}(?: (?!balance|at$).+)?
        (?:.+ )?(?:rejected|declined|denied|conflicts?)
        (?:is |has |num |n )?(?:invalid|missing|rejected|blocked|bounced|violations?|not)(?: .+)?
        un(?!it|locked|limited|subscribed|archived|used|tagged)[a-z]*(?:ed|able|sent|paid)(?: .+)?
        (?:requires?|needs?|retry) (?!attempts|count).+ | .+ (?:required|needed)
        (?:is )?(?:test|mock|fake|demo|draft|preview|duplicate|throttled|truncated|expired|noops?)
        (?:already|would|async) .+ | next (?:action|step|expected .+) | hold reason
        {words.ERRANDS} (?:ur[il]|link) | challenge(?: .+)? | alternatives | candidates
        (?:queue|waitlist) position | did you mean
        (?:items |rows |records )?remaining | (?:dropped|leftover|unknown|undone)(?: .+)?
    """
    SUCCESS = r"""  # False or zero is a failure.
        (?:is |was )?ok | (?:.+ )?(?:success?|successful|succeeded)(?: flag| count)?
        succès | sucesso | [ée]xito | erfolg | 成功 | acknowledged
    """
    EXIT_CODE = r"(?:exit|return|ret) ?(?:code|status) | exit | rc | ret"  # It must be zero.
    STATUS = r"""  # It states the outcome.
        (?:.+ )?(?:status|state|outcome|conclusion|phase|disposition|decision|verdict)(?: ?code)?
        (?:result|response|resp|http) ?code | httpstatus code | (?:.+ )?sts | stat | ack | health
        statut | [eé]tat | e?sta[dt]o | situa[cç](?:[aã]o|i[oó]n) | zustand | durum | sta[nv] | tila
        esito | r[eé]sulta(?:do|a?t) | ergebnis | wynik | статус
        .*(?:[状狀][态態]|ステータス|상태)
    """
    CODE = "code"  # It may state the outcome, or be a coupon's or an airport's.
    RESULT = "(?:.+ )?result"  # It may state the outcome, or be the data.
    MESSAGE = r"""  # It is the tool's own text.
        (?:.+ )?(?:messages?|msg) | (?:status|result|response) (?:text|desc|description|details?)
        details? | reason | stderr | remarks? | notice | hint | question | prompt | warnings?
        level | severity | (?:resource |response )?type | action | mode | issue
        motivo | grund | mensa[jg]em? | messaggio | nachricht | meld[ui]ng | hinweis | mesaj
        pesan | av+iso | advertencia | avertissement | warnung
    """
    PAYLOAD = r"""  # It is the tool's own text, unless it is one record's among many.
        results | response | output | stdout | data | value | answer | observation
        info | information
    """
    CONTENT = "text | content | body | note"  # The same, unless it is in a record.
    ASKED = r"""  # It counts what there was to do.
        (?:.+ )?(?:requested|attempted|expected)(?: .+)? | (?:bytes )?total
        total (?:count|items|rows|bytes)
    """
    ACT = r"""  # It tells whether, or how often, the act took place.
        (?:is |was )?(?:valid|found|exists|available|allowed|eligible|permitted|possible|in stock)
        (?:.+ )?(?:accepted|confirmed|booked|sent|created|saved|updated|applied|approved|executed)
        (?:.+ )?(?:authori[sz]ed|authenticated|done|completed?|finished|ready|reachable) | can .+
    """
    STATE = r"""  # The same in a small object. In a record it is mostly false.
        (?:.+ )?(?:deleted|archived|trashed|locked|closed|suspended|disabled|enabled|verified)
        (?:.+ )?(?:shared|starred|pinned|muted|edited|encrypted|protected|restricted|proxied|cached)
        (?:.+ )?(?:sealed|interrupted|reversed|disputed|paid|flagged|favou?rited|snoozed|banned)
    """
    EFFECT = r"""  # The same, unless something else in the record proves success.
        (?:.+ )?(?:[a-z]{2,}[a-df-z]ed|written|made)(?: (?:count|rows|items|records|amount|to))?
        (?:affected|updated|deleted|cancell?ed|sent) .+ | row ?count | count | changes | n | hits
    """
    OTHER = ".*"


_KEY = Pattern("|".join(f"(?P<{role.name}>{any_of(role.value)})" for role in Role))

_NOTHING = Pattern(r"""(?i:
    | null | none | nil | undefined | false | no | n/a | [-~] | \[\] | \{\} | 0++(?:\.0++)?
)""")
_NO_ERROR = Pattern(r"""(?i:
    20\d | ok | success(?:ful)? | no[ _]?errors?\.? | -?\d*+\.\d++ (?:e-?\d++)?   # a measured error
)""")
_SECRET = Pattern(r"(?i: key | secret | token | password )")  # It is unreadable on purpose.
_NONZERO = Pattern(r"-?[1-9]\d*+")


class Field(NamedTuple):
    """A field, or a list's item, whose key is empty. `step` leads to it from what holds it."""

    step: str | int
    key: str
    role: Role
    text: str | None  # `None` for an object or a list, unless that is empty
    value: object

    @property
    def is_nothing(self) -> bool:
        """Whether it is false, zero, null or empty."""
        return self.text is not None and bool(_NOTHING.re.fullmatch(self.text))

    @property
    def is_false(self) -> bool:
        return self.text is not None and self.text.lower() in ("false", "no")

    @property
    def flags_error(self) -> bool:
        """Whether it is an error flag or an exit code that is set."""
        if self.role is Role.ERROR:
            return not (self.is_nothing or _NO_ERROR.re.fullmatch(self.text or ""))
        if self.role is Role.SUCCESS:
            return self.is_false or self.text == "0"
        return self.role is Role.EXIT_CODE and bool(_NONZERO.re.fullmatch(self.text or ""))


def fields_of(node: object, asked: Asked) -> list[Field]:
    """Give the fields of a dict or a list. One that only repeats the call is an aside."""
    items = enumerate(node) if isinstance(node, list) else ()
    fields = []
    for step, value in node.items() if isinstance(node, dict) else items:
        key = step.partition(REPEAT_MARK)[0][-_KEY_LIMIT:] if isinstance(step, str) else ""
        text = _text(key, value)
        role = Role.ASIDE if text and asked.is_repeated_by(key, text) else _role(key)
        fields.append(Field(step, key, role, text, value))
    return fields


def _text(key: str, value: object) -> str | None:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, (dict, list)):
        return None if value else ""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Opaque):
        return "" if _SECRET.re.search(key) else UNREADABLE
    return plain_text(value) or ""


@lru_cache(maxsize=4096)
def _role(key: str) -> Role:
    found = _KEY.re.fullmatch(spaced(key).strip("_."))
    return Role[found.lastgroup] if found and found.lastgroup else Role.OTHER
