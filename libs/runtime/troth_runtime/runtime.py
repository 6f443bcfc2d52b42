"""A domain service's hold on the system: its projection, its way to append, and the blobs."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from nats.aio.client import Client
from sqlalchemy.ext.asyncio import AsyncEngine

from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.errors import Unavailable
from troth_contracts.events import Event
from troth_contracts.ledger import Conflict
from troth_contracts.storage import STORAGE
from troth_contracts.topology import EVENTS
from troth_domain.blob_fields import blobs_named
from troth_domain.collections import Collection, R
from troth_domain.commands import Caller, Create, create
from troth_domain.projects import PROJECTS, not_found, project_id
from troth_runtime import bus
from troth_runtime.blobs import Blobs
from troth_runtime.cancelling import cancel_all
from troth_runtime.commands import C, Decide, Executed, Load, S, drafts_of, finder
from troth_runtime.database import Pool, open_engine
from troth_runtime.ledger_client import LedgerClient
from troth_runtime.named_blobs import hold_all
from troth_runtime.projection.batch import Projection
from troth_runtime.projection.projector import Projector
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.settings import Settings
from troth_runtime.telemetry import metrics

log = logging.getLogger(__name__)

MIGRATIONS = (Path(__file__).parent / "projection" / "migrations",)

_CONFLICT_RETRIES = 40


@dataclass
class Runtime:
    name: str
    settings: Settings
    nats: Client
    engine: AsyncEngine
    """For the service's tables other than its projection."""
    ledger: LedgerClient
    projector: Projector
    blobs: Blobs
    checks: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Each raises Unavailable while a part of the service is not ready."""
    project: str = DEFAULT_PROJECT
    """The one whose records it reads. `within` gives the same runtime in another."""
    _added_projects: set[str] = field(default_factory=lambda: {DEFAULT_PROJECT})
    _quota_locks: dict[tuple[str, str], asyncio.Lock] = field(default_factory=dict)
    _tasks: list[asyncio.Task[None]] = field(default_factory=list)

    @property
    def caller(self) -> Caller:
        """The service itself, as the giver of a command."""
        return Caller.service(self.name, self.project)

    def within(self, project: str) -> Self:
        return self if project == self.project else replace(self, project=project)

    async def enter(self, project: str) -> Self:
        """As `within`, for a name that a caller gave. A project is never removed."""
        entered = self.within(project)
        if project not in self._added_projects:
            if not await (await entered.current()).find(PROJECTS, project_id(project)):
                raise not_found(project)
            self._added_projects.add(project)
        return entered

    def quota_lock(self, counted: Collection[Any]) -> asyncio.Lock:
        """Held from counting the project's records until one more is appended."""
        return self._quota_locks.setdefault((self.project, counted.name), asyncio.Lock())

    def records(self) -> ReadModel:
        """The projection as it stands."""
        return ReadModel(self.projector.reader, self.project)

    async def current(self) -> ReadModel:
        """The projection, once it holds every write that was acknowledged before this call."""
        await self.projector.catch_up()
        return self.records()

    async def at(self, position: int) -> ReadModel:
        """The projection, once it has reached `position`."""
        await self.projector.reach(position)
        return self.records()

    async def get(self, collection: Collection[R], id_: str, *, at: int | None = None) -> R:
        """One record, as of the ledger's head, or as of the position `at` or later."""
        return await (await (self.current() if at is None else self.at(at))).get(collection, id_)

    async def now(self) -> datetime:
        """The earlier of two clocks, so that one replica's wrong clock makes nothing due."""
        in_database = await self.projector.reader.now()
        return min(in_database, datetime.now(UTC))

    async def execute(
        self, command: C, decide: Decide[C, S], load: Load[S], records: ReadModel | None = None
    ) -> Executed[S]:
        """Load, decide and append, and do so again whenever what was loaded has changed.

        The first try reads `records`, if given, so that nothing which they hold is fetched twice.
        """
        for retry in range(_CONFLICT_RETRIES):
            records = records or await self.within(command.caller.project).current()
            state = await load(records)
            if not (events := command.caller.stamp(decide(command, state))):
                return Executed(state, events, self.projector.cursor.position)
            await self._hold_blobs(events, records)
            drafts, expected = drafts_of(events, command.caller.subject, records.expected)
            try:
                appended = await self.ledger.append(drafts, expected)
            except Conflict:
                records = None
                await asyncio.sleep(random.uniform(0, 0.002 * retry))
            else:
                for event in events:
                    metrics.EVENTS_APPENDED.labels(event.kind).inc()
                return Executed(state, events, max(entry.position for entry in appended))
        raise contended()

    async def _hold_blobs(self, events: Sequence[Event], records: ReadModel) -> None:
        """An entry never names a blob that is being deleted.

        A deletion condemns its copies, appends, and then spares whatever an earlier entry needs.
        An append that follows its entry has read its version, and so sees its markers here.
        """
        named = [each for event in events for each in blobs_named(event)]
        if named and await records.pin(STORAGE):
            await asyncio.to_thread(hold_all, self.blobs, named)

    async def create(self, caller: Caller, collection: Collection[R], event: Event) -> R:
        """Append `event` unless its record exists, and return that record."""
        id_ = event.event_subject()
        done = await self.execute(Create(caller, event), create, finder(collection, id_))
        return done.state or await self.within(caller.project).get(
            collection, id_, at=done.position
        )

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until the service stops. If it crashes, the service is no longer ready."""
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def check_ready(self) -> None:
        for task in self._tasks:
            if task.done() and (error := task.exception()):
                log.error("a background task crashed", exc_info=error)
                raise Unavailable("task_crashed", f"A part of {self.name} crashed. Restart it.")
        try:
            await asyncio.wait_for(self.projector.catch_up(), 2)
        except TimeoutError:
            raise Unavailable("projection_behind", f"{self.name} is catching up.") from None
        for check in self.checks:
            await check()

    async def stop(self) -> None:
        await cancel_all(self._tasks)


def contended() -> Unavailable:
    return Unavailable("contended", "Other writers kept changing the same records. Try again.")


@asynccontextmanager
async def open_runtime(
    name: str, settings: Settings, projection: Projection
) -> AsyncIterator[Runtime]:
    async with (
        bus.connect(settings, name) as nats,
        Pool(settings, name, 4) as pool,
        open_engine(settings, name, 2) as engine,
    ):
        ledger = LedgerClient(nats, name)
        projector = Projector(pool, ledger, projection)
        runtime = Runtime(name, settings, nats, engine, ledger, projector, Blobs(settings.blob_url))
        metrics.PROJECTION_POSITION.labels(name).set_function(lambda: projector.cursor.position)
        await nats.subscribe(EVENTS, cb=projector.receive)
        runtime.run_in_background(projector.follow())
        try:
            yield runtime
        finally:
            await runtime.stop()


def rebuilder(name: str, projection: Projection) -> Callable[[Settings], Awaitable[int]]:
    async def rebuild(settings: Settings) -> int:
        async with bus.connect(settings, name) as nats, Pool(settings, name, 2) as pool:
            return await Projector(pool, LedgerClient(nats, name), projection).rebuild()

    return rebuild
