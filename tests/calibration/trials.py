"""One trial of each kind: a fresh sample, and the bounds that each method puts on it.

A trial gives a `Bounds` for each metric and question. Signs are turned so that every question asks
for a lower bound, and a pass is a bound above the bar.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tests.unit.judging import building
from troth_judging.measuring import measure
from troth_metrics.catalog import METRICS
from troth_stats.analysis import analyse
from troth_stats.intervals.guarded import Guarded
from troth_stats.student import t_critical

ALPHA = 0.05
METHODS = ("troth", "0.1.0", "percentile", "t", "delong", "mcnemar")
CLASSICAL = METHODS[2:]
NEW_METRICS = {
    *("fpr", "specificity", "balanced_accuracy", "mcc", "bias", "profit", "recall@fpr={rate}"),
    *(
        "pinball@{level}",
        "wape",
        "mase",
        "quantile@{level}",
        "ndcg@{k}",
        "recall@{k}",
        "mrr",
        "map",
    ),
}
"""Release 0.1.0 had none of these, so it has no figure beside them."""
_ASKED = (
    (("model", "twin"), "zero", None),
    (("model", "weaker"), "positive", "negative"),
    (("weaker",), "at_least", "at_most"),
)


class Bounds(NamedTuple):
    estimate: float
    unbounded: bool
    by_method: dict


def _sides(metric, questions, estimate, unbounded, intervals):
    """Swapping the scorers, or the direction of a bar, negates and reverses the interval."""
    for question, sign, end in zip(questions, (1, -1), (0, 1), strict=True):
        if question:
            found = {name: sign * ends[end] for name, ends in intervals.items() if ends}
            yield (metric, question), Bounds(sign * estimate, bool(unbounded), found)


def _figure(analysis, metric, scorers):
    return (analysis.compare if len(scorers) == 2 else analysis.estimate)(metric, *scorers)


def one_look(scenario, metrics, rng, with_old):
    """Three margins between two scorers, and both bars on one."""
    sample, scorers = scenario.world(rng, scenario.entities)
    seed = int(rng.integers(2**63))

    def analysed(names, **changes):
        method = replace(scenario.method, **changes)
        return analyse(sample, scorers, names, scenario.parameters, method, seed)

    analysis = analysed(metrics)
    unguarded = copy(analysis)  # The same resamples, which are most of the cost.
    unguarded._method = replace(scenario.method, interval="percentile")
    others = {}
    if with_old and sample.weights is None and scenario.parameters.range is None:
        others["0.1.0"] = [m for m in metrics if METRICS[m].template not in NEW_METRICS]
    if sample.weights is None and analysis.units == len(sample.truth):
        others["delong"] = [m for m in metrics if m == "auc"]
        others["mcnemar"] = [m for m in metrics if m == "accuracy"]
    others = {
        name: (names, analysed(names, **({"version": 1} if name == "0.1.0" else {"kind": name})))
        for name, names in others.items()
        if names
    }
    for metric in metrics:
        for names, *questions in _ASKED:
            found = _figure(analysis, metric, names)
            if found.reason or not (own := found.interval(ALPHA)):
                continue
            estimate = found.improvement if len(names) == 2 else found.value
            intervals = {"troth": own}
            if isinstance(found.distribution, Guarded):
                plain = found.distribution.plain
            else:
                plain = _figure(unguarded, metric, names)
            # A quantile is not resampled, so it has no classical figure.
            if plain.standard_error and METRICS[metric].template != "quantile@{level}":
                n = analysis.units
                reach = t_critical(ALPHA, n - 1) * plain.standard_error * (n / (n - 1)) ** 0.5
                intervals["percentile"] = plain.interval(ALPHA)
                intervals["t"] = estimate - reach, estimate + reach
            for name, (judged, other) in others.items():
                if metric in judged:
                    intervals[name] = _figure(other, metric, names).interval(ALPHA)
            yield from _sides(metric, questions, estimate, found.unbounded, intervals)


def five_looks(scenario, metrics, rng, _):
    """A team tries five models that are as good as the reference, and keeps its best result."""
    sample, scorers = scenario.world(rng, scenario.entities, equals=6)
    seed = int(rng.integers(2**63))
    analysis = analyse(sample, scorers, metrics, scenario.parameters, scenario.method, seed)
    reference, *models = scorers
    for metric in metrics:
        found = [analysis.compare(metric, model, reference) for model in models]
        if not any(look.reason for look in found):
            best = max(look.interval(ALPHA / 5)[0] for look in found)
            unbounded = any(look.unbounded for look in found)
            yield (metric, "zero"), Bounds(found[0].improvement, unbounded, {"troth": best})


def _judged(scenario, metrics, criterion, sample, parts, rng, **scores):
    """The evidence's rows, through the same measuring as a registered protocol's."""
    terms = building.declared(
        metrics=[],
        criteria=[{"metric": metric, **criterion} for metric in metrics],
        comparator_ids=[name for name in scores if name != "model"],
        threshold=scenario.parameters.threshold,
    )
    entities = [f"e{code:06}" for code in sample.entities]
    rows = building.targets(sample.truth, entity=entities, **{"slice:part": parts.astype(str)})
    sealed, seed = building.scorers(rows, **scores), int(rng.integers(2**31))
    return measure(terms, building.LABELS, rows, sealed, seed).evidence.comparisons


def gap(scenario, metrics, rng, _):
    """A scorer is as good as `model` on 70% of the rows, and as `weaker` on the rest."""
    sample, scorers = scenario.world(rng, scenario.entities)
    parts = 1 * (rng.random(len(sample.truth)) < 0.3)
    scores = np.where(parts, scorers["weaker"], scorers["model"])
    criterion = {"gap": "part", "at_most": 0.5}
    for row in _judged(scenario, metrics, criterion, sample, parts, rng, model=scores):
        if row.ci:
            questions = "gap_at_least", "gap_at_most"
            yield from _sides(
                row.metric, questions, row.difference, row.unbounded, {"troth": row.ci}
            )


def each(scenario, metrics, rng, _):
    """The model is better on two slices of three, and only as good on the smallest."""
    sample, scorers = scenario.world(rng, scenario.entities)
    parts = rng.choice(3, len(sample.truth), p=(0.2, 0.3, 0.5))
    old = np.where(parts, scorers["weaker"], scorers["twin"])
    criterion = {"each": "part", "margin": 0}
    rows = _judged(
        scenario, metrics, criterion, sample, parts, rng, model=scorers["model"], old=old
    )
    for metric in metrics:
        found = [row for row in rows if row.metric == metric]
        if all(row.ci for row in found):
            unbounded = any(row.unbounded for row in found)
            worst = min(row.ci[0] for row in found)
            yield (metric, "zero"), Bounds(found[0].improvement, unbounded, {"troth": worst})
