"""Opening each look of a study, once all its rows have matured and have their outcomes."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from weakref import WeakValueDictionary

from troth_contracts.errors import FailedPrecondition, TrothError
from troth_contracts.studies import StudyRecord
from troth_domain import studies
from troth_domain.erasures import ERASURES
from troth_domain.protocols import PROTOCOLS
from troth_domain.studies import BATCHES, STUDIES, OpenLook, StopStudy
from troth_protocol_registry.studies.loading import level_index, load_work
from troth_protocol_registry.studies.work import StudyWork
from troth_runtime.cancelling import cancel_all
from troth_runtime.commands import loader
from troth_runtime.database import DATABASE_DOWN
from troth_runtime.jobs.workers import Workers
from troth_runtime.runtime import Runtime

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 1.0
_RETRY_SECONDS = 5


class StudyWatch:
    """The ledger says when a look is due, so any replica may open it, and one of them does."""

    def __init__(self, runtime: Runtime, workers: Workers, key: bytes) -> None:
        self._runtime, self._workers, self._key = runtime, workers, key
        self._woken = asyncio.Event()
        self._turns = WeakValueDictionary[str, asyncio.Lock]()
        self._advancing: dict[str, asyncio.Task[None]] = {}
        self._indexing: set[asyncio.Task[None]] = set()

    def turn(self, study_id: str) -> asyncio.Lock:
        """The ledger orders batches. Taking turns only spares this process's own conflicts."""
        return self._turns.setdefault(study_id, asyncio.Lock())

    def wake(self) -> None:
        self._woken.set()

    def index_ahead(self, work: StudyWork) -> None:
        """Index a batch once it is answered. The next batch does so itself if this has not."""

        async def level() -> None:
            with suppress(TrothError, *DATABASE_DOWN):
                async with self.turn(work.study.study_id):
                    await level_index(self._runtime.within(work.study.project), self._workers, work)

        self._indexing.add(task := asyncio.create_task(level()))
        task.add_done_callback(self._indexing.discard)

    async def run(self) -> None:
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await self._woken.wait()
                self._woken.clear()
                with suppress(*DATABASE_DOWN):
                    await self._sweep()
        finally:
            await cancel_all([*self._advancing.values(), *self._indexing])

    async def _sweep(self) -> None:
        self._advancing = {id_: task for id_, task in self._advancing.items() if not task.done()}
        records = self._runtime.records().everywhere()
        if not (running := await records.list(STUDIES, status="running")):
            return
        protocols = await records.get_each(PROTOCOLS, {study.protocol_id for study in running})
        now = await self._runtime.now()
        for study in running:
            withdrawn = protocols[study.protocol_id].withdrawal and not study.report_id
            if (
                withdrawn or studies.due_look(study, now)
            ) and study.study_id not in self._advancing:
                self._advancing[study.study_id] = asyncio.create_task(self._advance(study))

    async def _advance(self, study: StudyRecord) -> None:
        """Open one look after another, each as soon as the one before is taken."""
        runtime = self._runtime.within(study.project)
        try:
            with runtime.projector.watching(study.study_id) as positions:
                heard = 0
                while True:
                    study = await runtime.get(STUDIES, study.study_id, at=heard)
                    now = await runtime.now()
                    await advance(runtime, self._workers, self._key, study, now)
                    if studies.awaited(study, now) != "look":
                        return
                    heard = await asyncio.wait_for(positions.get(), _RETRY_SECONDS)
        except TimeoutError:
            return
        except Exception as error:
            passing = isinstance(error, (TrothError, *DATABASE_DOWN))
            why = getattr(error, "reason", type(error).__name__)
            # An exception's message may quote a user's rows.
            level = logging.WARNING if passing else logging.ERROR
            log.log(level, "a look of %s could not be opened: %s", study.study_id, why)
            await asyncio.sleep(_RETRY_SECONDS)


async def advance(
    runtime: Runtime, workers: Workers, key: bytes, study: StudyRecord, now: datetime
) -> None:
    """Open the look that is due, if one is. A withdrawn protocol judges nothing new."""
    records, load = runtime.records(), loader(STUDIES, study.study_id)
    if (await records.get(PROTOCOLS, study.protocol_id)).withdrawal:
        with suppress(FailedPrecondition):  # A look has ended it first.
            await runtime.execute(
                StopStudy(runtime.caller, "protocol_withdrawn"), studies.stop, load
            )
    elif look := studies.due_look(study, now):
        work = await load_work(runtime, key, records, study)
        batches = await records.list(BATCHES, study_id=study.study_id, oldest_first=True)
        needed = [batch for batch in batches if studies.bears_on(batch, study, look)]
        erasures = await records.list(ERASURES)
        lists = [it.list_blob for it in erasures if it.status != "excluded" and not it.only]
        tables = await workers.run(work.gather, look, needed, lists)
        await runtime.execute(OpenLook(runtime.caller, look, now, tables), studies.open_look, load)
