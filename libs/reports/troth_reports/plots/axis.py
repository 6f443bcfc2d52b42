"""Where numbers fall along one direction of a plot."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    low: float = -1
    high: float = 1

    @classmethod
    def spanning(cls, numbers: Iterable[float | None]) -> "Axis":
        """The shortest axis that holds every known number."""
        known = [number for number in numbers if number is not None] or [0.0]
        low, high = min(known), max(known)
        return cls(low, high) if high > low else cls(low - abs(low) - 1, high + abs(high) + 1)

    def share(self, number: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        return (number - self.low) / (self.high - self.low)
