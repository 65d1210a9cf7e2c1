"""Regular expressions that cost nothing until they are used."""

import re
from functools import cached_property


class Pattern:
    """A verbose, multi-line regular expression. As text, it can be a part of another."""

    def __init__(self, source: str, edge: str = "") -> None:
        self._source, self._edge = source, edge

    def __str__(self) -> str:
        return self._source

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self._edge + self._source + self._edge, re.VERBOSE | re.MULTILINE)


def any_of(word_list: str) -> Pattern:
    """Turn a word list into one group. Used alone, it matches whole words.

    Entries are small regular expressions, one a line or with " | " between them. Their spaces
    are literal, and two spaces and a "#" start a comment.
    """
    lines = (line.partition("  #")[0].strip() for line in word_list.splitlines())
    entries = "|".join(line.replace(" | ", "|") for line in lines if line)
    return Pattern("(?:" + re.sub(r"(?<!\\) ", r"\\ ", entries) + ")", edge=r"\b")
