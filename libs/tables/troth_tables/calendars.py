"""Calendar arithmetic on columns of instants. `Calendar` does the same for one instant."""

from datetime import timedelta

import polars as pl

from troth_contracts.calendars import ORIGIN, Calendar

_DAY = timedelta(days=1)


def local_times(instants: pl.Series, calendar: Calendar) -> pl.Series:
    """What the zone's clocks read at each instant."""
    return instants.dt.convert_time_zone(calendar.zone or "UTC").dt.replace_time_zone(None)


def add_days(instants: pl.Series, days: float, calendar: Calendar) -> pl.Series:
    """Each instant's time of day, `days` calendar days later."""
    zone = calendar.zone
    if zone is None or not days:
        return instants + days * _DAY

    def in_utc(local: pl.Series) -> pl.Series:
        zoned = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")

    local = local_times(instants, calendar) + days * _DAY
    found = in_utc(local)
    if found.null_count() == local.null_count():
        return found
    # A skipped time is read at the offset of the day before.
    return found.fill_null(in_utc(local.set(found.is_not_null(), None) - _DAY) + _DAY)


def with_counted_times(frame: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Under a time unit, turns every column of instants back into cycles or steps."""
    if calendar.time_unit is None:
        return frame
    counts = (pl.selectors.datetime() - ORIGIN).dt.total_microseconds()
    return frame.with_columns(counts / (_DAY // timedelta(microseconds=1)))
