"""Writing a projection. Replicas share one, and race for its cursor."""

from collections.abc import Collection

import msgspec

from troth_contracts.events import Recorded
from troth_contracts.ledger import FIRST_PREVHASH
from troth_runtime.postgres import Connection
from troth_runtime.projection.batch import Batch, Cursor, Key
from troth_runtime.projection.cache import MOST_RECORDS, STATE, RecordCache, parse_record

REVISION = 2
"""Raise it in a release whose rules make other records or keys from entries that exist already.

The first replica of that release then empties the projection, and older replicas stop.
"""

START = Cursor(0, FIRST_PREVHASH)

_RECORDS = """
SELECT kind, id, (SELECT (stamp || body)::text FROM records WHERE kind = w.kind AND id = w.id)
FROM unnest($1::text[], $2::text[]) AS w(kind, id)
"""
_CURSOR = f"SELECT position, entry_hash, revision, {STATE} FROM cursor"
_RESET = """
UPDATE cursor SET position = $1, entry_hash = $2, revision = $3 WHERE revision <= $4 RETURNING 1
"""

# Every insert joins `moved`, so a replica that loses the race for the cursor changes nothing.
_APPLY = f"""
WITH moved AS (
    UPDATE cursor SET position = $1, entry_hash = $2
    WHERE entry_hash = $3 AND revision = $4 RETURNING {STATE} AS state
), versioned AS (
    INSERT INTO versions
    SELECT key, value::bigint FROM jsonb_each_text($5::jsonb), moved
    ON CONFLICT (aggregate) DO UPDATE SET version = excluded.version
), changes AS (
    SELECT c.* FROM moved, jsonb_to_recordset($6::jsonb)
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
SELECT (SELECT {STATE} FROM cursor), state,
    ARRAY(SELECT (kind, id, record::text) FROM recorded WHERE $7)
FROM moved
"""


async def read_cursor(connection: Connection, cache: RecordCache) -> tuple[Cursor, int]:
    """Also the revision of the rules that made the records."""
    began = cache.mark()
    position, entry_hash, revision, state = await connection.fetchrow(_CURSOR)
    cache.saw(state, began)
    return Cursor(position, entry_hash), revision


async def read_records(
    connection: Connection, cache: RecordCache, keys: Collection[Key]
) -> dict[Key, Recorded]:
    kept = {key: record for key in keys if (record := cache.known.record(*key))}
    if len(kept) == len(keys):
        return kept
    collections = {collection.name: collection for collection, _ in keys}
    wanted = [collection.name for collection, _ in keys], [id_ for _, id_ in keys]
    return {
        (collections[kind], id_): parse_record(collections[kind], body)
        for kind, id_, body in await connection.fetch(_RECORDS, *wanted)
        if body
    }


async def write(connection: Connection, cache: RecordCache, batch: Batch) -> bool:
    """Apply the batch and move the cursor. False if it is no longer where the batch began."""
    rows = [change.row(*key) for key, change in batch.changes.items()]
    known, few = cache.known, len(rows) <= MOST_RECORDS
    versions, changes = (msgspec.json.encode(each).decode() for each in (batch.versions, rows))
    values = (*batch.end, batch.start.hash, REVISION, versions, changes, few)
    if written := await connection.fetchrow(_APPLY, *values):
        before, after, records = written
        cache.wrote(known, before, after, batch.versions, records if few else None)
    return written is not None


async def empty(connection: Connection, *, up_to_revision: int) -> None:
    """Go back to the start, unless a later revision made the records. It needs a transaction."""
    if await connection.fetchval(_RESET, *START, REVISION, up_to_revision):
        for table in ("versions", "records", "record_keys"):
            await connection.execute(f"DELETE FROM {table}")
