"""Resolving a job to exactly the records that it reads."""

from dataclasses import replace

from troth_contracts.backtests import BacktestRecord
from troth_contracts.bundles import BundleRecord
from troth_contracts.columns import Split
from troth_contracts.errors import FailedPrecondition
from troth_contracts.evaluations import EvaluationRecord
from troth_contracts.injection import InjectionTestRecord
from troth_contracts.studies import LookOpened, StudyRecord
from troth_domain.datasets import DATASETS
from troth_domain.job_inputs import JobInputs, judged_scores
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import COMPARATORS, MODELS
from troth_domain.scores import SCORES
from troth_domain.snapshots import SNAPSHOTS
from troth_domain.studies import study_of
from troth_records.loading import bundle_of, erasures_in_force, labels_of
from troth_runtime.projection.read_model import ReadModel


async def load_inputs(
    records: ReadModel,
    protocol_id: str,
    subject: str | BundleRecord,
    before: int | None = None,
    dataset_id: str | None = None,
) -> JobInputs:
    """All but the scores, for a model's id or a bundle, with the erasures `before` a position.

    A study's model has a dataset for each look, and `dataset_id` says which.
    """
    bundle, model_id = (None, subject) if isinstance(subject, str) else (subject, subject.model_id)
    protocol = await records.get(PROTOCOLS, protocol_id)
    model = await records.get(MODELS, model_id)
    if study_of(model) and dataset_id is None:
        raise FailedPrecondition(
            "model_of_study",
            f"Model {model.name!r} belongs to a study, which judges it as its outcomes arrive. See "
            f"`troth study show {model.dataset_id}`, or add the model to a dataset.",
        )
    dataset = await records.get(DATASETS, dataset_id or model.dataset_id)
    return JobInputs(
        protocol=protocol,
        labels=await labels_of(records, protocol.terms.labels),
        comparators=await records.get_each(COMPARATORS, protocol.terms.comparator_ids),
        model=model,
        bundle=bundle,
        dataset=dataset,
        snapshot=await records.get(SNAPSHOTS, dataset.snapshot_id) if dataset.snapshot_id else None,
        erasures=await erasures_in_force(records, dataset, before=before),
    )


async def with_scores(
    records: ReadModel, inputs: JobInputs, split: Split, *, of_model: bool = True
) -> JobInputs:
    """Add the score sets that are sealed now. A decision on them conflicts with a new one."""
    scorers = {*inputs.comparators, *([inputs.model.model_id] if of_model else [])}
    dataset_id = inputs.dataset.dataset_id
    sealed = await records.list(SCORES, dataset_id=dataset_id, scorer_id=scorers, split=split)
    inputs = replace(inputs, scores=judged_scores(inputs.protocol, sealed))
    if not inputs.protocol.terms.human_check:
        return inputs
    marks = await records.list(SCORES, dataset_id=dataset_id, scorer_id=inputs.human_check_id)
    return replace(inputs, scores=[*inputs.scores, *marks])


async def with_events(
    records: ReadModel, inputs: JobInputs, before: int | None = None
) -> JobInputs:
    """A backtest reads its dataset's snapshot too, so the snapshot's erasures bear on it."""
    erasures = await erasures_in_force(records, inputs.dataset, inputs.snapshot, before=before)
    return replace(inputs, erasures=erasures)


async def with_snapshot(
    records: ReadModel, inputs: JobInputs, snapshot_id: str | None, before: int | None = None
) -> JobInputs:
    """An injection test takes its events from a snapshot of its own choice, or from none."""
    snapshot = await records.get(SNAPSHOTS, snapshot_id) if snapshot_id else None
    erasures = await erasures_in_force(records, snapshot, before=before)
    return replace(inputs, snapshot=snapshot, erasures=erasures)


async def inputs_of(
    records: ReadModel,
    job: EvaluationRecord | BacktestRecord | InjectionTestRecord,
    *,
    erased_since: bool = False,
) -> JobInputs:
    """The inputs that the job was requested with. `erased_since` adds later erasures."""
    before = None if erased_since else job.position
    bundle = None if isinstance(job, EvaluationRecord) else await bundle_of(records, job.bundle_id)
    model_id = "" if isinstance(job, InjectionTestRecord) else job.model_id
    dataset_id = job.dataset_id if isinstance(job, EvaluationRecord) else None
    inputs = await load_inputs(records, job.protocol_id, bundle or model_id, before, dataset_id)
    if isinstance(job, InjectionTestRecord):
        return await with_snapshot(records, inputs, job.snapshot_id, before)
    if isinstance(job, BacktestRecord):
        inputs = await with_events(records, inputs, before)
    return replace(inputs, scores=list((await records.get_each(SCORES, job.scores_ids)).values()))


async def look_inputs(records: ReadModel, study: StudyRecord, look: LookOpened) -> JobInputs:
    inputs = await load_inputs(records, study.protocol_id, study.model_id, None, look.dataset_id)
    return replace(inputs, scores=list((await records.get_each(SCORES, look.scores_ids)).values()))
