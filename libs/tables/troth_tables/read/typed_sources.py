"""Tables in memory.

One is a pandas, Polars or Arrow table, a dict of columns or a list of dicts. A named pandas
index is a column, and pandas' NaN is an empty cell. Columns with different pandas indexes are
`indexes_differ`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.read.arrow import from_arrow, with_range_index
from troth_tables.read.unpacking import cause_of


def require_one_index(arrays: Mapping[str, Any]) -> None:
    """Rows are paired by position, so pandas objects that are ordered differently are a mistake."""
    indexes = [found for name, values in arrays.items() for found in _indexes(str(name), values)]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise InvalidArgument(
                "indexes_differ",
                f"{name} and {indexes[0][0]} have different pandas indexes, so their rows may not "
                "be the same rows. Align them, or pass .to_numpy() to pair them by position.",
            )


def _indexes(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    if hasattr(values, "iloc"):
        yield name, values.index
    elif isinstance(values, Mapping):
        for key, inner in values.items():
            yield from _indexes(f"{name}[{key!r}]", inner)
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "iloc"):
        yield from _indexes(name, dict(enumerate(values)))


def to_polars(source: Any, name: str) -> pl.DataFrame:
    try:
        return _convert(source)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InvalidArgument(
            "unreadable_table",
            f"{name} is not a table ({cause_of(error)}). Give a path, or a pandas, Polars or Arrow "
            "table whose columns have distinct names and one length.",
        ) from error


def _convert(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        # A named index is a column to its owner, as after set_index("id").
        levels = [it for it in source.index.names if it is not None and it not in source.columns]
        source = source.reset_index(levels) if levels else source
        return pl.DataFrame([_column(str(name), values) for name, values in source.items()])
    if isinstance(source, Mapping):
        require_one_index(source)
        return pl.DataFrame([_column(str(name), values) for name, values in source.items()])
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return _convert({name: [row.get(name) for row in source] for name in names})
    if hasattr(source, "column_names") and hasattr(source, "schema"):  # PyArrow
        cells = pl.DataFrame([from_arrow(it, source.column(it)) for it in source.column_names])
        return with_range_index(cells, (source.schema.metadata or {}).get(b"pandas"))
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    raise TypeError(f"it is a {type(source).__name__}")


def _column(name: str, values: Any) -> pl.Series:
    is_pandas = hasattr(values, "iloc")
    if is_pandas and getattr(values.dtype, "tz", None) and "/" not in str(values.dtype.tz):
        values = values.dt.tz_convert("UTC")  # Polars knows no fixed offset such as +05:30.
    elif isinstance(values, list | tuple) and _mixes_floats(values):
        values = [None if item is None else str(item) for item in values]
    try:
        # pandas has no null but NaN in most columns, so there NaN means an empty cell.
        column = pl.Series(name, values, nan_to_null=is_pandas)
        if column.dtype != pl.Object:
            return column.fill_nan(None) if is_pandas and column.dtype.is_float() else column
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        pass
    except ImportError:  # Polars takes pandas' own types through PyArrow, which troth-client lacks.
        if getattr(values.dtype, "numpy_dtype", None) == "float32":
            return _column(name, values.astype("float32"))
        return _column(name, values.astype(object).where(values.notna(), None).tolist())
    # Mixed types, as in [1, "a"] or [1, 0.5], are read as a CSV file of them would be.
    items = values.astype(object).where(values.notna(), None) if is_pandas else values
    return pl.Series(name, [None if item is None else str(item) for item in items], pl.String)


def _mixes_floats(values: list[Any] | tuple[Any, ...]) -> bool:
    """Among Python's numbers, Polars would widen a NumPy float32, and so change what it means."""
    kinds = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    return len(kinds) > 1 and not kinds.isdisjoint({"float32", "float16"})
