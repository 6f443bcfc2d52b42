"""What a resample draws: the units themselves or, in a large sample, random bundles of them.

Bundles of independent units are independent too, so a bootstrap of them estimates the same
distribution, as in the method of random groups. With over 13,000 of them, a standard error moves
by about 0.6%, where 2,000 resamples leave 1.6%. The draws then fit in the processor's cache, and a
sum is taken over the rows once, and not once for each resample.

Bundles begin above 65,536 units in a stratum. There are at most 16,384, of equal size.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from troth_stats.kernel.weights import deal
from troth_stats.terms import Array
from troth_stats.units import Units

MOST_BUNDLES = 2**14
MOST_UNITS_ALONE = 4 * MOST_BUNDLES
"""Both are for each stratum."""


@dataclass(frozen=True, eq=False)
class Bundles:
    """Which bundle each unit and row belongs to."""

    of_unit: Array | None
    """None if each unit is alone in the bundle of its own number."""
    of_row: Array
    strata: tuple[int, ...]
    """Bounds on the bundles' numbers."""

    @classmethod
    def one_per_unit(cls, units: Units) -> "Bundles":
        return cls(None, units.of_row, units.strata)

    @classmethod
    def of(cls, units: Units) -> "Bundles":
        """They depend on the numbers of units alone, so no seed moves a point estimate."""
        if units.block_length is not None or max(np.diff(units.strata)) <= MOST_UNITS_ALONE:
            return cls.one_per_unit(units)
        of_unit, bounds = np.empty(units.count, np.uint32), [0]
        for start, stop in pairwise(units.strata):
            size = stop - start
            each = 1 if size <= MOST_UNITS_ALONE else -(-size // MOST_BUNDLES)
            deal(of_unit[start:stop], bounds[-1], each)
            bounds.append(bounds[-1] + -(-size // each))
        return cls(of_unit, of_unit if units.are_rows else of_unit[units.of_row], tuple(bounds))

    @property
    def count(self) -> int:
        return self.strata[-1]

    def total(self, by_unit: Array) -> Array:
        return by_unit if self.of_unit is None else np.bincount(self.of_unit, by_unit, self.count)
