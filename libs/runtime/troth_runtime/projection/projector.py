"""Keeps a projection level with the ledger.

Entries normally arrive as the relay publishes them. Whatever is missing is fetched from the audit
service, so nothing here depends on delivery. Replicas share a projection, and race for its cursor.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from nats.aio.msg import Msg

from troth_contracts.errors import DataLoss, Unavailable
from troth_contracts.ledger import Entry, parse_entry
from troth_runtime.database import DATABASE_DOWN, Pool, storage_error
from troth_runtime.ledger_client import LedgerClient
from troth_runtime.postgres import Connection
from troth_runtime.projection import store
from troth_runtime.projection.batch import Batch, Projection
from troth_runtime.projection.cache import RecordCache
from troth_runtime.projection.reader import Reader

log = logging.getLogger(__name__)

_MAX_HEARD = 1000
_IDLE_SECONDS = 0.25
_POLL_EVERY = 8


class Projector:
    def __init__(self, pool: Pool, ledger: LedgerClient, projection: Projection) -> None:
        self._pool = pool
        self._ledger = ledger
        self._projection = projection
        self._lock = asyncio.Lock()
        self._heard: dict[int, Entry] = {}
        self._watchers: dict[str, set[asyncio.Queue[int]]] = {}
        self._passes_begun = self._last_pass_done = 0
        self._cache = RecordCache()
        self.reader = Reader(pool, self._cache)
        self.cursor = store.START
        """Where this process last saw the stored cursor."""

    async def receive(self, message: Msg) -> None:
        with suppress(DataLoss):  # The audit service's own copy is fetched in its place.
            entry = parse_entry(message.data)
            if entry.position > self.cursor.position and len(self._heard) < _MAX_HEARD:
                self._heard[entry.position] = entry
            for watcher in self._watchers.get(entry.subject, ()):
                watcher.put_nowait(entry.position)

    @contextmanager
    def watching(self, subject: str) -> Iterator[asyncio.Queue[int]]:
        """The positions of events about `subject`, as they arrive."""
        watcher = asyncio.Queue[int]()
        self._watchers.setdefault(subject, set()).add(watcher)
        try:
            yield watcher
        finally:
            self._watchers[subject].discard(watcher)
            if not self._watchers[subject]:
                del self._watchers[subject]

    async def catch_up(self) -> None:
        """Apply every append that was acknowledged before this call. Callers share a pass."""
        asked = self._passes_begun
        async with self._lock:
            if self._last_pass_done <= asked:
                self._passes_begun = this = self._passes_begun + 1
                async with self._pool.connection() as connection:
                    await self._fetch_to_head(connection)
                self._last_pass_done = this

    async def reach(self, position: int) -> None:
        """Apply everything up to `position`, with no round trip if it was all heard."""
        if self.cursor.position < position:
            await self._apply_heard()
        if self.cursor.position < position:
            await self.catch_up()

    async def follow(self) -> None:
        """Keep up in the background, so that nobody who asks has far to go."""
        tick = 0
        while True:
            try:
                await (self._apply_heard() if tick % _POLL_EVERY else self.catch_up())
            except Unavailable as error:
                log.warning("the projection is behind: %s", error.reason)
            except DATABASE_DOWN as error:
                log.warning("the projection is behind: %s", storage_error(error).reason)
            tick += 1
            await asyncio.sleep(_IDLE_SECONDS)

    async def rebuild(self) -> int:
        """Replay the ledger in one transaction, so that no decision reads half a projection."""
        async with self._transaction() as connection:
            await store.empty(connection, up_to_revision=store.REVISION)
            await self._fetch_to_head(connection)
        return self.cursor.position

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Connection]:
        async with (
            self._pool.connection() as connection,
            connection.transaction(isolation="read_committed"),
        ):
            yield connection

    async def _apply_heard(self) -> None:
        async with self._lock:
            entries: list[Entry] = []
            while entry := self._heard.pop(self.cursor.position + len(entries) + 1, None):
                entries.append(entry)
            if entries:
                async with self._pool.connection() as connection:
                    await self._apply(connection, entries)

    async def _fetch_to_head(self, connection: Connection) -> None:
        await self._read_cursor(connection)
        page = await self._ledger.read(self.cursor.position)
        head = page.head
        if head <= self.cursor.position and (head, page.head_hash) != self.cursor:
            raise _stopped(f"it holds an entry {self.cursor.position} that the ledger does not")
        await self._apply(connection, page.entries)
        while self.cursor.position < head:
            await self._apply(connection, (await self._ledger.read(self.cursor.position)).entries)
        self._heard = {at: entry for at, entry in self._heard.items() if at > self.cursor.position}

    async def _apply(self, connection: Connection, entries: list[Entry]) -> None:
        batch = Batch(self._projection, self.cursor, entries)
        batch.evolve(await store.read_records(connection, self._cache, batch.needs))
        if batch.end != batch.start:
            if await store.write(connection, self._cache, batch):
                self.cursor = batch.end
            else:
                await self._read_cursor(connection)
        if batch.stopped:
            raise _stopped(batch.stopped)

    async def _read_cursor(self, connection: Connection) -> None:
        """Records that an older release's rules made are dropped, and so made again."""
        cursor, revision = await store.read_cursor(connection, self._cache)
        if revision < store.REVISION:
            async with self._transaction() as emptying:
                await store.empty(emptying, up_to_revision=store.REVISION - 1)
            cursor, revision = await store.read_cursor(connection, self._cache)
        if revision > store.REVISION:
            self.cursor = store.START
            raise _stopped("a newer release has taken it over")
        self.cursor = cursor


def _stopped(why: str) -> Unavailable:
    return Unavailable(
        "projection_stopped",
        f"This service's projection has stopped, because {why}. Upgrade the service if the ledger "
        "is newer than it; otherwise run `troth verify` on an export, then `troth rebuild`.",
    )
