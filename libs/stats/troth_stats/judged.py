"""Analysis of a measure that a judge scored on every row, and people on a random subset."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from troth_metrics.catalog import Objective
from troth_metrics.replicates import is_zero_or_one
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import Analysis, analyse
from troth_stats.intervals.distribution import DEGENERATE, NoInterval
from troth_stats.intervals.guarded import Sides
from troth_stats.intervals.prediction_powered import PredictionPowered
from troth_stats.results import MetricEstimate, PairedDifference
from troth_stats.terms import Array, IntervalMethod, Sample
from troth_stats.validation import checked_values

_MEAN = "mean"


class JudgedAnalysis:
    """As `Analysis`, of the mean that people would give if they marked every row.

    Each of `marks` is NaN outside the subset, which is the same whole entities for every scorer.

        judged = JudgedAnalysis(sample, {"new": new, "old": old}, {"new": marked, "old": too})
        judged.compare("mean", "new", "old").interval(alpha=0.05)
    """

    def __init__(
        self,
        sample: Sample,
        scores: Mapping[str, Array],
        marks: Mapping[str, Array],
        settings: MetricSettings = MetricSettings(),  # noqa: B008 (frozen)
        method: IntervalMethod = IntervalMethod(),  # noqa: B008
        seed: int = 0,
    ) -> None:
        self._objective, self._settings = sample.objective, settings
        self._method, self._seed = method, seed
        rows = len(sample.truth)
        weights = np.ones(rows) if sample.weights is None else np.asarray(sample.weights, float)
        kept = weights > 0
        self._weights = weights[kept]
        self._entities = (np.arange(rows) if sample.entities is None else sample.entities)[kept]
        self._scores = {
            name: settings.clipped(checked_values(sample, name, values))[kept]
            for name, values in scores.items()
        }
        self._is_marked = ~np.isnan(next(iter(marks.values())))[kept]
        self._marks = {n: settings.clipped(v[kept][self._is_marked]) for n, v in marks.items()}
        starts = _starts(self._entities)
        self._marked_units = self._is_marked[starts]
        self.units, self.marked = len(starts), int(self._marked_units.sum())

    def estimate(self, metric: str, scorer: str) -> MetricEstimate:
        alone = self._marks_alone.estimate(metric, scorer)
        if alone.reason == "too_few_units":
            return MetricEstimate(self._too_few, alone.limits, None)
        if self.marked == self.units:
            return alone
        powered, (lowest, highest) = self._powered(scorer), alone.limits
        value = powered.value
        if lowest is not None and highest is not None:
            value = min(max(value, lowest), highest)
        return replace(alone, distribution=_if_it_varies(powered), value=value)

    def compare(self, metric: str, model: str, reference: str) -> PairedDifference:
        alone = self._marks_alone.compare(metric, model, reference)
        if alone.reason == "too_few_units":
            return PairedDifference(self._too_few, alone.limits, None, None, None, None, self.units)
        if self.marked == self.units:
            return alone
        sign = 1 if self._objective == "maximize" else -1
        powered = self._powered(*(model, reference)[::sign])
        # With the difference's own weight, the two values differ by just that difference.
        ours, theirs = (self._powered(name).value_at(powered.weight) for name in (model, reference))
        return replace(
            alone,
            distribution=_if_it_varies(powered),
            model=ours,
            reference=theirs,
            difference=sign * powered.value,
            improvement=powered.value,
            units=self.units,
        )

    def marks_worth(self, scorer: str, reference: str | None = None) -> int:
        """How many marks would give as narrow an interval with no judge."""
        if self.marked == self.units:
            return self.marked
        return self._powered(scorer, reference).marks_worth()

    def judges_mean(self, scorer: str) -> float:
        return float(np.average(self._scores[scorer], weights=self._weights))

    def bias(self, scorer: str) -> PairedDifference:
        """The judge's score less the human mark, on the marked units."""
        sides = {"judge": self._scores[scorer][self._is_marked], "human": self._marks[scorer]}
        return self._on_subset(sides).compare(_MEAN, "judge", "human")

    @cached_property
    def _marks_alone(self) -> Analysis:
        """It knows the marks' limits, and whether there are enough of them."""
        return self._on_subset(self._marks, objective=self._objective)

    def _on_subset(
        self, values: Mapping[str, Array], objective: Objective = "maximize"
    ) -> Analysis:
        entities, weights = self._entities[self._is_marked], self._weights[self._is_marked]
        subset = Sample("measure", entities, entities, objective=objective, weights=weights)
        return analyse(subset, values, [_MEAN], self._settings, self._method, self._seed)

    @property
    def _too_few(self) -> NoInterval:
        return NoInterval(
            "too_few_units",
            f"It takes {self._method.fewest_units} units with human marks, of like weight, and "
            f"there are {self.marked}. Have more marked.",
        )

    def _powered(self, scorer: str, minus: str | None = None) -> PredictionPowered:
        marks, scores, room = self._marks[scorer], self._scores[scorer], self._room(scorer)
        all_or_nothing = is_zero_or_one(marks)
        if minus is not None:
            all_or_nothing &= is_zero_or_one(self._marks[minus])
            marks, scores = marks - self._marks[minus], scores - self._scores[minus]
            join, other = sum if all_or_nothing else max, self._room(minus)
            room = join((room[0], other[1])), join((room[1], other[0]))
        rows = self._is_marked
        judged = _by_unit(scores, self._entities, self._weights)
        return PredictionPowered(
            _by_unit(marks, self._entities[rows], self._weights[rows]),
            judged[self._marked_units],
            judged[~self._marked_units],
            (room[0] * self._heaviness, room[1] * self._heaviness),
            (float(judged.mean() - judged.min()), float(judged.max() - judged.mean())),
            all_or_nothing,
        )

    def _room(self, scorer: str) -> Sides:
        """How far below and above their mean its marks could be: with no limits, as any was."""
        alone = self._marks_alone.estimate(_MEAN, scorer)
        mean, (lowest, highest) = alone.value or 0.0, alone.limits
        if lowest is None or highest is None:
            seen = np.concatenate(list(self._marks.values()))
            lowest, highest = float(seen.min()), float(seen.max())
        return mean - lowest, highest - mean

    @cached_property
    def _heaviness(self) -> float:
        """A unit that the subset missed is of the size that the average row's unit has."""
        sizes = np.add.reduceat(self._weights, _starts(self._entities))
        return float(np.average(sizes, weights=sizes) / sizes.mean())


def _starts(entities: Array) -> Array:
    return np.flatnonzero(np.diff(entities.astype(np.int64), prepend=-1))


def _by_unit(values: Array, entities: Array, weights: Array) -> Array:
    """A value for each entity, whose mean is the rows' weighted mean and varies as that does."""
    mean = np.average(values, weights=weights)
    totals = np.add.reduceat(weights * (values - mean), _starts(entities))
    return np.asarray(mean + totals * (len(totals) / weights.sum()))


def _if_it_varies(powered: PredictionPowered) -> PredictionPowered | NoInterval:
    """With limits to the marks there is always an allowance, even where all of them agree."""
    return powered if powered.standard_error or any(powered.mark_room) else DEGENERATE
