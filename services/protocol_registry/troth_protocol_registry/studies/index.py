"""What a study holds for each key, as keyed hashes, so that a check reads no earlier batch.

It is a hash table in PostgreSQL, which replicas share. The study's size fixes its number of
buckets, so the cost of a batch does not depend on how many came before. Batches are added in the
ledger's order, and the study's head names the last. It needs no backup: the blobs fill it again.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncEngine

from troth_contracts.errors import Unavailable
from troth_contracts.studies import BatchRecord, StudyRecord
from troth_tables.overlap.hashes import Hashes

PREDICTIONS = 0
"""The slot of a row's predictions. Its outcomes have the slots from 1, in the labels' order."""
CLOSED = 0
"""In place of a value's hash, for an outcome that closing settled, and for an erased row."""

ITEM = np.dtype(
    [("key", "<u8"), ("value", "<u8"), ("position", "<i8"), ("row", "<i4"), ("slot", "<i2")]
)
_ITEMS_A_BUCKET = 64

_HEAD = text("SELECT position, entry FROM study_heads WHERE study_id = :study_id")
_BEGIN = text("INSERT INTO study_heads VALUES (:study_id, 0, '') ON CONFLICT DO NOTHING")
_MOVE = text("""
UPDATE study_heads SET position = :position, entry = :entry
WHERE study_id = :study_id AND entry = :after
""")
_EMPTY = text("DELETE FROM study_buckets WHERE study_id = :study_id")
_ADD = text("""
INSERT INTO study_buckets
SELECT :study_id, * FROM unnest(CAST(:buckets AS integer[]), CAST(:items AS bytea[]))
ON CONFLICT (study_id, bucket) DO UPDATE SET items = study_buckets.items || excluded.items
""")
# One statement, so that the items are those of an index that has reached the position.
# Each bucket is looked up by its key. With `= ANY`, a plan that was made for a small study compares
# every row with every wanted bucket.
_FIND = text("""
SELECT (SELECT string_agg((SELECT items FROM study_buckets
                           WHERE study_id = :study_id AND bucket = wanted), '')
        FROM unnest(CAST(:buckets AS integer[])) AS wanted)
FROM study_heads WHERE study_id = :study_id AND position >= :position
""")
_CLEAR = text("TRUNCATE study_heads, study_buckets")


class Head(NamedTuple):
    position: int = 0
    entry: str = ""
    """Tells the batch from another at its position, and the key of its hashes from another."""

    @classmethod
    def at(cls, batch: BatchRecord, key_id: str) -> "Head":
        return cls(batch.position, f"{batch.position} {batch.table.fingerprint} {key_id}")


async def head(engine: AsyncEngine, study_id: str) -> Head:
    async with engine.connect() as connection:
        return Head(*(await connection.execute(_HEAD, {"study_id": study_id})).first() or ())


async def move(
    engine: AsyncEngine, study: StudyRecord, after: Head, to: Head, items: Sequence[pl.DataFrame]
) -> None:
    """Add the items of the batches between two heads, unless another replica was first.

    A move back to the start empties the study's index.
    """
    this = {"study_id": study.study_id}
    async with engine.connect() as connection:
        await connection.execution_options(isolation_level="READ COMMITTED")
        async with connection.begin():
            if not after.position:
                await connection.execute(_BEGIN, this)
            moved = await connection.execute(_MOVE, this | to._asdict() | {"after": after.entry})
            if moved.rowcount and not to.position:
                await connection.execute(_EMPTY, this)
            elif moved.rowcount and items:
                await connection.execute(_ADD, this | _by_bucket(study, pl.concat(items)))


async def find(engine: AsyncEngine, study: StudyRecord, keys: Hashes) -> pl.DataFrame:
    """The items of these keys, with others, from the batches that the record counts."""
    content = b""
    if position := study.last_batch_position:
        buckets = np.unique(_buckets(study, keys)).tolist()
        asked = {"study_id": study.study_id, "position": position, "buckets": buckets}
        async with engine.connect() as connection:
            found = (await connection.execute(_FIND, asked)).first()
        if found is None:
            raise Unavailable(
                "study_index_behind", "The study's index is being rebuilt. Try again."
            )
        content = found[0] or b""
    items = np.frombuffer(content, ITEM)
    frame = pl.DataFrame({name: np.ascontiguousarray(items[name]) for name in ITEM.names or ()})
    return frame.filter(pl.col("position") <= position)


async def clear(engine: AsyncEngine) -> None:
    async with engine.connect() as connection:
        await connection.execute(_CLEAR)


def _buckets(study: StudyRecord, keys: Hashes) -> Hashes:
    items = study.look_units[-1] * (1 + len(study.labels))
    return keys % np.uint64(min(items // _ITEMS_A_BUCKET + 1, 2**31))


def _by_bucket(study: StudyRecord, items: pl.DataFrame) -> dict[str, object]:
    buckets = _buckets(study, items["key"].to_numpy())
    order = np.argsort(buckets)
    packed = items[order].select(ITEM.names).to_numpy(structured=True).astype(ITEM).tobytes()
    distinct, starts = np.unique(buckets[order], return_index=True)
    ends = [*(starts * ITEM.itemsize).tolist(), len(packed)]
    parts = [packed[start:end] for start, end in pairwise(ends)]
    return {"buckets": distinct.tolist(), "items": parts}
