"""Each pinned run's value of a metric, as an exact fraction."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from troth_contracts.evidence import NotEvaluated, RunValues
from troth_domain.criteria import ComparisonKey, as_written
from troth_judging.inputs import Array
from troth_judging.label_sample import LabelSample, first_reason
from troth_judging.paired_analysis import PairedAnalysis, settings_of
from troth_metrics.catalog import METRICS
from troth_metrics.probabilities import are_probabilities
from troth_stats.analysis import point
from troth_stats.weighting import with_mean_one

_LARGEST_DENOMINATOR = 2**26
"""Up to here, two fractions never round to the same float."""


def run_values(analysis: PairedAnalysis, key: ComparisonKey) -> RunValues:
    sample, terms = analysis.sample, analysis.sample.terms
    if isinstance(sides := analysis.sides(key), str):
        return RunValues(reason=sides, pooled=analysis.empty_row(key, sides))
    ours, theirs = (
        tuple(_exact(sample, run, key.metric, scorer) for run in side)
        for scorer, side in zip((key.candidate, key.arm or ""), sides, strict=True)
    )
    if terms.method.interval is False:
        pooled = analysis.empty_row(key)
    else:
        pooled = analysis.compare(key, terms.alpha_per_look)
    reason = _lacks_support(sample, key.metric, sides)
    if not reason and sample.reference_below_chance(key):
        reason = "reference_below_chance"
    return RunValues(model_runs=ours, reference_runs=theirs, reason=reason, pooled=pooled)


def _lacks_support(
    sample: LabelSample, metric: str, sides: tuple[list[Array], list[Array]]
) -> NotEvaluated | None:
    """Comparing runs needs units, and something to find. `min_class_units` is for intervals."""
    support, counted = sample.support, METRICS[metric].at_threshold
    improper = METRICS[metric].needs_probabilities and not all(
        are_probabilities(run, sample.label.task) for side in sides for run in side
    )
    classes = support.class_targets or ()
    one_class = sum(map(bool, classes)) == 1
    if sample.label.task == "binary" and counted:
        one_class = classes[1] == 0
    return first_reason(
        "metric_not_applicable" if improper else None,
        "single_class" if one_class else None,
        "too_few_units" if support.units < sample.terms.min_units else None,
    )


def _exact(sample: LabelSample, values: Array, metric: str, scorer: str) -> str | None:
    if metric == "mean" and with_mean_one(sample.outcomes.weights) is None:
        clip = sample.label.clip or np.inf
        distinct, counts = np.unique(np.clip(values, -clip, clip), return_counts=True)
        terms = zip(distinct.tolist(), counts.tolist(), strict=True)
        return str(sum(as_written(value) * count for value, count in terms) / Fraction(len(values)))
    settings = replace(settings_of(sample).of(scorer), thresholds=None)
    value = point(sample.outcomes, values, metric, settings, sample.method_version)
    if value is None:
        return None
    # A ratio of counts is one correctly rounded division, which can be undone.
    ratio = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return str(ratio if float(ratio) == value else Fraction(value))
