"""The canonical order of events. It is `events.sort(events.columns)`, several times as fast."""

from itertools import count

import numpy as np
import polars as pl

from troth_timeline.instants import Ints, as_micros

_ROW_BITS = 32


def sort_events(events: pl.DataFrame) -> pl.DataFrame:
    """Every column takes part, so the order of arrival leaves no trace, not even in a float sum."""
    keys, ranks = _ranked(events["entity"])
    times = as_micros(events["time"])
    by_time = None if events["time"].is_sorted() else np.argsort(times)
    # A rank and a place in one integer, since a plain sort of integers is vectorised.
    packed = (ranks if by_time is None else ranks[by_time]) << _ROW_BITS
    packed |= np.arange(len(packed))
    packed.sort()
    ranks, places = packed >> _ROW_BITS, packed & (2**_ROW_BITS - 1)
    order = places if by_time is None else by_time[places]

    times, rest = times[order], events.drop("entity", "time")
    same = (ranks[1:] == ranks[:-1]) & (times[1:] == times[:-1])
    if rest.width and same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        ties = rest[order[tied]].with_columns(rank=ranks[tied], time=times[tied], row=order[tied])
        order[tied] = ties.sort("rank", "time", *rest.columns)["row"].to_numpy()
    first = [keys.gather(ranks), pl.Series("time", times).cast(events["time"].dtype)]
    return pl.DataFrame([*first, *(column.gather(order) for column in rest)])


def _ranked(entities: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct keys in order, and each row's place among them."""
    for seed in count():
        rows = entities.hash(seed).to_frame("hash").with_row_index()
        first = rows.select(pl.first("index").over("hash")).to_series()
        if entities.gather(first).equals(entities):  # No two keys have shared a hash.
            break
    distinct = (first == rows["index"]).arg_true()
    distinct = distinct.gather(entities.gather(distinct).arg_sort())
    rank_at = np.empty(len(entities), np.int64)
    rank_at[distinct.to_numpy()] = np.arange(len(distinct))
    return entities.gather(distinct), rank_at[first.to_numpy()]
