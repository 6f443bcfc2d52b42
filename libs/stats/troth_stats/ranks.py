"""Intervals for the ranks of many scorers, which hold for all of them at once.

Every pair is tested, two-sided, at alpha over the number of pairs (Bonferroni). With chance
1 - alpha no pair is then put in a wrong order, and so every true rank lies in its interval.
"""

from collections.abc import Sequence
from math import comb, inf

import numpy as np

from troth_stats.analysis import Analysis
from troth_stats.student import t_critical
from troth_stats.terms import Array

_WORTH_A_TEST = 0.75
"""A guarded interval is no narrower than the normal one. So a pair whose lead, in standard errors,
is under this share of the normal critical value would not be told apart, and is not tested."""


def shown_better(analysis: Analysis, metric: str, ordered: Sequence[str], alpha: float) -> Array:
    """Whether the scorer of each row is shown to beat that of each column.

    `ordered` goes from the best estimate to the worst. Near neighbours come first, since a scorer
    that beats one that beats a third beats the third, and that pair needs no test.
    """
    count = len(ordered)
    each = alpha / max(comb(count, 2), 1)
    leads = _leads(np.array([analysis.resampled(metric, scorer) for scorer in ordered]))
    is_close = leads < _WORTH_A_TEST * t_critical(each, inf)
    beats = np.zeros((count, count), dtype=bool)
    for distance in range(1, count):
        for ahead, behind in enumerate(range(distance, count)):
            if (beats[ahead] & beats[:, behind]).any():
                beats[ahead, behind] = True
            elif not is_close[ahead, behind]:
                pair = analysis.compare(metric, ordered[ahead], ordered[behind])
                p_value = pair.p_value if pair.improvement else None
                beats[ahead, behind] = p_value is not None and p_value < each
    return beats


def _leads(resampled: Array) -> Array:
    """Every pair's difference, in its standard errors. NaN where the resamples cannot say.

    A quantile has none.
    """
    values, drawn = resampled[:, 0], resampled[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        centred = drawn - drawn.sum(axis=1, keepdims=True) / drawn.shape[1]
        # What all scorers share cancels in every pair, and would only cost precision.
        centred -= centred.mean(axis=0)
        covariance = centred @ centred.T / drawn.shape[1]
        own = covariance.diagonal()
        errors = np.sqrt(own[:, None] + own - 2 * covariance)
        leads: Array = np.abs(values[:, None] - values) / errors
    return leads


def rank_intervals(beats: Array) -> list[tuple[int, int]]:
    """Each scorer's best and worst possible rank, where 1 is the top."""
    best, worst = 1 + beats.sum(axis=0), len(beats) - beats.sum(axis=1)
    return list(zip(best.tolist(), worst.tolist(), strict=True))
