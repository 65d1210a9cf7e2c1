"""The constants, operators and functions that an expression may use."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from statistics import median
from typing import NamedTuple

from langchain_core.tools import ToolException
from mpmath import libmp

from ddr_middleware.tools._calculator import limits
from ddr_middleware.tools._calculator.interval import ONE, TWO, ZERO, Attempt, Interval, exactly
from ddr_middleware.tools._calculator.limits import MAX_BITS, MAX_DIGITS, MAX_LENGTH, UndefinedError

_MAX_EXPONENT = MAX_DIGITS * 231 // 100  # A little over ln(10 ** MAX_DIGITS).

# Called with the `Attempt`, then with the arguments.
Operation = Callable[..., Interval]


class Function(NamedTuple):
    operation: Operation
    fewest: int = 1
    most: int = 1

    @property
    def takes_a_list(self) -> bool:
        return self.most == MAX_LENGTH

    def accepts(self, arguments: int) -> bool:
        return self.fewest <= arguments <= self.most


def _power(at: Attempt, base: Interval, exponent: Interval) -> Interval:
    sign = at.sign(base)
    if sign == 0:
        if (exponent_sign := at.sign(exponent)) < 0:
            raise UndefinedError("Zero to a negative power is a division by zero")
        return ZERO if exponent_sign else ONE
    if sign < 0:
        if (whole := at.whole(exponent)) is None:
            raise UndefinedError(
                "A negative number to a fractional power is not a real number "
                "(for an odd root, write root(-8, 3))"
            )
        size = _power(at, -base, exactly(whole))
        return -size if whole % 2 else size
    if base.is_exact and exponent.is_exact and (exact := _exact_power(base.low, exponent.low)):
        return exactly(exact)
    return _exp(at, exponent * _ln(at, base))


def _exact_power(base: Fraction, exponent: Fraction) -> Fraction | None:
    """The power of a positive number, if it is a fraction of about the allowed length."""
    if base == 1:
        return base
    if abs(exponent) * (max(base.numerator, base.denominator).bit_length() - 1) > MAX_BITS:
        return None
    top = _exact_root(base.numerator, exponent.denominator)
    bottom = _exact_root(base.denominator, exponent.denominator)
    return Fraction(top, bottom) ** exponent.numerator if top and bottom else None


def _exact_root(number: int, degree: int) -> int | None:
    if 1 in (number, degree):
        return number
    if degree >= number.bit_length():
        return None
    close = libmp.mpf_nthroot(libmp.from_int(number), degree, number.bit_length() // degree + 20)
    root = int(libmp.to_int(close, libmp.round_nearest))
    return root if root**degree == number else None


def _sqrt(at: Attempt, x: Interval) -> Interval:
    if at.sign(x) < 0:
        raise UndefinedError("The square root of a negative number is not a real number")
    return _power(at, x, ONE / TWO)


def _root(at: Attempt, x: Interval, degree: Interval) -> Interval:
    if at.sign(x) >= 0:
        return _power(at, x, at.divide(ONE, degree))
    if (at.whole(degree) or 0) % 2 == 0:
        raise UndefinedError("Only an odd root of a negative number is a real number")
    return -_root(at, -x, degree)


def _exp(at: Attempt, x: Interval) -> Interval:
    if x.low > _MAX_EXPONENT or x.high < -_MAX_EXPONENT:
        raise ToolException(limits.TOO_LARGE if x.low > 0 else limits.TOO_SMALL)
    if x.width > 1:
        raise limits.ImpreciseError
    return ONE if x == ZERO else at.fit(at.apply(libmp.mpf_exp, x))


def _ln(at: Attempt, x: Interval) -> Interval:
    if at.sign(x) <= 0:
        raise UndefinedError("The logarithm of zero or a negative number is undefined")
    return at.apply(libmp.mpf_log, x)


def _log(at: Attempt, x: Interval, base: Interval) -> Interval:
    if at.sign(base) <= 0 or at.sign(base - ONE) == 0:
        raise UndefinedError("The base of a logarithm must be positive and not 1")
    result = _ln(at, x) / _ln(at, base)
    nearest = Fraction(round(result.low))
    if x.is_exact and base.is_exact and _exact_power(base.low, nearest) == x.low:
        return exactly(nearest)
    return result


def _pi(at: Attempt) -> Interval:
    return exactly(4) * at.apply(libmp.mpf_atan, ONE)


def _sin(at: Attempt, x: Interval) -> Interval:
    if x.width > 1:
        raise limits.ImpreciseError
    # The slope is never above 1, so the result is no less certain than the argument.
    return at.apply(libmp.mpf_sin, exactly(x.low)) + Interval(-x.width, x.width)


def _cos(at: Attempt, x: Interval) -> Interval:
    return ONE if x == ZERO else _sin(at, x + _pi(at) / TWO)


def _tan(at: Attempt, x: Interval) -> Interval:
    if at.sign(cosine := _cos(at, x)) == 0:
        raise UndefinedError("tan is undefined at odd multiples of pi/2 (90 degrees)")
    return _sin(at, x) / cosine


def _asin(at: Attempt, x: Interval) -> Interval:
    if at.sign(ONE - abs(x)) < 0:
        raise UndefinedError("asin and acos are defined only from -1 to 1")
    return _atan2(at, x, _sqrt(at, ONE - x * x))


def _atan2(at: Attempt, y: Interval, x: Interval) -> Interval:
    if (side := at.sign(x)) > 0:
        return at.apply(libmp.mpf_atan, y / x)
    if side == 0 and at.sign(y) == 0:
        raise UndefinedError("atan2(0, 0) is undefined")
    half_turn = -_pi(at) if at.sign(y) < 0 else _pi(at)
    return at.apply(libmp.mpf_atan, y / x) + half_turn if side else half_turn / TWO


def _tanh(at: Attempt, x: Interval) -> Interval:
    far = exactly(MAX_DIGITS)  # Beyond it, exp(2x) is over the limit though tanh(x) is not.
    if abs(x).low > far.low:
        size = Interval(_tanh(at, far).low, ONE.high)
        return size if x.low > 0 else -size
    return ONE - TWO / (_exp(at, TWO * x) + ONE)


def _acosh(at: Attempt, x: Interval) -> Interval:
    if at.sign(x - ONE) < 0:
        raise UndefinedError("acosh is defined only from 1 up")
    return _ln(at, x + _sqrt(at, x * x - ONE))


def _atanh(at: Attempt, x: Interval) -> Interval:
    if at.sign(ONE - abs(x)) <= 0:
        raise UndefinedError("atanh is defined only between -1 and 1")
    return _ln(at, (ONE + x) / (ONE - x)) / TWO


def _whole(at: Attempt, x: Interval, what: str) -> int:
    if (whole := at.whole(x)) is None:
        raise UndefinedError(f"{what} must be a whole number")
    return whole


def _count(at: Attempt, x: Interval) -> int:
    what = "An argument of factorial, comb or perm"
    if (whole := _whole(at, x, what)) < 0:
        raise UndefinedError(f"{what} cannot be negative")
    return whole


def _perm(at: Attempt, items: Interval, chosen: Interval) -> Interval:
    n, k = _count(at, items), _count(at, chosen)
    if k <= n and k * (n.bit_length() - 3) > MAX_BITS:  # The result is at least (n/e)^k.
        raise ToolException(limits.TOO_LARGE)
    return exactly(math.perm(n, k))


def _comb(at: Attempt, items: Interval, chosen: Interval) -> Interval:
    n, k = _count(at, items), _count(at, chosen)
    fewer = min(k, n - k)
    if fewer > 0 and fewer * ((n // fewer).bit_length() - 1) > MAX_BITS:  # At least (n/k)^k.
        raise ToolException(limits.TOO_LARGE)
    return exactly(math.comb(n, k))


def _combine(how: Callable[[int, int], int], at: Attempt, *xs: Interval) -> Interval:
    wholes = [_whole(at, x, f"An argument of {how.__name__}") for x in xs]
    return exactly(reduce(lambda a, b: int(at.fit(exactly(how(a, b))).low), wholes))


def _round(at: Attempt, x: Interval, places: Interval = ZERO) -> Interval:
    whole = _whole(at, places, "The number of places to round to")
    if abs(whole) > MAX_DIGITS:
        raise ToolException(f"Too many places to round to. Use at most {MAX_DIGITS:,}.")
    return exactly(at.round(x, whole))


def _floor_divide(at: Attempt, x: Interval, y: Interval) -> Interval:
    return exactly(at.floor(at.divide(x, y)))


def _remainder(at: Attempt, x: Interval, y: Interval) -> Interval:
    return x - y * _floor_divide(at, x, y)


def _sum(at: Attempt, *xs: Interval) -> Interval:
    return reduce(lambda total, x: at.fit(total + x), xs)


def _prod(at: Attempt, *xs: Interval) -> Interval:
    return reduce(lambda total, x: at.fit(total * x), xs)


def _median(_: Attempt, *xs: Interval) -> Interval:
    # A median never falls when a value rises, so the medians of the bounds are its bounds.
    return Interval(median(x.low for x in xs), median(x.high for x in xs))


def _max(_: Attempt, *xs: Interval) -> Interval:
    return Interval(max(x.low for x in xs), max(x.high for x in xs))


def _hypot(at: Attempt, *xs: Interval) -> Interval:
    return _sqrt(at, _sum(at, *(at.fit(abs(x) * abs(x)) for x in xs)))


CONSTANTS: dict[str, Operation] = {
    "pi": _pi,
    "tau": lambda at: TWO * _pi(at),
    "e": lambda at: _exp(at, ONE),
}

OPERATORS: dict[str, Operation] = {
    "+": lambda _, x, y: x + y,
    "-": lambda _, x, y: x - y,
    "*": lambda _, x, y: x * y,
    "/": Attempt.divide,
    "//": _floor_divide,
    "mod": _remainder,
    "^": _power,
}

FUNCTIONS = {
    "sqrt": Function(_sqrt),
    "cbrt": Function(lambda at, x: _root(at, x, exactly(3))),
    "root": Function(_root, 2, 2),
    "pow": Function(_power, 2, 2),
    "exp": Function(_exp),
    "ln": Function(_ln),
    "math.log": Function(
        lambda at, x, base=None: _ln(at, x) if base is None else _log(at, x, base), 1, 2
    ),
    "log": Function(_log, 2, 2),
    "log2": Function(lambda at, x: _log(at, x, TWO)),
    "log10": Function(lambda at, x: _log(at, x, exactly(10))),
    "sin": Function(_sin),
    "cos": Function(_cos),
    "tan": Function(_tan),
    "asin": Function(_asin),
    "acos": Function(lambda at, x: _pi(at) / TWO - _asin(at, x)),
    "atan": Function(lambda at, x: at.apply(libmp.mpf_atan, x)),
    "atan2": Function(_atan2, 2, 2),
    "sinh": Function(lambda at, x: (_exp(at, x) - _exp(at, -x)) / TWO),
    "cosh": Function(lambda at, x: (_exp(at, x) + _exp(at, -x)) / TWO),
    "tanh": Function(_tanh),
    "asinh": Function(lambda at, x: at.apply(libmp.mpf_asinh, x)),
    "acosh": Function(_acosh),
    "atanh": Function(_atanh),
    "degrees": Function(lambda at, x: x * exactly(180) / _pi(at)),
    "radians": Function(lambda at, x: x * _pi(at) / exactly(180)),
    "abs": Function(lambda _, x: abs(x)),
    "round": Function(_round, 1, 2),
    "floor": Function(lambda at, x: exactly(at.floor(x))),
    "ceil": Function(lambda at, x: exactly(-at.floor(-x))),
    "trunc": Function(lambda at, x: exactly(at.floor(abs(x)) * (1 if x.high > 0 else -1))),
    "mod": Function(_remainder, 2, 2),
    "factorial": Function(lambda at, x: _perm(at, x, x)),
    "comb": Function(_comb, 2, 2),
    "perm": Function(_perm, 2, 2),
    "gcd": Function(partial(_combine, math.gcd), 2, MAX_LENGTH),
    "lcm": Function(partial(_combine, math.lcm), 2, MAX_LENGTH),
    "hypot": Function(_hypot, 2, MAX_LENGTH),
    "min": Function(lambda at, *xs: -_max(at, *(-x for x in xs)), 1, MAX_LENGTH),
    "max": Function(_max, 1, MAX_LENGTH),
    "sum": Function(_sum, 1, MAX_LENGTH),
    "prod": Function(_prod, 1, MAX_LENGTH),
    "median": Function(_median, 1, MAX_LENGTH),
    "mean": Function(lambda at, *xs: _sum(at, *xs) / exactly(len(xs)), 1, MAX_LENGTH),
}
