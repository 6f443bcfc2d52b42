"""A row that sums up other rows would count as one more case, so it is refused.

A name such as Total is not proof, since a company or a test may have it. Its numbers must fit too.

So a row is `totals_row` if it has a name such as Total, All or Average and numbers that fit, or
is a last row of sums, or stands at either end with a blank name and holds its columns' sums, means
or the like. A mean in the middle of a table is not recognised. Scores may have such a row if their
dataset has its key.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_tables.bind.numbers import try_numbers
from troth_tables.names import BLANKS, fold, quoted
from troth_tables.read.table import Table

_SUMS = (
    r"(?:sub|grand)?-?total[se]?|totaal|sum|summe|somme|suma|gesamt\w*|итого|всего|合計|合计|总计"
)
_MEANS = r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|media|среднее|平均"
_OTHERS = r"all|overall|summary|aggregate|count|median|std|min|max|(?:pass )?rate|accuracy"
_NAME = re.compile(
    rf"[\W_]*(?:(?:\S+ ){{0,3}}(?=total|sub-?total|average|avg|mean|sum|count))?"
    rf"(?:(?P<sum>{_SUMS})|(?P<mean>{_MEANS})|{_OTHERS})(?:[ :(].{{0,30}}|[\W_]*)"
)
_FIRST_ROWS, _LAST_ROWS, _MOST_INNER_ROWS, _SAMPLE = 1, 4, 20, 100
_STATISTICS: tuple[str, ...] = ("sum", "mean", "median", "std", "min", "max")
_FINE = 20


def refuse_totals(table: Table) -> None:
    if table.height < 3:
        return
    named = dict(_named_rows(table))
    others = pl.int_range(table.height, eager=True).is_in(list(named)).not_() if named else None
    for row, position in sorted(named.items(), reverse=True)[:_MOST_INNER_ROWS]:
        if others is not None and _sums_up(table, row, position, others):
            raise _refusal(table, row, f" ({quoted(table.cells[row, position])})")
    summaries = sorted({*named, *_unnamed_ends(table)})
    for row in summaries:
        if _is_at_an_end(table, row) and _is_one_statistic(table, row, summaries):
            raise _refusal(table, row, "")
    if _is_nameless_total(table):
        raise _refusal(table, table.height - 1, "")


def _refusal(table: Table, row: int, name: str) -> InvalidArgument:
    return InvalidArgument(
        "totals_row",
        f"{table.where(row)}{name} sums up other rows. Remove it and any like it. If it is a real "
        "row, move it among the others, or rename it.",
    )


def _named_rows(table: Table) -> Iterator[tuple[int, int]]:
    """The row and column of each name of a total: at either end, or anywhere if it is Total."""
    texts = [
        at for at, kind in enumerate(table.cells.dtypes) if kind in (pl.String, pl.Categorical)
    ]
    ends = {*range(_FIRST_ROWS), *range(max(0, table.height - _LAST_ROWS), table.height)}
    for row in ends:
        for position in texts[:3] + texts[3:] * (row == table.height - 1):
            cell = table.cells[row, position]
            if _is_name(cell):
                alike = (table.cells.to_series(position) == cell).arg_true()
                # A name that repeats is a category, unless it is each group's total.
                if len(alike) == 1 or ("total" in fold(cell) and 2 * len(alike) < table.height):
                    yield from ((at, position) for at in alike)
                    break
    if texts and (leading := table.cells.to_series(texts[0])).dtype == pl.String:
        is_total = leading.str.ends_with("otal") | (leading == "TOTAL")
        for row in is_total.arg_true().tail(_MOST_INNER_ROWS):
            if _is_name(leading[row]):
                yield row, texts[0]


def _is_name(cell: str | None) -> bool:
    return bool(cell and len(cell) < 80 and _NAME.fullmatch(fold(cell)))


def _sums_up(table: Table, row: int, position: int, others: pl.Series) -> bool:
    name = _NAME.fullmatch(fold(table.cells[row, position]))
    neighbours = table.cells.to_series(position).cast(pl.String).filter(others).head(_SAMPLE)
    stands_out = neighbours.str.contains(r"\d").all()  # a word among ids such as c1 and c2
    is_at_an_end = _is_at_an_end(table, row)
    beside = (at for at in range(len(table.headers)) if at != position)
    for column, values in _numeric_columns(table, beside):
        value, rest = values[row], values.filter(others).drop_nulls()
        written = str(table.raw(column)[row] or "").strip(BLANKS)
        if len(rest) < 2 or name is None:
            continue
        passes = rest.is_in([0.0, 1.0]).all()
        if is_at_an_end and passes and value not in (0, 1) and re.search(r"\d", written):
            return True  # 9, 0.75, 75% or 9/12 under passes and failures
        if value is None:
            continue
        total, slack = float(rest.sum()), _rounding(written, value)
        # A subtotal is the sum of some rows just above it.
        running = values.filter(others).head(int(others.head(row).sum())).cum_sum(reverse=True)
        is_subtotal = ((running.head(-1) - value).abs() <= 1e-9 * abs(value)).any()
        is_sum = abs(total - value) <= slack
        is_mean = is_at_an_end and abs(total / len(rest) - value) <= slack
        if (rest == value).any():  # an ordinary value, so it takes more to tell
            fits = (is_sum and not name["mean"]) or (is_mean and name["mean"])
            fits = fits and is_at_an_end and (stands_out or rest.n_unique() > 2)
        else:
            is_count = is_at_an_end and value == len(rest) and rest.n_unique() < len(rest)
            fits = is_sum or is_count or (is_subtotal if name["sum"] else is_mean)
        if fits:
            return True
    return False


def _is_at_an_end(table: Table, row: int) -> bool:
    return row < _FIRST_ROWS or row >= table.height - _LAST_ROWS


def _unnamed_ends(table: Table) -> Iterator[int]:
    """Rows at either end that leave a leading column blank, which the rows near them fill."""
    near = min(table.height, _SAMPLE)
    rows = sorted({*range(near), *range(table.height - near, table.height)})
    for position in range(min(3, table.cells.width)):
        cells = table.cells.to_series(position).gather(rows)
        are_blank = cells.fill_null("") == "" if cells.dtype == pl.String else cells.is_null()
        blank = [rows[at] for at in are_blank.arg_true()]
        if 2 * len(blank) < table.height and all(_is_at_an_end(table, row) for row in blank):
            yield from blank


def _is_one_statistic(table: Table, row: int, summaries: list[int]) -> bool:
    """Whether each number in the row is the same statistic of its column, beyond coincidence."""
    others = pl.int_range(table.height, eager=True).is_in(summaries).not_()
    fitting, evidence = _STATISTICS, 0
    for column, values in _numeric_columns(table, range(len(table.headers))):
        value, rest = values[row], values.filter(others).drop_nulls()
        if value is None or len(rest) < 5:
            continue
        slack = _rounding(str(table.raw(column)[row]).strip(BLANKS), value)
        fitting = tuple(it for it in fitting if abs(getattr(rest, it)() - value) <= slack)
        if not fitting:
            return False
        # Among few values, or at a coarse rounding, an ordinary row may well be the mean.
        is_fine = _FINE * slack < rest.to_frame().select(pl.all().std()).item()
        evidence += is_fine and (rest.n_unique() > _FINE or not (rest == value).any())
    return evidence >= 2


def _rounding(written: str, value: float) -> float:
    """Half of the last place shown. A small whole number is taken as exact."""
    decimals = re.search(r"[.,](\d+)\s*%?$", written)
    places = len(decimals[1]) if decimals else 0
    if decimals and value.is_integer() and int(decimals[1]):  # thousands, as in 1,204
        places = 0
    if written.endswith("%"):
        places += 2
    elif value.is_integer() and abs(value) < 10:
        return 1e-9
    return float(Decimal("0.5").scaleb(-places)) + 1e-6 * abs(value)


def _is_nameless_total(table: Table) -> bool:
    """SQL's ROLLUP and a spreadsheet's AutoSum add a last row with sums, and no name."""
    if table.height < 6:
        return False
    *above, last = table.cells.tail(6).rows()
    if not _may_be_sums(last, above):
        return False
    sums = 0
    # One column of numbers usually settles it, and text is slow to be ruled out.
    text_last = sorted(range(len(table.headers)), key=lambda position: _has_letters(last[position]))
    for _, values in _numeric_columns(table, text_last):
        value, rest = values[-1], values.head(-1)
        if value and (rest != 0).sum() >= 5:
            if abs(float(rest.sum()) - value) > 1e-6 * abs(value):
                return False
            sums += 1
    return sums > any(map(_has_letters, last))


def _has_letters(cell: Any) -> bool:
    return isinstance(cell, str) and re.search(r"[^\W\d_]", cell) is not None


def _may_be_sums(last: tuple[Any, ...], above: list[tuple[Any, ...]]) -> bool:
    """Rules out nearly every table from its last rows: a sum outweighs those just above it."""
    outweighs = []
    for position, cell in enumerate(last):
        with suppress(ValueError, TypeError):
            if value := abs(_roughly(cell)):
                others = [_roughly(row[position] or 0) for row in above]
                outweighs.append(value >= abs(sum(others)) * (1 - 1e-6) and value not in others)
    return bool(outweighs) and all(outweighs)


def _roughly(cell: Any) -> float:
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell)


def _numeric_columns(table: Table, positions: Iterable[int]) -> Iterator[tuple[str, pl.Series]]:
    for column in (table.headers[position] for position in positions):
        if column.strip(BLANKS):
            with suppress(InvalidArgument):
                values, _ = try_numbers(table, column, booleans=True)
                if 2 * values.count() > table.height:
                    yield column, values.fill_nan(None)
