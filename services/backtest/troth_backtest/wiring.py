"""The backtest service: lead-time backtests and injection tests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from troth_backtest.context import NAME, PROJECTION
from troth_backtest.jobs import BacktestJobs
from troth_backtest.routes import backtests, injection_tests
from troth_domain.backtests import BACKTEST_JOBS
from troth_domain.injection_tests import INJECTION_TEST_JOBS
from troth_runtime.context import WorkerContext
from troth_runtime.jobs.cluster import ClusterSettings
from troth_runtime.jobs.runner import JobRunner, running_jobs
from troth_runtime.jobs.workers import open_workers
from troth_runtime.runtime import MIGRATIONS, open_runtime, rebuilder
from troth_runtime.service import Service
from troth_runtime.settings import Settings


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[WorkerContext]:
    ClusterSettings.from_environment()  # A wrong one stops the service, and not its first job.
    # Many installations never backtest, so these processes start when they are first needed.
    async with (
        open_workers(settings.workers) as workers,
        open_workers(1) as checkers,
        open_runtime(NAME, settings, PROJECTION) as runtime,
    ):
        jobs = BacktestJobs(runtime, workers)
        async with running_jobs(
            runtime,
            JobRunner(runtime, BACKTEST_JOBS, jobs.backtest),
            JobRunner(runtime, INJECTION_TEST_JOBS, jobs.injection_test),
        ):
            yield WorkerContext(runtime, checkers)


service = Service(
    name=NAME,
    routers=[backtests.router, injection_tests.router],
    migrations=MIGRATIONS,
    start=start,
    rebuild=rebuilder(NAME, PROJECTION),
)
