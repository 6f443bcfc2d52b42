"""The independent units of a sample, which are what gets resampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from troth_contracts.errors import InvalidArgument
from troth_metrics.replicates import UNSEEN_UNITS, SampleSize
from troth_stats.terms import Array, IntervalMethod, Sample
from troth_stats.weighting import with_mean_one


@dataclass(frozen=True, eq=False)
class Units:
    """Which unit each row belongs to."""

    of_row: Array
    count: int
    strata: tuple[int, ...]
    """Bounds on the units' numbers. Each stratum is resampled apart."""
    are_rows: bool = False
    """Whether row i is unit i."""
    block_length: int | None = None
    weights: Array | None = None
    """Each row's, with a mean of 1. None if all rows count alike."""

    @classmethod
    def one_per_row(cls, rows: int) -> "Units":
        return cls(np.arange(rows, dtype=np.uint32), rows, (0, rows), are_rows=True)

    @property
    def rows(self) -> int:
        return len(self.of_row)

    @property
    def are_alike(self) -> bool:
        """Whether each unit is one row, and all count the same."""
        return self.rows == self.count and self.weights is None

    def total(self, values: Array) -> Array:
        """Each unit's weighted sum of a float64 value of the rows, in the order of the rows."""
        if self.weights is not None:
            values = values * self.weights
        return values if self.are_rows else np.bincount(self.of_row, values, self.count)

    @cached_property
    def sizes(self) -> Array:
        """Each unit's weight, which without row weights is its number of rows."""
        return self.total(np.ones(self.rows))

    @cached_property
    def everyone(self) -> SampleSize:
        if self.weights is not None:
            return _weighted_size(self.sizes)
        return SampleSize(self.rows, self.rows) if self.rows == self.count else _size(self.sizes)

    def size_of(self, chosen: Array) -> SampleSize:
        """Of the rows where `chosen` is true."""
        if self.weights is not None:
            rows = np.flatnonzero(chosen)
            weights = self.weights[rows]
            single = self.rows == self.count
            return _weighted_size(weights if single else np.bincount(self.of_row[rows], weights))
        if self.rows == self.count:
            count = int(np.count_nonzero(chosen))
            return SampleSize(count, count)
        return _size(np.bincount(self.of_row[chosen]))

    def size_by_class(self, truth: Array, classes: int) -> list[SampleSize]:
        if self.weights is not None:
            return [self.size_of(truth == index) for index in range(classes)]
        if self.rows == self.count:
            return [SampleSize(n, n) for n in np.bincount(truth, minlength=classes).tolist()]
        keys, sizes = np.unique(truth * np.int64(self.count) + self.of_row, return_counts=True)
        bounds = np.searchsorted(keys, np.arange(1, classes) * self.count)
        return [_size(of_class) for of_class in np.split(sizes, bounds)]


def _size(rows_by_unit: Array) -> SampleSize:
    rows = rows_by_unit.astype(np.int64)
    return SampleSize(int(np.count_nonzero(rows)), int(rows.sum()) ** 2 / max(int(rows @ rows), 1))


def _weighted_size(by_unit: Array) -> SampleSize:
    if not (count := int(np.count_nonzero(by_unit))):
        return SampleSize(0, 0)
    shares = by_unit / by_unit.max()
    total, few = float(shares.sum()), min(count, UNSEEN_UNITS)
    heaviest = float(np.sort(np.partition(shares, -few)[-few:]).mean()) * count / total
    effective = total * total / float(np.square(shares).sum())
    return SampleSize(count, min(effective, count), max(heaviest, 1.0))


def units_of(sample: Sample, truth: Array, method: IntervalMethod) -> Units:
    """The sample's units. Its weights, if it has any, must all be above 0."""
    return replace(_grouped(sample, truth, method), weights=with_mean_one(sample.weights))


def _grouped(sample: Sample, truth: Array, method: IntervalMethod) -> Units:
    """Entities in their sorted order, or periods in time order under serial dependence."""
    rows = len(truth)
    if method.block_length is not None:
        order = np.arange(rows) if sample.periods is None else sample.periods
        periods, of_row = np.unique(order, return_inverse=True)
        count = len(periods)
        return Units(of_row.astype(np.uint32), count, (0, count), False, method.block_length)
    units = units_of_entities(sample.entities, rows)
    if method.stratify and sample.task in ("binary", "multiclass") and rows:
        return _stratified(units, truth)
    return units


def units_of_entities(entities: Array | None, rows: int) -> Units:
    if entities is None or not rows:
        return Units.one_per_row(rows)
    codes = np.asarray(entities)
    if np.any(codes[1:] < codes[:-1]):
        raise InvalidArgument("rows_not_sorted", "Sort the rows by entity first.")
    starts = codes[1:] != codes[:-1]
    if starts.all():
        return Units.one_per_row(rows)
    of_row = np.zeros(rows, np.uint32)
    np.cumsum(starts, out=of_row[1:])
    count = int(of_row[-1]) + 1
    return Units(of_row, count, (0, count))


def _stratified(units: Units, truth: Array) -> Units:
    """An entity whose rows have several classes goes with the last of them (binary: positive)."""
    stratum = np.zeros(units.count, truth.dtype)
    np.maximum.at(stratum, units.of_row, truth)
    number = np.empty(units.count, np.uint32)
    number[np.argsort(stratum, kind="stable")] = np.arange(units.count)
    sizes = np.bincount(stratum)
    return Units(number[units.of_row], units.count, (0, *np.cumsum(sizes[sizes > 0]).tolist()))
