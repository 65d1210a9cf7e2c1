"""Recognises a printed table that is no answer: it has no row, or pandas left some out."""

import re
from itertools import groupby

from ddr_middleware._results.text import excerpt

_SEARCH_LIMIT = 20_000  # In characters. A printer that leaves rows out prints less.
_NO_ROWS = re.compile(
    r"""
      Empty\ DataFrame\nColumns: | Series\(\[\],
    | \{\s*+["']columns["'] [^{}]* ["'](?:rows|data)["']:\ ?\[\]
    | (?: (?:\#.*+|.*:) \n++ )? \|.*+ \n [-|: ]++ \Z  # Markdown, perhaps with a caption
    """,
    re.VERBOSE,
)
_SAYS_CUT = re.compile(r"^\[\d++ rows x \d++ columns\]$|\bLength: \d++, dtype:", re.MULTILINE)
_CUT_ROW = re.compile(r"(?=\S.*  ).*\.\.\.(?: |$)")


def has_no_rows(text: str) -> bool:
    return len(text) <= _SEARCH_LIMIT and _NO_ROWS.match(text.strip()) is not None


def is_cut(text: str) -> bool:
    text = excerpt(text, _SEARCH_LIMIT)
    if ".." not in text:
        return False
    # pandas pads its lines to one width, and indents only the header.
    frames = (list(lines) for _, lines in groupby(text.splitlines(), len))
    return bool(_SAYS_CUT.search(text)) or any(
        header.startswith("  ") and any(map(_CUT_ROW.match, rows)) for header, *rows in frames
    )
