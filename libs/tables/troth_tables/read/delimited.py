"""CSV and its relatives. Every cell is read as text.

Text may be UTF-8, UTF-16, UTF-32 or a Windows code page (Western, Central European, Cyrillic,
Japanese, Chinese or Korean), as chardet finds it. R's row names are the column `row.names`.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.read.dialect import Dialect, dialects
from troth_tables.read.grid import HEADER_SEARCH, refuse_unnamed_cells, table_of
from troth_tables.read.limits import Limits, refuse_sparse
from troth_tables.read.options import Options
from troth_tables.read.table import Origin, Table, first

ROW_NAMES = "row.names"
_TOP_BYTES = 1 << 20
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?\s*")
_R_VALUES = ("TRUE", "FALSE", "NA")
_QUOTING_ADVICE = "Put quotes around the whole value, and double each quote inside it."


def read_delimited(text: bytes, name: str, options: Options, limits: Limits) -> Table:
    """The table under the first dialect that fits the whole file."""
    if text.startswith(b"# ") and dialects(text[2:], options.delimiter)[0].delimiter == " ":
        text = text[2:]  # NumPy's savetxt writes the header as a comment.
    refusals = []
    for dialect in dialects(text, options.delimiter):
        try:
            return _read(text, name, dialect, options, limits)
        except InvalidArgument as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _read(text: bytes, name: str, dialect: Dialect, options: Options, limits: Limits) -> Table:
    top = list(islice(dialect.reader(text[:_TOP_BYTES]), HEADER_SEARCH))
    if has_row_names := _has_row_names(
        text, top[: -1 if len(text) > _TOP_BYTES else None], dialect
    ):
        text = (ROW_NAMES + dialect.delimiter).encode() + text
    width = max(1, *map(len, top))
    lines = text.count(b"\n")
    limits.check_shape(name, min(lines, limits.rows), width)
    refuse_sparse(name, lines, width, len(text))
    grid = _grid(text, name, dialect, width, min(lines, limits.rows + HEADER_SEARCH) + 1)
    limits.check_shape(name, grid.height - HEADER_SEARCH, width)
    table = table_of(grid, name, Origin("line", grid), options, dialect.delimiter)
    if grid.height < lines + (not text.endswith(b"\n")):
        _refuse_swallowed_rows(table)
    refuse_unnamed_cells(table)
    last = text[-_TOP_BYTES:].rstrip().rpartition(b"\n")[2].split(dialect.delimiter.encode())
    padded = (it for it, field in zip(table.headers, last, strict=False) if field.startswith(b' "'))
    index = ROW_NAMES if has_row_names else None
    return replace(table, index=index, quoted_after_space=frozenset(padded))


def _has_row_names(text: bytes, top: list[list[str]], dialect: Dialect) -> bool:
    """R writes each row's name first, under no header cell.

    Decimal commas or a space in each time also make every row one field too long, so the first
    fields must look like R's: quoted, before a tab, counting from 1, or in rows of numbers.
    """
    header, *rows = top or [[]]
    rows = [row for row in rows if row]
    if len(header) < 2 or not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or not any(row[-1].strip() for row in rows):
        return False
    if dialect.delimiter == "," and not any("." in "".join(row) for row in rows):
        return False
    if re.match(rb'".*\n"', text):
        return True
    if not any(map(_NUMBER.fullmatch, rows[0])):  # a title over a header
        return False
    if dialect.delimiter == "\t" or text.startswith(b" "):
        return True
    counting = names == [str(number) for number in range(1, len(names) + 1)]
    if dialect.delimiter == ",":
        return counting
    return counting or all(_NUMBER.fullmatch(it) or it in _R_VALUES for row in rows for it in row)


def _grid(text: bytes, name: str, dialect: Dialect, width: int, most_rows: int) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(width)}
    if dialect.quotes == "doubled" and dialect.delimiter != " " and _is_rfc_4180(text, dialect):
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                text,
                has_header=False,
                schema=schema,
                separator=dialect.delimiter,
                missing_columns="insert",
                n_rows=most_rows,
            )
    # Polars names no line, and what it does with other quotes is undefined: it may drop rows.
    records = islice(_records(text, name, dialect, width), most_rows)
    batches = iter(lambda: list(islice(records, 50_000)), [])
    return pl.concat(pl.DataFrame(batch, schema, orient="row") for batch in batches)


def _is_rfc_4180(text: bytes, dialect: Dialect) -> bool:
    """Whether every quote opens a field, closes one or is doubled."""
    inside = rb'[^%b\n"]' % dialect.delimiter.encode()
    pattern = rb'[^"]*+(?:(?<!%b)"[^"]*+"(?!%b)[^"]*+)*+' % (inside, inside)
    return b'"' not in text or re.fullmatch(pattern, text) is not None


def _records(text: bytes, name: str, dialect: Dialect, width: int) -> Iterator[list[str | None]]:
    reader = dialect.reader(text, strict=True)
    # Under these dialects a short row may be a shifted one, or a piece of another.
    must_be_full = dialect.delimiter == " " or dialect.quotes == "literal"
    line, is_in_table = 1, False
    try:
        for fields in reader:
            is_short = must_be_full and is_in_table and len(fields) < width and any(fields)
            if is_short or any(field.strip() for field in fields[width:]):
                raise InvalidArgument(
                    "ragged_row",
                    f"{name}, line {line} has {len(fields)} fields, and the lines above have "
                    f"{width}. Put quotes around any value that holds {dialect.delimiter!r}.",
                )
            is_in_table |= len(fields) == width
            yield [field or None for field in fields[:width]] + [None] * (width - len(fields))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidArgument(
            "broken_quotes",
            f"{name}, line {line} has a quote that is not closed where its field ends ({error}). "
            + _QUOTING_ADVICE,
        ) from error


def _refuse_swallowed_rows(table: Table) -> None:
    """Two stray quotes, such as ditto marks, make one valid value of all the lines between them.

    That has happened if no value with a line break is anything but rows of the table.
    """
    has_break = pl.any_horizontal(pl.all().str.contains("\n", literal=True)).fill_null(False)
    # One real value with a line break settles it, and the first rows usually have one.
    for cells in (table.cells.head(10 * HEADER_SEARCH), table.cells):
        spans_lines = cells.select(has_break).to_series()
        if not _are_rows(table, cells, spans_lines):
            return
    if (row := first(spans_lines)) is not None:
        raise InvalidArgument(
            "broken_quotes",
            f"{table.where(row)} opens a quote that only a later row closes, which would make one "
            f"value of the rows between. {_QUOTING_ADVICE}",
        )


def _are_rows(table: Table, grid: pl.DataFrame, spans_lines: pl.Series) -> bool:
    """Whether each line of the marked records has the fields and numbers of any other row."""
    if not spans_lines.any():
        return True
    delimiter, others = table.delimiter or ",", grid.filter(~spans_lines).head(HEADER_SEARCH)
    numeric = [
        position
        for position, cells in enumerate(others)
        if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells.drop_nulls()) > len(cells)
    ]
    width = max((at for at, header in enumerate(table.headers, 1) if header), default=0)
    always_filled = [at for at, cells in enumerate(others) if not cells.has_nulls()]
    fewest = 1 + max([0, *numeric, *always_filled])

    def is_row(line: str) -> bool:
        fields = line.split(delimiter)
        if not numeric:
            return len(fields) == width > 2
        is_whole = max(2, fewest) <= len(fields) <= len(table.headers)
        return is_whole and any(_NUMBER.fullmatch(fields[position]) for position in numeric)

    for record in grid.filter(spans_lines).iter_rows():
        cells = (it if "\n" in it else it.replace(delimiter, "_") for it in map(_or_empty, record))
        lines = [line for line in delimiter.join(cells).split("\n") if line.strip()]
        if len(lines) < 2 or not all(map(is_row, lines)):
            return False
    return True


def _or_empty(cell: str | None) -> str:
    return cell or ""
