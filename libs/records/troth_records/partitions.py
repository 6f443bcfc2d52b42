"""Stored tables, which may be in partitions by entity. The calls block."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl

from troth_contracts.files import PartitionBlob, PartitionList, StoredTable
from troth_ledger.canonical import canonical
from troth_runtime.blobs import Blobs
from troth_runtime.jobs.cluster import ClusterSettings, open_cluster
from troth_runtime.jobs.parallel import LocalProcesses
from troth_runtime.named_blobs import blobs_of
from troth_stats.threads import thread_count
from troth_tables.fingerprints import ColumnDigests, column_digests, fingerprint_of
from troth_tables.gaps import with_gaps
from troth_tables.storage import Columns, from_parquet, to_parquet
from troth_timeline.partitions import Map, columns_of, in_turn, whole

_HASHING_TASKS = 4


@dataclass(frozen=True)
class StoredPartition:
    blobs: Blobs
    blob: str

    def load(self, columns: Columns = None) -> pl.DataFrame:
        return from_parquet(self._content(), columns)

    def _content(self) -> bytes:
        return self.blobs.get(self.blob)


def partitions_of(blobs: Blobs, table: StoredTable) -> list[StoredPartition]:
    return [StoredPartition(blobs, blob) for blob in blobs_of(blobs, table)]


def load_table(blobs: Blobs, table: StoredTable, columns: Columns = None) -> pl.DataFrame:
    """All of its rows at once."""
    return whole(partitions_of(blobs, table), columns)


def load_gaps(blobs: Blobs, table: StoredTable) -> pl.DataFrame | None:
    blob = table.erased and table.erased.gaps
    return from_parquet(blobs.get(blob)) if blob else None


@dataclass(frozen=True)
class WithGaps:
    """A whole table as one partition, with a blank row where an erasure took one."""

    blobs: Blobs
    table: StoredTable

    def load(self, columns: Columns = None) -> pl.DataFrame:
        rows, gaps = load_table(self.blobs, self.table, columns), load_gaps(self.blobs, self.table)
        return rows if gaps is None else with_gaps(rows, gaps)


def store_partition(blobs: Blobs, rows: pl.DataFrame) -> PartitionBlob:
    return PartitionBlob(blob=blobs.put(to_parquet(rows)), rows=rows.height)


def table_from(blobs: Blobs, stored: Sequence[PartitionBlob], each: Map = in_turn) -> StoredTable:
    """The table that these partitions make up, with the fingerprint that it would have whole."""
    partitions = [StoredPartition(blobs, it.blob) for it in stored]
    names = columns_of(partitions)
    # A column is hashed from its first row to its last, so only the columns can be shared out.
    tasks = min(_HASHING_TASKS, len(stored), len(names))
    shares = [names[at::tasks] for at in range(tasks)]
    digests = each(partial(_digests, partitions), shares)
    columns = {name: digest for share in digests for name, digest in share.items()}
    fingerprint = fingerprint_of(sum(it.rows for it in stored), columns)
    if len(stored) == 1:
        return StoredTable(fingerprint=fingerprint, blob=stored[0].blob)
    listed = blobs.put(canonical(PartitionList(partitions=tuple(stored)).document()))
    return StoredTable(fingerprint=fingerprint, blob=listed, partitions=len(stored))


def _digests(partitions: Sequence[StoredPartition], columns: Sequence[str]) -> ColumnDigests:
    return column_digests(partition.load(columns) for partition in partitions)


@contextmanager
def local_map() -> Iterator[Map]:
    """For work that needs this machine's disk."""
    with LocalProcesses(thread_count(), in_turn) as each:
        yield each


@contextmanager
def partition_map() -> Iterator[Map]:
    """On the Dask cluster if one is configured, and otherwise on this machine."""
    settings = ClusterSettings.from_environment()
    with open_cluster(settings) if settings.dask_address else local_map() as each:
        yield each
