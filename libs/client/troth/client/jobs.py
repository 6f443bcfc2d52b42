"""Waiting for a job, which may report its progress, and may itself wait for scores."""

import time
from collections.abc import Callable
from typing import TypeVar

from troth.client.calls import Pause, Steps
from troth.client.steps import get
from troth_contracts.erasures import ErasureRecord
from troth_contracts.errors import FailedPrecondition, Unavailable
from troth_contracts.evaluations import Evaluation
from troth_contracts.events import Job
from troth_reports.jobs import why_failed

AnyJob = TypeVar("AnyJob", bound=Job | ErasureRecord)

_LONG_POLL_SECONDS = 20.0
_PROGRESS_SECONDS = 2.0


class Progressed(str):
    """A message that also gives the share of the job that is `done`, for a bar."""

    done: float


def wait_for(
    kind: type[AnyJob],
    path: str,
    timeout: float | None = None,
    on_progress: Callable[[str], None] | None = None,
    score: Callable[[], Steps[object]] | None = None,
) -> Steps[AnyJob]:
    """The job at `path`, once it has succeeded or failed. `score` answers it when it asks."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    poll = _PROGRESS_SECONDS if on_progress or score else _LONG_POLL_SECONDS
    wait = 0.0 if on_progress or score else poll
    while True:
        left = max(0.0, deadline - time.monotonic())
        job = yield from get(kind, path, wait=round(min(wait, left), 3))
        if job.status != "running":
            return job
        if (left := deadline - time.monotonic()) <= 0:
            raise Unavailable(
                "still_running",
                f"{path.rpartition('/')[2]} is still running after {timeout:g} s ({doing(job)}). "
                "It carries on: ask for it again later.",
            )
        if on_progress:
            on_progress(doing(job, scoring=score is not None))
        if getattr(job, "waiting_for", None):
            if score:
                yield from score()
            else:
                yield Pause(min(left, 0.5))
        wait = poll


def succeeded(job: AnyJob, name: str = "The job") -> AnyJob:
    """The job, unless it has failed."""
    if job.status != "failed":
        return job
    if isinstance(job, Evaluation):
        raise FailedPrecondition(
            "evaluation_failed",
            f"{job.report_id} ended with no verdict. {why_failed(job.reason)} Asking for it again "
            "relaunches it, and is not another look.",
        )
    if isinstance(job, ErasureRecord):
        raise FailedPrecondition(
            "erasure_failed",
            f"The entities of {job.erasure_id} are left out of all later work, but some of their "
            f"rows could not be deleted. {why_failed(job.reason)} Erase them again afterwards.",
        )
    raise FailedPrecondition(
        "job_failed",
        f"{name} ended with no result. {why_failed(job.reason)} Asking for it again relaunches it.",
    )


def result_of(
    kind: type[AnyJob],
    path: str,
    timeout: float | None = None,
    on_progress: Callable[[str], None] | None = None,
    score: Callable[[], Steps[object]] | None = None,
) -> Steps[AnyJob]:
    """As `wait_for`, but a job that fails is an error."""
    job = yield from wait_for(kind, path, timeout, on_progress, score)
    return succeeded(job, path.rpartition("/")[2])


def doing(job: Job | ErasureRecord, *, scoring: bool = False) -> str:
    """What a job is at, in a few words."""
    if batch := getattr(job, "waiting_for", None):
        step = f"step {batch.step} of {batch.steps}"
        worker = f"troth score --bundle {getattr(job, 'bundle_id', '')} --with ..."
        return f"scoring {step}" if scoring else f"waiting for the scores of {step}: run `{worker}`"
    if progress := getattr(job, "progress", None):
        message = Progressed(f"{progress.step}, {progress.done:.0%} done")
        message.done = progress.done
        return message
    return job.status
