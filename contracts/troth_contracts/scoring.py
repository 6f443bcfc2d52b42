"""Scoring requests. Troth runs nobody's code: a job waits while the user's own worker scores."""

from typing import ClassVar, Self

from pydantic import model_validator

from troth_contracts.base import Contract, Fingerprint, Id, Instant
from troth_contracts.calendars import TimeUnit
from troth_contracts.columns import ReadOptions, ScoreColumns
from troth_contracts.events import Event, Job, Recorded
from troth_contracts.files import StoredTable


class ScoringBatch(Contract):
    """Events that wait for their scores. Steps are numbered from 1."""

    step: int
    steps: int
    cutoff: Instant
    entities: int
    labels: tuple[Id, ...]
    events: Fingerprint
    """The blob that the worker downloads."""
    roster: Fingerprint
    """The blob that maps its opaque ids to keys. No route serves it."""
    features: Fingerprint
    """The blob that lists the built-in features which the bundle's dataset has."""


class ScoringRequested(Event):
    kind = "scoring.requested"
    about = "job_id"
    routed_by = ("bundle_id",)

    job_id: Id
    bundle_id: Id
    waiting_for: ScoringBatch


class ScoringSealed(Event):
    kind = "scoring.sealed"
    about = "job_id"
    event_version = 2
    # Version 1 repeated every earlier step, which a thousand cutoffs would not fit.
    upcasters: ClassVar = {
        1: lambda data: {**data, "answer": data["answers"][-1], "batch": data["answered"][-1]}
    }

    job_id: Id
    answer: StoredTable
    batch: ScoringBatch


class ScoredJob(Job):
    """While it is `waiting_for` scores its status stays `running`, and it holds no worker."""

    waiting_for: ScoringBatch | None = None
    answers: tuple[StoredTable, ...] = ()
    answered: tuple[ScoringBatch, ...] = ()


class ScoringTask(Contract):
    """What a worker needs to know."""

    step: int
    steps: int
    cutoff: Instant
    entities: int
    labels: dict[Id, str]
    """Each label's name."""
    features: tuple[str, ...]
    observation_time: bool
    timezone: str | None = None
    time_unit: TimeUnit | None = None
    """If set, cycle or step n is given as n days after 1970 began."""


class ScoringAnswer(ReadOptions):
    step: int
    file_id: Id
    columns: ScoreColumns

    @model_validator(mode="after")
    def _is_not_long(self) -> Self:
        if self.columns.case or self.columns.value:
            raise ValueError("a step has a row for each target: bind `target` and `labels`")
        return self


class ScoresStepped(Event):
    """A model has answered the next step of a built dataset's test targets."""

    kind = "scores.stepped"
    about = "steps_id"

    steps_id: Id
    model_id: Id
    dataset_id: Id
    step: int
    answer: StoredTable


class StepsRecord(Recorded):
    steps_id: Id
    model_id: Id
    dataset_id: Id
    answers: tuple[StoredTable, ...]
