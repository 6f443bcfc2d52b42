"""A backtest's life. It is a job, and with the full book it waits for scores at each cutoff."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, assert_never, get_args

from troth_contracts.backtests import (
    BacktestCompleted,
    BacktestFailed,
    BacktestInputs,
    BacktestProgressed,
    BacktestRecord,
    BacktestRequest,
    BacktestRequested,
    BacktestStarted,
)
from troth_contracts.errors import FailedPrecondition
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.events import Event
from troth_contracts.scoring import ScoringRequested, ScoringSealed
from troth_domain import jobs, scoring
from troth_domain.admission import admit
from troth_domain.collections import Collection, Stamp, updated
from troth_domain.commands import Command
from troth_domain.datasets import table_of
from troth_domain.job_inputs import JobInputs
from troth_domain.replacements import rewritable
from troth_domain.scorers import check_owner
from troth_ledger.canonical import content_id

FULL_BOOK = "full_book_out_of_time"

BacktestEvent = (
    BacktestRequested
    | BacktestStarted
    | BacktestProgressed
    | ScoringRequested
    | ScoringSealed
    | BacktestCompleted
    | BacktestFailed
)


@dataclass(frozen=True)
class RequestBacktest(Command):
    request: BacktestRequest
    cutoffs: tuple[datetime, ...]
    outcomes_as_of: datetime | None
    method_version: int
    alert_at: dict[str, float] | None = None
    """The request's thresholds or else the protocol's, by scorer id."""
    next_cutoff: datetime | None = None

    def spec(self, inputs: JobInputs) -> BacktestInputs:
        return BacktestInputs(
            protocol_id=inputs.protocol.protocol_id,
            model_id=inputs.model.model_id,
            bundle_id=inputs.bundle.bundle_id if inputs.bundle else None,
            dataset_id=inputs.dataset.dataset_id,
            engine=self.request.engine,
            cutoffs=self.cutoffs,
            outcomes_as_of=self.outcomes_as_of,
            seed=inputs.protocol.terms.seed or 0,
            scores_ids=inputs.scores_ids,
            erasures_fingerprint=inputs.erasures_fingerprint,
            method_version=self.method_version,
            counting=self.request.counting,
            useful_within_days=self.request.useful_within_days,
            alert_at=self.alert_at,
            next_cutoff=self.next_cutoff,
        )

    def job_id(self, inputs: JobInputs) -> str:
        return content_id("bkt", self.spec(inputs).document())


class BacktestState(NamedTuple):
    job_id: str
    inputs: JobInputs
    job: BacktestRecord | None


def snapshot_of(inputs: JobInputs) -> SnapshotRecord:
    if inputs.snapshot is None:
        raise FailedPrecondition(
            "snapshot_required",
            f"Dataset {inputs.dataset.name!r} is an uploaded table, so there are no events to "
            "score again. Build a dataset from a snapshot, or use the engine `test_anchors`.",
        )
    return inputs.snapshot


def check_possible(inputs: JobInputs, engine: str) -> None:
    """Whether this engine can run on these records at all."""
    if len({each.scorer_id for each in inputs.scores}) < len(inputs.scores):
        raise FailedPrecondition(
            "several_runs",
            "A backtest ranks by one score for each scorer, and one of these has sealed several "
            "runs. Add the run that you mean as a model or comparator of its own.",
        )
    table_of(inputs.dataset)
    if engine != FULL_BOOK:
        return
    if inputs.bundle is None:
        raise FailedPrecondition(
            "bundle_required",
            "The full book is scored afresh, by a fixed release of the model. Make a bundle of it, "
            "and give its `bundle_id` or a `slot`.",
        )
    if inputs.model.trained_on == "external":
        raise FailedPrecondition(
            "full_book_model_not_dataset_trained",
            f"Model {inputs.model.name!r} was trained outside this dataset, so nothing shows that "
            "the cutoffs are out of time for it. Use the engine `test_anchors`.",
        )


def request(command: RequestBacktest, state: BacktestState) -> list[Event]:
    inputs, engine = state.inputs, command.request.engine
    check_possible(inputs, engine)
    if not jobs.needs_launch(state.job):
        return []
    check_owner(command.caller, inputs.model, "spend a look on it")
    admit(inputs.protocol, inputs.dataset, inputs.model, inputs.scores, inputs.labels)
    if engine != FULL_BOOK:
        inputs.require_scores("test")
    if state.job:
        return [scoring.relaunched(state.job)]
    spec = dict(command.spec(inputs))
    return [BacktestRequested(backtest_id=state.job_id, slot=command.request.slot, **spec)]


def completed(job: BacktestRecord, access_id: str, report_fingerprint: str) -> BacktestCompleted:
    return BacktestCompleted(
        backtest_id=job.backtest_id,
        protocol_id=job.protocol_id,
        model_id=job.model_id,
        bundle_id=job.bundle_id,
        dataset_id=job.dataset_id,
        access_id=access_id,
        report_fingerprint=report_fingerprint,
    )


def evolve(job: BacktestRecord | None, event: BacktestEvent, stamp: Stamp) -> BacktestRecord:
    match event:
        case BacktestRequested():
            return jobs.launched(BacktestRecord, job, event, stamp, waiting_for=None, progress=None)
        case BacktestStarted():
            return jobs.started(job, event)
        case BacktestProgressed() | ScoringRequested():
            return updated(job, event)
        case ScoringSealed():
            return scoring.with_answer(job, event)
        case BacktestCompleted() | BacktestFailed():
            return jobs.ended(job, event, stamp, progress=None)
    assert_never(event)


BACKTESTS = rewritable(
    "bkt",
    Collection(
        "backtest",
        BacktestRecord,
        get_args(BacktestEvent),
        evolve,
        ("bundle_id", "model_id", "dataset_id", "protocol_id", "status"),
        id_of=scoring.only_ids("bkt"),
    ),
)
BACKTEST_JOBS = jobs.JobKind(
    records=BACKTESTS,
    consumer="troth-backtests",
    id_of=lambda job: job.backtest_id,
    started=lambda job, attempt: BacktestStarted(backtest_id=job.backtest_id, attempt=attempt),
    failed=lambda job, reason: BacktestFailed(backtest_id=job.backtest_id, reason=reason),
    progressed=lambda job, step: BacktestProgressed(backtest_id=job.backtest_id, progress=step),
    needs_worker=scoring.needs_worker,
    settled=scoring.settled,
)
