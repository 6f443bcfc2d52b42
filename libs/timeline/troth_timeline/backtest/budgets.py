"""Sharing an alert budget among partitions, so that their tops together are the top of the whole.

Each partition offers its highest scores at each cutoff. The merge takes the highest of all, and a
tie goes to the earlier partition, which has the lower keys. A partition whose whole offer was taken
may have more that should be, so it is asked again for a deeper one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from troth_stats.kernel.compiling import compiled
from troth_timeline.backtest.alerts import top
from troth_timeline.histories import read_only
from troth_timeline.instants import Floats, Ints, Mask

_SPARE = 8


def first_depth(budget: int, partitions: int) -> int:
    """Twice a partition's share and a few more, which is rarely too few if keys tell nothing."""
    return min(budget, 2 * budget // partitions + _SPARE)


@dataclass(frozen=True)
class Offer:
    """One scorer's highest scores in one partition, with a row for each cutoff."""

    scores: Floats
    """NaN where there are too few. The last column repeats the lowest."""
    ties: Ints
    """How many more entities have that lowest score."""
    has_lower: Mask

    @classmethod
    def blank(cls, cutoffs: int, depth: int) -> Self:
        scores = np.full((cutoffs, depth + 1), np.nan)
        return cls(scores, np.zeros(cutoffs, np.int64), np.zeros(cutoffs, np.bool_))

    @property
    def depth(self) -> int:
        return int(self.scores.shape[1]) - 1

    def fill(self, place: int, scores: Floats, ranked: Mask | None) -> None:
        highest = scores[top(scores, self.depth, ranked)]
        self.scores[place, : len(highest)] = highest
        if len(highest) == self.depth > 0:
            among = np.ones(len(scores), np.bool_) if ranked is None else ranked
            self.scores[place, -1] = lowest = highest.min()
            reaching, lower = _count_around(lowest, *read_only(scores, among))
            self.ties[place], self.has_lower[place] = reaching - self.depth, lower > 0


def shares(offers: Sequence[Offer], budgets: Ints) -> tuple[Ints, Mask]:
    """How many each partition (row) alerts at each cutoff (column), and which must offer more."""
    owners = np.repeat(np.arange(len(offers)), [offer.depth + 1 for offer in offers])
    lasts = np.flatnonzero(np.diff(owners, append=len(offers)))
    ties = np.array([offer.ties for offer in offers])
    found = np.zeros(ties.shape, np.int64)
    for place, budget in enumerate(budgets):
        scores = np.concatenate([offer.scores[place] for offer in offers])
        entities = (~np.isnan(scores)).astype(np.int64)
        entities[lasts] = ties[:, place]
        order = np.argsort(-scores, kind="stable")
        entities = entities[order]
        taken = np.clip(budget - (np.cumsum(entities) - entities), 0, entities)
        found[:, place] = np.bincount(owners[order], taken, len(offers))
    offered = ties + np.array([[offer.depth] for offer in offers])
    has_lower = np.array([offer.has_lower for offer in offers])
    return found, ((found == offered) & (found < budgets) & has_lower).any(axis=1)


@compiled
def _count_around(lowest: float, scores: Floats, ranked: Mask) -> tuple[int, int]:
    reaching = lower = 0
    for place in range(len(scores)):
        reaching += (scores[place] >= lowest) & ranked[place]
        lower += (scores[place] < lowest) & ranked[place]
    return reaching, lower
