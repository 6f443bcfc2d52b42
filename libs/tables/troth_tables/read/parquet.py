"""Parquet files. Polars reads most, and PyArrow the types and encodings that Polars lacks.

A column may have any type but a list, and a named pandas index is a column. One that cannot be
decoded is `unsupported_column`, and only if it is bound.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from troth_tables.names import quoted
from troth_tables.read.arrow import PANDAS_INDEX, from_arrow, is_plain, with_range_index
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options
from troth_tables.read.table import Origin, Table
from troth_tables.read.unpacking import cause_of, refusing_damage

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_RUN_GAIN, _DICTIONARY_GAIN = 25, 5
"""Runs and dictionaries shrink honest columns further than compression alone shrinks text."""
_WIDTHS = {
    "BOOLEAN": 1,
    "INT32": 4,
    "FLOAT": 4,
    "INT64": 8,
    "DOUBLE": 8,
    "INT96": 8,
    "BYTE_ARRAY": 16,
}
Decoded = tuple[pl.DataFrame, dict[str, str]]
"""The columns, and why each that is left empty could not be decoded."""


def read_parquet(data: bytes, name: str, options: Options, limits: Limits) -> Table:
    with refusing_damage(name, "Parquet"):
        read = _with_pyarrow if find_spec("pyarrow") else _without_pyarrow
        (cells, unreadable), described = read(data, name, limits)
    table = Table.of(name, with_range_index(cells, described), Origin(), options)
    index = PANDAS_INDEX if PANDAS_INDEX in table.headers else None
    return replace(table, unreadable=unreadable, index=index, packed=_DICTIONARY_GAIN * len(data))


def read_row_groups(
    path: Path, groups: Sequence[int], name: str, options: Options, limits: Limits
) -> Table:
    """Some neighbouring row groups of a file that is too large to be read at once."""
    import pyarrow.parquet

    size = path.stat().st_size
    with refusing_damage(name, "Parquet"), pyarrow.parquet.ParquetFile(path) as file:
        start = sum(file.metadata.row_group(at).num_rows for at in range(groups[0]))
        cells, unreadable = _read_groups(file, groups, _checked(file, groups, size, name, limits))
    return replace(
        Table.of(name, cells, Origin(), options),
        records=range(start, start + cells.height),
        unreadable=unreadable,
        packed=_DICTIONARY_GAIN * size,
    )


def _with_pyarrow(data: bytes, name: str, limits: Limits) -> tuple[Decoded, str | bytes | None]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    footer, groups = file.metadata, range(file.num_row_groups)
    limits.check_shape(name, footer.num_rows, footer.num_columns)
    _checked(file, groups, len(data), name, limits)
    described = (footer.metadata or {}).get(b"pandas")
    if all(is_plain(field.type) for field in file.schema_arrow):
        with suppress(*_POLARS_ERRORS):
            return (pl.read_parquet(data), {}), described
    return _read_groups(file, groups, footer.num_rows), described


def _checked(file: Any, groups: Sequence[int], size: int, name: str, limits: Limits) -> int:
    """How many rows these groups of a file of `size` bytes have, if they are within the limits."""
    import pyarrow

    footer = file.metadata
    rows = sum(footer.row_group(at).num_rows for at in groups)
    limits.check_shape(name, rows, footer.num_columns)
    limits.check_bytes(name, sum(footer.row_group(at).total_byte_size for at in groups))
    limits.check_inflation(name, _RUN_GAIN * size, _decoded_bytes(footer))
    for field in file.schema_arrow:
        if pyarrow.types.is_dictionary(field.type):  # Polars would hash each row's whole text.
            where, text = (
                f"{name}, column {quoted(field.name)},",
                _text_in(file, groups, field.name),
            )
            limits.check_inflation(where, _DICTIONARY_GAIN * size, text)
    return rows


def _read_groups(file: Any, groups: Sequence[int], rows: int) -> Decoded:
    import pyarrow

    def read(column: str) -> pl.Series:
        return from_arrow(column, file.read_row_groups(groups, [column]).column(column))

    errors = (pyarrow.ArrowException, OSError, KeyError)
    return _by_column(file.schema_arrow.names, rows, read, errors)


def _decoded_bytes(footer: Any) -> int:
    """As the footer tells it. Text that a dictionary repeats is held once, until it is bound."""
    total = 0
    for at in range(footer.num_columns):
        column = footer.schema.column(at)
        width = _WIDTHS.get(column.physical_type) or column.length
        for group in range(footer.num_row_groups):
            chunk = footer.row_group(group).column(at)
            total += max(chunk.total_uncompressed_size, width * chunk.num_values)
    return total


def _text_in(file: Any, groups: Sequence[int], categories: str) -> int:
    """The bytes of a column of categories, were each row's written out."""
    import pyarrow

    with suppress(pyarrow.ArrowException, OSError, KeyError, *_POLARS_ERRORS):
        lengths = (
            pl.Series(chunk.dictionary).cast(pl.Binary).bin.size().gather(pl.Series(chunk.indices))
            for chunk in file.read_row_groups(groups, [categories]).column(categories).chunks
            if pyarrow.types.is_dictionary(chunk.type)
        )
        return sum(int(each.cast(pl.Int64).sum()) for each in lengths)
    return 0


def _without_pyarrow(data: bytes, name: str, limits: Limits) -> tuple[Decoded, str | bytes | None]:
    """As the light client reads it."""
    scan = pl.scan_parquet(data)
    names, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    limits.check_shape(name, rows, len(names))
    limits.check_inflation(name, _RUN_GAIN * len(data), _WIDTHS["INT32"] * rows * len(names))
    described = pl.read_parquet_metadata(io.BytesIO(data)).get("pandas")
    with suppress(*_POLARS_ERRORS):
        return (scan.collect(), {}), described
    cells, unreadable = _by_column(names, rows, lambda it: scan.select(it).collect().to_series())
    advised = {column: f"{why}; PyArrow may, if installed" for column, why in unreadable.items()}
    return (cells, advised), described


def _by_column(
    names: Iterable[str],
    rows: int,
    read: Callable[[str], pl.Series],
    errors: tuple[type[BaseException], ...] = (),
) -> Decoded:
    columns, unreadable = {}, {}
    caught: tuple[type[BaseException], ...] = (ValueError, *_POLARS_ERRORS, *errors)
    for name in names:
        try:
            columns[name] = read(name)
            if len(columns[name]) != rows:
                raise ValueError(f"it has {len(columns[name]):,} of {rows:,} rows")
        except caught as error:
            columns[name], unreadable[name] = pl.repeat(None, rows, eager=True), cause_of(error)
    if unreadable and len(unreadable) == len(columns):
        raise ValueError(next(iter(unreadable.values())))
    return pl.DataFrame(columns), unreadable
