"""Sums of values as they were written, so that 0.8 - 0.7 is 0.1 and not a little more."""

from fractions import Fraction

import polars as pl


def total(values: pl.Series) -> Fraction:
    """Each finite value counts as its shortest decimal. There is one integer sum an exponent."""
    if (values == values.floor()).all() and values.abs().lt(2**53).all():
        return Fraction(int(values.cast(pl.Int128).sum()))
    parts = pl.col("text").str.split_exact("e", 1).struct.rename_fields(["digits", "exponent"])
    digits = pl.col("digits")
    decimals = digits.str.len_bytes() - digits.str.find(".", literal=True) - 1
    sums = (
        pl.LazyFrame({"text": values})
        .cast(pl.String)
        .select(parts.struct.unnest())
        .select(
            digits.str.replace(".", "", literal=True).cast(pl.Int64).cast(pl.Int128),
            pl.col("exponent").cast(pl.Int32).fill_null(0) - decimals.fill_null(0).cast(pl.Int32),
        )
        .group_by("exponent")
        .sum()
        .collect()
    )
    return sum((whole * Fraction(10) ** exponent for exponent, whole in sums.rows()), Fraction())


def mean_difference(left: pl.Series, right: pl.Series) -> Fraction:
    changed = left != right
    return (total(left.filter(changed)) - total(right.filter(changed))) / len(left)
