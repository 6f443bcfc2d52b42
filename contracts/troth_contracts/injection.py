"""The injection harness: what is planted, and what a detector made of it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name, Seed
from troth_contracts.bundles import SlotName
from troth_contracts.events import Event, JobFailed, JobStarted
from troth_contracts.scoring import ScoredJob

MAX_GENERATED_EVENTS = 20_000_000

Overall = Literal["pass", "fail", "incomplete"]


class PlantedEvent(Contract):
    """One event of a planted sequence."""

    type: Name
    hours_before_cutoff: float = Field(ge=0, le=24 * 366)
    value: float | None = None


class Plant(Contract):
    """A sequence of events, and how many entities carry it as the positives of one label."""

    label: Name
    entities: int = Field(ge=1, le=1_000_000)
    """No entity is planted twice."""
    sequence: tuple[PlantedEvent, ...] = Field(min_length=1, max_length=100)


class Background(Contract):
    """A generated stream, of at most 20,000,000 events."""

    entities: int = Field(default=1000, ge=2, le=5_000_000)
    days: int = Field(default=30, ge=1, le=3660)
    rates: dict[Name, Annotated[float, Field(gt=0)]] = Field(
        default={"login": 1.0}, min_length=1, max_length=100
    )
    """For each type, its Poisson rate in events for each entity and day."""
    typical_value: float = Field(default=50, gt=0, le=1e15)
    """Values are lognormal around this."""

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.entities * self.days * sum(self.rates.values()) > MAX_GENERATED_EVENTS:
            raise ValueError(f"this would generate more than {MAX_GENERATED_EVENTS:,} events")
        return self


class Fixture(Contract):
    """What to plant, and in which stream of events."""

    schema_version: Literal[1] = 1
    seed: Seed = 0
    """Fixes the stream, and who is planted."""
    cutoff: Instant | None = None
    """When both streams are scored. The default is the events' censor clock, or 2026-01-01 for a
    generated stream."""
    background: Background | None = None
    """Left out, the stream is your own events, or else one with all the defaults."""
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
    protocol_id: Id
    bundle_id: Id | None = None
    slot: SlotName | None = None
    snapshot_id: Id | None = None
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
    """On the planted book. They use the ranking alone, and not the bands."""
    reasons: tuple[Shortfall, ...] = ()


class InjectionResult(Contract):
    """What a detector made of the planted stream and the control, which are called books.

    It saw them under opaque ids that differ between the two.
    """

    schema_version: Literal[1] = 1
    overall: Overall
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


class InjectionInputs(Contract):
    """All that decides an injection test's books and bars, and so its id."""

    protocol_id: Id
    bundle_id: Id
    snapshot_id: Id | None = None
    fixture: Fixture
    erasures_fingerprint: Fingerprint | None = None
    method_version: int


class InjectionTestRequested(InjectionInputs, Event):
    kind = "injection_test.requested"
    about = "injection_test_id"

    injection_test_id: Id
    slot: SlotName | None = None


class InjectionTestStarted(JobStarted):
    kind = "injection_test.started"
    about = "injection_test_id"

    injection_test_id: Id


class InjectionTestCompleted(Event):
    kind = "injection_test.completed"
    about = "injection_test_id"

    injection_test_id: Id
    protocol_id: Id
    bundle_id: Id
    overall: Overall
    result_fingerprint: Fingerprint
    control_alerts: Fingerprint
    """A salted blob with the keys that were alerted in the control book, for stewards."""


class InjectionTestFailed(JobFailed):
    kind = "injection_test.failed"
    about = "injection_test_id"

    injection_test_id: Id


class InjectionTestRecord(InjectionInputs, ScoredJob):
    injection_test_id: Id
    slot: SlotName | None = None
    overall: Overall | None = None
    result_fingerprint: Fingerprint | None = None
    control_alerts: Fingerprint | None = None


class InjectionTest(InjectionTestRecord):
    result: InjectionResult | None = None
    control_alerted_keys: dict[str, tuple[str, ...]] | None = None
    """By label id. Only a steward gets them."""
