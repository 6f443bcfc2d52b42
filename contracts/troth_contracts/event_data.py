"""Snapshots of event files, the datasets that are built from them, and erasures."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name
from troth_contracts.calendars import Calendar, Moment, Span, TimeUnit, Zone
from troth_contracts.columns import Column, ReadOptions, TemporalPlan
from troth_contracts.events import Event, JobFailed, JobStarted, Recorded
from troth_contracts.files import StoredTable
from troth_contracts.labels import Label

MAX_ERASED_AT_ONCE = 100_000
_MAX_ERASED_FROM = 100

EntityKey = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
IdSet = Annotated[tuple[Id, ...], AfterValidator(lambda ids: tuple(sorted(set(ids))))]


class EventColumns(Contract):
    entity: Column
    time: Column
    type: Column | None = None
    value: Column | None = None


class SnapshotRequest(ReadOptions):
    name: Name | None = None
    file_ids: IdSet = Field(min_length=1, max_length=400)
    columns: EventColumns
    complete_through: Moment | None = Field(
        None, description="The last instant up to which the files hold every event."
    )

    @property
    def complete_until(self) -> datetime | None:
        if self.complete_through is None:
            return None
        calendar = Calendar(self.timezone, self.time_unit)
        return calendar.instant(self.complete_through, end_of_day=True)


class _Snapshot(Contract):
    snapshot_id: Id
    name: Name
    file_digests: tuple[Fingerprint, ...]
    columns: EventColumns
    table: StoredTable
    complete_through: Instant | None = None
    censor_clock: Instant
    events: int
    entities: int
    events_after_censor_clock: int
    timezone: Zone | None = None
    time_unit: TimeUnit | None = None

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.time_unit)


class SnapshotPinned(_Snapshot, Event):
    kind = "snapshot.pinned"
    about = "snapshot_id"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    def earliest_version(self) -> int:
        return 2 if self.time_unit or self.table.partitions else 1


class SnapshotZoned(Event):
    """The same events came again, this time with the time zone that they lacked."""

    kind = "snapshot.zoned"
    about = "snapshot_id"

    snapshot_id: Id
    timezone: Zone


class SnapshotRecord(_Snapshot, Recorded):
    erased_files: tuple[Fingerprint, ...] | None = None
    """Those of `file_digests` that an erasure has dropped."""


class Window(Contract):
    """Both ends are included."""

    start: Instant
    end: Instant

    @model_validator(mode="after")
    def _increases(self) -> Self:
        if self.start >= self.end:
            raise ValueError("the window's `start` must be before its `end`")
        return self


class Shares(Contract):
    """The shares of entities that are held out. The rest are the train split."""

    test: float = Field(default=0.2, gt=0, le=1)
    validation: float = Field(default=0, ge=0, lt=1)

    @model_validator(mode="after")
    def _within_one(self) -> Self:
        if self.test + self.validation > 1:
            raise ValueError("`test` and `validation` add up to more than 1")
        return self


class ObservationColumns(Contract):
    entity: Column
    time: Column
    value: Column


class ObservationFile(ReadOptions):
    file_id: Id
    columns: ObservationColumns


class _Targets(Contract):
    """What a request and a build both say about their targets."""

    split: Shares | None = None
    temporal_plan: TemporalPlan | None = None
    every: Span | None = Field(
        None, description="Anchors at the window's start and at this span, in place of events."
    )
    active_within: Span | None = Field(
        None, description="With `every`: only entities with an event this recently."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if (self.split is None) == (self.temporal_plan is None):
            raise ValueError("give exactly one of `split` and `temporal_plan`")
        if self.active_within and not self.every:
            raise ValueError("`active_within` is for calendar anchors: give `every` too")
        return self


class Sampling(_Targets):
    """Which instants become targets, and how they are split."""

    window: Window
    timezone: Zone | None = Field(None, description="Whose days a horizon counts, if not UTC's.")
    time_unit: TimeUnit | None = None

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone or "UTC", self.time_unit)


class RequestedWindow(Contract):
    """Both ends are included, and a date includes all of that day."""

    start: Moment
    end: Moment


class BuildRequest(_Targets):
    window: RequestedWindow
    timezone: Zone | None = Field(
        None, description="The zone of the window's dates, and of a snapshot that has none."
    )
    name: Name | None = None
    snapshot_id: Id
    labels: IdSet = Field(min_length=1, max_length=50)
    observations: dict[Id, ObservationFile] = Field(
        default={}, description="By label id, for each label that has no rule."
    )
    holdout_id: Name | None = None


class LabelCounts(Contract):
    """`censored` targets have no outcome by the builder's own rules. `unknown` ones were observed
    with a blank value. The last five count observations that label no target."""

    labelled: int
    censored: int
    unknown: int = 0
    observed_after_censor_clock: int | None = None
    observed_without_anchor: int | None = None
    observed_immature: int | None = None
    observed_after_partition: int | None = None
    observed_again: int | None = None


class Manifest(Sampling):
    """How a dataset was built, and all that was left out of it."""

    schema_version: Literal[1, 2] = 1
    builder_version: int
    censor_clock: Instant
    labels: dict[str, Label]
    targets: int
    events: int
    events_before_window: int
    events_after_window: int
    events_sharing_an_anchor: int
    entities_without_anchor: int
    erased_entities: int
    exclusions: dict[str, int] = {}
    label_counts: dict[str, LabelCounts]


class Build(Sampling):
    """A resolved request. With its snapshot and labels, it fixes the dataset's rows."""

    observations: dict[Id, StoredTable] = {}
    erasures_fingerprint: Fingerprint | None = None
    builder_version: int


class DatasetRequested(Event):
    kind = "dataset.requested"
    about = "dataset_id"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    dataset_id: Id
    name: Name
    labels: tuple[Id, ...]
    holdout_id: Name | None = None
    temporal_plan: TemporalPlan | None = None
    snapshot_id: Id
    build: Build

    def earliest_version(self) -> int:
        plan = self.temporal_plan
        return 1 if self.build.builder_version == 1 and (not plan or plan.of_three_instants) else 2


class DatasetStarted(JobStarted):
    kind = "dataset.started"
    about = "dataset_id"

    dataset_id: Id


class Progress(Contract):
    step: str
    done: float
    """A share, from 0 to 1."""


class DatasetProgressed(Event):
    kind = "dataset.progressed"
    about = "dataset_id"

    dataset_id: Id
    progress: Progress


class DatasetFailed(JobFailed):
    kind = "dataset.failed"
    about = "dataset_id"

    dataset_id: Id


class ErasureRequest(Contract):
    """It has no free text, since a note could carry a key onto the ledger."""

    entities: tuple[EntityKey, ...] = Field(min_length=1, max_length=MAX_ERASED_AT_ONCE)
    dataset_ids: tuple[Id, ...] = Field((), max_length=_MAX_ERASED_FROM)
    snapshot_ids: tuple[Id, ...] = Field((), max_length=_MAX_ERASED_FROM)
    """Each with the datasets that are built from it. With neither list, it is the whole project."""
