"""The plain percentile interval, with the p-value that agrees with it.

Of B resamples, the bounds are the kth smallest and the kth largest, with k = floor((B + 1) x
alpha / 2). The p-value is 2 (c + 1) / (B + 1), where c resamples are at 0 or beyond it. Where k or
c is 0, the normal curve with the resamples' standard deviation carries on from the most extreme
one. So simultaneous intervals and Holm's adjustment need no further resamples.
"""

import math
from dataclasses import dataclass

import numpy as np

from troth_stats.student import t_critical, t_tail
from troth_stats.terms import Array, Interval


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

    def interval(self, alpha: float) -> Interval:
        lower, upper = self.quantiles(alpha)
        if self._rank(alpha):
            return lower, upper
        # The resamples do not reach so far into the tails, so the normal curve takes over.
        reach = t_critical(alpha, math.inf) * self.standard_error
        return min(lower, self.value - reach), max(upper, self.value + reach)

    def p_value(self) -> float:
        beyond = int(min(np.count_nonzero(self.ordered <= 0), np.count_nonzero(self.ordered >= 0)))
        counted = min(1.0, 2 * (beyond + 1) / (len(self.ordered) + 1))
        if beyond:
            return counted
        return min(counted, 2 * t_tail(abs(self.value) / self.standard_error, math.inf))

    def _rank(self, alpha: float) -> int:
        return math.floor((len(self.ordered) + 1) * alpha / 2 + 1e-9)
