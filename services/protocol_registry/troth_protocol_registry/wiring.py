"""The protocol registry: all that is declared or supplied, and access to holdouts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from troth_contracts.errors import FailedPrecondition
from troth_contracts.topology import ACCESS_SUBJECT, STATUS_SUBJECT
from troth_domain.datasets import BUILD_JOBS
from troth_protocol_registry import jobs, table_work
from troth_protocol_registry.calls import Responder, answer_access
from troth_protocol_registry.context import NAME, PROJECTION, RegistryContext
from troth_protocol_registry.handlers.looks import Looks
from troth_protocol_registry.overlap import index
from troth_protocol_registry.overlap.tracker import OverlapTracker
from troth_protocol_registry.routes import (
    datasets,
    declarations,
    event_data,
    files,
    holdouts,
    human_checks,
    projects,
    scorers,
    scores,
    studies,
)
from troth_protocol_registry.status_calls import StatusCalls
from troth_protocol_registry.storage.sweeper import Sweeper
from troth_protocol_registry.studies import index as study_index
from troth_protocol_registry.studies.opening import StudyWatch
from troth_runtime.database import open_engine
from troth_runtime.jobs.cluster import ClusterSettings
from troth_runtime.jobs.runner import JobRunner, running_jobs
from troth_runtime.jobs.workers import open_workers
from troth_runtime.runtime import MIGRATIONS, open_runtime, rebuilder
from troth_runtime.service import Service
from troth_runtime.settings import Settings


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[RegistryContext]:
    key = settings.holdout_key.get_secret_value().encode() if settings.holdout_key else b""
    if len(key) < 16:
        raise FailedPrecondition(
            "holdout_key_missing",
            "Set TROTH_HOLDOUT_KEY to a secret of 16 characters or more, and never change it.",
        )
    ClusterSettings.from_environment()  # A wrong one stops the service, and not its first job.
    async with (
        open_workers(settings.workers, table_work.warm, lean=True) as workers,
        # Builds, indexing and erasing have their own processes, so no request waits for them.
        open_workers(settings.workers, lean=True) as builders,
        open_workers(1, lean=True) as indexer,
        open_workers(1, lean=True) as erasers,
        open_runtime(NAME, settings, PROJECTION) as runtime,
    ):
        overlaps = OverlapTracker(runtime, indexer, key)
        looks = Looks(runtime, overlaps)
        for subject, responder in (
            (ACCESS_SUBJECT, Responder("holdout access", partial(answer_access, looks))),
            (STATUS_SUBJECT, Responder("status", StatusCalls(runtime, looks).answer)),
        ):
            await runtime.nats.subscribe(subject, queue=NAME, cb=responder.receive)
        watch = StudyWatch(runtime, workers, key)
        runtime.run_in_background(watch.run())
        sweeper = Sweeper(runtime, erasers, overlaps, key)
        context = RegistryContext(runtime, workers, looks, key, watch, sweeper)
        builds = JobRunner(runtime, BUILD_JOBS, partial(jobs.build, context, builders))
        async with running_jobs(runtime, builds):
            yield context


async def rebuild(settings: Settings) -> int:
    """The indexes are only emptied. A running registry fills them, and looks wait for that."""
    position = await rebuilder(NAME, PROJECTION)(settings)
    async with open_engine(settings, NAME) as engine:
        await index.clear(engine)
        await study_index.clear(engine)
    return position


service = Service(
    name=NAME,
    routers=[
        projects.router,
        files.router,
        declarations.labels,
        declarations.comparators,
        declarations.protocols,
        event_data.snapshots,
        datasets.router,
        holdouts.router,
        scorers.models,
        scores.router,
        human_checks.router,
        studies.router,
        scorers.bundles,
        scorers.slots,
        event_data.erasures,
    ],
    migrations=(*MIGRATIONS, Path(index.__file__).parent / "migrations"),
    start=start,
    rebuild=rebuild,
)
