"""The canonical order of rows: text by code point, which is also the order of its UTF-8 bytes."""

from collections.abc import Sequence

import polars as pl

_WORTH_A_PREFIX = 5000


def sort_rows(frame: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`by` begins with a column that has no nulls."""
    if frame.height < _WORTH_A_PREFIX:
        return frame.sort(by)
    return in_order(frame, row_order(frame[list(by)]), by[0])


def in_order(frame: pl.DataFrame, order: pl.Series, leading: str) -> pl.DataFrame:
    """The rows as `row_order` placed them, where `leading` was its first column."""
    ordered = frame.rechunk()[order]
    if ordered[leading].dtype != pl.String:
        return ordered
    # A sorted text column still points all over its old buffer. A copy is read in sequence.
    return ordered.with_columns(pl.col(leading) + "")


def row_order(keys: pl.DataFrame) -> pl.Series:
    """The positions that sort the rows, by each column in turn. The first has no nulls.

    Comparing eight bytes as an integer settles most pairs, many times as fast as comparing text.
    """
    import numpy as np  # The gate imports this module, and runs without NumPy.

    leading = keys.to_series()
    if keys.height < _WORTH_A_PREFIX or leading.dtype not in (pl.String, pl.UInt64):
        return keys.select(pl.arg_sort_by(keys.columns)).to_series()
    prefixes = _prefixes(leading) if leading.dtype == pl.String else leading
    order = np.argsort(prefixes.to_numpy()).astype(np.uint32)
    ordered = prefixes.to_numpy()[order]
    repeats = ordered[1:] == ordered[:-1]
    if len(unsettled := np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))):
        rows = pl.Series(np.sort(order[unsettled]))
        among = keys.rechunk()[rows].select(pl.arg_sort_by(prefixes.gather(rows), *keys.columns))
        order[unsettled] = rows.gather(among.to_series()).to_numpy()
    return pl.Series(order)


def _prefixes(text: pl.Series) -> pl.Series:
    """The first eight bytes that are not the same in every text."""
    least, greatest = (str(it).encode() for it in (text.min(), text.max()))
    shared = next((at for at, byte in enumerate(least) if byte != greatest[at]), len(least))
    eight = (pl.first().cast(pl.Binary).bin.slice(shared, 8) + pl.lit(bytes(8))).bin.head(8)
    return (
        text.to_frame().select(eight.bin.reinterpret(dtype=pl.UInt64, endianness="big")).to_series()
    )
