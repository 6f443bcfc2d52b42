"""The guarded interval. A bootstrap cannot draw what the sample missed, so it allows for that.

On each side it is the wider of the percentile bound and a reach that combines two allowances.

The score allowance h solves h^2 = t^2 (v + s h), as Wilson's interval does:

- m is the units that the metric rests on: the rarest class for `auc` and the like, the flagged for
  `precision`, those and the positives for `f1`, and all for an average. Where entities differ in
  size, it is Kish's effective number.
- t is Student's quantile on m - 1 degrees of freedom.
- v is the resamples' variance, times m / (m - 1).
- s is how fast the variance grows on that side: the resamples' third cumulant over their second, or
  0 on the short side.

Under serial dependence, m counts blocks of length L, and v is raised by 3 L^2 / (2 L^2 + 1). That
is the part of the variance that blocks miss when each value sums the last L periods.

The unseen allowance is q times the room. A kind of unit with the share q = 1 - (alpha / 2)^(1/m)
stays out of alpha / 2 of all samples. For a list, m is at most the entities in it, and for a
ranking by score it counts entities of any size alike. The room is how far such units could move the
figure:

- For counts, and averages with bounds, one scorer is at its worst and the other at its best.
- For other bounded metrics, such as `auc`, one is at its extreme and the other as usual.
- For unbounded ones, it is the largest difference seen in a unit, which fades once more than about
  20 units differ.

The two allowances combine as the eighth root of the sum of their eighth powers, or for an unbounded
metric with fourth powers.
"""

import math
from dataclasses import dataclass

import numpy as np

from troth_stats.intervals.percentile import Percentile
from troth_stats.power import unseen_share
from troth_stats.student import t_critical, t_tail
from troth_stats.terms import Interval

Sides = tuple[float, float]
"""Downwards, and upwards."""


def guarded_reach(t: float, error: float, slope: float, unseen: float, norm: int) -> float:
    """How far one bound lies from the estimate: a score bound, joined with the unseen allowance."""
    # The h that solves h^2 = t^2 x (variance + slope x h), as in Wilson's interval.
    lean = t * t * slope / 2
    less, more = sorted((lean + math.hypot(lean, t * error), unseen))
    return more and more * math.pow(1 + (less / more) ** norm, 1 / norm)


@dataclass(frozen=True, eq=False)
class Guarded:
    """On each side, the wider of the percentile bound and a padded score bound."""

    plain: Percentile
    standard_error: float
    df: float
    slopes: Sides
    """How fast the variance grows as the true value moves."""
    units: float
    headroom: Sides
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
        unseen = unseen_share(self.units, alpha) * self.headroom[side]
        return guarded_reach(t, self.standard_error, self.slopes[side], unseen, self.norm)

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
