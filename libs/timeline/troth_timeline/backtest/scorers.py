"""The scorers that both engines share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

import numpy as np
import polars as pl

from troth_contracts.backtests import RANDOM, SILENCE, Grading, ScorerLead
from troth_contracts.labels import Label
from troth_judging.safeguards.fitting import Fitted
from troth_stats.seeds import named_seed
from troth_tables.roles import Role
from troth_timeline.backtest.terms import Terms
from troth_timeline.hashing import Hashes, draws
from troth_timeline.histories import Histories, HistoryCursor
from troth_timeline.instants import NEVER, Floats, Ints, Mask, days_between, micros

Rows = Callable[[int], Ints]
"""From a cutoff's place to each entity's row at that cutoff, or -1. Places must not go back."""


@dataclass(frozen=True)
class Scorer:
    """`at` takes each cutoff's place in turn, and gives by label id a score or NaN per entity."""

    name: str
    grading: Grading
    at: Callable[[int], Mapping[str, Floats]]
    ungraded: Mapping[str, ScorerLead] = field(default_factory=dict)
    """By label id, where this scorer has no scores."""
    labels: Collection[str] | None = None
    """The labels that it is shown for, if not all."""

    def is_shown_for(self, label_id: str) -> bool:
        return self.labels is None or label_id in self.labels


def no_scores(place: int) -> Mapping[str, Floats]:
    return {}


def latest_rows(histories: Histories, keys: pl.Series, terms: Terms) -> Rows:
    """The latest row in `histories` of each of the `keys`."""
    cursor = HistoryCursor(histories, histories.find(keys))
    return lru_cache(maxsize=1)(lambda place: cursor.at(micros(terms.cutoffs[place])))


def active_at(
    anchors: Histories, dates: Sequence[datetime], terms: Terms
) -> Callable[[int], Mask] | None:
    """Under calendar anchors, the entities that have an anchor on the latest date."""
    if not dates:
        return None
    rows, times = latest_rows(anchors, anchors.keys, terms), np.append(anchors.time, -NEVER)
    moments = np.array([*map(micros, dates), NEVER])
    latest = moments[np.searchsorted(moments, [*map(micros, terms.cutoffs)], side="right") - 1]
    return lru_cache(maxsize=1)(lambda place: times[rows(place)] == latest[place])


def score_columns(scores: pl.DataFrame, labels: Collection[str]) -> dict[str, Floats]:
    """By label id. Each ends in one NaN more, which is what row -1 reads."""
    present = [label_id for label_id in labels if Role.SCORE.column(label_id) in scores.columns]
    return {key: np.append(scores[Role.SCORE.column(key)].to_numpy(), np.nan) for key in present}


def _by_changed_rows(
    rows: Rows, reads: Mapping[str, Callable[[Ints], Floats]]
) -> Callable[[int], Mapping[str, Floats]]:
    """Scores by label id. Between close cutoffs few rows change, so only those are read."""
    before: Ints | None = None
    scores: dict[str, Floats] = {}

    def at(place: int) -> Mapping[str, Floats]:
        nonlocal before
        found = rows(place)
        if before is None:
            before = np.full(len(found), -1)
            scores.update({key: np.full(len(found), np.nan) for key in reads})
        changed = np.flatnonzero(found != before)
        before[changed] = new = found[changed]
        for key, read in reads.items():
            scores[key][changed] = read(new)
        return scores

    return at


def by_row(
    name: str, grading: Grading, scores: pl.DataFrame, rows: Rows, labels: Collection[str]
) -> Scorer:
    columns = score_columns(scores, labels)
    at = _by_changed_rows(rows, {key: column.take for key, column in columns.items()})
    return Scorer(name, grading, at, skipped(name, set(labels) - set(columns), "missing_scores"))


def by_as_of(
    name: str, scores: pl.DataFrame, keys: pl.Series, terms: Terms, labels: Collection[str]
) -> Scorer:
    """A comparator's latest row at or before each cutoff."""
    rows = latest_rows(Histories.of(scores, "as_of"), keys, terms)
    return by_row(name, "prefix_only", scores, rows, labels)


def has_history(scores: pl.DataFrame) -> bool:
    return {"entity", "as_of"} <= set(scores.columns)


def skipped(name: str, labels: Collection[str], reason: str) -> dict[str, ScorerLead]:
    return dict.fromkeys(labels, ScorerLead(scorer=name, status="skipped", reason=reason))


def unfitted(fitted: Fitted, arm: str) -> dict[str, ScorerLead]:
    return {
        found.label: ScorerLead(scorer=arm, status=found.status, reason=found.reason)
        for found in fitted.statuses
        if found.arm == arm and found.status != "fitted"
    }


def silence(
    events: Histories, keys: pl.Series, terms: Terms, labels: Mapping[str, Label]
) -> Scorer:
    """Days since the last event, as of the cutoff: for `absence` labels, or as a declared arm."""
    shown = [
        label_id
        for label_id, label in labels.items()
        if SILENCE in terms.arms or (label.rule and label.rule.kind == "absence")
    ]
    if not shown:
        return Scorer(SILENCE, "observation_time", no_scores, labels=())
    rows = latest_rows(events, keys, terms)
    # Only a threshold needs the days themselves: the time of the last event ranks alike.
    last_events = _by_changed_rows(
        rows, {SILENCE: lambda new: -events.time[new].astype(np.float64)}
    )

    def at(place: int) -> dict[str, Floats]:
        if SILENCE not in terms.alert_at:
            return dict.fromkeys(shown, last_events(place)[SILENCE])
        found, cutoff = rows(place), micros(terms.cutoffs[place])
        days = np.full(len(found), np.nan)
        days[found >= 0] = days_between(events.time[found[found >= 0]], cutoff, terms.calendar)
        return dict.fromkeys(shown, days)

    return Scorer(SILENCE, "observation_time", at, labels=shown)


def random_scores(hashes: Hashes, moments: Ints, terms: Terms) -> Floats:
    """The floor: a fresh draw for an entity at each instant at which the model scores it."""
    return draws(hashes, named_seed(terms.seed, RANDOM, "backtest"), moments)
