"""Weighted sums and weighted counts, in the order of the units."""

import numpy as np

from troth_stats.kernel.compiling import LANES, compiled
from troth_stats.kernel.vectors import convert, load, prefetch, splat, store
from troth_stats.terms import Array

_TILE = 256
"""Units whose weights stay in the first-level cache. Subtotals by tile also limit rounding."""
_PART = 16
"""Lanes whose sums for two columns fit in registers."""


@compiled
def add_up(
    weights: Array, first_block: int, left: Array, right: Array, left_sums: Array, right_sums: Array
) -> None:
    """Add two columns, of one value for each unit, into their sums for each resample."""
    units = weights.shape[1]
    for block in range(weights.shape[0]):
        for begin in range(0, units, _TILE):
            for lane in range(0, LANES, _PART):
                a = b = splat(0.0, np.float64, _PART)
                # Each of a tile's passes fetches its share of the next tile.
                ahead = (block * units + begin + _TILE) * LANES + lane * _TILE - begin * _PART
                for unit in range(np.uint64(begin), np.uint64(min(begin + _TILE, units))):
                    prefetch(weights, ahead + np.int64(unit) * _PART)
                    counts = load(weights, (block * units + np.int64(unit)) * LANES + lane, _PART)
                    weight = convert(convert(counts, np.int32), np.float64)
                    a += weight * left[unit]
                    b += weight * right[unit]
                at = (first_block + block) * LANES + lane
                store(left_sums, at, load(left_sums, at, _PART) + a)
                store(right_sums, at, load(right_sums, at, _PART) + b)


@compiled
def count_cells(
    weights: Array, first_block: int, units: Array, cells: Array, counts: Array
) -> None:
    """Add the weight of each listed unit to `counts[block, its cell]`."""
    for block in range(weights.shape[0]):
        source = block * weights.shape[1] * LANES
        target = (first_block + block) * counts.shape[1] * LANES
        for entry in range(len(units)):
            weight = convert(load(weights, source + units[entry] * LANES, LANES), np.uint32)
            at = target + cells[entry] * LANES
            store(counts, at, load(counts, at, LANES) + weight)
