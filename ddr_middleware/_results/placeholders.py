"""Finds the gaps that a model leaves for values that it has not seen, and fills in a reply's."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ddr_middleware._results.escaping import woven
from ddr_middleware._results.text import SEPARATOR

BRACES = re.compile(r"(?<!\{)\{\{([^{}]*+)\}\}")
_PLACEHOLDER = re.compile(r"([0-9]{1,9})((?:\..*+)?)", re.DOTALL)
_MATRIX_ROW = re.compile(r"[\d\s.-]*+,[\d\s.,-]*+")  # `{{1.0, 2.0}}` in somebody's code.
# "{{1.items[0]}}", "{{step1}}" and "{1.id}" can only be meant as references.
_MISSPELT = re.compile(
    r"\{\{\s*+(?:[0-9]++(?:\.\w++)*+\[|steps?[ ._\[]?[0-9])|^\{[0-9]++\.[a-z][\w.]*+\}$"
)
# What is left of a mistyped placeholder: "{{1", "{1}", "{1.id}", "{1[0]}", "{book.id}".
_DEBRIS = re.compile(
    r"\{\\?\{|\{\s*+[0-9]++\s*+[.\[}]|\{\s*+\w++(?:\.\w|\[|:[.,>0])|(?<!\w)[<\[][0-9]++\.[a-z]"
)

# Other ways to leave a gap for a value that the model did not know. We fill in none of them.
_NAME = r"[^\W\d][\w.'#/-]{0,40}+(?:\ [\w.'#/-]{1,40}+){0,5}+"
_GAP = re.compile(
    rf"""
      \{{ \s?(?=\w\w) {_NAME} \s? \}}
    | (?<![\w<]) <<? (?!(?i:br|hr)\W) (?P<tag> {_NAME} ) >
    | (?P<lead> \b(?:is|are|was|be|have|of|at|on|to|for|by|Hi|Hello|Dear)\  | [:#$€£]\ ? )?
      (?<![\w\]]) \[\[? (?P<label> {_NAME} ) \] (?![(\[:])
    | %\(\w++\)[sd] | (?<!\S) %[sd] \b | \$[A-Za-z]++_\w++ | \b X{{4,}}+ \b (?![ -]?\d) | \ _{{3,}}+
    | \$ (?: [0-9]++\.[a-z_]\w++ | (?i:prev|last|result|output|step) [\w.]*+ ) | \bPLACEHOLDER\b
    | \b (?i: (?:result|output) [_-] (?:of|from) [_-] \w++ | step[_-]?[0-9]++ [._] [a-z]\w{{4,}}+ )
    """,
    re.VERBOSE,
)
_ASKS_FOR_A_VALUE = re.compile(
    r"""(?i: ^(?:insert|enter|your|the)\b | [_\#] | (?:\b|(?-i:(?<=[a-z])(?=[A-Z])))
        (?: id|ref|reference|number|no\.?|code|name|date|time|amount|total|price|address|email
          | link|url|status|result|output|value|details|here|placeholder|tb[acd] )$ )""",
    re.VERBOSE,
)
_CAPITALS = re.compile("[A-Z][A-Z ]++")  # In an argument it is a tag, as in "[URGENT] Outage".
# In an argument, braces may be code. These hold a name or a path, and nothing else.
_BRACED = re.compile(
    r"""
      \{\{++ \s*+ [\w$.] [^{}:,;]{0,200}+ (?: : [^{}"',;]{0,200}+ )? \}\}
    | \{%[^{}%]{1,200}+%\} | (?<!\w) %[A-Z_]{3,40}+% | <<\d>>
    | (?<![\w\])}^]) \{ \s?[\w$]{1,40}+ (?: [.\[][\w.\[\]-]{1,100}+ | (?<=\d) ) \s? \}
    | (?<!\w) [<\[\#@] [0-9]++ \]? \.[a-z][\w.]*+ [>\]]?
    | \$\(step\w*+\) | \bsteps?\[[0-9]++\]\.\w++
    | [<\[(] [\w\ ]{0,80}? \b(?:from|in|of)\ (?:the\ \w++\ step|step\ \w++) [>\])]
    """,
    re.VERBOSE,
)
_CLOSING_TAG = re.compile(r"</(\w++)>")


class Placeholder(NamedTuple):
    """`{{1}}`, the whole output of a call, or `{{1.a.0}}`, a field of it."""

    number: int
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "{{" + ".".join((str(self.number), *self.path)) + "}}"


class UnresolvedPlaceholderError(Exception):
    """A reply cannot be shown as written. The message is the part at fault."""


def parse(inside: str) -> Placeholder | None:
    """Read what stands between double braces."""
    found = None if _MATRIX_ROW.fullmatch(inside) else _PLACEHOLDER.fullmatch(inside.strip())
    return Placeholder(int(found[1]), tuple(found[2].split(".")[1:])) if found else None


def placeholders(texts: Iterable[str]) -> list[Placeholder]:
    found = (parse(inside) for text in texts for inside in BRACES.findall(text))
    return list(dict.fromkeys(filter(None, found)))


def whole_placeholder(text: str) -> Placeholder | None:
    braces = BRACES.fullmatch(text)
    return parse(braces[1]) if braces else None


def is_misspelt(text: str) -> bool:
    return _MISSPELT.search(text) is not None


def lookalikes(text: str) -> list[str]:
    """Find what is like a placeholder in an argument, in whatever style."""
    return [*_BRACED.findall(text), *_gaps(_BRACED.sub("\0", text), in_reply=False)]


def render(
    replies: Sequence[str],
    resolve: Callable[[Placeholder], str | None],
    is_quoted: Callable[[str], bool] = lambda text: False,
) -> str:
    """Fill in the placeholders in one pass, so that tool output is never read as a template.

    Args:
        replies: The templates.
        resolve: Gives a placeholder's text, or `None` if it has nothing to show.
        is_quoted: Tells whether text such as `[URGENT]` comes from the conversation, and so is
            no gap.

    Raises:
        UnresolvedPlaceholderError: If a placeholder is mistyped, or gives nothing to show.
    """

    @cache
    def filled(inside: str) -> str:
        placeholder = parse(inside)
        text = resolve(placeholder) if placeholder else None
        if text is None:
            raise UnresolvedPlaceholderError("{{" + inside + "}}")
        return text

    def fill(reply: str) -> str:
        parts = BRACES.split(reply)
        literal = "\0".join(parts[::2])
        if debris := _DEBRIS.search(literal):
            raise UnresolvedPlaceholderError(literal[debris.start() :].split(None, 1)[0])
        if literal.count("{") != literal.count("}"):
            raise UnresolvedPlaceholderError("an unmatched brace")
        for gap in dict.fromkeys(_gaps(literal, in_reply=True)):
            if not is_quoted(gap):
                raise UnresolvedPlaceholderError(gap)
        parts[1::2] = map(filled, parts[1::2])
        return woven(parts)

    return SEPARATOR.join(map(fill, replies))


def _gaps(text: str, *, in_reply: bool) -> Iterator[str]:
    """Find `{booking_id}`, `[ID]`, `<id>` and their like, but no link, aside or HTML."""
    closed = set(_CLOSING_TAG.findall(text))
    for gap in _GAP.finditer(text):
        if gap["tag"] and gap["tag"].split()[0] in closed:
            continue
        label = gap["label"]
        is_aside = label and not (gap["lead"] or _ASKS_FOR_A_VALUE.search(label))
        if is_aside and not (in_reply and _CAPITALS.fullmatch(label)):
            continue
        yield gap[0].removeprefix(gap["lead"] or "")
