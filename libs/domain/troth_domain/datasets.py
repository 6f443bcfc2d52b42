"""A dataset's life. An uploaded table is ready at once, and one from a snapshot is built by a job.

    upload ---------------------> ready
    build request -> running ---> ready
                       |  ^
                       v  |  requested again
                      failed

A dataset is its content: the same rows again are the first dataset. In any state, one that has no
`holdout_id` takes the first that a repeated request gives.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, assert_never, get_args

from troth_contracts.calendars import Calendar, TimeUnit
from troth_contracts.datasets import (
    DatasetBuilt,
    DatasetCounts,
    DatasetLinked,
    DatasetRecord,
    DatasetRequest,
)
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.event_data import (
    Build,
    BuildRequest,
    DatasetFailed,
    DatasetProgressed,
    DatasetRequested,
    DatasetStarted,
    Manifest,
    Sampling,
    SnapshotRecord,
    Window,
)
from troth_contracts.events import Event
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_domain import jobs
from troth_domain.collections import Collection, Stamp, new_record, part_of, updated
from troth_domain.commands import Command
from troth_domain.erasures import InForce, erasures_fingerprint
from troth_domain.replacements import rewritable
from troth_ledger.canonical import content_id

DatasetEvent = (
    DatasetRequested
    | DatasetStarted
    | DatasetProgressed
    | DatasetFailed
    | DatasetBuilt
    | DatasetLinked
)


class StoredDataset(NamedTuple):
    """What binding or building a dataset's rows gave."""

    table: StoredTable
    sketch: str
    counts: DatasetCounts
    timezone: str | None = None
    time_unit: TimeUnit | None = None


@dataclass(frozen=True)
class AddDataset(Command):
    request: DatasetRequest
    file: FileRecord
    labels: Mapping[str, Label]
    stored: StoredDataset

    @property
    def dataset_id(self) -> str:
        plan = self.request.temporal_plan
        has_outcomes = any(label.task != "measure" for label in self.labels.values())
        identity = {
            "table": self.stored.table.fingerprint,
            "labels": sorted(self.labels),
            "temporal_plan": plan and plan.document(),
            "holdout_id": None if has_outcomes else self.request.holdout_id,
        }
        if weight := self.request.columns.weight:  # A protocol may ask for them by this name.
            identity["weight"] = weight.strip().casefold()
        return content_id("dst", identity)


@dataclass(frozen=True)
class RequestBuild(Command):
    request: BuildRequest
    snapshot: SnapshotRecord
    observations: Mapping[str, StoredTable]
    builder_version: int

    def resolved(self, erasures: InForce) -> tuple[str, Build]:
        """The dataset's id, and all that fixes its rows, under these erasures."""
        build = Build(
            **dict(sampling_of(self.request, self.snapshot)),
            observations=dict(self.observations),
            erasures_fingerprint=erasures_fingerprint(erasures),
            builder_version=self.builder_version,
        )
        return self.id_of(build), build

    def id_of(self, build: Build) -> str:
        contents = {label_id: table.fingerprint for label_id, table in self.observations.items()}
        identity = build.document() | {"observations": contents}
        ids = [self.request.snapshot_id, list(self.request.labels)]
        return content_id("dst", [*ids, identity])


class BuildState(NamedTuple):
    job_id: str
    build: Build
    dataset: DatasetRecord | None
    in_utc: DatasetRecord | None = None
    """The same build, made before its days were counted in a time zone."""


def sampling_of(request: BuildRequest, snapshot: SnapshotRecord) -> Sampling:
    """Days are counted in the snapshot's zone, and only where it has none in the request's."""
    written = Calendar(request.timezone or snapshot.timezone, snapshot.time_unit)
    start = written.instant(request.window.start)
    end = written.instant(request.window.end, end_of_day=True)
    if start >= end:
        raise InvalidArgument("invalid_request", "The window's `start` must be before its `end`.")
    calendar = Calendar(snapshot.timezone or request.timezone, snapshot.time_unit)
    if request.temporal_plan:
        request.temporal_plan.ends(calendar)  # Refuses ends that this calendar cannot read.
    return Sampling(
        window=Window(start=start, end=end),
        split=request.split,
        temporal_plan=request.temporal_plan,
        every=request.every,
        active_within=request.active_within,
        timezone=calendar.zone,
        time_unit=calendar.time_unit,
    )


def check_identifiable(labels: Mapping[str, Label], holdout_id: str | None) -> None:
    if not labels:
        raise InvalidArgument(
            "labels_required",
            "Bind at least one label in `columns.labels`: its id to its outcome column, or to null "
            "for a measure.",
        )
    if holdout_id is None and any(label.task == "measure" for label in labels.values()):
        raise InvalidArgument(
            "holdout_id_required",
            "A measure has no outcomes by which to recognise its dataset. Name the set of units "
            "with `holdout_id`, and use that name whenever they are judged.",
        )


def add(command: AddDataset, dataset: DatasetRecord | None) -> list[Event]:
    request = command.request
    if dataset:
        return _link(dataset, request.holdout_id)
    return [
        DatasetBuilt(
            dataset_id=command.dataset_id,
            name=request.name,
            labels=tuple(sorted(command.labels)),
            holdout_id=request.holdout_id,
            temporal_plan=request.temporal_plan,
            file_digest=command.file.digest,
            columns=request.columns.model_copy(update={"features": None}),
            date_format=request.date_format if request.columns.anchor else None,
            **command.stored._asdict(),
        )
    ]


def request_build(command: RequestBuild, state: BuildState) -> list[Event]:
    request, dataset = command.request, state.dataset
    if dataset is None:
        holdout_id, links = request.holdout_id, []
        if twin := state.in_utc:
            # Calendar days can change enough outcomes to hide that these are the same targets.
            links = _link(twin, holdout_id)
            holdout_id = twin.holdout_id or holdout_id or twin.dataset_id
        return [
            *links,
            DatasetRequested(
                dataset_id=state.job_id,
                name=request.name or command.snapshot.name,
                labels=request.labels,
                holdout_id=holdout_id,
                temporal_plan=request.temporal_plan,
                snapshot_id=request.snapshot_id,
                build=state.build,
            ),
        ]
    relaunch = [part_of(dataset, DatasetRequested)] if jobs.needs_launch(dataset) else []
    return [*relaunch, *_link(dataset, request.holdout_id)]


def _link(dataset: DatasetRecord, holdout_id: str | None) -> list[Event]:
    if dataset.holdout_id is None and holdout_id is not None:
        return [DatasetLinked(dataset_id=dataset.dataset_id, holdout_id=holdout_id)]
    return []


def built(job: DatasetRecord, stored: StoredDataset, manifest: Manifest) -> DatasetBuilt:
    return DatasetBuilt(
        dataset_id=job.dataset_id,
        name=job.name,
        labels=job.labels,
        holdout_id=job.holdout_id,
        temporal_plan=job.temporal_plan,
        snapshot_id=job.snapshot_id,
        manifest=manifest.document(),
        **stored._asdict(),
    )


def evolve(dataset: DatasetRecord | None, event: DatasetEvent, stamp: Stamp) -> DatasetRecord:
    match event:
        case DatasetRequested():
            return jobs.launched(DatasetRecord, dataset, event, stamp)
        case DatasetStarted():
            return jobs.started(dataset, event)
        case DatasetFailed():
            return jobs.ended(dataset, event, stamp, progress=None)
        case DatasetBuilt():
            ready = {
                "status": "ready",
                "completed_at": stamp.time,
                "ready_position": stamp.position,
            }
            if dataset is None:
                return new_record(DatasetRecord, event, stamp, **ready)
            return updated(dataset, event, progress=None, **ready)
        case DatasetProgressed() | DatasetLinked():
            return updated(dataset, event)
    assert_never(event)


def snapshot_id_of(dataset: DatasetRecord) -> str:
    if dataset.snapshot_id is None:
        raise FailedPrecondition(
            "snapshot_required", f"Dataset {dataset.name!r} has no events. Export its rows."
        )
    return dataset.snapshot_id


def build_of(dataset: DatasetRecord) -> Build:
    snapshot_id_of(dataset)
    assert dataset.build is not None
    return dataset.build


def table_of(dataset: DatasetRecord) -> StoredTable:
    if dataset.table is None:
        raise FailedPrecondition(
            "dataset_not_ready",
            f"The build of dataset {dataset.name!r} is {dataset.status}. Wait until it is ready, "
            "or post a failed build again.",
        )
    return dataset.table


DATASETS = rewritable(
    "dst",
    Collection(
        "dataset",
        DatasetRecord,
        get_args(DatasetEvent),
        evolve,
        ("name", "holdout_id", "snapshot_id", "status"),
    ),
)

BUILD_JOBS = jobs.JobKind(
    records=DATASETS,
    consumer="troth-datasets",
    id_of=lambda job: job.dataset_id,
    started=lambda job, attempt: DatasetStarted(dataset_id=job.dataset_id, attempt=attempt),
    failed=lambda job, reason: DatasetFailed(dataset_id=job.dataset_id, reason=reason),
    progressed=lambda job, step: DatasetProgressed(dataset_id=job.dataset_id, progress=step),
)
