"""Finds the records and tables that stand in a text."""

import re
from collections.abc import Iterator

from ddr_middleware._results.fields import Missing, read

_SOURCE_CODE = re.compile(
    r"""^\ *+ (?: (?:async\ )?def\ \w++\( | class\ \w++\ ?[:({] | import\ [\w.]++\r?$
                | from\ [\w.]++\ import\ | \#include )""",
    re.VERBOSE | re.MULTILINE,
)
_OPENING = re.compile(
    r"""
      (?:\[\s*+){0,3}+ \{\s*+ ["'][^"'\n]{1,100}+["'] \s*+:  # A record, or a list of them.
    | \[\s*+ [\[(]\s*+ (?: ["'] | -?\d[\d.]*+, | [\w.]++\( )  # A list of rows.
    | \b[A-Z]\w*+ \( \w++=(?:'|\d++,\ \w++=)                 # An object, as Python prints it.
    | ^\( (?: \d++,\ ' | '[^'\n]*+',\ )                      # A row on a line of its own.
    """,
    re.VERBOSE | re.MULTILINE,
)
_BRACKET = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|([\[({])|([\])}])""")
_NAME = r"""\ *+ ["*`]*+ (?: [\w.#/()-]++ (?:\ [\w.#/()-]++){0,3}+ )?+ ["*`]*+ \ *+"""
_DELIMITED = re.compile(
    rf"""
    ^ {_NAME} (?P<gap>[,;\t|│]) (?P<space>(?<=,)\ )?+ {_NAME} (?: (?P=gap) {_NAME} )*+
    (?: \r?\n [-+= ─├┼┤]++ $ )?+ (?: \r?\n (?=.*?(?P=gap)(?(space)\ )) .++ )++
    """,
    re.VERBOSE | re.MULTILINE,
)
# Columns that spaces line up, as pandas prints them.
_ALIGNED = re.compile(
    r"^(?=\ |.*\w\ \ ) [\w .-]++ (?: \r?\n (?=.*?[^\s.]\ \ ++\S) .++ )++", re.VERBOSE | re.MULTILINE
)


def is_source_code(text: str) -> bool:
    return _SOURCE_CODE.search(text) is not None


def records_in(text: str) -> list[object]:
    """The data that a text is, or that it holds. What cannot be read is a record like no other."""
    if isinstance(data := read(text), dict | list | str):
        return [data]
    records, end, is_code = [], 0, is_source_code(text)
    while opening := _OPENING.search(text, end):
        start, end = opening.span()
        if not is_code or text[start - 1 : start] in "\n":  # Code has literals of its own.
            end = _end_of_brackets(text, start)
            data = read(text[start:end])
            records.append({f"unread {hash(text[start:end])}": None} if data is Missing else data)
    return records


def tables_in(text: str) -> Iterator[list[list[str]]]:
    """Each run of lines that could be a table, as rows of cells. The first row could name them."""
    for table in _DELIMITED.finditer(text):
        cell = re.compile(rf'[{table["gap"]}] *+("[^"]*+"|[^{table["gap"]}]*+)')
        rows = (cell.findall(table["gap"] + line) for line in table[0].split("\n"))
        yield [[value.strip('"*` \r') for value in row] for row in rows]
    for table in _ALIGNED.finditer(text):
        for gap in (" +", "  +"):  # One space may part two columns, or the words of a name.
            yield [re.split(gap, line.rstrip()) for line in table[0].split("\n")]


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += bool(found[1]) - bool(found[2])
        if found[2] and not depth:
            return found.end()
    return len(text)
