"""The interval of a gap: the difference between one scorer's values on two sets of rows.

It is put together from each side's own interval, by the method of variance estimates recovery
(Zou and Donner, 2008; for proportions, Newcombe, 1998). So it keeps each side's skew and guards.

Where entities have rows on both sides, it allows for the worst correlation that they could
cause, which makes it up to 41% wider.
"""

import math
from typing import NamedTuple

import numpy as np

from troth_stats.terms import Array, Interval


class Side(NamedTuple):
    value: float
    ci: Interval
    standard_error: float


def gap_interval(first: Side, second: Side, correlation: float) -> Interval:
    """Of the first value less the second, at the level of the sides' own intervals."""
    difference = first.value - second.value
    down = _combined(first.value - first.ci[0], second.ci[1] - second.value, correlation)
    up = _combined(first.ci[1] - first.value, second.value - second.ci[0], correlation)
    return difference - down, difference + up


def gap_standard_error(first: Side, second: Side, correlation: float) -> float:
    return _combined(first.standard_error, second.standard_error, correlation)


def _combined(one: float, other: float, correlation: float) -> float:
    return math.sqrt(max(one * one + other * other - 2 * correlation * one * other, 0.0))


def shared_share(first: Array, second: Array) -> float:
    """The most that figures on two sets of rows can be correlated, from the rows' entity codes.

    Only entities that are in both can correlate them. One with m rows adds between m and m squared
    to a figure's variance, and whichever gives the shared entities more is taken.
    """
    both, product = np.intersect1d(first, second), 1.0
    for codes in (first, second) if len(both) else ():
        entities, rows = np.unique(codes, return_counts=True)
        inside = np.isin(entities, both)
        product *= max(float(part[inside].sum() / part.sum()) for part in (rows, rows * rows))
    return product**0.5 if len(both) else 0.0
