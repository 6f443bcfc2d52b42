"""Point-in-time features. Each reads one entity's events at or before one instant, and no more."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_stats.kernel.compiling import compiled
from troth_stats.threads import parallel_map, thread_count
from troth_tables.roles import Role
from troth_timeline.event_table import EventTable
from troth_timeline.histories import read_only
from troth_timeline.instants import DAY, Floats, Ints, Mask, days_between, local_micros, micros

MAX_TYPES = 8
_ROWS_AT_ONCE = 100_000
OF_TIMES = (
    "recency_days",
    "first_event",
    "tenure_days",
    "events_total",
    "events_7d",
    "events_30d",
    "events_90d",
)
OF_VALUES = ("value_total", "value_30d")
SILENCE_DAYS = "silence_days"
"""Only calendar anchors have it: at an anchor that is an event, it is always 0."""
_OF_TYPE = "events_total:"


def type_counts(table: EventTable, learnable: Mask) -> Counter[str]:
    """Only the `learnable` events decide which types get counts of their own. Otherwise a test
    outcome could change what a safeguard is fitted on."""
    names, codes = table.types
    counts = np.bincount(codes[learnable], minlength=len(names) + 1)
    return +Counter(dict(zip(names, counts[:-1].tolist(), strict=True)))


def feature_names(types: Counter[str], *, has_values: bool) -> tuple[str, ...]:
    """The names of the features that events of these types allow."""
    commonest = sorted(types, key=lambda kind: (-types[kind], kind))[:MAX_TYPES]
    return (
        *OF_TIMES,
        *(OF_VALUES if has_values else ()),
        *(
            name
            for kind in sorted(commonest if len(commonest) > 1 else ())
            for name in (f"{_OF_TYPE}{kind}", f"events_30d:{kind}")
        ),
    )


def features_of(columns: Sequence[str]) -> list[str]:
    """The names of a built dataset's features, in their order."""
    return Role.FEATURE.keys(columns)


class Features:
    """The features called `names`, computed from one event table."""

    def __init__(self, table: EventTable, names: Sequence[str]) -> None:
        kinds = [name.removeprefix(_OF_TYPE) for name in names if name.startswith(_OF_TYPE)]
        self._names = [name for name in names if name != SILENCE_DAYS]
        self._with_silence = SILENCE_DAYS in names
        self._histories, self._calendar = table.histories, table.calendar
        self._local_time = local_micros(table.histories.time, table.calendar)
        self._values = table.values if OF_VALUES[0] in names else np.zeros(0)
        self._codes = table.type_codes(kinds) if kinds else np.zeros(0, np.int8)
        self._kinds = len(kinds)

    def at(self, entities: Ints, moments: Ints) -> pl.DataFrame:
        """One row for each (entity, instant). They are sorted, and each has an event by then."""
        histories = self._histories
        columns = np.empty((len(self._names), len(entities)))
        events = histories.offsets, histories.time, self._local_time, self._values, self._codes
        inputs = *events, entities, moments, local_micros(moments, self._calendar)

        def fill(start: int) -> None:
            stop = min(start + _ROWS_AT_ONCE, len(entities))
            _fill(columns, np.zeros((2, self._kinds)), start, stop, *read_only(*inputs))

        parallel_map(fill, range(0, len(entities), _ROWS_AT_ONCE), thread_count())
        found = dict(zip(self._names, columns, strict=True))
        if self._with_silence:
            last = histories.time[histories.latest(entities, moments)]
            found[SILENCE_DAYS] = days_between(last, moments, self._calendar)
        return pl.DataFrame(found)

    def at_cutoff(self, entities: Ints, cutoff: int, *, observation_time: bool) -> pl.DataFrame:
        """At each entity's latest event, or as of the cutoff itself."""
        if observation_time:
            return self.at(entities, np.full(len(entities), cutoff))
        return self.at(entities, self._histories.time[self._histories.latest(entities, cutoff)])


def entity_features(
    events: pl.DataFrame,
    cutoff: datetime,
    names: Sequence[str],
    *,
    observation_time: bool = False,
    calendar: Calendar = UTC_DAYS,
) -> pl.DataFrame:
    """`entity` and its features, for each entity of a canonical event table that has begun."""
    table = EventTable(events.filter(pl.col("time") <= cutoff), calendar)
    everyone = np.arange(len(table.histories.keys))
    found = Features(table, names).at_cutoff(
        everyone, micros(cutoff), observation_time=observation_time
    )
    return found.insert_column(0, table.histories.keys)


@compiled
def _fill(
    out: Floats,
    of_type: Floats,
    start: int,
    stop: int,
    offsets: Ints,
    time: Ints,
    local: Ints,
    values: Floats,
    codes: NDArray[np.int8],
    entities: Ints,
    moments: Ints,
    local_moments: Ints,
) -> None:
    """Five cursors walk each history once: the first event after the instant, the first at it,
    and the first inside each of the three trailing spans (t - span, t]. Lengths of time are
    read off the `local` clock, so that a calendar day is always one day."""
    kinds = of_type.shape[1]
    first = after = at = week = month = quarter = 0
    total = expired = 0.0
    for query in range(start, stop):
        entity, moment, now = entities[query], moments[query], local_moments[query]
        if query == start or entity != entities[query - 1]:
            first = after = at = week = month = quarter = offsets[entity]
            total = expired = 0.0
            for kind in range(kinds):
                of_type[0, kind] = of_type[1, kind] = 0
        while after < offsets[entity + 1] and time[after] <= moment:
            if len(values):
                total += values[after]
            if kinds and codes[after] >= 0:
                of_type[0, codes[after]] += 1
            after += 1
        while at < after and time[at] < moment:
            at += 1
        while week < after and local[week] <= now - 7 * DAY:
            week += 1
        while quarter < after and local[quarter] <= now - 90 * DAY:
            quarter += 1
        while month < after and local[month] <= now - 30 * DAY:
            if len(values):
                expired += values[month]
            if kinds and codes[month] >= 0:
                of_type[1, codes[month]] += 1
            month += 1
        out[0, query] = max(now - local[at - 1], 0) / DAY if at > first else 0.0
        out[1, query] = 0.0 if at > first else 1.0
        out[2, query] = max(now - local[first], 0) / DAY
        out[3, query] = after - first
        out[4, query] = after - week
        out[5, query] = after - month
        out[6, query] = after - quarter
        if len(values):
            out[7, query] = total
            out[8, query] = total - expired
        for kind in range(kinds):
            row = len(out) - 2 * (kinds - kind)
            out[row, query] = of_type[0, kind]
            out[row + 1, query] = of_type[0, kind] - of_type[1, kind]
