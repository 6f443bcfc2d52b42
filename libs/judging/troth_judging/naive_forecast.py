"""The forecast that `mase` is scaled by: that each series stays at its last known outcome."""

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_judging.inputs import Aligned, Array


def check_series(aligned: Aligned, metric: str) -> None:
    rows = aligned.rows
    if "anchor" not in rows:
        raise InvalidArgument(
            "anchors_required",
            f"{metric} is scaled by how far each outcome moves from the one before, so it needs "
            "each row's time: `time` in a comparison, or a dataset's `anchor`. Or judge wape.",
        )
    follows = pl.Series(_follows(aligned, np.arange(rows.height)))
    repeated = (follows & (rows["anchor"] == rows["anchor"].shift())).any()
    if repeated or not follows.any():
        found = "a series has two rows at one time" if repeated else "no series has two rows"
        raise InvalidArgument(
            "series_unclear",
            f"{metric} compares each outcome with the one before it in its series, and {found}. "
            "Make the series the entity, with one row for each time.",
        )


def previous_outcomes(aligned: Aligned, truth: Array, known: Array | None) -> Array:
    """For each row of the split, its series' last known outcome before it, or NaN."""
    rows = np.arange(len(truth)) if known is None else np.flatnonzero(known)
    later = np.flatnonzero(_follows(aligned, rows))
    previous = np.full(len(truth), np.nan)
    previous[rows[later]] = truth[rows[later - 1]]
    return previous


def _follows(aligned: Aligned, rows: Array) -> Array:
    """Whether each of these rows is of the series of the one before. With no entities, all are."""
    follows = np.arange(len(rows)) > 0
    if "entity" in aligned.rows:
        series = aligned.rows["entity"].rle_id().to_numpy()[rows]
        follows[1:] = series[1:] == series[:-1]
    return follows
