"""A column of row weights. None may be blank, since reading one as 0 or as 1 is a silent choice."""

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.numbers import numbers
from troth_tables.names import quoted
from troth_tables.read.table import Table, first
from troth_tables.roles import WEIGHT


def weights(table: Table, column: str) -> pl.Series:
    """Float64: finite, from 0 up, and not all 0."""
    values = numbers(table, column, finite=False)
    if (row := first(values.is_null() | values.is_nan())) is not None:
        raise InvalidArgument(
            "bad_weight",
            f"{table.where(row, column)} has no weight. Give every row one: 0 leaves a row out.",
        )
    if (row := first(values.is_infinite() | (values < 0))) is not None:
        raise InvalidArgument(
            "bad_weight",
            f"{table.cell(row, column)} is {'negative' if values[row] < 0 else 'infinite'}. "
            "A weight is a finite number from 0 up.",
        )
    refuse_all_zero(values, f"Every weight in the column {quoted(column)} of {table.name}")
    return values.alias(WEIGHT)


def refuse_all_zero(values: pl.Series, which: str) -> None:
    if len(values) and not (values > 0).any():
        raise InvalidArgument(
            "weights_all_zero", f"{which} is 0, so no row would count. Give some a weight above 0."
        )
