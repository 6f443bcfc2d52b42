"""The tables of a built dataset's steps. This runs in worker processes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import cast

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_contracts.scoring import ScoringAnswer
from troth_records.partitions import load_gaps
from troth_records.sealed import SealedDataset, store_table
from troth_records.snapshots import event_partitions
from troth_records.uploads import read_file
from troth_runtime.blobs import Blobs
from troth_tables.alignment import check_scores
from troth_tables.bind.scores import bind_scores
from troth_tables.erasure import drop_erased
from troth_tables.storage import Columns, from_parquet, to_parquet
from troth_timeline.id_maps import under_real_keys
from troth_timeline.partitions import InMemory, Partition

CUTOFF = datetime(1970, 1, 1, tzinfo=UTC)
"""Every target's anchor is moved here, with its events, since a date would help to link targets."""
_KEYS = ("entity", "anchor", "target", "split")


def sizes(dataset: SealedDataset) -> list[int]:
    """How many targets each step has. Each request of each step asks, so the answer is kept."""
    return _sizes(dataset.blobs.url, dataset.table, dataset.erasures)


@lru_cache(maxsize=8)
def _sizes(url: str, table: StoredTable, erasures: tuple[str, ...]) -> list[int]:
    dataset = SealedDataset(Blobs(url), table, erasures)
    erased, counts, steps = dataset.erased(), Counter[int](), 0
    for partition in dataset.partitions():
        tested = _numbered(partition, ["entity", "split"])
        # The number of steps ignores erasures, so that one in between changes no step's number.
        steps = max(steps, tested["step"].n_unique())
        counts.update(dict(drop_erased(tested, erased)[0]["step"].value_counts().rows()))
    if (gaps := load_gaps(dataset.blobs, table)) is not None:
        steps = max(steps, _numbered(InMemory(gaps), None)["step"].n_unique())
    return [counts[step + 1] for step in range(steps)]


def _numbered(partition: Partition, columns: Columns) -> pl.DataFrame:
    """Test targets, each with its `step`. Stored rows are in order of entity, then of anchor."""
    tested = partition.load(columns).filter(split="test")
    return tested.with_columns(step=pl.int_range(1, pl.len() + 1).over("entity"))


def _targets(dataset: SealedDataset, step: int, columns: Columns) -> Iterator[pl.DataFrame]:
    """One step's, by partition."""
    erased = dataset.erased()
    for partition in dataset.partitions():
        yield drop_erased(_numbered(partition, columns).filter(step=step), erased)[0]


def features(dataset: SealedDataset, step: int) -> bytes:
    from troth_timeline.build.exports import blind_targets

    targets = pl.concat(_targets(dataset, step, None))
    return to_parquet(blind_targets(targets).rename({"target": "entity"}))


def events(
    dataset: SealedDataset, snapshot: SnapshotRecord, step: int, calendar: Calendar
) -> bytes:
    from troth_timeline.build.exports import joined_past_events, past_events

    pairs = zip(
        _targets(dataset, step, _KEYS), event_partitions(dataset.blobs, snapshot), strict=True
    )
    found = joined_past_events(
        past_events(targets, events.load(), "test", calendar=calendar) for targets, events in pairs
    )
    age = pl.duration(microseconds=(pl.col("days_before_anchor") * 86_400e6).round())
    rest = pl.exclude("target", "days_before_anchor")
    return to_parquet(
        found.select(pl.col("target").alias("entity"), (pl.lit(CUTOFF) - age).alias("time"), rest)
    )


def store_answer(
    dataset: SealedDataset, file: FileRecord, answer: ScoringAnswer, labels: Mapping[str, Label]
) -> StoredTable:
    targets = pl.concat(_targets(dataset, answer.step, _KEYS))
    id_map = targets.select(entity="target", key="target").sort("key")
    scores = bind_scores(read_file(dataset.blobs, file, answer), answer.columns, labels)
    complete = under_real_keys(id_map, scores, labels)
    return store_table(dataset.blobs, complete.rename({"entity": "target"}))


def store_whole(
    dataset: SealedDataset, answers: Sequence[StoredTable]
) -> tuple[StoredTable, dict[str, int]]:
    """The answers to every step, as one score table, and its counts."""
    targets = pl.concat(rows.filter(split="test") for rows in dataset.in_turn(_KEYS))
    frame = pl.concat(from_parquet(dataset.blobs.get(each.blob)) for each in answers)
    frame = frame.join(targets, on="target", how="semi").sort("target")
    counts = check_scores(targets, frame, split="test", partial=False, name="The steps")
    return store_table(dataset.blobs, frame), cast("dict[str, int]", counts)
