"""What direct returns would save, worked out from logs.

Data flows one way: a conversation, its calls, their charges, running totals, the report.
The names here serve `ddr audit`.
"""

from ddr_middleware.measure._audit.judge import JudgeError
from ddr_middleware.measure._audit.plot import plot_audit
from ddr_middleware.measure._audit.report import AuditReport, Costs, ShadowAnswer, Verdict
from ddr_middleware.measure._audit.run import SAMPLE_SIZE, audit
from ddr_middleware.measure._errors import MissingExtraError, require
from ddr_middleware.measure._prices import UnknownPriceError

__all__ = [
    "SAMPLE_SIZE",
    "AuditReport",
    "Costs",
    "JudgeError",
    "MissingExtraError",
    "ShadowAnswer",
    "UnknownPriceError",
    "Verdict",
    "audit",
    "plot_audit",
    "require",
]
