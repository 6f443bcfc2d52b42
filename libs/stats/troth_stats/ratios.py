"""Many ratios of sums over entities, all on the same resamples: the points of several curves."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from troth_stats.intervals.bootstrap import bootstrap_law
from troth_stats.metrics.losses import is_zero_or_one
from troth_stats.metrics.trace import Trace, counted
from troth_stats.resampling import Resampling
from troth_stats.results import Estimate, Limits
from troth_stats.terms import Array, Interval, Method
from troth_stats.units import Support, Units


@dataclass(frozen=True)
class Ratio:
    value: float | None
    ci: Interval | None


@dataclass(frozen=True, eq=False)
class Ratios:
    traces: Mapping[str, list[Trace]]
    method: Method

    def shares(self, name: str, alpha: float = 0.05) -> list[Ratio]:
        return [self._ratio(trace, None, alpha) for trace in self.traces[name]]

    def differences(self, name: str, other: str, alpha: float = 0.05) -> list[Ratio]:
        """Paired: `name` minus `other`."""
        pairs = zip(self.traces[name], self.traces[other], strict=True)
        return [self._ratio(trace, minus, alpha) for trace, minus in pairs]

    def _ratio(self, trace: Trace, minus: Trace | None, alpha: float) -> Ratio:
        value = trace.value - (minus.value if minus else 0.0)
        if not math.isfinite(value):
            return Ratio(None, None)
        limits: Limits = (None, None)
        if trace.room and (minus is None or minus.room):
            limits = (-1.0 if minus else 0.0, 1.0)
        law = bootstrap_law(trace, minus, self.method)
        return Ratio(value, Estimate(law, limits, value).interval(alpha))


def resample_steps(
    reached: Mapping[str, Array],
    eligible: Array,
    points: int = 90,
    resamples: int = 2000,
    seed: int = 0,
) -> Ratios:
    """At each d from 1 to `points`, entities with `reached` >= d over those with `eligible` >= d.

    The arrays have one integer for each entity, in sorted order, and `reached` <= `eligible`.
    """
    resampling = Resampling(Units.one_per_row(len(eligible)), resamples, seed)

    def at_least(levels: Array) -> Callable[[], Array]:
        units = np.flatnonzero(levels > 0)
        counts = resampling.counts(units, np.minimum(levels[units], points) - 1, points)
        return lambda: np.cumsum(counts()[::-1], axis=0)[::-1]

    below, above = at_least(eligible), {name: at_least(to) for name, to in reached.items()}
    resampling.run()
    bases = below()
    supports = [Support(count, count) for count in bases[:, 0].tolist()]
    with np.errstate(invalid="ignore"):
        traces = {name: list(map(counted, top() / bases, supports)) for name, top in above.items()}
    return Ratios(traces, Method(resamples=resamples))


def resample_ratios(
    numerators: Mapping[str, Array], denominators: Array, resamples: int = 2000, seed: int = 0
) -> Ratios:
    """Each array is (entities, points), with the entities in sorted order."""
    resampling = Resampling(Units.one_per_row(len(denominators)), resamples, seed)

    def columns(table: Array) -> list[tuple[Array, Array]]:
        return [(part, resampling.sums(part)) for part in np.array(table.T, np.float64, order="C")]

    def trace(above: tuple[Array, Array], below: tuple[Array, Array]) -> Trace:
        (top, top_sums), (base, base_sums) = above, below
        values = top_sums / base_sums
        effective = float(base_sums[0] ** 2 / np.square(base).sum())
        support = Support(int(np.count_nonzero(base)), effective)

        def deviations() -> Array:
            moved: Array = (top - values[0] * base) / base_sums[0]
            return moved

        is_share = is_zero_or_one(top) and bool(np.all(top <= base))
        trace = counted(values, support) if is_share else Trace(values, support)
        return replace(trace, deviations=deviations)

    bases, tops = columns(denominators), {name: columns(to) for name, to in numerators.items()}
    resampling.run()
    with np.errstate(divide="ignore", invalid="ignore"):
        traces = {name: list(map(trace, top, bases)) for name, top in tops.items()}
    return Ratios(traces, Method(resamples=resamples))
