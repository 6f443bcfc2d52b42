"""A quantile, bounded by order statistics. A bootstrap of one passes falsely in small samples.

The number of independent values below the true quantile is binomial, whatever their distribution.
So two of the sorted values bound it exactly, and with too few values nothing does.

A difference joins the two scorers' bounds by Zou and Donner's MOVER, with the correlation of
their tails at its lower bound. An entity's rows count as one unit, or as more where the tail is
spread over many entities even after allowing for unseen ones that lie wholly in it. A block of time
counts as one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from troth_metrics.catalog import units_to_bound
from troth_metrics.replicates import Replicates
from troth_stats.student import binomial_tail, t_critical
from troth_stats.terms import Array, Interval
from troth_stats.units import Units

_ROUNDING = 2.0**-40
"""0.07 x 100 is a little over 7 in floats, and the 7th value must still reach it."""
_SMALLEST_ALPHA = 1e-300


class OrderStatistics:
    """One run's values in order. Its quantile is the least that has `level` of the weight."""

    def __init__(self, values: Array, level: float, units: Units) -> None:
        self.level, self._units, self._values = level, units, values
        if units.weights is None:
            self._ordered, self._running = np.sort(values), np.arange(1.0, units.rows + 1)
        else:
            order = np.argsort(values, kind="stable")
            self._ordered, self._running = values[order], np.cumsum(units.weights[order])
        self.value, self.size = self._reaching(level), units.everyone

    def reach(self, alpha: float) -> Interval:
        """How far below and above the value its bounds lie. Infinite with too few units."""
        count = self.independent(alpha)
        below = _most_unlikely(count, self.level, alpha / 2)
        above = _most_unlikely(count, 1 - self.level, alpha / 2)
        if below < 0 or above < 0:
            return math.inf, math.inf
        lower = self._reaching(below / count + 2 * _ROUNDING)
        return max(self.value - lower, 0.0), max(
            self._reaching(1 - above / count) - self.value, 0.0
        )

    def independent(self, alpha: float) -> int:
        """How many independent values these rows are worth.

        At worst an entity's rows are all alike, and it is worth one. They are worth more as far as
        the tail is seen to be spread over many entities, after allowing for as many entities that
        lie wholly in the tail as a sample could miss.
        """
        units = self._units
        if units.are_alike and units.block_length is None:
            return units.count
        fewest = units.everyone.effective / (units.block_length or 1)
        seen, typical, most = self._spread
        unseen = -math.log(alpha / 2) * typical / (self.level * (1 - self.level))
        padded = 0.0 if units.block_length else units.rows**2 / (seen + unseen)
        return math.floor(min(max(fewest, padded), most) * (1 + _ROUNDING))

    @cached_property
    def deviations(self) -> Array:
        """How much more of each unit lies in the tail than is usual."""
        upper = self.level >= 0.5
        return self._deviations(self._values > self.value if upper else self._values < self.value)

    @cached_property
    def spread_seen(self) -> float:
        """The standard deviation of the quantile, roughly, for planning a sample's size."""
        count = max(self.independent(0.05), 1)
        step = 2 * math.sqrt(self.level * (1 - self.level) / count)
        return (self._reaching(self.level + step) - self._reaching(self.level - step)) / 4

    @cached_property
    def _spread(self) -> tuple[float, float, float]:
        """The variance of the tail's weight over a single row's, a unit's mean squared weight, and
        the most independent values that the rows could be worth."""
        units, seen = self._units, 0.0
        for beyond in (self._values > self.value, self._values >= self.value):
            if 0 < (share := float(np.average(beyond, weights=units.weights))) < 1:
                variance = float(np.square(self._deviations(beyond)).sum())
                seen = max(seen, variance / (share * (1 - share)))
        squares = units.rows if units.weights is None else float(np.square(units.weights).sum())
        return seen, float(np.square(units.sizes).mean()), units.rows**2 / max(seen, squares)

    def _deviations(self, chosen: Array) -> Array:
        by_unit = self._units.total(chosen.astype(np.float64))
        moved: Array = by_unit - by_unit.sum() / self._units.rows * self._units.sizes
        return moved

    def _reaching(self, share: float) -> float:
        place = np.searchsorted(self._running, (share - _ROUNDING) * self._running[-1])
        return float(self._ordered[min(place, len(self._ordered) - 1)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantile(Replicates):
    """A scorer's quantile, which is the mean of its runs'. Nothing of it is resampled."""

    runs: tuple[OrderStatistics, ...]

    @classmethod
    def of(cls, runs: Sequence[OrderStatistics]) -> "Quantile":
        return cls(np.array([np.mean([run.value for run in runs])]), runs[0].size, runs=(*runs,))

    def reach(self, alpha: float) -> Interval:
        down, up = np.mean([run.reach(alpha) for run in self.runs], axis=0).tolist()
        return down, up


@dataclass(frozen=True, eq=False)
class QuantileBounds:
    """Of one quantile, or of a difference: by Zou and Donner's recovery of variance estimates."""

    own: Quantile
    minus: Quantile | None

    @property
    def standard_error(self) -> float:
        ours, theirs = (
            float(np.mean([run.spread_seen for run in side.runs])) if side else 0.0
            for side in (self.own, self.minus)
        )
        return self._joined(ours, theirs, 0.05)

    def interval(self, alpha: float) -> Interval:
        (down, up), value = self.own.reach(alpha), self.own.value
        if self.minus:
            their_down, their_up = self.minus.reach(alpha)
            down, up = self._joined(down, their_up, alpha), self._joined(up, their_down, alpha)
            value -= self.minus.value
        # Bounds may coincide where values repeat. That is precision, and no lack of evidence.
        least = 2 * math.ulp(max(abs(self.own.value), abs(self.minus.value) if self.minus else 0))
        return value - max(down, least), value + max(up, least)

    def p_value(self) -> float:
        """The interval changes in steps, so this is the largest alpha at which it holds 0."""

        def holds_zero(alpha: float) -> bool:
            lower, upper = self.interval(alpha)
            return lower <= 0 <= upper

        if holds_zero(1.0):
            return 1.0
        holds, excludes = math.log(_SMALLEST_ALPHA), 0.0
        while excludes - holds > 1e-5:
            middle = (holds + excludes) / 2
            holds, excludes = (
                (middle, excludes) if holds_zero(math.exp(middle)) else (holds, middle)
            )
        return math.exp(excludes)

    def shortage(self, alpha: float) -> str:
        """Why there is no interval at this level."""
        runs = [*self.own.runs, *(self.minus.runs if self.minus else ())]
        level, worth = runs[0].level, min(run.independent(alpha) for run in runs)
        needed = units_to_bound(level, alpha)
        return (
            f"It takes {needed:,} independent units to bound the {level:g} quantile, and these are "
            f"worth {worth:,}. Add more, or judge a quantile nearer the middle."
        )

    def _joined(self, ours: float, theirs: float, alpha: float) -> float:
        if not (self.minus and math.isfinite(ours + theirs)):
            return ours + theirs
        # The correlation rests on the few units in the tail, so it is taken at its lower bound.
        seen, in_tail = self._correlation
        doubt = t_critical(alpha, math.inf) / math.sqrt(in_tail)
        correlation = max(seen - doubt, min(seen, 0.0))
        return math.sqrt(max(ours**2 + theirs**2 - 2 * correlation * (ours * theirs), 0.0))

    @cached_property
    def _correlation(self) -> tuple[float, float]:
        """Between the two scorers' tails, and how many independent values lie in one."""
        assert self.minus
        sides = self.own, self.minus
        ours, theirs = (sum(run.deviations for run in side.runs) for side in sides)
        scale = math.sqrt(float(np.square(ours).sum()) * float(np.square(theirs).sum()))
        level = self.own.runs[0].level
        count = min(run.independent(0.05) for side in sides for run in side.runs)
        in_tail = max(count * min(level, 1 - level), 1.0)
        return float(np.sum(ours * theirs)) / scale if scale else 0.0, in_tail


@lru_cache(maxsize=4096)
def _most_unlikely(count: int, chance: float, tail: float) -> int:
    """The largest k for which P(at most k of `count`) is at most `tail`, or -1."""
    mean = count * chance
    k = math.floor(mean - t_critical(2 * tail, math.inf) * math.sqrt(mean * (1 - chance)))
    k = min(max(k, -1), count - 1)
    while k >= 0 and binomial_tail(k, count, chance) > tail:
        k -= 1
    while k + 1 < count and binomial_tail(k + 1, count, chance) <= tail:
        k += 1
    return k
