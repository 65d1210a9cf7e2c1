"""What the calculator refuses, and how."""

from langchain_core.tools import ToolException

MAX_LENGTH = 4_000
MAX_NESTING = 50
MAX_DIGITS = 10_000
MAX_BITS = (10**MAX_DIGITS).bit_length()
MAX_CPU_SECONDS = 1.0
PRECISIONS = (40, 160, 640)

_ADVICE = "Rescale it, or work with logarithms."
TOO_LARGE = f"A value is too large: the limit is {MAX_DIGITS:,} digits. {_ADVICE}"
TOO_SMALL = f"A value is too close to zero: the limit is 1e-{MAX_DIGITS}. {_ADVICE}"


class UndefinedError(ToolException):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Correct the expression, or tell the user that it has no value.")


class ImpreciseError(Exception):
    """More working digits are needed."""
