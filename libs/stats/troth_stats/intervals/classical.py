"""DeLong's, McNemar's and the paired t method, for one row for each entity.

All are two-sided. DeLong's is normal, with his variance, and the paired t is Student's.
McNemar's has Tango's score interval with a continuity correction of 1, or Wilson's for one scorer,
and an exact binomial p-value.
"""

import math
from dataclasses import dataclass

import numpy as np

from troth_contracts.errors import InvalidArgument
from troth_metrics.replicates import is_zero_or_one
from troth_stats.intervals.distribution import (
    DEGENERATE,
    ROUNDING,
    NoInterval,
    SamplingDistribution,
)
from troth_stats.student import fair_coin_tail, t_critical, t_tail
from troth_stats.terms import Array, Interval


@dataclass(frozen=True)
class Student:
    """An estimate whose error follows Student's t, or the normal curve at infinite `df`."""

    value: float
    standard_error: float
    df: float

    def interval(self, alpha: float) -> Interval:
        reach = t_critical(alpha, self.df) * self.standard_error
        return self.value - reach, self.value + reach

    def p_value(self) -> float:
        return 2 * t_tail(abs(self.value) / self.standard_error, self.df)


@dataclass(frozen=True)
class Discordance:
    """Paired 0/1 values: McNemar's exact p-value and Tango's score interval."""

    wins: int
    losses: int
    units: int

    @property
    def standard_error(self) -> float:
        lead = self.wins - self.losses
        return math.sqrt(self.wins + self.losses - lead * lead / self.units) / self.units

    def interval(self, alpha: float) -> Interval:
        z = t_critical(alpha, math.inf)
        return self._lower(z), -Discordance(self.losses, self.wins, self.units)._lower(z)

    def p_value(self) -> float:
        return min(1.0, 2 * fair_coin_tail(min(self.wins, self.losses), self.wins + self.losses))

    def _lower(self, z: float) -> float:
        wins, losses, n = self.wins, self.losses, self.units
        rejected, kept = -1.0, (wins - losses) / n
        for _ in range(60):
            delta = (rejected + kept) / 2
            variance = tango_variance(wins, losses, n, delta)
            # The continuity correction of 1 is McNemar's own, at delta = 0.
            if wins - losses - n * delta - 1 > z * math.sqrt(variance):
                rejected = delta
            else:
                kept = delta
        return rejected


def tango_variance(wins: int, losses: int, n: int, delta: float) -> float:
    """Of wins less losses, at the likeliest chance of a loss if the true difference is `delta`."""
    b = (2 * n - wins + losses) * delta - wins - losses
    root = math.sqrt(max(b * b + 8 * n * losses * delta * (1 - delta), 0.0))
    return max(n * ((root - b) / (2 * n) + delta * (1 - delta)), 0.0)


@dataclass(frozen=True)
class Proportion:
    """One scorer's share of ones: Wilson's score interval."""

    value: float
    units: int

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.value * (1 - self.value) / self.units)

    def interval(self, alpha: float) -> Interval:
        pull = t_critical(alpha, math.inf) ** 2 / self.units
        centre = self.value + pull / 2
        reach = math.sqrt(pull * (self.value * (1 - self.value) + pull / 4))
        return max((centre - reach) / (1 + pull), 0.0), min((centre + reach) / (1 + pull), 1.0)

    def p_value(self) -> float:
        return float(self.value == 0)


def require_zero_or_one(name: str, values: Array) -> None:
    if not is_zero_or_one(values):
        raise InvalidArgument(
            "method_needs_binary_values",
            f"mcnemar needs one value of 0 or 1 for each entity, and {name} has others. "
            "Use the bootstrap or paired_t.",
        )


def classical_distribution(
    kind: str, truth: Array, value: float, own: Array, minus: Array | None
) -> SamplingDistribution | NoInterval:
    """`own` and `minus` hold what each entity contributes for a scorer."""
    n = len(own)
    if kind == "mcnemar":
        if minus is None:
            return Proportion(value, n)
        return Discordance(int(np.sum(own > minus)), int(np.sum(own < minus)), n)
    parts = own if minus is None else own - minus
    groups = [parts[truth == k] for k in (0, 1)] if kind == "delong" else [parts]
    error = math.sqrt(sum(float(group.var(ddof=1)) / len(group) for group in groups))
    if error <= ROUNDING * float(np.abs(own).mean()):
        return DEGENERATE
    return Student(value, error, math.inf if kind == "delong" else n - 1)
