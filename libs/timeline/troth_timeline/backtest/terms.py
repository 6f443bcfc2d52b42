"""What both engines are told, and what a protocol must have before either can run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from troth_contracts.backtests import (
    MAX_LEAD_DAYS,
    RANDOM,
    SILENCE,
    Counting,
    Engine,
    LabelLead,
    LeadTimes,
    SkippedLabel,
)
from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_tables.roles import Role
from troth_timeline.instants import DAY, as_micros, local_micros


@dataclass(frozen=True, kw_only=True)
class Terms:
    """A backtest's settings. It has either an `alert_budget`, or thresholds by scorer."""

    labels: Mapping[str, Label]
    cutoffs: tuple[datetime, ...]
    next_cutoff: datetime | None = None
    """Where the last cutoff's alerts stop earning, if before their outcomes."""
    alert_budget: int | None = None
    alert_at: Mapping[str, float] = field(default_factory=dict)
    counting: Counting = "timely"
    useful_within_days: float | None = None
    calendar: Calendar = UTC_DAYS
    arms: tuple[str, ...] = ()
    observation_time: bool = False
    opaque_inputs: bool = False
    resamples: int = 2000
    alpha: float = 0.05
    seed: int = 0

    @property
    def fitted_arms(self) -> list[str]:
        """A backtest fits every arm but `silence`, which it computes at each cutoff."""
        return sorted(set(self.arms) - {SILENCE})

    def report(
        self,
        engine: Engine,
        results: tuple[LabelLead, ...],
        calendar_anchors: bool,
        *,
        n_entities: int,
        n_erased: int,
        n_left_out: int = 0,
        outcomes_as_of: datetime | None = None,
    ) -> LeadTimes:
        """An engine's results, with the terms that they were counted on."""
        graded = {result.label for result in results}
        return LeadTimes(
            engine=engine,
            counting=self.counting,
            timezone=self.calendar.zone,
            time_unit=self.calendar.time_unit,
            calendar_anchors=calendar_anchors,
            cutoffs=tuple(map(self.calendar.shown, self.cutoffs)),
            next_cutoff=self.next_cutoff and self.calendar.shown(self.next_cutoff),
            outcomes_as_of=outcomes_as_of and self.calendar.shown(outcomes_as_of),
            alert_budget=self.alert_budget,
            n_entities=n_entities,
            n_left_out=n_left_out,
            n_erased=n_erased,
            labels=results,
            skipped_labels=tuple(
                SkippedLabel(
                    label=label_id,
                    name=label.name,
                    reason="outcome_times_missing"
                    if label.task == "binary"
                    else "label_not_binary",
                )
                for label_id, label in sorted(self.labels.items())
                if label_id not in graded
            ),
        )


def alert_budget(terms: ProtocolTerms) -> int:
    if terms.banding_policy is None or terms.banding_policy.alert_budget is None:
        raise FailedPrecondition(
            "alert_budget_required",
            "The protocol does not say how many entities are alerted at a time. Declare one whose "
            "`banding_policy` has an `alert_budget`. A backtest can take `alert_at` in its place.",
        )
    return terms.banding_policy.alert_budget


def thresholds(
    asked: Mapping[str, float], names: Mapping[str, str], arms: Collection[str]
) -> dict[str, float]:
    """`alert_at` by scorer id. `names` has the model's name, and each comparator's by its id."""
    ids = {name: scorer for scorer, name in names.items()}
    ids |= {name: name for name in (*arms, SILENCE, RANDOM, *names) if name not in ids}
    ids[MODEL] = MODEL
    if unknown := set(asked) - set(ids):
        known = ", ".join(map(repr, (*{**names, MODEL: MODEL}.values(), *arms)))
        raise InvalidArgument(
            "unknown_scorer", f"`alert_at` names {min(unknown)!r}. The scorers are {known}."
        )
    found = {ids[name]: threshold for name, threshold in sorted(asked.items())}
    if missing := [repr(name) for scorer, name in names.items() if scorer not in found]:
        raise InvalidArgument(
            "alert_at_incomplete",
            f"`alert_at` has no threshold for {', '.join(missing)}. Scores differ in scale, so "
            "give the model and each comparator its own.",
        )
    return found


def binary_labels(labels: Mapping[str, Label]) -> dict[str, Label]:
    binary = {key: label for key, label in sorted(labels.items()) if label.task == "binary"}
    if not binary:
        raise FailedPrecondition(
            "no_binary_label",
            "An alert warns of a positive outcome, and the protocol has no binary label. "
            "Use a protocol that has one.",
        )
    return binary


def replayable(columns: Collection[str], labels: Mapping[str, Label]) -> dict[str, Label]:
    """The labels that a dataset with these columns can replay. It reads no outcome."""
    binary = binary_labels(labels)
    if "anchor" not in columns:
        raise FailedPrecondition(
            "anchors_required",
            "The dataset does not say when its targets were scored. Bind an `anchor` column, or "
            "build the dataset from events.",
        )
    timed = {key: label for key, label in binary.items() if Role.OUTCOME_AT.column(key) in columns}
    if not timed:
        raise FailedPrecondition(
            "outcome_times_required",
            "The dataset does not say when its outcomes came. Bind an `outcome_at` column, or "
            "build the dataset from events.",
        )
    return timed


def default_window(label: Label, wait: int) -> float:
    """The days within which an outcome must follow a useful alert: a rule's horizon, or else the
    dataset's `longest_wait`."""
    if label.rule:
        return label.rule.horizon_days
    return wait / DAY or label.horizon_days or MAX_LEAD_DAYS


def longest_wait(dataset: pl.DataFrame, label_id: str, label: Label, calendar: Calendar) -> int:
    """From a positive row's anchor to its outcome. A label that has a rule needs none."""
    if label.rule:
        return 0
    rows = dataset.lazy().filter(pl.col(Role.LABEL.column(label_id)) == 1)
    times = rows.select("anchor", Role.OUTCOME_AT.column(label_id)).drop_nulls().collect()
    anchors, outcomes = (local_micros(as_micros(column), calendar) for column in times)
    return int(np.max(outcomes - anchors, initial=0))
