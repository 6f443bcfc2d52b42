"""Whether a rollout may advance."""

from troth_contracts.evaluations import VerdictRecord
from troth_contracts.rollouts import RolloutAnswer
from troth_domain import rollouts
from troth_domain.evaluations import EVALUATIONS
from troth_domain.protocols import PROTOCOLS
from troth_domain.studies import STUDIES
from troth_domain.verdicts import VERDICTS
from troth_records.job_inputs import inputs_of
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
    current = [await _as_endorsed(records, verdict) for verdict in verdicts]
    return rollouts.decide(next(iter(protocols), None), current, studies)


async def _as_endorsed(records: ReadModel, verdict: VerdictRecord) -> VerdictRecord:
    """A steward may have sealed the references' very scores since the verdict."""
    if verdict.trusted_references is not False:
        return verdict
    if verdict.study_id:
        study = await records.get(STUDIES, verdict.study_id)
        return verdict.model_copy(update={"trusted_references": not study.unendorsed_batches})
    inputs = await inputs_of(records, await records.get(EVALUATIONS, verdict.report_id))
    return verdict.model_copy(update={"trusted_references": not inputs.untrusted_references})
