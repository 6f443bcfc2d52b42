"""The job that follows an erasure: nothing that a project holds keeps its entities' rows.

It is a comparison of the ledger with the store, and keeps no state of its own. So it also finds
tables and files that came later, and does again what a restore has undone.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from troth_contracts.erasures import BlobReplaced, ErasureRecord
from troth_contracts.errors import DataLoss, FailedPrecondition, TooLarge, TrothError
from troth_contracts.files import FileRecord, StoredTable
from troth_domain import erasures, files
from troth_domain.blob_fields import Use
from troth_domain.datasets import DATASETS
from troth_domain.erasures import LIST_PARTS
from troth_domain.evaluations import EVALUATIONS
from troth_domain.files import FILES
from troth_domain.holdings import Holding, Holdings
from troth_domain.replacements import REPLACEMENTS
from troth_ledger.canonical import content_id
from troth_protocol_registry.overlap.tracker import OverlapTracker
from troth_protocol_registry.storage import uploads
from troth_protocol_registry.storage.deleting import Deleter
from troth_protocol_registry.storage.work import Eraser
from troth_runtime.blobs import Fate
from troth_runtime.jobs.workers import Workers
from troth_runtime.runtime import Runtime
from troth_tables.erasure import erasure_blob, list_key


@dataclass
class Erasing:
    """One pass over a project."""

    runtime: Runtime
    workers: Workers
    deleter: Deleter
    overlaps: OverlapTracker
    secret: bytes
    erasures: Sequence[ErasureRecord]
    """Those that delete, oldest first."""
    holdings: Holdings
    found_a_file: bool = False
    damage: TrothError | None = None
    """The first blob that could not be read. It holds up none of the others."""
    _searched: dict[tuple[str, ...], bool | None] = field(default_factory=dict)

    async def must_wait(self) -> bool:
        """An evaluation that was accepted earlier judges the rows that it was accepted for."""
        records = await self.runtime.current()
        for job in await records.list(EVALUATIONS, status="running"):
            later = [it for it in self.erasures if it.position > job.position]
            if later and erasures.in_force(later, [await records.get(DATASETS, job.dataset_id)]):
                return True
        return False

    async def release(self, after: int) -> list[Holding]:
        """Replace or drop what was named after a position. Returns the uploads that must wait."""
        due = [holding for holding in self._own() if holding.position > after]
        return [holding for holding in due if not await self._release_in_full(holding)]

    async def repair(self) -> None:
        """Write again what a blob store from before an erasure lacks."""
        blobs, records = self.runtime.blobs, self.runtime.records()
        for erasure in self.erasures:
            if not await asyncio.to_thread(blobs.copies, erasure.digest):
                parts = await records.list(LIST_PARTS, erasure_id=erasure.erasure_id)
                key = list_key(self.secret, self.runtime.project)
                await asyncio.to_thread(blobs.put, erasure_blob(erasures.hashes_in(parts), key))
        for holding in self._own():
            if holding.earlier and not await asyncio.to_thread(self.deleter.is_stored, holding):
                await self._write_again(holding)

    async def orphans(self) -> dict[str, Fate]:
        """The blobs that no entry names, as a refused request leaves them, and that hold a key."""
        stored = await asyncio.to_thread(lambda: {it.digest for it in self.runtime.blobs.listing()})
        released = {it.blob for it in self.holdings.erased.values()}
        found: dict[str, Fate] = {}
        for blob in sorted(stored - await self.deleter.needed() - released):
            with suppress(FailedPrecondition):
                if await self._in_file(self.erasures, blob):
                    found[blob] = "replaced"
        return found

    async def _release_in_full(self, holding: Holding) -> bool:
        """Another replica may replace the blob first, and know of fewer erasures."""
        while True:
            try:
                if not await self._release(holding):
                    return False
            except (DataLoss, FailedPrecondition, TooLarge) as error:
                if await self._is_held(holding):
                    self.damage = self.damage or error
            successor = self.holdings.successors.get((holding.record_id, holding.blob))
            if successor is None or successor.position <= holding.position:
                return True
            holding = successor

    async def _release(self, holding: Holding) -> bool:
        run, covering = self.workers.run, self._covering(holding)
        if not covering or not await self._is_held(holding):
            return True
        eraser = self._eraser_for(holding)
        if holding.use is Use.TABLE and (table := holding.table):
            is_done = table.erased and table.erased.position >= eraser.position
            if not is_done and await run(eraser.in_table, table):
                await self.overlaps.keep_sketches(self.runtime, holding.record_id)
                await self._replace(holding, table=await run(eraser.table, table))
        elif holding.use is Use.UPLOAD:
            return await self._release_upload(holding, covering)
        elif holding.use is Use.PINNED:
            if await self._in_file(covering, holding.blob) is not False:
                await self._replace(holding)
        elif holding.use in (Use.HANDOUT, Use.ROSTER):
            job = holding.record_id
            roster = self.holdings.rosters.get((job, holding.blob), holding.blob)
            if (job, roster) in self.holdings.erased or await run(eraser.in_roster, roster):
                await self._replace(holding)
        elif rewritten := await self._rewritten(eraser, holding):
            await self._replace(holding, rewritten=rewritten)
        return True

    async def _release_upload(self, holding: Holding, covering: Sequence[ErasureRecord]) -> bool:
        file = await self.runtime.get(FILES, holding.record_id)
        unused_since = None
        if holding.position > max(it.launched_position or 0 for it in covering):
            # It came after the erasure, so whoever sent it has yet to bind it.
            kept_for = timedelta(days=self.runtime.settings.upload_days)
            unused_since = await self.runtime.now() - files.noting_interval(kept_for)
            if files.is_used_since(file, unused_since):
                return False
        if not (covering := await self._covering_file(file, covering)):
            return True
        if await self._in_file(covering, file.digest) is False:
            return True
        self.found_a_file = True
        return await uploads.remove(self.runtime, file, "erased", unused_since)

    async def _covering_file(
        self, file: FileRecord, covering: Sequence[ErasureRecord]
    ) -> Sequence[ErasureRecord]:
        """A confined erasure leaves a file from which only other tables were made."""
        made = self.holdings.made_from.get((file.project, file.digest), ())
        return [it for it in covering if not made or any(self._covers(it, id_) for id_ in made)]

    async def _in_file(self, covering: Sequence[ErasureRecord], blob: str) -> bool | None:
        """None if it cannot be read."""
        eraser = self._eraser(covering, self._datasets())
        if (asked := (blob, *eraser.lists)) not in self._searched:
            try:
                self._searched[asked] = await self.workers.run(eraser.in_file, blob)
            except (DataLoss, TooLarge):
                self._searched[asked] = None
        return self._searched[asked]

    async def _rewritten(self, eraser: Eraser, holding: Holding) -> str | None:
        if holding.use is Use.ALERTS:
            return await self.workers.run(eraser.alerts, holding.blob)
        if holding.use is Use.LIST:
            return await self.workers.run(eraser.plain_list, holding.blob)
        return None

    async def _write_again(self, holding: Holding) -> None:
        eraser = self._eraser_for(holding)
        for earlier in holding.earlier:
            if await asyncio.to_thread(self.deleter.is_stored, earlier):
                if earlier.table:
                    table = await self.workers.run(eraser.table, earlier.table)
                    if table.blob != holding.blob or _gaps(table) != _gaps(holding.table):
                        await self._replace(holding, table=table)
                elif (rewritten := await self._rewritten(eraser, earlier)) != holding.blob:
                    await self._replace(holding, rewritten=rewritten)
                return

    async def _replace(self, holding: Holding, **new: Any) -> None:
        """Of two replicas that replace the same blob, the first stands."""
        event = BlobReplaced(
            replacement_id=content_id("rpl", [holding.record_id, holding.blob, holding.position]),
            record_id=holding.record_id,
            blob=holding.blob,
            **new,
        )
        await self.runtime.create(self.runtime.caller, REPLACEMENTS, event)
        await self.deleter.holdings()

    async def _is_held(self, holding: Holding) -> bool:
        held = (await self.deleter.holdings()).held
        return held.get((holding.record_id, holding.blob)) is holding

    def _own(self) -> list[Holding]:
        """Datasets come first, since their gaps say which `target` ids are erased."""
        held = (it for it in self.holdings.held.values() if it.use is not Use.KEPT)
        own = [it for it in held if it.project == self.runtime.project]
        return sorted(own, key=lambda it: not it.record_id.startswith("dst"))

    def _covering(self, holding: Holding) -> Sequence[ErasureRecord]:
        if holding.use in (Use.UPLOAD, Use.LIST):
            return self.erasures
        return [it for it in self.erasures if self._covers(it, holding.record_id)]

    def _covers(self, erasure: ErasureRecord, record_id: str) -> bool:
        return not erasure.only or bool({*erasure.only} & {*self.holdings.lineage(record_id)})

    def _datasets(self, among: Sequence[str] | None = None) -> list[Holding]:
        """Those that have lost rows."""
        found = self.holdings.with_gaps.values()
        own = [it for it in found if it.project == self.runtime.project]
        return [it for it in own if among is None or it.record_id in among]

    def _eraser_for(self, holding: Holding) -> Eraser:
        parents = self.holdings.lineage(holding.record_id)[1:]
        datasets = self._datasets(parents) if parents and holding.use is Use.TABLE else []
        return self._eraser(self._covering(holding), datasets)

    def _eraser(self, covering: Sequence[ErasureRecord], datasets: list[Holding]) -> Eraser:
        return Eraser(
            self.runtime.blobs,
            self.secret,
            self.runtime.project,
            tuple(it.digest for it in covering),
            covering[-1].position,
            [it.table for it in datasets if it.table],
        )


def _gaps(table: StoredTable | None) -> str | None:
    return table.erased.gaps if table and table.erased else None
