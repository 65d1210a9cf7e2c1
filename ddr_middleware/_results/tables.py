"""Recognises a printed table that is no answer: it has no row, or its printer left some out."""

import re
from itertools import groupby

from ddr_middleware._results.text import excerpt

_SEARCH_LIMIT = 20_000  # In characters. A printer that leaves rows out prints less.
_SAYS_EMPTY = re.compile(
    r"""^(?:Empty DataFrame\nColumns: |Series\(\[\], |shape: \(0,|\(0 rows\)$)"""
    r"""|\A\{\s*+["']columns["'][^{}]*["'](?:rows|data)["']: ?\[\]""",
    re.MULTILINE,
)
_NAME = r"[^\W\d]\w*+(?: \w++)*+"
_CSV_HEADER = re.compile(rf"(?:{_NAME})?(?:[,;\t]{_NAME})++\r?\n")
_RULE = re.compile(r"[-=+|:\s\u2500-\u257f]{3,}+")
_COLUMNS = re.compile(r"[|│]|\S {2,}+\S")
_SAYS_CUT = re.compile(
    r"""
      ^\[\d++\ rows\ x\ \d++\ columns\]$ | \bLength:\ \d++,\ dtype:   # pandas
    | \.\.\.\n(?:.*+\n){0,60}?(?:Name:\ .*,\ )?dtype:\ \S++$          # a Series' long cell
    | <td>\.\.\.</td>                                                # pandas' HTML
    | …\ ++[│┆]                                                      # Polars
    | ^[|\ ]*+(?:(?:\.{2,3}+|…)(?:[|\ ]++|$)){2,}+$                   # a row of dots
    | \A\[[^,"a-df-z]*?\s\.\.\.\s[^,"a-df-z]*\]\Z                     # NumPy
    """,
    re.MULTILINE | re.VERBOSE,
)
_CUT_ROW = re.compile(r"(?=\S.*  ).*\.\.\.(?: |$)")


def has_no_rows(text: str) -> bool:
    if len(text) > _SEARCH_LIMIT:
        return False
    if _SAYS_EMPTY.search(text) or _CSV_HEADER.fullmatch(text):
        return True
    if text.lstrip().startswith("<table"):
        return "<td" not in text
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    while lines and not _COLUMNS.search(lines[0]) and re.search("^#|:$", lines[0]):
        del lines[0]  # A caption.
    filled = [line for line in lines if not _RULE.fullmatch(line)]
    if len(filled) != 1 or not _COLUMNS.search(filled[0]):
        return False
    return lines[-1] != filled[0]


def is_cut(text: str) -> bool:
    text = excerpt(text, _SEARCH_LIMIT)
    if ".." not in text and "…" not in text:
        return False
    # pandas pads its lines to one width, and indents only the header.
    frames = (list(lines) for _, lines in groupby(text.splitlines(), len))
    return bool(_SAYS_CUT.search(text)) or any(
        header.startswith("  ") and any(map(_CUT_ROW.match, rows)) for header, *rows in frames
    )
