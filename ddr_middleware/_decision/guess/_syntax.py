"""Parts an output's data from its words, in linear time.

`fields.read` gives JSON and Python's printed values. YAML, XML and other `key=value` text have no
exact fields, so a reply cannot show them, but their pairs may still tell of a failure.
"""

from typing import NamedTuple

from ddr_middleware._decision.guess._pattern import Pattern
from ddr_middleware._results.fields import Missing, read
from ddr_middleware._results.reprs import Opaque
from ddr_middleware._results.text import READ_LIMIT, excerpt

ENDS_LENGTH = 12_000  # How much is read of a text that is judged by its two ends.
REPEAT_MARK = "\0"  # It follows a key that its object already has.

_DATA_START = Pattern(r"""(?: \[\s*+ )? \{ \s*+ (?: ["'] | :?\w++\s?[:=] )""")
_PRINTED = Pattern(r"""\A (?: b["'] | \[?[\w.]++\( )? \[? (?: \{ | \w++=\S*+ (?:[ &]\w++=|\Z) )""")
_PAIR = Pattern(r"""
    \b (?P<key>\w++) \\?["']? \ ?(?:=>|[:=]) \s*+ \\?
    (?: "(?P<double>[^"\\]*+) | '(?P<single>[^'\\]*+) | (?P<bare> \[\]? | \{\}? | [\w.+-]++ ) )
""")
_LINE_FIELD = Pattern(r"""
    (?P<indent>\ *+) (?P<dash>-\ )? \** (?P<key> [\w./@+-]++ (?:\ \w++){0,2}+ ) \**:\** (?=\s|\Z)
    \ *+ (?P<value> .++ (?: \n++ (?P=indent)(?(dash)\ \ )\ .*+ )*+ )? \n*+  # with further lines
  | (?P<margin>\ *+) (?: -\ (?P<item>.++) | [-\#].*+ | \A.{1,80}+(?=\n) ) \n*+  # or a heading
""")
_YAML_OPENING = Pattern(r"(?: ---\n )? (?: -\  )? [a-z][a-z_]*+ : (?: .*+ \n++ ){2}")
_ELEMENT = Pattern(r"""
    < (?:\w++:)? (?P<key>\w++) (?P<attributes>[^<>]*+) >
    \s*+ (?:<!\[CDATA\[)? (?P<text> [^<\]]++ | (?<!/>) (?=<\w) )?
""")
_HTML_START = Pattern(r"(?i: \A (?=<) [\s\S]{0,200}? <(?: !doctype\ html | html | body | h1 ) \b )")
_TERMINAL_CODE = Pattern(r"\x1b\[[\d;]*+[A-Za-z]")


class Output(NamedTuple):
    """What a text holds.

    Attributes:
        words: All of it, unless it is only data.
        data: A dict or a list, if it has fields.
        titles: Those of a web page.
        is_readable: Whether it is neither an object's default print nor data that is cut short.
    """

    words: str = ""
    data: object = None
    titles: tuple[str, ...] = ()
    is_readable: bool = True


def scan(text: str) -> Output:
    text = excerpt(text, ENDS_LENGTH) if len(text) > READ_LIMIT else text
    text = _TERMINAL_CODE.re.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").strip()
    if isinstance(whole := read(text), dict | list):
        return Output(data=whole)
    if isinstance(whole, str):
        return scan(whole)
    if text.startswith("<") and text.endswith(">") and ("</" in text or "/>" in text):
        return _markup(text)
    is_readable = not isinstance(whole, Opaque) or text.startswith(("<Response [20", "<no output>"))
    last_line = text.rfind("\n{") + 1 if text.endswith("}") else 0
    if start := _DATA_START.re.search(text, 0, 200) or _DATA_START.re.match(text, last_line):
        end = max(text.rfind("}"), text.rfind("}]") + 1) + 1
        if (data := read(text[start.start() : end])) is not Missing:
            return Output(text[: start.start()] + text[end:], data)
        is_readable &= start.start() > 0 or text.endswith(("}", "]"))
    if _PRINTED.re.match(text):
        return Output(text, _pairs(text, {}), is_readable=is_readable)
    data, is_all = _lines(text)
    words = "" if is_all and _YAML_OPENING.re.match(text) else text
    return Output(words, data, is_readable=is_readable)


def _put(node: dict[str, object], key: str, value: object) -> None:
    node[f"{key}{REPEAT_MARK}{len(node)}" if key in node else key] = value


def _pairs(text: str, node: dict[str, object]) -> dict[str, object]:
    for pair in _PAIR.re.finditer(text):
        _put(node, pair["key"], pair["double"] or pair["single"] or pair["bare"] or "")
    return node


def _markup(text: str) -> Output:
    elements = list(_ELEMENT.re.finditer(text))
    texts = [(tag["key"].lower(), (tag["text"] or "").strip()) for tag in elements]
    if _HTML_START.re.match(text):
        titles = tuple(words for name, words in texts if name in ("title", "h1"))
        return Output("\n".join(words for _, words in texts).strip(), titles=titles[:2])
    node: dict[str, object] = {}
    for tag, (_, words) in zip(elements, texts, strict=True):
        has_children = tag["text"] == ""
        _put(_pairs(tag["attributes"], node), tag["key"], {"": {}} if has_children else words)
    return Output(text if len(elements) == 1 else "", node)


def _lines(text: str) -> tuple[dict[str, object], bool]:
    """Scan the `key: value` lines that a text starts with, and tell whether that was all of it."""
    stack: list[tuple[float, dict[str, object]]] = [(-1, {})]

    def add(column: float, key: str, value: str | None = None) -> None:
        while stack[-1][0] >= column:
            stack.pop()
        child: dict[str, object] = {}
        _put(stack[-1][1], key, child if value is None else value.strip("'\"").lstrip("|>\n "))
        stack.append((column, child))

    # A list's dashes may stand right under its key, so they count as half a column further in.
    position = 0
    while line := _LINE_FIELD.re.match(text, position):
        position = line.end()
        if line["item"] and len(stack) > 1:
            add(len(line["margin"]) + 0.5, "", line["item"])
        if line["dash"]:
            add(len(line["indent"]) + 0.5, "")
        if line["key"]:
            add(len(line["indent"]) + len(line["dash"] or ""), line["key"], line["value"])
    return stack[0][1], position == len(text)
