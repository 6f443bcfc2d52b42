"""Judging a study: each look is an ordinary measurement of its rows, at that look's level."""

from collections.abc import Iterator

import polars as pl

from troth_contracts.evidence import Decision, Evidence, Look, LookEvidence, Measurement
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import ComparisonKey, Labels, criteria
from troth_domain.methods import METHOD_VERSION
from troth_judging.deciding import samples_for
from troth_judging.inputs import Aligned, Array, Scorers, align_inputs
from troth_judging.label_sample import LabelSample
from troth_judging.measuring import measure, measure_aligned
from troth_judging.rules import interval_rule
from troth_judging.slices import slice_values
from troth_judging.verdict import overall
from troth_metrics.catalog import METRICS
from troth_stats.boundaries import boundaries
from troth_stats.information import uneven_correlations
from troth_stats.spending import nominal_alpha
from troth_tables.studies import LOOK


def take_look(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    scorers: Scorers,
    seed: int,
    *,
    look: int,
    method_version: str = METHOD_VERSION,
    decision_only: bool = False,
) -> tuple[Look, Measurement | None]:
    """One look of a study and, if it ends the study, the measurement that `conclude` takes.

    `targets` is a dataset with the column `look`, and may hold later looks' rows. `terms` has the
    alpha of this attempt. A look that goes on gives no estimate, so none can be stored or shown.
    `decision_only` leaves out the measurement, which takes every earlier look again.

        taken, measurement = take_look(terms, labels, rows, scorers, seed=0, look=3)
    """
    plan = terms.sequential
    if plan is None or not 1 <= look <= plan.looks:
        raise ValueError(f"These terms have no look {look}.")
    targets, scorers = _through(look, targets, scorers)
    aligned = align_inputs(terms, targets, scorers, "test")
    correlations = _correlations(terms, labels, aligned, look)
    limits = boundaries(terms.alpha_per_look, plan.looks, correlations)

    def take(number: int) -> LookEvidence:
        alpha = terms.alpha_per_look if plan.looks == 1 else nominal_alpha(limits[number - 1])
        at_level, rows = terms.at_alpha(alpha), aligned
        if number < look:
            rows = align_inputs(terms, *_through(number, targets, scorers), "test")
        evidence = measure_aligned(
            at_level,
            labels,
            rows,
            seed,
            curves=False,
            criteria_only=True,
            method_version=method_version,
        ).evidence
        return LookEvidence(
            look=number,
            units=plan.units_at(number),
            z_boundary=limits[number - 1],
            alpha=alpha,
            decision=_decision(at_level, evidence, last=number == plan.looks),
            comparisons=evidence.comparisons,
        )

    taken = take(look)
    if decision_only or taken.decision == "continue":
        return taken.without_figures(), None
    measurement = measure(
        terms.at_alpha(taken.alpha), labels, targets, scorers, seed, method_version=method_version
    )
    path = (*map(take, range(1, look)), taken)
    evidence = measurement.evidence.model_copy(update={"looks": path})
    return taken.without_figures(), measurement.model_copy(update={"evidence": evidence})


def _through(look: int, targets: pl.DataFrame, scorers: Scorers) -> tuple[pl.DataFrame, Scorers]:
    """The rows up to a look. Scores that are row for row with them stay so, which spares a join."""
    entered = targets[LOOK] <= look

    def cut(frame: pl.DataFrame) -> pl.DataFrame:
        keys = [name for name in ("entity", "target") if name in frame]
        beside = all(name in targets and frame[name].equals(targets[name]) for name in keys)
        return frame.filter(entered) if beside and "as_of" not in frame else frame

    if entered.all():
        return targets, scorers
    return targets.filter(entered), {
        scorer: {run: cut(frame) for run, frame in runs.items()} for scorer, runs in scorers.items()
    }


def _correlations(
    terms: ProtocolTerms, labels: Labels, aligned: Aligned, look: int
) -> tuple[float, ...]:
    """The lowest of any criterion, at each look so far. No prediction bears on them."""
    lowest, entered = [1.0] * look, aligned.rows[LOOK].to_numpy()
    if look == 1:
        return (1.0,)
    keys = criteria(terms, labels, slice_values(terms, aligned))
    for label_id in terms.labels:
        whole = LabelSample.of(terms, label_id, labels[label_id], aligned)
        for sample, here in samples_for(whole, keys):
            outcomes = sample.outcomes
            own = entered if sample.judged is None else entered[sample.judged]
            units = outcomes.entities if outcomes.periods is None else outcomes.periods
            weights = None if aligned.weights is None else outcomes.weights
            for rows in _informative_rows(sample, here):
                found = uneven_correlations(
                    own[rows],
                    look,
                    None if units is None else units[rows],
                    None if weights is None else weights[rows],
                    units_alike=terms.weighting == "entity" or outcomes.task == "ranking",
                )
                lowest = list(map(min, lowest, found))
    return tuple(lowest)


def _informative_rows(sample: LabelSample, keys: list[ComparisonKey]) -> Iterator[slice | Array]:
    """All the rows, and each class that a metric rests on, as recall does on the positives."""
    yield slice(None)
    rests_on = {METRICS[key.metric].rests_on for key in keys}
    for index in range(len(sample.label.classes or ())):
        if rests_on & {"each_class", "positives" if index else "negatives"}:
            yield sample.outcomes.truth == index


def _decision(terms: ProtocolTerms, evidence: Evidence, *, last: bool) -> Decision:
    """Before the last look, only a criterion that is shown to miss its margin fails a study."""
    judged = [interval_rule(terms, comparison) for comparison in evidence.comparisons]
    result = overall(judged)
    missed = any(each.result == "fail" and each.shortfall != "too_little_data" for each in judged)
    return result if last or missed or result == "pass" else "continue"
