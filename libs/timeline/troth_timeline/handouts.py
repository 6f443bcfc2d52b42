"""What a scoring worker is given, and how its answers find their way back to real keys."""

from collections.abc import Collection
from datetime import datetime

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_timeline.histories import Histories, runs_ending_at
from troth_timeline.instants import micros
from troth_timeline.opaque_ids import opaque_ids

EXAMPLES = 3


def hand_out(
    events: pl.DataFrame, cutoff: datetime, secret: bytes, scope: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events up to `cutoff` under opaque ids, in canonical order, and the roster of those ids.

    Each `scope` has ids of its own. The roster has `entity` and its real `key`, in key order.
    """
    histories = Histories.of(events, "time")
    ids = opaque_ids(len(histories.keys), secret, scope).alias("entity")
    shuffled = ids.arg_sort().cast(pl.Int64).to_numpy()
    ends = histories.latest(shuffled, micros(cutoff)) + 1
    counts = np.maximum(0, ends - histories.offsets[shuffled])
    table = events.drop("entity")[runs_ending_at(ends, counts)]
    begun = histories.time[histories.offsets[:-1]] <= micros(cutoff)
    return (
        table.insert_column(0, ids.gather(np.repeat(shuffled, counts))),
        pl.DataFrame({"entity": ids, "key": histories.keys}).filter(begun),
    )


def under_real_keys(
    roster: pl.DataFrame, scores: pl.DataFrame, labels: Collection[str]
) -> pl.DataFrame:
    """`scores` is canonical. Every entity that was handed out needs a score for every label."""
    columns = [f"score:{label_id}" for label_id in sorted(labels)]
    if set(scores.columns) != {"entity", *columns}:
        raise InvalidArgument(
            "scores_incomplete",
            f"Bind `entity`, a score for each of {', '.join(sorted(labels))}, and nothing else.",
        )
    found = roster.join(scores, on="entity", how="left", maintain_order="left")
    missing = found.filter(pl.any_horizontal(pl.col(columns).is_null()))["entity"]
    if len(missing) or scores.height != roster.height:
        unknown = scores.join(roster, on="entity", how="anti")["entity"]
        raise InvalidArgument(
            "scores_incomplete",
            f"Give one score for each of the {roster.height:,} entities in these events. Without "
            f"a score: {_some(missing)}. Not in the events: {_some(unknown)}. Nothing was sealed.",
        )
    return found.select(pl.col("key").alias("entity"), *columns)


def _some(ids: pl.Series) -> str:
    examples = ", ".join(ids.sort().head(EXAMPLES))
    return f"{len(ids):,}, such as {examples}" if examples else "none"
