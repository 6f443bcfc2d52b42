"""A long table has a row for each sample of each scorer. This gives it a row for each case."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_metrics.scored import Task
from troth_tables.bind.entities import may_name_units
from troth_tables.bind.numbers import numbers, try_numbers
from troth_tables.bind.samples import (
    VARIANTS,
    are_passes,
    first_mixed,
    mean_of_samples,
    refuse_variants,
    rows_where,
    within_tasks,
)
from troth_tables.bind.texts import composed, keys, texts
from troth_tables.names import Names, fold, listed, quoted
from troth_tables.read.cells import as_text
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.parts import source_of_each_row
from troth_tables.read.table import Table

BY_FILE = "file"
"""As `by`, for a table that has no such column: each file, or folder of files, is a scorer."""

_SAME_CASE = ("doc_hash", "dataset_version")
"""Two scorers that differ in one of these were not given the same case."""
CONSULTED = ("task", *_SAME_CASE, *VARIANTS)
"""The columns that are read, where a long table has them, though nobody binds them."""
_FREE_CELLS = 10_000_000
_MOST_CELLS_FOR_A_ROW = 20


class Answers(NamedTuple):
    """One scorer's answer for each case. Null where it has no row, or a sample is blank."""

    values: pl.Series
    samples: pl.Series | None
    """Where a measure has repeats, the column of `Role.SAMPLES`."""


@dataclass(frozen=True, eq=False)
class LongTable:
    """The rows of some scorers, each placed among the scorers and the cases."""

    table: Table
    case: str
    scorers: list[str]
    cases: pl.Series
    """Each case once, sorted."""
    case_of_row: pl.Series
    cell_of_row: pl.Series
    """The scorer's number times the number of cases, plus the case's number."""

    @classmethod
    def of(
        cls,
        table: Table,
        *,
        by: str | None,
        case: str,
        where: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
    ) -> Self:
        """`only` chooses scorers, and gives their order. With no `by`, all rows are one scorer's.

        long = LongTable.of(table, by="model", case="id", only=["new", "old"])
        new, old = long.answers("score")
        """
        table = rows_where(table, where or {})
        scorers, scorer_of_row = [""], pl.zeros(table.height, pl.Int64, eager=True)
        if by is not None:
            names = scorer_of_each_row(table, by)
            scorers = names.unique().sort().to_list()
            if only is not None:
                scorers = _chosen(table, by, scorers, only)
                chosen = names.is_in(scorers)
                table, names = table.filter(chosen), names.filter(chosen)
            else:
                _refuse_two_spellings(table, by, scorers, scorers)
            scorer_of_row = _numbered(names, scorers)
        named = within_tasks(table, keys(table, case))
        cases = named.unique().sort()
        if len(scorers) * len(cases) > max(_FREE_CELLS, _MOST_CELLS_FOR_A_ROW * table.height):
            raise InvalidArgument(
                "table_too_sparse",
                f"{table.name} has {len(scorers):,} scorers and {len(cases):,} cases in only "
                f"{table.height:,} rows. Check --by and --case.",
            )
        case_of_row = _numbered(named, cases)
        cell_of_row = scorer_of_row * len(cases) + case_of_row
        long = cls(table, case, scorers, cases, case_of_row, cell_of_row)
        for column in filter(table.has, _SAME_CASE):
            long._require_one_value(column)
        return long

    @cached_property
    def has_repeats(self) -> bool:
        return self.cell_of_row.n_unique() < self.table.height

    def answers(
        self, column: str, task: Task = "measure", *, blanks_skipped: bool = False
    ) -> list[Answers]:
        """Each scorer's mean of a column, case by case. Classes stay as they are written."""
        if self.has_repeats:
            refuse_variants(self.table, self.cell_of_row, self.cases.gather(self.case_of_row))
        if task in ("binary", "multiclass"):
            values = self._scores_or_classes(column)
        else:
            values = numbers(self.table, column, booleans=task == "measure")
        if not self.has_repeats:
            return [Answers(each, None) for each in self._by_scorer(self.cell_of_row, values)]
        rows = pl.DataFrame({"cell": self.cell_of_row, "value": values})
        rows = rows.drop_nulls() if blanks_skipped else rows
        of_measure = task == "measure" and not blanks_skipped
        counted = of_measure and are_passes(values)
        # A sum of fractions depends on their order, and a result must not depend on the rows'.
        rows = rows if counted else rows.sort("value")
        cells = rows.group_by("cell").agg(mean_of_samples(pl.col("value")), samples=pl.len())
        means = self._by_scorer(cells["cell"], cells["value"])
        samples = self._by_scorer(cells["cell"], cells["samples"].cast(pl.Int64))
        return [
            Answers(mean, count * int(counted) if of_measure and (count > 1).any() else None)
            for mean, count in zip(means, samples, strict=True)
        ]

    def by_case(self, describing: Collection[str], added: Mapping[str, pl.Series]) -> Table:
        """A row for each case: its name, the columns `describing` it, and those `added`.

        A column that may name a larger unit comes too, so that `entity_unclear` can see it.
        """
        table = self.table
        columns = {table.find(self.case): self.cases}
        for header in map(table.find, describing):
            if header not in columns:
                self._require_one_value(header)
                columns[header] = table.raw(header).gather(self._first_rows(header))
        for header in filter(may_name_units, table.headers):
            if header not in columns and self._groups_cases(header):
                columns[header] = table.raw(header).gather(self._first_rows(header))
        columns |= added
        return replace(
            table,
            headers=list(columns),
            cells=pl.DataFrame({str(at): cells for at, cells in enumerate(columns.values())}),
            records=pl.Series(table.records).gather(self._first_rows(self.case)),
            objects=frozenset(),
            packed=None,
        )

    def _scores_or_classes(self, column: str) -> pl.Series:
        values, unread = try_numbers(self.table, column)
        if unread is None and not (values == values.floor()).all():
            return numbers(self.table, column)
        if self.has_repeats:
            raise InvalidArgument(
                "duplicate_case",
                f"{self.table.name} has several rows for a case, and the classes in "
                f"{quoted(column)} have no mean. Give probabilities, or judge a column that says "
                "whether each sample was right.",
            )
        return self.table.raw(column)

    def _by_scorer(self, cells: pl.Series, values: pl.Series) -> list[pl.Series]:
        count = len(self.cases)
        rows = pl.repeat(None, len(self.scorers) * count, dtype=pl.UInt32, eager=True)
        rows.scatter(cells, pl.int_range(len(cells), dtype=pl.UInt32, eager=True))
        placed = values.rechunk().gather(rows)
        return [placed.slice(at * count, count) for at in range(len(self.scorers))]

    def _first_rows(self, column: str) -> pl.Series:
        """For each case, its first row in which the column is not blank, or else its first."""
        rows = pl.DataFrame(
            {"case": self.case_of_row, "blank": texts(self.table, column).is_null()}
        ).with_row_index("row")
        row = pl.col("row")
        earliest = row.filter(~pl.col("blank")).min().fill_null(row.min())
        return rows.group_by("case").agg(earliest).sort("case")["row"]

    def _require_one_value(self, column: str) -> None:
        values = texts(self.table, column)
        if (row := first_mixed(self.case_of_row, values)) is not None:
            case = self.case_of_row[row]
            found = values.filter(self.case_of_row == case).drop_nulls().unique(maintain_order=True)
            raise InvalidArgument(
                "case_differs",
                f"{self.table.where(row, column)}: the rows of the case {quoted(self.cases[case])} "
                f"have {listed(found, 5)}. That column describes a case, so they must agree.",
            )

    def _groups_cases(self, header: str) -> bool:
        """Whether a column has one value for each case, and is not its name again."""
        table = self.table
        if table.headers.count(header) > 1 or header in table.unreadable:
            return False
        values = as_text(table.raw(header))
        if values is None or values.equals(texts(table, self.case)):
            return False
        return first_mixed(self.case_of_row, values) is None


def samples_header(header: str) -> str:
    """The header of the column that says how many samples another's values are the means of."""
    return f"samples for {header}"


def scorer_of_each_row(table: Table, by: str) -> pl.Series:
    """lm-evaluation-harness names a model nowhere in its samples, and keeps them in its folder."""
    by_path = fold(by) == BY_FILE or (fold(by) == "model" and isinstance(table, HarnessTable))
    sources = None if table.has(by) else source_of_each_row(table)
    if sources is None:
        return keys(table, by)
    if not by_path:
        raise InvalidArgument(
            "column_not_found",
            f"{table.name} has no column {quoted(by)}. Its columns are {listed(table.columns)}. "
            f"If each file is a model's, give --by {BY_FILE}.",
        )
    return composed(sources)


def rows_of_one_scorer(table: Table, by: str, name: str | None) -> Table:
    """The rows of the scorer of that name. With none, the table must have only one."""
    names = scorer_of_each_row(table, by)
    present = names.unique().sort().to_list()
    if name is not None:
        return table.filter(names == _chosen(table, by, present, [name])[0])
    if len(present) > 1:
        raise InvalidArgument(
            "duplicate_case",
            f"{table.name} has rows for more than one {by} ({listed(present, 5)}), which must not "
            "be averaged. Choose one with --model.",
        )
    return table


def _chosen(table: Table, by: str, present: list[str], wanted: Iterable[str]) -> list[str]:
    names, chosen = Names(present), []
    for name in wanted:
        if len(found := names.matches(name)) != 1:
            raise InvalidArgument(
                "scorer_not_in_table",
                f"No row of {table.name} has the {by} {quoted(name)}. It has {listed(present)}.",
            )
        if present[found[0]] in chosen:
            raise InvalidArgument("invalid_option", f"{quoted(name)} is named twice. Keep one.")
        chosen.append(present[found[0]])
    _refuse_two_spellings(table, by, present, chosen)
    return chosen


def _refuse_two_spellings(table: Table, by: str, present: list[str], chosen: list[str]) -> None:
    """Samples under a second spelling of a scorer's name would be left out of its means unseen."""

    def plain(name: str) -> str:
        return fold(unicodedata.normalize("NFKC", name)).rstrip(".")

    spellings = defaultdict(list)
    for name in present:
        spellings[plain(name)].append(name)
    for name in chosen:
        if len(alike := spellings[plain(name)]) > 1:
            raise InvalidArgument(
                "scorer_spelt_twice",
                f"{table.name} has the {by} {listed(alike)}. Spell them alike if they are one "
                "scorer, and further apart if they are not.",
            )


def _numbered(values: pl.Series, distinct: pl.Series | list[str]) -> pl.Series:
    return values.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
