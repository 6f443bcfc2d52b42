"""A scoring worker's side of a job: what is wanted, the events to score, and the answer."""

import asyncio
import json
from functools import partial
from typing import TypeVar

from troth_backtest.scoring_batches import store_answer
from troth_contracts.backtests import BacktestRecord
from troth_contracts.calendars import Calendar
from troth_contracts.injection import InjectionTestRecord
from troth_contracts.scoring import ScoringAnswer, ScoringTask
from troth_domain import scoring
from troth_domain.collections import Collection
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.scorers import BUNDLES, MODELS
from troth_domain.scoring import ScoringState, SealAnswer
from troth_records.job_inputs import inputs_of
from troth_records.loading import bindable_file, labels_of
from troth_runtime.context import WorkerContext
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime

Scored = TypeVar("Scored", BacktestRecord, InjectionTestRecord)


async def load_scoring(jobs: Collection[Scored], job_id: str, records: ReadModel) -> ScoringState:
    job = await records.get(jobs, job_id)
    return ScoringState(job, await inputs_of(records, job, erased_since=True))


async def task(
    runtime: Runtime, caller: Caller, jobs: Collection[Scored], job_id: str
) -> ScoringTask:
    records = await runtime.current()
    state = await load_scoring(jobs, job_id, records)
    batch = scoring.open_batch(caller, state)
    bundle = await records.get(BUNDLES, state.job.bundle_id or "")
    labels = await labels_of(records, batch.labels)
    listed = json.loads(await asyncio.to_thread(runtime.blobs.get, batch.features))
    model = await records.get(MODELS, bundle.model_id)
    build = (await records.get(DATASETS, model.dataset_id)).build
    # An injection test's events are dated, whatever the model's dataset counts in.
    calendar = build.calendar if build and isinstance(state.job, BacktestRecord) else Calendar()
    return ScoringTask(
        step=batch.step,
        steps=batch.steps,
        cutoff=batch.cutoff,
        entities=batch.entities,
        labels={label_id: label.name for label_id, label in labels.items()},
        features=listed["features"],
        observation_time=model.observation_time or bool(build and build.every),
        timezone=calendar.zone,
        time_unit=calendar.time_unit,
    )


async def events(
    runtime: Runtime, caller: Caller, jobs: Collection[Scored], job_id: str, step: int
) -> bytes:
    state = await load_scoring(jobs, job_id, await runtime.current())
    return await asyncio.to_thread(
        runtime.blobs.get, scoring.open_batch(caller, state, step).events
    )


async def seal(
    context: WorkerContext,
    caller: Caller,
    jobs: Collection[Scored],
    job_id: str,
    answer: ScoringAnswer,
) -> Scored:
    runtime, load = context.runtime, partial(load_scoring, jobs, job_id)
    records = await runtime.current()
    state = await load(records)
    batch, snapshot = scoring.answered_batch(caller, state, answer.step), state.inputs.snapshot
    partitions = snapshot.table.partitions if snapshot else None
    file = await bindable_file(records, answer.file_id, caller)
    labels = await labels_of(records, answer.columns.labels)
    stored = await context.workers.run(
        store_answer, runtime.blobs, batch, file, answer, labels, partitions
    )
    command = SealAnswer(caller, answer.step, stored)
    done = await runtime.execute(command, scoring.seal, load, records)
    return await runtime.get(jobs, job_id, at=done.position)
