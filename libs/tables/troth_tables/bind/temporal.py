"""Temporal plans: the partition of each row, and the reason why a row is left out.

A row's anchor alone gives its partition. The first of these reasons that applies leaves it out:

- `outside_window`: the anchor is after `test_end`.
- `overlapping_target`: `target_end` is after the partition's end.
- `outcome_not_available`: `available_at` is empty, or after the partition's end.

Late outcomes often differ from prompt ones. So a test row that is `outcome_not_available` stays a
test target with an unknown outcome, unless another revision of it is eligible. So does every test
row that ends late, if another that is as recent ends in time: a `target_end` such as a closing time
follows the outcome, and only a cut by anchor may exclude. A validation row that is left out in this
way counts as unknown too.

These are refused:

- `time_before_anchor`: `available_at` or `target_end` is before the anchor.
- `repeated_revision`: a target has one revision twice.
- `revision_changes_target`: a revision has another entity or anchor.
- `several_eligible_revisions`: two revisions of a target are eligible.
- `partition_shorter_than_horizon`: a build from events has a partition that could hold no target.
"""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.columns import DatasetColumns, TemporalPlan
from troth_contracts.errors import InvalidArgument
from troth_tables.bind.duplicates import described, first_repeat
from troth_tables.bind.texts import texts
from troth_tables.bind.times import calendar_of, times
from troth_tables.calendars import add_days
from troth_tables.names import quoted
from troth_tables.read.table import Table, first
from troth_tables.roles import Role


def _partition_name(ends: Mapping[str, datetime]) -> pl.Expr:
    return pl.coalesce(
        pl.when(pl.col("anchor") <= end).then(pl.lit(name)) for name, end in ends.items()
    )


def partition(frame: pl.DataFrame, plan: TemporalPlan, calendar: Calendar) -> pl.DataFrame:
    """Add `split` and `exclusion`, from `entity`, `anchor`, `target_end` and `available_at`."""
    ends = plan.ends(calendar)
    if not plan.entities_may_span:
        _refuse_spanning(frame.select("entity", partition=_partition_name(ends)).drop_nulls())
    end = pl.coalesce(pl.when(pl.col("anchor") <= end).then(end) for end in ends.values())
    exclusion = (
        pl.when(end.is_null())
        .then(pl.lit("outside_window"))
        .when(pl.col("target_end") > end)
        .then(pl.lit("overlapping_target"))
        .when(pl.col("available_at").is_null() | (pl.col("available_at") > end))
        .then(pl.lit("outcome_not_available"))
    )
    split = pl.when(exclusion.is_null()).then(_partition_name(ends)).otherwise(pl.lit("excluded"))
    return frame.with_columns(split=split, exclusion=exclusion)


def _refuse_spanning(rows: pl.DataFrame) -> None:
    pairs = rows.unique(maintain_order=True)
    if repeat := first_repeat(pairs.select("entity")):
        earlier, row = repeat
        raise InvalidArgument(
            "entity_spans_partitions",
            f"The entity {quoted(pairs['entity'][row])} has anchors in both "
            f"{pairs['partition'][earlier]} and {pairs['partition'][row]}. If the model is meant "
            "to score entities that it was trained on, set `entities_may_span` in the plan.",
        )


def refuse_short_partitions(
    plan: TemporalPlan, start: datetime, horizon_days: float, calendar: Calendar
) -> None:
    """No target could both begin and end inside a partition that is shorter than the horizon."""
    for name, end in plan.ends(calendar).items():
        if end < calendar.add_days(start, horizon_days):
            raise InvalidArgument(
                "partition_shorter_than_horizon",
                f"The {name} partition is shorter than the horizon of {horizon_days} "
                f"{calendar.unit}, so it could hold no target. Move its end later, or use a "
                "shorter horizon.",
            )
        start = end


def apply_plan(
    table: Table, frame: pl.DataFrame, columns: DatasetColumns, plan: TemporalPlan, horizon: float
) -> pl.DataFrame:
    """Partition an uploaded table. `frame` holds its bound columns, in the table's order."""
    calendar = calendar_of(table, columns.anchor or "")
    target_end = add_days(frame["anchor"], horizon, calendar)
    if columns.target_end:
        target_end = _not_before(frame["anchor"], table, columns.target_end).fill_null(target_end)
    available_at = target_end
    if columns.available_at:
        available_at = _not_before(frame["anchor"], table, columns.available_at)
    if columns.revision:
        frame = frame.with_columns(revision=texts(table, columns.revision).fill_null("original"))
    identity = ["target"] if columns.target else ["entity", "anchor"]
    _check_revisions(table, frame, identity)
    frame = partition(
        frame.with_columns(target_end=target_end, available_at=available_at), plan, calendar
    )
    eligible = frame["exclusion"].is_null()
    if columns.revision and (repeat := first_repeat(frame[identity].filter(eligible))):
        earlier, row = (int(eligible.arg_true()[it]) for it in repeat)
        raise InvalidArgument(
            "several_eligible_revisions",
            f"{table.where(row)} and {table.place(earlier)} are both eligible revisions of "
            f"{described(frame[identity], row)}. Keep the one that should count.",
        )
    *_, before_test, _ = plan.ends(calendar).values()
    if columns.target_end:
        frame = _late_ends_as_late_outcomes(frame, before_test)
    return _keep_unknown_outcomes(frame, before_test, identity).drop("target_end", "available_at")


def _not_before(anchors: pl.Series, table: Table, column: str) -> pl.Series:
    values = times(table, column, required=False)
    if (row := first(values < anchors)) is not None:
        raise InvalidArgument(
            "time_before_anchor",
            f"{table.cell(row, column)} is before the row's anchor, "
            f"{calendar_of(table, column).written(anchors[row])}. "
            "A target ends, and its outcome is known, at its anchor or later. Correct the row.",
        )
    return values


def _check_revisions(table: Table, frame: pl.DataFrame, identity: list[str]) -> None:
    versions = frame.select(*identity, "revision" if "revision" in frame else pl.lit("original"))
    if repeat := first_repeat(versions):
        earlier, row = repeat
        what = f"{table.where(row)} repeats {table.place(earlier)}: "
        if "revision" in frame:
            raise InvalidArgument(
                "repeated_revision",
                f"{what}{described(versions, row)}. Give each revision its own name.",
            )
        raise InvalidArgument(
            "duplicate_target",
            f"{what}{described(frame[identity], row)}. Keep one, or bind `revision`.",
        )
    if "target" in frame and "revision" in frame:
        facts = pl.col("entity", "anchor")
        moved = frame.select(pl.any_horizontal(facts != facts.first().over("target"))).to_series()
        if (changed := first(moved)) is not None:
            raise InvalidArgument(
                "revision_changes_target",
                f"{table.where(changed)} gives the target {quoted(frame['target'][changed])} "
                "another entity or anchor than its earlier revision. Only outcomes are revised: "
                "correct the row, or give it a target id of its own.",
            )


def _late_ends_as_late_outcomes(frame: pl.DataFrame, before_test: datetime) -> pl.DataFrame:
    """Only a cut by anchor may exclude a test target.

    Where one ends late and another as recent ends in time, the ends may follow the outcomes, as a
    ticket's closing time does.
    """
    anchor, exclusion = pl.col("anchor"), pl.col("exclusion")
    late = exclusion.eq_missing("overlapping_target") & (anchor > before_test)
    in_time = ~exclusion.is_in(["overlapping_target", "outside_window"]).fill_null(False)
    selective = (anchor.filter(late).min() <= anchor.filter(in_time).max()).fill_null(False)
    recoded = pl.when(late & selective).then(pl.lit("outcome_not_available")).otherwise(exclusion)
    return frame.with_columns(exclusion=recoded)


def _keep_unknown_outcomes(
    frame: pl.DataFrame, before_test: datetime, identity: list[str]
) -> pl.DataFrame:
    """A test target whose outcome came late stays a target, with an unknown outcome.

    Lateness often depends on the outcome, so leaving it out would bias the test set unseen.
    """
    late = pl.col("exclusion").eq_missing("outcome_not_available")
    late &= pl.col("anchor") > before_test
    if "revision" in frame:
        revision = pl.col("revision")
        late &= revision == revision.filter(late).min().over(identity)
        late &= pl.col("exclusion").is_not_null().all().over(identity)
    outcome_columns = Role.LABEL.columns(frame.columns) + Role.OUTCOME_AT.columns(frame.columns)
    return frame.with_columns(
        *(pl.when(~late).then(frame[name]).alias(name) for name in outcome_columns),
        split=pl.when(late).then(pl.lit("test")).otherwise("split"),
    )
