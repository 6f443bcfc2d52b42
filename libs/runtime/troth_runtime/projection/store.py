"""Writing a projection. Replicas share one, and race for its cursor."""

from collections.abc import Collection

import msgspec
from sqlalchemy import ARRAY, Text, bindparam, delete, func, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from troth_contracts.events import Recorded
from troth_contracts.ledger import FIRST_PREVHASH
from troth_runtime.projection import tables
from troth_runtime.projection.batch import Batch, Cursor, Key
from troth_runtime.projection.cache import MOST_RECORDS, RecordCache, parse_record

REVISION = 2
"""Raise it in a release whose rules make other records or keys from entries that exist already.

The first replica of that release then empties the projection, and older replicas stop.
"""

START = Cursor(0, FIRST_PREVHASH)

_wanted = (
    func.unnest(bindparam("kinds", type_=ARRAY(Text)), bindparam("ids", type_=ARRAY(Text)))
    .table_valued("kind", "id")
    .render_derived("wanted")
)
_RECORDS = select(
    _wanted.c.kind,
    _wanted.c.id,
    select(tables.record_json)
    .where(tables.records.c.kind == _wanted.c.kind, tables.records.c.id == _wanted.c.id)
    .scalar_subquery(),
)
_CURSOR = select(tables.cursor, tables.state)

# Every insert joins `moved`, so a replica that loses the race for the cursor changes nothing.
_APPLY = text(f"""
WITH moved AS (
    UPDATE cursor SET position = :position, entry_hash = :hash
    WHERE entry_hash = :start AND revision = :revision RETURNING {tables.STATE} AS state
), versioned AS (
    INSERT INTO versions
    SELECT key, value::bigint FROM jsonb_each_text(CAST(CAST(:versions AS text) AS jsonb)), moved
    ON CONFLICT (aggregate) DO UPDATE SET version = excluded.version
), changes AS (
    SELECT c.* FROM moved, jsonb_to_recordset(CAST(CAST(:changes AS text) AS jsonb))
        AS c(kind text, id text, position bigint, stamp jsonb, body jsonb, keys jsonb)
), recorded AS (
    INSERT INTO records SELECT kind, id, position, stamp, body FROM changes
    ON CONFLICT (kind, id) DO UPDATE SET body = records.body || excluded.body
    RETURNING kind, id, position, stamp || body AS record
), keyed AS (
    INSERT INTO record_keys
    SELECT kind, id, key, coalesce(value, ''), recorded.position
    FROM changes JOIN recorded USING (kind, id), jsonb_each_text(changes.keys)
    ON CONFLICT (kind, id, field) DO UPDATE SET value = excluded.value
)
SELECT (SELECT {tables.STATE} FROM cursor), state,
    ARRAY(SELECT (kind, id, record::text) FROM recorded WHERE :few)
FROM moved
""")


async def read_cursor(connection: AsyncConnection, cache: RecordCache) -> tuple[Cursor, int]:
    """Also the revision of the rules that made the records."""
    began = cache.mark()
    position, entry_hash, revision, state = (await connection.execute(_CURSOR)).one()
    cache.saw(state, began)
    return Cursor(position, entry_hash), revision


async def read_records(
    connection: AsyncConnection, cache: RecordCache, keys: Collection[Key]
) -> dict[Key, Recorded]:
    kept = {key: record for key in keys if (record := cache.known.record(*key))}
    if len(kept) == len(keys):
        return kept
    collections = {collection.name: collection for collection, _ in keys}
    wanted = {"kinds": [collection.name for collection, _ in keys], "ids": [id_ for _, id_ in keys]}
    return {
        (collections[kind], id_): parse_record(collections[kind], body)
        for kind, id_, body in await connection.execute(_RECORDS, wanted)
        if body
    }


async def write(connection: AsyncConnection, cache: RecordCache, batch: Batch) -> bool:
    """Apply the batch and move the cursor. False if it is no longer where the batch began."""
    rows = [change.row(*key) for key, change in batch.changes.items()]
    values = {
        "start": batch.start.hash,
        "revision": REVISION,
        **batch.end._asdict(),
        "versions": msgspec.json.encode(batch.versions).decode(),
        "changes": msgspec.json.encode(rows).decode(),
        "few": len(rows) <= MOST_RECORDS,
    }
    known = cache.known
    if written := (await connection.execute(_APPLY, values)).first():
        before, after, records = written
        cache.wrote(known, before, after, batch.versions, records if values["few"] else None)
    return written is not None


async def empty(connection: AsyncConnection, *, up_to_revision: int) -> None:
    """Go back to the start, unless a later revision made the records. It needs a transaction."""
    reset = (
        update(tables.cursor)
        .where(tables.cursor.c.revision <= up_to_revision)
        .values(position=START.position, entry_hash=START.hash, revision=REVISION)
    )
    if (await connection.execute(reset)).rowcount:
        for table in (tables.versions, tables.records, tables.record_keys):
            await connection.execute(delete(table))
