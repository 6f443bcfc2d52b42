"""The evaluation service: from sealed inputs to measured evidence."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from troth_domain.evaluations import EVALUATION_JOBS, TRIAL_JOBS
from troth_evaluation import checking, measuring, routes
from troth_evaluation.context import NAME, PROJECTION
from troth_evaluation.jobs import EvaluationJobs
from troth_evaluation.looks import StudyLooks
from troth_runtime.context import WorkerContext
from troth_runtime.jobs.runner import JobRunner, running_jobs
from troth_runtime.jobs.workers import open_workers
from troth_runtime.runtime import MIGRATIONS, open_runtime, rebuilder
from troth_runtime.service import Service
from troth_runtime.settings import Settings


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[WorkerContext]:
    async with (
        open_workers(settings.workers, measuring.warm) as workers,
        open_workers(1, checking.warm) as checkers,
        open_runtime(NAME, settings, PROJECTION) as runtime,
    ):
        runtime.checks.append(workers.check_warm)
        jobs = EvaluationJobs(runtime, workers)
        async with running_jobs(
            runtime,
            JobRunner(runtime, EVALUATION_JOBS, jobs.evaluation),
            JobRunner(runtime, TRIAL_JOBS, jobs.trial),
            StudyLooks(runtime, workers),
        ):
            yield WorkerContext(runtime, checkers)


service = Service(
    name=NAME,
    routers=[routes.evaluations, routes.trials],
    migrations=MIGRATIONS,
    start=start,
    rebuild=rebuilder(NAME, PROJECTION),
)
