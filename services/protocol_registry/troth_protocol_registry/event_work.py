"""The registry's work on event data, which runs in worker processes.

The compiled kernels are imported inside the functions, so that the API's process never loads them.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.columns import Split
from troth_contracts.event_data import (
    Build,
    Manifest,
    ObservationFile,
    SnapshotRecord,
)
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_domain.datasets import StoredDataset
from troth_protocol_registry.table_work import store_dataset
from troth_records.sealed import SealedDataset, store_table
from troth_records.snapshots import load_events, load_source
from troth_records.uploads import read_file
from troth_runtime.blobs import Blobs
from troth_tables.calendars import with_counted_times
from troth_tables.erasure import read_erased
from troth_tables.export import export, with_class_names
from troth_timeline.build.checks import check_event_types
from troth_timeline.events import bind_observations
from troth_timeline.progress import Progress

Format = Literal["parquet", "csv"]


def check_types(blobs: Blobs, snapshot: SnapshotRecord, labels: Mapping[str, Label]) -> None:
    types = pl.Series(dtype=pl.String)
    if snapshot.columns.type:
        types = load_events(blobs, snapshot, ["type"]).to_series()
    check_event_types(labels, types)


def store_observations(
    blobs: Blobs, file: FileRecord, request: ObservationFile, label: Label
) -> StoredTable:
    table = read_file(blobs, file, request)
    return store_table(blobs, bind_observations(table, request.columns, label))


def build_dataset(
    blobs: Blobs,
    dataset_id: str,
    snapshot: SnapshotRecord,
    labels: Mapping[str, Label],
    request: Build,
    erasures: Sequence[str],
    holdout_key: bytes,
    progress: Progress,
) -> tuple[StoredDataset, Manifest]:
    progress("reading the snapshot", 0)
    from troth_timeline.build.building import build

    frame, manifest = build(
        load_source(blobs, snapshot, request),
        labels,
        request,
        secret=holdout_key,
        scope=dataset_id,
        erased=read_erased(map(blobs.get, erasures)),
        progress=progress,
    )
    progress("storing the dataset", 0.5)
    return store_dataset(blobs, frame, holdout_key), manifest


def export_rows(
    dataset: SealedDataset,
    labels: Mapping[str, Label],
    split: Split,
    with_outcomes: bool,
    format: Format,
    calendar: Calendar,
) -> bytes:
    """Anchors give derived labels away, so they leave only together with the outcomes."""
    from troth_timeline.build.exports import blind_targets, development_rows

    frame = dataset.load()[0]
    if not with_outcomes:
        return export(blind_targets(frame, split), format)
    rows = frame.filter(split=split) if split == "test" else development_rows(frame, split)
    return export(with_counted_times(with_class_names(rows, labels), calendar), format)


def export_past_events(
    dataset: SealedDataset,
    snapshot: SnapshotRecord,
    split: Split,
    most: int | None,
    format: Format,
    calendar: Calendar,
) -> bytes:
    from troth_timeline.build.exports import past_events

    events = load_events(dataset.blobs, snapshot)
    return export(past_events(dataset.load()[0], events, split, most, calendar), format)
