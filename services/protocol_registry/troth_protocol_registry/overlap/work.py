"""Sketching, indexing and comparing. These run in the indexer's process, which has its own
connection to PostgreSQL."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

import numpy as np
import polars as pl
from sqlalchemy.ext.asyncio import AsyncEngine

from troth_contracts.datasets import DatasetRecord, ScoresRecord
from troth_contracts.erasures import KeptSketch
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.studies import BatchRecord
from troth_domain.datasets import table_of
from troth_domain.overlap_sources import batch_owner
from troth_protocol_registry.overlap import index, numbering
from troth_protocol_registry.overlap.index import IndexedSource, Link, StoredSketch
from troth_protocol_registry.worker_database import with_engine
from troth_records.partitions import WithGaps, partitions_of
from troth_runtime.blobs import Blobs
from troth_runtime.settings import Settings
from troth_tables.overlap import derived, matching
from troth_tables.overlap.hashes import Hasher
from troth_tables.overlap.screen import Lanes
from troth_tables.overlap.sketch import KeyedTable, Kind, Mask, Sketch, sketch
from troth_tables.roles import Role
from troth_tables.storage import from_parquet
from troth_timeline.partitions import Partition, columns_of, whole

T = TypeVar("T")

_COLUMNS_AT_ONCE = 4
_MOST_RUNS = 24
"""Merging is for idle moments, until the runs are this many."""


@dataclass(frozen=True)
class SourceKeys:
    """What one ledger entry adds: a dataset, one of its score sets, or the book of a backtest."""

    head: IndexedSource
    owner: str
    dataset: DatasetRecord
    scores: ScoresRecord | None = None
    book: tuple[SnapshotRecord, datetime] | None = None


@dataclass(frozen=True)
class BatchKeys:
    """What a batch of a study's outcomes adds."""

    head: IndexedSource
    batch: BatchRecord

    @property
    def owner(self) -> str:
        return batch_owner(self.batch.study_id, self.batch.position)


@dataclass(frozen=True)
class Indexer:
    """All that the work needs, small enough to be sent with each call."""

    settings: Settings
    service: str
    blobs: Blobs
    key: bytes

    def add(
        self,
        after: IndexedSource | None,
        source: SourceKeys | BatchKeys,
        kept: Sequence[KeptSketch] = (),
    ) -> bool:
        """False if the index is no longer at `after`, as when another replica was first.

        An erasure has `kept` the sketches of a source that lost rows.
        """
        has_kept = kept and all(self.blobs.copies(it.blob) for it in kept)
        sketches = [
            (StoredSketch(source.owner, table.kind, blob, tuple(table.labels)), Lanes(table))
            for table, blob in (map(self._kept, kept) if has_kept else self._sketches(source))
        ]

        async def add(engine: AsyncEngine) -> bool:
            added = await index.add(engine, after, source.head, sketches)
            async with engine.connect() as connection:
                crowded = len(await numbering.runs(connection)) > _MOST_RUNS
            while crowded and await _merge_some(engine):
                pass
            return added

        return self._with_engine(add)

    def sketches_to_keep(self, source: SourceKeys | BatchKeys) -> list[KeptSketch]:
        return [
            KeptSketch(kind=table.kind, blob=blob, labels=tuple(table.labels))
            for table, blob in self._sketches(source)
        ]

    def merge_some(self) -> None:
        self._with_engine(_merge_some)

    def compare(
        self,
        dataset: DatasetRecord,
        snapshot: SnapshotRecord | None,
        links: Sequence[Link],
        through: Mapping[str, datetime],
    ) -> None:
        """Answer the links that have no answer. `through` is the end of each backtest's book."""

        @lru_cache(maxsize=4)
        def load(stored: StoredSketch) -> KeyedTable:
            sketched = Sketch.from_bytes(self.blobs.get(stored.blob))
            return KeyedTable(stored.kind, sketched, stored.labels)

        def compare(link: Link, recognised: Mask) -> Mask:
            ours, theirs = load(link.ours), load(link.theirs)
            if theirs.kind is Kind.EVENTS:
                return self._in_the_book(
                    dataset, snapshot, ours, theirs, through[link.theirs.owner]
                )
            if theirs.kind.is_content:
                return matching.by_content(ours, theirs, recognised)
            return matching.by_ids(ours, theirs)

        async def answer(engine: AsyncEngine) -> None:
            targets = dataset.counts.splits["test"] if dataset.counts else 0
            ids_first = sorted(links, key=lambda it: (it.theirs.owner, it.theirs.kind.is_content))
            for _, of_one_owner in groupby(ids_first, lambda it: it.theirs.owner):
                recognised = np.zeros(targets, np.bool_)
                for link in of_one_owner:
                    masks = link.masks
                    if masks is None:
                        masks = matching.packed(compare(link, recognised))
                        async with engine.connect() as connection:
                            await index.answer(connection, link, masks)
                    if masks and not link.theirs.kind.is_content:
                        recognised |= matching.unpacked(masks, targets).any(axis=0)

        self._with_engine(answer)

    def _in_the_book(
        self,
        dataset: DatasetRecord,
        snapshot: SnapshotRecord | None,
        ours: KeyedTable,
        book: KeyedTable,
        through: datetime,
    ) -> Mask:
        """An uploaded table has no events, so its anchors stand in for them."""
        if ours.sketch.timed_ids:
            rows = _keys_and_outcomes(self._table(dataset)).filter(split="test")
            events = self._events(snapshot) if snapshot else [rows.rename({"anchor": "time"})]
            in_time = (rows["anchor"] < through).to_numpy()
            for own in derived.by_events(events, through, Hasher(self.key)):
                return matching.by_events(ours, book, in_time, own)
        return np.zeros((1, 1), np.bool_)

    def _events(self, snapshot: SnapshotRecord) -> Iterable[pl.DataFrame]:
        return (it.load(["entity", "time"]) for it in partitions_of(self.blobs, snapshot.table))

    def _kept(self, kept: KeptSketch) -> tuple[KeyedTable, str]:
        sketched = Sketch.from_bytes(self.blobs.get(kept.blob))
        return KeyedTable(Kind(kept.kind), sketched, kept.labels), kept.blob

    def _sketches(self, source: SourceKeys | BatchKeys) -> Iterator[tuple[KeyedTable, str]]:
        """Each with its blob."""
        hasher = Hasher(self.key)
        tables: Iterable[KeyedTable]
        if isinstance(source, BatchKeys):
            # As train rows, they are found by other tables and look for none themselves.
            rows = _keys_and_outcomes(partitions_of(self.blobs, source.batch.table))
            ids = sketch(rows.with_columns(split=pl.lit("train")), self.key)
            tables = [KeyedTable(Kind.IDS, ids, sorted(Role.LABEL.keys(rows.columns)))]
        elif source.book:
            snapshot, through = source.book
            tables = derived.by_events(self._events(snapshot), through, hasher)
        elif source.scores:
            rows = _keys_and_outcomes(self._table(source.dataset))
            scores = from_parquet(self.blobs.get(source.scores.blob))
            tables = derived.by_scores(rows, scores, source.scores.labels, hasher)
        else:
            table = self._table(source.dataset)
            names = columns_of(partitions_of(self.blobs, table_of(source.dataset)))
            if labels := sorted(Role.LABEL.keys(names)):
                ids, blob = self._ids(source.dataset, table, hasher)
                yield KeyedTable(Kind.IDS, ids, labels), blob
            if not (features := derived.feature_columns(names)):
                return
            if len(table) == 1:
                tables = derived.by_features(whole(table), hasher)
            else:
                rows = whole(table, ["anchor", "split", *Role.LABEL.columns(names)])
                few = (
                    features[at : at + _COLUMNS_AT_ONCE]
                    for at in range(0, len(features), _COLUMNS_AT_ONCE)
                )
                tables = derived.by_features(
                    rows, hasher, (it for some in few for it in whole(table, some))
                )
        for each in tables:
            yield each, self.blobs.put(each.sketch.to_bytes())

    def _ids(
        self, dataset: DatasetRecord, table: Sequence[Partition], hasher: Hasher
    ) -> tuple[Sketch, str]:
        """The sketch that the ledger names, unless it was made under another key."""
        blob = dataset.sketch or ""
        found = Sketch.from_bytes(self.blobs.get(blob))
        if found.key_id != hasher.key_id:
            found = sketch(_keys_and_outcomes(table), self.key)
            blob = self.blobs.put(found.to_bytes())
        return found, blob

    def _table(self, dataset: DatasetRecord) -> Sequence[Partition]:
        """With a row for each of its sketch's."""
        table = table_of(dataset)
        return [WithGaps(self.blobs, table)] if table.erased else partitions_of(self.blobs, table)

    def _with_engine(self, work: Callable[[AsyncEngine], Awaitable[T]]) -> T:
        return with_engine(self.settings, self.service, work)


def _keys_and_outcomes(table: Sequence[Partition]) -> pl.DataFrame:
    return whole(table, pl.col(f"^(entity|anchor|target|split|{Role.LABEL.prefix}.*)$"))


async def _merge_some(engine: AsyncEngine) -> bool:
    async with index.locked(engine) as connection:
        return await numbering.merge_some(connection)
