"""Binds event files into one canonical table: `entity`, `time`, and perhaps `type` and `value`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from operator import call
from typing import Any

import numpy as np
import polars as pl

from troth_contracts.event_data import EventColumns, ObservationColumns
from troth_contracts.labels import Label
from troth_stats.threads import parallel_map, thread_count
from troth_tables.bind.datasets import outcomes
from troth_tables.bind.numbers import numbers
from troth_tables.bind.stored_keys import comparable, respelt
from troth_tables.bind.texts import keys, texts
from troth_tables.bind.times import times
from troth_tables.read.table import Table
from troth_timeline.instants import Ints
from troth_timeline.ordering import coded, in_order
from troth_timeline.partitions import Map, Partition, cut_at, first_keys


@dataclass(frozen=True)
class Source:
    """A canonical event table, its censor clock, and by label id what was observed."""

    events: Sequence[Partition]
    censor_clock: datetime
    observations: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def observed_in_each(self, each: Map) -> list[dict[str, pl.DataFrame]]:
        """Each partition's observations, with their keys spelt as the events spell them."""
        if not self.observations:
            return [{} for _ in self.events]
        keys = pl.concat(rows["entity"] for rows in self.observations.values()).unique()
        firsts = first_keys(self.events, each)
        stored = pl.concat(each(partial(_spellings, keys), self.events))
        cut = {
            label_id: cut_at(
                rows.with_columns(respelt(rows["entity"], stored)).sort("entity"), firsts
            )
            for label_id, rows in self.observations.items()
        }
        return [dict(zip(cut, parts, strict=True)) for parts in zip(*cut.values(), strict=True)]


def _spellings(keys: pl.Series, partition: Partition) -> pl.Series:
    own = partition.load(["entity"])["entity"].unique()
    return own.filter(comparable(own).is_in(keys.implode()))


def bind_events(tables: Iterable[Table], columns: EventColumns) -> pl.DataFrame:
    """One sorted table. Equal rows are kept, as two equal purchases are two events."""
    listed, codes, frames = pl.Series(dtype=pl.String), [], []
    for table in tables:
        steps: list[Callable[[], Any]] = [
            partial(_each_once, keys, table, columns.entity),
            partial(_rest, table, columns),
        ]
        (entities, places), rest = parallel_map(call, steps, thread_count())
        codes.append(places + len(listed))
        listed.append(entities)
        frames.append(rest)
    return in_order(listed, np.concatenate(codes), pl.concat(frames))


def _rest(table: Table, columns: EventColumns) -> pl.DataFrame:
    bound = {"time": times(table, columns.time)}
    if columns.type:
        types, places = _each_once(texts, table, columns.type)
        bound["type"] = types.gather(places)
    if columns.value:
        bound["value"] = numbers(table, columns.value)
    return pl.DataFrame(bound)


def _each_once(
    read: Callable[[Table, str], pl.Series], table: Table, column: str
) -> tuple[pl.Series, Ints]:
    """Reads only the first row that has each value. Also gives each row's place among those."""
    cells = table.raw(column)
    plain = cells.dtype == pl.String or cells.dtype.is_integer()
    firsts, places = coded(cells if plain else read(table, column))
    return read(table.filter(pl.Series(firsts)), column), places


def bind_observations(table: Table, columns: ObservationColumns, label: Label) -> pl.DataFrame:
    bound = {
        "entity": keys(table, columns.entity),
        "time": times(table, columns.time),
        "value": outcomes(table, columns.value, label),
    }
    return pl.DataFrame(bound).sort(*bound)
