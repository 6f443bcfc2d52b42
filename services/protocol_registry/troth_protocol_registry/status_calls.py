"""Answering the console, which asks over NATS how holdouts and studies stand. It spends nothing."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from troth_contracts.console import STATUS_SECONDS, StatusCall, Statuses
from troth_contracts.errors import TrothError
from troth_contracts.holdouts import HoldoutStatus
from troth_domain.datasets import DATASETS
from troth_domain.studies import STUDIES, progress
from troth_protocol_registry.handlers.looks import Looks
from troth_runtime.database import DATABASE_DOWN
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime


class StatusCalls:
    def __init__(self, runtime: Runtime, looks: Looks) -> None:
        self._runtime = runtime
        self._looks = looks
        # Readers take turns, so that however many there are, a real look finds a connection free.
        self._turn = asyncio.Semaphore(2)
        self._working: set[asyncio.Task[None]] = set()

    async def answer(self, request: bytes) -> Statuses:
        call = StatusCall.model_validate_json(request)
        records = await self._runtime.within(call.project).current()
        studies = await records.get_each(STUDIES, call.study_ids)
        now = await self._runtime.now() if studies else None
        return Statuses(
            holdouts=await self._holdouts(records, call.dataset_ids),
            studies={id_: progress(study, now) for id_, study in studies.items() if now},
        )

    async def _holdouts(
        self, records: ReadModel, dataset_ids: Sequence[str]
    ) -> dict[str, HoldoutStatus]:
        """Those that are known in time. A comparison of rows that is under way by then goes on,
        and is stored for the next call."""
        found: dict[str, HoldoutStatus] = {}
        datasets = await records.get_each(DATASETS, dataset_ids)
        deadline = time.monotonic() + STATUS_SECONDS

        async def work() -> None:
            async with self._turn:
                for id_ in dataset_ids:
                    if time.monotonic() < deadline:
                        with suppress(TrothError, *DATABASE_DOWN):
                            found[id_] = await self._looks.status(records, datasets[id_])

        if datasets:
            self._working.add(task := asyncio.create_task(work()))
            task.add_done_callback(self._working.discard)
            await asyncio.wait([task], timeout=STATUS_SECONDS)
        return dict(found)
