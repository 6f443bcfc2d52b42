"""Keeps the overlap index level with the ledger, and reads it for a look."""

import asyncio
import logging
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from troth_contracts.datasets import DatasetRecord
from troth_contracts.erasures import SketchesKept
from troth_contracts.errors import TrothError
from troth_domain.datasets import DATASETS, table_of
from troth_domain.overlap_sources import KEPT_SKETCHES, OVERLAP_SOURCES, OverlapSource, kept_id
from troth_domain.scores import SCORES
from troth_domain.snapshots import SNAPSHOTS
from troth_domain.standing import EVENTS, Overlap, Part
from troth_domain.studies import BATCHES, look_dataset_id
from troth_protocol_registry.overlap import index, numbering
from troth_protocol_registry.overlap.index import IndexedSource, Link
from troth_protocol_registry.overlap.work import BatchKeys, Indexer, SourceKeys
from troth_records.partitions import WithGaps
from troth_runtime.database import DATABASE_DOWN, storage_error
from troth_runtime.jobs.workers import Workers
from troth_runtime.runtime import Runtime
from troth_tables.overlap import matching
from troth_tables.overlap.hashes import Hasher
from troth_tables.overlap.sketch import Kind
from troth_tables.studies import ROW

log = logging.getLogger(__name__)

_SOURCES_AT_ONCE = 100
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 5
_QUIET_SECONDS = 5
"""Merging waits so long after the last source, since more scores or a look often follow it."""


class OverlapTracker:
    """A source that cannot be indexed stops all receipts: a reused holdout could look fresh."""

    def __init__(self, runtime: Runtime, worker: Workers, key: bytes) -> None:
        self._runtime = runtime
        self._worker = worker
        self._indexer = Indexer(runtime.settings, runtime.name, runtime.blobs, key)
        self._key_id = Hasher(key).key_id
        # The index has its own lock. Taking turns only spares this process repeating its work.
        self._turn = asyncio.Lock()
        runtime.run_in_background(self._keep_level())

    async def of(self, dataset: DatasetRecord) -> dict[Part, Overlap]:
        """The parts of other tables that hold some of the dataset's test targets."""
        head = await self._catch_up()
        while True:
            async with self._runtime.engine.connect() as connection:
                links = await index.links(connection, dataset.dataset_id, head)
            links = [link for link in links if not _in_the_same_study(dataset, link.theirs.owner)]
            if all(link.masks is not None for link in links):
                return _by_part(links)
            await self._compare(dataset, links)

    async def rows_in_study(self, dataset: DatasetRecord) -> NDArray[np.int64]:
        """For each target of a study's look, its place in the order of sealing."""
        table = WithGaps(self._runtime.blobs, table_of(dataset))
        return (await asyncio.to_thread(table.load, [ROW]))[ROW].to_numpy()

    async def keep_sketches(self, runtime: Runtime, record_id: str) -> None:
        """Put on the ledger those that are made from a table which is about to lose rows."""
        records = await runtime.current()
        built = {it.dataset_id for it in await records.list(DATASETS, snapshot_id=record_id)}
        for source in await records.list(OVERLAP_SOURCES):
            is_book = source.backtest_id and source.dataset_id in built
            if is_book or (
                record_id in (source.dataset_id, source.batch_id) and not source.backtest_id
            ):
                id_ = kept_id(source, self._key_id)
                if not await records.find(KEPT_SKETCHES, id_):
                    keys = await self._load(source)
                    sketches = await self._worker.run(self._indexer.sketches_to_keep, keys)
                    event = SketchesKept(kept_id=id_, sketches=tuple(sketches))
                    await runtime.create(runtime.caller, KEPT_SKETCHES, event)

    async def _compare(self, dataset: DatasetRecord, links: Sequence[Link]) -> None:
        records = self._runtime.records().everywhere()
        books = {link.theirs.owner for link in links if link.theirs.kind is Kind.EVENTS}
        sources = await records.get_each(OVERLAP_SOURCES, books)
        through = {id_: it.outcomes_as_of for id_, it in sources.items() if it.outcomes_as_of}
        built = dataset.snapshot_id
        snapshot = await records.get(SNAPSHOTS, built) if built else None
        await self._worker.run(self._indexer.compare, dataset, snapshot, links, through)

    async def _catch_up(self) -> IndexedSource | None:
        """Index every source that the projection holds, and return the last."""
        async with self._turn:
            while True:
                async with self._runtime.engine.connect() as connection:
                    head = await index.head(connection)
                records = self._runtime.records().everywhere()
                after = head.position - 1 if head else 0
                sources = await records.list(
                    OVERLAP_SOURCES, after=after, oldest_first=True, limit=_SOURCES_AT_ONCE
                )
                if head and (not sources or _entry(sources[0]) != head.entry):
                    # The ledger has lost entries since, and their positions will be used again.
                    await index.clear(self._runtime.engine)
                    continue
                if not (new := sources[1:] if head else sources):
                    return head
                for each in new:
                    source = await self._load(each)
                    kept = await records.find(KEPT_SKETCHES, kept_id(each, self._key_id))
                    sketches = kept.sketches if kept else ()
                    if not await self._worker.run(self._indexer.add, head, source, sketches):
                        break
                    head = source.head

    async def _load(self, source: OverlapSource) -> SourceKeys | BatchKeys:
        records = self._runtime.records().everywhere()
        head = IndexedSource(source.position, _entry(source), self._key_id)
        if source.batch_id:
            return BatchKeys(head, await records.get(BATCHES, source.batch_id))
        dataset = await records.get(DATASETS, source.dataset_id or "")
        if source.backtest_id and source.outcomes_as_of:
            snapshot = await records.get(SNAPSHOTS, dataset.snapshot_id or "")
            return SourceKeys(
                head, source.backtest_id, dataset, book=(snapshot, source.outcomes_as_of)
            )
        scores = await records.get(SCORES, source.scores_id) if source.scores_id else None
        return SourceKeys(head, dataset.dataset_id, dataset, scores)

    async def _keep_level(self) -> None:
        """Ahead of need. Whoever asks for overlaps meets the same errors, and reports them."""
        head: IndexedSource | None = None
        level_at, merge_at = 0, None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if (position := self._runtime.projector.cursor.position) != level_at:
                    before, head = (
                        head,
                        head if await self._is_last(head) else await self._catch_up(),
                    )
                    level_at = position
                    merge_at = merge_at if head == before else time.monotonic() + _QUIET_SECONDS
                elif merge_at and time.monotonic() > merge_at and not await self._merge_some():
                    merge_at = None
            except (TrothError, *DATABASE_DOWN) as error:
                why = error if isinstance(error, TrothError) else storage_error(error)
                log.warning("the overlap index is behind: %s", why.reason)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _is_last(self, head: IndexedSource | None) -> bool:
        """Most entries add no source, and the projection's cache shows that with no query."""
        last = await self._runtime.records().everywhere().list(OVERLAP_SOURCES, limit=1)
        return head is not None and [_entry(each) for each in last] == [head.entry]

    async def _merge_some(self) -> bool:
        """It asks first, so that a registry with nothing to do starts no process."""
        async with self._runtime.engine.connect() as connection:
            due = numbering.due_to_merge(await numbering.runs(connection))
        if due:
            await self._worker.run(self._indexer.merge_some)
        return bool(due)


def _in_the_same_study(dataset: DatasetRecord, owner: str) -> bool:
    if (own := dataset.study) is None:
        return False
    earlier = (look_dataset_id(own.study_id, look) for look in range(1, own.look))
    return owner.startswith(own.study_id) or owner in earlier


def _entry(source: OverlapSource) -> str:
    return f"{source.position} {source.audit_id} {source.created_at.isoformat()}"


def _by_part(links: Sequence[Link]) -> dict[Part, Overlap]:
    found: dict[Part, Overlap] = {}
    for link in sorted(links, key=lambda link: list(Kind).index(link.theirs.kind)):
        kind = link.theirs.kind
        for split, targets in matching.as_integers(link.masks or b"").items():
            part = (link.theirs.owner, EVENTS if kind is Kind.EVENTS else split)
            before = found.get(part, Overlap(0, kind.value))
            found[part] = before._replace(targets=before.targets | targets)
    return found
