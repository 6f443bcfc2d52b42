"""Which units people mark. Each unit's turn follows from its own key, so erasing one moves none."""

import numpy as np
import polars as pl

from troth_tables.overlap.hashes import Hasher


def drawn_rows(rows: pl.DataFrame, key: str, units: int) -> pl.Series:
    """For each row, whether its entity is among the `units` whose hashes under `key` are lowest."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Boolean)
    hashes = Hasher(bytes.fromhex(key)).texts(rows["entity"])
    return pl.Series(np.isin(hashes, np.unique(hashes)[:units]))
