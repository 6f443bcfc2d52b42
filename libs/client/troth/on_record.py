"""What the ledger knows of a report, for a copy that is shown or saved away from it."""

from typing import TYPE_CHECKING

from troth_contracts.evaluations import Evaluation
from troth_reports.verdict.decision import OnRecord

if TYPE_CHECKING:
    from troth import Client


def on_record(client: "Client", evaluation: Evaluation) -> OnRecord:
    withdrawal = client.protocol(evaluation.protocol_id).withdrawal
    issued = client.verdicts(model=evaluation.model_id, protocol=evaluation.protocol_id)
    verdict = next((it for it in issued if it.report_id == evaluation.report_id), None)
    return OnRecord(
        report_id=evaluation.report_id,
        dataset=client.dataset(evaluation.dataset_id).name,
        position=verdict.position if verdict else None,
        withdrawal=withdrawal.reason if withdrawal else None,
        untrusted_references=bool(
            verdict and verdict.artifact_digest and verdict.trusted_references is False
        ),
    )
