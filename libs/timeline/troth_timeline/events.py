"""Event files in, one canonical table out: `entity`, `time`, and perhaps `type` and `value`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from troth_contracts.event_data import EventColumns, ObservationColumns
from troth_contracts.labels import Label
from troth_tables.datasets import outcomes
from troth_tables.numbers import numbers
from troth_tables.table import Table
from troth_tables.texts import keys, texts
from troth_tables.times import times
from troth_timeline.ordering import sort_events


@dataclass(frozen=True)
class Source:
    """A canonical event table, its censor clock, and by label id what was observed."""

    events: pl.DataFrame
    censor_clock: datetime
    observations: Mapping[str, pl.DataFrame] = field(default_factory=dict)


def bind_events(tables: Iterable[Table], columns: EventColumns) -> pl.DataFrame:
    """Equal rows are kept: two purchases of one price on one day are two events."""
    return sort_events(pl.concat([_bound(table, columns) for table in tables]))


def _bound(table: Table, columns: EventColumns) -> pl.DataFrame:
    bound = {"entity": keys(table, columns.entity), "time": times(table, columns.time)}
    if columns.type:
        bound["type"] = texts(table, columns.type)
    if columns.value:
        bound["value"] = numbers(table, columns.value)
    return pl.DataFrame(bound)


def bind_observations(table: Table, columns: ObservationColumns, label: Label) -> pl.DataFrame:
    bound = {
        "entity": keys(table, columns.entity),
        "time": times(table, columns.time),
        "value": outcomes(table, columns.value, label),
    }
    return pl.DataFrame(bound).sort(*bound)
