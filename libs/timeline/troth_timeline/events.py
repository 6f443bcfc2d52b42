"""Event files in, one canonical table out: `entity`, `time`, and perhaps `type` and `value`."""

from collections.abc import Iterable

import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.event_data import EventColumns
from troth_tables.numbers import numbers
from troth_tables.table import Table
from troth_tables.texts import keys, texts
from troth_tables.times import times


def bind_events(tables: Iterable[Table], columns: EventColumns) -> pl.DataFrame:
    """Equal rows are kept: two purchases of one price on one day are two events."""
    frames = [_bound(table, columns) for table in tables if table.height]
    if not frames:
        raise InvalidArgument("snapshot_empty", "The files hold no events. Check the export.")
    return sort_events(pl.concat(frames))


def _bound(table: Table, columns: EventColumns) -> pl.DataFrame:
    bound = {"entity": keys(table, columns.entity), "time": times(table, columns.time)}
    if columns.type:
        bound["type"] = texts(table, columns.type)
    if columns.value:
        bound["value"] = numbers(table, columns.value)
    return pl.DataFrame(bound)


def sort_events(events: pl.DataFrame) -> pl.DataFrame:
    """Every column takes part, so the order of arrival leaves no trace, not even in a float sum."""
    return events.sort(events.columns)
