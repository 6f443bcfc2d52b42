"""How many units stand behind a table's smallest cell. Rows of one entity count once.

Under weights this is Kish's number, since one heavy unit would stand out from many light ones.
"""

from dataclasses import dataclass

import polars as pl

from troth.local.run.rows import OUTCOME, Rows
from troth_tables.roles import WEIGHT, Role


@dataclass(frozen=True)
class Cells:
    units: int
    smallest: int
    smallest_by_slice: dict[str, int]


def count_cells(rows: Rows, has_classes: bool) -> Cells:
    """Each class within each label of a slice is a cell, as the metrics go by class."""
    judged = rows.targets.with_columns(unit=rows.units, whole=True)
    if OUTCOME in judged:
        judged = judged.drop_nulls(OUTCOME)

    def smallest(column: str) -> int:
        keys = [column, *[OUTCOME] * has_classes]
        if WEIGHT in judged:
            units = judged.group_by(*keys, "unit").agg(pl.sum(WEIGHT))
            shares = pl.col(WEIGHT) / pl.max(WEIGHT)
            cells = units.group_by(keys).agg(unit=(shares.sum() ** 2 / (shares**2).sum()).round(6))
        else:
            cells = judged.group_by(keys).agg(pl.col("unit").n_unique())
        # A part with one class alone would give away the outcome of everyone in it.
        if cells.is_empty() or (has_classes and cells[column].is_unique().any()):
            return 0
        return int(cells.select(pl.col("unit").min()).item())

    slices = Role.SLICE.columns(judged.columns)
    return Cells(
        judged["unit"].n_unique(),
        smallest("whole"),
        {Role.SLICE.key(name): smallest(name) for name in slices},
    )
