"""Where a running total down a ranking passes a limit, in every resample."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from troth_metrics.replicates import SampleSize
from troth_metrics.scored import Crossing, Cut, Later, Top
from troth_stats.kernel import weighted as kernel
from troth_stats.kernel.compiling import LANES
from troth_stats.kernel.walk import AHEAD
from troth_stats.resampling import Reader, Resampling
from troth_stats.terms import Array

_ROUNDING = 1 + 2.0**-40
"""0.29 x 100 is a little under 29 in floats, and 29 rows must not count as more than that."""


def ascending(scores: Array) -> Array:
    """A stable argsort, several times as fast as NumPy's own."""
    order = np.argsort(scores)
    ordered = scores[order]
    rises = ordered[1:] != ordered[:-1]
    if rises.all():
        return order
    starts = np.flatnonzero(np.append(True, rises))
    order |= np.repeat(starts << 32, np.diff(starts, append=len(order)))
    order.sort()
    return order & (2**32 - 1)


class Descent:
    """One scorer's rows from the highest score down, with equal scores as one group."""

    def __init__(self, resampling: Resampling, positive: Array, scores: Array) -> None:
        self._resampling, self._positive, self._scores = resampling, positive, scores
        weights = resampling.units.weights
        self._weights = np.ones(len(scores)) if weights is None else weights

    def crossing(self, share: float, along: Array | None) -> Later[Crossing]:
        """See `troth_metrics.scored.Scored.crossing`."""
        whole = self._resampling.rows() if along is None else self._total(along)
        steps = self._weights if along is None else self._weights * along
        found = self._cross(steps, lambda lanes: share * _ROUNDING * whole[lanes])
        totals = self._totals

        def finish() -> Crossing:
            order, ends = self._groups
            value = self._scores[order[ends[found[kernel.GROUP].astype(np.int64)] - 1]]
            _, *above, _, hits_at, misses_at = found[: kernel.GROUP]
            return Crossing(value, above[0], above[1], hits_at, misses_at, *totals)

        return finish

    def top(self, cut: Cut, most: SampleSize) -> Later[Top]:
        """A percentage is of the weight. A list is a number of rows, whatever they weigh.

        `most` is the size of a list that holds every positive.
        """
        rows, (positives, _) = self._resampling.rows(), self._totals
        steps = self._weights if cut.is_percent else np.ones(len(self._scores))

        def limits(lanes: slice) -> Array:
            whole = rows[lanes]
            return whole * (cut.size / 100) if cut.is_percent else np.full(len(whole), cut.size)

        found = self._cross(steps, limits)

        def finish() -> Top:
            along, hits, misses, along_at, hits_at, misses_at = found[: kernel.GROUP]
            # The group across the cut is taken in part, and evenly.
            part = np.where(along_at > 0, (limits(slice(None)) - along) / along_at, 0.0)
            hits, misses = hits + part * hits_at, misses + part * misses_at
            order, ends = self._groups
            listed = np.zeros(len(order), bool)
            listed[order[: ends[int(found[kernel.GROUP, 0])]]] = True
            own = self._resampling.units.size_of(listed)
            # As with no weights, a tie across the cut adds no units to the list.
            room = float((hits[0] + misses[0]) / self._weights[listed].sum())
            count = min(max(own.count * room, 1.0), most.count)
            size = SampleSize(count, most.effective, max(own.heaviest, most.heaviest))
            return Top(np.minimum(hits, positives), 1.0, hits + misses, positives, rows, size)

        return finish

    @cached_property
    def _totals(self) -> tuple[Array, Array]:
        return self._total(self._positive), self._total(~self._positive)

    def _total(self, chosen: Array) -> Array:
        return self._resampling.sums(self._resampling.units.total(chosen.astype(np.float64)))

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        order = ascending(self._scores)[::-1]
        ordered = self._scores[order]
        ends = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
        return order, np.append(ends, [len(order)] * 2).astype(np.uint32)

    def _cross(self, steps: Array, limits_of: Callable[[slice], Array]) -> Array:
        resampling = self._resampling
        result, limits = np.zeros((kernel.GROUP + 1, resampling.width)), np.zeros(resampling.width)

        def rank() -> Reader:
            order, ends = self._groups
            units = np.zeros(len(order) + AHEAD, np.uint32)
            units[: len(order)] = resampling.bundles.of_row[order]
            weights, positive = self._weights[order], self._positive[order]
            columns = np.array([steps[order], weights * positive, weights * ~positive])

            def read(draws: Array, first: int) -> None:
                lanes = slice(first * LANES, (first + len(draws)) * LANES)
                limits[lanes] = limits_of(lanes)
                state = np.empty((kernel.GROUP + 1, LANES))
                kernel.cross(draws, first, units, columns, ends, limits, state, result)

            return read

        resampling.read(rank)
        return result
