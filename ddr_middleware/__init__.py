"""Dynamic direct return for LangChain agents: skip the model call that only repeats a result."""

from ddr_middleware._checks.errors import looks_failed
from ddr_middleware._middleware import DirectReturnMiddleware
from ddr_middleware._results.fields import result_data
from ddr_middleware._results.markdown import as_markdown
from ddr_middleware._results.with_fields import with_fields
from ddr_middleware._signal.decide import ToolRound
from ddr_middleware._signal.model_judge import ModelJudge
from ddr_middleware._stored import direct_result, is_direct_return

__version__ = "0.4.0"

__all__ = [
    "DirectReturnMiddleware",
    "ModelJudge",
    "ToolRound",
    "__version__",
    "as_markdown",
    "direct_result",
    "is_direct_return",
    "looks_failed",
    "result_data",
    "with_fields",
]
