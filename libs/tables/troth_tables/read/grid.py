"""Finds the table in a grid of text, as a sheet or a CSV file holds it under titles and notes.

Up to 100 rows above the header are skipped, and so are empty rows. A short row ends in empty
cells, unless spaces separate them. A row with more fields than the header is `ragged_row`.
"""

import re
from collections import Counter

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.names import BLANKS, quoted
from troth_tables.read.options import Options
from troth_tables.read.table import Origin, Table, first

HEADER_SEARCH = 100
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")
_RULE = re.compile(r"(?=.*---)[-+: ]+")
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")


def table_of(
    grid: pl.DataFrame, name: str, origin: Origin, options: Options, delimiter: str | None = None
) -> Table:
    top = [[cell or "" for cell in row] for row in grid.head(HEADER_SEARCH).iter_rows()]
    at = _header_row(top)
    headers = top[at] if top else []
    body = range(at + 1, grid.height)
    table = Table(name, headers, grid.slice(at + 1), body, origin, options, delimiter)
    return _without_trimmings(without_empty_rows(table))


def _without_trimmings(table: Table) -> Table:
    """A database's client draws a rule under the header, and ends with a count of the rows."""
    for row, trimming in ((table.height - 1, _ROW_COUNT), (0, _RULE)):
        if table.height and trimming.fullmatch("".join(it or "" for it in table.cells.row(row))):
            table = table.filter(pl.int_range(table.height, eager=True) != row)
    return table


def _header_row(rows: list[list[str]]) -> int:
    """The first row that has a cell in every column that the data uses.

    A wrong choice cannot go unseen, since columns are then looked up by name.
    """
    filled = {
        at: columns
        for at, row in enumerate(rows)
        if (columns := {column for column, cell in enumerate(row) if cell.strip(BLANKS)})
    }
    data = list(filled.values())[-max(3, len(filled) // 2) :]
    counts = Counter(column for columns in data for column in columns)
    used = {column for column, count in counts.items() if 2 * count > len(data)}
    if len(used) > 1:
        used.discard(0)  # pandas and R write an index under no name
    above = None
    for at, columns in filled.items():
        if used <= columns:
            # Two tables, one on top of the other, are not a title and a table.
            for earlier in range(at):
                names = {rows[earlier][column] for column in filled.get(earlier, ())}
                if len(names) > 1 and names <= set(rows[at]):
                    return earlier
            is_data = any(map(_NUMBER.fullmatch, rows[at])) and not _is_wider_header(rows[at])
            # Data that is wider than the row above it: that row is a header with a name missing.
            return above if is_data and above is not None and len(filled[above]) > 1 else at
        above = at
    return next(iter(filled), 0)


def _is_wider_header(row: list[str]) -> bool:
    """Probability columns are often headed by their classes: 0, 1, 2."""
    numbers = [cell.strip() for cell in row if _NUMBER.fullmatch(cell)]
    return len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]


def _filled(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars(BLANKS) != "").fill_null(False)


def without_empty_rows(table: Table) -> Table:
    # "!" sorts after the blanks of ASCII and "~" before the others, so no cell here is blank.
    leading = table.cells.to_series() if table.headers else pl.Series([None], dtype=pl.String)
    if not leading.has_nulls() and "!" <= str(leading.min()) <= str(leading.max()) < "~":
        return table
    keep = pl.repeat(False, table.height, eager=True)
    for cells in table.cells:
        keep |= _filled(cells)
        if keep.all():
            return table
    return table.filter(keep)


def refuse_unnamed_cells(table: Table) -> None:
    """A value beyond the header means that a delimiter inside a value has shifted the row."""
    for position in reversed(range(len(table.headers))):
        if table.headers[position].strip(BLANKS):
            return
        cells = table.cells.to_series(position)
        if (row := first(_filled(cells))) is not None:
            raise InvalidArgument(
                "ragged_row",
                f"{table.where(row)} has more fields than the header: {quoted(cells[row])} is "
                f"under no name. Name that column, or put quotes around any value that holds "
                f"{table.delimiter!r}.",
            )
