"""Feature columns as a matrix of numbers. All that it knows comes from the train rows.

A built dataset's own features are on a logarithmic scale. Numbers are standardised, with a flag
where they are blank, and text has a flag for each of its 32 commonest values.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_LEVELS = 32
LIMIT = 1e6
"""In standard deviations. It keeps a wild value in a held-out row from overflowing."""


class Encoding:
    """Numbers are standardised, with a flag where blank. Text has a flag for each common value."""

    def __init__(self, train: pl.DataFrame, columns: Sequence[str], *, logarithmic: bool) -> None:
        self._logarithmic = logarithmic
        self._scales: dict[str, tuple[float, float]] = {}
        self._levels: dict[str, list[str | None]] = {}
        for name in columns:
            column = train[name]
            if column.dtype == pl.String:
                counts = column.value_counts(name="rows").filter(pl.col("rows") > 1)
                common = counts.sort("rows", name, descending=[True, False]).head(MAX_LEVELS)
                self._levels[name] = [v for v, rows in common.iter_rows() if rows < len(column)]
            elif len(values := self._numbers(column.drop_nulls())):
                if values.min() < values.max():
                    self._scales[name] = float(values.mean()), float(values.std())
                if column.has_nulls():
                    self._levels[name] = [None]
        self.width = len(self._scales) + sum(map(len, self._levels.values()))

    def columns(self, rows: pl.DataFrame) -> Iterator[Floats]:
        for name, (mean, deviation) in self._scales.items():
            column = rows[name]
            values = (self._numbers(column) - mean) / deviation
            if column.has_nulls():
                values[np.isnan(values)] = 0
            yield np.clip(values, -LIMIT, LIMIT, out=values)
        for name, levels in self._levels.items():
            for level in levels:
                yield rows[name].eq_missing(level).cast(pl.Float64).to_numpy()

    def matrix(self, rows: pl.DataFrame) -> Floats:
        matrix = np.empty((self.width, rows.height))
        for place, column in enumerate(self.columns(rows)):
            matrix[place] = column
        return matrix.T

    def _numbers(self, column: pl.Series) -> Floats:
        values: Floats = column.to_numpy()
        if not self._logarithmic:
            return values
        logarithms = np.abs(values) + 1
        np.copysign(np.log(logarithms, out=logarithms), values, out=logarithms)
        return logarithms
