"""Find the fields of JSON, reprs, YAML and XML, in linear time.

A parser needs the whole text and one exact syntax. These scanners take what they can from a text
that is cut short, has words around its data, or is some other language's print.
"""

import re
from dataclasses import dataclass, field

from ddr_middleware._decision.guess._pattern import Pattern


@dataclass(slots=True)
class Node:
    """An object or a list. A value is a node or a text, and the key of a list's item is empty."""

    fields: list[tuple[str, "str | Node"]] = field(default_factory=list)

    def child(self, key: str) -> "Node":
        node = Node()
        self.fields.append((key, node))
        return node


_GAP = "\n\0\n"
_INTRODUCTION_LIMIT = 200

_STRING = r"""(?: "(?:[^"\\\0]++|\\.)*+"? | '(?:[^'\\\0]++|\\.)*+'? )"""

_INLINE_START = Pattern(r"""
    \{ \s*+ (?: ["'] | :?\w++\s?[:=] | \d++: )
  | \A (?: [\[(\s]++ (?: ["'] | (?i:true|false)\b ) | \[?[\w.<>]++\( (?:\w++=|\{) )
  | \A\w++= (?= \S*+[ &]\w++= | ["'\[<] | \S*+\Z )
""")
_REPR_END = Pattern(r"""(?: [)\]}>'"] | =\S*+ ) \Z""")
_INLINE_TOKEN = Pattern(rf"""
    (?: (?P<key> "(?:[^"\\\n]++|\\u)*+" | '[^'\\\n]*+' | \b\w++ ) \ ?(?:=>|[:=]) \s*+ )?
    (?: b?(?P<string>{_STRING})
      | \w++\( (?P<wrapped>'[^'\\\n]*+') \)                         # Decimal('1.50')
      | <\w++\.(?P<member>\w++):\ (?: -?\d++ | (?P<named>'[^'\n]*+') ) >   # <State.PAID: 2>
      | [\w.]*+ (?P<opening>[\[({{]) | (?P<closing>[\])}}]) | (?P<word>[\w.+-]++) )
""")
_NEXT_KEY = Pattern(r"""[,{] \s*+ (?: "\w++": | '\w++': ) | (?<=[\])])\ \w++=""")

_LINE_FIELD = Pattern(r"""
    (?P<indent>\ *+) (?P<dash>-\ )? \** (?P<key> [\w./@+-]++ (?:\ \w++){0,2}+ ) \**:\** (?=\s|\Z)
    \ *+ (?P<value> .++ (?: \n++ (?P=indent)(?(dash)\ \ )\ .*+ )*+ )? \n*+  # with further lines
  | (?P<margin>\ *+) (?: -\ (?P<item>.++) | [-\#].*+ ) \n*+
""")
_FIELD_NAME = Pattern(r"[a-z][a-z_]*+")
_UNINDENTED_LINE = Pattern(r"^[\w-]")

_TAG = Pattern(r"""
    < (?P<end>/)? (?:\w++:)? (?P<name>\w++) (?P<attributes>[^<>]*+) >
    \s*+ (?:<!\[CDATA\[)? (?P<text>[^<\]]*+)
""")
_ATTRIBUTE = Pattern(r""" \s (\w++) = " ([^"]*+) " """)
_HTML_START = Pattern(r"(?i: <!doctype\ html | <(?:html|head|body|title|h1)\b )")
_TERMINAL_CODE = Pattern(r"\x1b\[[\d;]*+[A-Za-z]")
_ESCAPE = Pattern(r"\\(?: u([0-9a-fA-F]{4}) | (.) )")
_ESCAPED = {"n": "\n", "t": "\t", "r": ""}


def cleaned(text: str, limit: int | None = None) -> str:
    """Remove terminal noise. With a limit, keep that many characters from the text's two ends."""
    if limit and len(text) > limit:
        text = text[: limit * 2 // 3] + _GAP + text[-limit // 3 :]
    if "\x1b" in text:
        text = _TERMINAL_CODE.re.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").strip()


def is_html(text: str) -> bool:
    """Tell a web page from other markup."""
    return text.startswith("<") and bool(_HTML_START.re.search(text, 0, _INTRODUCTION_LIMIT))


def scan(text: str) -> tuple[list[Node], bool]:
    """Give the data that a text holds, and whether it holds words besides."""
    if text.startswith('"') and text.endswith('"'):
        return [_inline(text)], False
    found = []
    if (start := _inline_start(text)) is not None:
        found.append(_inline(text[start:]))
        if _is_all_inline(text, start):
            return found, False
    if text.endswith("/>") or (text.startswith("<") and text.endswith(">") and "</" in text):
        return [*found, _markup(text)], text.count("</") <= 1
    node, is_yaml = _lines(text)
    return [*found, node], not is_yaml


def elements(page: str) -> list[tuple[str, str]]:
    """Give the name and the leading text of each element."""
    tags = _TAG.re.finditer(page)
    return [(tag["name"].lower(), tag["text"].strip()) for tag in tags if not tag["end"]]


def from_object(value: object, seen: set[int]) -> str | Node:
    """Take a block that holds data, such as an MCP resource."""
    if not isinstance(value, dict | list):
        is_small = isinstance(value, int | float) and abs(value) < 1e18
        return value if isinstance(value, str) else str(value) if is_small else ""
    if id(value) in seen:
        return ""
    seen.add(id(value))
    items = value.items() if isinstance(value, dict) else (("", item) for item in value)
    return Node([(k if isinstance(k, str) else "", from_object(v, seen)) for k, v in items])


def _inline_start(text: str) -> int | None:
    """Find JSON or a repr that follows a few words at most, or that closes the text."""
    found = _INLINE_START.re.search(text[:_INTRODUCTION_LIMIT])
    if found:
        return 0 if not text[: found.start()].strip("[ \n") else found.start()
    found = _INLINE_START.re.match(text, text.rfind("\n{") + 1) if text.endswith("}") else None
    return found.start() if found else None


def _is_all_inline(text: str, start: int) -> bool:
    if text.startswith(("{", "[")):
        return start == 0 and text.endswith(("}", "]"))
    is_one_value = start == 0 and "\n" not in text and "): " not in text[:_INTRODUCTION_LIMIT]
    return is_one_value and bool(_REPR_END.re.search(text[-80:]))


def _inline(text: str) -> Node:
    """Scan JSON, or the repr of an object in Python, JavaScript or Ruby."""
    head, _, tail = text.partition(_GAP)
    root = _scan_inline(head)
    if len(root.fields) == 1 and not root.fields[0][0] and isinstance(root.fields[0][1], Node):
        root = root.fields[0][1]
    # The tail may start inside a string, so quotes are only trusted from its first key on.
    if key := _NEXT_KEY.re.search(tail):
        rest = _scan_inline(tail[key.start() :].removesuffix("}"))
        root.fields += rest.fields
    return root


def _scan_inline(text: str) -> Node:
    stack = [Node()]
    for token in _INLINE_TOKEN.re.finditer(text):
        key = _unquote(token["key"] or "")
        if token["opening"]:
            stack.append(stack[-1].child(key))
        elif not token["closing"]:
            quoted = token["string"] or token["wrapped"] or token["named"]
            value = _unquote(quoted) if quoted else token["member"] or token["word"]
            stack[-1].fields.append((key, value))
        elif len(stack) > 1:
            stack.pop()
        else:  # What came so far was inside something whose start we have not seen.
            stack[0] = Node([("", stack[0])])
    return stack[0]


def _lines(text: str) -> tuple[Node, bool]:
    """Scan the `key: value` lines that a text starts with, and tell YAML from a report."""
    head, _, tail = text.partition(_GAP)
    root = Node()
    end = _scan_lines(head, 0, root)
    if root.fields and "\n" not in head[end:] and (line := _UNINDENTED_LINE.re.search(tail, 1)):
        _scan_lines(tail, line.start(), root)
    record = root.fields[0][1] if root.fields and not root.fields[0][0] else root
    fields = record.fields if isinstance(record, Node) else []
    is_record = len(fields) > 2 or any(isinstance(v, Node) and v.fields for _, v in fields)
    is_all = end == len(head) and all(_FIELD_NAME.re.fullmatch(key) for key, _ in fields)
    return root, is_record and is_all


def _scan_lines(text: str, position: int, root: Node) -> int:
    stack = [(-1.0, root)]

    def parent(column: float) -> Node:
        while stack[-1][0] >= column:
            stack.pop()
        return stack[-1][1]

    # A list's dashes may stand right under its key, so they count as half a column further in.
    while line := _LINE_FIELD.re.match(text, position):
        position = line.end()
        if line["item"] and (node := parent(len(line["margin"]) + 0.5)) is not root:
            node.fields.append(("", _unquote(line["item"])))
        if not line["key"]:
            continue
        column = len(line["indent"])
        if line["dash"]:
            item = parent(column + 0.5).child("")
            stack.append((column + 0.5, item))
            column += 2
        node = parent(column)
        if line["value"]:
            node.fields.append((line["key"], _unquote(line["value"]).lstrip("|>\n ")))
        else:
            stack.append((column, node.child(line["key"])))
    return position


def _markup(text: str) -> Node:
    stack = [Node()]
    for tag in _TAG.re.finditer(text):
        if tag["end"]:
            del stack[max(len(stack) - 1, 1) :]
            continue
        node = Node(_ATTRIBUTE.re.findall(tag["attributes"]))
        if words := tag["text"].strip():
            stack[-1].fields.append((tag["name"], words))
        if node.fields or not words:
            stack[-1].fields.append((tag["name"], node))
        if not tag["attributes"].endswith("/"):
            stack.append(node)
    return stack[0]


def _unquote(value: str) -> str:
    if not value.startswith(('"', "'")):
        return value
    text = value[1:].removesuffix(value[0])
    return _ESCAPE.re.sub(_unescaped, text) if "\\" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _ESCAPED.get(escape[2], escape[2])
