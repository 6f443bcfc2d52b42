"""Loading an artifact's earlier attempts."""

from troth_contracts.datasets import ModelRecord
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.holdouts import AccessRecord
from troth_domain.attempts import (
    NO_ATTEMPTS,
    Attempts,
    count_attempts,
    is_an_attempt,
    same_artifact,
    share_a_label,
)
from troth_domain.evaluations import EVALUATIONS
from troth_domain.holdouts import ACCESSES
from troth_domain.job_inputs import access_id_of
from troth_domain.protocols import PROTOCOLS
from troth_domain.scorers import MODELS
from troth_domain.studies import STUDIES, look_report_id
from troth_records.loading import labels_of
from troth_runtime.projection.read_model import ReadModel


async def load_attempts(
    records: ReadModel, model: ModelRecord, protocol: ProtocolRecord
) -> Attempts:
    """Under any protocol, and on any dataset."""
    models: list[ModelRecord] = []
    if model.artifact_digest:
        models += await records.list(MODELS, artifact_digest=model.artifact_digest)
    if model.version:
        models += await records.list(MODELS, name=model.name, version=model.version)
    if not (model_ids := {each.model_id for each in models if same_artifact(model, each)}):
        return NO_ATTEMPTS
    jobs = await records.list(EVALUATIONS, model_id=model_ids)
    receipts = await records.find_each(ACCESSES, [access_id_of(job.report_id) for job in jobs])
    labels = (await labels_of(records, protocol.terms.labels)).values()

    async def on_a_shared_label(protocol_id: str) -> bool:
        theirs = (await records.get(PROTOCOLS, protocol_id)).terms.labels
        return share_a_label(labels, (await labels_of(records, theirs)).values())

    earlier = []
    for job, receipt in zip(jobs, receipts.values(), strict=True):
        # A verdict can be exploratory for what only its measurement showed.
        counts = receipt and receipt.standing.confirmatory and job.confirmatory is not False
        if counts and await on_a_shared_label(job.protocol_id):
            earlier.append(job)
    unfinished, evaluated = 0, {job.study_id for job in jobs}
    for study in await records.list(STUDIES, model_id=model_ids - {model.model_id}):
        if study.study_id not in evaluated and await on_a_shared_label(study.protocol_id):
            taken = await study_receipts(records, study.study_id, study.looks_opened)
            unfinished += is_an_attempt(study, [each.standing for each in taken])
    return count_attempts(earlier, unfinished)


async def study_receipts(records: ReadModel, study_id: str, looks: int) -> list[AccessRecord]:
    """Of the study's first looks, in order."""
    ids = [access_id_of(look_report_id(study_id, look + 1)) for look in range(looks)]
    return [each for each in (await records.find_each(ACCESSES, ids)).values() if each]
