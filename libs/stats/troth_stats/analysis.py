"""Paired analysis of one label's scorers: the way in to this package."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from troth_contracts.errors import InvalidArgument
from troth_contracts.evidence import Unbounded
from troth_metrics.catalog import METRICS, Metric
from troth_metrics.replicates import Replicates, SampleSize, alike_in_limits
from troth_metrics.scored import Later, MetricSettings
from troth_stats.intervals.choice import default_distribution, what_is_unbounded
from troth_stats.intervals.classical import classical_distribution, require_zero_or_one
from troth_stats.intervals.distribution import NoInterval, SamplingDistribution
from troth_stats.intervals.nearer_zero import nearer_zero
from troth_stats.intervals.quantiles import Quantile
from troth_stats.queries import Queries
from troth_stats.resampling import Resampling
from troth_stats.results import MetricEstimate, PairedDifference
from troth_stats.scored import Outcomes, ScoredRun
from troth_stats.terms import Array, IntervalMethod, Runs, Sample
from troth_stats.units import units_of
from troth_stats.validation import checked_truth, checked_values, require_in_range
from troth_stats.weighting import without_weightless_rows

_Key = tuple[str, str]
"""A metric and a scorer."""


class Analysis:
    """Every scorer's metrics on the same resamples. Intervals are worked out on request."""

    def __init__(
        self,
        sample: Sample,
        outcomes: Outcomes,
        method: IntervalMethod,
        replicates: Mapping[_Key, Replicates],
        contributions: Mapping[_Key, Array],
    ) -> None:
        self._sample, self._truth, self._method = sample, outcomes.truth, method
        self._replicates, self._contributions = replicates, contributions
        self._units = units = outcomes.resampling.units
        self.units = units.count
        self._effective = units.count if units.weights is None else units.everyone.effective
        has_classes = sample.task in ("binary", "multiclass")
        self.class_units = int(outcomes.rarest.count) if has_classes else None
        self._by_class = outcomes.by_class if has_classes else []
        if has_classes and sum(size.count > 0 for size in self._by_class) < 2:
            self.class_units = 0
        too_small = self._check_size()
        self.reason = too_small and too_small.reason

    def estimate(self, metric: str, scorer: str) -> MetricEstimate:
        limits = METRICS[metric].lowest, METRICS[metric].highest
        own = self._replicates.get((metric, scorer))
        if limits == (None, None) and own and own.headroom:
            limits = own.value - own.headroom[0], own.value + own.headroom[1]
        distribution = self._distribution(metric, scorer)
        unbounded = self._unbounded(metric, distribution, scorer)
        return MetricEstimate(
            distribution, limits, self._value(metric, scorer), unbounded=unbounded
        )

    def compare(self, metric: str, model: str, reference: str) -> PairedDifference:
        entry = METRICS[metric]
        higher_is_better = (entry.objective or self._sample.objective) == "maximize"
        ours, theirs = self._value(metric, model), self._value(metric, reference)
        difference = improvement = None
        if ours is not None and theirs is not None:
            difference = ours - theirs
            improvement = difference if higher_is_better else theirs - ours
        order = (model, reference) if higher_is_better else (reference, model)
        distribution = self._distribution(metric, *order)
        if entry.is_signed and ours is not None and theirs is not None:
            improvement = abs(theirs) - abs(ours)
            if not self._why_no_interval(metric, order):
                sides = self._replicates[metric, reference], self._replicates[f"-{metric}", model]
                total = default_distribution(*sides, self._method, self._units)
                distribution = nearer_zero(ours, theirs, distribution, total)
        limits = (None, None) if entry.span is None else (-entry.span, entry.span)
        figures = ours, theirs, difference, improvement, self.units
        unbounded = self._unbounded(metric, distribution, model, reference)
        return PairedDifference(distribution, limits, *figures, unbounded=unbounded)

    def resampled(self, metric: str, scorer: str) -> Array:
        """The metric on the sample, and then on each resample. NaN is undefined."""
        values: Array = self._replicates[metric, scorer].values[: self._method.resamples + 1]
        return values

    def _unbounded(
        self, metric: str, distribution: SamplingDistribution | NoInterval, *scorers: str
    ) -> Unbounded | None:
        if isinstance(distribution, NoInterval) or self._method.version < 2:
            return None
        sides = [self._replicates[metric, name] for name in scorers]
        is_loss = (METRICS[metric].objective or self._sample.objective) == "minimize"
        return what_is_unbounded(sides, self._units, is_loss=is_loss)

    def _value(self, metric: str, scorer: str) -> float | None:
        own = self._replicates.get((metric, scorer))
        return own.value if own and math.isfinite(own.value) else None

    def _distribution(
        self, metric: str, scorer: str, minus: str | None = None
    ) -> SamplingDistribution | NoInterval:
        if why := self._why_no_interval(metric, [scorer] if minus is None else [scorer, minus]):
            return why
        own = self._replicates[metric, scorer]
        other = None if minus is None else self._replicates[metric, minus]
        if self._method.kind == "bootstrap":
            return default_distribution(own, other, self._method, self._units)
        return classical_distribution(
            self._method.kind,
            self._truth,
            own.value - (other.value if other else 0.0),
            self._contributions[metric, scorer],
            None if minus is None else self._contributions[metric, minus],
        )

    def _why_no_interval(self, metric: str, scorers: Sequence[str]) -> NoInterval | None:
        task, entry = self._sample.task, METRICS[metric]
        if task not in entry.tasks:
            return NoInterval(
                "metric_not_applicable", f"{metric} does not apply to a {task} label."
            )
        if self.units and not all((metric, name) in self._replicates for name in scorers):
            if not entry.needs_probabilities:
                raise KeyError(f"{metric} of {' and '.join(scorers)} was not analysed")
            return NoInterval(
                "metric_not_applicable",
                f"{metric} needs probabilities from 0 to 1"
                + (", one for each class and adding up to 1." if task == "multiclass" else "."),
            )
        undefined = self.units and any(self._value(metric, name) is None for name in scorers)
        if undefined and entry.undefined:
            return NoInterval(*entry.undefined)
        too_small = self._check_size(entry.rests_on if self._method.version >= 2 else "each_class")
        if undefined and not too_small:
            where = "on these targets."
            if entry.needs_flags:
                where = "for a scorer that flags nothing. Check the threshold."
            return NoInterval("too_few_units", f"{metric} is undefined {where}")
        return too_small

    def _check_size(self, rests_on: str = "each_class") -> NoInterval | None:
        method = self._method
        noun = "entities" if method.block_length is None else "periods"
        fewest = method.fewest_units
        fewest_in_class = max(method.min_class_units, 2)
        if self.units and self.class_units == 0:
            return NoInterval(
                "single_class", "All the targets have one class. Add some of another."
            )
        if self.units < fewest:
            return NoInterval(
                "too_few_units", f"It takes {fewest} {noun}, and there are {self.units}. Add more."
            )
        if round(self._effective, 6) < fewest:
            return NoInterval(
                "too_few_units",
                f"It takes {fewest} {noun}, and their weights make these {self.units} worth only "
                f"{math.floor(self._effective)}. Add more, or cap the largest weights.",
            )
        if self.class_units is None or rests_on == "everyone":
            return None
        if rests_on != "each_class":
            count = int(self._by_class[rests_on == "positives"].count)
            detail = f"It takes {fewest_in_class} {noun} with {rests_on}, and there are {count}."
            too_few = NoInterval("too_few_units", f"{detail} Add more of that class.")
            return too_few if count < fewest_in_class else None
        if self.class_units < fewest_in_class:
            return NoInterval(
                "too_few_units",
                f"It takes {fewest_in_class} {noun} in each class, and the rarest has "
                f"{self.class_units}. Add more of that class.",
            )
        return None


def analyse(
    sample: Sample,
    scorers: Mapping[str, Array | Runs],
    metrics: Sequence[str],
    settings: MetricSettings = MetricSettings(),  # noqa: B008 (frozen)
    method: IntervalMethod = IntervalMethod(),  # noqa: B008
    seed: int = 0,
) -> Analysis:
    """Resample once for all scorers and metrics. No figure depends on which others are present.

    `scorers` holds each scorer's values, row for row with the sample.

        analysis = analyse(Sample("binary", truth), {"new": new, "old": old}, ["auc"])
        analysis.compare("auc", "new", "old").interval(alpha=0.05)
    """
    entries = [METRICS[name] for name in dict.fromkeys(metrics)]
    entries = [entry for entry in entries if sample.task in entry.tasks]
    if sample.weights is not None and method.kind != "bootstrap":
        raise InvalidArgument(
            "method_takes_no_weights",
            f"{method.kind} counts every row alike. Use the bootstrap, which takes weights.",
        )
    sample, scorers = without_weightless_rows(sample, scorers)
    if queries := Queries(sample) if sample.task == "ranking" else None:
        sample = queries.sample
    truth = checked_truth(sample)
    if sample.task == "regression":
        require_in_range("The outcomes", truth, settings.range)
    units = units_of(sample, truth, method)
    _check_terms(entries, settings, method, units.rows == units.count)
    if sample.previous is None and (needy := [it.name for it in entries if it.needs_series]):
        raise InvalidArgument("anchors_required", f"{needy[0]} needs each row's previous outcome.")
    resamples = method.resamples if method.kind == "bootstrap" else 0
    resampling = Resampling(units, resamples, seed, bundled=method.version >= 2)
    outcomes = Outcomes(
        sample.task, truth, sample.classes, settings, method.version, resampling, sample.previous
    )
    pending: dict[_Key, list[Later[Replicates]]] = {}
    contributions: dict[_Key, Array] = {}
    for name, given in scorers.items() if units.rows and entries else ():
        arrays = given.values if isinstance(given, Runs) else (given,)
        runs = [
            queries.run(outcomes, name, values)
            if queries
            else ScoredRun(outcomes, checked_values(sample, name, values), name)
            for values in arrays
        ]
        for run in runs if sample.task == "measure" else ():
            require_in_range(f"The values of {name}", run.values, settings.range)
        for entry in (entry for entry in entries if all(_allows(run, entry) for run in runs)):
            key = entry.name, name
            pending[key] = [entry.compute(run) for run in runs]
            if entry.negated:
                pending[f"-{entry.name}", name] = [entry.negated(run) for run in runs]
            if of_rows := entry.classical.get(method.kind):
                contributions[key] = np.mean([of_rows(run) for run in runs], axis=0)
            if method.kind == "mcnemar":
                require_zero_or_one(name, contributions[key])
        for run in runs:
            run.submit()
    resampling.run()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        replicates = {key: _averaged([run() for run in later]) for key, later in pending.items()}
    return Analysis(sample, outcomes, method, replicates, contributions)


def point(
    sample: Sample,
    values: Array | Runs,
    metric: str,
    settings: MetricSettings = MetricSettings(),  # noqa: B008
    method_version: int = IntervalMethod.version,
) -> float | None:
    """A metric's value alone. Equal fractions of counts give equal floats."""
    no_resamples = IntervalMethod(resamples=0, version=method_version)
    analysis = analyse(sample, {"scores": values}, [metric], settings, no_resamples)
    return analysis.estimate(metric, "scores").value


def _allows(run: ScoredRun, metric: Metric) -> bool:
    if not metric.needs_probabilities_for(run.task):
        return True
    if not run.has_probabilities:
        return False
    if run.method_version < 2 and metric.name == "log_loss" and run.values.ndim == 2:
        return bool(np.abs(run.values.sum(axis=1) - 1).max() <= 0.02 + 1e-9)
    return True


def _averaged(runs: Sequence[Replicates]) -> Replicates:
    """The mean of several runs' metrics. They share their units, so their sizes do not add up."""
    if len(runs) == 1:
        return runs[0]
    if quantiles := [one for run in runs if isinstance(run, Quantile) for one in run.runs]:
        return Quantile.of(quantiles)
    runs = alike_in_limits(runs)
    free = [run.without_limits for run in runs if run.without_limits]
    headrooms = [run.headroom for run in runs if run.headroom]
    parts = [run.deviations for run in runs if run.deviations]
    return Replicates(
        np.mean([run.values for run in runs], axis=0),
        SampleSize.smallest(run.size for run in runs),
        tuple(np.mean(headrooms, axis=0).tolist()) if len(headrooms) == len(runs) else None,
        (lambda: np.mean([part() for part in parts], axis=0)) if parts else None,
        all(run.all_or_nothing for run in runs),
        runs[0].squares,
        ceiling=next((run.ceiling for run in runs if run.ceiling != "known"), "known"),
        without_limits=_averaged(free) if free else None,
    )


def _check_terms(
    metrics: Sequence[Metric], settings: MetricSettings, method: IntervalMethod, one_row_each: bool
) -> None:
    for metric in metrics:
        name, size = metric.name, metric.top_size
        if size and (getattr(settings, size) or 0) < 1:
            raise InvalidArgument("list_size_missing", f"{name} needs a {size} of 1 or more.")
        if metric.needs_payoffs and settings.payoffs is None:
            raise InvalidArgument("payoffs_required", f"{name} needs payoffs.")
        if not metric.suits(method.kind):
            raise InvalidArgument(
                "method_does_not_fit_metric",
                f"{method.kind} cannot judge {name}. Use the bootstrap, which fits every metric.",
            )
    if metrics and method.kind != "bootstrap" and not one_row_each:
        raise InvalidArgument(
            "method_needs_one_row_per_entity",
            f"{method.kind} treats rows as independent, but some entities have several. "
            "Use the bootstrap, which resamples whole entities.",
        )
