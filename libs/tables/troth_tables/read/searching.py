"""Every cell of a file that could be a key, whatever its column, for an erasure to search."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import fastexcel
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.texts import composed, trimmed
from troth_tables.read.cells import as_text
from troth_tables.read.options import Reading
from troth_tables.read.pieces import pieces_of

_QUOTED = r'"(?:[^"\\]|\\.)*"|-?\d+'


def every_text(path: Path, scratch: Path) -> Iterator[pl.Series]:
    """A column at a time. Raises `InvalidArgument` if some of the file cannot be read."""
    readings = [Reading(sheet=sheet) for sheet in _sheets(path)] or [Reading()]
    for piece, reading in product(pieces_of(path, "the file", scratch), readings):
        if (table := piece.read(reading)) is None:
            continue
        if table.unreadable:
            raise InvalidArgument("unsupported_column", "A column of the file cannot be decoded.")
        for cells in (pl.Series(table.headers, dtype=pl.String), *table.cells):
            for texts in _leaves(cells):
                yield composed(trimmed(texts.drop_nulls().unique()))


def _sheets(path: Path) -> list[str]:
    with suppress(fastexcel.FastExcelError, zipfile.BadZipFile):
        if zipfile.is_zipfile(path) and "xl/workbook.xml" in zipfile.ZipFile(path).namelist():
            return fastexcel.read_excel(path.read_bytes()).sheet_names
    return []


def _leaves(cells: pl.Series) -> Iterator[pl.Series]:
    if isinstance(cells.dtype, pl.Struct):
        for inner in cells.struct.unnest():
            yield from _leaves(inner)
    elif cells.dtype.is_nested():
        yield from _leaves(cells.explode())
    elif (texts := as_text(cells)) is not None:
        yield texts
        # A JSON object or list is read as its text.
        if len(nested := texts.filter(texts.str.contains(r"^\s*[\[{]"))):
            yield nested.str.extract_all(_QUOTED).explode().str.strip_chars('"')
