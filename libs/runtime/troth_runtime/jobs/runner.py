"""Running jobs. Success, failure and timeout compete on the job's version, so one is recorded."""

import asyncio
import logging
import time
import traceback
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Generic, Protocol

from troth_contracts.errors import DataLoss, TrothError, Unavailable
from troth_contracts.events import Event, JobFailed, JobStarted
from troth_domain.jobs import ExpireJob, FinishJob, J, JobKind, StartJob
from troth_runtime.commands import loader
from troth_runtime.database import DATABASE_DOWN
from troth_runtime.jobs.subscribers import Delivery, subscribed
from troth_runtime.jobs.workers import GaveWay
from troth_runtime.runtime import Runtime
from troth_runtime.telemetry import metrics

log = logging.getLogger(__name__)

_WATCH_SECONDS = 2.0


class JobRunner(Generic[J]):
    """Runs the jobs of one kind, and fails those that are overdue.

    `work` returns the events that end its turn. It is tried again if it raises Unavailable or its
    process dies. Any other error fails the job at once, since it would only recur.
    """

    def __init__(
        self, runtime: Runtime, kind: JobKind[J], work: Callable[[J], Awaitable[Sequence[Event]]]
    ) -> None:
        self.consumer = kind.consumer
        self._runtime = runtime
        self._kind = kind
        self._work = work
        self._gave_way = deque[int](maxlen=1000)
        """The launches that this replica stopped, which go on with the same attempt."""
        for event in kind.records.events:
            if issubclass(event, JobFailed):
                metrics.EVENTS_APPENDED.labels(event.kind)  # From 0, so that the first one shows.
        runtime.run_in_background(self._sweep())

    async def handle(self, request: Delivery[Event]) -> None:
        runtime, kind = self._runtime.within(request.event.project), self._kind
        job_id, launch = request.event.event_subject(), request.entry.position
        load = loader(kind.records, job_id)
        resumed = launch in self._gave_way
        start = StartJob(runtime.caller, launch, runtime.settings.job_attempts, resumed)
        begun = await runtime.execute(start, kind.start, load, await runtime.at(launch))
        if not any(isinstance(event, JobStarted) for event in begun.events):
            return
        job = begun.state
        if resumed:
            self._gave_way.remove(launch)
        try:
            with metrics.JOB_SECONDS.labels(kind.records.name).time():
                events = await self._unless_ended(runtime, job_id, launch, self._work(job))
        except GaveWay:
            self._gave_way.append(launch)
            raise
        except Exception as error:
            passing = isinstance(error, (Unavailable, *DATABASE_DOWN))
            if passing and start.attempt(job) < start.max_attempts:
                raise
            events = [kind.failed(job, f"job_failed:{reason_of(error, job_id)}")]
        finish = FinishJob(runtime.caller, launch, events)
        await runtime.execute(finish, kind.finish, load, await runtime.at(begun.position))

    async def _unless_ended(
        self, runtime: Runtime, job_id: str, launch: int, work: Awaitable[Sequence[Event]]
    ) -> Sequence[Event]:
        """Stop working on a job that was cancelled, timed out, or finished by another worker."""
        task = asyncio.ensure_future(work)
        try:
            with runtime.projector.watching(job_id) as positions:
                task.add_done_callback(lambda _: positions.put_nowait(0))
                while True:
                    heard = 0
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_WATCH_SECONDS):
                            heard = await positions.get()
                    if task.done():
                        return task.result()
                    with suppress(Unavailable, *DATABASE_DOWN):
                        job = await runtime.get(self._kind.records, job_id, at=heard)
                        if not self._kind.awaits(job, launch):
                            return []
        finally:
            task.cancel()

    async def _sweep(self) -> None:
        runtime, kind = self._runtime, self._kind
        allowed = timedelta(seconds=runtime.settings.job_deadline_seconds)
        first_seen: dict[int | None, float] = {}
        while True:
            await asyncio.sleep(min(_WATCH_SECONDS, allowed.total_seconds()))
            with suppress(Unavailable, *DATABASE_DOWN):
                running = await runtime.records().everywhere().list(kind.records, status="running")
                now, tick = await runtime.now() if running else datetime.now(UTC), time.monotonic()
                launches = (job.launched_position for job in running)
                first_seen = {launch: first_seen.get(launch, tick) for launch in launches}
                oldest = now - min((job.launched_at or now for job in running), default=now)
                metrics.OLDEST_JOB_SECONDS.labels(kind.records.name).set(oldest.total_seconds())
                for job in running:
                    watched = timedelta(seconds=tick - first_seen[job.launched_position])
                    expire = ExpireJob(runtime.within(job.project).caller, now, allowed, watched)
                    if kind.expire(expire, job):
                        load = loader(kind.records, kind.id_of(job))
                        await runtime.execute(expire, partial(self._expire, job), load)

    def _expire(self, seen: J, command: ExpireJob, job: J) -> list[Event]:
        same_launch = job.launched_position == seen.launched_position
        return self._kind.expire(command, job) if same_launch else []


class Runner(Protocol):
    """Whatever does the work that one durable consumer delivers."""

    @property
    def consumer(self) -> str: ...

    async def handle(self, delivery: Delivery[Any], /) -> None: ...


def running_jobs(runtime: Runtime, *runners: Runner) -> AbstractAsyncContextManager[None]:
    """Take each runner's jobs from its consumer, as many at once as there are workers."""
    handlers = {runner.consumer: runner.handle for runner in runners}
    # A job that gives way may cost an attempt, if another replica takes it up.
    fast_lane = runtime.settings.job_attempts > 1
    return subscribed(runtime, handlers, runtime.settings.workers, fast_lane=fast_lane)


def reason_of(error: Exception, job_id: str) -> str:
    if isinstance(error, DataLoss):
        metrics.DATA_LOSS.inc()
    if isinstance(error, TrothError):
        return error.reason
    if isinstance(error, DATABASE_DOWN):
        return "storage_unavailable"
    # An exception's message may quote a user's rows, so only its type and frames are logged.
    told = "".join(traceback.format_exception(error)).splitlines()
    frames = [line.strip() for line in told if line.lstrip().startswith('File "')]
    log.error("job %s crashed with %s at %s", job_id, type(error).__name__, " > ".join(frames))
    return "internal_error"
