"""Intervals for values of 0 or 1, one for each unit. They use no resample, and so no seed.

A difference has Tango's score interval, with a continuity correction of 1 above 0. It is no
narrower than the exact binomial bounds on wins and on losses imply. One scorer has Clopper and
Pearson's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from troth_stats.intervals.classical import tango_variance
from troth_stats.student import binomial_tail, t_critical, t_tail
from troth_stats.terms import Interval


@dataclass(frozen=True)
class ClopperPearson:
    """One scorer's share of ones, times `scale`: the exact binomial interval."""

    ones: int
    units: int
    scale: float = 1.0

    @property
    def standard_error(self) -> float:
        return self.scale * math.sqrt(self.ones * (1 - self.ones / self.units)) / self.units

    def interval(self, alpha: float) -> Interval:
        lower = _least_share(self.ones, self.units, alpha)
        upper = 1 - _least_share(self.units - self.ones, self.units, alpha)
        return self.scale * lower, self.scale * upper

    def p_value(self) -> float:
        return float(self.ones == 0)


@dataclass(frozen=True)
class Tango:
    """Two scorers' difference in their shares of ones, times `scale`: Tango's score interval."""

    wins: int
    losses: int
    units: int
    scale: float = 1.0

    @property
    def standard_error(self) -> float:
        lead = self.wins - self.losses
        variance = self.wins + self.losses - lead * lead / self.units
        return self.scale * math.sqrt(variance) / self.units

    def interval(self, alpha: float) -> Interval:
        lower = _least_lead(self.wins, self.losses, self.units, alpha)
        upper = -_least_lead(self.losses, self.wins, self.units, alpha)
        return self.scale * lower, self.scale * upper

    def p_value(self) -> float:
        fewer, more = sorted((self.wins, self.losses))
        score = t_tail((more - fewer) / math.sqrt(max(more + fewer, 1)), math.inf)
        return min(1.0, 2 * max(score, binomial_tail(fewer, self.units, 0.5)))


@lru_cache(maxsize=4096)
def _least_share(ones: int, units: int, alpha: float) -> float:
    def rejects(share: float) -> bool:
        return binomial_tail(units - ones, units, 1 - share) < alpha / 2

    return _last_rejected(rejects, 0.0, ones / units) if ones else 0.0


@lru_cache(maxsize=4096)
def _least_lead(wins: int, losses: int, units: int, alpha: float) -> float:
    z = t_critical(alpha, math.inf)

    def rejects(lead: float) -> bool:
        # Above 0, the few wins that a small lead allows are too lumpy for the normal curve. So a
        # continuity correction comes in there, and is whole from a lead of one unit.
        excess = wins - losses - units * lead - min(max(units * lead, 0.0), 1.0)
        return excess > z * math.sqrt(tango_variance(wins, losses, units, lead))

    estimate = (wins - losses) / units
    score = _last_rejected(rejects, *((0.0, estimate) if rejects(0.0) else (-1.0, 0.0)))
    # The lead is at most the share of wins, and at most 1 less twice the share of losses. Those
    # have exact bounds, which take over far out in the tails.
    by_losses = 2 * _least_share(units - losses, units, alpha) - 1
    return min(score, _least_share(wins, units, alpha), by_losses)


def _last_rejected(rejects: Callable[[float], bool], rejected: float, kept: float) -> float:
    for _ in range(52):
        middle = (rejected + kept) / 2
        if rejects(middle):
            rejected = middle
        else:
            kept = middle
    return rejected
