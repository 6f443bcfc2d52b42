"""A table as results: its columns of numbers are metrics, and a case's rows are its samples."""

import re
from collections.abc import Mapping

import polars as pl

from troth.gate.results import CASE, STATED, VALUE, Results, all_distinct, examples
from troth_contracts.errors import InvalidArgument, TrothError
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.bind.samples import mean_of_samples, refuse_variants, rows_where, within_tasks
from troth_tables.bind.texts import keys, present_texts, texts
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.table import Table

_SAMPLE_NUMBERS = {"epoch", "sample", "sample_id", "seed", "trial", "repeat", "run", "attempt"}
_HARNESS_INPUTS = re.compile(
    r"case|task|id|doc_id|epoch|target|\w+Idx|failureReason|(doc|vars)\..*"
)
_FIRST_ROWS = 1000


def from_table(table: Table, case: str, where: Mapping[str, str]) -> Results:
    notes = list(table.notes) if isinstance(table, HarnessTable) else []
    table = rows_where(table, where)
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
    unreadable: dict[str, TrothError] = {}
    doubts = []
    top = table.filter(pl.int_range(table.height, eager=True) < _FIRST_ROWS)
    for column in (column for column in others if column not in described):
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
    if repeats:
        frame = frame.with_columns(within_tasks(table, cases))
        refuse_variants(table, frame[CASE], frame[CASE])
        frame, said = _averaged(frame)
        notes += said
    return Results(frame, stated, unreadable, tuple(doubts), tuple(incidental), notes=tuple(notes))


def _has_numbers(table: Table, column: str) -> bool:
    """Whether most of its cells are numbers, so that it was probably meant as a metric."""
    try:
        values, unread = try_numbers(table, column, booleans=True)
        return unread is None or 2 * values.count() >= present_texts(table, column).count()
    except InvalidArgument as error:
        return error.reason != "unsupported_column"


def _averaged(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    cases = rows.group_by(CASE, maintain_order=True).agg(mean_of_samples(pl.exclude(CASE)))
    if len(cases) == len(rows):
        return cases, []
    notes = [
        f"{len(rows):,} rows are samples of {len(cases):,} cases, and each case is their mean."
    ]
    for column in cases.drop(CASE):
        some = rows[CASE].filter(rows[column.name].is_not_null()).n_unique()
        if partly := some - column.count():
            metric = column.name.removeprefix(VALUE)
            notes.append(f"{partly:,} cases have no {metric}, since one of their samples has none.")
    return cases, notes
