"""Whether a rollout may advance."""

from collections.abc import Sequence

from troth_contracts.evaluations import VerdictRecord
from troth_contracts.rollouts import RolloutAnswer
from troth_contracts.studies import StudyRecord
from troth_domain import rollouts
from troth_domain.datasets import DATASETS
from troth_domain.evaluations import EVALUATIONS
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import is_comparator
from troth_domain.scores import SCORES, is_trusted
from troth_domain.studies import STUDIES
from troth_domain.verdicts import VERDICTS
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime


async def answer(
    runtime: Runtime, protocol_fingerprint: str, artifact_digest: str
) -> RolloutAnswer:
    records = await runtime.current()
    protocols = await records.list(PROTOCOLS, protocol_fingerprint=protocol_fingerprint)
    # Before the verdicts, so that a study which ends in between is not missed by both.
    studies = await records.list(STUDIES, artifact_digest=artifact_digest)
    verdicts = await records.list(VERDICTS, artifact_digest=artifact_digest)
    endorsed = await _endorsed_since(records, verdicts, studies)
    current = [
        it.model_copy(update={"trusted_references": True}) if it.report_id in endorsed else it
        for it in verdicts
    ]
    return rollouts.decide(next(iter(protocols), None), current, studies)


async def _endorsed_since(
    records: ReadModel, verdicts: Sequence[VerdictRecord], studies: Sequence[StudyRecord]
) -> set[str]:
    """The untrusted verdicts whose references' very scores a steward has sealed since."""
    untrusted = [it for it in verdicts if it.trusted_references is False]
    jobs = await records.get_each(
        EVALUATIONS, [it.report_id for it in untrusted if not it.study_id]
    )
    datasets = await records.get_each(DATASETS, [job.dataset_id for job in jobs.values()])
    scores = await records.get_each(SCORES, [it for job in jobs.values() for it in job.scores_ids])
    weak = {
        id_
        for id_, each in scores.items()
        if is_comparator(each.scorer_id) and not is_trusted(each, datasets[each.dataset_id])
    }
    endorsed_studies = {study.study_id for study in studies if not study.unendorsed_batches}
    return {id_ for id_, job in jobs.items() if weak.isdisjoint(job.scores_ids)} | {
        it.report_id for it in untrusted if it.study_id in endorsed_studies
    }
