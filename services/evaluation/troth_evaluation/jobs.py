"""The jobs: take the receipt, then measure.

An evaluation hands its findings on to the verdict service. A trial issues no verdict, and concludes
its findings here.
"""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from troth_contracts.errors import FailedPrecondition
from troth_contracts.evaluations import (
    EvaluationMeasured,
    EvaluationRecord,
    Findings,
    TrialCompleted,
)
from troth_contracts.events import Event
from troth_contracts.files import StoredTable
from troth_contracts.holdouts import AccessRecord
from troth_contracts.report import Basis
from troth_domain import evaluations
from troth_domain.datasets import table_of
from troth_domain.human_checks import HUMAN_CHECKS
from troth_domain.job_inputs import JobInputs
from troth_domain.methods import method_number
from troth_evaluation import measuring
from troth_judging.verdict import conclude
from troth_ledger.canonical import canonical
from troth_records.access import take_receipt
from troth_records.job_inputs import inputs_of
from troth_records.sealed import sealed_inputs
from troth_runtime.jobs.workers import Workers
from troth_runtime.runtime import Runtime


class _Measured(NamedTuple):
    inputs: JobInputs
    receipt: AccessRecord
    findings: Findings
    safeguard_scores: dict[str, StoredTable]


@dataclass(frozen=True)
class EvaluationJobs:
    runtime: Runtime
    workers: Workers

    async def evaluation(self, job: EvaluationRecord) -> list[Event]:
        _, receipt, findings, safeguard_scores = await self._measure(job)
        blob = await asyncio.to_thread(self.runtime.blobs.put, findings.model_dump_json().encode())
        return [
            EvaluationMeasured(
                **evaluations.ids_of(job),
                access_id=receipt.access_id,
                standing=receipt.standing,
                findings=blob,
                safeguard_scores=safeguard_scores,
            )
        ]

    async def trial(self, job: EvaluationRecord) -> list[Event]:
        inputs, receipt, findings, _ = await self._measure(job)
        basis = findings.basis.model_copy(update={"completed_at": receipt.created_at})

        def store_report() -> TrialCompleted:
            terms, labels = inputs.protocol.terms, inputs.labels
            report = conclude(terms, labels, findings.measurement, receipt.standing, basis)
            return TrialCompleted(
                **evaluations.ids_of(job),
                report_fingerprint=self.runtime.blobs.put(canonical(report.document())),
                overall=report.verdict.overall,
                access_id=receipt.access_id,
            )

        return [await asyncio.to_thread(store_report)]

    async def _measure(self, job: EvaluationRecord) -> _Measured:
        # A job that an earlier release accepted is judged by this one's method, and never one that
        # a later release accepted.
        method_number(job.method_version)
        runtime = self.runtime.within(job.project)
        inputs = await inputs_of(runtime.records(), job)
        if (erased := table_of(inputs.dataset).erased) and erased.position > job.position:
            now = await inputs_of(runtime.records(), job, erased_since=True)
            if now.erasures_fingerprint != job.erasures_fingerprint:
                raise FailedPrecondition(
                    "erasures_changed", "Rows were erased after this was requested. Ask again."
                )
        check = None
        if inputs.protocol.terms.human_check and job.split == "test":
            check = await runtime.records().get(HUMAN_CHECKS, inputs.human_check_id)
        basis = Basis(
            protocol_id=job.protocol_id,
            dataset_id=job.dataset_id,
            model_id=job.model_id,
            created_at=inputs.dataset.completed_at,
            split=job.split,
            entity_column=inputs.dataset.entity_column,
            weight_column=inputs.dataset.weight_column,
            protocol_fingerprint=inputs.protocol.protocol_fingerprint,
            erasures_fingerprint=job.erasures_fingerprint,
            human_check_key=check.key if check else None,
            names=inputs.names,
        )
        sealed = sealed_inputs(self.runtime.blobs, inputs)
        look = evaluations.look(job.report_id, job, inputs)
        receipt = await take_receipt(runtime, look, job.actor)
        sealed = sealed.at_attempt(receipt.standing.artifact_attempt)
        seen = receipt.standing.seen_targets_fingerprint
        found = await self.workers.run(
            measuring.find, sealed, inputs.model, job.seed, basis, seen, inputs.dataset
        )
        return _Measured(inputs, receipt, *found)
