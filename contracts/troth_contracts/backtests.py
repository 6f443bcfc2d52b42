"""Lead-time backtests: the request, the job and the report."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Seed
from troth_contracts.bundles import SlotName
from troth_contracts.event_data import Progress
from troth_contracts.events import Event, JobFailed, JobStarted
from troth_contracts.holdouts import Outlook
from troth_contracts.scoring import ScoredJob

MAX_LEAD_DAYS = 90
RANDOM = "random"
"""The scorer that every backtest adds as its floor."""

Engine = Literal["test_anchors", "full_book_out_of_time"]
Grading = Literal["prefix_only", "observation_time"]
Interval = tuple[float, float]


class BacktestRequest(Contract):
    protocol_id: Id
    model_id: Id | None = None
    bundle_id: Id | None = None
    slot: SlotName | None = None
    cutoffs: Annotated[tuple[Instant, ...], Field(min_length=2, max_length=12)] | None = None
    engine: Engine = "test_anchors"

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if [self.model_id, self.bundle_id, self.slot].count(None) != 2:
            raise ValueError("give exactly one of model_id, bundle_id and slot")
        return self


class CurvePoint(Contract):
    """Of the positives that could have been alerted `lead_days` ahead, the share that were."""

    lead_days: int
    n_eligible: int
    share_alerted_at_least_d_days: float | None = None
    ci: Interval | None = None


class CurveDifference(Contract):
    """The model's share minus a reference's, on the same resamples."""

    lead_days: int
    difference: float | None = None
    ci: Interval | None = None


class ScorerLead(Contract):
    scorer: str
    """The word "model" or "random", an arm, or the id of a comparator."""
    status: Literal["graded", "skipped", "failed"]
    reason: str | None = None
    grading: Grading | None = None
    median_lead_days: float | None = None
    first_alert_in_silence: int | None = None
    distinct_alerted: int | None = None
    share_of_alerted_positive: float | None = None
    curve: tuple[CurvePoint, ...] = ()
    model_minus_reference: tuple[CurveDifference, ...] = ()


class LabelLead(Contract):
    label: str
    name: str
    n_positives: int
    n_excluded: int
    last_training_label_matured_at: Instant | None = None
    cutoffs_before_training_matured: tuple[Instant, ...] = ()
    """At these cutoffs, a scorer fitted on the train split had learnt from the future."""
    scorers: tuple[ScorerLead, ...]


class SkippedLabel(Contract):
    label: str
    name: str
    reason: Literal["label_not_binary", "outcome_times_missing"]


class BacktestBasis(Contract):
    """Every input of a backtest. With the method's version, these fix its report."""

    method_version: int
    seed: Seed
    resamples: int
    alpha: float
    protocol_fingerprint: Fingerprint
    dataset_fingerprint: Fingerprint
    snapshot_fingerprint: Fingerprint | None = None
    bundle_fingerprint: Fingerprint | None = None
    erasures_fingerprint: Fingerprint | None = None
    scores_fingerprints: dict[str, Fingerprint] = {}
    cutoff_scores_fingerprints: tuple[Fingerprint, ...] = ()


class LeadTimes(Contract):
    """What an engine measures."""

    engine: Engine
    cutoffs: tuple[Instant, ...]
    outcomes_as_of: Instant | None = None
    alert_budget: int
    n_entities: int
    n_left_out: int = 0
    """Entities of the book that the dataset holds outside its test split."""
    n_erased: int = 0
    labels: tuple[LabelLead, ...]
    skipped_labels: tuple[SkippedLabel, ...] = ()


class BacktestReport(LeadTimes):
    schema_version: Literal[1] = 1
    backtest_id: str
    protocol_id: str
    dataset_id: str
    model_id: str
    bundle_id: str | None = None
    slot: str | None = None
    names: dict[str, str] = {}
    """What people call "model" and each comparator id."""
    recompute: BacktestBasis

    def document(self) -> dict[str, Any]:
        """A report is read as it was stored, so an undefined number stays in it as null."""
        return self.model_dump(mode="json")


class BacktestInputs(Contract):
    """All that decides a backtest's numbers, and so its id. A slot's name is not among them."""

    protocol_id: Id
    model_id: Id
    bundle_id: Id | None = None
    dataset_id: Id
    engine: Engine
    cutoffs: tuple[Instant, ...]
    outcomes_as_of: Instant | None = None
    seed: Seed
    scores_ids: tuple[Id, ...]
    erasures_fingerprint: Fingerprint | None = None
    method_version: int


class BacktestRequested(BacktestInputs, Event):
    kind = "backtest.requested"
    about = "backtest_id"

    backtest_id: Id
    slot: SlotName | None = None


class BacktestStarted(JobStarted):
    kind = "backtest.started"
    about = "backtest_id"

    backtest_id: Id


class BacktestProgressed(Event):
    kind = "backtest.progressed"
    about = "backtest_id"

    backtest_id: Id
    progress: Progress


class BacktestCompleted(Event):
    kind = "backtest.completed"
    about = "backtest_id"

    backtest_id: Id
    protocol_id: Id
    model_id: Id
    bundle_id: Id | None = None
    dataset_id: Id
    access_id: Id
    report_fingerprint: Fingerprint


class BacktestFailed(JobFailed):
    kind = "backtest.failed"
    about = "backtest_id"

    backtest_id: Id


class BacktestRecord(BacktestInputs, ScoredJob):
    """An index row."""

    backtest_id: Id
    slot: SlotName | None = None
    progress: Progress | None = None
    report_fingerprint: Fingerprint | None = None


class Backtest(BacktestRecord):
    report: BacktestReport | None = None


class BacktestCheck(Outlook):
    """What backtesting would do, found without spending a look."""

    backtest_id: Id
    already_requested: bool
