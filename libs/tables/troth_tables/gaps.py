"""A table's gaps: a blank row for each that an erasure deleted, and where it stood.

Sketches, sets of seen targets and studies all count rows by their place, so a table that has lost
some is read with its gaps where that matters. A blank row has keyed hashes, its split and its place
in a study, and no key, time, outcome, feature or score.
"""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from troth_tables.erasure import BLANK, Erased, hashes_of
from troth_tables.roles import Role
from troth_tables.studies import KEY_HASH, LOOK, ROW

_PLACE = "place"
_TARGET_HASH = "target_hash"
_NO_TIME = datetime(1970, 1, 1, tzinfo=UTC)


def counts_by_place(columns: list[str]) -> bool:
    """Whether it is a dataset or a study's batch."""
    return "split" in columns or ROW in columns


def gaps_of(rows: pl.DataFrame, places: np.ndarray, key: bytes) -> pl.DataFrame:
    """For deleted `rows`, with their places in the table as it was just before."""
    kept = [it for it in ("split", ROW, LOOK, KEY_HASH) if it in rows]
    hashes = {it: pl.Series(hashes_of(rows[it], key)) for it in ("entity", "target") if it in rows}
    return rows.select(
        *kept,
        *Role.SETTLED.columns(rows.columns),
        pl.Series(_PLACE, places, pl.Int64),
        *((BLANK + it.cast(pl.String)).alias(name) for name, it in hashes.items()),
        *([hashes["target"].alias(_TARGET_HASH)] if "target" in hashes else []),
    )


def merged(earlier: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame:
    """Places are then those in the table as it was first stored."""
    if earlier is None:
        return new
    places = _first_places(new[_PLACE].to_numpy(), earlier)
    both = [earlier, new.with_columns(pl.Series(_PLACE, places))]
    return pl.concat(both, how="diagonal").sort(_PLACE)


def with_gaps(rows: pl.DataFrame, gaps: pl.DataFrame) -> pl.DataFrame:
    """Some or all columns of the whole table, with as many rows as when it was first stored."""
    blank = gaps.select(it for it in gaps.columns if it in rows or it in (_PLACE, KEY_HASH))
    if "anchor" in rows:
        blank = blank.with_columns(anchor=pl.lit(_NO_TIME))
    rows = rows.with_columns(pl.Series(_PLACE, _first_places(np.arange(rows.height), gaps)))
    return pl.concat([rows, blank], how="diagonal").sort(_PLACE).drop(_PLACE)


def erased_targets(gaps: pl.DataFrame, erased: Erased) -> Erased:
    """The `target` ids of the deleted rows, whose entities are among `erased`."""
    if _TARGET_HASH not in gaps:
        return Erased()
    return Erased(hashed=dict.fromkeys(erased.hashed, gaps[_TARGET_HASH].to_numpy()))


def _first_places(places: np.ndarray, gaps: pl.DataFrame) -> np.ndarray:
    rows_before = gaps[_PLACE].to_numpy() - np.arange(gaps.height)
    return np.asarray(places + np.searchsorted(rows_before, places, "right"))
