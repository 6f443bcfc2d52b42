"""Verdicts. One answers a measurement, unless a timeout or another verdict has done so first."""

from collections import Counter
from dataclasses import dataclass

from troth_contracts.evaluations import (
    CriteriaCounts,
    EvaluationMeasured,
    EvaluationRecord,
    VerdictDeclined,
    VerdictIssued,
    VerdictRecord,
)
from troth_contracts.events import Event
from troth_contracts.report import Verdict
from troth_domain.collections import write_once
from troth_domain.commands import Command
from troth_domain.evaluations import ids_of
from troth_domain.job_inputs import JobInputs

VERDICTS = write_once(
    "verdict",
    VerdictRecord,
    VerdictIssued,
    ("model_id", "artifact_digest", "protocol_id", "protocol_fingerprint", "overall"),
)


@dataclass(frozen=True)
class AnswerMeasurement(Command):
    measured_position: int
    answer: VerdictIssued | VerdictDeclined


def awaits_verdict(job: EvaluationRecord, measured_position: int) -> bool:
    unanswered = job.status == "running" and job.declined is None
    return unanswered and job.measured_position == measured_position


def answer(command: AnswerMeasurement, job: EvaluationRecord) -> list[Event]:
    return [command.answer] if awaits_verdict(job, command.measured_position) else []


def issued(
    measured: EvaluationMeasured, inputs: JobInputs, verdict: Verdict, report_fingerprint: str
) -> VerdictIssued:
    results = Counter(criterion.result for criterion in verdict.criteria)
    return VerdictIssued(
        **ids_of(measured),
        report_fingerprint=report_fingerprint,
        artifact_digest=inputs.model.artifact_digest,
        protocol_fingerprint=verdict.protocol_fingerprint,
        provenance=verdict.provenance,
        overall=verdict.overall,
        confirmatory=verdict.confirmatory,
        not_confirmatory_because=verdict.not_confirmatory_because,
        criteria=CriteriaCounts(
            total=results.total(),
            passed=results["pass"],
            failed=results["fail"],
            not_evaluated=results["not_evaluated"],
        ),
        access_id=measured.access_id,
        trusted_references=not inputs.untrusted_references,
        weighted=bool(inputs.dataset.weight_column) or inputs.protocol.terms.weighting == "entity",
        proved_order=verdict.proved_order,
        spent_no_look=bool(verdict.spent_no_look),
        error_control=verdict.error_control,
        unseen_share=verdict.unseen_share,
        entities_may_span=bool(inputs.protocol.terms.entities_may_span),
        undecided_rules=len(verdict.undecided_rules or ()),
    )


def declined(measured: EvaluationMeasured, reason: str) -> VerdictDeclined:
    return VerdictDeclined(**ids_of(measured), reason=reason)
