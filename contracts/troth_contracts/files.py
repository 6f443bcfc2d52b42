"""Uploaded files, and the tables that are stored from them."""

from typing import Literal

from pydantic import Field

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name, Text
from troth_contracts.events import Event, Recorded

PARTITIONS_VERSION = 1


class _File(Contract):
    file_id: Id
    name: Name
    digest: Fingerprint
    size: int


class FileUploaded(_File, Event):
    kind = "file.uploaded"
    about = "file_id"

    expires: bool | None = None
    """Once it is unused. Release 0.1.0 promised no such thing."""


class FileUsed(Event):
    kind = "file.used"
    about = "file_id"

    file_id: Id


class FileRemoved(Event):
    """Its bytes go too, unless something else needs them."""

    kind = "file.removed"
    about = "file_id"

    file_id: Id
    digest: Fingerprint
    status: Literal["erased", "expired"]


class FileRecord(_File, Recorded):
    status: Literal["stored", "erased", "expired"] = "stored"
    expires: bool | None = None
    used_at: Instant | None = None
    """When it was last uploaded or bound, to within an hour."""


class CopyRequest(Contract):
    """Files or folders in object storage, which are copied as one uploaded file."""

    urls: tuple[Text, ...] = Field(
        min_length=1, max_length=400, description="Each begins with s3://, gs:// or az://."
    )
    name: Name | None = None


class ErasedRows(Contract):
    """What erasures have taken out of a stored table."""

    fingerprint: Fingerprint
    """Of the rows that remain."""
    entities: int
    position: int
    """Of the latest erasure that the table was rewritten under."""
    gaps: Fingerprint | None = None
    """For a dataset or a study's batch, the blob that has a blank row for each that went."""


class StoredTable(Contract):
    fingerprint: Fingerprint
    """Of the typed content as it was sealed, whatever its row order and file format."""
    blob: Fingerprint
    """Of the Parquet bytes that hold it or, if it has `partitions`, of their `PartitionList`."""
    partitions: int | None = None
    """How many it is stored in, if several."""
    erased: ErasedRows | None = None

    @property
    def erased_entities(self) -> int:
        return self.erased.entities if self.erased else 0

    @property
    def current_fingerprint(self) -> str:
        return (self.erased or self).fingerprint


class PartitionBlob(Contract):
    blob: Fingerprint
    """Of the Parquet bytes that hold every row of a range of entities."""
    rows: int


class PartitionList(Contract):
    """A table's partitions, in the order of their entities' keys. It holds no key itself."""

    schema_version: int = PARTITIONS_VERSION
    partitions: tuple[PartitionBlob, ...]
