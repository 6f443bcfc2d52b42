"""Instants as whole microseconds since 1970, which is how the kernels see them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

DAY = 86_400_000_000
NEVER = 2**62
"""Later than any instant, and still safe to subtract from."""

INSTANT = pl.Datetime("us", "UTC")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def instant(microseconds: int | np.int64) -> datetime:
    return _EPOCH + timedelta(microseconds=int(microseconds))


def as_micros(instants: pl.Series) -> Ints:
    """A null becomes NEVER."""
    return instants.to_physical().fill_null(NEVER).to_numpy()


def as_instants(name: str, microseconds: Ints) -> pl.Series:
    """NEVER becomes a null."""
    column = pl.col(name)
    frame = pl.DataFrame({name: microseconds})
    return frame.select(pl.when(column != NEVER).then(column).cast(INSTANT)).to_series()


def written(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
