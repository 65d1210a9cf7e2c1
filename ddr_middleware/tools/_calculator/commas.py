"""Telling the commas in 3,000 from those in min(1,2), and refusing where both fit."""

import re

from langchain_core.tools import ToolException

from ddr_middleware.tools._calculator.functions import FUNCTIONS
from ddr_middleware.tools._calculator.tokens import BRACKETS, Token

# 1,234,567.5, or 12,34,567.5 as in India.
GROUPED = re.compile(r"[1-9](\d{0,2}(,\d{3})+|\d?(,\d{2})+,\d{3})(\.\d*)?(e[+-]?\d+)?")
_AMOUNTS = re.compile(r"([1-9]\d?,\d{3}(\.\d+)?(,|$)){2,}")  # 1,200,2,300


def unclear_comma(number: str) -> ToolException:
    return ToolException(
        f"The comma in {number[:40]!r} is ambiguous. Write decimals with a point, leave out "
        "thousands separators, and put a space after a comma between arguments."
    )


def split_arguments(name: str, tokens: list[Token]) -> list[Token]:
    """The tokens after a function's bracket, with "1,2" split up where it is two arguments."""
    own, depth = {}, 0  # What stands directly inside the brackets, by position.
    for position, token in enumerate(tokens):
        if depth == 0:
            own[position] = token
        depth += (token.text in BRACKETS) - (token.text in BRACKETS.values())
        if depth < 0:
            del own[position]
            break
    runs = {at: t.text for at, t in own.items() if t.kind == "number" and "," in t.text}
    if runs and _is_list(name, list(own.values()), list(runs.values())):
        for position, run in reversed(runs.items()):
            parts = [Token("symbol" if p == "," else "number", p) for p in re.split("(,)", run)]
            tokens[position : position + 1] = parts
    return tokens


def _is_list(name: str, tokens: list[Token], runs: list[str]) -> bool:
    function, text = FUNCTIONS[name], "".join(token.text for token in tokens)
    if not function.accepts(text.count(",") + 1) or any(re.search(r",0\d", run) for run in runs):
        return False
    fits_thousands = all(map(GROUPED.fullmatch, runs))
    if function.takes_a_list:
        # Spaces elsewhere suggest that a bare comma is part of a number: sum(1,5 + 2,5).
        # So do short and long parts in turn: min(12,500,9,800).
        unclear = any(t.spaced for t in tokens[1:]) or bool(_AMOUNTS.fullmatch(",".join(runs)))
    elif name in ("log", "math.log"):
        # A base above the number is rare, so log(2,5) and log(2,500) are likelier one number.
        pair = re.fullmatch(r"(\d+),(\d+)", text)
        unclear = fits_thousands or (pair is not None and int(pair[1]) < int(pair[2]))
    else:
        # Both counts of arguments fit round(2,5), but nobody rounds a whole number to 5 places.
        unclear = name == "round" and (fits_thousands or bool(re.fullmatch(r"[\d,+*-]+", text)))
    if unclear:
        raise unclear_comma(runs[0])
    return True
