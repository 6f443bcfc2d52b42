"""What a team supplies: datasets, models and scores."""

from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue

from troth_contracts.base import Contract, Fingerprint, Id, Name, Text
from troth_contracts.calendars import Calendar, TimeUnit, Zone
from troth_contracts.columns import (
    Column,
    DatasetColumns,
    Independent,
    ReadOptions,
    ScoreColumns,
    Split,
    TemporalPlan,
)
from troth_contracts.event_data import Build, Progress
from troth_contracts.events import Event, Job, Recorded
from troth_contracts.files import ErasedRows, StoredTable
from troth_contracts.report import ProvedOrder


class DatasetRequest(ReadOptions):
    name: Name
    file_id: Id
    columns: DatasetColumns
    case: Column | None = None
    """A long table's key: all rows of a case are one target, and agree in every bound column."""
    independent: Independent = False
    holdout_id: Name | None = None
    temporal_plan: TemporalPlan | None = None


class DatasetCounts(Contract):
    rows: int
    entities: int
    splits: dict[str, int]
    exclusions: dict[str, int] = {}
    unlabelled: dict[str, int] = {}
    """Test targets with no outcome, by label."""


class StudyLook(Contract):
    """Which look of a study a dataset holds the rows of. Nothing else may judge it."""

    study_id: Id
    look: int
    entity_column: str
    proved_order: ProvedOrder
    early_outcomes: int
    """Dated before their predictions were sealed, and therefore unknown."""


class _Dataset(Contract):
    dataset_id: Id
    name: Name
    labels: tuple[Id, ...]
    holdout_id: Name | None = None
    temporal_plan: TemporalPlan | None = None
    file_digest: Fingerprint | None = None
    columns: DatasetColumns | None = None
    """How an uploaded table was bound, without its list of features."""
    snapshot_id: Id | None = None
    manifest: dict[str, Any] | None = None
    """How a dataset was built from events."""
    timezone: Zone | None = None
    """The zone in which an uploaded table's anchors were read."""
    date_format: Name | None = None
    """The format that was given for them."""
    time_unit: TimeUnit | None = None
    """What an uploaded table's times count."""
    study: StudyLook | None = None


class DatasetBuilt(_Dataset, Event):
    kind = "dataset.built"
    about = "dataset_id"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    table: StoredTable
    sketch: Fingerprint
    """The blob of keyed hashes by which overlap with other datasets is found."""
    counts: DatasetCounts

    def earliest_version(self) -> int:
        plan, manifest = self.temporal_plan, self.manifest or {}
        later = self.study or self.time_unit or manifest.get("schema_version") == 2
        later = later or (self.columns and self.columns.weight) or self.table.partitions
        return 2 if later or (plan and not plan.of_three_instants) else 1


class DatasetLinked(Event):
    """The same rows came again, this time with the `holdout_id` that they lacked."""

    kind = "dataset.linked"
    about = "dataset_id"

    dataset_id: Id
    holdout_id: Name


class DatasetRecord(_Dataset, Job):
    build: Build | None = None
    """The resolved request of a build from events."""
    table: StoredTable | None = None
    sketch: Fingerprint | None = None
    counts: DatasetCounts | None = None
    progress: Progress | None = None
    ready_position: int | None = None

    @property
    def holdout(self) -> str:
        """A dataset that names no holdout is a holdout of its own."""
        return self.holdout_id or self.dataset_id

    @property
    def weight_column(self) -> str | None:
        return self.columns.weight if self.columns else None

    @property
    def entity_column(self) -> str | None:
        if self.study:
            return self.study.entity_column
        return self.columns.entity if self.columns else None

    @property
    def calendar(self) -> Calendar:
        return self.build.calendar if self.build else Calendar(self.timezone, self.time_unit)


class ModelRequest(Contract):
    name: Name
    dataset_id: Id
    version: Name | None = None
    configuration: JsonValue = None
    artifact_digest: Name | None = None
    inputs: Literal["opaque"] | None = None
    observation_time: bool = False
    trained_on: Literal["dataset", "external"] = "dataset"
    baseline_unavailable: Text | None = Field(
        None, description="Why readiness check G1 can have no baseline."
    )


class ModelRegistered(ModelRequest, Event):
    kind = "model.registered"
    about = "model_id"

    model_id: Id


class ModelRecord(ModelRequest, Recorded):
    model_id: Id


class ScoresRequest(ReadOptions):
    scorer_id: Id
    dataset_id: Id
    file_id: Id
    columns: ScoreColumns
    run: Name | None = None
    split: Split = "test"
    partial: bool = False
    replace: bool = False
    """For a steward: these take the place of the comparator's scores that no steward sealed."""
    protocol_id: Id | None = None


DATASET_SCORES = "scores:{dataset_id}"
"""The aggregate of a dataset's score sets, so that a decision conflicts with a new one."""


class _Scores(Contract):
    scores_id: Id
    scorer_id: Id
    dataset_id: Id
    split: Split
    run: Name | None = None
    labels: tuple[Id, ...]
    scores_fingerprint: Fingerprint
    blob: Fingerprint
    counts: dict[str, int]
    by_steward: bool | None = None
    """Whether a steward sealed these values. Release 0.1.0 did not say."""
    replaces: tuple[Id, ...] | None = None
    """Score sets that no later request judges, unless its protocol has pinned them."""
    in_steps: bool | None = None
    """Whether each anchor's score was sealed before its entity's next anchor was handed out."""


class _ScoresEvent(Event):
    about = "scores_id"

    scores_id: Id
    dataset_id: Id

    def event_aggregate(self) -> str:
        return DATASET_SCORES.format(dataset_id=self.dataset_id)


class ScoresSealed(_Scores, _ScoresEvent):
    kind = "scores.sealed"


class ScoresEndorsed(_ScoresEvent):
    """A steward sealed the very values that someone else had sealed for a comparator."""

    kind = "scores.endorsed"


class ScoresRecord(_Scores, Recorded):
    erased: ErasedRows | None = None

    @property
    def table(self) -> StoredTable:
        return StoredTable(fingerprint=self.scores_fingerprint, blob=self.blob, erased=self.erased)
