"""Which rows a slice holds."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument, TooLarge
from troth_judging.inputs import Aligned, Array

MAX_SLICE_VALUES = 200


def rows_where(aligned: Aligned, where: Mapping[str, str]) -> Array:
    chosen = np.ones(aligned.rows.height, dtype=bool)
    for name, wanted in where.items():
        column = aligned.slice_column(name)
        spellings = [v for v in _values(column) if v and v.casefold() == wanted.casefold()]
        if not spellings:
            raise InvalidArgument(
                "slice_value_not_in_dataset",
                f"The protocol has a slice where {name} is {wanted!r}, and no target has that "
                "value. Check its spelling in the protocol and in the dataset.",
            )
        chosen &= column.is_in(spellings).fill_null(False).to_numpy()
    return np.flatnonzero(chosen)


def rows_by_value(aligned: Aligned, name: str) -> list[tuple[str | None, Array]]:
    """Each value of a slice column, in order, with its rows. Blank cells are a value too."""
    column = aligned.slice_column(name).alias("value")
    _values(column)
    groups = column.to_frame().with_row_index().group_by("value").agg("index").sort("value")
    rows = (indices.to_numpy() for indices in groups["index"])
    return list(zip(groups["value"], rows, strict=True))


def _values(column: pl.Series) -> list[str | None]:
    values = column.unique()
    if len(values) > MAX_SLICE_VALUES:
        raise TooLarge(
            "too_many_slice_values",
            f"A slice column has {len(values):,} different values, and the limit is "
            f"{MAX_SLICE_VALUES}. Group them into bands, such as age ranges.",
        )
    return values.to_list()
