"""A study: predictions that are sealed first, outcomes that follow, and the looks at both.

Nothing here holds a key, an outcome or an estimate. Rows are in the blobs that the batches name.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, StringConstraints

from troth_contracts.base import Contract, Fingerprint, Id, Instant, Name, Text
from troth_contracts.calendars import Moment, TimeUnit, Zone
from troth_contracts.columns import Column, Holds, Independent, ReadOptions
from troth_contracts.events import Event, Recorded
from troth_contracts.evidence import Look
from troth_contracts.files import StoredTable
from troth_contracts.labels import ClassName
from troth_contracts.report import Overall

UNKNOWN = "unknown"
"""In place of a class, for rows that are closed with no outcome."""

_Renaming = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]+=[^\x00]+$")]


class StudyRequest(Contract):
    name: Name
    protocol_id: Id
    model: Name
    version: Name | None = None
    configuration: JsonValue = None
    artifact_digest: Name | None = None


class BatchRequest(ReadOptions):
    """How to read the table that is the request's body."""

    name: Name = Field("the table", description="What messages call it.")
    file_id: Id | None = Field(None, description="An uploaded file, in place of a body.")
    entity: Column | None = Field(None, description="By default, as in the first predictions.")
    anchor: Column | None = Field(None, description="By default, as in the first predictions.")
    column: list[_Renaming] = Field(
        [], max_length=1000, description="NAME=COLUMN, for a column that has another name."
    )


class PredictionsRequest(BatchRequest):
    independent: Independent = False
    holds: Holds | None = Field(None, description="What columns of whole numbers hold.")


class OutcomesRequest(BatchRequest):
    outcome_at: Column | None = None
    skip_unsealed: bool = Field(
        False, description="Take the table, although some rows have no prediction. They never will."
    )


class ClosingRequest(Contract):
    complete_through: Moment
    rest: ClassName = Field(description="A class, or `unknown`.")
    timezone: Zone | None = Field(None, description="Of a date. By default the study's, or UTC.")


class StopRequest(Contract):
    reason: Text | None = None


class _StudyEvent(Event):
    about = "study_id"

    study_id: Id


class _Plan(Contract):
    study_id: Id
    name: Name
    protocol_id: Id
    model_id: Id
    artifact_digest: Name | None = None
    labels: tuple[Id, ...]
    look_units: tuple[int, ...]
    """How many rows each look takes."""
    maturation_days: float
    """The longest of its labels'."""


class StudyStarted(_Plan, _StudyEvent):
    kind = "study.started"


class KeyColumns(Contract):
    """How a study's first predictions were keyed. Every later batch has keys of that kind."""

    entity: Column
    anchor: Column | None = None
    timezone: Zone | None = None
    time_unit: TimeUnit | None = None
    layout: Fingerprint | None = None
    """Of the names of their canonical columns, which every batch of predictions shares."""


class _Batch(Contract):
    study_id: Id
    batch_id: Id
    table: StoredTable
    rows: int
    size: int
    """The bytes of its blob."""


class PredictionsSealed(_Batch, _StudyEvent):
    kind = "study.predictions_sealed"

    first_row: int
    """Rows are numbered from 0, in the order in which they enter the study."""
    key_columns: KeyColumns
    by_steward: bool


class PredictionsEndorsed(_StudyEvent):
    """A steward sent the very values of a batch that someone else had sealed."""

    kind = "study.predictions_endorsed"

    batch_id: Id


class Closing(Contract):
    """Rows that had matured by `complete_through`, and had no outcome, were given the rest's."""

    complete_through: Instant
    rest: Name
    closed_position: int
    """Of the last batch of predictions that it covers."""


class OutcomesSupplied(_Batch, _StudyEvent):
    kind = "study.outcomes_supplied"

    settled: tuple[int, ...]
    """For each look, how many outcomes this settles among the rows that the look adds."""
    closing: Closing | None = None


class BatchRecord(_Batch, Recorded):
    first_row: int | None = None
    """None for outcomes."""
    by_steward: bool | None = None
    settled: tuple[int, ...] = ()
    closing: Closing | None = None
    holds: Literal["predictions", "outcomes"]


class LookOpened(_StudyEvent):
    """All the rows of a look are there, as a dataset and its sealed scores."""

    kind = "study.look_opened"

    look: int
    dataset_id: Id
    scores_ids: tuple[Id, ...]


class LookTaken(Look, _StudyEvent):
    kind = "look.taken"

    access_id: Id
    report_id: Id | None = None
    """Of the evaluation that gives the verdict, if this look ends the study."""


class _Ending(_StudyEvent):
    protocol_id: Id
    model_id: Id


class LookFailed(_Ending):
    """The look's rows cannot be judged under the terms, which ends the study."""

    kind = "look.failed"

    look: int
    reason: str


class StudyStopped(_Ending):
    kind = "study.stopped"

    reason: Text | None = None
    failed_attempt: bool
    """It had come to its first look, so it counts against the artifact as a fail does."""


class StudyRecord(_Plan, Recorded):
    """Its size is bounded by the number of looks, however many batches it has had."""

    status: Literal["running", "decided", "stopped", "failed"] = "running"
    reason: str | None = None
    key_columns: KeyColumns | None = None
    rows: int = 0
    """With sealed predictions."""
    first_batch_rows: int = 0
    first_sealed_at: Instant | None = None
    last_sealed_at: Instant | None = None
    filled_at: tuple[Instant, ...] = ()
    """For each look that has all its rows, when the last was sealed."""
    settled: tuple[int, ...]
    closed_position: int = 0
    unendorsed_batches: int = 0
    """Batches of predictions that no steward has sent."""
    stored_bytes: int = 0
    last_batch_position: int = 0
    looks_opened: int = 0
    looks: tuple[Look, ...] = ()
    """Those taken."""
    report_id: Id | None = None
    overall: Overall | None = None
    confirmatory: bool | None = None
    failed_attempt: bool | None = None
    ended_position: int | None = None


Awaited = Literal["predictions", "maturity", "outcomes", "look", "verdict"]


class Study(StudyRecord):
    """A study as it stands now."""

    awaiting: Awaited | None = None
    """The first thing that its next look lacks. `look` and `verdict` are Troth's own work."""
    is_idle: bool = True
    """Nothing will happen in the next two minutes, unless someone sends more."""
    predictions_awaited: int = 0
    outcomes_awaited: int = 0
    """Of the sealed rows that the next look takes, counting each label."""
    next_look_expected_at: Instant | None = None
    last_look_expected_at: Instant | None = None
    """If rows go on coming as they have, and each has its outcome once it has matured."""


class StudyUpdate(Study):
    """A study, and what became of the rows of the table that was just sent to it."""

    added: int = 0
    repeated: int = 0
    """The study had them already, with the same values."""
    left_out: int = 0
    """Predictions for which it has no room, or outcomes of rows that it does not have."""
    already_closed: int = 0
    """Outcomes that came after their rows were closed, and do not count."""
    closed: int = 0
    endorsed_batches: int = 0
