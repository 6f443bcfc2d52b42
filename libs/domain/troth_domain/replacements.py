"""How a record comes to name the blob that an erasure wrote in the place of its own."""

from dataclasses import replace
from typing import Any

from troth_contracts.base import Contract
from troth_contracts.datasets import ScoresRecord
from troth_contracts.erasures import BlobReplaced, ErasureRecord, ReplacementRecord
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.events import Event
from troth_contracts.files import StoredTable
from troth_contracts.injection import InjectionTestRecord
from troth_domain.collections import Collection, R, Stamp, write_once

REPLACEMENTS = write_once("replacement", ReplacementRecord, BlobReplaced)


def rewritable(prefix: str, collection: Collection[R]) -> Collection[R]:
    """The collection, whose records' ids begin with `prefix`, following their replacements."""

    def id_of(event: Event) -> str | None:
        if isinstance(event, BlobReplaced):
            return event.record_id if event.record_id.startswith(prefix) else None
        return collection.id_of(event)

    def evolve(record: R | None, event: Event, stamp: Stamp) -> R:
        if not isinstance(event, BlobReplaced):
            return collection.evolve(record, event, stamp)
        if record is None:
            raise LookupError(f"{event.kind} is about a record that no earlier event has made")
        replaced: R = _with_table(record, event) if event.table else record
        return replaced.model_copy(update=_own_fields(record, event))

    events: tuple[type[Event], ...] = (*collection.events, BlobReplaced)
    return replace(collection, events=events, evolve=evolve, id_of=id_of, mutable=True)


def _with_table(value: Any, event: BlobReplaced) -> Any:
    if isinstance(value, StoredTable):
        return event.table if value.blob == event.blob else value
    if isinstance(value, Contract):
        return value.model_copy(update={name: _with_table(it, event) for name, it in value})
    if isinstance(value, dict):
        return {key: _with_table(it, event) for key, it in value.items()}
    return tuple(_with_table(it, event) for it in value) if isinstance(value, tuple) else value


def _own_fields(record: Contract, event: BlobReplaced) -> dict[str, object]:
    """For the blobs that a record names other than by a `StoredTable`."""
    if isinstance(record, ScoresRecord) and event.table:
        return {"blob": event.table.blob, "erased": event.table.erased}
    if isinstance(record, SnapshotRecord) and event.blob in record.file_digests and not event.table:
        return {"erased_files": (*(record.erased_files or ()), event.blob)}
    if isinstance(record, InjectionTestRecord) and event.rewritten:
        return {"control_alerts": event.rewritten}
    return {"hashed_list": event.rewritten} if isinstance(record, ErasureRecord) else {}
