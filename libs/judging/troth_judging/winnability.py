"""Whether any model could pass: a perfect candidate, put through the exact rule."""

from dataclasses import replace

import numpy as np
import polars as pl

from troth_contracts.errors import FailedPrecondition
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_contracts.report import Basis, Criterion, Standing
from troth_domain.criteria import Labels, direction, metrics_of
from troth_domain.criteria_checks import margins_of
from troth_judging.inputs import ONLY_RUN, Aligned, Scorers, align_inputs
from troth_judging.measuring import measure_aligned
from troth_judging.verdict import conclude
from troth_ledger.canonical import fingerprint
from troth_metrics.builtin.passes import k_of
from troth_tables.roles import Role, probability_column


def check_winnable(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    references: Scorers,
    seed: int,
) -> None:
    """Refuse terms that even a perfect model would not pass.

    Arms that are not among `references` are left out: they are fitted at the evaluation.
    """
    arms = tuple(arm for arm in terms.arms if arm in references)
    terms = terms.model_copy(update={"arms": arms, "slices": (), "diagnostics": ()})
    aligned = align_inputs(terms, targets, references, "test")
    perfect = pl.DataFrame(
        [column for label in terms.labels for column in _perfect(terms, labels, label, aligned)]
    )
    runs = [pair.model for pair in terms.method.runs or ()] or [ONLY_RUN]
    aligned = replace(aligned, answers={**aligned.answers, MODEL: dict.fromkeys(runs, perfect)})
    report = conclude(
        terms,
        labels,
        measure_aligned(terms, labels, aligned, seed, curves=False),
        Standing(confirmatory=False),
        Basis(protocol_fingerprint=fingerprint(terms.document())),
    )
    if lost := [c for c in report.verdict.criteria if _is_lost(c, labels)]:
        raise _refusal(lost[0], labels[lost[0].label].name)


def _is_lost(criterion: Criterion, labels: Labels) -> bool:
    """A model that is not perfect may meet a bar that a perfect one misses, such as a band on a
    measure, or a gap between slices of unlike base rates. So only a lack of data loses those."""
    if criterion.arm is not None:
        return criterion.result != "pass"
    if criterion.reason:
        return criterion.reason != "degenerate_interval"
    label = labels[criterion.label]
    ceiling = criterion.at_most if direction(criterion.metric, label) > 0 else criterion.at_least
    one_sided = ceiling is None and criterion.gap is None and label.task != "measure"
    return one_sided and criterion.result != "pass"


def _refusal(criterion: Criterion, label: str) -> FailedPrecondition:
    """It holds no figure and names no reference, since which one is best is a finding too."""
    part = f" on the slice {criterion.slice}" if criterion.slice else ""
    # Whether a small slice has one class is its outcomes.
    hidden = criterion.scope and criterion.slice and criterion.reason == "single_class"
    reason = f" ({'too_few_units' if hidden else criterion.reason})" if criterion.reason else ""
    against = " against every reference" if criterion.arm else ""
    return FailedPrecondition(
        "unwinnable",
        f"Even a perfect model cannot pass {criterion.metric} of {label}{part}{against}"
        f"{reason}. {_remedy(criterion)} Do not search for the "
        "highest margin: more than a few such checks of one holdout count as a look.",
    )


def _remedy(criterion: Criterion) -> str:
    if criterion.reason == "slice_not_in_dataset":
        return criterion.detail or ""
    if criterion.arm is None and criterion.reason is None:
        return f"Declare an easier bar for {criterion.metric}, or judge a larger set."
    if criterion.rule == "beat" and criterion.reason in (None, "degenerate_interval"):
        return f"Declare the rule hold for the slice {criterion.slice!r}, or a negative margin."
    if criterion.reason in (None, "degenerate_interval"):
        return f"Declare a lower or negative margin for {criterion.metric}, or judge a harder set."
    if criterion.reason == "reference_below_chance":
        return "Check that no comparator's scores are reversed."
    if criterion.reason == "missing_scores":
        return "Seal a score of each comparator for every target."
    return "Judge a larger set, whose outcomes are known and varied."


def _perfect(
    terms: ProtocolTerms, labels: Labels, label_id: str, aligned: Aligned
) -> list[pl.Series]:
    label, name = labels[label_id], Role.SCORE.column(label_id)
    most_samples = max((k_of(it) or 0 for it in metrics_of(terms, label_id, label)), default=0)
    if label.task == "measure" and most_samples:
        best, rows = float(direction("mean", label) > 0), aligned.rows.height
        samples = pl.Series(Role.SAMPLES.column(label_id), np.full(rows, most_samples))
        return [pl.Series(name, np.full(rows, best)), samples]
    if label.range and label.task == "measure":
        best = label.range[direction("mean", label) > 0]
        return [pl.Series(name, np.full(aligned.rows.height, best))]
    if label.task == "measure":
        return [_best_measure(terms, aligned, name, direction("mean", label))]
    truth = aligned.rows[Role.LABEL.column(label_id)].fill_null(0)
    if label.task in ("regression", "ranking"):
        return [truth.alias(name)]
    if label.task == "binary":
        threshold = terms.threshold_of(MODEL)
        low = 0.0 if threshold > 0 else 2 * threshold - 1
        return [pl.Series(name, np.where(truth.to_numpy() == 1, max(1.0, threshold), low))]
    return [
        (truth == index).cast(pl.Float64).alias(probability_column(label_id, index))
        for index in range(len(label.classes or ()))
    ]


def _best_measure(terms: ProtocolTerms, aligned: Aligned, name: str, sign: int) -> pl.Series:
    """Passes and failures have a best value. Any other measure can always be bettered."""
    frames = [frame for runs in aligned.answers.values() for frame in runs.values()]
    seen = np.concatenate([[0], *(f[name].drop_nulls().to_numpy() for f in frames if name in f)])
    sampled = Role.SAMPLES.column(Role.SCORE.key(name))
    if np.isin(seen, (0, 1)).all() or all(sampled in it and it[sampled].sum() for it in frames):
        return pl.Series(name, np.full(aligned.rows.height, float(sign > 0)))
    far = 1000 * (np.abs(seen).max() + max([0, *(abs(it) for _, it, _ in margins_of(terms))]))
    # It varies a little, because differences that are all alike have no interval.
    return pl.Series(name, sign * far * (1 + np.arange(aligned.rows.height) % 2 / 1000))
