"""A column as numbers. One decimal mark holds for a whole column, and it is never guessed.

Thousands separators, currency signs, `(3.5)` for -3.5 and `12%` for 0.12 are read. `1.234` has a
decimal point unless the file has semicolons or decimal commas. A float32 is the shortest decimal
that gives it, as in a CSV file, and a duration is seconds. NaN and infinity are `not_finite`.
"""

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.texts import present_texts
from troth_tables.read.cells import as_float64
from troth_tables.read.table import Table, first, settled

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "pass", "passed"), "1"),
    **dict.fromkeys(("false", "no", "fail", "failed"), "0"),
}
_LETTERS = ({"t": "1", "f": "0"}, {"y": "1", "n": "0"})
"""Booleans as databases write them. A letter is one only in a column that has nothing else."""
_SAMPLE = 1000
_THOUSANDS_OR_DECIMALS = r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$"


def numbers(
    table: Table,
    column: str,
    *,
    required: bool = False,
    finite: bool = True,
    booleans: bool = False,
) -> pl.Series:
    """Float64, null where a cell is empty. `booleans` reads true, t, yes, y and pass as 1."""
    values, unread = try_numbers(table, column, booleans=booleans)
    if unread is not None:
        raise InvalidArgument(
            "not_a_number",
            f"{table.cell(unread, column)} is not a number as this column writes them. "
            "Correct it, or leave the cell empty.",
        )
    if finite and (row := first(~values.is_finite())) is not None:
        raise InvalidArgument(
            "not_finite",
            f"{table.cell(row, column)} is not a finite number. "
            "Correct it, or leave the cell empty.",
        )
    if required and (row := first(values.is_null())) is not None:
        raise InvalidArgument(
            "blank_value", f"{table.where(row, column)} is empty. Give every row a number."
        )
    return values


def try_numbers(
    table: Table, column: str, *, booleans: bool = False
) -> tuple[pl.Series, int | None]:
    """The numbers, and the first row that holds something else."""
    raw = table.raw(column)
    if raw.dtype.is_float() or raw.dtype.is_integer() or raw.dtype == pl.Boolean:
        return as_float64(raw), None
    mark = table.options.decimal
    if mark not in (None, ".", ","):
        raise InvalidArgument("invalid_option", "`decimal` is a point or a comma.")
    if raw.dtype == pl.String and not (mark == "," and table.delimiter):
        values = raw.cast(pl.Float64, strict=False)
        if values.null_count() > raw.null_count():
            raw = raw.set(raw.is_in(["", " ", "NA"]).fill_null(False), None)
        if values.null_count() == raw.null_count() and not _points_may_group(table, raw):
            return values, None
    if len(raw) <= _SAMPLE or raw.dtype != pl.String or raw.head(_SAMPLE).n_unique() > _SAMPLE / 10:
        return _as_displayed(table, present_texts(table, column), column, booleans)
    # A column of classes has few values, and each is read once.
    is_first = raw.is_first_distinct()
    cells = present_texts(table.only(column).filter(is_first), column)
    values, unread = _as_displayed(table, cells, column, booleans, is_first.arg_true())
    return raw.replace_strict(raw.filter(is_first), values), unread


def _as_displayed(
    table: Table, cells: pl.Series, column: str, booleans: bool, rows: pl.Series | None = None
) -> tuple[pl.Series, int | None]:
    """As `try_numbers`, for any way of writing them. `rows` are the cells', if not all."""
    mark = table.options.decimal
    if booleans:
        cells = cells.str.to_lowercase().replace(_BOOLEANS)
        for letters in _LETTERS:
            if cells.is_in(list(letters)).all():
                cells = cells.replace(letters)
    readings = {it: _read(cells, it) for it in ([mark] if mark else [".", ","])}
    if mark == "," and not table.delimiter:
        # A sheet's or JSON's own numbers always come with a point, whatever its texts have.
        readings[","] = cells.cast(pl.Float64, strict=False).fill_null(readings[","])
    elif not mark and not _points_may_group(table, cells) and not cells.str.contains(",").any():
        del readings[","]
    best, unread, disputed = settled(cells, list(readings.values()))
    if disputed is not None:
        row = disputed if rows is None else rows[disputed]
        raise InvalidArgument(
            "ambiguous_number",
            f"{table.cell(row, column)} is {readings['.'][disputed]:g} if the decimal mark "
            f"is a point, and {readings[','][disputed]:g} if it is a comma. Give `decimal`.",
        )
    return best, unread if rows is None or unread is None else rows[unread]


def _points_may_group(table: Table, cells: pl.Series) -> bool:
    """Whether 1.234 may mean 1234: the file shows signs of a locale with a decimal comma."""
    if not table.delimiter or table.options.decimal:
        return False
    for sample in (cells.head(1000), cells):
        grouped = sample.str.contains(_THOUSANDS_OR_DECIMALS)
        if (sample.str.contains(".", literal=True) & ~grouped).any():
            return False
    if not grouped.any():
        return False
    commas = (it.str.contains(r"^\s*-?[\d.]+,\d+\s*$").any() for it in table.cells.head(1000))
    return table.delimiter == ";" or any(commas)


def _read(cells: pl.Series, mark: str) -> pl.Series:
    """Numbers as a spreadsheet displays them, with this decimal mark. Null where none fits."""
    group = "[, '\u2019]" if mark == "." else "[. '\u2019]"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    shape = rf"(?i)^[-+]?(?:{whole}(?:[{mark}]\d*)?(?:e[-+]?\d+)?|nan|inf|infinity)$"
    if cells.str.contains(r"[^0-9.,eE+\-]").any():
        cells = (
            cells.str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # 10² is not 102
            .str.normalize("NFKC")
            .str.replace_all("\u2212", "-")
            .str.replace(r"^\((.*)\)$", "-$1")
            .str.replace(r"^(-?)\p{Sc} ?(.)", "$1$2")
            .str.replace(r"(\d) ?\p{Sc}$", "$1")
            .str.replace(r" ?%$", "e-2")  # Shifting the exponent is exact; dividing is not.
        )
    plain = cells.str.replace_all(group, "").str.replace(mark, ".", literal=True)
    misshapen = ~cells.str.contains(shape).fill_null(True)
    return plain.cast(pl.Float64, strict=False).set(misshapen, None)
