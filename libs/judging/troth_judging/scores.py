"""Refusals that read no outcome, so that a mistake spends no look at a holdout."""

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import Labels, criteria, fits, metrics_of
from troth_domain.terms import RESAMPLING
from troth_judging.inputs import (
    Aligned,
    Array,
    Names,
    called,
    predictions_in,
    rows_of,
)
from troth_judging.label_sample import LabelSample, too_many_unanswered
from troth_judging.naive_forecast import check_series
from troth_judging.queries import check_queries
from troth_judging.slices import rows_by_value, rows_where, slice_values
from troth_judging.thresholds import check_threshold
from troth_judging.weighting import check_weights
from troth_metrics.builtin.passes import k_of
from troth_metrics.catalog import METRICS
from troth_metrics.probabilities import are_probabilities
from troth_metrics.replicates import is_zero_or_one
from troth_metrics.scored import MetricSettings
from troth_stats.terms import LARGEST_VALUE
from troth_stats.validation import require_in_range
from troth_tables.alignment import align
from troth_tables.roles import Role

_FLOAT32_NOISE = 3e-7


def check_targets(
    terms: ProtocolTerms, labels: Labels, targets: pl.DataFrame, *, split: str = "test"
) -> None:
    """Refuse a dataset that these terms could not judge."""
    aligned = Aligned(rows_of(targets, split), {})
    if aligned.rows.is_empty():
        raise InvalidArgument(
            "split_empty", f"The dataset has no {split} targets. Add one that has that split."
        )
    for label in terms.labels:
        if labels[label].task != "measure" and Role.LABEL.column(label) not in aligned.rows:
            raise InvalidArgument(
                "label_not_in_dataset",
                f"The protocol judges {labels[label].name!r} ({label}), and the dataset has no "
                "outcomes for it. Add the dataset with a column for that label.",
            )
        if labels[label].task in ("regression", "ranking"):
            outcomes = aligned.rows[Role.LABEL.column(label)].drop_nulls().to_numpy()
            _check_size(f"The outcomes of {labels[label].name!r}", outcomes)
    check_rows(terms, labels, aligned)
    for part in terms.slices:
        rows_by_value(aligned, part.column)
    for rule in terms.method.slices or ():
        rows_where(aligned, rule.where)
    criteria(terms, labels, slice_values(terms, aligned))


def check_rows(terms: ProtocolTerms, labels: Labels, aligned: Aligned) -> None:
    for label_id in terms.labels:
        label = labels[label_id]
        if (
            label.range
            and label.task == "regression"
            and (column := Role.LABEL.column(label_id)) in aligned.rows
        ):
            outcomes = aligned.rows[column].drop_nulls().to_numpy()
            require_in_range(f"The outcomes of {label.name!r}", outcomes, label.range)
        if label.task == "ranking":
            check_queries(terms, aligned, label.name)
        if needy := [it for it in metrics_of(terms, label_id, label) if METRICS[it].needs_series]:
            check_series(aligned, needy[0])
    check_weights(terms, aligned.rows)
    if terms.dependence == "serial" and "anchor" not in aligned.rows:
        raise InvalidArgument(
            "anchors_required",
            "Serial dependence is resampled in blocks of time, and the dataset has no anchors. "
            "Add it with its anchor column.",
        )
    if terms.method.kind not in RESAMPLING and aligned.entities is not None:
        raise InvalidArgument(
            "method_needs_one_row_per_entity",
            f"{terms.method.kind} takes each row as an independent unit, and some entities have "
            "several rows. Use the bootstrap method, which resamples whole entities.",
        )


def check_scores(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    scorer: str,
    frame: pl.DataFrame,
    *,
    split: str = "test",
    names: Names | None = None,
) -> None:
    """Refuse a score table that these terms could not judge, or that no fair comparator gives."""
    aligned, name = Aligned(rows_of(targets, split), {}), called(scorer, names)
    answers = align(aligned.rows, frame)
    check_answers(terms, labels, aligned, scorer, answers, name)
    check_threshold(terms, labels, scorer, answers, name)
    for label_id in terms.labels if scorer in terms.comparator_ids else ():
        sample = LabelSample.of(terms, label_id, labels[label_id], aligned)
        _refuse_constant(sample, scorer, name, answers)


def _is_constant(values: Array) -> bool:
    """A constant that was computed row by row may differ in its last digits, as a float32 too."""
    spread = np.ptp(values, axis=0)
    return bool((spread <= _FLOAT32_NOISE * np.minimum(np.abs(values[0]), 1)).all())


def _refuse_constant(sample: LabelSample, scorer: str, name: str, frame: pl.DataFrame) -> None:
    label = sample.label
    asked = metrics_of(sample.terms, sample.label_id, label, scorer)
    ranking = [m for m in asked if METRICS[m].ranks and fits(m, label)]
    if not ranking:
        return
    values = predictions_in(frame, sample.label_id, label).take(sample.judged).answered
    if len(values) > 1 and _is_constant(values):
        raise InvalidArgument(
            "constant_comparator",
            f"The scores of {name} for {label.name!r} are all the same, so they rank nothing, and "
            f"any model would beat them on {ranking[0]}. Seal the comparator's real scores. To "
            "test against chance, declare `arms: [prevalence]`.",
        )


def check_answers(
    terms: ProtocolTerms,
    labels: Labels,
    aligned: Aligned,
    scorer: str,
    frame: pl.DataFrame,
    name: str | None = None,
) -> None:
    """`frame` is row for row with the targets, and `name` is the scorer's in a message."""
    for label_id in terms.labels:
        label, rule = labels[label_id], terms.method.unanswered
        answers = predictions_in(frame, label_id, label)
        if (
            rule
            and scorer not in terms.references
            and too_many_unanswered(answers, aligned.censored(label_id), rule.max_share)
        ):
            raise InvalidArgument(
                "too_many_unanswered",
                f"{answers.unanswered:,} of {frame.height:,} targets of {label.name!r} are "
                f"unanswered, and the protocol allows {100 * rule.max_share:g}% at most. Answer "
                "more of them before you seal the scores.",
            )
        if answers.unanswered < frame.height:
            metrics = [it for it in metrics_of(terms, label_id, label, scorer) if fits(it, label)]
            _check_values(terms, label, metrics, name or scorer, answers.answered)
            for k in filter(None, map(k_of, metrics)):
                answers.any_of(k, name or scorer, aligned.public_keys)
            if answers.is_averaged:
                _refuse_quantile_of_means(metrics, name or scorer)


def _refuse_quantile_of_means(metrics: list[str], scorer: str) -> None:
    if quantiles := [metric for metric in metrics if METRICS[metric].quantile]:
        raise InvalidArgument(
            "quantile_of_means",
            f"{scorer} has several samples of a case, and their mean would hide the tail that "
            f"{quantiles[0]} measures. Give each sample a case of its own, such as q7-1 and q7-2, "
            "with q7 as their entity.",
        )


def _check_values(
    terms: ProtocolTerms, label: Label, metrics: list[str], scorer: str, values: Array
) -> None:
    needy = [metric for metric in metrics if METRICS[metric].needs_probabilities_for(label.task)]
    if needy and not are_probabilities(values, label.task):
        found = f"run from {values.min():g} to {values.max():g}"
        if label.task == "multiclass":
            found = "are predicted classes" if values.ndim == 1 else "do not add up to 1"
        raise InvalidArgument(
            "probabilities_required",
            f"{needy[0]} needs probabilities, and the scores of {scorer} for {label.name!r} "
            f"{found}. Give probabilities, from 0 to 1.",
        )
    if label.task in ("regression", "measure"):
        _check_size(f"The scores of {scorer} for {label.name!r}", values)
    if label.task == "measure":
        require_in_range(f"The scores of {scorer} for {label.name!r}", values, label.range)
    as_judged = MetricSettings(clip=label.clip).clipped(values)
    if terms.method.kind == "mcnemar" and "mean" in metrics and not is_zero_or_one(as_judged):
        raise InvalidArgument(
            "method_needs_binary_values",
            f"mcnemar compares values of 0 and 1, and {scorer} has others for {label.name!r}. "
            "Give passes and failures, or use the bootstrap method.",
        )


def _check_size(what: str, values: Array) -> None:
    if values.size and max(-values.min(), values.max()) >= LARGEST_VALUE:
        raise InvalidArgument(
            "values_not_finite",
            f"{what} hold a number of size {LARGEST_VALUE:g} or more, which is too large to judge. "
            "If it stands for a missing value, leave that cell empty.",
        )
