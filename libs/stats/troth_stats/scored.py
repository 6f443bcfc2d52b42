"""The totals that metrics ask for, as requests to one resampling. See `troth_metrics.scored`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from troth_metrics.probabilities import are_probabilities
from troth_metrics.replicates import Replicates, SampleSize, Trials, bounded
from troth_metrics.scored import (
    ClassCounts,
    Confusion,
    Crossing,
    Cut,
    Later,
    MetricSettings,
    Ranking,
    Task,
    Top,
    Total,
)
from troth_stats.crossing import Descent
from troth_stats.intervals.quantiles import OrderStatistics, Quantile
from troth_stats.ranking import RankingRequests, class_rankings, places_by_key
from troth_stats.resampling import Resampling
from troth_stats.terms import Array


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What all scorers of one label share."""

    task: Task
    truth: Array
    classes: int
    settings: MetricSettings
    method_version: int
    resampling: Resampling
    previous: Array | None = None

    @cached_property
    def by_class(self) -> list[SampleSize]:
        return self.resampling.units.size_by_class(self.truth, self.classes)

    @cached_property
    def rarest(self) -> SampleSize:
        present = [size for size in self.by_class if size.count]
        return SampleSize.smallest(present) if present else SampleSize(0, 0)

    @cached_property
    def spread(self) -> tuple[Total, Total]:
        # Starting from a value that occurs, a constant truth gives exact zeros.
        centred = self.truth - self.truth[0]
        centred -= np.average(centred, weights=self.resampling.units.weights)
        return self.total(centred), self.total(centred * centred)

    def total(self, values: Array) -> Total:
        # One array type for the compiled code, whatever a metric hands over.
        by_unit = self.resampling.units.total(np.require(values, np.float64, ["C", "A", "W"]))
        return Total(by_unit, self.resampling.sums(by_unit))


class ScoredRun:
    """One run of one scorer, as `troth_metrics.scored.Scored` describes it."""

    def __init__(self, outcomes: Outcomes, values: Array, scorer: str = "") -> None:
        self.values, self.truth, self.task = values, outcomes.truth, outcomes.task
        self.settings, self.method_version = outcomes.settings.of(scorer), outcomes.method_version
        self._outcomes, self._resampling = outcomes, outcomes.resampling
        self._units = outcomes.resampling.units
        self.weights, self.previous = self._units.weights, outcomes.previous
        self._rankings = RankingRequests()

    @cached_property
    def predictions(self) -> Array:
        if self.task == "binary":
            return self.values >= self.settings.threshold
        return self.values.argmax(axis=1) if self.values.ndim == 2 else self.values

    @cached_property
    def has_probabilities(self) -> bool:
        return are_probabilities(self.values, self.task)

    @property
    def absolute_errors(self) -> Array:
        errors: Array = self.settings.clipped(np.abs(self.values - self.truth))
        return errors

    @cached_property
    def largest_error(self) -> float | None:
        clip, limits = self.settings.clip, self.settings.range
        if limits is None or not self._keeps_to_range:
            return clip
        return min(limits[1] - limits[0], clip or np.inf)

    @property
    def _keeps_to_range(self) -> bool:
        """The range cannot bound the errors of a scorer that predicts outside it."""
        lowest, highest = self.settings.range or (-np.inf, np.inf)
        return bool(lowest <= self.values.min() and self.values.max() <= highest)

    @property
    def everyone(self) -> SampleSize:
        return self._units.everyone

    @property
    def by_class(self) -> Sequence[SampleSize]:
        return self._outcomes.by_class

    @property
    def rarest(self) -> SampleSize:
        return self._outcomes.rarest

    def size_of(self, chosen: Array) -> SampleSize:
        return self._units.size_of(chosen)

    def row_counts(self) -> Total:
        return Total(self._units.sizes, self._resampling.rows())

    def total(self, values: Array) -> Total:
        return self._outcomes.total(values)

    def average(self, values: Array, limits: tuple[float, float] | None) -> Later[Replicates]:
        units, total, rows = self._units, self.total(values), self._resampling.rows()

        def finish() -> Replicates:
            means = total.resampled / rows

            def deviations() -> Array:
                expected = means[0] if units.are_alike else means[0] * units.sizes
                moved: Array = (total.by_unit - expected) / units.rows
                return moved

            if limits is None:
                return Replicates(means, units.everyone, None, deviations)
            within = bounded(means, units.everyone, limits[1], limits[0])
            trials = Trials(lambda: values) if limits == (0, 1) else None
            return replace(within, deviations=deviations, trials=trials)

        return finish

    def squared_errors(self) -> Total:
        return self._squared_errors

    def truth_spread(self) -> tuple[Total, Total]:
        return self._outcomes.spread

    def confusion(self) -> Later[Confusion]:
        return self._confusion

    def class_counts(self) -> Later[ClassCounts]:
        return self._class_counts

    def ranking(self, *, precisions: bool = False) -> Later[Ranking]:
        return self._rankings.whole(precisions)

    def top(self, cut: Cut) -> Later[Top]:
        if self.weights is None:
            return self._rankings.top(cut)
        return self._list_order.top(cut, self._all_positives)

    def crossing(self, share: float, along: Array | None = None) -> Later[Crossing]:
        return self._descent.crossing(share, along)

    def quantile(self, level: float) -> Later[Replicates]:
        values = self.settings.clipped(self.values)
        return lambda: Quantile.of([OrderStatistics(values, level, self._units)])

    def class_rankings(self) -> Later[list[Ranking]]:
        return self._class_rankings

    def submit(self) -> None:
        """Call this once every metric has asked, so that one walk down the ranking serves all."""
        if self._rankings.wanted:
            self._rankings.submit(
                self._resampling,
                self.truth == 1,
                self.values,
                self.settings.ties,
                self._all_positives,
            )

    @property
    def _all_positives(self) -> SampleSize:
        return replace(self.by_class[1], effective=self.rarest.effective)

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self._resampling, self.truth == 1, self.values)

    @cached_property
    def _list_order(self) -> Descent:
        if self.settings.ties == "shared":
            return self._descent
        return Descent(self._resampling, self.truth == 1, places_by_key(self.values))

    @cached_property
    def _squared_errors(self) -> Total:
        return self.total(np.square(self.absolute_errors))

    @cached_property
    def _confusion(self) -> Later[Confusion]:
        cells = 2 * (self.truth == 1).view(np.uint8) + self.predictions.view(np.uint8)
        counts = self._resampling.counts(slice(None), cells, 4)

        @cache
        def finish() -> Confusion:
            found = counts()
            if self.weights is not None:  # Weights have a mean of 1 in each resample, too.
                found *= self._units.rows / found.sum(axis=0)
            return Confusion(*found)

        return finish

    @cached_property
    def _class_counts(self) -> Later[ClassCounts]:
        classes = self._outcomes.classes
        wrong = np.flatnonzero(self.predictions != self.truth)
        # A wrong row is counted twice: against its own class, and against the predicted one.
        predicted = self.predictions[wrong].astype(np.int64)
        cells = np.concatenate([self.truth, 2 * classes + predicted], dtype=np.int64)
        cells[wrong] += classes
        listed = np.concatenate([np.arange(len(self.truth)), wrong])
        counts = self._resampling.counts(listed, cells, 3 * classes)
        return cache(lambda: ClassCounts(*np.split(counts(), 3)))

    @cached_property
    def _class_rankings(self) -> Later[list[Ranking]]:
        present = [index for index, size in enumerate(self.by_class) if size.count]
        return class_rankings(self._resampling, self.truth, self.values, present)
