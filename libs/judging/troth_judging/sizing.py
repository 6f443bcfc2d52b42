"""How many units a criterion needs."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist

from troth_contracts.evidence import Comparison
from troth_stats.power import power_at, units_needed

MOST_UNITS = 10**12


@dataclass(frozen=True)
class Spread:
    """The uncertainty of an improvement on some number of units.

    The standard error shrinks with the root of the units. `guard` is how much further out the
    interval's bound lies than the standard error explains, and shrinks with the units themselves.
    """

    units: int
    standard_error: float
    guard: float = 0.0

    @classmethod
    def seen_in(cls, found: Comparison, alpha: float, *, upper: bool = False) -> "Spread | None":
        if found.ci is None or found.estimate is None or found.standard_error is None:
            return None
        reach = abs(found.ci[upper] - found.estimate)
        explained = NormalDist().inv_cdf(1 - alpha / 2) * found.standard_error
        return cls(found.units, found.standard_error, max(reach - explained, 0.0))

    def power(self, units: int, gap: float, alpha: float) -> float:
        """The chance of a pass when the true improvement is `gap` above the margin."""
        left = gap - self.guard * self.units / units
        return power_at(units, self.units, self.standard_error, left, alpha)

    def passed_by_look(
        self, units: int, gap: float, alpha: float, looks: int, fewest: int
    ) -> list[float]:
        """The chance that a study of so many units has passed by each of its looks.

        A look with under `fewest` cannot pass. A guard grows as the square of the boundary.
        """
        from troth_stats.boundaries import boundaries, stopping_chances

        plain, limits = -NormalDist().inv_cdf(alpha / 2), []
        for look, boundary in enumerate(boundaries(alpha, looks), 1):
            size = units * look / looks
            left = gap - self.guard * self.units / size * (boundary / plain) ** 2
            error = self.standard_error * math.sqrt(self.units / size)
            ahead = left / error if error else math.copysign(math.inf, left)
            limits.append(boundary - ahead if size >= fewest else math.inf)
        return list(accumulate(stopping_chances(limits)))

    def units_for(self, gap: float, alpha: float, power: float = 0.8) -> int | None:
        """None where no amount of data within reason would do."""
        unguarded = units_needed(self.units, self.standard_error, gap, alpha, power)
        sizes = range(unguarded or MOST_UNITS, MOST_UNITS)
        index = bisect_left(sizes, True, key=lambda units: self.power(units, gap, alpha) >= power)
        return sizes[index] if index < len(sizes) else None


def fewest_for(chance: Callable[[int], float], power: float) -> int | None:
    """The fewest units at which a rising `chance` reaches `power`, if any within reason does."""
    units = bisect_left(range(MOST_UNITS), True, lo=2, key=lambda size: chance(size) >= power)
    return units if units < MOST_UNITS else None
