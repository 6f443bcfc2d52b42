"""Entries as the tables hold them, and the one statement that writes them."""

import re
from datetime import datetime
from typing import NamedTuple

from troth_audit.database import Connection

_IDS = re.compile(r'"([a-z]{3}_[0-9a-f]{32})"')

# One statement is one transaction, which no stalled replica can hold open. The entries go in
# first, so of two replicas that extend the same head, one waits on the primary key and then loses.
_INSERT = """
WITH mentioned AS (INSERT INTO mentions SELECT unnest($11::bigint[]), unnest($12::text[]))
INSERT INTO entries SELECT
    unnest($1::bigint[]), unnest($2::timestamptz[]), unnest($3::integer[]), unnest($4::text[]),
    unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
    unnest($9::bytea[]), unnest($10::bytea[])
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


def mentioned_ids(row: Row) -> set[str]:
    """The subject, and every id that stands whole in the data, as a value or as a key."""
    through_data = row.body[: row.body.rindex(b',"datacontenttype":')]
    return {row.subject, *_IDS.findall(through_data.decode())}


async def insert(connection: Connection, rows: list[Row]) -> None:
    positions: list[int] = []
    ids: list[str] = []
    for row in rows:
        mentioned = mentioned_ids(row)
        ids += mentioned
        positions += [row.position] * len(mentioned)
    await connection.execute(_INSERT, *zip(*rows, strict=True), positions, ids)
