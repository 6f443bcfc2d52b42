"""Binds a user's table as a scorer's answers, in the canonical order."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from troth_contracts.columns import ColumnsHold, Holds, ScoreColumns
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_metrics.probabilities import rows_not_adding_up
from troth_tables.bind.binary_scores import binary_scores
from troth_tables.bind.classes import ClassMatcher, classes
from troth_tables.bind.datasets import declared_label
from troth_tables.bind.duplicates import has_adjacent_repeats, refuse_duplicates
from troth_tables.bind.long import samples_header
from troth_tables.bind.numbers import numbers
from troth_tables.bind.stored_keys import spelt_as_stored
from troth_tables.bind.times import times
from troth_tables.names import listed
from troth_tables.ordering import in_order, row_order
from troth_tables.read.table import Table, first
from troth_tables.roles import Role, probability_column


class _Keys(NamedTuple):
    """A table's keys in the canonical order, and what they were made from."""

    columns: tuple[str | None, ...]
    stored: pl.DataFrame
    order: pl.Series
    ordered: pl.DataFrame


_KEYS = WeakKeyDictionary[Table, _Keys]()
"""A table often holds several scorers, and its keys are read and sorted once for them all."""


def bind_scores(
    table: Table,
    columns: ScoreColumns,
    labels: Mapping[str, Label],
    dataset: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """With the `dataset` that they are for, the keys are spelt as it stores them."""
    keys = _keys(table, columns, pl.DataFrame() if dataset is None else dataset)
    answers = [
        values
        for label_id, binding in sorted(columns.labels.items())
        for values in score_columns(
            table, label_id, declared_label(labels, label_id), binding, columns.holds
        )
    ]
    answers += _samples(table, columns)
    return keys.ordered.with_columns(values.rechunk().gather(keys.order) for values in answers)


def _keys(table: Table, columns: ScoreColumns, dataset: pl.DataFrame) -> _Keys:
    names = columns.entity, columns.as_of, columns.target
    stored = dataset.select(it for it in ("entity", "target") if it in dataset)
    if (known := _KEYS.get(table)) and known.columns == names and known.stored.equals(stored):
        return known
    bound, spelt = {}, stored.to_dict()
    if columns.entity:
        bound["entity"] = spelt_as_stored(table, columns.entity, spelt.get("entity"))
    if columns.as_of:
        bound["as_of"] = times(table, columns.as_of)
    if columns.target:
        bound["target"] = spelt_as_stored(table, columns.target, spelt.get("target"))
    identity = pl.DataFrame(bound)
    order = row_order(identity)
    ordered = in_order(identity, order, identity.columns[0])
    if has_adjacent_repeats(ordered):
        advice = (
            "Keep one, or bind an `as_of` or `target` column that tells them apart. If they are "
            "samples of one case, give `case`."
        )
        refuse_duplicates(table, identity, advice, columns.target or columns.entity)
    _KEYS[table] = _Keys(names, stored, order, ordered)
    return _KEYS[table]


def _samples(table: Table, columns: ScoreColumns) -> Iterator[pl.Series]:
    """The counts that `one_row_for_each_case` put beside a measure's means."""
    for label_id, column in sorted(columns.labels.items()) if columns.case else ():
        if isinstance(column, str) and table.has(header := samples_header(table.find(column))):
            yield table.raw(header).alias(Role.SAMPLES.column(label_id))


def score_columns(
    table: Table,
    label_id: str,
    label: Label,
    binding: str | Mapping[str, str],
    holds: ColumnsHold | None = None,
) -> list[pl.Series]:
    """One label's answers under their canonical names, in the table's order."""
    if not isinstance(binding, str):
        return _probabilities(table, label_id, label, binding)
    if label.task == "multiclass":
        return [classes(table, binding, label).alias(Role.CLASS.column(label_id))]
    if label.task == "binary":
        values = binary_scores(table, binding, label, _said_to_hold(table, binding, holds))
    else:
        values = numbers(table, binding, booleans=label.task == "measure")
    return [values.alias(Role.SCORE.column(label_id))]


def _said_to_hold(table: Table, column: str, holds: ColumnsHold | None) -> Holds | None:
    if not isinstance(holds, dict):
        return holds
    return {table.find(name): kind for name, kind in holds.items()}.get(table.find(column))


def _probabilities(
    table: Table, label_id: str, label: Label, binding: Mapping[str, str]
) -> list[pl.Series]:
    matcher = ClassMatcher(label)
    columns = {matcher.declared(name): column for name, column in binding.items()}
    names = label.classes or ()
    needed = {1} if label.task == "binary" else set(range(len(names)))
    if not names or None in columns or len(columns) < len(binding) or not needed <= set(columns):
        wanted = f"each of {listed(names[index] for index in sorted(needed))} once"
        raise InvalidArgument(
            "classes_not_as_declared",
            f"The scores for {label.name!r} map {listed(binding)} to columns. "
            + (f"Map {wanted}." if names else "It has no classes: bind one column."),
        )
    if label.task == "binary":
        return [numbers(table, columns[1]).alias(Role.SCORE.column(label_id))]
    shares = [numbers(table, columns[index]) for index in range(len(names))]
    for index, values in enumerate(shares):
        if (row := first(~values.is_between(0, 1))) is not None:
            raise InvalidArgument(
                "not_a_probability",
                f"{table.cell(row, columns[index])} is not between 0 and 1. "
                "Give probabilities, or bind one column of predicted classes.",
            )
    shares = [it.alias(probability_column(label_id, index)) for index, it in enumerate(shares)]
    _check_sums(table, pl.DataFrame(shares))
    return shares


def _check_sums(table: Table, shares: pl.DataFrame) -> None:
    given = shares.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    off = pl.Series(rows_not_adding_up(shares.fill_null(0).to_numpy()))
    wrong = (given > 0) & ((given < shares.width) | off)
    if (row := first(wrong)) is not None:
        total = shares[row].sum_horizontal()[0]
        raise InvalidArgument(
            "not_a_probability",
            f"{table.where(row)} gives {given[row]} of {shares.width} probabilities, which add up "
            f"to {total:g}. Give them all, adding up to 1, or leave them all empty.",
        )
