"""Resamples as weights: `weights[block, unit, lane]` is how often that resample drew that unit.

A block's draws depend on the seed and the block's number alone, never on who fills it or when.

The weights are Poisson counts with a mean just under 1, topped up with uniform draws to exactly
the number of units. That is a multinomial sample, up to the rounding of the Poisson probabilities
to 16 bits. Each block has its own SFC64 generator.
"""

import math
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from troth_stats.kernel.compiling import LANES, compiled
from troth_stats.kernel.vectors import any_set, convert, load, prefetch, reinterpret, splat, store
from troth_stats.terms import Array

_LARGEST_COUNT = 8
_PART = 16
"""Lanes served by one step of four 64-bit generators."""
_AHEAD = 16
"""How many single draws ahead a unit's weights are fetched."""
TILE = 64
"""Units whose counts are made in 16 bits and then narrowed. Apart, both loops compile well."""


@lru_cache(maxsize=256)
def poisson_thresholds(units: int) -> tuple[int, ...]:
    """A uniform int16 exceeds as many of these as a Poisson count is large.

    The mean is just under 1, so that the counts' total seldom overshoots `units`.
    """
    mean = max(0.0, 1 - 3 / math.sqrt(units))
    chances = (math.exp(-mean) * mean**k / math.factorial(k) for k in range(_LARGEST_COUNT))
    return tuple(round(share * 2**16) - 2**15 - 1 for share in accumulate(chances))


@compiled
def _mix(key: Any, counter: Any) -> Any:
    """The `counter`th output of SplitMix64 from the state `key`."""
    z = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def _below(limit: int, key: Any, counter: int) -> int:
    return int(np.int64(_mix(key, counter) >> np.uint64(11)) * 2.0**-53 * limit)


@compiled
def deal(bundles: Array, first: int, each: int) -> None:
    """Put `each` units in every bundle from `first` on, by Fisher and Yates's shuffle."""
    bundle, room = first, each
    for unit in range(len(bundles)):
        other = _below(unit + 1, np.uint64(first), unit)
        bundles[unit] = bundles[other]
        bundles[other] = bundle
        room -= 1
        if not room:
            bundle, room = bundle + 1, each


@compiled
def fill_multinomial(
    weights: Array,
    seed: Any,
    first_block: int,
    strata: Array,
    thresholds: Array,
    scratch: Array,
    tile: Array,
) -> None:
    """Draw as many units from each stratum as it has. `strata` are bounds on the units.

    Independent Poisson counts are a multinomial sample of their own total, so topping them up
    with uniform draws gives one of the stratum's size. A lane that overshoots starts again.
    """
    units = weights.shape[1]
    for block in range(weights.shape[0]):
        for stratum in range(len(strata) - 1):
            key = _mix(_mix(seed, first_block + block), stratum)
            start, stop = strata[stratum], strata[stratum + 1]
            for word in range(12):
                scratch[LANES + word] = _mix(key, LANES + word)
            a, b = load(scratch, LANES, 4), load(scratch, LANES + 4, 4)
            c, step = load(scratch, LANES + 8, 4), splat(1, np.uint64, 4)
            t0, t1, t2, t3 = (thresholds[stratum, 0], thresholds[stratum, 1],
                              thresholds[stratum, 2], thresholds[stratum, 3])  # fmt: skip
            t4, t5, t6, t7 = (thresholds[stratum, 4], thresholds[stratum, 5],
                              thresholds[stratum, 6], thresholds[stratum, 7])  # fmt: skip
            drawn = splat(0, np.uint64, LANES)
            for begin in range(start, stop, TILE):
                size = min(TILE, stop - begin) * LANES
                for offset in range(0, size, _PART):
                    bits = a + b + step  # SFC64
                    a, b, c = b ^ (b >> 11), c + (c << 3), ((c << 24) ^ (c >> 40)) + bits
                    step += 1
                    u = reinterpret(bits, np.int16)
                    count = (u > t0) + (u > t1) + (u > t2) + (u > t3) + (u > t4)
                    if any_set(u > t5):
                        count += (u > t5) + (u > t6) + (u > t7)
                    store(tile, offset, count)
                subtotal, first = splat(0, np.int16, LANES), (block * units + begin) * LANES
                for offset in range(0, size, LANES):
                    counts = load(tile, offset, LANES)
                    store(weights, first + offset, convert(counts, np.uint8))
                    subtotal += counts
                drawn += convert(subtotal, np.uint64)
            store(scratch, 0, drawn)
            for lane in range(LANES):
                missing = stop - start - np.int64(scratch[lane])
                if missing < 0:
                    missing = stop - start
                    for unit in range(start, stop):
                        weights[block, unit, lane] = 0
                lane_key = _mix(key, lane)
                for draw in range(missing):
                    later = start + _below(stop - start, lane_key, draw + _AHEAD)
                    prefetch(weights, (block * units + later) * LANES)
                    weights[block, start + _below(stop - start, lane_key, draw), lane] += 1


@compiled
def fill_moving_blocks(weights: Array, seed: Any, first_block: int, length: int) -> None:
    """Draw runs of `length` consecutive units, round the end, until there are as many as units."""
    units = weights.shape[1]
    for block in range(weights.shape[0]):
        first, last = block * units * LANES, (block + 1) * units * LANES
        for offset in range(first, last, LANES):
            store(weights, offset, splat(0, np.uint8, LANES))
        # Mark where runs start and end, modulo 256. The running sum is then the weight.
        for lane in range(LANES):
            key = _mix(_mix(seed, first_block + block), lane)
            for taken in range(0, units, length):
                start = _below(units, key, taken)
                stop = start + min(length, units - taken)
                weights[block, start, lane] += 1
                if stop >= units:
                    stop -= units
                    weights[block, 0, lane] += 1
                weights[block, stop, lane] += 255
        running = splat(0, np.uint8, LANES)
        for offset in range(first, last, LANES):
            running += load(weights, offset, LANES)
            store(weights, offset, running)
