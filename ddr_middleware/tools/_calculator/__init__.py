"""The `calculator` tool: text → tokens → steps → an interval → text. Nothing is executed."""

from typing import Any

from langchain_core.tools import ArgsSchema, BaseTool

from ddr_middleware.tools._base import Arguments, ReportingTool
from ddr_middleware.tools._calculator.evaluation import evaluate
from ddr_middleware.tools._calculator.parser import Parser


class _Arguments(Arguments):
    expression: str


class _CalculatorTool(ReportingTool):
    """The content is the bare value.

    The artifact holds the `expression`, that `value`, whether it is `exact`, and the result as a
    `fraction` if it is known to be one.
    """

    name: str = "calculator"
    description: str = (
        "Calculate an arithmetic expression, such as 2^10 + 5% of 80 - sqrt(2)*ln(3). "
        "Angles are radians, or write sin(30 deg)."
    )
    args_schema: ArgsSchema | None = _Arguments
    artifact_fields = ("value", "exact", "fraction")

    def _run(self, expression: str) -> tuple[str, dict[str, Any]]:
        result = evaluate(Parser(expression).parse())
        return result.value, {"expression": expression, **result._asdict()}


calculator: BaseTool = _CalculatorTool()
"""The calculator. It uses exact fractions, and runs nothing as code.

Example:
    ```python
    assert calculator.invoke("0.1 + 0.2") == "0.3"
    ```
"""
