"""The smallest gain that could pass each criterion, estimated with no test outcome read.

The protocol's own interval is worked out on stand-in outcomes. They follow the sealed scores and
the train rows' classes or spread, since an interval's width depends on little else.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from troth_contracts.evaluations import SmallestGain
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.criteria import (
    ComparisonKey,
    Labels,
    criteria,
    declared,
    direction,
    fits,
    needs_interval,
)
from troth_domain.terms import resamples_needed
from troth_judging.deciding import rows_for, samples_for
from troth_judging.inputs import Array, Names, Predictions, Scorers, align_inputs
from troth_judging.label_sample import LabelSample
from troth_judging.paired_analysis import PairedAnalysis
from troth_judging.queries import ranks_within
from troth_judging.rules import bounds_of
from troth_judging.safeguards.fitting import fit_safeguards
from troth_judging.slices import slice_values
from troth_metrics.builtin.passes import k_of
from troth_metrics.catalog import METRICS
from troth_metrics.probabilities import are_probabilities
from troth_metrics.replicates import is_zero_or_one
from troth_stats.student import t_critical
from troth_tables.roles import Role

_RESAMPLES = 255
_LEAST_CHANCE = 0.01
_TRUSTED = 0.7
"""The share of rows on which some scorer's predicted class is taken to be the outcome."""
_SPREAD_OF_LOGITS = 4.0
"""Scores that are not probabilities are taken to have an AUC of about 0.75."""


def smallest_gains(
    terms: ProtocolTerms,
    labels: Labels,
    dataset: pl.DataFrame,
    scorers: Scorers,
    *,
    opaque_inputs: bool = False,
    names: Names | None = None,
) -> list[SmallestGain]:
    """An estimate for each criterion that an interval decides and that has its scores."""
    if terms.human_check:
        return []  # It rests on how often the judge errs, which only the marks show.
    labels = {label_id: labels[label_id] for label_id in terms.labels}
    arms = fit_safeguards(dataset, labels, terms.arms, 0, opaque_inputs).scores(dataset)
    scorers = {**scorers, **{arm: {"": frame} for arm, frame in arms.items()}}
    aligned = align_inputs(terms, dataset, scorers, "test")
    keys = criteria(terms, labels, slice_values(terms, aligned))
    keys = [key for key in keys if needs_interval(terms, key)]
    found: list[SmallestGain] = []
    for label_id, label in labels.items():
        whole = LabelSample.of(terms, label_id, label, aligned)
        if MODEL in whole.absent or whole.reason or not len(whole.sealed[MODEL][0].answered):
            continue
        if label.task != "measure":
            train = dataset.select("entity", "split", Role.LABEL.column(label_id))
            train = train.filter(split="train").drop("split").drop_nulls()
            truth = _stand_in_outcomes(whole, train.to_series(1).to_numpy())
            if label.task != "ranking":
                truth = _clustered(truth, aligned.entities, _likeness(train))
            whole = replace(whole, truth=truth)
        here = [key for key in keys if key.label == label_id and fits(key.metric, label)]
        for sample, paired in samples_for(whole, [key for key in here if key.arm]):
            found += _estimates(sample, paired)
        # A measure's scores are its outcomes, so nothing can stand in for them.
        if label.task != "measure":
            found += _room_needed(whole, [key for key in here if key.arm is None])
    called = names or {}
    return [it.model_copy(update={"arm": it.arm and called.get(it.arm, it.arm)}) for it in found]


def _room_needed(whole: LabelSample, keys: list[ComparisonKey]) -> Iterable[SmallestGain]:
    """How far inside its bar a value or a gap must be, which is how far its interval reaches."""
    terms = whole.terms
    rows = rows_for(whole, keys, 0, terms.alpha_per_look, resamples=_resamples(terms))
    for key in keys:
        one, row, reach = declared(terms, key), rows[key], None
        if row.ci and row.estimate is not None:
            down, up = row.estimate - row.ci[0], row.ci[1] - row.estimate
            reach = up if one.at_least is None else down if one.at_most is None else max(down, up)
        if reach is not None or row.reason in ("too_few_units", "single_class"):
            yield SmallestGain(
                label=whole.label.name,
                metric=key.metric,
                slice=key.slice,
                units=row.units,
                gain=reach,
                **one.model_dump(include={"at_least", "at_most", "gap"}),
            )


def _estimates(sample: LabelSample, keys: list[ComparisonKey]) -> Iterable[SmallestGain]:
    alpha, analysis = sample.terms.alpha_per_look, _analysis(sample)
    for key in keys:
        # A quantile's width rests on the shape of its tail, and a measure's values are outcomes.
        if METRICS[key.metric].quantile or isinstance(sides := analysis.sides(key), str):
            continue
        margin, units = declared(sample.terms, key).margin or 0.0, sample.support.units
        row = SmallestGain(
            label=sample.label.name,
            metric=key.metric,
            arm=key.arm,
            slice=key.slice,
            units=units,
            margin=margin,
        )
        if sample.label.task != "measure":
            found = analysis.paired(key, alpha)
            if found.ci and found.improvement is not None:
                margin = bounds_of(sample.terms, found).low
                gain = margin + found.improvement - found.ci[0]
                yield row.model_copy(update={"margin": margin, "gain": gain})
            elif found.reason in ("too_few_units", "single_class"):
                yield row
        elif all(is_zero_or_one(run) for run in sides[1]):
            yield row.model_copy(update={"gain": _fewest_wins(sample, key, margin)})
        elif units >= sample.terms.min_units:
            deviations = t_critical(alpha, units - 1) / units**0.5
            yield row.model_copy(update={"standard_deviations": deviations})


def _analysis(sample: LabelSample) -> PairedAnalysis:
    return PairedAnalysis(sample, 0, resamples=_resamples(sample.terms))


def _resamples(terms: ProtocolTerms) -> int:
    return max(_RESAMPLES, resamples_needed(terms.alpha_per_look))


def _fewest_wins(sample: LabelSample, key: ComparisonKey, margin: float) -> float | None:
    """The share of cases that a model must fix if it breaks none.

    A measure's scores are its outcomes, so only the counts are used.
    """
    rows = np.arange(len(sample.truth)) if sample.judged is None else sample.judged
    order = np.random.default_rng(0).permutation(rows)
    worst = float(direction(key.metric, sample.label) < 0)

    def passes(wins: int) -> bool:
        old = np.full(len(sample.truth), worst)
        new = old.copy()
        new[order[:wins]] = 1 - worst
        samples = np.full(len(old), k_of(key.metric) or 1)
        sealed = {
            MODEL: [Predictions(new, None, samples)],
            key.arm or "": [Predictions(old, None, samples)],
        }
        others = {other: "missing_scores" for other in sample.terms.references if other != key.arm}
        trial = replace(sample, sealed=sealed, absent=others)  # type: ignore[arg-type]
        found = _analysis(trial).paired(key, sample.terms.alpha_per_look)
        return found.ci is not None and found.ci[0] > margin

    wins = bisect_left(range(len(rows) + 1), True, key=passes)
    return wins / len(rows) if wins <= len(rows) else None


def _stand_in_outcomes(sample: LabelSample, known: Array) -> Array:
    """One for each row, drawn as the scorers expect. `known` are the train rows' outcomes."""
    random, task = np.random.default_rng(0), sample.label.task
    runs = [runs[0].values for runs in sample.sealed.values() if len(runs[0].answered)]
    draws = random.uniform(1e-9, 1 - 1e-9, len(sample.truth))
    if task == "multiclass":
        return _stand_in_classes(runs, known, len(sample.label.classes or ()), draws)
    noise = np.log(draws / (1 - draws))
    if task == "ranking":
        ranks = np.mean([ranks_within(sample.aligned.entities, run) for run in runs], axis=0)
        grades = np.sort(known) if len(known) else np.arange(10) // 9
        places = np.argsort(np.argsort(_SPREAD_OF_LOGITS * ranks + noise))
        return np.asarray(grades[places * len(grades) // len(places)], float)
    if task == "regression":
        centre: Array = np.mean(runs, axis=0)
        total = known.var() if len(known) > 1 else 2 * centre.var()
        left = max(total - centre.var(), total / 10)
        drawn = centre + noise * np.sqrt(left) / noise.std()
        return np.asarray(drawn.clip(*sample.label.range or (-np.inf, np.inf)))
    if all(are_probabilities(run, task) and not is_zero_or_one(run) for run in runs):
        chance = np.mean(runs, axis=0)
        share = chance.mean()
        least = _LEAST_CHANCE * min(share, 1 - share)
        chance = chance.clip(least, 1 - least)
        logits = np.log(chance / (1 - chance))
    else:
        ranks = np.mean([pl.Series(run).rank().to_numpy() for run in runs], axis=0)
        logits = _SPREAD_OF_LOGITS * ranks / len(ranks)
        share = np.mean(runs) if all(map(is_zero_or_one, runs)) else 0.5
    positives = round(float(known.mean() if len(known) else share) * len(draws))
    outcomes = np.zeros(len(draws), np.int8)
    outcomes[np.argsort(-(logits + noise))[:positives]] = 1
    return outcomes


def _stand_in_classes(runs: list[Array], known: Array, classes: int, draws: Array) -> Array:
    shares = np.bincount(known if len(known) else np.arange(classes), minlength=classes)
    if matrices := [run for run in runs if run.ndim == 2]:
        chances = np.mean(matrices, axis=0)
        if len(known):
            chances *= (shares + 0.5) / np.maximum(chances.mean(axis=0), 1e-12)
        bounds = chances.cumsum(axis=1)
        return np.asarray((bounds[:, :-1] < (draws * bounds[:, -1])[:, None]).sum(axis=1))
    random, rows = np.random.default_rng(2), len(draws)
    predicted = np.array(runs)[random.integers(len(runs), size=rows), np.arange(rows)]
    return np.where(
        draws < _TRUSTED, predicted, random.choice(classes, rows, p=shares / shares.sum())
    )


def _likeness(train: pl.DataFrame) -> float:
    """The correlation between neighbouring outcomes of one entity, or a half if none is seen."""
    entity, outcome = train["entity"], train.to_series(1).cast(pl.Float64)
    pairs = pl.DataFrame({"a": outcome, "b": outcome.shift()}).filter(entity == entity.shift())
    found = pairs.select(pl.corr("a", "b").fill_nan(None)).item() if pairs.height > 20 else None
    return 0.5 if found is None else max(float(found), 0.0)


def _clustered(outcomes: Array, entities: Array | None, likeness: float) -> Array:
    """In a share `likeness` of the entities, every row gets the outcome of the first."""
    if entities is None:
        return outcomes
    shared = (np.random.default_rng(1).random(entities[-1] + 1) < likeness)[entities]
    return np.where(shared, outcomes[np.searchsorted(entities, entities)], outcomes)
