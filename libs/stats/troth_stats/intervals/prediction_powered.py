"""A mean of human marks, sharpened by a judge's scores on every unit.

The estimate is that of prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi
and Zrnic, 2023). Its usual interval collapses when the judge agrees with every mark in a small
subset, so this one also allows for mistakes of a kind that the subset missed.

It allows for skew too. Such mistakes harm more the more the judge is trusted, so the interval
takes whichever weight makes it narrowest. A criterion's two values use their difference's weight,
so they can differ a little from each scorer's own estimate.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from troth_stats.intervals.guarded import Sides, guarded_reach
from troth_stats.power import unseen_share
from troth_stats.student import t_critical
from troth_stats.terms import Array, Interval

_USUAL_ALPHA = 0.05
_WEIGHTS_TRIED = 21
_NORM = 8
"""The seen and the unseen allowance are joined as a vector's length: nearly the larger."""


@dataclass(frozen=True, eq=False)
class PredictionPowered:
    """Any weight on the judge gives an unbiased estimate, and a weight of 0 the marks alone."""

    marks: Array
    """Of the marked units."""
    judged: Array
    """The judge's scores of the same units."""
    unmarked: Array
    """The judge's scores of all the others."""
    mark_room: Sides
    """How far below and above its mean a mark could be."""
    judge_room: Sides
    all_or_nothing: bool
    """With values of 0 or 1, the judge may be at one extreme just where people are at the other."""

    @cached_property
    def weight(self) -> float:
        """The one that gives the least variance, between 0 and 1."""
        marks, judged = self._centred
        spread = (1 + len(marks) / len(self.unmarked)) * self._judge_variance
        return min(max(float((marks * judged).mean()) / spread, 0.0), 1.0) if spread else 0.0

    @property
    def value(self) -> float:
        return self.value_at(self.weight)

    def value_at(self, weight: float) -> float:
        return float(self.marks.mean() + weight * (self.unmarked.mean() - self.judged.mean()))

    @property
    def standard_error(self) -> float:
        variance, _ = self._moments(self.weight)
        return math.sqrt(variance / len(self.marks) + self._unmarked_variance(self.weight))

    def interval(self, alpha: float) -> Interval:
        weight = self._guarded_weight
        down, up = self._reaches(weight, alpha, len(self.marks))
        centre = self.value_at(weight)
        return min(centre - down, self.value), max(centre + up, self.value)

    def p_value(self) -> float:
        """The smallest alpha at which the interval leaves out 0."""

        def leaves_out_zero(alpha: float) -> bool:
            lower, upper = self.interval(alpha)
            return lower > 0 or upper < 0

        low, high = math.log(1e-30), -1e-9
        if not leaves_out_zero(math.exp(high)):
            return 1.0
        for _ in range(45):
            middle = (low + high) / 2
            low, high = (low, middle) if leaves_out_zero(math.exp(middle)) else (middle, high)
        return math.exp(high)

    def marks_worth(self) -> int:
        """How many marks would give as narrow a 95% interval with no judge."""
        low = len(self.marks)
        high = low + len(self.unmarked)
        width = sum(self._reaches(self._guarded_weight, _USUAL_ALPHA, low))
        while low < high:
            middle = (low + high + 1) // 2
            as_wide = sum(self._reaches(0.0, _USUAL_ALPHA, middle)) >= width
            low, high = (middle, high) if as_wide else (low, middle - 1)
        return low

    @cached_property
    def _guarded_weight(self) -> float:
        """The weight that gives the narrowest interval. Leaning on the judge shrinks the variance
        that is seen, and swells the harm that a mistake which was not seen could do."""
        weights = np.linspace(0, self.weight, _WEIGHTS_TRIED).tolist()
        marked = len(self.marks)
        return float(
            min(weights, key=lambda w: sum(self._reaches(w, _USUAL_ALPHA, marked, skewed=False)))
        )

    def _reaches(self, weight: float, alpha: float, marked: int, *, skewed: bool = True) -> Sides:
        variance, third = self._moments(weight)
        t = t_critical(alpha, max(marked - 2, 1))
        slope = third / variance / marked if skewed and variance else 0.0
        error, missed = math.sqrt(variance / marked), unseen_share(marked, alpha)
        join = sum if self.all_or_nothing else max

        def reach(side: int) -> float:
            unseen = missed * join((self.mark_room[side], weight * self.judge_room[1 - side]))
            both = guarded_reach(t, error, max(slope if side else -slope, 0.0), unseen, _NORM)
            return math.hypot(both, t * math.sqrt(self._unmarked_variance(weight)))

        return reach(0), reach(1)

    def _moments(self, weight: float) -> tuple[float, float]:
        """The second and third of a mark less the weighted score."""
        (yy, yf, ff), (yyy, yyf, yff, fff) = self._products
        marked, w = len(self.marks), weight
        second = max(yy - 2 * w * yf + w * w * ff, 0.0)
        third = yyy - 3 * w * yyf + 3 * w * w * yff - w**3 * fff
        unbiased = marked / max(marked - 2, 1)
        return (second * unbiased, third * unbiased) if second > 1e-12 * yy else (0.0, 0.0)

    def _unmarked_variance(self, weight: float) -> float:
        return weight * weight * self._judge_variance / len(self.unmarked)

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        return self.marks - self.marks.mean(), self.judged - self.judged.mean()

    @cached_property
    def _products(self) -> tuple[list[float], list[float]]:
        marks, judged = self._centred
        second, third = (
            [float((marks ** (order - k) * judged**k).mean()) for k in range(order + 1)]
            for order in (2, 3)
        )
        return second, third

    @cached_property
    def _judge_variance(self) -> float:
        return float(np.concatenate([self.judged, self.unmarked]).var(ddof=1))
