"""Uploaded files, and the tables that are stored from them."""

from pydantic import Field

from troth_contracts.base import Contract, Fingerprint, Id, Name, Text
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


class FileRecord(_File, Recorded):
    pass


class CopyRequest(Contract):
    """Files or folders in object storage, which are copied as one uploaded file."""

    urls: tuple[Text, ...] = Field(
        min_length=1, max_length=400, description="Each begins with s3://, gs:// or az://."
    )
    name: Name | None = None


class StoredTable(Contract):
    fingerprint: Fingerprint
    """Of the typed content, whatever its row order and file format."""
    blob: Fingerprint
    """Of the Parquet bytes that hold it or, if it has `partitions`, of their `PartitionList`."""
    partitions: int | None = None
    """How many it is stored in, if several."""


class PartitionBlob(Contract):
    blob: Fingerprint
    """Of the Parquet bytes that hold every row of a range of entities."""
    rows: int


class PartitionList(Contract):
    """A table's partitions, in the order of their entities' keys. It holds no key itself."""

    schema_version: int = PARTITIONS_VERSION
    partitions: tuple[PartitionBlob, ...]
