"""Snapshots of event files, datasets built from them, bundles, slots and erasures."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, StringConstraints, model_validator

from troth_contracts.base import Contract, Fingerprint, Instant, Name, Text
from troth_contracts.columns import Column, ReadOptions, TemporalPlan
from troth_contracts.labels import Label

MAX_ERASED_AT_ONCE = 100_000

NameSet = Annotated[tuple[Name, ...], AfterValidator(lambda names: tuple(sorted(set(names))))]
SlotName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class EventColumns(Contract):
    entity: Column
    time: Column
    type: Column | None = None
    value: Column | None = None


class SnapshotRequest(ReadOptions):
    name: Name | None = None
    file_ids: NameSet = Field(min_length=1, max_length=400)
    columns: EventColumns
    complete_through: Instant | None = Field(
        None, description="The last instant up to which the files hold every event."
    )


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
    file_id: Name
    columns: ObservationColumns


class Sampling(Contract):
    """Which instants become targets, and how they are split."""

    window: Window
    split: Shares | None = None
    temporal_plan: TemporalPlan | None = None

    @model_validator(mode="after")
    def _split_one_way(self) -> Self:
        if (self.split is None) == (self.temporal_plan is None):
            raise ValueError("give exactly one of `split` and `temporal_plan`")
        return self


class BuildRequest(Sampling):
    name: Name | None = None
    snapshot_id: Name
    labels: NameSet = Field(min_length=1, max_length=50)
    observations: dict[Name, ObservationFile] = Field(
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

    schema_version: Literal[1] = 1
    builder_version: int
    censor_clock: Instant
    labels: dict[str, Label]
    features: tuple[str, ...]
    targets: int
    events: int
    events_before_window: int
    events_after_window: int
    events_sharing_an_anchor: int
    entities_without_anchor: int
    erased_entities: int
    exclusions: dict[str, int] = {}
    label_counts: dict[str, LabelCounts]


class BundleRequest(Contract):
    model_id: Name
    name: Name | None = None
    version: Name | None = None
    artifact_digest: Fingerprint | None = None
    configuration: JsonValue = None


class ActivationRequest(Contract):
    bundle_id: Name
    reason: Text | None = None


class RollbackRequest(Contract):
    reason: Text | None = None


class ErasureRequest(Contract):
    """It has no free text, since a note could carry a key onto the ledger."""

    entities: tuple[Annotated[str, StringConstraints(min_length=1, max_length=1000)], ...] = Field(
        min_length=1, max_length=MAX_ERASED_AT_ONCE
    )
