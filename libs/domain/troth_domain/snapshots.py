"""Snapshots of event files. A snapshot is its content: the same events again are the first one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from troth_contracts.calendars import TimeUnit
from troth_contracts.event_data import (
    SnapshotPinned,
    SnapshotRecord,
    SnapshotRequest,
    SnapshotZoned,
)
from troth_contracts.events import Event
from troth_contracts.files import FileRecord, StoredTable
from troth_domain.collections import Collection, Stamp, new_record, updated
from troth_domain.commands import Command
from troth_domain.projects import id_in
from troth_domain.replacements import rewritable


class StoredEvents(NamedTuple):
    """What reading a snapshot's files gave."""

    table: StoredTable
    censor_clock: datetime
    events: int
    entities: int
    events_after_censor_clock: int
    timezone: str | None = None
    time_unit: TimeUnit | None = None


@dataclass(frozen=True)
class PinSnapshot(Command):
    event: SnapshotPinned


def pinned(
    request: SnapshotRequest, files: Sequence[FileRecord], stored: StoredEvents, project: str
) -> SnapshotPinned:
    request = request.model_copy(update={"complete_through": request.complete_until})
    identity = request.model_dump(mode="json", include={"complete_through"})
    return SnapshotPinned(
        snapshot_id=id_in(project, "snp", identity | {"table": stored.table.fingerprint}),
        name=request.name or min(file.name for file in files),
        file_digests=tuple(sorted(file.digest for file in files)),
        columns=request.columns,
        complete_through=request.complete_until,
        **stored._asdict(),
    )


def pin(command: PinSnapshot, snapshot: SnapshotRecord | None) -> list[Event]:
    """A snapshot that has no time zone takes the first that a repeated request gives."""
    if snapshot is None:
        return [command.event]
    if (zone := command.event.calendar.zone) and not (snapshot.timezone or snapshot.time_unit):
        return [SnapshotZoned(snapshot_id=snapshot.snapshot_id, timezone=zone)]
    return []


def evolve(
    snapshot: SnapshotRecord | None, event: SnapshotPinned | SnapshotZoned, stamp: Stamp
) -> SnapshotRecord:
    if isinstance(event, SnapshotPinned):
        return new_record(SnapshotRecord, event, stamp)
    return updated(snapshot, event)


SNAPSHOTS = rewritable(
    "snp",
    Collection("snapshot", SnapshotRecord, (SnapshotPinned, SnapshotZoned), evolve, ("name",)),
)
