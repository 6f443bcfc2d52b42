"""The two rules that turn alerts into days of warning.

A rule is moved through the cutoffs in order. At each it says who is ranked, and takes each scorer's
alerts. All that it records is by entity or a sum, so it runs on one partition at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from troth_contracts.backtests import Grading
from troth_contracts.labels import Label
from troth_timeline.backtest.outcomes import OutcomeTimes, Spells
from troth_timeline.backtest.terms import Terms
from troth_timeline.histories import Histories, HistoryCursor
from troth_timeline.instants import NEVER, Floats, Ints, Mask, local_micros, micros


@dataclass(frozen=True)
class Positives:
    """The outcomes that a backtest grades, sorted by entity."""

    owners: Ints
    times: Ints
    available: Ints
    """The time from the first cutoff to each."""
    n_excluded: int

    @classmethod
    def joined(cls, parts: Sequence[Self], entities: Sequence[int]) -> Self:
        """Of partitions that have so many `entities` each."""
        before = np.cumsum(entities) - entities
        return cls(
            np.concatenate([it.owners + first for it, first in zip(parts, before, strict=True)]),
            np.concatenate([it.times for it in parts]),
            np.concatenate([it.available for it in parts]),
            sum(it.n_excluded for it in parts),
        )


@dataclass(frozen=True)
class Tally:
    """What one scorer's alerts came to. `warning` and `leads` have one item for each positive."""

    alerted: Mask
    """By entity: whether it was ever alerted."""
    warning: Ints
    leads: Ints
    """From the first alert that counts to the outcome. Negative where there is none."""
    alerts: int
    false_alerts: int | None = None
    unknown_alerts: int | None = None
    first_alert_in_silence: int | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of partitions: their arrays one after another, and their counts added up."""

        def joined(name: str) -> Any:
            values = [getattr(it, name) for it in parts]
            if isinstance(values[0], np.ndarray):
                return np.concatenate(values)
            return None if values[0] is None else sum(values)

        return cls(*(joined(field.name) for field in fields(cls)))


class _Alerts:
    """One scorer's alerts so far. `first` is a cutoff's place, for each spell or entity."""

    def __init__(self, entities: int, outcomes: int, never: int) -> None:
        self.first_of_entity = np.full(entities, never, np.int16)
        self.first = np.full(outcomes, never, np.int16)
        self.earned = np.zeros(outcomes, np.int64)
        self.count = self.false = self.unknown = 0

    def add(self, place: int, alerted: Ints, counted: Ints) -> None:
        self.count += len(alerted)
        self.first_of_entity[alerted] = np.minimum(self.first_of_entity[alerted], place)
        self.first[counted] = np.minimum(self.first[counted], place)


class _Rule:
    positives: Positives
    ranked: Mask | None = None
    """Who may be alerted at the current cutoff, if not everyone."""

    def __init__(self, terms: Terms, entities: int, outcomes: Ints) -> None:
        self._cutoffs = np.array([*map(micros, terms.cutoffs), NEVER])
        # Lengths of time are read off the local clock, so that a calendar day is always one day.
        self._local_cutoffs = local_micros(self._cutoffs, terms.calendar)
        self._local_outcomes = local_micros(outcomes, terms.calendar)
        self._never, self._place = len(terms.cutoffs), 0
        self._sizes = entities, len(outcomes), self._never
        self._alerts: dict[str, _Alerts] = {}

    def _of(self, scorer: str) -> _Alerts:
        if scorer not in self._alerts:
            self._alerts[scorer] = _Alerts(*self._sizes)
        return self._alerts[scorer]

    def _leads(self, alerts: _Alerts, positive: Mask) -> Ints:
        return self._local_outcomes[positive] - self._local_cutoffs[alerts.first[positive]]


class Timely(_Rule):
    """An alert counts if the outcome follows within `window` days. It earns the time until the
    next cutoff or the outcome. `active` gives, by a cutoff's place, who may be ranked at all."""

    ranked: Mask

    def __init__(
        self,
        terms: Terms,
        label: Label,
        outcomes: OutcomeTimes,
        window: float,
        active: Callable[[int], Mask] | None = None,
    ) -> None:
        spells = Spells.of(outcomes, label)
        starts, ends = spells.starts.time, spells.ends
        super().__init__(terms, len(spells.starts.keys), ends)
        self.window = window
        self._deadlines = [micros(terms.calendar.add_days(c, window)) for c in terms.cutoffs]
        after_last = micros(terms.next_cutoff) if terms.next_cutoff else NEVER
        self._following = np.append(self._cutoffs[1:-1], after_last)
        self._local_following = local_micros(self._following, terms.calendar)
        self._known_until, self._active = outcomes.known_until, active
        self._cursor, self._ends = HistoryCursor(spells.starts), np.append(ends, -NEVER)
        first, last = self._cutoffs[0], self._cutoffs[-2]
        in_reach = (ends > first) & (ends <= self._deadlines[-1])
        self._positive = in_reach & (starts <= last) & (starts < ends)
        self.positives = Positives(
            spells.starts.owners[self._positive],
            ends[self._positive],
            self._local_outcomes[self._positive] - self._local_cutoffs[0],
            int(np.count_nonzero((ends != NEVER) & ~self._positive)) + outcomes.n_untimed,
        )

    @property
    def sees_false_alerts(self) -> bool:
        """Whether the window of any cutoff ends within the data."""
        return self._deadlines[0] <= self._known_until

    def move_to(self, place: int) -> None:
        self._place = place
        self._spells = self._cursor.at(self._cutoffs[place])
        self._due = self._ends[self._spells]
        self.ranked = self._due > self._cutoffs[place]
        if self._active:
            self.ranked &= self._active(place)

    def earners(self) -> tuple[Ints, Floats]:
        """Those whose alert would be timely, and a perfect scorer's scores for them: the most to
        earn first, and of those who earn alike, the sooner outcome."""
        deadline, following = self._deadlines[self._place], self._following[self._place]
        earners = np.flatnonzero((self._due <= deadline) & self.ranked)
        due = self._due[earners]
        merit = np.where(due >= following, deadline - due, due - min(following, deadline + 1))
        return earners, merit.astype(np.float64)

    def add(self, scorer: str, grading: Grading, alerted: Ints) -> None:
        alerts, place = self._of(scorer), self._place
        timely = self._spells[alerted[self._due[alerted] <= self._deadlines[place]]]
        alerts.add(place, alerted, timely)
        until = np.minimum(self._local_outcomes[timely], self._local_following[place])
        alerts.earned[timely] += np.maximum(until - self._local_cutoffs[place], 0)
        if self._deadlines[place] <= self._known_until:
            alerts.false += len(alerted) - len(timely)
        else:
            alerts.unknown += len(alerted) - len(timely)

    def tally(self, scorer: str) -> Tally:
        alerts = self._of(scorer)
        return Tally(
            alerts.first_of_entity < self._never,
            alerts.earned[self._positive],
            self._leads(alerts, self._positive),
            alerts.count,
            false_alerts=alerts.false,
            unknown_alerts=alerts.unknown,
        )


class AnyEarlier(_Rule):
    """An entity's first counted alert earns its whole lead, however long.

    `activity` holds the events that make a `prefix_only` alert count, by the same entities.
    """

    def __init__(self, terms: Terms, outcomes: OutcomeTimes, activity: Histories) -> None:
        entities, owners = len(outcomes.anchors.keys), outcomes.anchors.owners
        self._outcomes = np.full(entities, NEVER)
        later = outcomes.times > micros(terms.cutoffs[0])
        np.minimum.at(self._outcomes, owners[later], outcomes.times[later])
        super().__init__(terms, entities, self._outcomes)
        self._activity, self._in_activity = activity, activity.find(outcomes.anchors.keys)
        self._positive = self._outcomes != NEVER
        ever = len(np.unique(owners[outcomes.times != NEVER])) + outcomes.n_untimed
        self.positives = Positives(
            np.flatnonzero(self._positive),
            self._outcomes[self._positive],
            self._local_outcomes[self._positive] - self._local_cutoffs[0],
            ever - int(self._positive.sum()),
        )

    def move_to(self, place: int) -> None:
        self._place = place

    def add(self, scorer: str, grading: Grading, alerted: Ints) -> None:
        place, counted = self._place, alerted
        if place and grading == "prefix_only":
            entities = self._in_activity[alerted]
            before, now = map(int, self._cutoffs[place - 1 : place + 1])
            latest = self._activity.latest
            counted = alerted[latest(entities, now) > latest(entities, before)]
        self._of(scorer).add(place, alerted, counted)

    def tally(self, scorer: str) -> Tally:
        alerts = self._of(scorer)
        leads = self._leads(alerts, self._positive)
        silent = (alerts.first_of_entity < alerts.first)[self._positive]
        return Tally(
            alerts.first_of_entity < self._never,
            np.maximum(leads, 0),
            leads,
            alerts.count,
            first_alert_in_silence=int(silent.sum()),
        )


def perfect_any_earlier(terms: Terms, positives: Positives, entities: int, budgets: Ints) -> Tally:
    """At each cutoff it alerts, of the positives that it has not alerted yet, those whose outcome
    is furthest off. That depends on every partition's earlier alerts, so the merge counts it."""
    cutoffs = np.array([*map(micros, terms.cutoffs), NEVER])
    order = np.argsort(-positives.times, kind="stable")
    ahead = np.searchsorted(-positives.times[order], -cutoffs)
    first, taken = np.full(len(order), len(terms.cutoffs)), 0
    for place, budget in enumerate(budgets):
        until = max(taken, min(taken + budget, ahead[place]))
        first[order[taken:until]], taken = place, until
    local = local_micros(cutoffs, terms.calendar)
    leads = positives.available - (local[first] - local[0])
    alerted = np.zeros(entities, np.bool_)
    alerted[positives.owners[order[:taken]]] = True
    return Tally(alerted, np.maximum(leads, 0), leads, int(taken), first_alert_in_silence=0)
