"""What must not reach a user unread: fields marked as private, and images that load from afar."""

import re
from collections.abc import Iterable, Iterator

from ddr_middleware._results.fields import field, read, walk
from ddr_middleware._results.reprs import plain_text
from ddr_middleware._results.text import spaced

_NESTING_LIMIT = 8  # Data in a string in data, and so on. What lies deeper counts as private.


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.IGNORECASE | re.MULTILINE)


# Names of fields, as `_words` spells them.
_CREDENTIAL = _pattern(r"""
    (?: pass\ ?(?:word|wd|phrase|code)s? | (?:db|smtp|user)\ pass | secrets? | credentials?
      | \b (?: pwd | jwt | otp | cv[vc] | authorization | set\ cookie | connection\ string )
      | (?:api|access|secret|private|signing|encryption|master|auth|app|account|stripe) \ ?keys?
      | (?:api|access|auth|refresh) \ ?tokens | (?:recovery|backup)\ codes
      | ^(?!.*\b(?:page|next|pagination|continuation|cursor|sync|max|per|[be]os)\b) .* token )
    (?: \ ? (?: hash | digest | salt | value | encrypted | plain | pem | base | prod | \d++ )
    )*+ $
""")
_INTERNAL = _pattern(r"\b (?:internal|private|confidential|(?:staff|admin)\ (?:only|notes?)) \b")
# "Private room" and "Internal storage" are no marks in prose, or as a record's type.
_PLAINLY_INTERNAL = _pattern(r"""
    (?: (?:.+\ )? (?:internal|private|confidential|staff) \ (?:only|notes?|comments?|memo|remarks?)
      | (?:notes?\ |comments?\ )? (?:internal|private|confidential) | secret | password )
""")
_PRIVATE_FLAG = _pattern(r"""
    (?:is\ )? (?: (?:private|internal|confidential|secret|sensitive) (?:\ only)? | staff\ only )
""")
_PUBLIC_FLAG = _pattern(r"(?:is\ )? (?: public | customer\ visible | visible\ to\ customers? )")
_CLASS_FIELD = _pattern(r"(?:\w+\ )? (?:visibility|audience|privacy|classification|type)")
_NAMING_FIELD = _pattern(r"(?:\w+\ )? (?:key|name|field|label|setting|columns|headers)")
_VALUE_FIELD = _pattern(r"(?:\w+\ )? (?: values? | rows | data )")
_NOTHING = _pattern(r"""| null | none | n/a | [-—~] | "" | '' | \[\] | \{\}""")

# A label is the few words before a colon or the like. Its value follows, perhaps on the next line.
_LABELLED = _pattern(r"""
    (?: ^(?P<indent>[ \t]*+) [-*>\#\[ ]{0,8}+ (?:export\ )?+ | (?<![\w.-]) )
    (?P<quote>["'`])? (?P<label> \w[\w.-]{0,60}+ (?:\ [^\W_]{1,30}+(?!=)){0,2}? ) (?(quote)["'`])
    (?:\ \(\w++\))? \** (?P<sign> \ *+=(?!=) | : | >(?=[^<\n]{1,200}+</) | \](?=\ \w) | \ \| ) \**
    (?= [ \t]*+ (?: \r?\n (?!\w++[:=]) [ \t]*+ )? (?P<value> [^\r\n]{0,200}+ ) )
""")
_FIRST_VALUE = re.compile(r"""(["']).*?\1|[^\s,;<})]*+""")
_CODE = _pattern(r"""
    [\w.]++ [(\[] .* (?<=[(\[)\],]) $ | \$\{?[A-Z_]++\b | (?:self|this|args|os)\.
  | (?:str|string|bytes|int|bool)\b | [^"'\d]*+ (?<=[;{:]) $ | [^\W\d]++,$
""")
_HEADING = re.compile(r"^##++ (.{1,60}+)\s++\S", re.MULTILINE)
_HEADER_ROW = re.compile(r"\A(?:[^,;\t|\n]*+\n++)?[| ]*+[\w -]++(?:[,;\t|][\w -]*+)++(?=\r?\n.)")
_PAIR_ROW = re.compile(r"^(\w++)[,;\t]([^\s,;]++)\r?$", re.MULTILINE)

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
        else _has_private_row(item)
        or (
            isinstance(item, dict)
            and (is_marked(item) or any(map(_is_private, item, item.values())))
        )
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


def _is_private(name: object, value: object) -> bool:
    """Whether a field's name marks it, and it holds something."""
    words = _words(name)
    if not (_CREDENTIAL.search(words) or _INTERNAL.search(words)):
        return False
    text = str(value) if value is None or isinstance(value, bool) else plain_text(value)
    if text and text.lower() in ("true", "false"):  # As in `has_password` and `private_bathroom`.
        return "internal" in words and not _PRIVATE_FLAG.fullmatch(words)
    return bool(value) if text is None else not _NOTHING.fullmatch(text.strip())


def _has_private_row(rows: object) -> bool:
    """Whether a list of lists names a credential, as a column or as the first of a pair."""
    lists = [row for row in rows if isinstance(row, list) and row] if isinstance(rows, list) else []
    names = [*(lists[0] if lists[1:] else ()), *(row[0] for row in lists if row[1:])]
    return any(isinstance(name, str) and _CREDENTIAL.search(_words(name)) for name in names)


def is_marked(record: dict[str, object]) -> bool:
    """Whether one of a record's fields says that the others are private."""
    audience = field(record, ("annotations", "audience"))
    if audience and isinstance(audience, list) and "user" not in audience:
        return True
    fields = {_words(key): value for key, value in record.items()}
    if any(map(_is_mark, fields, fields.values())):
        return True
    held = next((value for name, value in fields.items() if _VALUE_FIELD.fullmatch(name)), None)
    naming = (value for name, value in fields.items() if _NAMING_FIELD.fullmatch(name))
    names = (name for value in naming for name in (value if isinstance(value, list) else [value]))
    names = (name.get("name") if isinstance(name, dict) else name for name in names)
    return any(isinstance(name, str) and _is_private(name, held) for name in names)


def _is_mark(name: str, value: object) -> bool:
    word = _words(value if isinstance(value, bool) else plain_text(value))
    if _CLASS_FIELD.fullmatch(name):
        return bool(_PLAINLY_INTERNAL.fullmatch(word))
    if word in ("true", "yes", "1"):
        return bool(_PRIVATE_FLAG.fullmatch(name))
    return word in ("false", "no", "0") and bool(_PUBLIC_FLAG.fullmatch(name))


def _text_is_private(text: str, depth: int) -> bool:
    data = read(text)
    if isinstance(data, dict | list | str):
        return has_private_part(data, depth + 1)
    return any(
        _is_mark(_words(label), value) or (_is_private(label, value) and _is_a_mark_in_prose(label))
        for label, value in _labelled(text)
    )


def _is_a_mark_in_prose(label: str) -> bool:
    words = _words(label)
    return bool(" " not in label or _CREDENTIAL.search(words) or _PLAINLY_INTERNAL.fullmatch(words))


def _labelled(text: str) -> Iterator[tuple[str, str]]:
    """The names and values in a text: columns, headings, and labels that are not source code."""
    if header := _HEADER_ROW.match(text):
        yield from ((name.strip(), "a column") for name in re.split("[,;\t|\n]", header[0]))
        yield from _PAIR_ROW.findall(text)
    yield from ((name, "a section") for name in _HEADING.findall(text) if _INTERNAL.search(name))
    for found in _LABELLED.finditer(text):
        label, rest = found["label"], found["value"].strip()
        value = first[0] if (first := _FIRST_VALUE.match(rest)) else ""
        # Source code assigns with an indent, and documents a parameter with one.
        is_described = " " in rest and not _INTERNAL.search(_words(label))
        is_indented = found["indent"] and ("=" in found["sign"] or is_described)
        is_literal = value[:1] in "'\"" or re.fullmatch(r"(?:Bearer )?\w*\d\w*", rest)
        is_code = _CODE.match(rest) or value == label or (is_indented and not is_literal)
        is_sentence = found["indent"] is None and is_described and value.isalpha()
        if not (is_code or is_sentence) or (
            " " in label and _PLAINLY_INTERNAL.fullmatch(_words(label))
        ):
            yield label, value
