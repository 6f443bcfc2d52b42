"""Small seeded histories on a coarse grid, so that ties and exact boundaries are the usual case."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

import polars as pl

from troth_contracts.columns import TemporalPlan
from troth_contracts.event_data import EventColumns, Sampling, Shares, Window
from troth_contracts.labels import Label
from troth_tables.read.reader import read_table
from troth_timeline.build.building import build
from troth_timeline.events import Source, bind_events
from troth_timeline.instants import INSTANT
from troth_timeline.partitions import InMemory, cut_at, whole

START = datetime(2024, 1, 1, tzinfo=UTC)
COLUMNS = EventColumns(entity="entity", time="time", type="type", value="value")
SCHEMA = {"entity": pl.String, "time": INSTANT, "type": pl.String, "value": pl.Float64}
ODD_KEYS = ["007", "7", "7.0", "NA", "Zoë", "zoe", "é", "\U0001f600", "�", "a b"]


def day(number, zone=UTC):
    return START.replace(tzinfo=zone) + timedelta(days=number)


def in_zone(rows, zone):
    """Python adds and subtracts times of one zone on its calendar."""
    return [
        tuple(it.astimezone(zone) if isinstance(it, datetime) else it for it in row) for row in rows
    ]


def rule(name, kind, days, event_type=None):
    return Label(
        name=name,
        task="binary",
        rule={"kind": kind, "horizon_days": days, "event_type": event_type},
    )


def event_table(events):
    """As two files that overlap in time, the second holding the late arrivals."""
    whole = pl.DataFrame(in_zone(events, UTC), schema=SCHEMA, orient="row")
    files = [part for part in (whole[::2], whole[1::2]) if part.height]
    return bind_events(map(read_table, files), COLUMNS)


@dataclass(frozen=True)
class Scenario:
    events: list
    observations: list
    labels: dict
    sampling: Sampling
    clock: datetime
    partitions: int = 1

    @cached_property
    def source(self):
        schema = {"entity": pl.String, "time": INSTANT, "value": pl.Int8}
        seen = pl.DataFrame(in_zone(self.observations, UTC), schema=schema, orient="row").sort(
            *schema
        )
        observed = {key: seen for key, label in self.labels.items() if not label.rule}
        return Source(self.cut(self.table), self.clock, observed)

    @cached_property
    def table(self):
        return event_table(self.events)

    def cut(self, rows):
        """A table that is sorted by entity, in the scenario's partitions."""
        keys = self.table["entity"].unique().sort()
        places = sorted({at * len(keys) // self.partitions for at in range(self.partitions)})
        return [InMemory(part) for part in cut_at(rows, keys.gather(places).to_list())]

    def build(self, **options):
        options = {"secret": b"secret", "scope": "scenario", **options}
        parts, manifest = build(self.source, self.labels, self.sampling, InMemory, **options)
        return whole(parts), manifest

    def changed(self, **fields):
        return replace(self, **fields)


def scenario(seed, entities=None, zone=UTC, **anchors):
    """`anchors` are the settings of calendar anchors."""
    on = partial(day, zone=zone)
    anchors["timezone"] = None if zone is UTC else str(zone)
    draw = random.Random(seed)
    keys = ODD_KEYS + [f"e{n}" for n in range(entities or draw.choice([2, 8, 25]))]

    def moment():
        nudge = timedelta(microseconds=draw.choice([0, 0, 0, 0, 0, 0, 1, -1]))
        return on(5 * draw.randrange(-3, 48)) + nudge

    events = [("e0", on(0), "buy", 1.0)]
    for key in keys:
        silent_from = on(draw.choice([30, 100, 999, 999]))
        times = [moment() for _ in range(draw.choice([1, 3, 9, 14]))]
        events += [
            (key, time, draw.choice(["buy", "Buy", "visit", None]), draw.choice([None, 1.0, 5.0]))
            for time in times
            if time < silent_from
        ]
    events += draw.sample(events, 3)
    draw.shuffle(events)
    observations = [
        (draw.choice([*keys, "stranger"]), moment(), draw.choice([0, 1, 1, None]))
        for _ in range(3 * len(keys))
    ]
    candidates = {
        "churn": rule("churn", "absence", draw.choice([10, 30]), draw.choice([None, "buy"])),
        "repeat": rule("repeat", "presence", draw.choice([5, 30]), draw.choice([None, "BUY"])),
        "seen": Label(name="seen", task="binary", maturation_days=draw.choice([0, 10])),
    }
    labels = {key: candidates[key] for key in sorted(draw.sample(sorted(candidates), 1 + seed % 2))}
    window = Window(start=on(0), end=on(120))
    if seed % 5:
        sampling = Sampling(window=window, **anchors, split=Shares(test=0.5, validation=0.1))
    else:
        ends = {"train_end": on(40), "validation_end": on(75), "test_end": on(115)}
        plan = TemporalPlan(**ends, entities_may_span=True)
        sampling = Sampling(window=window, **anchors, temporal_plan=plan)
    return Scenario(events, observations, labels, sampling, on(draw.choice([100, 180, 210, 235])))
