"""A table as results: its columns of numbers are metrics, and a case's rows are its samples."""

import re
from collections.abc import Mapping

import polars as pl

from troth.gate.results import CASE, STATED, VALUE, Results, all_distinct, examples
from troth_contracts.errors import InvalidArgument, TrothError
from troth_tables.bind.long import rows_of_one_scorer
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.bind.samples import (
    are_passes,
    mean_of_samples,
    refuse_variants,
    rows_where,
    within_tasks,
)
from troth_tables.bind.texts import keys, present_texts, texts
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.table import Table

_SAMPLE_NUMBERS = {"epoch", "sample", "sample_id", "seed", "trial", "repeat", "run", "attempt"}
_HARNESS_INPUTS = re.compile(
    r"case|task|id|doc_id|epoch|target|\w+Idx|failureReason|(doc|vars)\..*"
)
_FIRST_ROWS = 1000


def from_table(
    table: Table,
    case: str,
    where: Mapping[str, str],
    by: str | None = None,
    model: str | None = None,
    value: str | None = None,
) -> Results:
    notes = list(table.notes) if isinstance(table, HarnessTable) else []
    table = rows_where(table, where)
    table = rows_of_one_scorer(table, by, model) if by else table
    if not table.has(case):
        raise InvalidArgument(
            "column_not_found",
            f"{table.name} has no column {case!r}. Name the cases' column with --case: one of "
            f"{examples(table.columns, len(table.columns))}.",
        )
    cases = keys(table, case).alias(CASE)
    others = [column for column in table.columns if column != table.find(case)]
    described = {table.find(name): name for name in STATED if table.has(name)}
    repeats = not all_distinct(cases)
    incidental = [
        name
        for name in map(str.strip, others)
        if (repeats and name.lower() in _SAMPLE_NUMBERS)
        or (isinstance(table, HarnessTable) and _HARNESS_INPUTS.fullmatch(name))
    ]
    columns = [cases]
    measured = [column for column in others if column not in described and not value]
    if value:
        values = numbers(table, value, finite=False, booleans=True)
        columns.append(values.alias(VALUE + table.find(value).strip()))
        incidental = []
    unreadable: dict[str, TrothError] = {}
    doubts = []
    top = table.filter(pl.int_range(table.height, eager=True) < _FIRST_ROWS)
    for column in measured:
        try:
            # A column of text shows itself at once, and is not read to its end.
            if not _has_numbers(top, column):
                numbers(top, column, finite=False, booleans=True)
            values = numbers(table, column, finite=False, booleans=True)
            columns.append(values.alias(VALUE + column.strip()))
        except InvalidArgument as error:
            unreadable[column.strip()] = error
            if _has_numbers(top, column) and column.strip() not in incidental:
                doubts.append(f"Not a metric: {error.detail}")
    stated = {
        name: tuple(texts(table, column).drop_nulls().unique().sort())
        for column, name in described.items()
        if column in others
    }
    frame = pl.DataFrame(columns)
    passes = tuple(it.name.removeprefix(VALUE) for it in columns[1:] if are_passes(it))
    samples = None
    if repeats:
        frame = frame.with_columns(within_tasks(table, cases))
        refuse_variants(table, frame[CASE], frame[CASE])
        frame, samples, said = _averaged(frame)
        notes += said
    return Results(
        frame,
        stated,
        unreadable,
        tuple(doubts),
        tuple(incidental),
        samples,
        passes,
        notes=tuple(notes),
    )


def _has_numbers(table: Table, column: str) -> bool:
    """Whether most of its cells are numbers, so that it was probably meant as a metric."""
    try:
        values, unread = try_numbers(table, column, booleans=True)
        return unread is None or 2 * values.count() >= present_texts(table, column).count()
    except InvalidArgument as error:
        return error.reason != "unsupported_column"


def _averaged(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None, list[str]]:
    """Each case's means, its number of samples, and notes."""
    cases = rows.group_by(CASE, maintain_order=True).agg(
        mean_of_samples(pl.exclude(CASE)), pl.len()
    )
    samples = cases.drop_in_place("len")
    if len(cases) == len(rows):
        return cases, None, []
    notes = [
        f"{len(rows):,} rows are samples of {len(cases):,} cases, and each case is their mean."
    ]
    for column in cases.drop(CASE):
        some = rows[CASE].filter(rows[column.name].is_not_null()).n_unique()
        if partly := some - column.count():
            metric = column.name.removeprefix(VALUE)
            notes.append(f"{partly:,} cases have no {metric}, since one of their samples has none.")
    return cases, samples, notes
