"""What is kept of a conversation: only numbers, so that a large log fits in memory."""

from collections.abc import Sequence
from typing import NamedTuple

from ddr_middleware.measure._audit.bill import Request
from ddr_middleware.measure._audit.checks import Check
from ddr_middleware.measure._audit.follow import Result
from ddr_middleware.measure._audit.skips import Skip


class Paid(NamedTuple):
    """A model call in the log. `ends` has the tools that it answers, if it is a final call."""

    request: Request
    purpose: str
    ends: Sequence[str] = ()
    is_shadowed: bool = False


class Call(NamedTuple):
    """A model call that an agent without the middleware makes."""

    request: Request
    skip: Skip | None
    results: Sequence[Result]


class Transcript(NamedTuple):
    """One conversation, as it was paid for and as it would run without the middleware.

    Attributes:
        prefix: The tokens of its system prompt and tools. `hints` of them speak of our tools.
        holds_schemas: Whether its tokens include our schemas, whose size only the whole log tells.
    """

    paid: Sequence[Paid] = ()
    checks: Sequence[Check] = ()
    calls: Sequence[Call] = ()
    prefix: float = 0
    hints: float = 0
    holds_schemas: bool = False
