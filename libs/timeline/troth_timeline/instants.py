"""Instants as whole microseconds since 1970, which is how the kernels see them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from troth_contracts.calendars import Calendar
from troth_tables.calendars import add_days, local_times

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


def local_micros(moments: Ints, calendar: Calendar) -> Ints:
    """What the calendar's clocks read at each instant. NEVER stays as it is."""
    if calendar.zone is None:
        return moments
    return as_micros(local_times(as_instants("time", moments), calendar))


def days_later(moments: Ints, days: float, calendar: Calendar) -> Ints:
    if calendar.zone is None:
        return moments + round(days * DAY)
    return as_micros(add_days(as_instants("time", moments), days, calendar))


def days_between(earlier: Ints, later: Ints | int, calendar: Calendar) -> Floats:
    """Calendar days, with a fraction for the time of day."""
    spans = local_micros(np.atleast_1d(later), calendar) - local_micros(earlier, calendar)
    days: Floats = np.maximum(spans, 0) / DAY
    return days
