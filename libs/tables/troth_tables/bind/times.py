"""A column as instants in UTC. Neither a zone nor the order of day and month is ever guessed.

ISO 8601, `31.01.2026 14:05`, `1/31/2026 2:05 PM`, `31 Jan 2026`, `20260131` and the like are
read, to the microsecond. One clear date settles day and month for its column. A local time that a
clock change skips or repeats is `ambiguous_time`.
"""

from dataclasses import replace

import polars as pl

from troth_contracts.calendars import HIGHEST_COUNT, LOWEST_COUNT, Calendar
from troth_contracts.errors import InvalidArgument
from troth_tables.bind.numbers import numbers
from troth_tables.bind.texts import present_texts
from troth_tables.names import quoted
from troth_tables.read.options import Reading
from troth_tables.read.table import Table, first, settled

INSTANT = pl.Datetime("us", "UTC")
_YEARS_1000_TO_9999 = (-30_610_224_000_000_000, 253_402_300_799_999_999)
_1990_TO_2100 = (631_152_000_000_000, 4_102_444_800_000_000)
_EPOCHS = {"epoch_s": 1, "epoch_ms": 10**3, "epoch_us": 10**6, "epoch_ns": 10**9}
"""The values of `date_format` that count from 1970, and how many of each unit a second has."""
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:T|,? +)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r"\s*(?<half>[ap]m)?\s*(?<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?[0-5]\d)?)?)?$"
)
# Each shape of date, with its separators made alike, and every order that it may be in.
_DATE_ORDERS = {
    r"^\d{4}-\d\d?-\d\d?$": ["%Y-%m-%d"],
    r"^(?:19|20)\d{6}$": ["%Y%m%d"],
    r"^\d\d?-\d\d?-\d{4}$": ["%d-%m-%Y", "%m-%d-%Y"],
    r"^\d\d?-\d\d?-\d\d$": ["%d-%m-%y", "%m-%d-%y", "%y-%m-%d"],
    r"^\d\d?-[A-Za-z]+-\d{4}$": ["%d-%B-%Y"],
    r"^\d\d?-[A-Za-z]+-\d\d$": ["%d-%B-%y"],
    r"^[A-Za-z]+-\d\d?-\d{4}$": ["%B-%d-%Y"],
}


def times(table: Table, column: str, *, required: bool = True) -> pl.Series:
    """Datetime(us, UTC). Unless `required`, an empty cell is null."""
    raw = table.raw(column)
    if table.options.time_unit:
        values = _from_counts(table, column)
    elif isinstance(raw.dtype, pl.Datetime) and raw.dtype.time_zone:
        values = raw.dt.convert_time_zone("UTC").cast(INSTANT)
    elif raw.dtype in (pl.Datetime, pl.Date):
        values = _localise(table, column, raw.cast(pl.Datetime("us")))
    else:
        values = _from_text(table, column)
    if (row := first(~values.to_physical().is_between(*_YEARS_1000_TO_9999))) is not None:
        raise _not_a_time(table, row, column)
    if required and (row := first(values.is_null())) is not None:
        raise InvalidArgument(
            "blank_value", f"{table.where(row, column)} is empty. Give every row a time."
        )
    return values.alias(raw.name)


def calendar_of(table: Table, column: str) -> Calendar:
    """How a time column counts days: as the options say, or else in the column's own zone."""
    if table.options.time_unit:
        return Calendar(time_unit=table.options.time_unit)
    # Parquet writers mark any instant as UTC, so that says nothing of the data's zone.
    own = getattr(table.raw(column).dtype, "time_zone", None)
    return Calendar(table.options.timezone or (None if own == "UTC" else own))


def _from_counts(table: Table, column: str) -> pl.Series:
    counts = numbers(table, column)
    if (row := first(~counts.is_between(LOWEST_COUNT, HIGHEST_COUNT))) is not None:
        raise InvalidArgument(
            "not_a_time",
            f"{table.cell(row, column)} is not between {LOWEST_COUNT:,} and {HIGHEST_COUNT:,} "
            f"{table.options.time_unit}. Count in larger units, or leave out `time_unit`.",
        )
    return (counts * 86_400_000_000).round().cast(pl.Int64).cast(INSTANT)


def _from_text(table: Table, column: str) -> pl.Series:
    raw, pattern = table.raw(column), table.options.date_format
    if raw.dtype == pl.String and not pattern and (values := _uniform_iso(raw)) is not None:
        return values if values.dtype == INSTANT else _localise(table, column, values)
    cells = present_texts(table, column)
    if pattern in _EPOCHS:
        counted = _since_1970(table, column, cells, pattern)
        if counted.count():
            if (row := first(counted.is_null() & cells.is_not_null())) is not None:
                raise _not_a_time(table, row, column)
            return counted
        # Another column of the file needed the option, and this one is written out.
        return _from_text(replace(table, options=Reading(timezone=table.options.timezone)), column)
    if pattern:
        values = _by_pattern(cells, pattern)
        if values.null_count() == cells.null_count():
            return values if values.dtype == INSTANT else _localise(table, column, values)
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    local = _dates(table, column, parts["date"]) + parts.select(_clock()).to_series()
    if (row := first(local.is_null() & cells.is_not_null())) is not None:
        raise _not_a_time(table, row, column)
    offsets = parts.select(_offset()).to_series()
    instants = (local - offsets).dt.replace_time_zone("UTC")
    return instants.fill_null(_localise(table, column, local.set(offsets.is_not_null(), None)))


def _since_1970(table: Table, column: str, cells: pl.Series, unit: str) -> pl.Series:
    """Null where a cell is no number. A float could not hold every microsecond, so none is used."""
    billionths = cells.cast(pl.Decimal(38, 9), strict=False).to_physical()

    def micros(unit: str) -> pl.Series:
        divisor = pl.Series([10**3 * _EPOCHS[unit]], dtype=pl.Int128)
        return (billionths // divisor).cast(pl.Int64, strict=False)

    def is_likely(unit: str) -> bool:
        return micros(unit).is_between(*_1990_TO_2100).sum() == billionths.count()

    for likelier in () if is_likely(unit) else _EPOCHS:
        if is_likely(likelier):
            raise InvalidArgument(
                "not_a_time",
                f"{table.cell(first(cells.is_not_null()) or 0, column)} is no likely time in "
                f"{unit}. Give the `date_format` {likelier}.",
            )
    return micros(unit).cast(INSTANT)


def _uniform_iso(cells: pl.Series) -> pl.Series | None:
    """The usual case, at a tenth of the cost: every cell in the same ISO 8601 form."""
    head = cells.drop_nulls().head(1)
    for shape, pattern in (
        (r"T[\d:.]{8,}Z", "%Y-%m-%dT%H:%M:%S%.fZ"),
        (r"T[\d:.]{8,}[-+]\d\d:?\d\d", "%Y-%m-%dT%H:%M:%S%.f%#z"),
        (r" [\d:.]{8,}[-+][\d:]+", "%Y-%m-%d %H:%M:%S%.f%#z"),
        (r"T[\d:.]{8,}", "%Y-%m-%dT%H:%M:%S%.f"),
        (r" [\d:.]{8,}", "%Y-%m-%d %H:%M:%S%.f"),
        ("", "%Y-%m-%d"),
    ):
        whole = rf"^\d{{4}}-\d\d-\d\d{shape}$"
        if head.str.contains(whole).any() and cells.str.contains(whole).all():
            values = cells.str.to_datetime(pattern, time_unit="us", strict=False)
            if values.null_count() == cells.null_count():
                return values.dt.replace_time_zone("UTC") if shape.endswith("Z") else values
    return None


def _by_pattern(cells: pl.Series, pattern: str) -> pl.Series:
    if "%Z" in pattern:
        raise InvalidArgument(
            "invalid_option",
            "`date_format` has %Z, but a name such as CST stands for several zones. "
            "Write offsets (%z), or put the name itself in the pattern and give `timezone`.",
        )
    try:
        values = cells.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InvalidArgument(
            "invalid_option",
            f"`date_format` {quoted(pattern)} is not a whole strftime pattern, such as %d/%m/%Y.",
        ) from error
    # %Y also takes 26, as the year 26, and %s takes milliseconds, as a year past 50,000.
    values = values.set(~values.dt.year().is_between(1000, 9999).fill_null(True), None)
    return values.dt.replace_time_zone("UTC") if "%s" in pattern or pattern[-1] == "Z" else values


def _dates(table: Table, column: str, written: pl.Series) -> pl.Series:
    """Midnight of each date, or null."""
    dates = written.str.replace_all(r"[-/.,\s]+", "-")
    result = pl.repeat(None, len(dates), dtype=pl.Datetime("us"), eager=True)
    if pattern := table.options.date_format:
        # The pattern settles the order of day and month, whatever time of day follows.
        day_pattern = pattern.partition("%H")[0].partition("%I")[0].rstrip(" T,")
        if day_pattern and "%s" not in pattern:
            result = _by_pattern(written, day_pattern).dt.replace_time_zone(None)
    for shape, orders in _DATE_ORDERS.items():
        fitting = dates.set(
            ~dates.str.contains(shape).fill_null(False) | result.is_not_null(), None
        )
        if fitting.null_count() == len(fitting) or (pattern and len(orders) > 1):
            continue
        readings = [fitting.str.to_datetime(it, time_unit="us", strict=False) for it in orders]
        best, _, disputed = settled(fitting, readings)
        if disputed is not None:
            raise InvalidArgument(
                "ambiguous_date",
                f"{table.cell(disputed, column)} could have its day and month either way round. "
                "Give `date_format`, such as %d/%m/%Y or %m/%d/%Y.",
            )
        result = result.fill_null(best)
    return result


def _clock() -> pl.Expr:
    """Time since midnight, or null if no clock shows it."""
    hour, minute, second = (
        pl.col(part).cast(pl.Int64, strict=False).fill_null(0)
        for part in ("hour", "minute", "second")
    )
    half = pl.col("half").str.to_lowercase()
    valid = pl.when(half.is_null()).then(hour < 24).otherwise(hour.is_between(1, 12))
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    since = ((hour * 60 + minute) * 60 + second) * 1_000_000 + micros.fill_null(0)
    return pl.when(valid & (minute < 60) & (second <= 60)).then(since).cast(pl.Duration("us"))


def _offset() -> pl.Expr:
    zone = pl.col("zone")
    digits = zone.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64, strict=False)
    minutes = (digits // 100 * 60 + digits % 100) * (1 - 2 * zone.str.contains("-").cast(pl.Int64))
    return (minutes * 60_000_000).cast(pl.Duration("us"))


def _localise(table: Table, column: str, local: pl.Series) -> pl.Series:
    row = first(local.is_not_null())
    if row is None:
        return local.dt.replace_time_zone("UTC")
    if not (zone := table.options.timezone):
        raise InvalidArgument(
            "timezone_required",
            f"{table.cell(row, column)} has no offset, so it names no one instant. "
            "Give `timezone`, such as UTC or Europe/Berlin.",
        )
    try:
        zoned = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    except pl.exceptions.PolarsError as error:
        raise InvalidArgument(
            "invalid_option", f"`timezone` {quoted(zone)} is not a zone such as Europe/Berlin."
        ) from error
    if zoned.null_count() > local.null_count():
        zoned = zoned.fill_null(_start_of_day(local, zone))
    if (row := first(zoned.is_null() & local.is_not_null())) is not None:
        raise InvalidArgument(
            "ambiguous_time",
            f"{table.cell(row, column)} happened twice or never in {zone}, as the clocks changed. "
            "Write it with its offset, or in UTC.",
        )
    return zoned.dt.convert_time_zone("UTC")


def _start_of_day(local: pl.Series, zone: str) -> pl.Series:
    """Where clocks change at midnight, a date still begins: just after the day before ends."""
    tick = pl.Series([1]).cast(pl.Duration("us"))
    midnights = local.set((local != local.dt.truncate("1d")).fill_null(False), None)
    ends = (midnights - tick).dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
    return ends + tick


def _not_a_time(table: Table, row: int, column: str) -> InvalidArgument:
    return InvalidArgument(
        "not_a_time",
        f"{table.cell(row, column)} is not a time as this column writes them. Write it like "
        "2026-03-01T09:30:00Z, or give `date_format`: a pattern, or epoch_s, epoch_ms, epoch_us "
        "or epoch_ns for a count since 1970. For cycles or steps, give `time_unit`. "
        "In a spreadsheet, format serial numbers as dates.",
    )
