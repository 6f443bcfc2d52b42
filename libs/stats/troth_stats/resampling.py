"""One pass over the resamples, for everything that the metrics have asked of it.

A request returns an array with one entry for each resample, which `run` fills. Entry 0 is the
sample itself, with every weight 1: that is the point estimate. Entries past the last resample pad
the last block.
"""

from collections.abc import Callable
from itertools import pairwise
from threading import Event

import numpy as np

from troth_stats.bundles import Bundles
from troth_stats.kernel.compiling import LANES
from troth_stats.kernel.sums import add_up, count_cells
from troth_stats.kernel.weighted import weigh_cells
from troth_stats.kernel.weights import (
    TILE,
    fill_moving_blocks,
    fill_multinomial,
    poisson_thresholds,
)
from troth_stats.terms import Array
from troth_stats.threads import parallel_map, thread_count
from troth_stats.units import Units

Reader = Callable[[Array, int], None]
"""Given some blocks of weights and the number of the first, fills those resamples' entries."""

_BATCH_BYTES = 2**18
"""Small samples take several blocks at a time, up to this size."""
_WEIGHTS_BYTES = 2**31
"""Threads are limited so that their blocks together stay below this."""
_WORTH_A_THREAD = 2**23
"""Rows times resamples."""


class Resampling:
    """Gathers requests for weighted totals, and fills them all in one pass."""

    def __init__(self, units: Units, resamples: int, seed: int, *, bundled: bool = False) -> None:
        self.units = units
        self.bundles = Bundles.of(units) if bundled and resamples else Bundles.one_per_unit(units)
        self.resamples = resamples
        self._seed = np.uint64(seed % 2**64)
        self._blocks = resamples // LANES + 1
        self.width = self._blocks * LANES
        self._columns: list[tuple[Array, Array]] = []
        self._makers: list[Callable[[], Reader | None]] = []
        self._rows: Array | None = None

    def sums(self, values: Array) -> Array:
        """The weighted sum of a float64 column that has one value for each unit."""
        sums = np.zeros(self.width)
        self._columns.append((self.bundles.total(values), sums))
        return sums

    def rows(self) -> Array:
        """Each resample's rows, by weight. Readers may use it: sums are filled before they run."""
        if self._rows is None:
            units = self.units
            fixed = units.are_alike and self.bundles.of_unit is None
            self._rows = np.full(self.width, float(units.rows)) if fixed else self.sums(units.sizes)
        return self._rows

    def counts(self, rows: Array | slice, cells: Array, size: int) -> Callable[[], Array]:
        """The weight in each of `size` cells, where row `rows[i]` is once in `cells[i]`.

        After `run`, the answer gives an array of (cell, resample).
        """
        units, cells = self.bundles.of_row[rows], cells.astype(np.uint32)
        own = None if self.units.weights is None else self.units.weights[rows]
        if self.bundles.of_unit is not None and self.bundles.count * size < len(cells):
            merged = np.bincount(units * np.uint32(size) + cells, own)
            filled = np.flatnonzero(merged)
            units, cells = np.divmod(filled.astype(np.uint32), np.uint32(size))
            own = merged[filled].astype(np.float64)
        counts = _aligned((self._blocks, size, LANES), np.uint32 if own is None else np.float64)

        def read(weights: Array, first: int) -> None:
            if own is None:
                count_cells(weights, first, units, cells, counts)
            else:
                weigh_cells(weights, first, units, cells, own, counts)

        self.read(lambda: read)
        return lambda: counts.transpose(1, 0, 2).astype(np.float64, "C").reshape(size, self.width)

    def read(self, make_reader: Callable[[], Reader]) -> None:
        """Readers are made side by side when the pass starts, because making one may sort."""
        self._makers.append(make_reader)

    def beside(self, task: Callable[[], None]) -> None:
        """Other work to share the threads while the readers are made."""
        self._makers.append(task)

    def run(self) -> None:
        if not self.units.count or not (self._columns or self._makers):
            return
        if len(self._columns) % 2:
            self._columns.append((self._columns[-1][0], np.zeros(self.width)))
        block_bytes = self.bundles.count * LANES
        threads = min(
            thread_count(),
            1 + self.units.rows * self.width // _WORTH_A_THREAD,
            max(1, _WEIGHTS_BYTES // block_bytes),
        )
        readers = [
            made for made in parallel_map(lambda make: make(), self._makers, threads) if made
        ]
        batch = max(1, min(_BATCH_BYTES // block_bytes, self._blocks // threads))
        firsts = range(0, self._blocks, batch)
        pending, abandoned = iter(firsts), Event()

        def work(_: int) -> None:
            buffer = _aligned((batch, self.bundles.count, LANES), np.uint8)
            for first in pending:
                if abandoned.is_set():
                    return
                self._process(buffer[: self._blocks - first], first, readers)

        try:
            parallel_map(work, range(min(threads, len(firsts))), threads)
        finally:  # After Ctrl-C, no thread starts another block.
            abandoned.set()
        self._columns, self._makers = [], []

    def _process(self, weights: Array, first: int, readers: list[Reader]) -> None:
        if self.resamples:
            self._draw(weights, first)
        if first == 0:
            weights[0, :, 0] = 1
        for (left, left_sums), (right, right_sums) in zip(
            self._columns[::2], self._columns[1::2], strict=True
        ):
            add_up(weights, first, left, right, left_sums, right_sums)
        for reader in readers:
            reader(weights, first)

    def _draw(self, weights: Array, first: int) -> None:
        units = self.units
        if units.block_length is not None:
            fill_moving_blocks(weights, self._seed, first, min(units.block_length, units.count))
            return
        strata = self.bundles.strata
        thresholds = [poisson_thresholds(stop - start) for start, stop in pairwise(strata)]
        plan = np.array(strata), np.array(thresholds, np.int16)
        scratch = np.empty(2 * LANES, np.uint64), np.empty(TILE * LANES, np.int16)
        fill_multinomial(weights, self._seed, first, *plan, *scratch)


def _aligned(shape: tuple[int, int, int], dtype: type[np.generic]) -> Array:
    """Zeros that start on a cache line, so that no unit's weights straddle two."""
    size = shape[0] * shape[1] * shape[2] * np.dtype(dtype).itemsize
    raw = np.zeros(size + LANES, np.uint8)
    skip = -raw.ctypes.data % LANES
    return raw[skip : skip + size].view(dtype).reshape(shape)
