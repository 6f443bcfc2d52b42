"""Rows as they are read. Only an entry's bytes are proved, so its columns must agree with them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from troth_contracts.audit import Damage
from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import DataLoss
from troth_contracts.ledger import Entry, parse_entry
from troth_ledger.merkle import HASH_BYTES, leaf_hash

DESCRIBING = (
    *("position", "time", "aggregate_version", "id", "type"),
    *("actor", "subject", "aggregate", "project"),
)
COLUMNS = (*DESCRIBING, "tower", "body")
StoredRow = Sequence[Any]
"""The values of COLUMNS."""


class _Data(msgspec.Struct, gc=False):
    project: str = DEFAULT_PROJECT


class _Written(msgspec.Struct, gc=False):
    sequence: str
    time: datetime
    aggregateversion: int
    id: str
    type: str
    actor: str
    subject: str
    aggregate: str
    data: _Data


_decode = msgspec.json.Decoder(_Written).decode


class AlteredEntry(Entry, kw_only=True):
    """In place of the entry of a row that is damaged. Where its bytes are not its own, it has the
    row's columns and no data."""

    damage: Damage


def damage_in(row: StoredRow) -> Damage | None:
    position, body = row[0], row[-1]
    try:
        it = _decode(body)
        numbered = (int(it.sequence), it.time, it.aggregateversion)
    except (ValueError, RecursionError):
        return Damage(position=position, detail=f"Row {position} holds no ledger entry.")
    written = (*numbered, it.id, it.type, it.actor, it.subject, it.aggregate, it.data.project)
    if written[0] != position:
        detail = f"Row {position} holds the bytes of entry {written[0]}."
    elif not _is_hashed(row):
        detail = f"The bytes of entry {position} do not have its hash."
    elif written != tuple(row[: len(written)]):
        edited = [name for name, a, b in zip(DESCRIBING, written, row, strict=False) if a != b]
        detail = f"Row {position} differs from its entry in {' and '.join(edited)}."
    else:
        return None
    return Damage(position=position, detail=detail)


def entry_in(row: StoredRow) -> Entry:
    """The row's entry, or else an `AlteredEntry`."""
    if (damage := damage_in(row)) is None:
        return parse_entry(row[-1])
    if _is_hashed(row) and b'"sequence":"%020d"' % row[0] in row[-1]:
        return AlteredEntry(**msgspec.structs.asdict(parse_entry(row[-1])), damage=damage)
    columns = dict(zip(DESCRIBING[:-1], row, strict=False))
    columns |= dict.fromkeys(("topic", "source", "idempotency_key", "sequence", "prevhash"), "")
    return AlteredEntry(**columns, schema_version=1, data={}, damage=damage)


def intact(entry: Entry) -> Entry:
    if isinstance(entry, AlteredEntry):
        raise loss_from(entry.damage)
    return entry


def loss_from(damage: Damage) -> DataLoss:
    return DataLoss("entry_altered", f"{damage.detail} Restore the database from a backup.")


def _is_hashed(row: StoredRow) -> bool:
    return bool(leaf_hash(row[-1]) == row[-2][:HASH_BYTES])
