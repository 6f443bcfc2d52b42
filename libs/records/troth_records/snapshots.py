"""Loading the events that a snapshot pinned. The calls block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from troth_contracts.errors import DataLoss, FailedPrecondition
from troth_contracts.event_data import Build, SnapshotRecord
from troth_records.partitions import StoredPartition, load_table
from troth_runtime.blobs import Blobs
from troth_runtime.named_blobs import blobs_of
from troth_timeline.events import Source
from troth_timeline.partitions import Partition


@contextmanager
def _as_pinned(name: str) -> Iterator[None]:
    try:
        yield
    except DataLoss as error:
        raise FailedPrecondition(
            "snapshot_file_mismatch",
            f"Snapshot {name!r} is no longer what was pinned. {error.detail}",
        ) from error


@dataclass(frozen=True)
class _PinnedPartition(StoredPartition):
    snapshot_name: str

    def _content(self) -> bytes:
        with _as_pinned(self.snapshot_name):
            return super()._content()


def check_files(blobs: Blobs, snapshot: SnapshotRecord) -> None:
    """Both the files as they came, and the table that was made of them."""
    with _as_pinned(snapshot.name):
        files = [it for it in snapshot.file_digests if it not in (snapshot.erased_files or ())]
        for digest in (*files, *blobs_of(blobs, snapshot.table)):
            blobs.check(digest)


def event_partitions(blobs: Blobs, snapshot: SnapshotRecord) -> list[Partition]:
    with _as_pinned(snapshot.name):
        return [
            _PinnedPartition(blobs, it, snapshot.name) for it in blobs_of(blobs, snapshot.table)
        ]


def load_source(blobs: Blobs, snapshot: SnapshotRecord, build: Build) -> Source:
    observed = {key: load_table(blobs, each) for key, each in build.observations.items()}
    return Source(event_partitions(blobs, snapshot), snapshot.censor_clock, observed)
