"""A column as text or as keys.

Surrounding spaces are dropped, and accents are composed (Unicode NFC).

A key is text as it is written, so `007`, `7`, `7.0` and `NA` are four keys. A typed number has no
trailing zeros after a point, and bytes are UTF-8, or else a UUID or hexadecimal. A blank key is
`blank_key`.

`NA`, `N/A`, `#N/A`, `<NA>`, `NULL` and `\\N` are empty cells, except as a key, a slice or a
declared class.
"""

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.names import BLANKS
from troth_tables.read.cells import as_text
from troth_tables.read.table import Table, first

FORMULA_START = r"[=+\-@]"
MISSING = ("na", "n/a", "#n/a", "<na>", "null", "\\n")
"""How R, spreadsheets, pandas and databases write an empty cell. Never applied to a key."""
_ROWS_AT_ONCE = 1 << 15
_MAY_COMPOSE = "[^\x00-\u02ff\u0400-\u0482\u4e00-\u9fff]"  # NFC leaves these scripts as they are.


def texts(table: Table, column: str) -> pl.Series:
    """Cells without their surrounding spaces, and with accents composed. A blank one is null."""
    cells = as_text(table.raw(column))
    if cells is None:
        raise InvalidArgument(
            "unsupported_column",
            f"{table.where(0, column)} is of type {table.raw(column).dtype}. "
            "Store it as text or numbers.",
        )
    return _blanks_as_null(cells) if _is_plain(cells) else composed(trimmed(cells))


def _is_plain(cells: pl.Series) -> bool:
    """The usual ids need no trimming or composing, which takes far less time to see than to do."""
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        joined = cells.slice(start, _ROWS_AT_ONCE).str.join("").item()
        if not joined.isascii() or any(letter in joined for letter in BLANKS + "'"):
            return False
    return True


def trimmed(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars(BLANKS)
    if cells.str.starts_with("'").any():
        # The apostrophe that keeps a spreadsheet from running the cell, as our exports add it.
        cells = cells.str.replace(f"^'+({FORMULA_START})", "$1")
    return _blanks_as_null(cells)


def _blanks_as_null(cells: pl.Series) -> pl.Series:
    blank = cells == ""
    return cells.set(blank.fill_null(False), None) if blank.any() else cells


def composed(cells: pl.Series) -> pl.Series:
    """Text is the same whether its accents are saved composed or apart."""
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return (
        cells
        if is_ascii or not cells.str.contains(_MAY_COMPOSE).any()
        else cells.str.normalize("NFC")
    )


def keys(table: Table, column: str) -> pl.Series:
    """Text as written, so that 007, 7, 7.0 and NA are four keys."""
    raw = table.raw(column)
    if raw.dtype.is_float():
        exact_below = 2.0 ** (
            53 if raw.dtype == pl.Float64 else 24 if raw.dtype == pl.Float32 else 11
        )
        if (row := first(raw.is_nan() | (raw.abs() >= exact_below))) is not None:
            raise InvalidArgument(
                "inexact_key",
                f"{table.cell(row, column)} is a float that cannot hold a key exactly. "
                "Store keys as text or integers.",
            )
    cells = texts(table, column)
    if (row := first(cells.is_null())) is not None:
        raise InvalidArgument(
            "blank_key", f"{table.where(row, column)} is blank. Give every row a key."
        )
    return cells


def present_texts(table: Table, column: str) -> pl.Series:
    """As `texts`, and a marker such as NA is null too."""
    cells = texts(table, column)
    missing = cells.str.to_lowercase().is_in(MISSING).fill_null(False)
    return cells.set(missing, None) if missing.any() else cells
