"""The registry's work on event data, which runs in worker processes.

The compiled kernels are imported inside the functions, so that the API's process never loads them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetCounts
from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.event_data import (
    Build,
    Manifest,
    ObservationFile,
    SnapshotRecord,
)
from troth_contracts.files import FileRecord, PartitionBlob, StoredTable
from troth_contracts.labels import Label
from troth_domain.datasets import StoredDataset
from troth_domain.erasures import InForce
from troth_records.partitions import partition_map, store_partition, table_from
from troth_records.sealed import SealedDataset, store_table
from troth_records.snapshots import event_partitions, load_source
from troth_records.uploads import read_file
from troth_runtime.blobs import Blobs
from troth_runtime.jobs import memory
from troth_tables.bind.datasets import RowCounts, dataset_counts
from troth_tables.bind.stored_keys import with_accents_apart
from troth_tables.calendars import with_counted_times
from troth_tables.erasure import read_erased
from troth_tables.export import export, with_class_names
from troth_tables.overlap.sketch import Sketch, joined, sketch
from troth_timeline.build.checks import check_event_types
from troth_timeline.events import bind_observations
from troth_timeline.progress import Progress

_BYTES_TO_INDEX_A_TARGET = 500

Format = Literal["parquet", "csv"]


def check_types(blobs: Blobs, snapshot: SnapshotRecord, labels: Mapping[str, Label]) -> None:
    """It stops at the first partition by which every type that is waited for has been seen."""
    types = pl.Series(dtype=pl.String)
    for partition in event_partitions(blobs, snapshot) if snapshot.columns.type else ():
        types = pl.concat([types, partition.load(["type"]).to_series().unique()]).unique()
        with suppress(InvalidArgument):
            return check_event_types(labels, types)
    return check_event_types(labels, types)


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
    erasures: InForce,
    holdout_key: bytes,
    progress: Progress,
) -> tuple[StoredDataset, Manifest]:
    progress("reading the snapshot", 0)
    from troth_timeline.build.building import build

    with partition_map() as each:
        kept, manifest = build(
            load_source(blobs, snapshot, request),
            labels,
            request,
            partial(_keep, blobs, holdout_key),
            secret=holdout_key,
            scope=dataset_id,
            erased=read_erased(map(blobs.get, erasures)),
            check_targets=_check_indexable,
            each=each,
            progress=progress,
        )
        progress("fingerprinting the dataset", 0.8)
        table = table_from(blobs, [it.partition for it in kept], each)
    counts = DatasetCounts.model_validate(_added([it.counts for it in kept]))
    sketches = [it.sketches for it in kept if it.sketches]
    keyed = joined([it[0] for it in sketches])
    if any(len(it) > 1 for it in sketches):
        keyed = keyed.also_under(joined([it[-1] for it in sketches]))
    del kept, sketches
    erased = manifest.erased_entities + snapshot.table.erased_entities
    manifest = manifest.model_copy(update={"erased_entities": erased})
    return StoredDataset(table, blobs.put(keyed.to_bytes()), counts), manifest


class _Kept(NamedTuple):
    partition: PartitionBlob
    counts: RowCounts
    sketches: list[Sketch]
    """Of its keys, and of those keys as 0.1.0 would have read them, if that differs."""


def _keep(blobs: Blobs, holdout_key: bytes, rows: pl.DataFrame) -> _Kept:
    spellings = [rows] if rows.height else []
    if (former := with_accents_apart(rows)) is not None:
        spellings.append(rows.with_columns(former))
    sketches = [sketch(it, holdout_key) for it in spellings]
    return _Kept(store_partition(blobs, rows), dataset_counts(rows), sketches)


def _added(parts: Sequence[Any]) -> Any:
    """Counts, or maps of them to any depth."""
    if not isinstance(parts[0], Mapping):
        return sum(parts)
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: _added([part[key] for part in parts if key in part]) for key in keys}


def _check_indexable(targets: int) -> None:
    """No receipt is given while a dataset waits to be indexed, and that takes all its targets."""
    if targets > (most := memory.budget().each // _BYTES_TO_INDEX_A_TARGET):
        raise TooLarge(
            "too_many_targets",
            f"This build has {targets:,} targets, and the registry has the memory for {most:,}. "
            "Use calendar anchors (`every`) or a shorter window, or ask an admin for more memory.",
        )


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

    if split == "test" or not with_outcomes:
        rows = pl.concat(part.filter(split=split) for part in dataset.in_turn())
    else:
        rows = development_rows(dataset.in_turn(), split)
    if not with_outcomes:
        return export(blind_targets(rows, split), format)
    return export(with_counted_times(with_class_names(rows, labels), calendar), format)


def export_past_events(
    dataset: SealedDataset,
    snapshot: SnapshotRecord,
    split: Split,
    most: int | None,
    format: Format,
    calendar: Calendar,
) -> bytes:
    from troth_timeline.build.exports import joined_past_events, past_events

    targets = dataset.in_turn(["entity", "anchor", "target", "split"])
    pairs = zip(targets, event_partitions(dataset.blobs, snapshot), strict=True)
    found = (past_events(rows, events.load(), split, most, calendar) for rows, events in pairs)
    return export(joined_past_events(found), format)
