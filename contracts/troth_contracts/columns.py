"""How a user's table is read, what its columns mean, and how time splits its rows."""

from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from troth_contracts.base import Contract, Name
from troth_contracts.calendars import Calendar, Moment, TimeUnit, Zone
from troth_contracts.errors import InvalidArgument

Split = Literal["train", "validation", "test"]
Column = Annotated[str, StringConstraints(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
ColumnSet = Annotated[
    tuple[Column, ...],
    Field(max_length=10_000),
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]
Independent = Annotated[
    bool, Field(description="The units are independent, although an unbound identifier repeats.")
]
Holds = Literal["scores", "classes"]
ColumnsHold = Holds | dict[Column, Holds]
"""What a binary label's column of whole numbers holds: for every such column, or by column."""


class ReadOptions(Contract):
    """What a file cannot always say for itself. A refusal names the option that it needs."""

    timezone: Zone | None = Field(None, description="The IANA zone of times that have no offset.")
    """Without it, such a time or a date alone is `timezone_required`."""
    date_format: Name | None = Field(
        None, description="A strftime pattern, or epoch_s, epoch_ms, epoch_us or epoch_ns."
    )
    """It settles `ambiguous_date` and `not_a_time`."""
    time_unit: TimeUnit | None = Field(None, description="What numeric times count.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    """It settles `ambiguous_number`, such as 1,234."""
    encoding: Name | None = Field(None, description="The text encoding, such as cp1250.")
    """It settles `unreadable_text`."""
    delimiter: Literal[",", ";", "\t", "|", " "] | None = Field(None, description="Between fields.")
    sheet: Name | None = Field(None, description="The sheet of a workbook.")
    """If several hold tables, it is `sheet_required`."""


class DatasetColumns(Contract):
    """What a dataset's columns mean.

    Two rows with the same entity and `target`, or without that column the same entity and `anchor`,
    are `duplicate_target`.
    """

    entity: Column
    """The independent unit, such as a customer."""
    labels: dict[Name, Column | None] = Field(
        default_factory=dict, description="Label id to outcome column; null for a measure."
    )
    anchor: Column | None = None
    """When the prediction is made."""
    target: Column | None = None
    """A row's own id."""
    split: Column | None = None
    """Holds train, validation or test. Without it, all rows are test."""
    outcome_at: Column | dict[Name, Column] | None = Field(
        None, description="One column for every label, or label id to column."
    )
    """It says when the outcome happened."""
    slices: ColumnSet | None = None
    features: ColumnSet | None = None
    """For safeguards to fit on. An outcome column can be neither a feature nor a slice."""
    available_at: Column | None = None
    """For a temporal plan: when the outcome became known. Unbound, it is `target_end`."""
    target_end: Column | None = None
    """For a temporal plan: the end of the outcome's interval. Unbound, it is the anchor plus the
    longest horizon or maturation of the labels.
    """
    revision: Column | None = None
    """For a temporal plan: which revision of its target a row is. An empty one is `original`."""
    weight: Column | None = Field(None, description="How much each row counts, in every metric.")
    """A weight is finite, at least 0 and never blank (`bad_weight`, `weights_all_zero`). The same
    rows with other weights are the same holdout. Weights may follow the outcomes, so test rows are
    exported without them.
    """

    def names(self) -> list[str]:
        """Every column that is bound."""
        times = self.outcome_at.values() if isinstance(self.outcome_at, dict) else [self.outcome_at]
        single = (self.entity, self.anchor, self.target, self.split, self.weight)
        planned = (self.available_at, self.target_end, self.revision)
        lists = (*self.labels.values(), *times, *(self.slices or ()), *(self.features or ()))
        return [name for name in (*single, *planned, *lists) if name]

    @model_validator(mode="after")
    def _outcome_times_have_labels(self) -> Self:
        if isinstance(self.outcome_at, dict) and (extra := set(self.outcome_at) - set(self.labels)):
            raise ValueError(f"`outcome_at` names {min(extra)}, which is not in `labels`")
        return self


class ScoreColumns(Contract):
    """What a score file's columns mean."""

    entity: Column | None = None
    """Alone, each target takes its entity's one row. Where an entity has several anchors that would
    carry the future back, so it is `as_of_required`, unless the file has a column with the anchor's
    name. Each target then takes the row at exactly its anchor. That column is read in the dataset's
    `timezone` and `date_format` unless others are given.
    """
    target: Column | None = None
    """Each target takes its own row."""
    as_of: Column | None = None
    """Each target takes the latest row at or before its anchor. Unknown keys are then allowed."""
    labels: dict[Name, Column | dict[Name, Column]] = Field(
        default_factory=dict,
        description="Label id to a column, or to a map of class to probability column.",
    )
    """A binary or multiclass column may hold predicted classes. In a measure's, `true`, `t`, `yes`,
    `y` and `pass` are 1, and their opposites 0.
    """
    holds: ColumnsHold | None = Field(
        None, description="Settles a column that could be scores or predicted classes."
    )
    case: Column | None = Field(
        None, description="A long table's key. Rows of one case are samples, and are averaged."
    )
    value: Column | None = Field(None, description="In place of `labels`, for the only label.")
    by: Column | None = Field(None, description="With `case`: the column that names the scorers.")
    name: Column | None = Field(None, description="The scorer in `by`, if not under its own name.")
    where: dict[Column, str] | None = Field(None, description="With `case`: the rows to keep.")

    @model_validator(mode="after")
    def _has_a_key_and_values(self) -> Self:
        if not (self.entity or self.target or self.case):
            raise ValueError("scores are joined by key: bind `entity`, `target` or `case`")
        if bool(self.labels) == bool(self.value):
            raise ValueError("give either `labels` or `value`")
        if ((self.by or self.where) and not self.case) or (self.name and not self.by):
            raise ValueError("`by` and `where` need `case`, and `name` needs `by`")
        return self


class TemporalPlan(Contract):
    """Partitions by anchor. Each includes its end, and a date includes all of that day.

    An end is a time with an offset, a date in the data's zone, or a number of cycles. The ends
    increase strictly.
    """

    train_end: Moment
    validation_end: Moment | None = None
    test_end: Moment
    entities_may_span: bool = False
    """Without it, an entity with anchors in two partitions is `entity_spans_partitions`."""

    @property
    def of_three_instants(self) -> bool:
        """Whether it has the only form that version 1 of an event can hold."""
        ends = self.train_end, self.validation_end, self.test_end
        return all(isinstance(end, datetime) for end in ends)

    def ends(self, calendar: Calendar) -> dict[str, datetime]:
        """Each partition's last instant, in order."""
        ends = {"train": self.train_end, "validation": self.validation_end, "test": self.test_end}
        return {
            name: calendar.instant(end, end_of_day=True)
            for name, end in ends.items()
            if end is not None
        }

    @model_validator(mode="after")
    def _increases(self) -> Self:
        try:
            ends = self.ends(Calendar("UTC", None if isinstance(self.test_end, date) else "steps"))
        except InvalidArgument:
            raise ValueError("give every end as a date or time, or every end as a number") from None
        if any(later <= earlier for earlier, later in pairwise(ends.values())):
            raise ValueError("`train_end`, `validation_end` and `test_end` must strictly increase")
        return self
