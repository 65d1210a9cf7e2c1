"""Numbers with a known error, and the decisions that can be made about them."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from langchain_core.tools import ToolException
from mpmath import libmp

from ddr_middleware.tools._calculator import limits
from ddr_middleware.tools._calculator.limits import ImpreciseError, UndefinedError

_LARGEST = 10**limits.MAX_DIGITS
_SMALLEST = Fraction(1, _LARGEST)
_GUARD_BITS = 50  # mpmath's own rounding errors stay far inside these.
_mpmath_lock = threading.Lock()  # Its caches of constants are not safe under threads.


@dataclass(frozen=True)
class Interval:
    """Bounds on a real number. They are equal when it is known exactly."""

    low: Fraction
    high: Fraction

    @property
    def is_exact(self) -> bool:
        return self.low == self.high

    @property
    def width(self) -> Fraction:
        return self.high - self.low

    def __contains__(self, number: Fraction | int) -> bool:
        return self.low <= number <= self.high

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        low, high = sorted((abs(self.low), abs(self.high)))
        return Interval(Fraction(0) if 0 in self else low, high)

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        products = [a * b for a in {self.low, self.high} for b in {other.low, other.high}]
        return Interval(min(products), max(products))

    def __truediv__(self, other: "Interval") -> "Interval":
        if 0 in other:
            raise ImpreciseError
        return self * Interval(1 / other.high, 1 / other.low)


def exactly(number: Fraction | int) -> Interval:
    return Interval(Fraction(number), Fraction(number))


ZERO, ONE, TWO = exactly(0), exactly(1), exactly(2)


class Attempt:
    """One run through an expression at one precision.

    A decision that the bounds leave open raises `ImpreciseError`, and the run starts again with
    more digits.
    """

    def __init__(self, digits: int, started: float) -> None:
        self._bits = math.ceil(digits * math.log2(10))
        self.is_last = digits == limits.PRECISIONS[-1]
        self.assumed_zero = False
        self._started = started
        self._extreme_bits = 0

    def fit(self, x: Interval) -> Interval:
        """Hold an intermediate result to the limits, and drop the digits that mean nothing."""
        if time.thread_time() - self._started > limits.MAX_CPU_SECONDS:
            raise ToolException("The expression takes too long. Split it into smaller ones.")
        size = abs(x)
        if size.high >= _LARGEST:
            raise ToolException(limits.TOO_LARGE) if size.low >= _LARGEST else ImpreciseError
        if 0 < size.high < _SMALLEST:
            if size.low:
                raise ToolException(limits.TOO_SMALL)
            return Interval(-_SMALLEST, _SMALLEST)

        if x.is_exact and (longest := max(abs(x.low.numerator), x.low.denominator)) <= _LARGEST:
            self._extreme_bits = max(self._extreme_bits, longest.bit_length())
            return x
        if size.low:
            self._extreme_bits = max(self._extreme_bits, abs(_binary_exponent(size.low)))
        unit = Fraction(2) ** (_binary_exponent(size.high) - self._bits)
        return Interval(math.floor(x.low / unit) * unit, math.ceil(x.high / unit) * unit)

    def apply(self, function: Callable[..., Any], x: Interval) -> Interval:
        """Bounds on one of mpmath's functions, which must only rise or only fall across `x`."""
        # An exact argument keeps its digits, or ln(1 + 1e-900) would be ln(1).
        bits = self._bits + _GUARD_BITS
        kept = bits + max(abs(x.low.numerator), x.low.denominator).bit_length()
        with _mpmath_lock:
            ends = {
                libmp.from_rational(*x.low.as_integer_ratio(), kept, libmp.round_floor),
                libmp.from_rational(*x.high.as_integer_ratio(), kept, libmp.round_ceiling),
            }
            values = [Fraction(*map(int, libmp.to_rational(function(end, bits)))) for end in ends]
        error = Fraction(1, 2**self._bits)
        return Interval(min(values), max(values)) * Interval(1 - error, 1 + error)

    def sign(self, x: Interval) -> int:
        if 0 not in x:
            return 1 if x.low > 0 else -1
        if x.is_exact:
            return 0
        # No precision proves that sin(pi) is 0, so a value is taken as 0 when hundreds of its
        # digits are. Extreme numbers can leave a true difference that small, as in
        # cos(1e-900) - 1, so the more extreme the numbers so far, the more digits it takes.
        if self.is_last and -_binary_exponent(x.width) > 300 + 8 * self._extreme_bits:
            self.assumed_zero = True
            return 0
        raise ImpreciseError

    def divide(self, x: Interval, y: Interval) -> Interval:
        if self.sign(y) == 0:
            raise UndefinedError("Division by zero is undefined")
        return x / y

    def floor(self, x: Interval) -> int:
        if x.width >= 1:
            raise ImpreciseError
        whole = math.floor(x.high)
        return whole if x.low >= whole or self.sign(x - exactly(whole)) == 0 else whole - 1

    def round(self, x: Interval, places: int) -> Fraction:
        """Round as people do by hand: a tie goes away from zero."""
        scale = Fraction(10) ** places
        size = self.floor(abs(x) * exactly(scale) + ONE / TWO) / scale
        return size if x.high > 0 else -size

    def whole(self, x: Interval) -> int | None:
        """The integer that `x` is, if it is one."""
        nearest = round(x.low)
        return nearest if self.sign(x - exactly(nearest)) == 0 else None


def _binary_exponent(number: Fraction) -> int:
    return number.numerator.bit_length() - number.denominator.bit_length()
