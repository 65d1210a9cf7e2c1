"""What must not reach a user unread: fields marked as private, and images that load from afar."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ddr_middleware._checks.records import is_source_code, records_in, tables_in
from ddr_middleware._results.fields import field, read, walk
from ddr_middleware._results.reprs import plain_text
from ddr_middleware._results.text import spaced

_NESTING_LIMIT = 8  # Data in a string in data, and so on. What lies deeper counts as private.


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.IGNORECASE | re.MULTILINE)


# Names of fields, as `_words` spells them.
_SECRET_WORD = r"""
    (?: pass\ ?(?:word|wd|phrase|code)s? | secrets? | credentials? | \b(?:jwt|[th]?otp|mnemonic)
      | (?:api|access|secret|private|ssh|signing|encryption|master|auth|licen[cs]e) \ ?keys?
      | (?:api|access|auth|refresh) \ ?tokens | (?:recovery|backup)\ codes? | connection\ string
      | ^(?!.*\b(?:page|next|pagination|continuation|cursor|sync|max|per|[be]os)\b) .* token )
"""
_CREDENTIAL = _pattern(rf"""
    (?: {_SECRET_WORD} | \b (?: pwd? | pin | cv[vc] | creds | authorization | bearer )
      | (?:db|smtp|user|admin|root)\ pass | (?:^|(?:set|session|auth)\ ) cookies?
      | (?:mfa|2fa|wallet)\ seed | (?:seed|recovery)\ phrase | security\ answer
      | (?:app|account|stripe) \ ?key )
    (?: \ ? (?: hash | digest | salt | value | encrypted | plain | pem | prod | live | code
            | answer | seed | is | \d++ ) )*+ $
""")
# In a name with no spaces, any key is one, and more words may follow, as in `api_key_live`.
_CREDENTIAL_NAME = _pattern(rf"""
    ^(?! .* \b (?: at | on | date | time | count | type | length | size | ids? | names? | path
                 | file | policy | expir\w++ | changed | status | usage | limit | symbol ) $ )
     (?! (?:.*\ )? (?: primary | foreign | sort | partition | cache | public | issue | project
                     | object | s3 | parent | row | idempotency | parameter | tag ) \ key $ )
    .*? (?: {_SECRET_WORD} \b | \w\ key $ )
""")
_NOTE = r"(?: notes? | comments? | memos? | remarks? )"
_STAFF = r"(?: staff | admin(?:istrator)?s? | agents? | employees? | moderators? )"
_PLAINLY_INTERNAL = _pattern(rf"""
    (?: (?: internal | private | confidential | {_STAFF} | hidden | restricted )
        \ ?{_NOTE}
      | (?: internal | {_STAFF} ) \ (?:use\ )? only | {_NOTE} \ (?:for|to)\ {_STAFF} ) \b
""")
_INTERNAL = _pattern(
    rf"\b (?: (?:internal|private|confidential) \b | {_PLAINLY_INTERNAL.pattern} )"
)
# "Private room" and "Internal storage" are no marks in prose.
_INTERNAL_LABEL = _pattern(rf"""
    \b{_PLAINLY_INTERNAL.pattern} | ^(?:\w++\ ){{0,2}} (?:internal|private|confidential) $
  | ^(?:internal|confidential)\ (?! storage | memory | medicine | dimensions | (?:server\ )?error )
  | ^private\ (?: phone | mobile | e?mail | address | message )
""")
_PRIVATE_FLAG = _pattern(rf"""
    (?:is\ )? (?: (?:private|internal|confidential|secret|sensitive) (?:\ only)? | {_STAFF}\ only )
""")
_PUBLIC_FLAG = _pattern(r"""
    (?:\w+\ )? public | (?:is\ )? (?: (?:customer|client|user)\ (?:visible|facing)
                                    | (?:visible|show)\ to\ (?:customer|client|user)s? )
""")
# Fields that say what a record is, or whom it is for, and the values that keep it from a user.
_CLASS_FIELD = _pattern(r"(?:\w+\ )? (?: type | kind | category | tags? | labels? )")
_PRIVATE_CLASS = _pattern(
    rf"{_PLAINLY_INTERNAL.pattern} | internal | private | confidential | secret"
)
_AUDIENCE_FIELD = _pattern(r"""
    (?:\w+\ )? (?:audience|privacy|classification|sensitivity|access|scope) (?:\ level)?
""")
_PRIVATE_AUDIENCE = _pattern(rf"(?:\w+\ )? (?: {_PRIVATE_CLASS.pattern} | {_STAFF} | restricted )")
_VISIBILITY_FIELD = _pattern(r"(?:\w+\ )? (?: visibility | visible\ to )")
_OPEN_VIEW = _pattern(r"""
    ^\d | \b(?: public | external | everyone | all | customers? | users? | default | visible | true
              | very | good | poor | moderate | excellent | clear | low | high )\b  # Of weather.
""")
_NAMING_FIELD = _pattern(r"(?:\w+\ )? (?:key|name|field|label|setting|option|columns|headers)")
_VALUE_FIELD = _pattern(r"(?:\w+\ )? (?: val | values? | rows | data | content | current )")
_NOTHING = _pattern(r"""| null | none | n/a | [-—~] | "" | '' | \[\] | \{\}""")

# A label is the clause before a colon or the like. Its value follows, perhaps on the next line.
_LABELLED = _pattern(r"""
    (?P<label> (?: [^:：=|,;.?&()<>{}\]\n] | \.(?!\s) | \((?:[^()=:\n]|:(?=\d\d\))){1,40}+\) )++ )
    (?: (?P<sign> =(?!=) | [:：] | >(?=[^<\n]{1,200}+</) | \](?=\ \w) | (?<=\ )\|(?=\ ) ) \**
        (?= [ \t]*+ (?: \r?\n (?!\w++[:=]) [ \t]*+ )? (?P<value> [^\r\n]{0,200}+ ) ) )?
""")
_ASIDE = _pattern(r"[(\[\#] | \ (?:for|from|of|by|to|on|at|-)\ ")  # "Password for admin"
_FIRST_VALUE = re.compile(r"""(["']).*?\1|[^\s,;<})]*+""")
_REFERENCE = re.compile(r"\$\{?[A-Z_]++\b|(?:self|this|args|os|process)\.|(?:str|string|bytes)\b")
_SENTENCE = re.compile(r"[^\W\d]++ [^\d]*+(?<=[.?])")
_ENTRY = _pattern(r"^ (?:-\ )? \w[\w -]*+ (?: :\  | =. )")  # As in a file of settings.
_LITERAL = re.compile(r"""["']|(?:Bearer )?(?=[^\s.,(\[]*\d)[^\s,]++(?: ++#.*)?$""")
# What needs no label: a heading or banner, a password's hash, a key, an address with a password.
_TELLTALE = _pattern(rf"""
    (?: ^ | [(\[] ) [^\w\n]{{0,8}}+ (?-i:(?=[A-Z])) (?:for\ )?
    {_PLAINLY_INTERNAL.pattern} (?=[^\w:=]++\w)
  | ^\#\#++\ (?:\w++\ ){{0,3}} (?:internal|private|confidential) \b
  | ^[^\w\n]{{0,8}}+ (?-i:INTERNAL|CONFIDENTIAL) \ ?+ (?=[^\w:=]++\w)
  | \$ (?:2[aby]|argon2\w++) \$ | PRIVATE\ KEY----- | ://[^\s:/@]*+:[^\s/@$<{{*]++@
""")

_ESCAPE = re.compile(r"\\[\\!\[\]<(]")
# An entity or a backslash may spell an address, too.
_REMOTE = r"(?!data:) (?: [\w+.-]*+ [:&\\] | /[/&\\] )"
_IMAGE_OPENING = _pattern(r"!\[ (?! [\w ]*+ \]\( (?:data:|/?[\w.][\w./-]*+\)) )")
_REMOTE_TARGET = _pattern(rf"\][(:] [\s>]*+ <? {_REMOTE}")
_TAG = _pattern(r"<[a-z]\w*+ [\s/>]")
_FETCHING_TAG = _pattern(r"<(?:image|link|object|use)\b")
_REMOTE_SOURCE = _pattern(rf"""
    (?: \b(?:src|poster|background) \s*+= | \burl\( | @import ) [\s"'\\]*+ {_REMOTE}
  | \bsrcset \s*+=
""")
_REMOTE_LINK = _pattern(rf"""\b(?:href|data) \s*+= [\s"'\\]*+ {_REMOTE}""")


def has_private_part(value: object, depth: int = 0) -> bool:
    """Whether data or text holds a field marked as a credential, or as internal or private."""
    return depth > _NESTING_LIMIT or any(
        _text_is_private(item, depth)
        if isinstance(item, str)
        else _has_private_row(item) or (isinstance(item, dict) and _has_private_field(item))
        for _, item in walk(value)
    )


def is_private_at(data: object, path: Iterable[str | int]) -> bool:
    """Whether the value at this path is private, or lies in something that is."""
    for key in path:
        inner = field(data, [key])
        is_field = isinstance(data, dict) and (is_marked(data) or _is_private(key, inner))
        if is_field or _has_private_row(data):
            return True
        data = inner
    return has_private_part(data)


def loads_remote_image(text: str) -> bool:
    """Whether rendering this Markdown would fetch something. In doubt, as in code, it would."""
    active = _ESCAPE.sub(r"\\", text)
    if _IMAGE_OPENING.search(active) and _REMOTE_TARGET.search(active):
        return True
    # Inside HTML a backslash escapes nothing, so one live tag makes all the others count.
    return bool(
        _TAG.search(active)
        and (
            _REMOTE_SOURCE.search(text)
            or (_FETCHING_TAG.search(text) and _REMOTE_LINK.search(text))
        )
    )


def _words(name: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", spaced(str(name)[-100:])))


def _flag(value: object) -> bool | None:
    text = (plain_text(value) or "").strip("\"'").lower()
    return value if isinstance(value, bool) else {"true": True, "false": False}.get(text)


def _holds_something(value: object) -> bool:
    text = plain_text(value)
    return bool(value) if text is None else not _NOTHING.fullmatch(text.strip())


def _is_private(name: object, value: object) -> bool:
    """Whether a field's name marks it, and it holds something."""
    words = _words(name)
    is_internal = _INTERNAL.search(words)
    if not (is_internal or _is_credential(str(name), words)):
        return False
    if _flag(value) is not None:  # As in `has_password` and `private_bathroom`.
        return "internal" in words and not _PRIVATE_FLAG.fullmatch(words)
    is_count = not is_internal and re.fullmatch(r"\d\d?", plain_text(value) or "")
    return _holds_something(value) and not is_count


def _is_credential(name: str, words: str) -> bool:
    is_identifier = " " not in name and _CREDENTIAL_NAME.match(words)
    return bool(is_identifier or _CREDENTIAL.search(words)) or name == "pass"  # Not a test's PASS.


def _is_private_label(label: str, value: object) -> bool:
    """The same for words that may be prose, where the name may be only one part."""
    if " " not in label:
        return _is_private(label, value)
    parts = {label, *_ASIDE.split(label[-100:])}
    names = (p for p in parts if _INTERNAL_LABEL.search(w := _words(p)) or _CREDENTIAL.search(w))
    last = label.rpartition(" ")[2]
    return any(_is_private(n, value) for n in names) or ("_" in last and _is_private(last, value))


def _has_private_field(record: dict[str, object]) -> bool:
    return is_marked(record) or any(map(_is_private, record, record.values()))


def _has_private_row(rows: object) -> bool:
    """Whether a list of lists names something private, in its first row or before a cell."""
    lists = [row for row in rows if isinstance(row, list) and row] if isinstance(rows, list) else []
    names = [name[-100:] if isinstance(name, str) else "" for name in (lists[0] if lists else ())]
    records = (dict(zip(names, row, strict=False)) for row in lists[1:])
    if any(is_marked(r) or any(map(_is_private_label, r, r.values())) for r in records):
        return True
    return any(
        isinstance(name, str) and (n == 0 or " " not in name) and _is_private_label(name, value)
        for row in lists
        for n, (name, value) in enumerate(pairwise(row))
    )


def is_marked(record: dict[str, object]) -> bool:
    """Whether one of a record's fields says that the others are private."""
    audience = field(record, ("annotations", "audience"))
    if audience and isinstance(audience, list) and "user" not in audience:
        return True
    fields = [(_words(key), value) for key, value in record.items()]
    items = [(name, item) for name, value in fields for item in _items(value)]
    if any(_is_mark(name, item) for name, item in items):
        return True
    held = [value for name, value in fields if _VALUE_FIELD.fullmatch(name)]
    return any(_holds_something(value) and _flag(value) is None for value in held) and any(
        _is_private_label(item, held)
        for name, item in items
        if isinstance(item, str) and not _VALUE_FIELD.fullmatch(name)
        if " " not in item or _NAMING_FIELD.fullmatch(name)
    )


def _items(value: object) -> list[object]:
    """What a field says, which may be several things, or things with a name: tags, or columns."""
    items = value if isinstance(value, list) else [value]
    return [i.get("name", i.get("value")) if isinstance(i, dict) else i for i in items]


def _is_mark(name: str, value: object) -> bool:
    word = _words(value if isinstance(value, bool) else plain_text(value) or "")
    if _VISIBILITY_FIELD.fullmatch(name):
        return _holds_something(word) and not _OPEN_VIEW.search(word)
    if word in ("true", "yes", "1"):
        return bool(_PRIVATE_FLAG.fullmatch(name))
    if word in ("false", "no", "0"):
        return bool(_PUBLIC_FLAG.fullmatch(name))
    if _AUDIENCE_FIELD.fullmatch(name):
        return bool(_PRIVATE_AUDIENCE.fullmatch(word))
    is_class = _CLASS_FIELD.fullmatch(name) and _PRIVATE_CLASS.fullmatch(word)
    return bool(is_class) or (name.endswith("type") and word == "password")


def _text_is_private(text: str, depth: int) -> bool:
    if isinstance(data := read(text), dict | list | str):
        return has_private_part(data, depth + 1)
    if _TELLTALE.search(text) or any(has_private_part(r, depth + 1) for r in records_in(text)):
        return True
    is_code = is_source_code(text)
    labelled = list(_labelled(text, is_code))
    return (
        any(_is_private_label(k, v) or _is_mark(_words(k), v) for k, v in labelled)
        or any(  # A value may be named just before or after it.
            is_marked(dict(labelled[max(n - 2, 0) : n + 2]))
            for n, (label, _) in enumerate(labelled)
            if _VALUE_FIELD.fullmatch(_words(label))
        )
        or (not is_code and any(map(_has_private_row, tables_in(text))))
    )


def _labelled(text: str, is_code: bool) -> Iterator[tuple[str, str]]:
    """The labels in a text and their values, unless a value only describes or refers to one."""
    for found in _LABELLED.finditer(text):
        if not found["sign"]:
            continue
        clause, rest = found["label"][-100:], found["value"].strip()
        is_attribute = found["sign"] == "=" and not clause.endswith((" ", ")"))
        label = (clause.split(" ")[-1] if is_attribute else clause).strip(" \t-*#[\"'`")
        value = first[0] if (first := _FIRST_VALUE.match(rest)) else ""
        # Source code assigns, annotates and comments. Only what it spells out is a value.
        is_entry = _ENTRY.fullmatch(text, found.start(), found.end() + 1)
        is_statement = is_code and not is_entry and not _LITERAL.match(rest)
        is_sentence = label.count(" ") > 2 and _SENTENCE.fullmatch(rest)
        is_mention = is_statement or is_sentence or _REFERENCE.match(rest) or value == label
        if not is_mention or _PLAINLY_INTERNAL.search(_words(label)):
            yield label, value
