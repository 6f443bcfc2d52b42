"""A feature column: numbers or categories, and never numbers that one bad cell made categories.

It is numeric if all its values are. It is refused if it is mostly numbers, over 20 of them
distinct, with some text.
"""

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.numbers import try_numbers
from troth_tables.bind.texts import present_texts
from troth_tables.read.table import Table, first

MOST_CATEGORY_NUMBERS = 20
"""Categories may be written as a few numbers and some text, such as 0, 1, 2 and 3+."""


def feature(table: Table, column: str) -> pl.Series:
    """NaN is how most tools write a missing feature."""
    values, unread = try_numbers(table, column, booleans=True)
    if unread is not None or (values.is_in([0.0, 1.0]).all() and _is_y_or_n(table, column)):
        cells = present_texts(table, column)
        # As categories, such a column would cripple the safeguards that a model has to beat.
        mostly_numbers = 2 * values.count() > cells.count()
        if (
            unread is not None
            and mostly_numbers
            and values.drop_nulls().n_unique() > MOST_CATEGORY_NUMBERS
        ):
            raise InvalidArgument(
                "not_a_number",
                f"{table.cell(unread, column)} is not a number, and most of this feature's values "
                "are. Correct it, or leave the cell empty. If they are codes, put a letter before "
                "each.",
            )
        return cells
    if (row := first(values.is_infinite())) is not None:
        raise InvalidArgument(
            "not_finite",
            f"{table.cell(row, column)} is not a finite number. "
            "Correct it, or leave the cell empty.",
        )
    return values.fill_nan(None)


def _is_y_or_n(table: Table, column: str) -> bool:
    """Such a feature is categories in stored datasets, whose files must keep their fingerprints."""
    cells = table.raw(column)
    return cells.dtype == pl.String and cells.str.contains(r"^\s*[ynYN]\s*$").any()
