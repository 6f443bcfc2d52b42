"""An injection test's life. It is a job that waits for scores on two books, and grades them."""

from dataclasses import dataclass
from typing import NamedTuple, assert_never, get_args

from troth_contracts.events import Event
from troth_contracts.injection import (
    InjectionInputs,
    InjectionTestCompleted,
    InjectionTestFailed,
    InjectionTestRecord,
    InjectionTestRequest,
    InjectionTestRequested,
    InjectionTestStarted,
)
from troth_contracts.scoring import ScoringRequested, ScoringSealed
from troth_domain import jobs, scoring
from troth_domain.admission import check_not_withdrawn
from troth_domain.collections import Collection, Stamp, updated
from troth_domain.commands import Caller, Command
from troth_domain.job_inputs import JobInputs
from troth_domain.replacements import rewritable
from troth_domain.scorers import check_owner
from troth_ledger.canonical import content_id

InjectionTestEvent = (
    InjectionTestRequested
    | InjectionTestStarted
    | ScoringRequested
    | ScoringSealed
    | InjectionTestCompleted
    | InjectionTestFailed
)


@dataclass(frozen=True)
class RequestInjectionTest(Command):
    request: InjectionTestRequest
    bundle_id: str
    method_version: int

    def spec(self, inputs: JobInputs) -> InjectionInputs:
        return InjectionInputs(
            protocol_id=inputs.protocol.protocol_id,
            bundle_id=self.bundle_id,
            snapshot_id=self.request.snapshot_id,
            fixture=self.request.fixture,
            erasures_fingerprint=inputs.erasures_fingerprint,
            method_version=self.method_version,
        )

    def job_id(self, inputs: JobInputs) -> str:
        return content_id("inj", self.spec(inputs).document())


class InjectionTestState(NamedTuple):
    job_id: str
    inputs: JobInputs
    job: InjectionTestRecord | None


def check_may_request(caller: Caller, request: InjectionTestRequest) -> None:
    if request.snapshot_id:
        # The books would show an author every entity's events, with no receipt to say so.
        caller.require("steward", "take an injection test's books from a snapshot")


def request(command: RequestInjectionTest, state: InjectionTestState) -> list[Event]:
    check_may_request(command.caller, command.request)
    if not jobs.needs_launch(state.job):
        return []
    check_owner(command.caller, state.inputs.model, "have it tested")
    check_not_withdrawn(state.inputs.protocol)
    if state.job:
        return [scoring.relaunched(state.job)]
    spec, slot = dict(command.spec(state.inputs)), command.request.slot
    return [InjectionTestRequested(injection_test_id=state.job_id, slot=slot, **spec)]


def evolve(
    job: InjectionTestRecord | None, event: InjectionTestEvent, stamp: Stamp
) -> InjectionTestRecord:
    match event:
        case InjectionTestRequested():
            return jobs.launched(InjectionTestRecord, job, event, stamp, waiting_for=None)
        case InjectionTestStarted():
            return jobs.started(job, event)
        case ScoringRequested():
            return updated(job, event)
        case ScoringSealed():
            return scoring.with_answer(job, event)
        case InjectionTestCompleted() | InjectionTestFailed():
            return jobs.ended(job, event, stamp)
    assert_never(event)


INJECTION_TESTS = rewritable(
    "inj",
    Collection(
        "injection_test",
        InjectionTestRecord,
        get_args(InjectionTestEvent),
        evolve,
        ("bundle_id", "protocol_id", "status"),
        id_of=scoring.only_ids("inj"),
    ),
)
INJECTION_TEST_JOBS = jobs.JobKind(
    records=INJECTION_TESTS,
    consumer="troth-injection-tests",
    id_of=lambda job: job.injection_test_id,
    started=lambda job, attempt: InjectionTestStarted(
        injection_test_id=job.injection_test_id, attempt=attempt
    ),
    failed=lambda job, reason: InjectionTestFailed(
        injection_test_id=job.injection_test_id, reason=reason
    ),
    needs_worker=scoring.needs_worker,
    settled=scoring.settled,
)
