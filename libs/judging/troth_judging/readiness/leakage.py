"""Readiness check G3: could the train split, or a feature, give a held-out outcome away?"""

import polars as pl

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_contracts.labels import Label
from troth_judging.leakage import early_outcomes, shared_entities
from troth_judging.readiness.findings import Finding
from troth_tables.calendars import add_days
from troth_tables.roles import Role

SUSPECT_AUC = 0.99
SUSPECT_CORRELATION = 0.99
MIN_TARGETS, MAX_TARGETS = 100, 20_000


def across_splits(dataset: pl.DataFrame, split: str) -> Finding | None:
    if not (shared := shared_entities(dataset, split)):
        return None
    detail = f"{shared:,} entities of the {split} split are in an earlier split too."
    return Finding("fail", detail, "entity_in_two_splits", shared, 0)


def from_the_future(
    dataset: pl.DataFrame,
    targets: pl.DataFrame,
    label_id: str,
    label: Label,
    calendar: Calendar = UTC_DAYS,
) -> Finding:
    if early := early_outcomes(targets, label_id):
        detail = f"{early:,} outcomes came before the anchor at which they are predicted."
        return Finding("fail", detail, "outcome_before_anchor", float(early), 0)
    if "anchor" in dataset.columns and label.task != "measure":
        train = matured(dataset, label_id, label, calendar)
        late = (
            (train["matured"] > targets["anchor"].min()).sum() if _precedes(train, targets) else 0
        )
        if late:
            detail = f"{late:,} train outcomes were known only after the first held-out anchor."
            return Finding("fail", detail, "train_outcome_after_anchor", float(late), 0)
    if label.task in ("binary", "regression", "ranking") and (
        found := _telling(targets, label_id, label)
    ):
        return found
    return Finding("pass", "No sign of leakage between splits or from the future.")


def matured(
    dataset: pl.DataFrame, label_id: str, label: Label, calendar: Calendar = UTC_DAYS
) -> pl.DataFrame:
    """The `anchor` of each labelled train target, and when its outcome had `matured`."""
    known = [name for name in dataset.columns if name == Role.OUTCOME_AT.column(label_id)]
    train = (
        dataset.lazy()
        .filter(pl.col("split") == "train", pl.col(Role.LABEL.column(label_id)).is_not_null())
        .select("anchor", *known)
        .collect()
    )
    ends = add_days(train["anchor"], label.horizon_days or 0, calendar)
    return train.select("anchor", matured=pl.max_horizontal(ends, *known))


def _precedes(train: pl.DataFrame, targets: pl.DataFrame) -> bool:
    if "anchor" not in train.columns or train.is_empty() or targets.is_empty():
        return False
    return bool((targets["anchor"] > train["anchor"].max()).all())


def _telling(targets: pl.DataFrame, label_id: str, label: Label) -> Finding | None:
    """One number that all but equals the outcome has usually been computed from it."""
    features = targets.select(pl.selectors.starts_with(Role.FEATURE.prefix) & pl.selectors.float())
    if not features.width:
        return None
    truth = targets[Role.LABEL.column(label_id)]
    rows = truth.is_not_null().arg_true()
    rows = rows.gather_every(len(rows) // MAX_TARGETS + 1)
    for feature in features:
        pair = pl.DataFrame({"x": feature.gather(rows), "y": truth.gather(rows)}).drop_nulls()
        if pair.height < MIN_TARGETS:
            continue
        if label.task == "binary":
            positives = int(pair["y"].sum())
            if min(positives, pair.height - positives) < 10:
                continue
            ranks = float(pair["x"].rank().filter(pair["y"] == 1).sum())
            auc = (ranks - positives * (positives + 1) / 2) / (
                positives * (pair.height - positives)
            )
            strength, bar = max(auc, 1 - auc), SUSPECT_AUC
        else:
            correlation = pair.select(pl.corr("x", "y", method="spearman")).item()
            strength, bar = abs(correlation), SUSPECT_CORRELATION
        if strength >= bar:
            name = Role.FEATURE.key(feature.name)
            detail = f"The feature {name!r} alone all but gives the outcome ({strength:.3f})."
            return Finding("warn", detail, "feature_reveals_outcome", strength, bar)
    return None
