"""CSV that a spreadsheet opens without running any of it."""

import csv
import io

from troth_reports.table import Cell, Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def draw(table: Table) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel takes it for a local encoding."""
    text = io.StringIO()
    header = [column.title for column in table.columns]
    csv.writer(text).writerows(map(_inert, row) for row in (header, *table.rows) if row)
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
