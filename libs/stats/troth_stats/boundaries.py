"""Where a study's statistic must be at each look to pass, and how often it gets there.

The statistic is a normal random walk. Its density among the studies that have not yet stopped is
carried from look to look by numerical integration (Armitage, McPherson and Rowe, 1969).
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from troth_stats.spending import LARGEST_BOUNDARY, alpha_spent
from troth_stats.terms import Array

_LOWEST = -8.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class _Running:
    """The null distribution of the statistic, over the studies that have crossed no boundary."""

    def __init__(self) -> None:
        self._at: Array = np.zeros(1)
        self._mass: Array = np.ones(1)

    def crossing(self, boundary: float, correlation: float) -> float:
        """The chance of crossing first at the next look."""
        spread = math.sqrt(1 - correlation**2)
        return float((self._mass * ndtr((correlation * self._at - boundary) / spread)).sum())

    def advance(self, boundary: float, correlation: float, detail: float) -> None:
        """Take the next look. `detail` is the narrowest feature that the grid must resolve."""
        panels = math.ceil(max(boundary - _LOWEST, detail) / (2 * detail))
        edges = np.linspace(min(_LOWEST, boundary - detail), boundary, panels + 1)
        half = (edges[1] - edges[0]) / 2
        at = (edges[:-1, None] + half * (_NODES + 1)).ravel()
        spread = math.sqrt(1 - correlation**2)
        steps = (at[:, None] - correlation * self._at) / spread
        density = (np.exp(-steps * steps / 2) * self._mass).sum(axis=1)
        self._mass = density * np.tile(half * _WEIGHTS, panels) / (spread * math.sqrt(2 * math.pi))
        self._at = at


def _even_correlations(looks: int) -> tuple[float, ...]:
    """Of each look's statistic with the one before, where every row adds as much information."""
    return tuple(math.sqrt(before / (before + 1)) for before in range(looks))


@lru_cache(maxsize=256)
def boundaries(
    alpha: float, looks: int, correlations: tuple[float, ...] | None = None
) -> tuple[float, ...]:
    """The z that each of so many equally spaced looks must exceed, to ten places.

    `correlations` holds that of each look with the one before. One that is above the even one
    counts as that. It may stop short, since no boundary depends on a later look.

        boundaries(0.05, 3)  # 3.7103, 2.5114, 1.9930
    """
    running, found, spent = _Running(), [], 0.0
    lowest = map(min, correlations or (1.0,) * looks, _even_correlations(looks))
    for look, correlation in enumerate(lowest, 1):
        before, spent = spent, alpha_spent(alpha, look / looks) / 2
        found.append(_solve(running, correlation, spent - before, spent))
        running.advance(found[-1], correlation, _detail(look))
    return tuple(found)


def stopping_chances(distances: Sequence[float]) -> list[float]:
    """The chance of passing at each look, given how far each boundary is above the mean there."""
    running, chances = _Running(), [0.0] * len(distances)
    for look, correlation in enumerate(_even_correlations(len(distances)), 1):
        boundary = min(max(distances[look - 1], _LOWEST), -_LOWEST)
        chances[look - 1] = running.crossing(boundary, correlation)
        if boundary == _LOWEST:
            break
        running.advance(boundary, correlation, _detail(look))
    return chances


def _detail(look: int) -> float:
    """The standard deviation of the next step, at its smallest."""
    return 1 / math.sqrt(look + 1)


def _solve(running: _Running, correlation: float, allowed: float, in_all: float) -> float:
    """By bisection, between the boundaries for looks that are all one and that never agree."""
    low, high = (min(-float(ndtri(tail)), LARGEST_BOUNDARY) for tail in (in_all, allowed))
    while high - low > 1e-13:
        middle = (low + high) / 2
        if running.crossing(middle, correlation) > allowed:
            low = middle
        else:
            high = middle
    # Upwards, so that rounding never spends more than is allowed.
    return min(math.ceil(high * 1e10 + 0.01) / 1e10, LARGEST_BOUNDARY)
