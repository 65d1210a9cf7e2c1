"""Running the steps with more and more digits, until every digit to be shown is certain."""

import math
import time
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from langchain_core.tools import ToolException

from ddr_middleware.tools._calculator.functions import FUNCTIONS
from ddr_middleware.tools._calculator.interval import Attempt, Interval, exactly
from ddr_middleware.tools._calculator.limits import PRECISIONS, ImpreciseError
from ddr_middleware.tools._calculator.parser import Step

_ROUNDED_DIGITS = 15
_MAX_EXACT_DIGITS = 30
# Powers of ten outside this range are written with an exponent.
_PLAIN_EXPONENTS = range(-9, 21)


class Result(NamedTuple):
    value: str
    exact: bool
    fraction: str | None


def evaluate(steps: list[Step]) -> Result:
    started = time.thread_time()
    for digits in PRECISIONS:
        with suppress(ImpreciseError):
            return _run(steps, Attempt(digits, started))
    raise ToolException(
        f"The result cannot be settled with {PRECISIONS[-1]} digits of precision. "
        "Simplify the terms that cancel, or use less extreme numbers."
    )


def _run(steps: list[Step], at: Attempt) -> Result:
    stack: list[Interval] = []
    for operation, arguments in steps:
        first = len(stack) - arguments
        stack[first:] = [at.fit(operation(at, *stack[first:]))]
    (x,) = stack

    if not x.is_exact:
        return Result(_rounded(at, x), exact=False, fraction=None)
    proven = not at.assumed_zero
    top, bottom = map(Decimal, x.low.as_integer_ratio())  # Python limits the length of str(int).
    fraction = (f"{top}" if bottom == 1 else f"{top}/{bottom}") if proven else None
    asked_for_places = steps[-1].operation is FUNCTIONS["round"].operation
    if text := _in_full(x.low, any_length=asked_for_places):
        return Result(text, exact=proven, fraction=fraction)
    return Result(_rounded(at, x), exact=False, fraction=fraction)


def _in_full(x: Fraction, *, any_length: bool = False) -> str | None:
    """Write a number without rounding, if it is whole or its decimals soon end."""
    if x == 0:
        return "0"
    places = x.denominator.bit_length()
    scaled = x * 10**places
    if scaled.denominator != 1:
        return None
    digits = str(Decimal(abs(scaled.numerator))).rstrip("0")
    exponent = _exponent(abs(x))
    if x.denominator == 1:
        mostly_zeros = exponent >= _MAX_EXACT_DIGITS and len(digits) <= _ROUNDED_DIGITS
        return _write(x < 0, digits, exponent, plain=not mostly_zeros)
    if len(digits) > _MAX_EXACT_DIGITS and not any_length:
        return None
    return _write(x < 0, digits, exponent, plain=exponent >= _PLAIN_EXPONENTS.start)


def _rounded(at: Attempt, x: Interval) -> str:
    if at.sign(x) == 0:
        return "0"
    # With half of the last place, since 0.9999… is rounded to a number with one more digit.
    exponent = _exponent(abs(x).high / (1 - Fraction(1, 2 * 10**_ROUNDED_DIGITS)))
    places = _ROUNDED_DIGITS - 1 - exponent
    if plain := exponent in _PLAIN_EXPONENTS:
        places = max(places, 2)  # Without decimals it would pass for an exact whole number.
    rounded = at.round(x, places)
    # Final zeros are kept as the sign of rounding, unless nothing was lost, as in sqrt(2)^2.
    try:
        if at.sign(x - exactly(rounded)) == 0 and (text := _in_full(rounded)):
            return text
    except ImpreciseError:
        if not at.is_last:
            raise
    digits = str(abs(rounded) * Fraction(10) ** places)
    return _write(rounded < 0, digits, _exponent(abs(rounded)), plain=plain)


def _exponent(size: Fraction) -> int:
    """The power of ten of a positive number's first digit."""
    estimate = round(math.log10(size.numerator) - math.log10(size.denominator))
    return estimate if size >= Fraction(10) ** estimate else estimate - 1


def _write(negative: bool, digits: str, exponent: int, *, plain: bool) -> str:
    number = Decimal((negative, tuple(map(int, digits)), exponent - len(digits) + 1))
    return format(number, "f" if plain else "e")
