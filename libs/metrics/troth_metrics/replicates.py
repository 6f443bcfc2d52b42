"""What a metric returns: its value in each resample, and what its interval must allow for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

Array = Any
"""A NumPy array. This package names no type of NumPy's, so that it imports without it."""

Squares = Literal["rooted", "bare"]
"""A root takes away much of the skew of a sum of squares."""
Ceiling = Literal["known", "marks", "scores"]
"""Where a row's greatest value comes from: the metric or the label; the largest mark that was seen,
which any scorer might get; or the most that this scorer's own most extreme score could lose."""
UNSEEN_UNITS = 4
"""A kind of unit that one sample in 40 misses would on average have had 3.7 units in it."""


@dataclass(frozen=True)
class SampleSize:
    """How many independent units some rows belong to."""

    count: float
    effective: float
    """Kish's number: fewer than `count` where some units have more of the weight than others."""
    heaviest: float = 1.0
    """Under row weights, how many times the mean unit's weight the heaviest few have. Units of a
    kind that the sample missed may be as heavy."""

    @classmethod
    def smallest(cls, sizes: Iterable["SampleSize"]) -> "SampleSize":
        sizes = list(sizes)
        count = min(size.count for size in sizes)
        heaviest = max(size.heaviest * (count / size.count) if size.count else 1 for size in sizes)
        return cls(count, min(size.effective for size in sizes), heaviest)


@dataclass(frozen=True, eq=False)
class Trials:
    """The metric is `scale` times the mean of these rows, which are the same for every scorer.

    Where they are all 0 or 1, and each is a unit, the interval comes from their counts.
    """

    rows: Callable[[], Array]
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Replicates:
    """One scorer's metric on the sample (entry 0) and on each resample. NaN is undefined."""

    values: Array
    size: SampleSize
    """Of the units that the metric mostly rests on."""
    headroom: tuple[float, float] | None = None
    """How far down and up the metric would go if all of those units were at their extremes."""
    deviations: Callable[[], Array] | None = None
    """For a metric without such extremes: how far each unit moves it."""
    all_or_nothing: bool = False
    """Whether a row that differs at all differs by its whole headroom, as 0 and 1 do."""
    squares: Squares | None = None
    """Set if it adds up squared errors, whose tails are far longer than the errors' own."""
    trials: Trials | None = None
    ceiling: Ceiling = "known"
    explained: "tuple[Replicates, Replicates] | None" = None
    """Set if it is the share of a variance that is explained: the root mean squared error, and
    that variance."""
    without_limits: "Replicates | None" = None
    """The same figure as if nothing bounded it, where its `headroom` comes with no `deviations`.
    A range bounds only a scorer that keeps to it, and a difference only if both scorers do."""

    @property
    def value(self) -> float:
        return float(self.values[0])


def alike_in_limits(sides: Sequence[Replicates]) -> Sequence[Replicates]:
    """Figures that are to be joined. If one has no limits, then none has."""
    if all(side.headroom for side in sides):
        return sides
    return [side.without_limits or side for side in sides]


def bounded(
    values: Array, size: SampleSize, highest: float = 1.0, lowest: float = 0.0
) -> Replicates:
    """The replicates of a metric that lies between two limits."""
    value = float(values[0])
    return Replicates(values, size, (value - lowest, highest - value))


def counted(
    values: Array, size: SampleSize, highest: float = 1.0, trials: Trials | None = None
) -> Replicates:
    """The replicates of a count or a share, to which each row adds all or nothing."""
    return replace(bounded(values, size, highest), all_or_nothing=True, trials=trials)


def is_zero_or_one(values: Array) -> bool:
    """The first few nearly always settle that they are not."""
    return all(((some == 0) | (some == 1)).all() for some in (values[:16], values))
