"""Handing out a built dataset's test targets in steps, and sealing a model's answers."""

from functools import partial
from typing import Literal

from troth_contracts.columns import ScoreColumns
from troth_contracts.datasets import DatasetRecord, ScoresRequest
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.scoring import ScoringAnswer, ScoringTask, StepsRecord
from troth_domain import steps
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS, snapshot_id_of
from troth_domain.scorers import MODELS
from troth_domain.scores import SCORES, SealScores
from troth_domain.snapshots import SNAPSHOTS
from troth_domain.steps import STEPS, SealStep, StepsState, steps_id
from troth_protocol_registry import step_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.handlers.files import use_file
from troth_records.loading import labels_of
from troth_records.sealed import SealedDataset, sealed_dataset
from troth_runtime.projection.read_model import ReadModel


async def load_steps(model_id: str, records: ReadModel) -> StepsState:
    model = await records.get(MODELS, model_id)
    begun = await records.find(STEPS, steps_id(model_id))
    sealed = await records.list(SCORES, dataset_id=model.dataset_id, scorer_id=model_id)
    return StepsState(model, begun.answers if begun else (), sealed)


async def task(context: RegistryContext, caller: Caller, model_id: str) -> ScoringTask:
    records = await context.runtime.current()
    state = await load_steps(model_id, records)
    step = steps.open_step(caller, state)
    dataset, _, sealed = await _built(context, records, state)
    sizes = await context.workers.run(step_work.sizes, sealed)
    labels = await labels_of(records, dataset.labels)
    return ScoringTask(
        step=step,
        steps=len(sizes),
        cutoff=step_work.CUTOFF,
        entities=sum(sizes[step - 1 : step]),
        labels={label_id: label.name for label_id, label in labels.items()},
        features=(),
        observation_time=False,
        time_unit=dataset.calendar.time_unit,
    )


async def table(
    context: RegistryContext,
    caller: Caller,
    model_id: str,
    step: int,
    which: Literal["features", "events"],
) -> bytes:
    records = await context.runtime.current()
    state = await load_steps(model_id, records)
    steps.open_step(caller, state, step)
    dataset, snapshot, sealed = await _built(context, records, state)
    if which == "features":
        return await context.workers.run(step_work.features, sealed, step)
    return await context.workers.run(step_work.events, sealed, snapshot, step, dataset.calendar)


async def seal(
    context: RegistryContext, caller: Caller, model_id: str, answer: ScoringAnswer
) -> StepsRecord:
    runtime, run, load = context.runtime, context.workers.run, partial(load_steps, model_id)
    records = await runtime.current()
    state = await load(records)
    repeated = 1 <= answer.step <= len(state.answers)
    if not repeated:
        steps.open_step(caller, state, answer.step)
    dataset, _, sealed = await _built(context, records, state)
    file = await use_file(runtime, records, answer.file_id, caller)
    labels = await labels_of(records, dataset.labels)
    stored = await run(step_work.store_answer, sealed, file, answer, labels)
    whole = None
    if not repeated and answer.step == len(await run(step_work.sizes, sealed)):
        request = ScoresRequest(
            scorer_id=model_id,
            dataset_id=dataset.dataset_id,
            file_id=file.file_id,
            columns=ScoreColumns(target="entity", labels=answer.columns.labels),
        )
        joined, counts = await run(step_work.store_whole, sealed, [*state.answers, stored])
        whole = SealScores(caller, request, joined, counts, in_steps=True)
    elif not repeated:
        await context.looks.take(caller, steps.look(state.model))
    command = SealStep(caller, answer.step, stored, whole)
    done = await runtime.execute(command, steps.seal, load, records)
    return await runtime.get(STEPS, steps_id(model_id), at=done.position)


async def _built(
    context: RegistryContext, records: ReadModel, state: StepsState
) -> tuple[DatasetRecord, SnapshotRecord, SealedDataset]:
    dataset = await records.get(DATASETS, state.model.dataset_id)
    snapshot = await records.get(SNAPSHOTS, snapshot_id_of(dataset))
    return dataset, snapshot, await sealed_dataset(context.runtime.blobs, records, dataset)
