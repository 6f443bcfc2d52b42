"""Lead-time backtests: the request, the job and the report."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Seed
from troth_contracts.bundles import SlotName
from troth_contracts.calendars import MAX_DATES, Moment, SpanOrAnchor, TimeUnit
from troth_contracts.event_data import Progress
from troth_contracts.events import Event, JobFailed, JobStarted
from troth_contracts.holdouts import Outlook
from troth_contracts.labels import LabelRule
from troth_contracts.protocol import Thresholds
from troth_contracts.scoring import ScoredJob

MAX_LEAD_DAYS = 90
"""The last day of a curve, unless the useful window is longer."""
LONGEST_CURVE_DAYS = 365
RANDOM = "random"
"""The scorer that every backtest adds as its floor."""
PERFECT = "perfect"
"""The scorer that every backtest adds as its ceiling."""
SILENCE = "silence"

Engine = Literal["test_anchors", "full_book_out_of_time"]
Counting = Literal["timely", "any_earlier"]
Grading = Literal["prefix_only", "observation_time"]
WhyNotShown = Literal["interval_not_above_zero", "more_false_alerts", "false_alerts_unknown"]
Interval = tuple[float, float]
UsefulDays = Annotated[float, Field(gt=0, le=36_500)]


class BacktestRequest(Contract):
    """A backtest of exactly one of a model, a bundle and a slot.

    A full book takes a bundle or a slot, whose model was trained on a built dataset.
    """

    protocol_id: Id
    model_id: Id | None = None
    bundle_id: Id | None = None
    slot: SlotName | None = None
    cutoffs: Annotated[tuple[Moment, ...], Field(min_length=2, max_length=MAX_DATES)] | None = None
    """From 2 to 1,000 instants, ascending. A replay's lie inside the dataset's window, or between
    an uploaded table's first and last anchors. A full book's lie after the window, and end by the
    censor clock less the longest maturation."""
    every: SpanOrAnchor | None = None
    """In place of `cutoffs`: a span from the window's start, such as `12h`, `7d` or `month`, or
    `anchor` for each anchor. With neither, a replay is daily over the test anchors: closer if a
    useful window would hold under four cutoffs, and wider past 1,000. A full book takes the
    calendar anchors' dates. Otherwise, and for a replay under `any_earlier`, the span is cut in
    sixths."""
    engine: Engine = "test_anchors"
    """`test_anchors` replays the sealed scores, and needs exactly one run of each scorer.
    `full_book_out_of_time` has a worker score every entity afresh."""
    counting: Counting = "timely"
    """Under `timely`, an alert earns the days until the next cutoff or the outcome. An entity
    leaves the ranking at its outcome, and a calendar anchor brings it back only after a new event.
    Under `any_earlier`, nobody leaves, and an entity's first counted alert earns its whole lead
    before its first outcome after the first cutoff. A full book then reads only anchors after the
    window."""
    useful_within_days: UsefulDays | None = None
    """An alert is timely if the outcome follows within this many days. The default is the rule's
    horizon, or else the longest wait from a positive row's anchor to its outcome."""
    alert_at: Thresholds | None = None
    """In place of a budget, the score from which `model` and each comparator alert. The default is
    the protocol's `banding_policy.alert_at`. A scorer that Troth supplies alerts as many as the
    model, unless it is named too. Under a budget, ties go to the lower key."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if [self.model_id, self.bundle_id, self.slot].count(None) != 2:
            raise ValueError("give exactly one of model_id, bundle_id and slot")
        if self.cutoffs and self.every:
            raise ValueError("give `cutoffs` or `every`, and not both")
        if self.useful_within_days and self.counting != "timely":
            raise ValueError("`useful_within_days` is only for `counting: timely`")
        return self


class CurvePoint(Contract):
    """Of the positives that could have had `lead_days` of warning, the share that had."""

    lead_days: int
    """From 1 to 90, or to a longer useful window of up to 365."""
    n_eligible: int
    """Positives whose outcome is at least so many days after the first cutoff."""
    share_alerted_at_least_d_days: float | None = None
    ci: Interval | None = None
    """Holds for this day alone."""
    band: Interval | None = None
    """Holds for all days at once. It is the same interval, at the level that the resamples' largest
    standardised error calls for (sup-t)."""


class CurveDifference(Contract):
    """The model's share minus a reference's, on the same resamples."""

    lead_days: int
    difference: float | None = None
    ci: Interval | None = None
    band: Interval | None = Field(None, description="Holds for all days of the curve at once.")


class WarningGain(Contract):
    """The model's mean warning minus a reference's, with the paired interval."""

    value: float
    ci: Interval | None = None
    shown: bool = Field(description="Whether a gain is shown. If not, `reason` says why.")
    reason: WhyNotShown | None = None
    """Under thresholds, a gain needs no more false alerts than the reference has. If every cutoff's
    window outlasts the data, it needs no more unknown ones."""


class ScorerLead(Contract):
    """One scorer's alerts on one label, and the warning that they gave."""

    scorer: str
    """`model`, an arm, a comparator's id, `random` or `perfect`. `random` draws a new score
    whenever the model gives one. `perfect` alerts those who would earn most, and of equals the
    soonest: it is the ceiling of the mean, though not of each point of the curve."""
    status: Literal["graded", "skipped", "failed"]
    reason: str | None = None
    """Why it was not graded, such as `no_as_of_rows`."""
    grading: Grading | None = None
    """Which alerts count under `any_earlier`. A `prefix_only` alert counts at the first cutoff, or
    if the entity had an event since the previous one. Under `observation_time` all count: that is
    for calendar anchors, and for a model that declares it."""
    alert_at: float | None = None
    mean_warning_days: float | None = None
    """Over all positives, with 0 for each that was missed."""
    mean_warning_ci: Interval | None = None
    """It resamples the positive entities, with the protocol's `resamples`, `alpha` and `seed`."""
    caught_share: float | None = None
    """Of positives, those with any warning."""
    alerts: int | None = None
    """An entity counts once at each cutoff that alerts it."""
    false_alerts: int | None = None
    """Those that no outcome followed within the useful window."""
    unknown_alerts: int | None = None
    """Those whose useful window outlasts the data."""
    warning_days_gained: WarningGain | None = None
    """On a reference: the model's mean warning minus its own."""
    median_lead_days: float | None = None
    """From a caught positive's first alert that counts, to its outcome."""
    first_alert_in_silence: int | None = None
    """Positives whose first alert did not count, since only other entities' scores had moved."""
    distinct_alerted: int | None = None
    """Entities that were ever alerted."""
    share_of_alerted_positive: float | None = None
    """Of those, the share with a positive."""
    curve: tuple[CurvePoint, ...] = ()
    model_minus_reference: tuple[CurveDifference, ...] = ()
    """On a reference: the model's curve minus its own."""


class LabelLead(Contract):
    """Every scorer's results for one binary label."""

    label: str
    name: str
    rule: LabelRule | None = None
    useful_within_days: float | None = None
    n_positives: int
    """Outcomes after the first cutoff, and no later than the useful window after the last. An
    entity that returns can give several."""
    n_excluded: int
    """The other outcomes."""
    last_training_label_matured_at: Moment | None = None
    cutoffs_before_training_matured: tuple[Moment, ...] = ()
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
    counting: Counting = "any_earlier"
    timezone: str | None = None
    time_unit: TimeUnit | None = Field(None, description="If set, every time and day is in it.")
    calendar_anchors: bool = False
    cutoffs: tuple[Moment, ...]
    next_cutoff: Moment | None = None
    """Unless the cutoffs were listed, one more gap after the last. That cutoff's alerts earn until
    then, so that it weighs no more than the others."""
    outcomes_as_of: Moment | None = None
    """A full book derives outcomes up to here: the last cutoff, plus the longest maturation or
    useful window."""
    alert_budget: int | None = Field(description="Null where scorers alert by `alert_at`.")
    n_entities: int
    n_left_out: int = 0
    """Entities of the book that the dataset holds outside its test split."""
    n_erased: int = 0
    """Entities that were left out because they were erased."""
    labels: tuple[LabelLead, ...]
    skipped_labels: tuple[SkippedLabel, ...] = ()
    """Those that are not binary, or have no outcome times."""


class BacktestReport(LeadTimes):
    """What a backtest measured. Reports of version 1 count `any_earlier`."""

    schema_version: Literal[1, 2] = 2
    backtest_id: str
    protocol_id: str
    dataset_id: str
    model_id: str
    bundle_id: str | None = None
    slot: str | None = None
    """The slot that the first request named."""
    names: dict[str, str] = {}
    """What people call "model" and each comparator id."""
    recompute: BacktestBasis

    def document(self) -> dict[str, Any]:
        """A report is read as it was stored, so an undefined number stays in it as null."""
        return self.model_dump(mode="json", exclude_unset=self.schema_version == 1)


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
    counting: Counting | None = Field(None, description="Absent under method 1: `any_earlier`.")
    useful_within_days: UsefulDays | None = None
    alert_at: dict[str, float] | None = None
    next_cutoff: Instant | None = None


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
