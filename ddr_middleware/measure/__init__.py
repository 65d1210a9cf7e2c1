"""Find out whether direct returns pay for an agent.

Importing this package needs nothing more than the core. Pricing, token counting and plotting
need the ``measure`` extra, and say so when they are first used.
"""

from ddr_middleware.measure._audit.plot import plot_audit
from ddr_middleware.measure._audit.report import AuditReport
from ddr_middleware.measure._audit.run import audit
from ddr_middleware.measure._eval.api import evaluate
from ddr_middleware.measure._eval.plot import plot_eval
from ddr_middleware.measure._eval.report import EvalReport
from ddr_middleware.measure._trace import plot_trace

__all__ = [
    "AuditReport",
    "EvalReport",
    "audit",
    "evaluate",
    "plot_audit",
    "plot_eval",
    "plot_trace",
]
