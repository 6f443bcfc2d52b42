"""The canonical order of rows: text by code point, which is also the order of its UTF-8 bytes."""

from collections.abc import Sequence

import polars as pl

_WORTH_A_PREFIX = 5000


def sort_rows(frame: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """`by` begins with a text column that has no nulls."""
    if frame.height < _WORTH_A_PREFIX:
        return frame.sort(by)
    # Comparing eight bytes as an integer settles most pairs, five times as fast as comparing text.
    least, greatest = (str(it).encode() for it in (frame[by[0]].min(), frame[by[0]].max()))
    shared = next((at for at, byte in enumerate(least) if byte != greatest[at]), len(least))
    eight = (pl.col(by[0]).cast(pl.Binary).bin.slice(shared, 8) + pl.lit(bytes(8))).bin.head(8)
    ordered = frame.sort(eight.bin.reinterpret(dtype=pl.UInt64, endianness="big"), *by)
    # A sorted text column still points all over its old buffer. A copy is read in sequence.
    return ordered.with_columns(pl.col(by[0]) + "")
