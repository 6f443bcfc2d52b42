"""The one definition of which blobs are still needed. Erasure, expiry and `troth gc` share it.

A record holds every blob that an entry about it has named. Only two entries release one:
`file.removed`, for an upload, and `erasure.blob_replaced`. A digest in a field that this release
does not know is held for ever, and an entry that it cannot read stops all deleting.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from troth_contracts.datasets import DatasetBuilt, ScoresSealed
from troth_contracts.erasures import BlobReplaced
from troth_contracts.event_data import SnapshotPinned
from troth_contracts.events import Event, decode
from troth_contracts.files import FileRemoved, StoredTable
from troth_contracts.ledger import Entry
from troth_contracts.scoring import ScoringRequested
from troth_domain.blob_fields import Named, Use, blobs_named

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Holding:
    """A blob that a record needs."""

    record_id: str
    project: str
    position: int
    """Of the entry that named it."""
    use: Use
    blob: str
    table: StoredTable | None = None
    """If it has partitions, they are needed too."""
    earlier: tuple["Holding", ...] = ()
    """What it took the place of, newest first. Those are needed while it is not in the store."""


@dataclass
class Holdings:
    """What the ledger needs, up to `position`."""

    position: int = 0
    held: dict[tuple[str, str], Holding] = field(default_factory=dict)
    """By record and blob."""
    erased: dict[tuple[str, str], Holding] = field(default_factory=dict)
    successors: dict[tuple[str, str], Holding] = field(default_factory=dict)
    """What took the place of each of those, if anything did."""
    expired: dict[str, int] = field(default_factory=dict)
    """The position at which each blob last expired as an upload."""
    rosters: dict[tuple[str, str], str] = field(default_factory=dict)
    """By job and the events that went to its worker. Several steps may share one."""
    made_from: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By project and upload, its datasets and snapshots."""
    with_gaps: dict[str, Holding] = field(default_factory=dict)
    """By id, the table of each dataset or batch that has lost rows."""
    last_named: dict[str, int] = field(default_factory=dict)
    """By project, the position of its newest holding that may have keys."""
    _parents: dict[str, str] = field(default_factory=dict)

    def apply(self, entry: Entry) -> None:
        event = decode(entry.type, entry.data)
        record_id = getattr(event, "batch_id", None) or event.event_subject()
        if isinstance(event, FileRemoved):
            self._remove(event, entry.position)
        elif isinstance(event, BlobReplaced):
            self._replace(event, entry.position)
        elif isinstance(event, ScoringRequested):
            self.rosters[record_id, event.waiting_for.events] = event.waiting_for.roster
        elif isinstance(event, DatasetBuilt | SnapshotPinned):
            sources = [event.file_digest] if isinstance(event, DatasetBuilt) else event.file_digests
            for digest in filter(None, sources):
                self.made_from.setdefault((event.project, digest), []).append(record_id)
        for use, blob, table in _named(event, entry):
            self._hold(Holding(record_id, event.project, entry.position, use, blob, table))
        parents = (getattr(event, name, None) for name in ("dataset_id", "snapshot_id"))
        if parent := next((it for it in parents if it and it != record_id), None):
            self._parents.setdefault(record_id, parent)
        self.position = entry.position

    def lineage(self, record_id: str) -> list[str]:
        """The record, and the dataset and snapshot that it rests on."""
        parent = self._parents.get(record_id)
        return [record_id, *(self.lineage(parent) if parent else ())]

    def _hold(self, holding: Holding) -> None:
        key = holding.record_id, holding.blob
        if holding.use is Use.UPLOAD:
            self.erased.pop(key, None)
        if key not in self.held and key not in self.erased:
            self.held[key] = holding
            if holding.use is not Use.KEPT:
                self.last_named[holding.project] = holding.position

    def _remove(self, event: FileRemoved, position: int) -> None:
        key = event.file_id, event.digest
        if (holding := self.held.pop(key, None)) and event.status == "erased":
            self.erased[key] = holding
        elif holding:
            self.expired[event.digest] = position

    def _replace(self, event: BlobReplaced, position: int) -> None:
        old = self.held.pop((event.record_id, event.blob), None)
        if old:
            self.erased[event.record_id, event.blob] = old
        if blob := event.table.blob if event.table else event.rewritten:
            use = old.use if old else Use.KEPT
            earlier = (replace(old, earlier=()), *old.earlier) if old else ()
            new = Holding(event.record_id, event.project, position, use, blob, event.table, earlier)
            self.erased.pop((event.record_id, blob), None)
            self.held[event.record_id, blob] = self.successors[event.record_id, event.blob] = new
            if _gaps(event):
                self.with_gaps[event.record_id] = new


def _named(event: Event, entry: Entry) -> Iterator[Named]:
    for named in blobs_named(event):
        if isinstance(event, BlobReplaced) and named.blob != _gaps(event):
            continue  # The record that it is about holds the replacement.
        if isinstance(event, ScoresSealed) and named.use is Use.TABLE:
            table = StoredTable(fingerprint=event.scores_fingerprint, blob=event.blob)
            named = named._replace(table=table)
        yield named
    if given := set(_DIGEST.findall(str(entry.data))):
        for unknown in given - set(_DIGEST.findall(event.model_dump_json())):
            yield Named(Use.KEPT, unknown)


def _gaps(event: BlobReplaced) -> str | None:
    return event.table.erased.gaps if event.table and event.table.erased else None
