"""Finds facts in an answer, however a model chose to typeset them."""

import json
import re
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

SEARCH_SECONDS = 3

_SEARCH = "import json, re, sys; print(int(bool(re.search(*json.load(sys.stdin)))))"
_TYPOGRAPHY = str.maketrans("‘’“”«»‐‑–—−", '\'\'""""-----', "*`")
_LATIN_ACCENTS = re.compile("[\u0300-\u036f]")
_PATTERN_PART = re.compile(r"\\?.", re.DOTALL)
_LATEX_SEPARATOR = re.compile(r"\{([,.])\}|\\[,; ]")
_SIGN = r"(?<![a-z\d-])-[$€£]?"
# Each number is read one way. The first that fits wins, so 1,500 and 1.500 are as in English.
_NUMBER = re.compile(
    rf"""(?<!\d)(?<!\d[.,])(?P<sign>{_SIGN})?(?<![a-z])(?:
        (?P<english>[1-9]\d{{0,2}}(?P<gap>[, '])\d{{3}}(?:(?P=gap)\d{{3}})*(?:\.\d+)?)
        | (?!\d+\.\d+(?![.,]?\d))(?P<continental>[1-9]\d{{0,2}}(?:[. ]\d{{3}})+(?:,\d+)?)
        | (?P<plain>\d+(?:[.,]\d+)?|(?<![\w.])\.\d+)
    )(?![.,]?\d)""",
    re.VERBOSE,
)
# A word, with all that belongs to it if it is a number; or one character of another script.
_WORD = re.compile(
    rf"(?:(?:{_SIGN}|(?<![\w.])\.)(?=\d))?[a-z\d]+(?:(?<=\d)(?:[.,]| (?=\d{{3}}\b))\d[a-z\d]*)*"
    r"|[^\W_]"
)
_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0{1,2}$")


def fold(text: str) -> str:
    """Drop what does not change the meaning: case, accents, spacing and emphasis."""
    text = _LATEX_SEPARATOR.sub(lambda match: match[1] or " ", text)
    return " ".join(_unaccented(text).casefold().translate(_TYPOGRAPHY).split())


def pattern(regex: str) -> re.Pattern[str]:
    """Compile a regular expression for folded text."""
    return re.compile(_PATTERN_PART.sub(_folded_literal, _unaccented(regex)), re.IGNORECASE)


def matches(text: str, regex: str) -> bool:
    """Nothing can stop `re` in a thread, so it gets a process, which may raise `TimeoutExpired`."""
    given = json.dumps([pattern(regex).pattern, fold(text), re.IGNORECASE]).encode()
    command = [sys.executable, "-I", "-S", "-Wignore", "-c", _SEARCH]
    return bool(int(subprocess.check_output(command, input=given, timeout=SEARCH_SECONDS)))


def _folded_literal(part: re.Match[str]) -> str:
    """Spell a character as `fold` does. Every character that is syntax is ASCII, and stays."""
    character = part[0][-1]
    if character.isascii():
        return part[0]
    return re.escape(character.casefold().translate(_TYPOGRAPHY))


def mentions(text: str, fact: str | float) -> bool:
    """Whether a text holds a phrase as whole words, or a number in any usual spelling."""
    text = fold(text)
    if isinstance(fact, str):
        phrase = fold(fact)
        start, end = (
            boundary if edge.isascii() and edge.isalnum() else ""
            for edge, boundary in ((phrase[:1], r"(?<![a-z\d])"), (phrase[-1:], r"(?![a-z\d])"))
        )
        if phrase[:1].isdecimal():  # It must not be the tail of a number, or the head.
            start += r"(?<!\d[.,])(?<!(?<![\w.])\.)(?<!(?<![a-z\d-])-)"
        if phrase[-1:].isdecimal():
            end += r"(?![.,](?!00?\b)\d)"
        return re.search(start + re.escape(phrase) + end, text) is not None
    expected = Decimal(str(fact))
    # A longer spelling counts if it rounds to the fact, at two decimals or more.
    tolerance = Decimal("0.5").scaleb(min(int(expected.as_tuple().exponent), -2))
    return any(abs(number - expected) <= tolerance for number in _numbers(text))


def reproduces(text: str, original: str) -> bool:
    """Whether all the words of `original` are in `text`, in order, whatever the layout."""
    expected = [part for word in _words(original) for part in word]
    at = 0
    for parts in _words(text):
        # "4,2" is two cells or one number, and never a 4 or a 2 alone.
        if expected[at : at + len(parts)] == parts:
            at += len(parts)
        elif expected[at : at + 1] == [_as_one(parts)]:
            at += 1
    return at == len(expected) if expected else original.strip() in text


def _words(text: str) -> Iterator[list[str]]:
    """Each word, cut at the commas and spaces between its digits."""
    for word in _WORD.findall(fold(text)):
        yield [_ZERO_DECIMALS.sub("", part) for part in re.split("[, ]", re.sub("[$€£]", "", word))]


def _as_one(parts: list[str]) -> str:
    """Join a number's parts as thousands, or else as the two sides of a decimal comma."""
    is_grouped = all(len(part.partition(".")[0]) == 3 for part in parts[1:])
    return ("" if is_grouped else ".").join(parts)


def _numbers(text: str) -> Iterator[Decimal]:
    for match in _NUMBER.finditer(text):
        if match["english"]:
            digits = re.sub("[, ']", "", match["english"])
        else:
            digits = (match["plain"] or re.sub("[. ]", "", match["continental"])).replace(",", ".")
        yield -Decimal(digits) if match["sign"] else Decimal(digits)


def _unaccented(text: str) -> str:
    return _LATIN_ACCENTS.sub("", unicodedata.normalize("NFKD", text))
