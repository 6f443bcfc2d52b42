"""What an analysis is given: one label's outcomes, the scorers' values, and the declared terms."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from troth_domain.methods import method_number
from troth_metrics.catalog import Objective
from troth_metrics.scored import Task

Array = NDArray[Any]
Interval = tuple[float, float]

LARGEST_VALUE = 1e100
"""Of a regression or a measure, so that sums of squares stay finite."""
FEWEST_BLOCKS = 5
"""A series must be at least so many times as long as its declared block."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One label's targets, sorted by entity."""

    task: Task
    truth: Array
    """0 or 1, a class index, a number or a relevance. Of a measure's only the length counts."""
    entities: Array | None = None
    """A non-decreasing integer for each row. None means that each row is its own entity."""
    classes: int = 2
    objective: Objective = "maximize"
    """Which way a measure is better."""
    periods: Array | None = None
    """Each row's place in time, for the moving-block bootstrap. None means the order of rows."""
    weights: Array | None = None
    """How much each row counts. Only their ratios matter, and a row of weight 0 is left out."""
    previous: Array | None = None
    """The outcome before each row's in its series, or NaN. Only `mase` needs it."""


@dataclass(frozen=True, eq=False)
class Runs:
    """Several runs of one scorer. Its metric is the average of theirs."""

    values: tuple[Array, ...]


@dataclass(frozen=True)
class IntervalMethod:
    """How intervals are made, and how many units they take."""

    kind: Literal["bootstrap", "delong", "mcnemar", "paired_t"] = "bootstrap"
    resamples: int = 2000
    stratify: bool = False
    interval: Literal["guarded", "percentile"] = "guarded"
    min_units: int = 20
    min_class_units: int = 10
    block_length: int | None = None
    """If set, blocks of this many consecutive periods are resampled in place of entities."""
    version: int = method_number()
    """An earlier one is only for recomputing a report that it judged."""

    @property
    def fewest_units(self) -> int:
        return max(self.min_units, 2, FEWEST_BLOCKS * (self.block_length or 0))
