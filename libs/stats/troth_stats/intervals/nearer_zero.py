"""How much nearer to zero one signed figure is than another: |theirs| - |ours|.

An absolute value has a corner at zero, where a bootstrap of it fails. But with d = theirs - ours
and s = theirs + ours, the gain is sign(d x s) x min(|d|, |s|), and d and s are ordinary figures.
So the interval is the gain's range over their two intervals, each at half of alpha.
"""

import math
from dataclasses import dataclass

from troth_stats.intervals.distribution import DEGENERATE, NoInterval, SamplingDistribution
from troth_stats.terms import Interval


@dataclass(frozen=True)
class _Exact:
    value: float
    standard_error: float = 0.0

    def interval(self, alpha: float) -> Interval:
        return self.value, self.value

    def p_value(self) -> float:
        return float(self.value == 0)


@dataclass(frozen=True)
class _NearerZero:
    difference: SamplingDistribution
    total: SamplingDistribution
    standard_error: float

    def interval(self, alpha: float) -> Interval:
        corners = [
            math.copysign(min(abs(d), abs(s)), d * s)
            for d in self.difference.interval(alpha / 2)
            for s in self.total.interval(alpha / 2)
        ]
        return min(corners), max(corners)

    def p_value(self) -> float:
        return min(1.0, 2 * max(self.difference.p_value(), self.total.p_value()))


def nearer_zero(
    ours: float,
    theirs: float,
    difference: SamplingDistribution | NoInterval,
    total: SamplingDistribution | NoInterval,
) -> SamplingDistribution | NoInterval:
    """`difference` is the distribution of theirs - ours, and `total` that of theirs + ours."""
    if difference == DEGENERATE and ours != theirs:
        # One scorer is the other plus a constant, which is how a bias is usually corrected.
        difference = _Exact(theirs - ours)
    if isinstance(difference, NoInterval):
        return difference
    if isinstance(total, NoInterval):
        return total
    deciding = difference if ours * theirs > 0 else total
    return _NearerZero(difference, total, deciding.standard_error or total.standard_error)
