"""Turning tokens into steps for a stack, and refusing what people read in two ways."""

import re
import unicodedata
from collections.abc import Callable
from enum import Enum, auto
from fractions import Fraction
from typing import NamedTuple

from langchain_core.tools import ToolException

from ddr_middleware.tools._calculator import limits
from ddr_middleware.tools._calculator.commas import GROUPED, split_arguments, unclear_comma
from ddr_middleware.tools._calculator.functions import CONSTANTS, FUNCTIONS, OPERATORS, Operation
from ddr_middleware.tools._calculator.interval import exactly
from ddr_middleware.tools._calculator.tokens import BRACKETS, VULGAR_FRACTIONS, Token, tokenize

_ROOT_SIGNS = {"√": "sqrt", "∛": "cbrt"}
_WORDS = {"of", "mod", "x", "degrees"}  # Names that may follow a value without multiplying it.
_UNCLEAR_DEGREES = (
    "It is ambiguous which part of the angle is in degrees. Mark the whole angle once, as in "
    "sin((360/5 + 15) deg), or write it all in radians."
)


class Step(NamedTuple):
    """Replace the last `arguments` values with the result of the operation."""

    operation: Operation
    arguments: int


class _Form(Enum):
    """How a part was written, where that bears on what may stand next to it."""

    PLAIN = auto()
    ONE = auto()  # The number 1, to which a percentage can be added: 1 + 5%.
    PERCENT = auto()
    DEGREES = auto()
    OPEN = auto()  # A power or a root sign, whose reach is unclear in 2^3pi or √2pi.


class Parser:
    """Recursive descent, from the loosest operators to the tightest."""

    def __init__(self, expression: str) -> None:
        self._tokens = tokenize(expression)
        self._position = 0
        self._depth = 0
        self._in_angle = False
        self._steps: list[Step] = []

    def parse(self) -> list[Step]:
        self._sum()
        if self._peek().kind != "end":
            raise ToolException(self._unexpected())
        return self._steps

    def _sum(self) -> _Form:
        form = self._product()
        while operator := self._take("+", "-"):
            pair = {form, self._product()}
            if _Form.PERCENT in pair and not pair <= {_Form.PERCENT, _Form.ONE}:
                raise ToolException(
                    "Adding or subtracting a percentage is ambiguous. For 1000 + 5%, write "
                    "1000 * (1 + 5%) to raise it by 5%, or 1000 + 0.05."
                )
            if _Form.DEGREES in pair and len(pair) > 1:  # 90 - 30°
                raise ToolException(_UNCLEAR_DEGREES)
            form = form if pair in ({_Form.PERCENT}, {_Form.DEGREES}) else _Form.PLAIN
            self._operate(operator)
        return form

    def _product(self) -> _Form:
        start = self._position
        form = last = self._signed()
        divided = False
        while True:
            if operator := self._take("*", "/", "//", "mod", "%"):
                operator = "mod" if operator == "%" else operator
                divided = operator != "*"
            elif self._take("of"):
                if last is not _Form.PERCENT or divided:
                    raise ToolException("'of' is ambiguous here. Use * and brackets.")
                operator = "*"
            elif self._is_times_letter() and self._take("x"):
                operator, divided = "*", False
            elif self._peek().kind != "number" and _starts_value(self._peek()):
                if self._peek().starts_line:
                    raise ToolException("An operator is missing between two lines. Send just one.")
                if divided or last is _Form.OPEN:
                    raise ToolException(
                        "Multiplication without * is ambiguous after a division, power or root, "
                        "as in 6/2(1+2) or 2^3pi. Write the * and add brackets."
                    )
                operator = "*"
            else:
                return form
            last = self._signed()
            if _Form.DEGREES in (form, last):
                # 360°/5 is an angle. 360/5° divides by one, and 30° * pi/180 converts it twice.
                scaled = operator in ("*", "/") if form is _Form.DEGREES else operator == "*"
                has_pi = any(token.text == "pi" for token in self._tokens[start : self._position])
                if form is last or not scaled or has_pi:
                    raise ToolException(_UNCLEAR_DEGREES)
                form = _Form.DEGREES
            elif form is not _Form.PERCENT or operator != "/" or last is _Form.PERCENT:
                form = _Form.PLAIN  # 5%/12 is still a percentage, while 5% * 80 is an amount.
            self._operate(operator)

    def _signed(self) -> _Form:
        if operator := self._take("+", "-"):
            self._push(Fraction(0))
            form = self._nested(self._signed)
            self._operate(operator)
            return _Form.PLAIN if form is _Form.ONE and operator == "-" else form
        if sign := self._take(*_ROOT_SIGNS):
            if self._nested(self._signed) is _Form.DEGREES:
                raise ToolException(_UNCLEAR_DEGREES)
            self._call(_ROOT_SIGNS[sign])
            return _Form.OPEN
        form = self._suffixed()
        if self._take("^"):
            if _Form.DEGREES in (form, self._nested(self._signed)):
                raise ToolException(_UNCLEAR_DEGREES)
            self._operate("^")
            return _Form.OPEN
        return form

    def _suffixed(self) -> _Form:
        form = self._atom()
        if self._take("!"):
            if self._peek().text == "!":
                raise ToolException("'!!' is ambiguous. Write (n!)!, or the product in full.")
            self._call("factorial")
            form = _Form.PLAIN
        if (token := self._peek()).kind == "superscript":
            self._position += 1
            self._push(Fraction(unicodedata.normalize("NFKC", token.text).replace("−", "-")))
            self._operate("^")
            form = _Form.PLAIN
        if self._take("°", "degrees"):
            if not self._in_angle:
                raise ToolException("Degrees work only inside sin, cos and tan. Use radians(x).")
            self._call("radians")
            return _Form.DEGREES
        if self._is_percent() and self._take("%"):
            self._push(Fraction(100))
            self._operate("/")
            return _Form.PERCENT
        return form

    def _atom(self) -> _Form:
        token = self._peek()
        if token.kind == "number":
            self._position += 1
            self._push(value := _number(token.text))
            return _Form.ONE if value == 1 else _Form.PLAIN
        if bracket := self._take(*BRACKETS):
            form = self._nested(self._sum)
            self._close(bracket)
            return _Form.PLAIN if form is _Form.OPEN else form
        if name := self._take(*CONSTANTS):
            self._steps.append(Step(CONSTANTS[name], 0))
        elif name := self._take(*FUNCTIONS):
            self._call(name, self._arguments(name))
        else:
            raise ToolException(self._unexpected())
        return _Form.PLAIN

    def _arguments(self, name: str) -> int:
        function = FUNCTIONS[name]
        if not self._take("("):
            raise ToolException(f"{name} needs brackets. Write {name}(...).")
        listed = function.takes_a_list and self._take("[")
        self._tokens[self._position :] = split_arguments(name, self._tokens[self._position :])
        outer, self._in_angle = self._in_angle, name in ("sin", "cos", "tan")
        count = 0
        while count == 0 or self._take(","):
            self._nested(self._sum)
            count += 1
        self._in_angle = outer
        if listed:
            self._close("[")
        self._close("(")

        if name == "log" and count == 1:
            raise ToolException("The base of log(x) is ambiguous. Use ln, log10 or log(x, base).")
        if not function.accepts(count):
            counts = " or ".join(map(str, sorted({function.fewest, function.most})))
            wanted = f"at least {function.fewest}" if function.takes_a_list else counts
            raise ToolException(f"Wrong number of arguments: give {name} {wanted}, not {count}.")
        return count

    def _is_percent(self) -> bool:
        """Tell the % of 5% - 2% from the remainder in 10 % 3 and 10 % -3."""
        sign, after = self._peek(), self._peek(1)
        if sign.text != "%":
            return False
        if after.text in ("+", "-"):
            if self._peek(2).spaced or self._peek(3).text == "%":
                return True
            unclear = not sign.spaced or after.text == "+"  # No one writes 10 % +3 for 10 % 3.
        elif _starts_value(after):
            on_number = self._peek(-1).kind == "number" and not sign.spaced
            unclear = on_number and (after.spaced or after.kind != "number")  # 5% 80, 5%(80)
        else:
            return True
        if unclear:
            raise ToolException("This % is ambiguous. Write 'a mod b', or a/100 for a percentage.")
        return False

    def _is_times_letter(self) -> bool:
        """Tell 3 x 4 from an unknown, as in 2x + 1."""
        after = self._peek(1)
        return self._peek().text == "x" and (
            after.kind == "number" or (after.spaced and _starts_value(after))
        )

    def _nested(self, rule: Callable[[], _Form]) -> _Form:
        self._depth += 1
        if self._depth > (most := limits.MAX_NESTING):
            raise ToolException(f"The expression is nested too deeply: the limit is {most} levels.")
        form = rule()
        self._depth -= 1
        return form

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._position + ahead, len(self._tokens) - 1)]

    def _take(self, *texts: str) -> str | None:
        if (text := self._peek().text) not in texts:
            return None
        self._position += 1
        return text

    def _close(self, bracket: str) -> None:
        if self._peek().kind == "end":
            raise ToolException(f"A bracket is left open. Add the missing {BRACKETS[bracket]!r}.")
        if not self._take(BRACKETS[bracket]):
            raise ToolException(self._unexpected())

    def _push(self, value: Fraction) -> None:
        self._steps.append(Step(lambda _: exactly(value), 0))

    def _operate(self, operator: str) -> None:
        self._steps.append(Step(OPERATORS[operator], 2))

    def _call(self, name: str, arguments: int = 1) -> None:
        self._steps.append(Step(FUNCTIONS[name].operation, arguments))

    def _unexpected(self) -> str:
        token = self._peek()
        shown = repr(token.text[:40])
        if token.kind == "end":
            return "The expression ends too early. Add the missing value."
        if token.text == ",":
            return "A comma can only separate thousands or a function's arguments."
        if token.kind == "number":
            return f"An operator is missing before {shown}. Add it, or leave out the separator."
        if token.kind != "name":
            return f"Unexpected {shown}. Use only numbers, + - * / ^ % !, brackets and functions."
        if token.text != "x" and self._peek(1).text == "(":
            return f"Unknown function {shown}. Use: {', '.join(FUNCTIONS)}."
        return f"Unknown name {shown}. Use numbers in place of variables, and leave out units."


def _starts_value(token: Token) -> bool:
    if token.kind == "name":
        return token.text not in _WORDS
    return token.kind == "number" or token.text in BRACKETS or token.text in _ROOT_SIGNS


def _number(text: str) -> Fraction:
    if "," in text and not GROUPED.fullmatch(text):
        raise unclear_comma(text)
    if text[:2] in ("0x", "0b", "0o"):
        return Fraction(int(text, 0))
    if text[-1] in VULGAR_FRACTIONS:
        return int(text[:-1] or 0) + Fraction(unicodedata.numeric(text[-1])).limit_denominator(10)
    if re.match(r"0\d", text):
        raise ToolException(f"{text[:40]!r} starts with a zero, like part of a date. Leave it out.")
    digits, _, exponent = re.sub(r"[,_'’\s]", "", text).partition("e")
    # Past this the number is out of range whatever its digits, and the power would take long.
    most = limits.MAX_DIGITS + limits.MAX_LENGTH
    return Fraction(digits) * Fraction(10) ** max(-most, min(int(exponent or 0), most))
