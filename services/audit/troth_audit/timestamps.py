"""The stored timestamps. Every query passes over those whose entries are no longer the ledger's."""

from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from troth_audit import proofs, tree
from troth_audit.database import Connection, Database
from troth_contracts.audit import ProvedTimestamp, Timestamp
from troth_ledger.timestamps import Dated

_PAGE_POSITIONS = 200
_HOLDS = "last_hash = (SELECT substring(tower FOR 32) FROM ledger WHERE position = size)"
_ADD = """
INSERT INTO timestamps SELECT position, substring(tower FOR 32), $2, $3, $4
FROM ledger WHERE position = $1 ON CONFLICT DO NOTHING RETURNING size
"""
_FIRST_UNCOVERED = f"""
SELECT position, time FROM ledger WHERE position = 1 + coalesce(
    (SELECT size FROM timestamps WHERE {_HOLDS} ORDER BY size DESC LIMIT 1), 0)
"""
# Replicas race, so a slightly larger checkpoint may have reached the authority first.
_EARLIEST = f"""
SELECT size, checkpoint, response FROM timestamps WHERE (size, last_hash, time) IN (
    SELECT earliest.* FROM unnest($1::bigint[]) AS wanted,
         LATERAL (SELECT * FROM (SELECT size, last_hash, time FROM timestamps
                                 WHERE size BETWEEN wanted AND $2 AND {_HOLDS}
                                 ORDER BY size LIMIT 8) AS nearest
                  ORDER BY time, size LIMIT 1) AS earliest)
ORDER BY size
"""
_PAGE = f"""
SELECT size, checkpoint, response FROM timestamps WHERE size BETWEEN $1 AND $2 AND {_HOLDS}
ORDER BY size FETCH FIRST {_PAGE_POSITIONS} ROWS WITH TIES
"""


async def add(connection: Connection, found: Dated, note: str, response: bytes) -> bool:
    """Whether it was new, and of this ledger's entries."""
    size = found.checkpoint.size
    if size > await tree.size(connection):
        return False
    if await tree.root(connection, size) != found.checkpoint.root:
        return False
    return bool(await connection.fetch(_ADD, size, found.time, note, response))


async def first_uncovered(database: Database) -> tuple[int, datetime] | None:
    """The position and time of the oldest entry that no timestamp covers."""
    rows = await database.fetch(_FIRST_UNCOVERED)
    return (rows[0]["position"], rows[0]["time"]) if rows else None


async def covering(
    connection: Connection, positions: Sequence[int], size: int
) -> list[ProvedTimestamp]:
    """The earliest timestamp of each position, linked to the tree of `size` entries."""
    return [
        ProvedTimestamp(
            **_timestamp(row).model_dump(),
            hashes=(await proofs.consistency(connection, row["size"], size)).hashes,
        )
        for row in await connection.fetch(_EARLIEST, positions, size)
    ]


async def export(database: Database, until: int) -> AsyncIterator[bytes]:
    start = 1
    while rows := await database.fetch(_PAGE, start, until):
        start = rows[-1]["size"] + 1
        yield "".join(f"{_timestamp(row).model_dump_json()}\n" for row in rows).encode()


def _timestamp(row: Any) -> Timestamp:
    return Timestamp(checkpoint=row["checkpoint"], response=b64encode(row["response"]).decode())
