"""One walk down a ranking gives what every ranking metric needs, for a block of resamples.

A ranking is a list of steps. A step is some positives and then some negatives: either all tied,
or with every positive above every negative.

Each scorer is sorted once. A resample is one byte of weight for each unit, and 64 are handled at
once in vector registers. The point estimate is the same code with all weights 1. Counts stay
integers until the last division.
"""

import numpy as np

from troth_stats.kernel.compiling import LANES, compiled
from troth_stats.kernel.vectors import any_set, convert, load, prefetch, splat, store
from troth_stats.terms import Array

AHEAD = 64
"""How many rows ahead weights are fetched. Lists of units are padded by as many."""
POSITIVES, NEGATIVES, MISORDERED, PRECISIONS, FIRST_CUT = range(5)
"""The rows of a walk's result. Each cut has two: the positives above it, as a fraction."""
_NEVER = 2**31 - 1


@compiled
def find_steps(positives: Array, negatives: Array, keep_thresholds: bool, steps: Array) -> int:
    """Merge two ascending lists of scores into rows of (positives, negatives, tied), top first.

    A run of positives is one step, unless each of its thresholds is wanted.
    """
    p, n, count = len(positives), len(negatives), 0
    while p or n:
        p_before, n_before = p, n
        tied = p > 0 and n > 0 and positives[p - 1] == negatives[n - 1]
        if tied:
            score = positives[p - 1]
            while p and positives[p - 1] == score:
                p -= 1
            while n and negatives[n - 1] == score:
                n -= 1
        else:
            while p and (n == 0 or positives[p - 1] > negatives[n - 1]):
                if keep_thresholds and positives[p - 1] != positives[p_before - 1]:
                    break
                p -= 1
            while n and (p == 0 or negatives[n - 1] > positives[p - 1]):
                n -= 1
        steps[count, 0], steps[count, 1], steps[count, 2] = p_before - p, n_before - n, tied
        count += 1
    return count


@compiled
def _settle_cuts(state: Array, tied: int, sizes: Array, at: int, result: Array) -> None:
    """Record the hits at each cut that falls in the step just taken, and find the next cuts."""
    for lane in range(LANES):
        end = state[1, lane]
        if end < state[0, lane]:
            continue
        above, positives, negatives = state[2, lane], state[3, lane], state[4, lane]
        start, upcoming = end - positives - negatives, _NEVER
        for cut in range(sizes.shape[0]):
            size = sizes[cut, at + lane]
            if size > end:
                upcoming = min(upcoming, size)
            elif size > start:
                hits, over = above + min(size - start, positives), 1
                if tied and positives and negatives:
                    over = end - start
                    hits = above * over + (size - start) * positives
                result[FIRST_CUT + 2 * cut, at + lane] = hits
                result[FIRST_CUT + 2 * cut + 1, at + lane] = over
        state[0, lane] = upcoming


@compiled
def walk(
    weights: Array,
    first_block: int,
    positive_units: Array,
    negative_units: Array,
    steps: Array,
    with_precisions: bool,
    sizes: Array,
    state: Array,
    result: Array,
) -> None:
    """Fill `result[:, resample]`. `sizes[cut, resample]` is how many rows are above each cut.

    MISORDERED counts a negative above a positive twice and a tie once. PRECISIONS is the sum,
    over the positives, of the precision at their score.
    """
    zero = splat(0, np.uint32, LANES)
    width = result.shape[1]
    for block in range(weights.shape[0]):
        base, at = block * weights.shape[1] * LANES, (first_block + block) * LANES
        positives_above = negatives_above = zero
        misordered = splat(0, np.uint64, LANES)
        precisions = splat(0.0, np.float64, LANES)
        store(state, 0, zero + 1)
        cuts_remain = sizes.shape[0] > 0
        p = n = np.uint32(0)
        for step in range(len(steps)):
            positives = negatives = zero
            for _ in range(steps[step, 0]):
                prefetch(weights, base + positive_units[p + AHEAD] * LANES)
                counts = load(weights, base + positive_units[p] * LANES, LANES)
                positives += convert(counts, np.uint32)
                p = np.uint32(p + 1)
            for _ in range(steps[step, 1]):
                prefetch(weights, base + negative_units[n + AHEAD] * LANES)
                counts = load(weights, base + negative_units[n] * LANES, LANES)
                negatives += convert(counts, np.uint32)
                n = np.uint32(n + 1)
            tied = negatives * steps[step, 2]
            outranked_by = convert(negatives_above + negatives_above + tied, np.uint64)
            misordered += convert(positives, np.uint64) * outranked_by
            hits = positives_above + positives
            if with_precisions:
                flagged = hits + negatives_above + tied
                precision = convert(hits, np.float64) / convert(
                    flagged + (flagged == 0), np.float64
                )
                precisions += convert(positives, np.float64) * precision
            negatives_above += negatives
            if cuts_remain:
                rows = hits + negatives_above
                if any_set(rows + 1 > load(state, 0, LANES)):
                    store(state, LANES, rows)
                    store(state, 2 * LANES, positives_above)
                    store(state, 3 * LANES, positives)
                    store(state, 4 * LANES, negatives)
                    _settle_cuts(state, steps[step, 2], sizes, at, result)
                    cuts_remain = any_set(zero + _NEVER > load(state, 0, LANES))
            positives_above = hits
        store(result, POSITIVES * width + at, convert(positives_above, np.float64))
        store(result, NEGATIVES * width + at, convert(negatives_above, np.float64))
        store(result, MISORDERED * width + at, convert(misordered, np.float64))
        store(result, PRECISIONS * width + at, precisions)
