"""Durations of several scorers on the same resamples: their means, and their curves by length."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from troth_metrics.replicates import Replicates, bounded, counted
from troth_stats.intervals.bootstrap import bootstrap_distribution
from troth_stats.resampling import Resampling
from troth_stats.results import MetricEstimate
from troth_stats.student import t_tail
from troth_stats.terms import Array, Interval, IntervalMethod
from troth_stats.units import Units


@dataclass(frozen=True)
class Ratio:
    """A mean or a share. A curve's `band` holds for all its points at once."""

    value: float | None = None
    ci: Interval | None = None
    band: Interval | None = None


@dataclass(frozen=True, eq=False)
class Durations:
    """The replicates of each scorer's mean and curve. With `minus`, a figure is a paired
    difference."""

    means: Mapping[str, Replicates]
    curves: Mapping[str, list[Replicates]]
    eligible: Sequence[int]
    """Each point's denominator."""
    longest: float
    method: IntervalMethod

    def mean(self, name: str, minus: str | None = None, *, alpha: float = 0.05) -> Ratio:
        if name not in self.means:
            return Ratio()
        other = self.means[minus] if minus else None
        return self._ratio(self.means[name], other, self.longest, alpha)

    def curve(self, name: str, minus: str | None = None, *, alpha: float = 0.05) -> list[Ratio]:
        own = self.curves[name]
        others = self.curves[minus] if minus else [None] * len(own)
        values = np.array([point.values for point in own])
        subtracted = (
            np.array([point.values for point in self.curves[minus]]) if minus else 0 * values
        )
        strict = _simultaneous_alpha((values - subtracted)[:, : self.method.resamples + 1], alpha)
        # A curve is made of steps, and the points of one step have the same intervals.
        points = np.nan_to_num(np.column_stack([values, subtracted, self.eligible]), nan=-1.0)
        repeats = [False, *(points[1:] == points[:-1]).all(axis=1)]
        curve: list[Ratio] = []
        for point, other, repeat in zip(own, others, repeats, strict=True):
            curve.append(curve[-1] if repeat else self._ratio(point, other, 1.0, alpha, strict))
        return curve

    def _ratio(
        self, own: Replicates, minus: Replicates | None, highest: float, *alphas: float
    ) -> Ratio:
        value = own.value - (minus.value if minus else 0.0)
        if not math.isfinite(value):
            return Ratio()
        distribution = bootstrap_distribution(own, minus, self.method)
        estimate = MetricEstimate(distribution, (-highest if minus else 0.0, highest), value)
        return Ratio(value, *map(estimate.interval, alphas))


def _simultaneous_alpha(values: Array, alpha: float) -> float:
    """The pointwise level at which all points hold at once, by the sup-t method.

    `values` has a row for each point: its estimate, then its resamples. The answer lies between
    `alpha` and Bonferroni's level, according to how much the points move together.
    """
    errors = np.nan_to_num(values[:, 1:] - values[:, :1])
    scales = np.sqrt(np.mean(errors * errors, axis=1))
    varying = scales > 1e-12
    if not varying.any():
        return alpha
    largest = np.max(np.abs(errors[varying]) / scales[varying, None], axis=0)
    level = 2 * t_tail(float(np.quantile(largest, 1 - alpha)), math.inf)
    return min(max(level, alpha / int(varying.sum())), alpha)


def resample_durations(
    reached: Mapping[str, Array],
    available: Array,
    *,
    entities: Array | None = None,
    longest: float | None = None,
    points: int = 90,
    resamples: int = 2000,
    seed: int = 0,
) -> Durations:
    """At each d from 1 to `points`, the cases with `reached` >= d over those with `available` >= d.

    The arrays have one duration for each case, and `reached` <= `available`. Cases are resampled
    by their sorted `entities`. Means are given only with `longest`, the most that can be reached.
    """
    units = Units.one_per_row(len(available))
    if entities is not None:
        distinct, of_row = np.unique(entities, return_inverse=True)
        if len(distinct) < len(available):
            units = Units(of_row.astype(np.uint32), len(distinct), (0, len(distinct)))
    resampling = Resampling(units, resamples, seed)

    def at_least(durations: Array) -> Callable[[], Array]:
        rows = np.flatnonzero(durations >= 1)
        cells = np.minimum(durations[rows], points).astype(np.int64) - 1
        counts = resampling.counts(rows, cells, points)
        return lambda: np.cumsum(counts()[::-1], axis=0)[::-1]

    below, above = at_least(available), {name: at_least(to) for name, to in reached.items()}
    summed = reached if longest is not None and units.rows else {}
    sums = {
        name: resampling.sums(units.total(to.astype(np.float64))) for name, to in summed.items()
    }
    cases = resampling.rows()
    resampling.run()
    bases = below()
    sizes = [units.size_of(available >= d) for d in range(1, points + 1)]
    # A clock change can add an hour to the longest duration.
    highest = max([longest or 0.0, *(float(to.max()) for to in summed.values())])
    means = {name: bounded(each / cases, units.everyone, highest) for name, each in sums.items()}
    with np.errstate(invalid="ignore"):
        curves = {name: list(map(counted, top() / bases, sizes)) for name, top in above.items()}
    eligible = bases[:, 0].astype(np.int64).tolist()
    # Stored backtests recompute by these intervals, and have a version of their own.
    method = IntervalMethod(resamples=resamples, version=1)
    return Durations(means, curves, eligible, highest, method)
