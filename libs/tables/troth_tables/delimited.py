"""CSV and its relatives. DuckDB finds the dialect, and every cell is read as text."""

import csv
import io
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, islice
from pathlib import Path

import duckdb
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.grid import HEADER_SEARCH, refuse_unnamed_cells, table_of
from troth_tables.limits import Limits, refuse_sparse
from troth_tables.options import Options
from troth_tables.table import Origin, Table

_SAMPLE_BYTES = 1 << 20


def read_delimited(text: bytes, name: str, options: Options, limits: Limits) -> Table:
    delimiter, line_end, width = _sniff(text, name, options.delimiter, limits)
    lines = text.count(line_end.encode())
    most_records = limits.rows + HEADER_SEARCH
    limits.check_shape(name, min(lines, limits.rows), width)
    refuse_sparse(name, lines, width, len(text))
    schema = {str(position): pl.String for position in range(width)}
    try:
        grid = pl.read_csv(
            text,
            has_header=False,
            schema=schema,
            separator=delimiter,
            eol_char=line_end,
            missing_columns="insert",
            n_rows=most_records + 1 if lines > most_records else None,
        )
    except pl.exceptions.PolarsError:
        # Polars names no line, and also stops at harmless things, such as the inch mark in 5" disk.
        records = islice(_records(text, name, delimiter, width), most_records + 1)
        batches = iter(lambda: list(islice(records, 50_000)), [])
        grid = pl.concat(pl.DataFrame(batch, schema, orient="row") for batch in batches)
    limits.check_shape(name, grid.height - HEADER_SEARCH, width)
    table = table_of(grid, name, Origin("line", grid), options, delimiter)
    refuse_unnamed_cells(table)
    return table


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _sniff(text: bytes, name: str, delimiter: str | None, limits: Limits) -> tuple[str, str, int]:
    """The delimiter, the last character of a line end, and the width of the widest early line."""
    if delimiter not in (None, ",", ";", "\t", "|"):
        raise InvalidArgument("invalid_option", "`delimiter` is a comma, semicolon, tab or bar.")
    lines = _whole_records(text)
    # The sniffer's time grows with the width, so that limit comes first.
    limits.check_shape(name, 0, min(max(map(line.count, b",;\t|")) for line in lines[:2]))
    with tempfile.TemporaryDirectory() as folder, _database().cursor() as cursor:
        sample = Path(folder, "sample.csv")
        sample.write_bytes(b"".join(lines).decode(errors="ignore").encode())
        # Literals, as binding a parameter makes DuckDB import pandas.
        path = str(sample).replace("'", "''")
        given = f", delim='{delimiter}'" if delimiter else ""
        size = sample.stat().st_size + 1024
        try:
            [(found, line_end, width)] = cursor.execute(
                f"""select Delimiter, NewLineDelimiter, len(Columns) from sniff_csv('{path}',
                all_varchar=true, quote='"', escape='"', comment='', null_padding=true,
                strict_mode=false, buffer_size={size}, max_line_size={size}{given})"""
            ).fetchall()
        except duckdb.Error as error:
            raise InvalidArgument(
                "unreadable_table",
                f"{name} does not begin like a table. Check its first lines for a quote that is "
                "never closed, or save it as CSV, TSV, Parquet, JSON Lines or xlsx.",
            ) from error
    return found, "\r" if line_end == r"\r" else "\n", width


def _whole_records(text: bytes) -> list[bytes]:
    """The first lines, for the sniffer, which a record that is cut short would mislead."""
    lines = text[:_SAMPLE_BYTES].splitlines(keepends=True)
    lines = lines[: min(2 * HEADER_SEARCH, len(lines) - (len(text) > _SAMPLE_BYTES)) or 1]
    quotes = accumulate(line.count(b'"') for line in lines)
    return lines[: max((at for at, count in enumerate(quotes, 1) if count % 2 == 0), default=1)]


def _records(text: bytes, name: str, delimiter: str, width: int) -> Iterator[list[str | None]]:
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for fields in reader:
            if any(field.strip() for field in fields[width:]):
                raise InvalidArgument(
                    "ragged_row",
                    f"{name}, line {line} has {len(fields)} fields, and the lines above have "
                    f"{width}. Put quotes around any value that holds {delimiter!r}.",
                )
            yield [field or None for field in fields[:width]] + [None] * (width - len(fields))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidArgument(
            "broken_quotes",
            f"{name}, line {line} has a quote that is not closed where its field ends ({error}). "
            "Put quotes around the whole value, and double each quote inside it.",
        ) from error
