"""Refusals and faults. Each has a `code`, a stable `reason`, and a `detail` for a person.

A `detail` says what to do next. It may quote a caller's own rows, so it goes to that caller alone:
the ledger and the logs get the `reason`.
"""

from typing import ClassVar, Self


class TrothError(Exception):
    """A refusal. It has a `code`, a stable `reason`, and a `detail` that says what to do next."""

    code: ClassVar[str]

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"

    @classmethod
    def from_code(cls, code: str, reason: str, detail: str) -> Self:
        """Rebuild an error that crossed HTTP or the bus."""
        return next(kind for kind in cls.__subclasses__() if kind.code == code)(reason, detail)


class InvalidArgument(TrothError):
    """The input is wrong whatever the state of the system. Mend it and send it again."""

    code = "invalid_argument"


class NotFound(TrothError):
    """The ledger holds nothing under that id or name."""

    code = "not_found"


class FailedPrecondition(TrothError):
    """The request is well formed, but what the ledger already holds rules it out."""

    code = "failed_precondition"


class Unauthenticated(TrothError):
    """The token is missing or unknown."""

    code = "unauthenticated"


class PermissionDenied(TrothError):
    """The token's role does not allow this."""

    code = "permission_denied"


class TooLarge(TrothError):
    """A documented limit was passed. The detail names the limit."""

    code = "too_large"


class Unavailable(TrothError):
    """The outcome is unknown or the system is busy. The same request is safe to repeat."""

    code = "unavailable"


class DataLoss(TrothError):
    """Stored bytes are missing or do not match their fingerprint. Restore them from a backup."""

    code = "data_loss"
