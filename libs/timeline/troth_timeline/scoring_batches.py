"""Scoring batches: the events that a scoring worker is given for one cutoff."""

from datetime import datetime

import numpy as np
import polars as pl

from troth_timeline.histories import Histories, runs_ending_at
from troth_timeline.instants import micros
from troth_timeline.opaque_ids import opaque_ids


def make_batch(
    events: pl.DataFrame, cutoff: datetime, secret: bytes, scope: str, first: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A scoring batch (the events up to `cutoff`, under opaque ids) and its id map.

    Each `scope` has ids of its own. The id map has `entity` and its real `key`, in key order.
    For a partition, `first` is how many entities come before its own.
    """
    histories = Histories.of(events, "time")
    ids = opaque_ids(len(histories.keys), secret, scope, first).alias("entity")
    shuffled = ids.arg_sort().cast(pl.Int64).to_numpy()
    ends = histories.latest(shuffled, micros(cutoff)) + 1
    counts = np.maximum(0, ends - histories.offsets[shuffled])
    table = events.drop("entity")[runs_ending_at(ends, counts)]
    begun = histories.time[histories.offsets[:-1]] <= micros(cutoff)
    return (
        table.insert_column(0, ids.gather(np.repeat(shuffled, counts))),
        pl.DataFrame({"entity": ids, "key": histories.keys}).filter(begun),
    )
