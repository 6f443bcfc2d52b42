"""Entries as the tables hold them, and the one statement that writes them."""

import re
from datetime import datetime
from typing import NamedTuple

import msgspec

from troth_audit.database import Connection
from troth_audit.names import lexemes_of
from troth_contracts.base import DEFAULT_PROJECT

_IDS = re.compile(r'"([a-z]{3}_[0-9a-f]{32})"')

# One statement is one transaction, which no stalled replica can hold open. The entries go in
# first, so of two replicas that extend the same head, one waits on the primary key and then loses.
_INSERT = """
WITH mentioned AS (INSERT INTO mentions SELECT unnest($12::bigint[]), unnest($13::text[])),
     named AS (INSERT INTO names SELECT
        unnest($14::bigint[]), array_to_tsvector(string_to_array(unnest($15::text[]), ' ')))
INSERT INTO ledger SELECT
    unnest($1::bigint[]), unnest($2::timestamptz[]), unnest($3::integer[]), unnest($4::text[]),
    unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
    unnest($9::bytea[]), unnest($10::bytea[]), unnest($11::text[])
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


class _Data(msgspec.Struct):
    project: str = DEFAULT_PROJECT


class _Entry(msgspec.Struct):
    data: _Data


_decode_entry = msgspec.json.Decoder(_Entry).decode
_decode_data = msgspec.json.Decoder(_Data).decode


def project_in(data: bytes) -> str:
    """The project of an event's data."""
    return _decode_data(data).project


def mentioned_ids(subject: str, body: bytes) -> set[str]:
    """The subject, and every id that stands whole in the data, as a value or as a key."""
    through_data = body[: body.rindex(b',"datacontenttype":')]
    return {subject, *_IDS.findall(through_data.decode())}


async def insert(connection: Connection, rows: list[Row]) -> None:
    positions: list[int] = []
    ids: list[str] = []
    for row in rows:
        mentioned = mentioned_ids(row.subject, row.body)
        ids += mentioned
        positions += [row.position] * len(mentioned)
    projects = [_decode_entry(row.body).data.project for row in rows]
    named = {row.position: lexemes for row in rows if (lexemes := lexemes_of(row.body))}
    indexed = positions, ids, [*named], [*named.values()]
    await connection.execute(_INSERT, *zip(*rows, strict=True), projects, *indexed)
