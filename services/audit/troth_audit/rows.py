"""Entries as the tables hold them, and the one statement that writes them."""

import re
from datetime import datetime
from typing import NamedTuple

from troth_audit.database import Connection

_IDS = re.compile(r'"([a-z]{3}_[0-9a-f]{32})"')

# One statement is one transaction, which no stalled replica can hold open. The entries go in
# first, so of two replicas that extend the same head, one waits on the primary key and then loses.
_INSERT = """
WITH mentioned AS (INSERT INTO mentions SELECT * FROM unnest($11::bigint[], $12::text[]))
INSERT INTO entries SELECT * FROM unnest(
    $1::bigint[], $2::timestamptz[], $3::integer[], $4::text[], $5::text[],
    $6::text[], $7::text[], $8::text[], $9::bytea[], $10::bytea[])
"""


class Row(NamedTuple):
    position: int
    time: datetime
    aggregate_version: int
    id: str
    type: str
    actor: str
    subject: str
    aggregate: str
    tower: bytes
    body: bytes


def mentioned_ids(body: bytes) -> set[str]:
    """Every id that stands whole in an entry, as a value or as a key, but for events' own."""
    return {id for id in _IDS.findall(body.decode()) if not id.startswith("evt_")}


async def insert(connection: Connection, rows: list[Row]) -> None:
    positions: list[int] = []
    ids: list[str] = []
    for row in rows:
        mentioned = mentioned_ids(row.body)
        ids += mentioned
        positions += [row.position] * len(mentioned)
    await connection.execute(_INSERT, *zip(*rows, strict=True), positions, ids)
