"""Erasures: whom they leave out, and what takes the place of the blobs that held them."""

from typing import ClassVar, Literal

from troth_contracts.base import Contract, Fingerprint, Id, Instant
from troth_contracts.events import Event, Recorded
from troth_contracts.files import StoredTable
from troth_contracts.projects import aggregate_suffix

PROJECT_ERASURES = "erasures{in_project}"
"""The aggregate of a project's erasures, so that a request for a job conflicts with a new one."""


class _Erasure(Contract):
    erasure_id: Id
    count: int
    digest: Fingerprint
    """Keyed, and also the address of its list, a blob that no route serves."""
    only: tuple[Id, ...] | None = None
    """The datasets and snapshots that it is confined to. With none, it holds in its project."""
    touched: tuple[Id, ...] | None = None
    """The datasets and snapshots that were found to lose rows."""
    checked_through: int | None = None
    """Any other that was ready at this position loses none. Release 0.1.0 did not check."""


class _ErasureEvent(Event):
    about = "erasure_id"

    erasure_id: Id

    def event_aggregate(self) -> str:
        return PROJECT_ERASURES.format(in_project=aggregate_suffix(self.project))


class ErasureRecorded(_Erasure, _ErasureEvent):
    kind = "erasure.recorded"
    event_version = 2
    upcasters: ClassVar = {1: dict}

    deletes: bool | None = None
    """Its list holds keyed hashes, and its rows are to be deleted. Release 0.1.0 only excluded."""

    def earliest_version(self) -> int:
        return 2 if self.deletes else 1


class ErasureRepeated(_ErasureEvent):
    """It was asked for again, so whatever has come since is deleted now."""

    kind = "erasure.repeated"


class ErasureCompleted(_ErasureEvent):
    kind = "erasure.completed"

    through: int
    """Nothing that was named up to this position still holds the rows."""


class ErasureFailed(_ErasureEvent):
    """Its entities stay excluded, and deleting is tried again."""

    kind = "erasure.failed"

    reason: str


class ErasureRecord(_Erasure, Recorded):
    status: Literal["excluded", "running", "succeeded", "failed"] = "excluded"
    """`succeeded` once the rows are gone. An erasure of release 0.1.0 stays `excluded`."""
    reason: str | None = None
    launched_position: int | None = None
    launched_at: Instant | None = None
    completed_at: Instant | None = None
    through: int | None = None
    hashed_list: Fingerprint | None = None
    """The blob that took the place of release 0.1.0's list of plain keys."""

    @property
    def list_blob(self) -> str:
        return self.hashed_list or self.digest


class _ListPart(Contract):
    part_id: Id
    erasure_id: Id
    part: int
    hashes: str
    """Base64. They are keyed by the holdout key, which is not on the ledger."""


class ErasureListed(_ListPart, Event):
    """Part of an erasure's list, so that it can take effect on blobs from an older backup."""

    kind = "erasure.listed"
    about = "part_id"


class ListPartRecord(_ListPart, Recorded):
    pass


class _Replacement(Contract):
    replacement_id: Id
    record_id: Id
    blob: Fingerprint
    """The record needs it no more. With neither of the next two, nothing takes its place."""
    table: StoredTable | None = None
    rewritten: Fingerprint | None = None
    """A document, in the place of another."""


class BlobReplaced(_Replacement, Event):
    kind = "erasure.blob_replaced"
    about = "replacement_id"


class ReplacementRecord(_Replacement, Recorded):
    pass


class KeptSketch(Contract):
    kind: str
    blob: Fingerprint
    labels: tuple[str, ...]


class SketchesKept(Event):
    """The overlap index's keyed hashes of rows that will go, and could not then be made again."""

    kind = "erasure.sketches_kept"
    about = "kept_id"

    kept_id: Id
    """From the source's id and the holdout key's."""
    sketches: tuple[KeptSketch, ...]


class KeptSketchesRecord(Recorded):
    kept_id: Id
    sketches: tuple[KeptSketch, ...]
