"""What every request, event and stored document has in common."""

from datetime import UTC
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)


class Contract(BaseModel):
    """Immutable, with no unknown fields and no NaN or infinity."""

    # Validators are built on first use, so that a command pays only for the models it touches.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def document(self) -> dict[str, Any]:
        """The form that is fingerprinted. Absent fields are left out, so that a later release can
        add an optional field without changing any fingerprint."""
        return self.model_dump(mode="json", exclude_none=True, by_alias=True)


def _not_an_epoch(value: object) -> object:
    if isinstance(value, int | float) or (isinstance(value, str) and ":" not in value):
        raise ValueError("give a full time with an offset, such as 2026-03-01T00:00:00Z")
    return value


def _in_utc(value: Any) -> Any:
    try:
        return value.astimezone(UTC)
    except OverflowError as error:
        raise ValueError("give a time between the years 1 and 9999") from error


ONE_LINE_PATTERN = r"^[^\x00-\x1f\x7f]*$"
ID_PATTERN = r"^[a-z]{3}_[0-9a-f]{32}$"
FINGERPRINT_PATTERN = r"^sha256:[0-9a-f]{64}$"

Instant = Annotated[AwareDatetime, BeforeValidator(_not_an_epoch), AfterValidator(_in_utc)]
Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=ONE_LINE_PATTERN
    ),
]
Text = Annotated[str, StringConstraints(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
Id = Annotated[str, StringConstraints(pattern=ID_PATTERN)]
Fingerprint = Annotated[str, StringConstraints(pattern=FINGERPRINT_PATTERN)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]
"""Canonical JSON holds integers below 2^53 exactly."""

DEFAULT_PROJECT = "default"
"""It always exists, and holds whatever names no project."""
PROJECT_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,62}$"
ProjectName = Annotated[str, StringConstraints(pattern=PROJECT_PATTERN)]
InProject = Annotated[ProjectName, Field(exclude_if=lambda name: name == DEFAULT_PROJECT)]
"""The default project is never written, so an installation with no other never shows the field."""
