"""Which units people mark. Each unit's turn follows from its own key, so erasing one moves none."""

from collections.abc import Iterable

import polars as pl

from troth_tables.alignment import align
from troth_tables.overlap.hashes import Hasher


def drawn_rows(rows: pl.DataFrame, key: str, units: int) -> pl.Series:
    """For each row, whether its entity is among the `units` whose hashes under `key` are lowest."""
    if rows.is_empty():
        return pl.Series(dtype=pl.Boolean)
    hashes = pl.Series(Hasher(bytes.fromhex(key)).texts(rows["entity"]))
    return hashes.is_in(hashes.unique().bottom_k(units).implode())


def are_as_drawn(rows: pl.DataFrame, marks: Iterable[pl.DataFrame], key: str) -> bool:
    """Whether each table marks the first units of the draw. Erased or seen ones may be gone."""
    for table in marks:
        marked = align(rows, table).to_series().is_not_null()
        units = rows["entity"].filter(marked).n_unique()
        if not marked.equals(drawn_rows(rows, key, units)):
            return False
    return True
