"""The job that builds a dataset from a snapshot."""

from troth_contracts.datasets import DatasetRecord
from troth_contracts.events import Event
from troth_domain import datasets
from troth_domain.datasets import BUILD_JOBS
from troth_domain.jobs import require_version
from troth_domain.snapshots import SNAPSHOTS
from troth_protocol_registry import event_work
from troth_protocol_registry.context import RegistryContext
from troth_records.loading import erasures_in_force, labels_of
from troth_runtime.jobs.progress import reported
from troth_runtime.jobs.workers import Workers
from troth_timeline.version import builder_version


async def build(context: RegistryContext, builders: Workers, job: DatasetRecord) -> list[Event]:
    runtime, records = context.runtime, context.runtime.within(job.project).records()
    request = datasets.build_of(job)
    require_version(request.builder_version, builder_version(request))
    snapshot = await records.get(SNAPSHOTS, job.snapshot_id or "")
    async with reported(runtime, BUILD_JOBS, job) as progress:
        stored, manifest = await builders.run(
            event_work.build_dataset,
            runtime.blobs,
            job.dataset_id,
            snapshot,
            await labels_of(records, job.labels),
            request,
            await erasures_in_force(records, snapshot, before=job.position),
            context.holdout_key,
            progress,
        )
    return [datasets.built(job, stored, manifest)]
