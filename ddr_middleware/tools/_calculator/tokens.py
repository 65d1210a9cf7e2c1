"""Splitting an expression into tokens, with each typed symbol in its one plain form."""

import re
import unicodedata
from typing import NamedTuple

from langchain_core.tools import ToolException

from ddr_middleware.tools._calculator.limits import MAX_LENGTH

BRACKETS = {"(": ")", "[": "]", "{": "}"}
VULGAR_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"

_SPELLINGS = {
    "+": "plus",
    "*": r"× ✕ ✖ · ⋅ ∙ ∗ times \times \cdot",
    "/": r"÷ ∕ \div",
    "-": "– ‐ ‑ minus",
    "mod": "modulo",
    "^": "**",
    "°": "º deg degree",
    "pi": "π",
    "tau": "τ",
    "ceil": "ceiling",
    "comb": "ncr binomial",
    "mean": "avg average",
    "perm": "npr",
    "pow": "power",
    "prod": "product",
    "trunc": "int",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")},
}
_PLAIN = {other: plain for plain, others in _SPELLINGS.items() for other in others.split()}
_PHRASES = {"divided by": "/", "multiplied by": "*", "percent of": "% of", "−": "-"}

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = rf"""(?:
    0x[0-9a-f]+ | 0b[01]+ | 0o[0-7]+ | (?:[0-9]+\ ?)?[{VULGAR_FRACTIONS}]
  | (?: (?:[1-9][0-9]{{0,2}}(?:['’\u00a0\u2009\u202f][0-9]{{3}})+(?![0-9]) | {_DIGITS})
        (?:\.(?:{_DIGITS}|(?![a-z_])|(?=e[+-]?[0-9])))?
      | \.{_DIGITS}
    ) (?:e[+-]?[0-9]+)?
)"""
_TOKEN = re.compile(
    rf"""
    (?P<number> {_NUMBER} (?:,{_NUMBER})* )
  | (?P<superscript> [⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+ )
  | (?P<module> (?:math|np|numpy|statistics)\.)? (?P<name> [πτ] | x(?=[0-9]) | [a-z_][a-z0-9_]* )
  | (?P<symbol> \*\* | // | \\(?:times|cdot|div) | \S )
    """,
    re.VERBOSE,
)
_CURRENCY = re.compile(r"[$€£¥₹]")
_DATE = re.compile(
    r"""(?<![\w.,])(?:
        (?:19|20)\d\d ([-/]) [01]?\d \1 [0-3]?\d
      | [0-3]?\d ([-/]) [0-3]?\d \2 (?:19|20)\d\d
    )(?![\w.])""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # A group of `_TOKEN`, or "end".
    text: str
    spaced: bool = False  # Whether a space comes before it.
    starts_line: bool = False


def tokenize(expression: str) -> list[Token]:
    """The tokens, the last of which is of the kind "end". Numbers with bare commas are one."""
    if len(expression) > MAX_LENGTH:
        raise ToolException(f"The expression is too long: the limit is {MAX_LENGTH:,} characters.")
    text = _tidy(expression)
    if not text:
        raise ToolException("The expression is empty. Give one such as 2 + 2.")
    if date := _DATE.search(text):
        raise ToolException(
            f"{date[0]!r} looks like a date, and dates cannot be calculated with. "
            "If it is arithmetic, put spaces around the operators."
        )
    tokens, end = [], 0
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        gap, end = text[end : match.start()], match.end()
        plain = _PLAIN.get(match[kind], match[kind])
        if plain == "log" and match["module"]:  # In Python, its default base is not in doubt.
            plain = "math.log"
        kind = "symbol" if plain in ("+", "-", "*") else kind
        tokens.append(Token(kind, plain, spaced=bool(gap), starts_line="\n" in gap))
    return [*tokens, Token("end", "")]


def _tidy(expression: str) -> str:
    # Full-width forms only: NFKC throughout would turn 2³ into 23.
    text = re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), expression)
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)  # The digits of any script.
    text = re.sub("[\u200b\ufeff]", " ", text).lower().strip()
    text = re.sub(r"""(?s)^(```|["'`])(.*)\1$""", r"\2", text)
    for phrase, symbol in _PHRASES.items():
        text = text.replace(phrase, symbol)
    if len(set(_CURRENCY.findall(text))) > 1:
        raise ToolException("The expression mixes currencies. Convert them to one first.")
    # A space, so that the digits on either side of the sign do not join.
    return _CURRENCY.sub(" ", text).rstrip("=? \t\r\n").strip()
