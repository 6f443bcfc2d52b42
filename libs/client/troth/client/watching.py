"""Waiting for a job that reports its progress, and that may itself wait for scores."""

import time
from collections.abc import Callable
from typing import TypeVar

from troth.client.calls import Pause, Steps
from troth.client.steps import get
from troth_contracts.errors import FailedPrecondition, Unavailable
from troth_contracts.event_data import Progress
from troth_contracts.events import Job

Watched = TypeVar("Watched", bound=Job)

_POLL_SECONDS = 2.0


def watched(
    job: Watched,
    path: str,
    timeout: float | None,
    tell: Callable[[str], None] | None,
    score: Callable[[], Steps[object]] | None = None,
) -> Steps[Watched]:
    """The job once it has succeeded. `score` answers it whenever it waits for scores."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    job_id = path.rpartition("/")[2]
    while job.status == "running":
        if (left := deadline - time.monotonic()) <= 0:
            raise Unavailable(
                "still_running",
                f"{job_id} is still running after {timeout:g} s ({doing(job)}). It carries on: "
                "ask for it again later.",
            )
        if tell:
            tell(doing(job, scoring=score is not None))
        if getattr(job, "waiting_for", None):
            if score:
                yield from score()
            else:
                yield Pause(min(left, 0.5))
        job = yield from get(type(job), path, wait=round(min(left, _POLL_SECONDS), 3))
    if job.status == "failed":
        raise FailedPrecondition(
            "job_failed",
            f"{job_id} ended with no result ({job.reason}). Asking for it again relaunches it.",
        )
    return job


def doing(job: Job, *, scoring: bool = False) -> str:
    if handout := getattr(job, "waiting_for", None):
        step = f"step {handout.step} of {handout.steps}"
        worker = f"troth score --bundle {getattr(job, 'bundle_id', '')} --with ..."
        return f"scoring {step}" if scoring else f"waiting for the scores of {step}: run `{worker}`"
    if found := getattr(job, "progress", None):
        progress = Progress.model_validate(found)
        return f"{progress.step}, {progress.done:.0%} done"
    return job.status
