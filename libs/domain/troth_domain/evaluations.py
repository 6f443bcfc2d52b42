"""An evaluation's life. It is a job that the verdict service ends.

    requested -> running -> measured -> verdict issued: succeeded
                                     -> verdict declined: failed

A trial is the same on the validation split, and completes with no verdict.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, assert_never

from troth_contracts.evaluations import (
    EvaluationFailed,
    EvaluationMeasured,
    EvaluationRecord,
    EvaluationRequest,
    EvaluationRequested,
    EvaluationStarted,
    Inputs,
    Outcome,
    TrialCompleted,
    TrialFailed,
    TrialRequested,
    TrialStarted,
    VerdictDeclined,
    VerdictIssued,
)
from troth_contracts.events import Event
from troth_contracts.holdouts import Look
from troth_domain import jobs
from troth_domain.admission import admit, admit_trial
from troth_domain.collections import Collection, Stamp, part_of, updated
from troth_domain.commands import Command
from troth_domain.job_inputs import JobInputs
from troth_domain.methods import METHOD_VERSION
from troth_domain.replacements import rewritable
from troth_domain.scorers import check_owner
from troth_ledger.canonical import content_id

JudgedSplit = Literal["validation", "test"]
EvaluationEvent = (
    EvaluationRequested
    | EvaluationStarted
    | EvaluationMeasured
    | EvaluationFailed
    | VerdictIssued
    | VerdictDeclined
    | TrialCompleted
)


@dataclass(frozen=True)
class RequestEvaluation(Command):
    request: EvaluationRequest
    split: JudgedSplit = "test"

    def spec(self, inputs: JobInputs) -> Inputs:
        seed = self.request.seed
        return Inputs(
            protocol_id=inputs.protocol.protocol_id,
            model_id=inputs.model.model_id,
            dataset_id=inputs.dataset.dataset_id,
            split=self.split,
            seed=(inputs.protocol.terms.seed or 0) if seed is None else seed,
            scores_ids=inputs.scores_ids,
            erasures_fingerprint=inputs.erasures_fingerprint,
            method_version=METHOD_VERSION,
        )

    def job_id(self, inputs: JobInputs) -> str:
        """A hash of the inputs, with the method that the protocol was declared under.

        So no upgrade turns a repeated request into another evaluation, and another look.
        """
        declared = inputs.protocol.terms.method.version or METHOD_VERSION
        return content_id("rpt", self.spec(inputs).document() | {"method_version": declared})


class EvaluationState(NamedTuple):
    job_id: str
    inputs: JobInputs
    job: EvaluationRecord | None


def request(command: RequestEvaluation, state: EvaluationState) -> list[Event]:
    if not jobs.needs_launch(state.job):
        return []
    inputs = state.inputs
    check_owner(command.caller, inputs.model, "spend a look on it")
    if state.job and state.job.study_id:
        return [part_of(state.job, EvaluationRequested)]
    if command.split == "test":
        admit(inputs.protocol, inputs.dataset, inputs.model, inputs.scores, inputs.labels)
    else:
        admit_trial(inputs.protocol, inputs.dataset, inputs.labels)
    inputs.require_scores(command.split)
    if command.split == "test":
        inputs.require_marks()
    requested = EvaluationRequested if command.split == "test" else TrialRequested
    return [requested(report_id=state.job_id, **dict(command.spec(inputs)))]


def look(job_id: str, spec: Inputs, inputs: JobInputs) -> Look:
    purpose: Literal["confirmatory", "tuning"] = (
        "confirmatory" if spec.split == "test" else "tuning"
    )
    return inputs.look(job_id, purpose, spec.seed, spec.split)


def ids_of(job: EvaluationRecord | Outcome) -> dict[str, str]:
    """The ids that every later event about an evaluation repeats."""
    return dict(part_of(job, Outcome))


def evolve(job: EvaluationRecord | None, event: EvaluationEvent, stamp: Stamp) -> EvaluationRecord:
    match event:
        case EvaluationRequested():
            left = {"measured_position": None, "declined": None}
            return jobs.launched(EvaluationRecord, job, event, stamp, **left)
        case EvaluationStarted():
            return jobs.started(job, event)
        case EvaluationMeasured():
            return updated(job, event, measured_position=stamp.position)
        case VerdictDeclined():
            return updated(job, event, declined=f"job_failed:{event.reason}", reason=None)
        case VerdictIssued() | TrialCompleted() | EvaluationFailed():
            return jobs.ended(job, event, stamp)
    assert_never(event)


_KEYS = ("model_id", "dataset_id", "protocol_id", "status")
EVALUATIONS = rewritable(
    "rpt",
    Collection(
        "evaluation",
        EvaluationRecord,
        (
            EvaluationRequested,
            EvaluationStarted,
            EvaluationMeasured,
            EvaluationFailed,
            VerdictIssued,
            VerdictDeclined,
        ),
        evolve,
        _KEYS,
    ),
)
TRIALS = Collection(
    "trial",
    EvaluationRecord,
    (TrialRequested, TrialStarted, TrialCompleted, TrialFailed),
    evolve,
    _KEYS,
)

EVALUATION_JOBS = jobs.JobKind(
    records=EVALUATIONS,
    consumer="troth-evaluations",
    id_of=lambda job: job.report_id,
    started=lambda job, attempt: EvaluationStarted(report_id=job.report_id, attempt=attempt),
    failed=lambda job, reason: EvaluationFailed(**ids_of(job), reason=reason),
    needs_worker=lambda job: job.status == "running" and job.measured_position is None,
    given_up=lambda job: job.declined,
    # Once its findings exist, nobody may keep them from becoming a verdict.
    cancellable=lambda job: job.status == "running" and job.measured_position is None,
)
TRIAL_JOBS = jobs.JobKind(
    records=TRIALS,
    consumer="troth-trials",
    id_of=lambda job: job.report_id,
    started=lambda job, attempt: TrialStarted(report_id=job.report_id, attempt=attempt),
    failed=lambda job, reason: TrialFailed(**ids_of(job), reason=reason),
)
JOBS_BY_SPLIT = {"test": EVALUATION_JOBS, "validation": TRIAL_JOBS}
