"""The registry's background work on the blob store: erasures, expiry, and a probe."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from troth_contracts.erasures import ErasureCompleted, ErasureFailed, ErasureRecord
from troth_contracts.errors import TrothError, Unavailable
from troth_domain import erasures, files
from troth_domain.blob_fields import Use
from troth_domain.erasures import ERASURES, EndErasure
from troth_domain.files import FILES
from troth_domain.holdings import Holding
from troth_protocol_registry.overlap.tracker import OverlapTracker
from troth_protocol_registry.storage import uploads
from troth_protocol_registry.storage.deleting import Deleter
from troth_protocol_registry.storage.erasing import Erasing
from troth_runtime.blobs import Fate
from troth_runtime.commands import loader
from troth_runtime.database import DATABASE_DOWN
from troth_runtime.jobs.runner import reason_of
from troth_runtime.jobs.workers import Workers
from troth_runtime.runtime import Runtime
from troth_runtime.telemetry import metrics

log = logging.getLogger(__name__)

_POLL_SECONDS = 3.0
_PROBE_SECONDS = 30
_DRAFTS_LAST = timedelta(hours=1)


class Sweeper:
    def __init__(
        self, runtime: Runtime, workers: Workers, overlaps: OverlapTracker, secret: bytes
    ) -> None:
        self.deleter = Deleter(runtime)
        self._runtime = runtime
        self._erasing = partial(
            Erasing, workers=workers, deleter=self.deleter, overlaps=overlaps, secret=secret
        )
        kept_for = timedelta(days=runtime.settings.upload_days)
        self._round_seconds = min(files.noting_interval(kept_for).total_seconds(), 3600)
        self._woken = asyncio.Event()
        self._next_round = 0.0
        self._store_failures = Counter[str]()
        self._passed: dict[str, tuple[int, int]] = {}
        """By project: its newest launch at this round's last pass, and how far that pass looked."""
        self._expired_through = 0
        runtime.run_in_background(self._run())
        runtime.run_in_background(self._probe())

    def wake(self) -> None:
        self._woken.set()

    async def _run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _POLL_SECONDS)
            self._woken.clear()
            if time.monotonic() > self._next_round:
                self._passed.clear()
                is_done = await _tried("expiring uploads", self._expire)
                self._next_round = time.monotonic() + self._round_seconds / (1 if is_done else 6)
            await _tried("erasing", self._erase)

    async def _probe(self) -> None:
        while True:
            await _tried("writing", partial(asyncio.to_thread, self._runtime.blobs.probe))
            await asyncio.sleep(_PROBE_SECONDS)

    async def _expire(self) -> None:
        runtime = self._runtime
        await asyncio.to_thread(runtime.blobs.clear_drafts, await runtime.now() - _DRAFTS_LAST)
        await uploads.expire(runtime, self.deleter)
        if await (await runtime.current()).everywhere().list(FILES, status="expired", limit=1):
            holdings = await self.deleter.holdings()
            due = [blob for blob, at in holdings.expired.items() if at > self._expired_through]
            position = holdings.position
            await self.deleter.delete(dict.fromkeys(due, "expired"), "expiry")
            self._expired_through = position

    async def _erase(self) -> None:
        records, by_project = self._runtime.records().everywhere(), defaultdict(list)
        deleting = {"running", "succeeded", "failed"}
        found = await records.list(ERASURES, status=deleting, oldest_first=True)
        for erasure in found:
            by_project[erasure.project].append(erasure)
        launches = [it.launched_at for it in found if it.launched_at and it.status != "succeeded"]
        age = (await self._runtime.now() - min(launches)).total_seconds() if launches else 0
        metrics.OLDEST_JOB_SECONDS.labels("erasure").set(age)
        for project, own in by_project.items():
            await _tried("an erasure", partial(self._pass, self._runtime.within(project), own))

    async def _pass(self, runtime: Runtime, own: Sequence[ErasureRecord]) -> None:
        """After a launch, and once in each round, it also checks the store against the ledger."""
        project, holdings = runtime.project, await self.deleter.holdings()
        position, launch = holdings.position, max(it.launched_position or 0 for it in own)
        last_launch, seen = self._passed.get(project, (0, 0))
        is_full, newest = launch != last_launch, holdings.last_named.get(project, 0)
        erasing = self._erasing(runtime, erasures=own, holdings=holdings)
        if (not is_full and newest <= seen) or await erasing.must_wait():
            return
        self._passed.pop(project, None)  # If this pass breaks off, the next is a full one.
        unfinished = [it for it in own if it.status != "succeeded"]
        after = 0 if unfinished else (own[-1].through or 0) if is_full else seen
        try:
            through = await self._delete_rows(erasing, after, is_full, position)
        except Exception as error:
            if self._is_passing(error, project):
                raise
            reason = f"job_failed:{reason_of(error, own[-1].erasure_id)}"
            log.error("an erasure has left rows behind: %s", reason)
            for each in unfinished:
                await _end(runtime, each, ErasureFailed(erasure_id=each.erasure_id, reason=reason))
        else:
            for each in unfinished or (own[-1:] if is_full and newest > after else ()):
                done = ErasureCompleted(erasure_id=each.erasure_id, through=through)
                await _end(runtime, each, done)
        self._passed[project] = launch, position
        del self._store_failures[project]

    def _is_passing(self, error: Exception, project: str) -> bool:
        """A store that goes on refusing fails the erasure, so that whoever waits is told why."""
        if isinstance(error, Unavailable) and error.reason.startswith("blobs_"):
            self._store_failures[project] += 1
            return self._store_failures[project] < self._runtime.settings.job_attempts
        return isinstance(error, (Unavailable, *DATABASE_DOWN))

    async def _delete_rows(self, erasing: Erasing, after: int, is_full: bool, position: int) -> int:
        """Returns the position through which nothing holds them now."""
        holdings, project = erasing.holdings, erasing.runtime.project
        dealt_with = set() if is_full else set(holdings.erased)
        if is_full:
            await erasing.repair()
        waiting = await erasing.release(after)
        erased = [it for key, it in holdings.erased.items() if key not in dealt_with]
        fates = await asyncio.to_thread(self._fates, [it for it in erased if it.project == project])
        deleted = await self.deleter.delete(fates, "erasure")
        if not after or erasing.found_a_file or (is_full and deleted):
            await self.deleter.delete(await erasing.orphans(), "erasure")
        if erasing.damage:
            raise erasing.damage
        return min([position, *(it.position - 1 for it in waiting)])

    def _fates(self, erased: list[Holding]) -> dict[str, Fate]:
        """A list of partitions has no key, and stays so that they can be found after a restore."""
        fates: dict[str, Fate] = {}
        for holding in erased:
            if self._runtime.blobs.copies(holding.blob):
                rewritten = holding.use in (Use.TABLE, Use.ALERTS, Use.LIST)
                fate: Fate = "replaced" if rewritten else "erased"
                fates |= dict.fromkeys(self.deleter.parts(holding), fate)
        return fates


async def _end(
    runtime: Runtime, erasure: ErasureRecord, event: ErasureCompleted | ErasureFailed
) -> None:
    command = EndErasure(runtime.caller, erasure.launched_position, event)
    await runtime.execute(command, erasures.end, loader(ERASURES, erasure.erasure_id))


async def _tried(doing: str, work: Callable[[], Awaitable[None]]) -> bool:
    try:
        await work()
    except (TrothError, *DATABASE_DOWN) as error:
        log.warning("%s will be tried again: %s", doing, reason_of(error, doing))
        return False
    return True
