"""The figures that an analysis gives. Undefined is None with a reason, never NaN."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from troth_contracts.evidence import Guard, Unbounded
from troth_stats.intervals.counts import ClopperPearson, Tango
from troth_stats.intervals.distribution import NoInterval, SamplingDistribution
from troth_stats.intervals.guarded import Guarded
from troth_stats.intervals.quantiles import QuantileBounds
from troth_stats.intervals.quotient import Quotient
from troth_stats.student import t_critical
from troth_stats.terms import Interval

Limits = tuple[float | None, float | None]

_HAVE_GUARDS = (Guarded, Quotient, Tango, ClopperPearson)
_GUARDED_FROM = 1.25
"""A guard is named where a bound lies so many times as far out as the normal curve would put it."""


@dataclass(frozen=True)
class _Figure:
    """A figure's sampling distribution, or why it has none."""

    distribution: SamplingDistribution | NoInterval
    limits: Limits
    """The least and the most that the figure can be."""
    unbounded: Unbounded | None = field(default=None, kw_only=True)
    """What nothing bounds, so that the interval cannot speak for cases that the sample lacks."""

    @property
    def reason(self) -> str | None:
        return self.distribution.reason if isinstance(self.distribution, NoInterval) else None

    @property
    def detail(self) -> str | None:
        return self.distribution.detail if isinstance(self.distribution, NoInterval) else None

    @property
    def standard_error(self) -> float | None:
        return (
            None if isinstance(self.distribution, NoInterval) else self.distribution.standard_error
        )

    def at(self, alpha: float) -> Self:
        """With a `reason` if there are too few units for this level, as a quantile's may be."""
        if self.reason or self.interval(alpha):
            return self
        detail = "There are too few units to bound this quantile. Add more."
        if isinstance(self.distribution, QuantileBounds):
            detail = self.distribution.shortage(alpha)
        return replace(self, distribution=NoInterval("too_few_units", detail))

    def interval(self, alpha: float = 0.05) -> Interval | None:
        """Two-sided, at level 1 - alpha. None exactly when `at(alpha)` has a `reason`."""
        if isinstance(self.distribution, NoInterval):
            return None
        lower, upper = self.distribution.interval(alpha)
        if not math.isfinite(upper - lower):
            return None
        lowest, highest = self.limits
        # Adding 0.0 turns a negative zero into a plain one.
        return (
            max(lower, -math.inf if lowest is None else lowest) + 0.0,
            min(upper, math.inf if highest is None else highest) + 0.0,
        )

    def _guard(self, value: float | None, alpha: float, ends: int) -> Guard | None:
        interval, error = self.interval(alpha), self.standard_error
        if value is None or interval is None or error is None:
            return None
        if not isinstance(self.distribution, _HAVE_GUARDS):
            return None
        reach = max(abs(end - value) for end in list(interval)[:ends])
        if reach <= _GUARDED_FROM * t_critical(alpha, math.inf) * error:
            return None
        return "long_tail" if self.unbounded == "loss" else "unseen_cases"


@dataclass(frozen=True)
class MetricEstimate(_Figure):
    """One scorer's metric."""

    value: float | None

    def guard(self, alpha: float = 0.05) -> Guard | None:
        """What sets either bound, if the variation that was seen does not."""
        return self._guard(self.value, alpha, ends=2)


@dataclass(frozen=True)
class PairedDifference(_Figure):
    """Two scorers on the same units. The interval and the p-value are of the improvement."""

    model: float | None
    reference: float | None
    difference: float | None
    improvement: float | None
    units: int

    @property
    def p_value(self) -> float | None:
        return None if isinstance(self.distribution, NoInterval) else self.distribution.p_value()

    def guard(self, alpha: float = 0.05) -> Guard | None:
        """What sets the lower bound, which decides, if the variation that was seen does not."""
        return self._guard(self.improvement, alpha, ends=1)
