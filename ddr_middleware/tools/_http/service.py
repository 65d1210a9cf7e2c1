"""What sets one service apart, and how its refusals are put to the model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from langchain_core.tools import ToolException

TRY_LATER = "Try again later, or tell the user that the service is unavailable."
CHECK_SETUP = "Do not retry; tell the user to check the tool's settings."


class PassingError(ToolException):
    """A fault that another try may not meet, after `wait` seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait or 0


@dataclass(repr=False)
class Refusal:
    """A reply that is not a success. A service's `explain` fills in what only it can know."""

    status: int
    body: Any  # None unless it is JSON.
    wait: float | None  # Seconds until another try is welcome.
    reason: str = ""  # The service's own words.
    advice: str = ""  # What to do next, where the status alone would mislead.

    def as_error(self, service: str) -> ToolException:
        """The cause and the next step."""
        is_limited = self.status == 429
        passes = self.status in (408, 500, 502, 503, 504) or (is_limited and self.wait is not None)
        if is_limited:
            problem, advice = "is limiting the rate of requests", TRY_LATER
        elif self.status >= 500 or passes:
            problem, advice = "failed", TRY_LATER
        elif self.status in (400, 413, 414, 422):
            problem, advice = "rejected the request", "Change the arguments, or tell the user."
        elif self.status >= 400:
            problem, advice = "refused the request", CHECK_SETUP
        else:
            problem, advice = "sent a redirect, which is not followed", CHECK_SETUP
        advice = self.advice or advice
        if passes and self.wait:
            wait = f"{math.ceil(self.wait)} seconds" if self.wait > 1 else "1 second"
            advice = f"Retry in {wait}, or tell the user. {self.advice}"
        reason = f": {self.reason.rstrip('.')}" if self.reason else ""
        message = f"{service} {problem} (HTTP {self.status}{reason}). {advice}".strip()
        return PassingError(message, self.wait) if passes else ToolException(message)


@dataclass(frozen=True)
class Service:
    """An outside service."""

    name: str
    explain: Callable[[Refusal], None] = lambda refusal: None
    key: str | None = field(default=None, repr=False)
    at_once: int | None = None  # How many requests this process may have open to one host.
    check: Callable[[Any, float | None], None] = lambda reply, wait: None  # For faults sent as 200.

    def unreadable(self, what: str = "a reply in an unexpected form") -> ToolException:
        return ToolException(f"{self.name} sent {what}. {TRY_LATER}")


def dig(data: Any, *path: str) -> Any:
    """The value at `path` in JSON of any shape, or None."""
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def retry_after(header: str) -> float | None:
    """The seconds that `Retry-After` asks for, whether it is a number or a date."""
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
