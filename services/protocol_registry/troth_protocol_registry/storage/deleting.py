"""What the ledger still needs, and deleting a blob that it does not.

1. Each copy is condemned in the store. Whoever writes or names those bytes later makes a new copy.
2. `storage.deletion_begun` is appended. That fails while the ledger is behind, and makes every
   append that names a blob, and that looked for markers too early, look again.
3. The ledger is read up to that entry, and the copies that it does not need are deleted.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal

from troth_contracts.errors import Unavailable
from troth_contracts.events import UnreadableEvent
from troth_contracts.ledger import FIRST_PREVHASH, Entry
from troth_contracts.storage import STORAGE, DeletionBegun
from troth_domain.commands import Command
from troth_domain.holdings import Holding, Holdings
from troth_protocol_registry.overlap import index
from troth_runtime.blobs import Copy, Fate
from troth_runtime.named_blobs import blobs_of
from troth_runtime.runtime import Runtime

_ENTRIES_AT_ONCE = 200
"""Requests are answered between pages."""


class Deleter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._blobs = runtime.blobs
        self._holdings, self._hash = Holdings(), FIRST_PREVHASH
        self._partitions: dict[str, list[str]] = {}
        self._reading = asyncio.Lock()

    async def holdings(self) -> Holdings:
        """As of the ledger's head. Only the first call reads the whole ledger."""
        async with self._reading:
            while True:
                holdings = self._holdings
                page = await self._runtime.ledger.read(holdings.position, _ENTRIES_AT_ONCE)
                follows = page.entries[0].prevhash if page.entries else page.head_hash
                if follows != self._hash:  # The ledger has lost its tail, and begun again.
                    self._holdings, self._hash = Holdings(), FIRST_PREVHASH
                    continue
                for entry in page.entries:
                    _apply(holdings, entry)
                    self._hash = entry.hash
                if holdings.position >= page.head:
                    return holdings

    async def needed(self, counts: Callable[[Holding], bool] = lambda _: True) -> set[str]:
        """The blobs of every holding that `counts`, and those of the overlap index."""
        held = list(filter(counts, (await self.holdings()).held.values()))
        async with self._runtime.engine.connect() as connection:
            indexed = await index.blobs(connection)
        return indexed | await asyncio.to_thread(self._needed, held)

    async def delete(
        self,
        fates: Mapping[str, Fate],
        cause: Literal["erasure", "expiry", "gc"],
        written_before: datetime | None = None,
    ) -> list[Copy]:
        """Delete those of these blobs that nothing needs, and return the copies that went."""

        def old_copies(digests: Iterable[str]) -> list[Copy]:
            found = (copy for digest in digests for copy in self._blobs.copies(digest))
            return [it for it in found if not written_before or it.written_at < written_before]

        def condemn(copies: list[Copy]) -> None:
            for copy in copies:
                self._blobs.condemn(copy, fates[copy.digest])

        def delete(copies: list[Copy]) -> list[Copy]:
            unchanged = [it for it in copies if it in old_copies([it.digest])]
            for copy in unchanged:
                self._blobs.delete(copy)
            return unchanged

        if not (copies := await asyncio.to_thread(old_copies, fates)):
            return []
        needed = await self.needed()
        if not (copies := [it for it in copies if it.digest not in needed]):
            return []
        await asyncio.to_thread(condemn, copies)
        begun = DeletionBegun(deletion_id=f"del_{secrets.token_hex(16)}", cause=cause)
        await self._runtime.execute(
            Command(self._runtime.caller), lambda *_: [begun], lambda it: it.pin(STORAGE)
        )
        needed = await self.needed()
        return await asyncio.to_thread(delete, [it for it in copies if it.digest not in needed])

    def parts(self, holding: Holding) -> list[str]:
        """The blobs that hold its rows. This blocks."""
        table = holding.table
        if table is None or table.partitions is None:
            return [holding.blob]
        if table.blob not in self._partitions:
            self._partitions[table.blob] = blobs_of(self._blobs, table)
        return self._partitions[table.blob]

    def is_stored(self, holding: Holding) -> bool:
        """This blocks."""
        copies = self._blobs.copies
        return bool(copies(holding.blob)) and all(map(copies, self.parts(holding)))

    def _needed(self, held: list[Holding]) -> set[str]:
        """A list of partitions that cannot be read stops all deleting."""
        needed: set[str] = set()
        for holding in held:
            wanted: Sequence[Holding] = [holding]
            if holding.earlier and not self.is_stored(holding):
                wanted = [it for it in (holding, *holding.earlier) if self._blobs.copies(it.blob)]
            needed.update(blob for it in wanted for blob in (it.blob, *self.parts(it)))
        return needed


def _apply(holdings: Holdings, entry: Entry) -> None:
    try:
        holdings.apply(entry)
    except UnreadableEvent as error:
        if not error.from_newer_release:
            raise
        raise Unavailable("newer_event", f"Nothing is deleted. {error.detail}") from error
