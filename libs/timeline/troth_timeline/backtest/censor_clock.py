"""The instant after which nothing is graded, because the data says nothing about it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_contracts.errors import InvalidArgument
from troth_timeline.instants import DAY, Ints, as_micros, instant

SHORTEST_SUSPECT_GAP = 3 * DAY
TIMES_THE_USUAL_GAP = 5
USUAL_GAPS = 100


@dataclass(frozen=True)
class EventTimes:
    """What the clock needs of any number of events: each day's first instant and its last ones.

    `counts` has the events from each of the `instants` up to the next.
    """

    instants: Ints
    counts: Ints

    @classmethod
    def of(cls, events: pl.DataFrame) -> Self:
        return cls._thinned(np.sort(as_micros(events["time"])), None)

    @classmethod
    def of_none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def __add__(self, other: Self) -> Self:
        moments = np.append(self.instants, other.instants)
        order = np.argsort(moments, kind="stable")
        return self._thinned(moments[order], np.append(self.counts, other.counts)[order])

    @classmethod
    def _thinned(cls, moments: Ints, counts: Ints | None) -> Self:
        """A suspect gap spans a whole day, so the gaps that it is compared with end some days."""
        starts = np.flatnonzero(np.append(True, moments[1:] != moments[:-1]))
        days = moments[starts] // DAY
        kept = np.append(True, days[1:] != days[:-1])
        kept[-USUAL_GAPS - 1 :] = True
        kept[: -USUAL_GAPS - 1] |= days[: -USUAL_GAPS - 1] != days[USUAL_GAPS + 1 :]
        starts = starts[kept]
        if counts is None:
            return cls(moments[starts], np.diff(starts, append=len(moments)))
        return cls(moments[starts], np.add.reduceat(counts, starts))


def censor_clock(
    events: pl.DataFrame | EventTimes,
    *,
    now: datetime,
    complete_through: datetime | None = None,
    calendar: Calendar = UTC_DAYS,
) -> datetime:
    times = events if isinstance(events, EventTimes) else EventTimes.of(events)
    last = instant(times.instants[-1])
    if complete_through is None:
        _refuse_stragglers(times, calendar)
    return min(last if calendar.time_unit else now, last, complete_through or last)


def _refuse_stragglers(times: EventTimes, calendar: Calendar) -> None:
    """One mistyped date would move the clock, and the silence before it would read as churn."""
    distinct, total = times.instants, int(times.counts.sum())
    few = min(max(10, total // 100), max(1, total // 4))
    gaps, later = np.diff(distinct), total - np.cumsum(times.counts)[:-1]
    for index in np.flatnonzero((gaps > SHORTEST_SUSPECT_GAP) & (later <= few)):
        earlier = gaps[max(0, index - USUAL_GAPS) : index]
        usual = np.quantile(earlier, 0.9) if len(earlier) else 0
        if gaps[index] > TIMES_THE_USUAL_GAP * usual:
            end = distinct[index]
            raise InvalidArgument(
                "snapshot_end_unclear",
                f"The events stop at {calendar.written(instant(end))}, except for "
                f"{later[index]:,} that come "
                f"{gaps[index] / DAY:,.0f} {calendar.unit} or more later, the last at "
                f"{calendar.written(instant(distinct[-1]))}. If those times are mistyped, the "
                "silence before them would count as outcomes. Fix them, or give "
                "`complete_through`: the last instant up to which the files hold every event.",
            )
