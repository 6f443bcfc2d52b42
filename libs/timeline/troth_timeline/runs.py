"""Sorting more rows than fit in memory. Sorted runs wait on disk, and are read by key range."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa

_SAMPLES_IN_A_PARTITION = 256
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Run:
    """Rows that are sorted by `entity`, in an Arrow file, with a sample of their keys."""

    path: Path
    sample: pl.Series

    @classmethod
    def of(cls, rows: pl.DataFrame, folder: Path, number: int, partition_rows: int) -> Self:
        """Each run `number` samples from another start, or all would offer the same few keys."""
        stride, path = _stride(partition_rows), folder / f"{uuid4()}.arrow"
        table = rows.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, table.schema) as file:
            file.write_table(table)
        keys = rows["entity"].gather_every(stride, int(number * _GOLDEN % 1 * stride))
        return cls(path, pl.Series(keys.to_list(), dtype=pl.String))  # It keeps no other text.


@dataclass(frozen=True)
class KeyRange:
    """The keys from `start` up to `stop`, in some runs."""

    paths: Sequence[Path]
    start: str
    stop: str | None

    def rows(self) -> pl.DataFrame:
        """One run's after another's, so they have yet to be sorted."""
        return pl.concat(map(self._rows_of, self.paths), rechunk=True)

    def _rows_of(self, path: Path) -> pl.DataFrame:
        with pa.memory_map(str(path)) as file:
            table = pa.ipc.open_file(file).read_all()
            keys, text = table["entity"], pa.LargeStringScalar.as_py
            first = bisect_left(keys, self.start, key=text)
            last = len(keys) if self.stop is None else bisect_left(keys, self.stop, key=text)
            # A copy, so that the pages which were searched do not stay in memory.
            return pl.DataFrame(pa.concat_batches(table[first:last].to_batches() or _none(table)))


def _none(table: pa.Table) -> list[pa.RecordBatch]:
    return [pa.RecordBatch.from_pylist([], table.schema)]


def key_ranges(runs: Sequence[Run], partition_rows: int) -> list[KeyRange]:
    """Ranges of about `partition_rows` rows, in order. An entity is never divided."""
    sample = pl.concat(run.sample for run in runs).sort()
    count = -(-len(sample) * _stride(partition_rows) // partition_rows)
    cuts = sample.gather(np.arange(1, count) * len(sample) // max(count, 1))
    starts = sorted(set(cuts) - set(sample.head(1)))
    paths = [run.path for run in runs]
    return [KeyRange(paths, start or "", stop) for start, stop in pairwise([None, *starts, None])]


def _stride(partition_rows: int) -> int:
    return max(1, partition_rows // _SAMPLES_IN_A_PARTITION)
