"""Binds a user's table as a dataset: one typed row for each target, in the canonical order."""

from collections.abc import Mapping
from typing import TypedDict

import polars as pl

from troth_contracts.columns import DatasetColumns, TemporalPlan
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_tables.bind.classes import classes
from troth_tables.bind.duplicates import has_adjacent_repeats, refuse_duplicates
from troth_tables.bind.features import feature
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.bind.temporal import apply_plan
from troth_tables.bind.texts import keys, texts
from troth_tables.bind.times import times
from troth_tables.bind.weights import refuse_all_zero, weights
from troth_tables.names import fold, quoted
from troth_tables.ordering import sort_rows
from troth_tables.read.table import Table, first
from troth_tables.roles import WEIGHT, Role

SPLITS = ("train", "validation", "test", "excluded")
_SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class RowCounts(TypedDict):
    """Nothing here comes from a user's rows, so it may go on the ledger."""

    rows: int
    entities: int
    splits: dict[str, int]
    exclusions: dict[str, int]
    unlabelled: dict[str, int]
    """For each label, the test targets whose outcome is unknown."""


def bind_dataset(
    table: Table,
    columns: DatasetColumns,
    labels: Mapping[str, Label],
    plan: TemporalPlan | None = None,
) -> pl.DataFrame:
    _check_bindings(table, columns, labels, plan)
    bound = {"entity": keys(table, columns.entity)}
    if columns.anchor:
        bound["anchor"] = times(table, columns.anchor)
    if columns.target:
        bound["target"] = keys(table, columns.target)
    bound["split"] = splits(table, columns.split)
    for label_id, column in sorted(columns.labels.items()):
        if column and labels[label_id].task != "measure":
            bound[Role.LABEL.column(label_id)] = outcomes(table, column, labels[label_id])
            at = columns.outcome_at
            if at := at.get(label_id) if isinstance(at, dict) else at:
                bound[Role.OUTCOME_AT.column(label_id)] = times(table, at, required=False)
    bound |= {Role.SLICE.column(name): texts(table, name) for name in columns.slices or ()}
    bound |= {Role.FEATURE.column(name): feature(table, name) for name in columns.features or ()}
    if columns.weight:
        bound[WEIGHT] = weights(table, columns.weight)
        if columns.split:
            tested = bound[WEIGHT].filter(bound["split"] == "test")
            refuse_all_zero(tested, f"The weight of every test row of {table.name}")
    frame = pl.DataFrame(bound)
    if plan:
        horizons = [labels[label_id].horizon_days or 0 for label_id in columns.labels]
        return sort_dataset(apply_plan(table, frame, columns, plan, max(horizons, default=0)))
    ordered = sort_dataset(frame)
    # A target's own id stands whatever its anchor, so only without both are repeats adjacent.
    identity = ["entity", "target"] if columns.target else frame.columns[: 1 + bool(columns.anchor)]
    if (columns.target and columns.anchor) or has_adjacent_repeats(ordered[identity]):
        advice = (
            "Keep one, or bind an `anchor` or `target` column that tells them apart. For a long "
            "table, give `case`."
        )
        refuse_duplicates(table, frame[identity], advice, columns.target or columns.entity)
    return ordered


def outcomes(table: Table, column: str, label: Label) -> pl.Series:
    if not label.classes:
        return numbers(table, column)
    _refuse_unlisted_one(table, column, label)
    return classes(table, column, label)


def _refuse_unlisted_one(table: Table, column: str, label: Label) -> None:
    """Under the default classes 1 is positive too, which `positive_values: [2]` seldom means."""
    listed = label.positive_values or ()
    if label.classes != ("0", "1") or not all(it.lstrip("-").isdecimal() for it in listed):
        return
    if listed and "1" not in listed:
        values, _ = try_numbers(table, column)
        if (row := first(values == 1)) is not None:
            raise InvalidArgument(
                "classes_unclear",
                f"{table.cell(row, column)} is the positive class of {label.name!r} by default, "
                "and is not among its `positive_values`. Declare the label with 1 among them, or "
                "if 1 is negative, with `classes` of its own, such as [good, bad].",
            )


def sort_dataset(frame: pl.DataFrame) -> pl.DataFrame:
    return sort_rows(
        frame, [it for it in ("entity", "anchor", "target", "revision") if it in frame]
    )


def dataset_counts(frame: pl.DataFrame) -> RowCounts:
    test = frame["split"] == "test"
    reasons = frame["exclusion"].drop_nulls().value_counts().rows() if "exclusion" in frame else []
    return RowCounts(
        rows=frame.height,
        entities=int((frame["entity"].ne_missing(frame["entity"].shift())).sum()),
        splits={split: int((frame["split"] == split).sum()) for split in SPLITS},
        exclusions=dict(sorted(reasons)),
        unlabelled={
            Role.LABEL.key(name): int((frame[name].is_null() & test).sum())
            for name in Role.LABEL.columns(frame.columns)
        },
    )


def declared_label(labels: Mapping[str, Label], label_id: str) -> Label:
    if label_id not in labels:
        raise InvalidArgument(
            "unknown_label", f"`columns.labels` names {quoted(label_id)}. Declare that label first."
        )
    return labels[label_id]


def _check_bindings(
    table: Table, columns: DatasetColumns, labels: Mapping[str, Label], plan: TemporalPlan | None
) -> None:
    # These go out with the test targets, so none of them may hold the answers.
    handed_out = (
        columns.entity,
        columns.target,
        *(columns.slices or ()),
        *(columns.features or ()),
    )
    visible = {table.find(column) for column in handed_out if column}
    for label_id, column in columns.labels.items():
        label = declared_label(labels, label_id)
        if label.task != "measure" and column is None:
            raise InvalidArgument(
                "outcome_column_required", f"Bind the column of outcomes for {label.name!r}."
            )
        if label.task != "measure" and column and table.find(column) in visible:
            raise InvalidArgument(
                "outcome_column_reused",
                f"{quoted(column)} holds the outcomes of {label.name!r}. As a key, slice or "
                "feature it would hand them out with the test targets. Bind it only as a label.",
            )
    if plan and (columns.split or not columns.anchor):
        raise InvalidArgument(
            "plan_needs_anchor",
            "A temporal plan splits rows by their anchor alone. Bind `anchor`, and not `split`.",
        )
    if not plan and (columns.available_at or columns.target_end or columns.revision):
        raise InvalidArgument(
            "plan_required",
            "`available_at`, `target_end` and `revision` are read only under a `temporal_plan`. "
            "Give one, or leave them unbound.",
        )


def splits(table: Table, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat("test", table.height, eager=True)
    cells = texts(table, column).fill_null("")
    spellings = {value: _SPLIT_SPELLINGS.get(fold(value)) for value in cells.unique()}
    values = cells.replace_strict(spellings, return_dtype=pl.String)
    if (row := first(values.is_null())) is not None:
        raise InvalidArgument(
            "unknown_split", f"{table.cell(row, column)} is not train, validation or test."
        )
    return values
