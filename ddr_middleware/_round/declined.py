"""The outcome that every feature shares: the model gets the results, for a reason."""

from dataclasses import dataclass

from ddr_middleware._stored import Reason

_DETAIL_LIMIT = 200


@dataclass(frozen=True)
class Declined:
    """The model gets the results.

    Attributes:
        detail: The part of the model's own words that is at fault, such as a placeholder.
    """

    reason: Reason
    tool: str | None = None
    error: Exception | None = None
    detail: str | None = None

    @property
    def marker(self) -> dict[str, str | None]:
        return {"reason": self.reason.code, "tool": self.tool}

    def __str__(self) -> str:
        about = self.detail or (self.tool and repr(self.tool))
        if not about:
            return self.reason
        # The model wrote this, and it goes to logs and terminals.
        escaped = "".join(c if c.isprintable() else repr(c)[1:-1] for c in about[:_DETAIL_LIMIT])
        return f"{self.reason} ({escaped}{'…' if about[_DETAIL_LIMIT:] else ''})"
