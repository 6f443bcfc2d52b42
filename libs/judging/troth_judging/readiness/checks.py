"""Six checks on a model and its dataset. They read no protocol or verdict, and decide nothing.

- G1 is the gain in the primary metric over `linear`, with a paired 95% interval from 256
  resamples. It passes if the interval is above 0, warns if only the gain is, and otherwise fails.
  With no `linear` it warns of `baseline_unavailable`, or is `acknowledged` if the model gives a
  reason.
- G2 is the number of held-out entities in the rarest class, or in all. It passes from 30, and warns
  from 10.
- G3 fails on `entity_in_two_splits` (unless entities may span), on `outcome_before_anchor`, and in
  a split by time on `train_outcome_after_anchor`. It warns if one numeric feature alone has an AUC
  or a rank correlation of 0.99.
- G4 is the expected calibration error over ten equal bins, less what chance would give. It passes
  up to 0.05, and warns up to 0.10. For many classes it takes the likeliest, and without
  probabilities it is `not_evaluated`. For a regression it is the mean error in standard deviations
  of the outcome, and its limits are 0.10 and 0.25.
- G5 is how far the primary metric in the worst slice is below the whole. It passes up to 0.10, and
  warns up to 0.20. It takes each slice column's 20 commonest values, and the thirds of the anchors'
  span, where they have 100 targets and 20 of each class.
- G6 is the share of the targets that have a score. It passes for all, and warns from 95%.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_contracts.evidence import ReadinessCheck
from troth_contracts.labels import Label
from troth_judging.queries import differs_within
from troth_judging.readiness.findings import Finding, Judged, answered
from troth_judging.readiness.leakage import across_splits, from_the_future
from troth_judging.safeguards.fitting import Fitted, fit_safeguards
from troth_metrics.catalog import PRIMARY_METRIC
from troth_metrics.probabilities import are_probabilities
from troth_stats.analysis import analyse, point
from troth_stats.seeds import named_seed
from troth_stats.terms import IntervalMethod
from troth_tables.roles import Role

NAMES = {
    "G1": "beats the linear safeguard",
    "G2": "label support",
    "G3": "leakage",
    "G4": "calibration",
    "G5": "stability across slices",
    "G6": "score coverage",
}
G1_RESAMPLES = 256
G2_ENTITIES = 30, 10
G4_ERROR = 0.05, 0.10
G4_REGRESSION_BIAS = 0.10, 0.25
G5_DROP = 0.10, 0.20
G5_MIN_TARGETS, G5_MIN_CLASS_TARGETS, G5_MAX_VALUES = 100, 20, 20
G6_ANSWERED = 1.0, 0.95
"""Each pair is the bar for `pass`, then for `warn`."""

_NO_OUTCOMES = Finding("not_evaluated", "No scored target has an outcome.", "no_outcomes")


def check_readiness(
    dataset: pl.DataFrame,
    labels: Mapping[str, Label],
    answers: pl.DataFrame,
    fitted: Fitted,
    split: str = "test",
    seed: int = 0,
    baseline_acknowledgement: str | None = None,
    *,
    entities_may_span: bool = False,
    calendar: Calendar = UTC_DAYS,
) -> tuple[ReadinessCheck, ...]:
    """`answers` are the model's score columns, row for row with the targets of `split`."""
    targets = dataset.filter(pl.col("split") == split)
    if not any(status.arm == "linear" for status in fitted.statuses):
        fitted = fit_safeguards(dataset, labels, ["linear"], seed, fitted.opaque_inputs)
    shared = None if entities_may_span else across_splits(dataset, split)
    checks = []
    for label_id, label in sorted(labels.items()):
        judged = Judged(targets, answers, label_id, label)
        gradable = len(judged.truth) > 0
        findings = {
            "G1": _beats_linear(judged, fitted, seed, baseline_acknowledgement)
            if gradable
            else _NO_OUTCOMES,
            "G2": _support(targets, label_id, label),
            "G3": shared or from_the_future(dataset, targets, label_id, label, calendar),
            "G4": _calibration(judged) if gradable else _NO_OUTCOMES,
            "G5": _stability(judged) if gradable else _NO_OUTCOMES,
            "G6": _coverage(answered(answers, label_id, targets.height)),
        }
        checks += [
            ReadinessCheck(check=check, name=NAMES[check], label=label_id, **vars(finding))
            for check, finding in findings.items()
        ]
    return tuple(sorted(checks, key=lambda found: found.check))


def _beats_linear(
    judged: Judged, fitted: Fitted, seed: int, acknowledgement: str | None
) -> Finding:
    predict = fitted.predictors.get("linear", {}).get(judged.label_id)
    if predict is None:
        why = next(
            s.reason for s in fitted.statuses if (s.arm, s.label) == ("linear", judged.label_id)
        )
        detail = f"The linear safeguard is not available ({why})."
        if why == "insufficient_label_support":
            detail += " It is fitted on a train split, which is absent, small or of one value."
        if acknowledgement:
            return Finding("acknowledged", f"{detail} {acknowledgement}", "baseline_unavailable")
        return Finding("warn", detail, "baseline_unavailable")
    baseline = predict(judged.rows(pl.selectors.starts_with(Role.FEATURE.prefix)))
    metric = PRIMARY_METRIC[judged.label.task]
    comparison = analyse(
        judged.sample(clustered=True),
        {
            "model": judged.values,
            "linear": baseline if judged.label.task == "multiclass" else baseline[:, 0],
        },
        [metric],
        method=IntervalMethod(resamples=G1_RESAMPLES),
        seed=named_seed(seed, judged.label.name, "readiness"),
    ).compare(metric, "model", "linear")
    interval = comparison.interval()
    if interval is None or comparison.improvement is None:
        return Finding("not_evaluated", comparison.detail or "No interval.", comparison.reason)
    detail = (
        f"Its {metric} differs from the linear safeguard's by {comparison.improvement:+.3f} "
        f"(95% interval {interval[0]:+.3f} to {interval[1]:+.3f})."
    )
    if interval[0] > 0:
        return Finding("pass", detail, None, comparison.improvement, 0)
    status = "warn" if comparison.improvement > 0 else "fail"
    return Finding(status, detail, "baseline_not_beaten", comparison.improvement, 0)  # type: ignore[arg-type]


def _support(targets: pl.DataFrame, label_id: str, label: Label) -> Finding:
    entity = targets["entity"].rle_id()
    if label.task != "measure":
        truth = targets[Role.LABEL.column(label_id)]
        entity, truth = entity.filter(truth.is_not_null()), truth.drop_nulls()
    if label.classes:
        pairs = pl.DataFrame({"entity": entity, "truth": truth})
        found = pairs.group_by("truth").agg(pl.col("entity").n_unique())["entity"].to_list()
        count = min(found) if len(found) == len(label.classes) else 0
        detail = f"The rarest class has {count:,} entities."
    elif label.task == "ranking":
        count = entity.filter(truth > 0).n_unique()
        detail = f"{count:,} queries have a relevant item."
    else:
        count = entity.n_unique()
        detail = f"{count:,} entities can be graded."
    return Finding.at_least(count, G2_ENTITIES, detail, "insufficient_label_support")


def _calibration(judged: Judged) -> Finding:
    values, truth = judged.values, judged.truth
    if judged.label.task == "ranking":
        return Finding("not_evaluated", "A ranking's scores only order.", "not_probabilities")
    weights = 1.0 if judged.weights is None else judged.weights
    if judged.label.task == "regression":
        with np.errstate(all="ignore"):
            spread = np.sqrt(np.mean(weights * (truth - np.mean(weights * truth)) ** 2))
            bias = float(np.abs(np.mean(weights * (values - truth))) / spread)
        if not np.isfinite(bias):
            return Finding("not_evaluated", "The outcomes have no usable spread.", "single_class")
        detail = f"The mean error is {bias:.3f} standard deviations of the outcome."
        return Finding.at_most(bias, G4_REGRESSION_BIAS, detail, "miscalibrated")
    if not are_probabilities(values, judged.label.task):
        return Finding("not_evaluated", "The scores are not probabilities.", "not_probabilities")
    if values.ndim == 2:
        values, truth = values.max(axis=1), values.argmax(axis=1) == truth
    bins = np.minimum((values * 10).astype(np.int64), 9)
    gaps = np.bincount(bins, weights * (values - truth))
    # What a perfectly calibrated model would show on a sample of this size.
    chance = np.sqrt(2 / np.pi * np.bincount(bins, weights**2 * values * (1 - values)))
    error = max(0.0, float((np.abs(gaps) - chance).sum()) / len(values))
    detail = f"Over ten bins, the expected calibration error is {error:.3f} beyond chance."
    return Finding.at_most(error, G4_ERROR, detail, "miscalibrated")


def _stability(judged: Judged) -> Finding:
    metric = PRIMARY_METRIC[judged.label.task]
    slices = judged.rows(
        pl.selectors.starts_with(Role.SLICE.prefix) | pl.selectors.matches("^anchor$")
    )
    if "anchor" in slices.columns:
        anchor = pl.col("anchor").to_physical()
        third = 1 + 3 * (anchor - anchor.min()) // (anchor.max() - anchor.min() + 1)
        slices = slices.with_columns(third.alias("third of the anchors' span")).drop("anchor")
    found = []
    for column in slices:
        if judged.label.task == "ranking" and differs_within(judged.entities, column):
            continue
        groups = pl.DataFrame({"value": column}).with_row_index().group_by("value").agg("index")
        groups = groups.sort(pl.col("index").list.len(), "value", descending=[True, False])
        for group in range(min(groups.height, G5_MAX_VALUES) if groups.height > 1 else 0):
            rows = groups["index"][group].to_numpy()
            if _enough(judged, rows):
                figure = point(judged.sample(rows), judged.values[rows], metric)
                name = f"{Role.SLICE.key(column.name)} = {groups['value'][group]}"
                found += [] if figure is None else [(figure, name)]
    overall = point(judged.sample(), judged.values, metric) if found else None
    if overall is None:
        return Finding("not_evaluated", "No slice is large enough to compare.", "no_slices")
    worst, name = min(found)
    detail = f"Its {metric} is {overall:.3f} overall, and lowest where {name}: {worst:.3f}."
    return Finding.at_most(max(0.0, overall - worst), G5_DROP, detail, "unstable_across_slices")


def _enough(judged: Judged, rows: np.ndarray) -> bool:
    if judged.label.task == "ranking":
        return judged.entities.gather(rows).n_unique() >= G5_MIN_TARGETS
    if len(rows) < G5_MIN_TARGETS or not judged.label.classes:
        return len(rows) >= G5_MIN_TARGETS
    counts = np.bincount(judged.truth[rows], minlength=len(judged.label.classes))
    return bool(counts.min() >= G5_MIN_CLASS_TARGETS)


def _coverage(scored: pl.Series) -> Finding:
    detail = f"{scored.sum():,} of {len(scored):,} targets have a score."
    share = scored.sum() / max(1, len(scored))
    return Finding.at_least(float(share), G6_ANSWERED, detail, "missing_scores")
