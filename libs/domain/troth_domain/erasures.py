"""Erasures. They exclude at once, and the registry then deletes the rows.

A job's id holds the erasures that bear on its tables. An erasure is checked against the tables that
exist, and bears only on those that lose rows. It bears on every later table, from that table's
first job on. So no erasure changes the id of a job whose rows it leaves alone.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never, get_args

from troth_contracts.datasets import DatasetRecord
from troth_contracts.erasures import (
    PROJECT_ERASURES,
    ErasureCompleted,
    ErasureFailed,
    ErasureListed,
    ErasureRecord,
    ErasureRecorded,
    ErasureRepeated,
    ListPartRecord,
)
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.events import Event
from troth_domain.collections import Collection, Stamp, new_record, updated, write_once
from troth_domain.commands import Command
from troth_domain.projects import id_in
from troth_domain.replacements import rewritable
from troth_ledger.canonical import content_id, fingerprint

ErasureEvent = ErasureRecorded | ErasureRepeated | ErasureCompleted | ErasureFailed

LIST_PARTS = write_once("list_part", ListPartRecord, ErasureListed, ("erasure_id",))
_PART_BYTES = 8 * 5000

MAX_TOUCHED = 1000
"""As many ids as one entry has room for. Later tables count as unchecked."""

Table = DatasetRecord | SnapshotRecord
InForce = Mapping[str, str]
"""The digests of some erasures, oldest first, each under the blob that now holds its list."""


@dataclass(frozen=True)
class Erase(Command):
    event: ErasureRecorded


@dataclass(frozen=True)
class EndErasure(Command):
    launch: int | None
    event: ErasureCompleted | ErasureFailed


def id_of(table: Table) -> str:
    return table.dataset_id if isinstance(table, DatasetRecord) else table.snapshot_id


def is_ready(table: Table, at: int) -> bool:
    since = _ready_position(table)
    return 0 < since <= at


def _ready_position(table: Table) -> int:
    return (table.ready_position or 0) if isinstance(table, DatasetRecord) else table.position


def covers(only: Sequence[str] | None, table: Table) -> bool:
    """A snapshot's id covers the datasets that are built from it."""
    return not only or id_of(table) in only or table.snapshot_id in only


def erasure_id(digest: str, only: Sequence[str], project: str) -> str:
    return id_in(project, "ers", [digest, sorted(only)] if only else digest)


def recorded(
    digest: str,
    count: int,
    project: str,
    *,
    only: Sequence[str],
    touched: Iterable[Table],
    checked_through: int,
) -> ErasureRecorded:
    in_order = sorted(touched, key=_ready_position)
    if len(in_order) > MAX_TOUCHED:
        checked_through = _ready_position(in_order[MAX_TOUCHED]) - 1
    return ErasureRecorded(
        erasure_id=erasure_id(digest, only, project),
        count=count,
        digest=digest,
        only=tuple(sorted(only)) or None,
        touched=tuple(map(id_of, in_order[:MAX_TOUCHED])),
        checked_through=checked_through,
        deletes=True,
    )


def listed(erasure_id: str, hashes: bytes) -> Iterator[ErasureListed]:
    for part, start in enumerate(range(0, len(hashes), _PART_BYTES)):
        yield ErasureListed(
            part_id=content_id("erl", [erasure_id, part]),
            erasure_id=erasure_id,
            part=part,
            hashes=b64encode(hashes[start : start + _PART_BYTES]).decode(),
        )


def hashes_in(parts: Iterable[ListPartRecord]) -> bytes:
    return b"".join(b64decode(it.hashes) for it in sorted(parts, key=lambda it: it.part))


def erase(command: Erase, erasure: ErasureRecord | None) -> list[Event]:
    if erasure is None:
        return [command.event]
    return [] if erasure.status == "running" else [ErasureRepeated(erasure_id=erasure.erasure_id)]


def end(command: EndErasure, erasure: ErasureRecord) -> list[Event]:
    """What was found for an earlier launch says nothing of this one."""
    event = command.event
    if erasure.launched_position != command.launch:
        return []
    if isinstance(event, ErasureFailed):
        return [event] if erasure.status == "running" else []
    return (
        [event] if erasure.status != "succeeded" or event.through > (erasure.through or 0) else []
    )


def evolve(erasure: ErasureRecord | None, event: ErasureEvent, stamp: Stamp) -> ErasureRecord:
    launch = {"status": "running", "launched_position": stamp.position, "launched_at": stamp.time}
    match event:
        case ErasureRecorded():
            return new_record(ErasureRecord, event, stamp, **(launch if event.deletes else {}))
        case ErasureRepeated():
            return updated(erasure, event, reason=None, completed_at=None, **launch)
        case ErasureFailed():
            return updated(erasure, event, status="failed")
        case ErasureCompleted():
            ended = (erasure and erasure.completed_at) or stamp.time
            return updated(erasure, event, status="succeeded", reason=None, completed_at=ended)
    assert_never(event)


ERASURES = rewritable(
    "ers",
    Collection(
        "erasure",
        ErasureRecord,
        get_args(ErasureEvent),
        evolve,
        ("status",),
        aggregate=PROJECT_ERASURES,
    ),
)


def in_force(erasures: Iterable[ErasureRecord], tables: Sequence[Table]) -> InForce:
    """Those that bear on a job which reads `tables`."""
    return {it.list_blob: it.digest for it in erasures if _bears_on(it, tables)}


def _bears_on(erasure: ErasureRecord, tables: Sequence[Table]) -> bool:
    if erasure.checked_through is None:
        return True  # It is in the id of every job that release 0.1.0 made under it.
    return any(
        id_of(table) in (erasure.touched or ()) or not is_ready(table, erasure.checked_through)
        for table in tables
        if covers(erasure.only, table)
    )


def erasures_fingerprint(erasures: InForce) -> str | None:
    """What a job's id says of the erasures in force."""
    distinct = sorted(set(erasures.values()))
    return fingerprint(distinct) if distinct else None
