"""Adding a dataset: from an uploaded table at once, or from a snapshot by a job."""

from functools import partial

from troth_contracts.datasets import DatasetRecord, DatasetRequest
from troth_contracts.event_data import BuildRequest
from troth_domain import datasets
from troth_domain.commands import Caller
from troth_domain.datasets import BUILD_JOBS, DATASETS, AddDataset, BuildState, RequestBuild
from troth_domain.snapshots import SNAPSHOTS
from troth_protocol_registry import event_work, table_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.handlers.files import use_file
from troth_records.loading import erasures_in_force, labels_of
from troth_runtime.commands import finder
from troth_runtime.jobs.requests import request_job
from troth_runtime.projection.read_model import ReadModel
from troth_timeline.build.checks import check_labels, check_window
from troth_timeline.version import builder_version


async def add(context: RegistryContext, caller: Caller, request: DatasetRequest) -> DatasetRecord:
    runtime = context.runtime
    records = await runtime.current()
    file = await use_file(runtime, records, request.file_id, caller)
    labels = await labels_of(records, sorted(request.columns.labels))
    datasets.check_identifiable(labels, request.holdout_id)
    stored = await context.workers.run(
        table_work.store_uploaded_dataset, runtime.blobs, file, request, labels, context.holdout_key
    )
    command = AddDataset(caller, request, file, labels, stored)
    done = await runtime.execute(command, datasets.add, finder(DATASETS, command.dataset_id))
    return await runtime.get(DATASETS, command.dataset_id, at=done.position)


async def load_build(command: RequestBuild, records: ReadModel) -> BuildState:
    dataset_id, build = command.resolved(await erasures_in_force(records, command.snapshot))
    dataset, in_utc = await records.find(DATASETS, dataset_id), None
    if dataset is None and build.timezone:
        utc = build.model_copy(update={"timezone": None})
        utc = utc.model_copy(update={"builder_version": builder_version(utc)})
        in_utc = await records.find(DATASETS, command.id_of(utc))
    return BuildState(dataset_id, build, dataset, in_utc)


async def request_build(
    context: RegistryContext, caller: Caller, request: BuildRequest
) -> DatasetRecord:
    runtime, run = context.runtime, context.workers.run
    records = await runtime.current()
    snapshot = await records.get(SNAPSHOTS, request.snapshot_id)
    labels = await labels_of(records, request.labels)
    check_labels(labels, request.observations)
    sampling = datasets.sampling_of(request, snapshot)
    check_window(sampling, labels, snapshot.censor_clock)
    if any(label.rule and label.rule.event_type for label in labels.values()):
        await run(event_work.check_types, runtime.blobs, snapshot, labels)
    observations = {}
    for label_id, asked in request.observations.items():
        file = await use_file(runtime, records, asked.file_id, caller)
        asked = asked.model_copy(update={"time_unit": snapshot.time_unit})
        observations[label_id] = await run(
            event_work.store_observations, runtime.blobs, file, asked, labels[label_id]
        )
    command = RequestBuild(caller, request, snapshot, observations, builder_version(sampling))
    load = partial(load_build, command)
    return await request_job(runtime, BUILD_JOBS, command, datasets.request_build, load)
