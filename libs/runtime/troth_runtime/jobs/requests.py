"""Requesting a job, and waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Protocol, TypeVar

from troth_contracts.events import Event
from troth_domain.collections import Collection, R
from troth_domain.jobs import J, JobKind
from troth_runtime.commands import C, Decide, Load
from troth_runtime.runtime import Runtime, contended

_TRIES = 5


class _Resolved(Protocol):
    @property
    def job_id(self) -> str:
        """A hash of the inputs that the request resolves to."""


S = TypeVar("S", bound=_Resolved)


async def request_job(
    runtime: Runtime,
    kind: JobKind[J],
    command: C,
    decide: Decide[C, S],
    load: Load[S],
    check: Callable[[S], Awaitable[None]] | None = None,
) -> J:
    """The job that the request resolves to, launched unless it is running or has succeeded.

    `check` is the heavy work that may refuse a launch. A conflict does not repeat it, unless the
    request then resolves to other inputs.
    """
    quota = runtime.settings.quota_of(command.caller.project)

    async def check_quota(state: S) -> None:
        """By a reading of its own, since a running job's progress is no conflict."""
        if quota.running_jobs is not None and decide(command, state):
            running = await (await runtime.current()).list(kind.records, status="running")
            if state.job_id not in (ids := [kind.id_of(job) for job in running]):
                quota.check_jobs(kind.records.name, ids)

    for _ in range(_TRIES):
        records = await runtime.current()
        checked = await load(records)
        if check and decide(command, checked):
            await check_quota(checked)
            await check(checked)

        def decide_checked(command: C, state: S, job_id: str = checked.job_id) -> list[Event]:
            return list(decide(command, state)) if state.job_id == job_id else []

        async with (
            nullcontext() if quota.running_jobs is None else runtime.quota_lock(kind.records)
        ):
            await check_quota(checked)
            done = await runtime.execute(command, decide_checked, load, records)
        if done.state.job_id == checked.job_id:
            return await runtime.get(kind.records, checked.job_id, at=done.position)
    raise contended()


async def await_job(runtime: Runtime, kind: JobKind[J], job_id: str, seconds: float) -> J:
    """The job as soon as it has settled, or else as it stands after `seconds`."""
    return await await_record(runtime, kind.records, job_id, seconds, kind.settled)


async def await_record(
    runtime: Runtime, jobs: Collection[R], job_id: str, seconds: float, settled: Callable[[R], bool]
) -> R:
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    with runtime.projector.watching(job_id) as positions:
        job = await runtime.get(jobs, job_id)
        while not settled(job) and (left := deadline - clock()) > 0:
            heard = 0
            with suppress(TimeoutError):
                heard = await asyncio.wait_for(positions.get(), min(left, 1))
            job = await runtime.get(jobs, job_id, at=heard)
        return job
