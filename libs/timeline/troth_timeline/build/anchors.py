"""Anchors: the instants at which entities are scored, at their own events or on fixed dates."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from troth_contracts.errors import TooLarge
from troth_contracts.event_data import Sampling
from troth_timeline.histories import Histories, HistoryCursor
from troth_timeline.instants import Ints, micros

MAX_CALENDAR_TARGETS = 50_000_000


@dataclass(frozen=True)
class Anchors:
    """Sorted by entity and then by time. `rows` has each one's latest event at or before it."""

    owners: Ints
    moments: Ints
    rows: Ints
    dates: Ints | None = None
    """For calendar anchors: every date, and the one that would come next."""

    def by_entity(self, events: Histories) -> Histories:
        offsets = np.searchsorted(self.owners, np.arange(len(events.keys) + 1))
        return Histories(events.keys, offsets, self.moments)


def event_anchors(events: Histories, start: int, end: int) -> Anchors:
    """Every distinct instant from `start` to `end` at which an entity has an event."""
    rows = events.distinct_instants(start, end)
    return Anchors(events.owners[rows], events.time[rows], rows)


def calendar_dates(sampling: Sampling, last: datetime) -> tuple[datetime, ...]:
    """The dates of calendar anchors up to `last`, or none where anchors are events."""
    if sampling.every is None:
        return ()
    return sampling.calendar.dates(sampling.window.start, sampling.every, last, most=None)


def calendar_anchors(events: Histories, sampling: Sampling, last: datetime) -> Anchors:
    """On each date, every entity with an event in (date - `active_within`, date]."""
    calendar, dates = sampling.calendar, calendar_dates(sampling, last)
    cursor, found, total = HistoryCursor(events), [np.zeros(0, np.int64)], 0
    for date in dates:
        rows = cursor.at(micros(date))
        rows = rows[rows >= 0]
        if sampling.active_within:
            since = calendar.add_span(date, sampling.active_within, -1)
            rows = rows[events.time[rows] > micros(since)]
        found.append(rows)
        total += len(rows)
        check_calendar_targets(total)
    following = calendar.add_span(sampling.window.start, sampling.every or "", len(dates))
    moments = np.array([*map(micros, (*dates, following))])
    rows = np.concatenate(found)
    order = np.argsort(rows, kind="stable")
    of_rows = np.repeat(moments[:-1], [len(each) for each in found[1:]])
    return Anchors(events.owners[rows[order]], of_rows[order], rows[order], moments)


def check_calendar_targets(count: int) -> None:
    if count > MAX_CALENDAR_TARGETS:
        raise TooLarge(
            "too_many_targets",
            f"These dates give more than {MAX_CALENDAR_TARGETS:,} targets. Choose a longer "
            "`every`, a shorter `active_within` or a shorter window.",
        )
