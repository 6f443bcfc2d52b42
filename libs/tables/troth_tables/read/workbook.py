"""xlsx workbooks.

Numbers have their full precision. Formulas give their saved values, and error cells are
empty.
"""

import io
import zipfile

import fastexcel
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.names import Names, listed, quoted
from troth_tables.read.grid import HEADER_SEARCH, table_of
from troth_tables.read.limits import Limits, refuse_sparse
from troth_tables.read.options import Options
from troth_tables.read.table import Origin, Table
from troth_tables.read.unpacking import refusing_damage

_CELL = (
    r"""<(?:\w+:)?c\s(?:[^>]*\s)?r\s*=\s*["'][A-Za-z]{1,7}\d{1,10}["'][^>]*>\s*<(?:\w+:)?[vif]"""
)
_REFERENCE = r"""\sr\s*=\s*["']([A-Za-z]+)(\d+)"""


def read_workbook(data: bytes, name: str, options: Options, limits: Limits) -> Table:
    with refusing_damage(name, "xlsx"):
        _check_extent(data, name)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, name, options.sheet)
        texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
        limits.check_shape(name, texts.height - HEADER_SEARCH, texts.width)
        floats = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float")
        grid = pl.DataFrame(list(map(_exact, texts.to_polars(), floats.to_polars())))
    return table_of(grid, name, Origin("row"), options)


def _exact(texts: pl.Series, floats: pl.Series) -> pl.Series:
    """Read as text, a number is rounded to nine places. Read as a number, 007 loses its zeros."""
    rounded = (texts.cast(pl.Float64, strict=False) != floats).fill_null(False)
    return floats.cast(pl.String).zip_with(rounded, texts).alias(texts.name)


def _check_extent(data: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray far cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for path in archive.namelist():
            if path.endswith(".xml"):
                sheet = archive.read(path)
                refuse_sparse(name, *_extent(sheet.decode(errors="replace")), len(sheet))


def _extent(sheet: str) -> tuple[int, int]:
    """The last row and column that have a cell with content. Cells may come in any order."""
    cells = pl.Series([sheet]).str.extract_all(_CELL).explode().drop_nulls()
    letters, digits = cells.str.extract_groups(_REFERENCE).struct.unnest()
    rows = digits.cast(pl.Int64).max()
    columns = map(_column_number, letters.unique().drop_nulls())
    return rows if isinstance(rows, int) else 0, max(columns, default=0)


def _column_number(letters: str) -> int:
    return sum((ord(it) - 64) * 26**place for place, it in enumerate(reversed(letters.upper())))


def _choose_sheet(book: fastexcel.ExcelReader, name: str, wanted: str | None) -> str:
    sheets = book.sheet_names
    if wanted is not None:
        if not (found := Names(sheets).matches(wanted)):
            raise InvalidArgument(
                "sheet_not_found",
                f"{name} has no sheet {quoted(wanted)}. Choose from {listed(sheets)}.",
            )
        return sheets[found[0]]
    if len(sheets) == 1:
        return sheets[0]
    loaded = (book.load_sheet(sheet, header_row=None, dtypes="string") for sheet in sheets)
    tables = [it.name for it in loaded if it.visible == "visible" and min(it.height, it.width) > 1]
    if len(tables) > 1:
        raise InvalidArgument(
            "sheet_required", f"{name} has tables on the sheets {listed(tables)}. Give `sheet`."
        )
    return (tables or sheets)[0]
