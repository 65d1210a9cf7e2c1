import asyncio
import decimal
import math
from decimal import Decimal

import pytest

from ddr_middleware.tools import calculator
from ddr_middleware.tools._calculator import limits


def tool_call(**args):
    return {"type": "tool_call", "name": "calculator", "id": "1", "args": args}


def calculate(expression):
    return calculator.invoke(tool_call(expression=expression))


VALUES = {
    "basics": {
        "(25 * 4) + 17.5": "117.5",
        "150 * 0.25": "37.5",
        "120 * 0.25": "30",
        "7 // 2": "3",
        "-0.0": "0",
    },
    "exact arithmetic": {
        "0.1 + 0.2": "0.3",
        "1/3 * 3": "1",
        "1e400 + 1 - 1e400": "1",
        "1000 * 1.05^10": "1628.89462677744140625",
        "(8/27)^(2/3) * 9": "4",
        "log10(1e400)": "400",
        "sqrt(1e400 + 2e200 + 1) - 1e200": "1",
    },
    "precedence": {
        "2*3^2": "18",
        "-2^2": "-4",
        "(-2)^2": "4",
        "2^3^2": "512",
        "2^-1": "0.5",
        "2^3!": "64",
        "-3!": "-6",
        "8/4/2": "1",
        "1 - -1": "2",
        "0^0": "1",
    },
    "size of the result": {
        "2 ** 100": "1267650600228229401496703205376",
        "(-1)^(10^100 + 1)": "-1",
        "1^(9^9)": "1",
        "0e999999999": "0",
        "comb(10^9, 2)": "499999999500000000",
        "(1 + 1e-50)^1e50": "2.71828182845905",
        "1000 * (1 + 5%/365)^(365*30)": "4481.22868852452",
    },
    "commas": {
        "3,000*4": "12000",
        "1,234,567.5 + 1": "1234568.5",
        "12,34,567": "1234567",
        "sqrt(10,000)": "100",
        "min(1,2)": "1",
        "max(100,200,300)": "300",
        "gcd(120,180)": "60",
        "pow(1,100)": "1",
        "max(1,000, 2,000)": "2000",
        "max((1,200), 5)": "1200",
        "round(1,234.567, 2)": "1234.57",
        "round(10/3,2)": "3.33",
        "round(2.567,2)": "2.57",
        "sum([100,200]) + 1,000": "1300",
        "median(85,100,92,78)": "88.5",
        "max(5,100)": "100",
        "log(100,10) + log(2, 4)": "2.5",
    },
    "percent and remainder": {
        "5% of 1000": "50",
        "15 percent of 80": "12",
        "1000*5%": "50",
        "1000 * (1 + 5%)": "1050",
        "1000 + 5% of 1000": "1050",
        "1000 + 5% * 1000": "1050",
        "5%-3%": "0.02",
        "10 % 3": "1",
        "10%3": "1",
        "10 mod 3": "1",
        "(4+6)%(1+2)": "1",
        "10 % -3": "-2",
        "-7 % 3": "2",
        "5.5 % 2": "1.5",
    },
    "as typed": {
        "6 × 7 − 2": "40",
        "SQRT(16)": "4",
        "8 ÷ 2 =": "4",
        "3 x 4": "12",
        "2 plus 3 times 4 minus 10 divided by 5": "12",
        r"3 \times 10^{2} \div 4": "75",
        "10 minus (2 plus 3)": "5",
        "`2 + 2`": "4",
        '"2 + 2"': "4",
        "1920x1080": "2073600",
        "2³ + 10⁻²": "8.01",
        "√16 + ∛27": "7",
        "2½ + ¼": "2.75",
        "6 ÷ ½ + ⅓ * 3 + ⅒": "13.1",
        "（１＋２）＊３": "9",
        "٣ + ٤": "7",
        "1\u202f000 + 1'000 + 1_000": "3000",
        "$1,200 * 12": "14400",
        "[1 + 2] * {3}": "9",
        "math.floor(np.pi)": "3",
        "0xFF + 0b11": "258",
        ".5 + 5. + 1.E2": "105.5",
    },
    "implied products": {
        "2(3 + 4)": "14",
        "(1 + 2)(3 + 4)": "21",
        "2π": "6.28318530717959",
        "3√4": "6",
        "2pi^2 / pi^2": "2",
    },
    "functions": {
        "gcd(12, 18)": "6",
        "lcm(4, 6, 10)": "60",
        "nCr(5, 2) + perm(5, 2) + comb(2, 5)": "30",
        "mean(1, 2, 6) + abs(-1)": "4",
        "median(9,1,4)": "4",
        "statistics.median([7, 1, 10, 2])": "4.5",
        "median(4, pi, e)": "3.14159265358979",
        "median(sqrt(2)^2, 2, 5)": "2",
        "math.prod([2, -3, 0.1]) + product(4, 5)": "19.4",
        "int(7/2) + int(-7.9)": "-4",
        "int(0.29 * 100)": "29",
        "hypot(3, 4)": "5",
        "log(8, 2) + log2(0.25)": "1",
        "math.log(e^2) + np.log(e) + Math.log(8,2)": "6",
        "cbrt(-8) + root(-32, 5)": "-4",
        "floor(-1.5) + ceil(-1.5) + trunc(-1.5)": "-4",
        "degrees(atan2(0, -1))": "180",
        "degrees(atan2(-1, 0))": "-90",
    },
    "degrees": {
        "cos(360°/6)": "0.5",
        "sin(1/2 * 60°)": "0.5",
        "sin(90° - 2*30°)": "0.5",
        "sin(-(20° + 10°))": "-0.5",
        "tan((360/12 + 15) deg)": "1",
        "pi * sin(30°)^2 / pi": "0.25",
    },
    "not a date or a second expression": {
        "2024 - 12 - 25": "1987",
        "2000-50-25": "1925",
        "120/12/2000": "0.005",
        "(1 + 2) *\n(3 + 4)\n- 1": "20",
    },
    "ties go away from zero": {
        "round(2.5)": "3",
        "round(-0.5)": "-1",
        "round(2.675, 2)": "2.68",
        "round(1250, -2)": "1300",
        "round(sqrt(2)^2 / 4)": "1",
    },
    "identities": {
        "sin(pi)": "0",
        "cos(90°)": "0",
        "sin(30 deg)": "0.5",
        "tan(45 degrees)": "1",
        "sqrt(2)^2": "2",
        "floor(sqrt(2)^2)": "2",
        "ceil(ln(e^3))": "3",
        "sqrt(2 - sqrt(2)^2)": "0",
        "factorial(sqrt(3)^2)": "6",
        "asin(sin(pi/2)) / pi": "0.5",
    },
    "cancellation": {
        "exp(1e-400) - 1": "1.00000000000000e-400",
        "pi - 3.141592653589793": "2.38462643383280e-16",
        "sqrt(1e60 + 1) - 1e30": "5.00000000000000e-31",
        "262537412640768744 - e^(pi*sqrt(163))": "7.49927402801814e-13",
        "sin(1e22)": "-0.852200849767189",
        "sin(1e1000)": "0.653359798210370",
        "ln(1 + 1e-900)": "1.00000000000000e-900",
        "floor(tanh(500))": "0",
    },
    "display": {
        "2/3": "0.666666666666667",
        "sqrt(2)": "1.41421356237310",
        "tanh(20)": "1.00000000000000",
        "1 - 2e-15/3": "0.999999999999999",
        "10^20 + 1/3": "100000000000000000000.33",
        "-1e30/3": "-3.33333333333333e+29",
        "6.022e23": "602200000000000000000000",
        "1e400": "1e+400",
        "1e-7": "0.0000001",
        "1.5e-400": "1.5e-400",
        "tanh(-1e6)": "-1.00000000000000",
        "round(pi, 40)": "3.1415926535897932384626433832795028841972",
    },
}

ERRORS = {
    "too large": [
        "9**9**9",
        "factorial(10**9)",
        "((9!)!)!",
        "1e999999999",
        "10^10000",
        "(10^9999)^(10^9999)",
        "0.5^-1e9",
        "pi^1e9",
        "exp(exp(exp(9)))",
        "comb(10^9, 10^8)",
        "perm(1e9999, 9999)",
        "lcm(1e9999, 1e9999 + 1)",
        "1e9999 * 1e9999 / 1e9999",
        "prod(1e9999, 1e9999, 1e-9999)",
        "root(2, 1e-9)",
    ],
    "too close to zero": ["1e-999999999", "0.5^1e9", "exp(-1e9)"],
    "Too many places": ["round(1, 10^9)"],
    "too long": ["1+" * 2000 + "1"],
    "nested too deeply": ["(" * 51 + "1" + ")" * 51, "-" * 999 + "1", "1^" * 999 + "1", "√" * 999],
    "cannot be settled": ["cos(1e-900) - 1", "floor(sqrt(1e2000 - 1))", "sin(pi * 1e1000)"],
    "comma": [
        "1,5 + 2",
        "0,500",
        "1.234,56",
        "1,2345",
        "1, 2",
        "sqrt(2,25)",
        "round(2,5)",
        "round(3*2,5)",
        "round(1,234.5)",
        "math.log(1,250)",
        "max(1,5, 2)",
        "sum(100,200, 300)",
        "sum(1,200 + 3,400)",
        "sum(1,5 + 2,5)",
        "sum(1,200+3,400)",
        "min(12,500,9,800)",
        "mean([1,250.50,1,300,2,175])",
        "log(2,500)",
        "log(250,100)",
        "log(2,5)",
        "math.log(1,5)",
    ],
    "percentage is ambiguous": [
        "1000 + 5%",
        "1000 minus 5%",
        "1000 - (5%)",
        "5% + 1000",
        "1000 + 5%/12",
        "9 + -5%",
    ],
    "% is ambiguous": ["10%-3", "5% 80", "5%(80)", "200 * 15 % +10"],
    "'of' is ambiguous": ["3 of 4", "100 / 5% of 80"],
    "without * is ambiguous": ["6/2(1+2)", "1/2pi", "e^2pi", "√2π"],
    "base of log(x) is ambiguous": ["log(100)"],
    "'!!' is ambiguous": ["5!!"],
    "Degrees work only": ["30° + 15°", "asin(1°)"],
    "which part of the angle": [
        "cos(360/5°)",
        "sin(60/2 deg)",
        "sin(pi/6 degrees)",
        "sin(90 - 30°)",
        "sin(2*15° + 15)",
        "sin(30° * pi/180)",
        "sin(5° * 6°)",
        "sin(2^3°)",
        "sin(√900°)",
    ],
    "looks like a date": ["2024-01-05", "2024-12-25 - 2024-11-10", "12/25/2024", "(25-12-1999)"],
    "between two lines": ["(1 + 2)\n(3 + 4)", "sqrt(4)\r\nsqrt(9)", "2 + 3\n  pi"],
    "currencies": ["$5 + €5"],
    "starts with a zero": ["24-01-05"],
    "operator is missing": ["2 3", "1 1/2", "1.000.000", "(2)3"],
    "'age'": ["age**0.23"],
    "'x'": ["2x + 1", "2x(3)"],
    "'km'": ["5 km"],
    "empty": ["", "  \n"],
    "by zero": ["1/0", "1 % 0", "1 // 0", "0^-1", "1/sin(pi)", "root(2, 0)"],
    "real number": ["sqrt(-1)", "(-8)^(1/3)", "root(-16, 4)"],
    "tan is undefined": ["tan(pi/2)", "tan(270°)"],
    "logarithm": ["ln(0)", "log10(-1)", "log(2, 1)", "ln(sin(pi))"],
    "defined only": ["asin(2)", "acosh(0)", "atanh(1)"],
    "atan2(0, 0)": ["atan2(0, 0)"],
    "whole number": ["2.5!", "gcd(1.5, 3)", "round(1, 0.5)"],
    "negative": ["(-1)!"],
    "number of arguments": ["sqrt(1, 2)", "gcd(4)"],
    "needs brackets": ["sin 30"],
    "left open": ["(1 + 2"],
    "ends too early": ["1 +"],
    "Unknown function '__import__'": ['__import__("os")'],
    "Unknown function 'stdev'": ["stdev(1,2,3)", "1 + stdev([1,2,3])"],
    "Unexpected": ["(1).real", "(1]", "1)", "1 < 2", "1 + 1 = 2", "5 & 3", "1⁄2", "\0", "sqrt()"],
}


@pytest.mark.parametrize(
    ("expression", "value"), [case for kind in VALUES.values() for case in kind.items()]
)
def test_value(expression, value):
    message = calculate(expression)
    assert (message.content, message.status) == (value, "success")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [pytest.param(text, cause, id=text[:30]) for cause, texts in ERRORS.items() for text in texts],
)
def test_error_names_the_cause(expression, cause):
    message = calculate(expression)
    assert message.status == "error"
    assert cause in message.text


def test_the_limits_leave_room_for_real_use():
    assert calculate("3000!").content == str(Decimal(math.factorial(3000)))
    assert calculate("+".join(["1"] * 2000)).content == "2000"
    assert calculate("abs(" * 50 + "1" + ")" * 50).content == "1"
    assert calculate("9e9999").content == "9e+9999"


def test_slow_work_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CPU_SECONDS", -1)
    assert "takes too long" in calculate("1 + 1").text


@pytest.mark.parametrize(
    ("expression", "value", "exact", "fraction"),
    [
        ("1/4", "0.25", True, "1/4"),
        ("sqrt(16)", "4", True, "4"),
        ("-1/3", "-0.333333333333333", False, "-1/3"),
        ("pi", "3.14159265358979", False, None),
        ("floor(sqrt(2)^2)", "2", False, None),
    ],
)
def test_the_artifact_says_what_is_proven_exact(expression, value, exact, fraction):
    expected = {"expression": expression, "value": value, "exact": exact, "fraction": fraction}
    assert calculate(expression).artifact == expected


def test_every_way_of_calling_gives_the_value():
    assert calculator.invoke("1 + 1") == calculator.invoke({"expression": 2}) == "2"
    assert asyncio.run(calculator.ainvoke(tool_call(expression="1 + 1"))).content == "2"


@pytest.mark.parametrize("args", [{}, {"expression": None}, {"expression": ["1"]}])
def test_bad_arguments_are_an_error_result(args):
    message = calculator.invoke(tool_call(**args))
    assert message.status == "error"
    assert "expression" in message.text


def test_the_applications_decimal_settings_change_nothing():
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_DOWN, traps=[decimal.Inexact]):
        assert calculate("ln(2)").content == "0.693147180559945"
