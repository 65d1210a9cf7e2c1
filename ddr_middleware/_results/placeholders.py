"""Finds the gaps that a model leaves for values that it has not seen, and fills in a reply's."""

import re
from collections.abc import Callable, Iterable, Sequence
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
_VALUE_NAME = r"""(?:[A-Za-z]{1,20}+[ _]){0,3}
    (?i: id | ref | reference | number | code | name | date | time | amount | total | address )"""
_GAP_IN_REPLY = re.compile(
    rf"""
      \{{ \s?\w\w++\s? \}} | (?<!\w) <{_VALUE_NAME}>
    | (?<![\w\]]) \[ (?: {_VALUE_NAME} | [A-Z][A-Z_ ]++ ) \] (?![(\[:])
    """,
    re.VERBOSE,
)
# An argument may hold source code or a tag such as "[URGENT]", so fewer forms count.
_GAP_IN_ARGUMENT = re.compile(
    rf"""
      (?<!\{{) \{{\{{++ \s*+ [\w$.] [^{{}}:,;]{{0,200}}+ \}}\}}
    | (?<!\w) [{{$] [0-9]++ \.[a-z]\w++ \}}?
    | (?<![\w\]]) \[ (?=[A-Z]) {_VALUE_NAME} \] (?![(\[:])
    """,
    re.VERBOSE,
)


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
    """What may be a gap in an argument, such as `{{name}}`, `$1.id` or `[ID]`."""
    return _GAP_IN_ARGUMENT.findall(text)


def render(
    replies: Sequence[str],
    resolve: Callable[[Placeholder], str | None],
    is_quoted: Callable[[str], bool] = lambda text: False,
) -> str:
    """Fill in the placeholders in one pass, so that tool output is never read as a template.

    Args:
        replies: The templates.
        resolve: Finds a placeholder's text, or `None` if it has nothing to show.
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
        for gap in dict.fromkeys(_GAP_IN_REPLY.findall(literal)):
            if not is_quoted(gap):
                raise UnresolvedPlaceholderError(gap)
        parts[1::2] = map(filled, parts[1::2])
        return woven(parts)

    return SEPARATOR.join(map(fill, replies))
