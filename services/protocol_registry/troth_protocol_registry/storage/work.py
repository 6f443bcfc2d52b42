"""Finding erased entities in blobs, and writing them again without. This runs in a worker process.

Memory follows one partition, or one piece of a file.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.files import ErasedRows, PartitionBlob, StoredTable
from troth_ledger.canonical import canonical
from troth_records.partitions import load_gaps, partitions_of, store_partition, table_from
from troth_records.uploads import allow_reading
from troth_runtime.blobs import Blobs
from troth_runtime.scratch import scratch_folder
from troth_tables import gaps
from troth_tables.erasure import (
    Erased,
    are_erased,
    erasure_blob,
    list_key,
    packed_hashes,
    read_erased,
)
from troth_tables.overlap.hashes import Hasher
from troth_tables.read.searching import every_text
from troth_tables.storage import from_parquet, to_parquet
from troth_tables.studies import KEY_HASH, ROW, SALT
from troth_tables.studies.hashing import key_hashes, salted


@dataclass(frozen=True)
class Eraser:
    """All that the work needs, small enough to be sent with each call."""

    blobs: Blobs
    secret: bytes
    project: str
    lists: tuple[str, ...]
    position: int
    """Of the latest of those erasures."""
    datasets: Sequence[StoredTable] = ()
    """Those whose `target` ids may stand for an erased entity's rows."""

    def in_table(self, table: StoredTable) -> bool:
        keys = pl.col("^(entity|target)$")
        return any(self._gone(it.load(keys)).any() for it in partitions_of(self.blobs, table))

    def table(self, table: StoredTable) -> StoredTable:
        """It keeps its partitions, and their order, though one may be empty."""
        stored, blanks, start, entities = [], [], 0, 0
        for partition in partitions_of(self.blobs, table):
            rows = partition.load()
            if (gone := self._gone(rows)).any():
                lost, kept = rows.filter(gone), rows.filter(~gone)
                entities += lost["entity"].n_unique() if "entity" in lost else 0
                if SALT in rows and ROW in rows:
                    hashes = pl.Series(KEY_HASH, key_hashes(lost, Hasher(self.secret)))
                    lost = lost.with_columns(hashes)
                    kept = salted(kept.drop(SALT, KEY_HASH, strict=False), self.secret)
                if gaps.counts_by_place(rows.columns):
                    blanks.append(gaps.gaps_of(lost, gone.arg_true().to_numpy() + start, self._key))
                stored.append(store_partition(self.blobs, kept))
            else:
                stored.append(PartitionBlob(blob=partition.blob, rows=rows.height))
            start += rows.height
        found = load_gaps(self.blobs, table)
        found = gaps.merged(found, pl.concat(blanks)) if blanks else found
        new = table_from(self.blobs, stored)
        erased = ErasedRows(
            fingerprint=new.fingerprint,
            entities=table.erased_entities + entities,
            position=self.position,
            gaps=None if found is None else self.blobs.put(to_parquet(found)),
        )
        return table.model_copy(update={"blob": new.blob, "erased": erased})

    def in_roster(self, blob: str) -> bool:
        return are_erased(from_parquet(self.blobs.get(blob), ["key"])["key"], self._erased).any()

    def alerts(self, blob: str) -> str | None:
        """The document without the erased keys, unless it has none."""
        document = json.loads(self.blobs.get(blob))
        keys = {label: pl.Series(it, dtype=pl.String) for label, it in document["keys"].items()}
        kept = {id_: it.filter(~are_erased(it, self._erased)).to_list() for id_, it in keys.items()}
        if kept == document["keys"]:
            return None
        return self.blobs.put(canonical(document | {"keys": kept}))

    def plain_list(self, blob: str) -> str | None:
        """One of release 0.1.0's lists as keyed hashes, if it names an erased entity."""
        keys = read_erased([self.blobs.get(blob)]).plain
        if not are_erased(pl.Series(list(keys), dtype=pl.String), self._erased).any():
            return None
        return self.blobs.put(erasure_blob(packed_hashes(keys, self._key), self._key))

    def in_file(self, blob: str) -> bool | None:
        """Whether any cell is an erased key, or None if the file cannot be read in full."""
        with scratch_folder() as scratch:
            path = self.blobs.on_disk(blob, scratch)
            allow_reading(path.stat().st_size)
            sought = Erased.union([self._erased, self._targets])
            try:
                return any(are_erased(texts, sought).any() for texts in every_text(path, scratch))
            except (InvalidArgument, TooLarge):
                return None

    def _gone(self, rows: pl.DataFrame) -> pl.Series:
        if "entity" in rows:
            return are_erased(rows["entity"], self._erased)
        return are_erased(rows["target"], self._targets)

    @cached_property
    def _key(self) -> bytes:
        return list_key(self.secret, self.project)

    @cached_property
    def _erased(self) -> Erased:
        return read_erased(map(self.blobs.get, self.lists))

    @cached_property
    def _targets(self) -> Erased:
        def each() -> Iterator[Erased]:
            for table in self.datasets:
                if (found := load_gaps(self.blobs, table)) is not None:
                    yield gaps.erased_targets(found, self._erased)

        return Erased.union(each())
