"""The guarded interval. A bootstrap cannot draw what the sample missed, so it allows for that."""

import math
from dataclasses import dataclass

import numpy as np

from troth_stats.intervals.percentile import Percentile
from troth_stats.student import t_critical, t_tail
from troth_stats.terms import Array, Interval

Sides = tuple[float, float]
"""Downwards, and upwards."""

# Chosen by simulation, on other seeds than those of tests/calibration.
_SKEW_WEIGHT = 14.0
_EXTREME_WEIGHT = 3.5
_FEW_UNITS = 20


@dataclass(frozen=True, eq=False)
class Guarded:
    """On each side, the wider of the percentile bound and a score bound with room to spare."""

    plain: Percentile
    standard_error: float
    df: float
    slopes: Sides
    """How fast the variance grows as the true value moves."""
    units: float
    room: Sides
    """How far the figure would move if every unit were of the worst unseen kind."""
    norm: int
    """The two allowances are combined as a vector's length: 2 adds their squares, and a higher
    norm comes closer to taking the larger."""

    def interval(self, alpha: float) -> Interval:
        lower, upper = self.plain.quantiles(alpha)
        t = t_critical(alpha, self.df)
        down, up = self._reach(t, alpha, 0), self._reach(t, alpha, 1)
        return min(lower, self.plain.value - down), max(upper, self.plain.value + up)

    def p_value(self) -> float:
        """The smallest alpha at which the interval leaves out 0."""
        value, side = self.plain.value, int(self.plain.value < 0)
        if abs(value) <= self._reach(0.0, 1.0, side):
            return 1.0
        ordered = self.plain.ordered
        beyond = int(np.count_nonzero(ordered >= 0 if side else ordered <= 0))
        percentile = 2 * (beyond + 1) / (len(ordered) + 1) if beyond else 0.0
        return min(1.0, max(percentile, 2 * t_tail(self._t_to_reach(abs(value), side), self.df)))

    def _reach(self, t: float, alpha: float, side: int) -> float:
        # The h that solves h^2 = t^2 x (variance + slope x h), as in Wilson's interval.
        lean = t * t * self.slopes[side] / 2
        score = lean + math.hypot(lean, t * self.standard_error)
        # A kind of unit with this share of the population stays out of alpha / 2 of all samples.
        unseen = -math.expm1(math.log(max(alpha / 2, 1e-300)) / self.units) * self.room[side]
        less, more = sorted((score, unseen))
        return more and more * math.pow(1 + (less / more) ** self.norm, 1 / self.norm)

    def _t_to_reach(self, distance: float, side: int) -> float:
        """By the Illinois method. The reach grows with t, and nearly in step."""

        def excess(t: float) -> float:
            return self._reach(t, 2 * t_tail(t, self.df), side) / distance - 1

        a, b = 0.0, 2.0
        at_a, at_b = excess(a), excess(b)
        while at_b < 0 and b < 1e30:
            a, at_a, b = b, at_b, 2 * b
            at_b = excess(b)
        for _ in range(100 if at_b >= 0 else 0):
            if abs(at_b) < 1e-13 or at_a == at_b:
                break
            t = b - at_b * (b - a) / (at_b - at_a)
            at_t = excess(t)
            a, at_a = (b, at_b) if at_t * at_b < 0 else (a, at_a / 2)
            b, at_b = t, at_t
        return b


def seen_tails(deviations: Array, units: float) -> tuple[Sides, Sides]:
    """Room and slopes for a figure without limits, from how far each unit moves it.

    A sample nearly always understates its population's skew, and most when it has missed the
    worst units. So the slope on the long side grows faster than the skew that is seen.
    """
    down, up = max(-float(deviations.min()), 0.0), max(float(deviations.max()), 0.0)
    largest = max(down, up)
    if largest == 0:
        return (0.0, 0.0), (0.0, 0.0)
    scaled = deviations / largest
    sizes, powers = np.abs(scaled), scaled * scaled
    first, second = float(sizes.sum()), float(powers.sum())
    skew = float(np.multiply(powers, scaled, out=powers).sum()) / second**1.5
    # One outlier makes a skew by itself, but hardly moves this milder measure of lopsidedness.
    np.multiply(np.sqrt(sizes, out=sizes), scaled, out=powers)
    lopsided = float(powers.sum()) / float(np.abs(powers, out=powers).sum())
    lean = _SKEW_WEIGHT * skew * skew * abs(lopsided) * largest * math.sqrt(second)
    pull = _EXTREME_WEIGHT / math.sqrt(units)
    slopes = (
        pull * down + (lean if max(skew, lopsided) < 0 else 0.0),
        pull * up + (lean if min(skew, lopsided) > 0 else 0.0),
    )
    # Where only a few units differ at all, as large a difference may be unseen on either side.
    room = units * largest * min(1.0, _FEW_UNITS * second / first**2)
    return (room, room), slopes
