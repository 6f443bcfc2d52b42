"""The percentile interval, and the guarded interval that widens it where a bootstrap is blind."""

import math
from dataclasses import dataclass

import numpy as np

from troth_stats.intervals.law import DEGENERATE, ROUNDING, Lack, Law
from troth_stats.metrics.trace import Trace, weakest
from troth_stats.student import t_critical, t_tail
from troth_stats.terms import Array, Interval, Method

_NOISE_BESIDE_UNSEEN = 0.25
"""Standard errors that are added to the allowance for unseen units."""
_SKEW_WEIGHT = 4.5
_EXTREME_WEIGHT = 3.75
_FEW_UNITS = 20

_Sides = tuple[float, float]
"""Downwards, and upwards."""


@dataclass(frozen=True, eq=False)
class Percentile:
    value: float
    ordered: Array
    """The defined resamples' values, ascending."""
    standard_error: float

    def quantiles(self, alpha: float) -> Interval:
        """The kth from each end, for k = floor((B + 1) x alpha / 2), but at least the first."""
        k = max(self._rank(alpha), 1)
        return float(self.ordered[k - 1]), float(self.ordered[-k])

    def beyond_zero(self) -> int:
        """Resamples at 0 or on the side of it where there are fewer."""
        return int(min(np.count_nonzero(self.ordered <= 0), np.count_nonzero(self.ordered >= 0)))

    def interval(self, alpha: float) -> Interval:
        lower, upper = self.quantiles(alpha)
        if self._rank(alpha):
            return lower, upper
        # The resamples do not reach so far into the tails, so the normal curve takes over.
        reach = t_critical(alpha, math.inf) * self.standard_error
        return min(lower, self.value - reach), max(upper, self.value + reach)

    def p_value(self) -> float:
        beyond = self.beyond_zero()
        counted = min(1.0, 2 * (beyond + 1) / (len(self.ordered) + 1))
        if beyond:
            return counted
        return min(counted, 2 * t_tail(abs(self.value) / self.standard_error, math.inf))

    def _rank(self, alpha: float) -> int:
        return math.floor((len(self.ordered) + 1) * alpha / 2 + 1e-9)


@dataclass(frozen=True, eq=False)
class Guarded:
    """On each side, the widest of the percentile bound, a score bound and an unseen-units bound."""

    plain: Percentile
    standard_error: float
    df: float
    slopes: _Sides
    """How fast the variance grows as the true value moves down, and as it moves up."""
    units: float
    room: _Sides
    """How far down and up the figure would be if every unit were of the worst unseen kind."""

    def interval(self, alpha: float) -> Interval:
        lower, upper = self.plain.quantiles(alpha)
        value = self.plain.value
        return min(lower, value - self._reach(alpha, 0)), max(upper, value + self._reach(alpha, 1))

    def p_value(self) -> float:
        """The smallest alpha at which the interval leaves out 0."""
        distance, side = abs(self.plain.value), int(self.plain.value < 0)
        if distance == 0:
            return 1.0
        beyond = self.plain.beyond_zero()
        # The wrong side of the value's own resamples: the percentile bound never leaves out 0.
        if (self.plain.ordered[len(self.plain.ordered) // 2] < 0) != bool(side):
            return 1.0
        percentile = self.plain.p_value() if beyond else 0.0
        error = math.hypot(self.standard_error, math.sqrt(self.slopes[side]) * math.sqrt(distance))
        score = 2 * t_tail(distance / error, self.df) if error else 0.0
        spare, room = distance - _NOISE_BESIDE_UNSEEN * self.standard_error, self.room[side]
        unseen = 2 * (1 - max(spare, 0) / room) ** self.units if spare < room and room else 0.0
        return min(1.0, max(percentile, score, unseen))

    def _reach(self, alpha: float, side: int) -> float:
        t = t_critical(alpha, self.df)
        lean = t * t * self.slopes[side] / 2
        score = lean + math.hypot(lean, t * self.standard_error)
        # A kind of unit with this share of the population stays out of alpha / 2 of all samples.
        share = -math.expm1(math.log(alpha / 2) / self.units)
        return max(score, share * self.room[side] + _NOISE_BESIDE_UNSEEN * self.standard_error)


def bootstrap_law(trace: Trace, minus: Trace | None, method: Method) -> Law | Lack:
    """Of a metric, or of its paired difference from another scorer's."""
    traces = [trace, minus] if minus else [trace]
    values = (trace.values - minus.values if minus else trace.values)[: method.resamples + 1]
    value, drawn = float(values[0]), values[1:][np.isfinite(values[1:])]
    if len(drawn) < max(2, method.resamples / 2):
        return Lack(
            "too_few_units",
            "The metric is undefined in most resamples, because it rests on very few entities. "
            "Add entities.",
        )
    error, slope = _moments(drawn)
    varies = error > ROUNDING * max(abs(part.value) for part in traces)
    plain = Percentile(value, np.sort(drawn), error)
    if method.interval == "percentile":
        return plain if varies else DEGENERATE
    support = weakest([part.support for part in traces])
    length = method.block_length or 1
    room, slopes = _known_room(trace, minus), (max(-slope, 0.0), max(slope, 0.0))
    if room is None:
        if not varies:
            return DEGENERATE
        room, slopes = _tails(trace, minus, support.count)
    # Runs of a series whose memory is as long as they are show only this share of its variance.
    seen = (2 * length**2 + 1) / (3 * length**2)
    effective = max(support.effective / length, 2.0)
    error *= math.sqrt(effective / (effective - 1) / seen)
    return Guarded(plain, error, effective - 1, slopes, max(support.count / length, 1.0), room)


def _moments(drawn: Array) -> tuple[float, float]:
    """The standard deviation, and the third cumulant over the second."""
    centred = drawn - drawn.mean()
    scale = float(np.abs(centred).max())
    if scale == 0:
        return 0.0, 0.0
    centred /= scale
    squares = centred * centred
    second, third = float(squares.sum()), float((squares * centred).sum())
    return scale * math.sqrt(second / (len(drawn) - 1)), scale * third / second


def _known_room(trace: Trace, minus: Trace | None) -> _Sides | None:
    if minus is None or trace.room is None:
        return trace.room
    return minus.room and (trace.room[0] + minus.room[1], trace.room[1] + minus.room[0])


def _tails(trace: Trace, minus: Trace | None, units: float) -> tuple[_Sides, _Sides]:
    """Room and slopes for a figure without limits, from the tails that the sample does show.

    A sample nearly always understates its population's skew, and most when it has missed the
    worst units. The constants were chosen by simulation, as the least that hold the error rate.
    """
    assert trace.deviations
    deviations = trace.deviations()
    if minus and minus.deviations:
        deviations -= minus.deviations()
    down, up = max(-float(deviations.min()), 0.0), max(float(deviations.max()), 0.0)
    largest = max(down, up)
    if largest == 0:
        return (0.0, 0.0), (0.0, 0.0)
    deviations /= largest
    squares = deviations * deviations
    second = float(squares.sum())
    skew = float((squares * deviations).sum()) / second**1.5
    lean = _SKEW_WEIGHT * skew * skew * largest * math.sqrt(second)
    pull = _EXTREME_WEIGHT / math.sqrt(units)
    slopes = pull * down + lean * (skew < 0), pull * up + lean * (skew > 0)
    # Where only a few units differ at all, as large a difference may be unseen on either side.
    differing = float(np.abs(deviations).sum()) ** 2 / second
    room = units * largest * min(1.0, _FEW_UNITS / differing)
    return (room, room), slopes
