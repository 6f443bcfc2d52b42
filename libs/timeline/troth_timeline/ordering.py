"""The canonical order of events. It is `events.sort(events.columns)`, several times as fast."""

from itertools import count

import numpy as np
import polars as pl

from troth_tables.ordering import sort_rows
from troth_timeline.instants import Ints, Mask, as_micros

_ROW_BITS = 32


def sort_events(events: pl.DataFrame) -> pl.DataFrame:
    if events.is_empty():
        return events
    firsts, codes = coded(events["entity"])
    return in_order(events["entity"].filter(firsts), codes, events.drop("entity"))


def coded(cells: pl.Series) -> tuple[Mask, Ints]:
    """Marks the first row that has each value, and gives each row its value's place among those.

    Cells are told apart by two 64-bit hashes, which spares a random read of the text for each row.
    """
    from pyarrow.compute import dictionary_encode

    for seed in count(0, 2):
        codes = dictionary_encode(cells.hash(seed).to_numpy()).indices.to_numpy()
        highest, firsts = np.maximum.accumulate(codes), np.ones(len(codes), np.bool_)
        np.not_equal(highest[1:], highest[:-1], out=firsts[1:])
        check, places = cells.hash(seed + 1).to_numpy(), codes.astype(np.int64)
        if np.array_equal(check[firsts].take(places), check):
            break
    return firsts, places


def in_order(keys: pl.Series, codes: Ints, events: pl.DataFrame) -> pl.DataFrame:
    """Row i of `events` belongs to `keys[codes[i]]`. A key may be listed more than once.

    Every column takes part, so the order of arrival leaves no trace, not even in a float sum.
    """
    listed = sort_rows(keys.alias("entity").to_frame().with_row_index("place"), ["entity"])
    is_new = listed["entity"].ne_missing(listed["entity"].shift())
    rank_of = np.empty(len(keys), np.int64)
    rank_of[listed["place"].to_numpy()] = np.cumsum(is_new.to_numpy()) - 1
    times = as_micros(events["time"])
    by_time = None if events["time"].is_sorted() else np.argsort(times)
    # A rank and a place in one integer, since a plain sort of integers is vectorised.
    packed = rank_of.take(codes if by_time is None else codes.take(by_time))
    packed <<= _ROW_BITS
    packed |= np.arange(len(packed))
    packed.sort()
    ranks, places = packed >> _ROW_BITS, packed & (2**_ROW_BITS - 1)
    order = places if by_time is None else by_time.take(places)

    times, rest = times.take(order), events.drop("time")
    same = (ranks[1:] == ranks[:-1]) & (times[1:] == times[:-1])
    if rest.width and same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        ties = rest[order[tied]].with_columns(rank=ranks[tied], time=times[tied], row=order[tied])
        order[tied] = ties.sort("rank", "time", *rest.columns)["row"].to_numpy()
    ranked = listed["entity"].filter(is_new)
    first = [ranked.gather(ranks), pl.Series("time", times).cast(events["time"].dtype)]
    return pl.DataFrame([*first, *(rest[order] if rest.width else ())])
