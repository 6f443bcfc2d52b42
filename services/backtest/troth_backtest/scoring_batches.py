"""Storing what a scoring worker is given, and sealing what it answers. Both run in a worker."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import polars as pl

from troth_contracts.datasets import DatasetRecord
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_contracts.scoring import ScoringAnswer, ScoringBatch
from troth_domain.datasets import table_of
from troth_ledger.canonical import canonical
from troth_records.partitions import local_map, partitions_of, store_partition, table_from
from troth_records.sealed import store_table
from troth_records.uploads import read_file
from troth_runtime.blobs import Blobs
from troth_runtime.scratch import scratch_folder
from troth_tables.bind.scores import bind_scores
from troth_tables.storage import from_parquet, to_parquet, write_parquet
from troth_timeline.id_maps import under_real_keys
from troth_timeline.partitions import Partition, columns_of
from troth_timeline.runs import Run, key_ranges

_PARTITION = "partition"
"""The id map's column that says where an entity's events are, if there are several partitions."""
_ROWS_AT_ONCE = 1_000_000


def secret_of(events: Sequence[Partition]) -> bytes:
    """Only someone who has every event can know it, and nothing is hidden from them."""
    return _secret_and_sizes(events)[0]


def _secret_and_sizes(events: Sequence[Partition]) -> tuple[bytes, list[int]]:
    """Also how many entities each partition has."""
    secret, sizes = hashlib.sha256(b"secret\0"), []
    for partition in events:
        rows = partition.load(["entity", "time"])
        secret.update(rows["time"].to_physical().to_numpy().tobytes())
        sizes.append(len(rows["entity"].rle()))
    return secret.digest(), sizes


def store_batch(
    blobs: Blobs,
    events: Sequence[Partition],
    *,
    scope: str,
    cutoff: datetime,
    place: tuple[int, int],
    labels: Collection[str],
    dataset: DatasetRecord,
) -> ScoringBatch:
    """`place` is the step, and how many there are."""
    from troth_timeline.features import features_of
    from troth_timeline.scoring_batches import make_batch

    secret, sizes = _secret_and_sizes(events)
    if len(events) == 1:
        table, id_map = make_batch(events[0].load(), cutoff, secret, scope)
        stored = blobs.put(to_parquet(table))
    else:
        # In the partitions' order, the batch would show roughly where each key sorts.
        with scratch_folder() as scratch, local_map() as each:
            numbered = list(enumerate(zip(events, accumulate(sizes, initial=0), strict=False)))
            spill = partial(_spilled, cutoff, secret, scope, scratch)
            runs, id_maps = zip(*each(spill, numbered), strict=True)
            ranges = key_ranges(runs, _ROWS_AT_ONCE)
            in_order = (it.rows().sort("entity", maintain_order=True) for it in ranges)
            write_parquet(in_order, path := scratch / "batch.parquet")
            stored, id_map = blobs.put_file(path), pl.concat(id_maps)
    features = []
    if dataset.snapshot_id:
        features = features_of(columns_of(partitions_of(blobs, table_of(dataset))))
    return ScoringBatch(
        step=place[0],
        steps=place[1],
        cutoff=cutoff,
        entities=id_map.height,
        labels=tuple(sorted(labels)),
        events=stored,
        roster=blobs.put(to_parquet(id_map)),
        features=blobs.put(canonical({"schema_version": 1, "features": features})),
    )


def _spilled(
    cutoff: datetime,
    secret: bytes,
    scope: str,
    scratch: Path,
    numbered: tuple[int, tuple[Partition, int]],
) -> tuple[Run, pl.DataFrame]:
    from troth_timeline.scoring_batches import make_batch

    number, (events, first) = numbered
    table, id_map = make_batch(events.load(), cutoff, secret, scope, first)
    run = Run.of(table, scratch, number, _ROWS_AT_ONCE)
    return run, id_map.with_columns(pl.lit(number, pl.UInt32).alias(_PARTITION))


def store_answer(
    blobs: Blobs,
    batch: ScoringBatch,
    file: FileRecord,
    answer: ScoringAnswer,
    labels: Mapping[str, Label],
    partitions: int | None,
) -> StoredTable:
    """In as many `partitions` as the batch's snapshot has, each with the same entities."""
    id_map = from_parquet(blobs.get(batch.roster))
    table = read_file(blobs, file, answer)
    scores = under_real_keys(id_map, bind_scores(table, answer.columns, labels), batch.labels)
    if partitions is None:
        return store_table(blobs, scores)
    edges = id_map[_PARTITION].search_sorted(
        pl.int_range(partitions + 1, dtype=pl.UInt32, eager=True)
    )
    return table_from(blobs, [store_partition(blobs, scores[a:b]) for a, b in pairwise(edges)])
