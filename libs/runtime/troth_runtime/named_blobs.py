"""From the blobs that an entry names to those that their lists of partitions name. This blocks."""

from collections.abc import Iterable

from troth_contracts.errors import FailedPrecondition
from troth_contracts.files import PARTITIONS_VERSION, PartitionList, StoredTable
from troth_domain.blob_fields import Named
from troth_runtime.blobs import Blobs


def blobs_of(blobs: Blobs, table: StoredTable) -> list[str]:
    """The Parquet blobs that hold a table's rows, in order."""
    if table.partitions is None:
        return [table.blob]
    listed = PartitionList.model_validate_json(blobs.get(table.blob), extra="ignore")
    if listed.schema_version > PARTITIONS_VERSION:
        raise FailedPrecondition(
            "newer_format", "A newer release of Troth stored this table. Upgrade to read it."
        )
    return [partition.blob for partition in listed.partitions]


def hold_all(blobs: Blobs, named: Iterable[Named]) -> None:
    for _, blob, table in named:
        blobs.hold(blob)
        for partition in blobs_of(blobs, table) if table and table.partitions else ():
            blobs.hold(partition)
