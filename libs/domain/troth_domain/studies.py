"""A study's life. Batches come at any time, and its looks are opened and taken one by one.

    started -> look opened -> look taken -> evaluation -> verdict issued: decided
                    ^             | continue
                    +-------------+

Until a look ends it, it can be stopped. The registry opens a look once all its rows are there, and
the evaluation service takes it. Both append to the study's aggregate, so each happens once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, assert_never, get_args

from troth_contracts.datasets import (
    DatasetBuilt,
    ModelRecord,
    ModelRequest,
    ScoresSealed,
    StudyLook,
)
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.errors import FailedPrecondition
from troth_contracts.evaluations import EvaluationFailed, EvaluationRequested, VerdictIssued
from troth_contracts.events import Event
from troth_contracts.evidence import Look
from troth_contracts.files import StoredTable
from troth_contracts.labels import Label
from troth_contracts.report import ProvedOrder
from troth_contracts.studies import (
    Awaited,
    BatchRecord,
    LookFailed,
    LookOpened,
    LookTaken,
    OutcomesSupplied,
    PredictionsEndorsed,
    PredictionsSealed,
    Study,
    StudyRecord,
    StudyRequest,
    StudyStarted,
    StudyStopped,
)
from troth_domain.admission import check_candidate, check_not_withdrawn
from troth_domain.collections import Collection, Stamp, new_record, part_of, updated
from troth_domain.commands import Caller, Command
from troth_domain.datasets import StoredDataset
from troth_domain.projects import id_in
from troth_domain.replacements import rewritable
from troth_domain.scorers import model_registered
from troth_ledger.canonical import content_id

BatchEvent = PredictionsSealed | PredictionsEndorsed | OutcomesSupplied
StudyEvent = (
    StudyStarted
    | BatchEvent
    | LookOpened
    | LookTaken
    | LookFailed
    | StudyStopped
    | EvaluationRequested
    | EvaluationFailed
    | VerdictIssued
)

_DAY = timedelta(days=1)
_SOON = timedelta(minutes=2)
_FARTHEST = timedelta(days=365_000)


def look_dataset_id(study_id: str, look: int) -> str:
    return content_id("dst", [study_id, look])


def look_report_id(study_id: str, look: int) -> str:
    """The look's receipt is taken under this id, and so is its evaluation if it ends the study."""
    return content_id("rpt", [study_id, look])


def next_batch_id(study: StudyRecord) -> str:
    return content_id("bat", [study.study_id, study.last_batch_position])


@dataclass(frozen=True)
class StartStudy(Command):
    request: StudyRequest

    @property
    def study_id(self) -> str:
        return id_in(self.caller.project, "std", self.request.name)


class StartState(NamedTuple):
    protocol: ProtocolRecord
    labels: Mapping[str, Label]
    study: StudyRecord | None


def start(command: StartStudy, state: StartState) -> list[Event]:
    request, (protocol, labels, study) = command.request, state
    model = model_registered(
        ModelRequest(
            name=request.model,
            dataset_id=command.study_id,
            **request.model_dump(include={"version", "configuration", "artifact_digest"}),
        )
    )
    if study and (study.protocol_id, study.model_id) == (protocol.protocol_id, model.model_id):
        return []
    if study:
        raise FailedPrecondition(
            "study_name_taken",
            f"A study called {study.name!r} was started with another protocol or model. Choose "
            "another name.",
        )
    check_not_withdrawn(protocol)
    if (plan := protocol.terms.sequential) is None:
        raise FailedPrecondition(
            "protocol_not_for_study",
            f"Protocol {protocol.name!r} judges a dataset. For a study, declare one with `order: "
            "before_outcomes` and `sequential`.",
        )
    check_candidate(protocol, model)
    return [
        model,
        StudyStarted(
            study_id=command.study_id,
            name=request.name,
            protocol_id=protocol.protocol_id,
            model_id=model.model_id,
            artifact_digest=request.artifact_digest,
            labels=protocol.terms.labels,
            look_units=tuple(plan.units_at(look + 1) for look in range(plan.looks)),
            maturation_days=max(label.horizon_days or 0 for label in labels.values()),
        ),
    ]


def check_owner(caller: Caller, study: StudyRecord, to: str) -> None:
    if caller.subject != study.actor:
        caller.require("steward", f"{to} a study that someone else started")


def check_takes_batches(study: StudyRecord) -> None:
    """One that has its verdict still does, since a sender cannot know when that will come."""
    if study.status != "running" and study.report_id is None:
        raise FailedPrecondition(
            "study_ended", f"Study {study.name!r} has {study.status}. Start another."
        )


def check_has_ended(study: StudyRecord) -> None:
    if study.status == "running":
        raise FailedPrecondition(
            "study_running",
            f"Study {study.name!r} hands out no outcome until it has ended, since they would give "
            "an estimate.",
        )


def room_in(study: StudyRecord) -> int:
    """How many more rows it will seal."""
    return 0 if study.report_id else study.look_units[-1] - study.rows


@dataclass(frozen=True)
class AddBatch(Command):
    event: PredictionsSealed | OutcomesSupplied
    """What a table held that the study's earlier batches did not."""


def add_batch(command: AddBatch, study: StudyRecord) -> list[Event]:
    """Nothing, if another batch came in between. The table must then be checked again."""
    check_takes_batches(study)
    if isinstance(command.event, PredictionsSealed):
        check_owner(command.caller, study, "seal predictions for")
    else:
        command.caller.require("steward", "supply a study's outcomes")
    return [command.event] if command.event.batch_id == next_batch_id(study) else []


@dataclass(frozen=True)
class EndorseBatches(Command):
    repeats: Mapping[int, int]
    """How many rows the caller sent again of each batch of predictions, by its position."""


def endorse(command: EndorseBatches, batches: Sequence[BatchRecord]) -> list[Event]:
    """An author could make a comparator weak, so rollouts trust only what a steward has sent."""
    command.caller.require("steward", "endorse predictions")
    return [
        PredictionsEndorsed(study_id=batch.study_id, batch_id=batch.batch_id)
        for batch in batches
        if not batch.by_steward and command.repeats.get(batch.position) == batch.rows
    ]


@dataclass(frozen=True)
class StopStudy(Command):
    reason: str | None = None


def stop(command: StopStudy, study: StudyRecord) -> list[Event]:
    check_owner(command.caller, study, "stop")
    if study.report_id:
        raise FailedPrecondition(
            "study_decided", f"A look has ended study {study.name!r}, so it cannot be stopped."
        )
    if study.status != "running":
        return []
    looked = study.looks_opened > 0
    return [StudyStopped(**ids_of(study), reason=command.reason, failed_attempt=looked)]


def ids_of(study: StudyRecord) -> dict[str, str]:
    """The ids that an event which ends a study with no verdict repeats."""
    return study.model_dump(include={"study_id", "protocol_id", "model_id"})


def awaited(study: StudyRecord, now: datetime) -> Awaited | None:
    if study.status != "running":
        return None
    if study.report_id:
        return "verdict"
    if study.looks_opened > (taken := len(study.looks)):
        return "look"
    if len(study.filled_at) <= taken:
        return "predictions"
    if not has_matured(study, study.filled_at[taken], now):
        return "maturity"
    return "outcomes" if _outcomes_awaited(study) else "look"


def has_matured(study: StudyRecord, sealed_at: datetime, now: datetime) -> bool:
    """With no time to wait, a clock that is behind the ledger's holds nothing up."""
    return not study.maturation_days or sealed_at + study.maturation_days * _DAY <= now


def closes(study: StudyRecord, batch: BatchRecord, through: datetime, now: datetime) -> bool:
    """Whether outcomes that are complete `through` then include those of this batch's rows."""
    in_time = batch.created_at + study.maturation_days * _DAY <= through
    return in_time and has_matured(study, batch.created_at, now)


def due_look(study: StudyRecord, now: datetime) -> int | None:
    """The look that can be opened now, if any."""
    is_due = awaited(study, now) == "look" and study.looks_opened == len(study.looks)
    return study.looks_opened + 1 if is_due else None


def bears_on(batch: BatchRecord, study: StudyRecord, look: int) -> bool:
    if batch.first_row is None:
        return any(batch.settled[:look])
    return batch.first_row < study.look_units[look - 1]


def _outcomes_awaited(study: StudyRecord) -> int:
    look = len(study.looks)
    rows = min(study.rows, study.look_units[look])
    return rows * len(study.labels) - sum(study.settled[: look + 1])


def progress(study: StudyRecord, now: datetime) -> Study:
    if (awaiting := awaited(study, now)) in (None, "verdict"):
        return Study(**dict(study), awaiting=awaiting, is_idle=awaiting is None)
    look = len(study.looks)
    return Study(
        **dict(study),
        awaiting=awaiting,
        is_idle=awaited(study, now + _SOON) != "look",
        predictions_awaited=max(study.look_units[look] - study.rows, 0),
        outcomes_awaited=_outcomes_awaited(study),
        next_look_expected_at=_expected_at(study, look),
        last_look_expected_at=_expected_at(study, len(study.look_units) - 1),
    )


def _expected_at(study: StudyRecord, look: int) -> datetime | None:
    """`look` counts from 0. After a single batch, one such batch a day is assumed."""
    maturation = study.maturation_days * _DAY
    if look < len(study.filled_at):
        return study.filled_at[look] + maturation
    if not (study.first_sealed_at and study.last_sealed_at):
        return None
    took, rows = study.last_sealed_at - study.first_sealed_at, study.rows - study.first_batch_rows
    seconds_a_row = took.total_seconds() / rows if rows else _DAY.total_seconds() / study.rows
    seconds = min(seconds_a_row * (study.look_units[look] - study.rows), _FARTHEST.total_seconds())
    return study.last_sealed_at + timedelta(seconds=seconds) + maturation


class LookTables(NamedTuple):
    """What gathering a look's rows gave."""

    dataset: StoredDataset
    scores: Mapping[str, StoredTable]
    """By the id of the model or comparator."""
    proved_order: ProvedOrder
    early_outcomes: int


@dataclass(frozen=True)
class OpenLook(Command):
    look: int
    now: datetime
    tables: LookTables


def open_look(command: OpenLook, study: StudyRecord) -> list[Event]:
    look, tables = command.look, command.tables
    if due_look(study, command.now) != look:
        return []
    dataset_id = look_dataset_id(study.study_id, look)
    dataset = DatasetBuilt(
        dataset_id=dataset_id,
        name=f"{study.name[:190]} look {look}",
        labels=study.labels,
        study=StudyLook(
            study_id=study.study_id,
            look=look,
            entity_column=study.key_columns.entity if study.key_columns else "entity",
            proved_order=tables.proved_order,
            early_outcomes=tables.early_outcomes,
        ),
        **tables.dataset._asdict(),
    )
    scores = [
        ScoresSealed(
            scores_id=content_id("scr", [scorer_id, dataset_id]),
            scorer_id=scorer_id,
            dataset_id=dataset_id,
            split="test",
            labels=study.labels,
            scores_fingerprint=table.fingerprint,
            blob=table.blob,
            counts={"rows": dataset.counts.rows},
            by_steward=not study.unendorsed_batches,
        )
        for scorer_id, table in sorted(tables.scores.items())
    ]
    scores_ids = tuple(sorted(each.scores_id for each in scores))
    opened = LookOpened(
        study_id=study.study_id, look=look, dataset_id=dataset_id, scores_ids=scores_ids
    )
    return [dataset, *scores, opened]


@dataclass(frozen=True)
class AnswerLook(Command):
    answer: LookTaken | LookFailed
    evaluation: EvaluationRequested | None = None
    """For a look that ends the study."""


def awaits_look(study: StudyRecord, look: int) -> bool:
    return study.status == "running" and study.looks_opened == look == len(study.looks) + 1


def answer_look(command: AnswerLook, study: StudyRecord) -> list[Event]:
    if not awaits_look(study, command.answer.look):
        return []
    return [command.answer, *filter(None, [command.evaluation])]


def study_of(model: ModelRecord) -> str | None:
    """A study's model has the study in the place of a dataset."""
    return model.dataset_id if model.dataset_id.startswith("std_") else None


def evolve(study: StudyRecord | None, event: StudyEvent, stamp: Stamp) -> StudyRecord:
    if isinstance(event, StudyStarted):
        return new_record(StudyRecord, event, stamp, settled=(0,) * len(event.look_units))
    if study is None:
        raise LookupError(f"{event.kind} is about a study that was never started")
    return study.model_copy(update=_changes(study, event, stamp))


def _changes(study: StudyRecord, event: StudyEvent, stamp: Stamp) -> dict[str, object]:
    match event:
        case PredictionsSealed():
            rows = study.rows + event.rows
            filled = sum(units <= rows for units in study.look_units) - len(study.filled_at)
            return {
                "rows": rows,
                "key_columns": study.key_columns or event.key_columns,
                "first_batch_rows": study.first_batch_rows or event.rows,
                "first_sealed_at": study.first_sealed_at or stamp.time,
                "last_sealed_at": stamp.time,
                "filled_at": study.filled_at + (stamp.time,) * filled,
                "unendorsed_batches": study.unendorsed_batches + (not event.by_steward),
                "stored_bytes": study.stored_bytes + event.size,
                "last_batch_position": stamp.position,
            }
        case PredictionsEndorsed():
            return {"unendorsed_batches": study.unendorsed_batches - 1}
        case OutcomesSupplied():
            return {
                "settled": tuple(map(sum, zip(study.settled, event.settled, strict=True))),
                "closed_position": (event.closing or study).closed_position,
                "stored_bytes": study.stored_bytes + event.size,
                "last_batch_position": stamp.position,
            }
        case LookOpened():
            return {"looks_opened": event.look}
        case LookTaken():
            return {"looks": (*study.looks, part_of(event, Look)), "report_id": event.report_id}
        case StudyStopped():
            ended = {"status": "stopped", "ended_position": stamp.position}
            return ended | {"reason": event.reason, "failed_attempt": event.failed_attempt}
        case LookFailed() | EvaluationFailed():
            ended = {"status": "failed", "ended_position": stamp.position}
            return ended | {"reason": event.reason, "failed_attempt": True}
        case StudyStarted() | EvaluationRequested():
            return {"status": "running"} | dict.fromkeys(
                ("reason", "failed_attempt", "ended_position")
            )
        case VerdictIssued():
            ended = {"status": "decided", "ended_position": stamp.position}
            return ended | {"overall": event.overall, "confirmatory": event.confirmatory}
    assert_never(event)


def evolve_batch(batch: BatchRecord | None, event: BatchEvent, stamp: Stamp) -> BatchRecord:
    if isinstance(event, PredictionsEndorsed):
        return updated(batch, event, by_steward=True)
    holds = "predictions" if isinstance(event, PredictionsSealed) else "outcomes"
    return new_record(BatchRecord, event, stamp, holds=holds)


STUDIES = Collection(
    "study",
    StudyRecord,
    get_args(StudyEvent),
    evolve,
    ("name", "model_id", "artifact_digest", "protocol_id", "status"),
    id_of=lambda event: event.study_id,
)
BATCHES = rewritable(
    "bat",
    Collection(
        "batch",
        BatchRecord,
        get_args(BatchEvent),
        evolve_batch,
        ("study_id", "holds"),
        id_of=lambda event: event.batch_id,
        aggregate="{study_id}",
    ),
)
