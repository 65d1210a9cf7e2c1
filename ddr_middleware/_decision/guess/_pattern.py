"""Regular expressions that cost nothing until they are used."""

import re
from functools import cached_property


class Pattern:
    """A verbose, multi-line regular expression, compiled on first use."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self._source, re.VERBOSE | re.MULTILINE)


def any_of(word_list: str) -> str:
    """Turn a word list into one group of a verbose pattern.

    Entries are small regular expressions, one a line or with " | " between them. Their spaces
    are literal, and two spaces and a "#" start a comment.
    """
    lines = (line.partition("  #")[0].strip() for line in word_list.splitlines())
    entries = "|".join(line.replace(" | ", "|") for line in lines if line)
    return "(?:" + re.sub(r"(?<!\\) ", r"\\ ", entries) + ")"
