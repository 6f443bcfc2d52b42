"""The injection harness: what is planted, and what a detector made of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Fingerprint, Instant, Name, Seed

MAX_GENERATED_EVENTS = 20_000_000


class PlantedEvent(Contract):
    type: Name
    hours_before_cutoff: float = Field(ge=0, le=24 * 366)
    value: float | None = None


class Plant(Contract):
    """A sequence of events, and how many entities carry it as the positives of one label."""

    label: Name
    entities: int = Field(ge=1, le=1_000_000)
    sequence: tuple[PlantedEvent, ...] = Field(min_length=1, max_length=100)


class Background(Contract):
    """A generated stream. Each type's rate is in events for each entity and day."""

    entities: int = Field(default=1000, ge=2, le=5_000_000)
    days: int = Field(default=30, ge=1, le=3660)
    rates: dict[Name, Annotated[float, Field(gt=0)]] = Field(
        default={"login": 1.0}, min_length=1, max_length=100
    )
    typical_value: float = Field(default=50, gt=0, le=1e15)

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.entities * self.days * sum(self.rates.values()) > MAX_GENERATED_EVENTS:
            raise ValueError(f"this would generate more than {MAX_GENERATED_EVENTS:,} events")
        return self


class Fixture(Contract):
    schema_version: Literal[1] = 1
    seed: Seed = 0
    cutoff: Instant | None = None
    background: Background | None = None
    plants: tuple[Plant, ...] = Field(default=(), max_length=100)
    score_range: tuple[float, float] = (0.0, 1.0)
    """The lowest and highest score that the detector can give."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.score_range[0] >= self.score_range[1]:
            raise ValueError("give score_range as the lowest score, then the highest")
        if sum(p.entities * len(p.sequence) for p in self.plants) > MAX_GENERATED_EVENTS:
            raise ValueError(f"this would plant more than {MAX_GENERATED_EVENTS:,} events")
        return self


class InjectionTestRequest(Contract):
    protocol_id: Name
    bundle_id: Name | None = None
    slot: Name | None = None
    snapshot_id: Name | None = None
    fixture: Fixture

    @model_validator(mode="after")
    def _one_subject_and_one_stream(self) -> Self:
        if (self.bundle_id is None) == (self.slot is None):
            raise ValueError("give exactly one of bundle_id and slot")
        if self.snapshot_id and self.fixture.background:
            raise ValueError("give a snapshot_id or a background to generate, not both")
        return self


class Shortfall(Contract):
    reason: Literal[
        "threshold_not_met", "no_planted_alert", "planted_not_alerted", "control_alerted"
    ]
    metric: str | None = None
    value: float | None = None
    min_value: float | None = None
    count: int | None = None


class LabelDetection(Contract):
    label: str
    name: str
    result: Literal["pass", "fail", "not_evaluated"]
    planted: int = 0
    planted_alerted: int = 0
    control_alerted: int = 0
    metrics: dict[str, float] = {}
    reasons: tuple[Shortfall, ...] = ()


class InjectionResult(Contract):
    schema_version: Literal[1] = 1
    overall: Literal["pass", "fail", "incomplete"]
    labels: tuple[LabelDetection, ...]
    method_version: int
    protocol_fingerprint: Fingerprint
    fixture: Fixture
    seeds: dict[str, str]
    cutoff: Instant
    entities: int
    planted_book_fingerprint: Fingerprint
    control_book_fingerprint: Fingerprint
    protocol_id: str | None = None
    bundle_id: str | None = None
    slot: str | None = None
    snapshot_id: str | None = None
    n_erased: int = 0
    erasures_fingerprint: Fingerprint | None = None

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
