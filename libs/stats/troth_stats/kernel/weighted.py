"""The loops for rows that have weights of their own, whose totals are floats and not counts.

`draws` is what the other loops call `weights`: how often each resample drew each unit. Rows are
added in the order given, so that order must not depend on the machine.
"""

from typing import Any

import numpy as np

from troth_stats.kernel.compiling import LANES, compiled
from troth_stats.kernel.vectors import any_set, convert, exceeds, load, prefetch, splat, store
from troth_stats.kernel.walk import AHEAD, MISORDERED, NEGATIVES, POSITIVES, PRECISIONS
from troth_stats.terms import Array

ALONG, HITS, MISSES = range(3)
"""The columns of the rows that `cross` walks, and of each of the two totals that it gives."""
ABOVE, AT, GROUP = 0, 3, 6
"""Where those totals start in its result, and the row that has the group's number."""
_TINY = 2.0**-1000
"""Added to a divisor, it turns 0 / 0 into 0 and changes no other quotient."""


@compiled
def _drawn(draws: Array, at: int) -> Any:
    return convert(convert(load(draws, at, LANES), np.int32), np.float64)


@compiled
def weigh_cells(
    draws: Array, first_block: int, units: Array, cells: Array, weights: Array, totals: Array
) -> None:
    """Add each listed row's weight, as often as it was drawn, to `totals[block, its cell]`."""
    for block in range(draws.shape[0]):
        source = block * draws.shape[1] * LANES
        target = (first_block + block) * totals.shape[1] * LANES
        for entry in range(len(units)):
            weight = _drawn(draws, source + units[entry] * LANES) * weights[entry]
            at = target + cells[entry] * LANES
            store(totals, at, load(totals, at, LANES) + weight)


@compiled
def weighted_walk(
    draws: Array,
    first_block: int,
    positive_units: Array,
    positive_weights: Array,
    negative_units: Array,
    negative_weights: Array,
    steps: Array,
    with_precisions: bool,
    result: Array,
) -> None:
    """The totals of `walk.walk`, without its cuts. A pair weighs the product of its rows."""
    zero = splat(0.0, np.float64, LANES)
    width = result.shape[1]
    for block in range(draws.shape[0]):
        base, at = block * draws.shape[1] * LANES, (first_block + block) * LANES
        hits = misses = misordered = precisions = zero
        p = n = np.uint32(0)
        for step in range(len(steps)):
            positives, misses_above = zero, misses
            for _ in range(steps[step, 0]):
                prefetch(draws, base + positive_units[p + AHEAD] * LANES)
                positives += _drawn(draws, base + positive_units[p] * LANES) * positive_weights[p]
                p = np.uint32(p + 1)
            for _ in range(steps[step, 1]):
                prefetch(draws, base + negative_units[n + AHEAD] * LANES)
                misses += _drawn(draws, base + negative_units[n] * LANES) * negative_weights[n]
                n = np.uint32(n + 1)
            flagged = misses if steps[step, 2] else misses_above
            misordered += positives * (misses_above + flagged)
            hits += positives
            if with_precisions:
                precisions += positives * (hits / (hits + flagged + _TINY))
        store(result, POSITIVES * width + at, hits)
        store(result, NEGATIVES * width + at, misses)
        store(result, MISORDERED * width + at, misordered)
        store(result, PRECISIONS * width + at, precisions)


@compiled
def cross(
    draws: Array,
    first_block: int,
    units: Array,
    columns: Array,
    ends: Array,
    limits: Array,
    state: Array,
    result: Array,
) -> None:
    """Find the first group of rows that takes each resample's total of ALONG past its limit.

    Group i stops before row `ends[i]`. The last is empty, and is found where no other is.
    """
    zero = splat(0.0, np.float64, LANES)
    pending = GROUP * LANES
    for block in range(draws.shape[0]):
        base, at = block * draws.shape[1] * LANES, (first_block + block) * LANES
        along = hits = misses = zero
        store(state, pending, load(limits, at, LANES))
        row, unsettled = np.uint32(0), LANES
        for group in range(len(ends)):
            more_along = more_hits = more_misses = zero
            while row < ends[group]:
                prefetch(draws, base + units[row + AHEAD] * LANES)
                drawn = _drawn(draws, base + units[row] * LANES)
                more_along += drawn * columns[ALONG, row]
                more_hits += drawn * columns[HITS, row]
                more_misses += drawn * columns[MISSES, row]
                row = np.uint32(row + 1)
            reached, last = along + more_along, group == len(ends) - 1
            if last or any_set(exceeds(reached, load(state, pending, LANES))):
                for place, total in enumerate(
                    (along, hits, misses, more_along, more_hits, more_misses)
                ):
                    store(state, place * LANES, total)
                for lane in range(LANES):
                    limit = state[GROUP, lane]
                    if state[ABOVE, lane] + state[AT, lane] > limit or (last and limit < np.inf):
                        for place in range(GROUP):
                            result[place, at + lane] = state[place, lane]
                        result[GROUP, at + lane] = group
                        state[GROUP, lane] = np.inf
                        unsettled -= 1
                if not unsettled:
                    break
            along = reached
            hits += more_hits
            misses += more_misses
