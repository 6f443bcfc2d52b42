"""Taking a study's look. Only its decision is kept, and one that ends the study is evaluated."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from troth_contracts.errors import InvalidArgument
from troth_contracts.evaluations import EvaluationRequested, Inputs
from troth_contracts.events import Event
from troth_contracts.holdouts import AccessRecord, Look
from troth_contracts.studies import LookFailed, LookOpened, LookTaken, StudyRecord
from troth_domain import evaluations, studies
from troth_domain.job_inputs import JobInputs
from troth_domain.methods import METHOD_VERSION
from troth_domain.studies import STUDIES, AnswerLook
from troth_evaluation import measuring
from troth_records import access
from troth_records.job_inputs import look_inputs
from troth_records.sealed import sealed_inputs
from troth_runtime.jobs.subscribers import Delivery
from troth_runtime.jobs.workers import Workers
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime, contended


@dataclass(frozen=True)
class StudyLooks:
    runtime: Runtime
    workers: Workers
    take_receipt: Callable[[Runtime, Look, str], Awaitable[AccessRecord]] = access.take_receipt
    consumer = "troth-looks"

    async def handle(self, delivery: Delivery[LookOpened]) -> None:
        """If this raises, the look is delivered again, so a study outlasts any outage."""
        opened = delivery.event
        runtime = self.runtime.within(opened.project)

        async def load(records: ReadModel) -> tuple[StudyRecord, JobInputs]:
            study = await records.get(STUDIES, opened.study_id)
            return study, await look_inputs(records, study, opened)

        study, inputs = await load(await runtime.at(delivery.entry.position))
        if not studies.awaits_look(study, opened.look):
            return
        command = await self._answer(runtime, study, opened, inputs)

        def decide(command: AnswerLook, now: tuple[StudyRecord, JobInputs]) -> list[Event]:
            # The evaluation must judge the very rows that this look did.
            if now[1].erasures != inputs.erasures:
                raise contended()
            return studies.answer_look(command, now[0])

        await runtime.execute(command, decide, load)

    async def _answer(
        self, runtime: Runtime, study: StudyRecord, opened: LookOpened, inputs: JobInputs
    ) -> AnswerLook:
        report_id = studies.look_report_id(study.study_id, opened.look)
        spec = Inputs(
            study_id=study.study_id,
            protocol_id=study.protocol_id,
            model_id=study.model_id,
            dataset_id=opened.dataset_id,
            split="test",
            seed=inputs.protocol.terms.seed or 0,
            scores_ids=opened.scores_ids,
            erasures_fingerprint=inputs.erasures_fingerprint,
            method_version=METHOD_VERSION,
        )
        receipt = await self.take_receipt(
            runtime, evaluations.look(report_id, spec, inputs), study.actor
        )
        sealed = sealed_inputs(runtime.blobs, inputs).at_attempt(receipt.standing.artifact_attempt)
        seen = receipt.standing.seen_targets_fingerprint
        try:
            look = await self.workers.run(measuring.decide, sealed, spec.seed, seen, opened.look)
        except InvalidArgument as error:
            failed = LookFailed(**studies.ids_of(study), look=opened.look, reason=error.reason)
            return AnswerLook(runtime.caller, failed)
        taken = LookTaken(**dict(look), study_id=study.study_id, access_id=receipt.access_id)
        if look.decision == "continue":
            return AnswerLook(runtime.caller, taken)
        return AnswerLook(
            runtime.caller,
            taken.model_copy(update={"report_id": report_id}),
            EvaluationRequested(report_id=report_id, **dict(spec)),
        )
