"""An injection test's two event streams: the control, and a copy with events planted in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from troth_contracts.errors import InvalidArgument
from troth_contracts.injection import Background, Fixture, Plant
from troth_contracts.labels import Label
from troth_stats.seeds import named_seed
from troth_tables.storage import Columns
from troth_timeline.backtest.alerts import top
from troth_timeline.hashing import draws, key_hashes
from troth_timeline.instants import DAY, INSTANT, Mask, as_instants, micros, written
from troth_timeline.ordering import sort_events
from troth_timeline.partitions import InMemory, Partition, cut_at

DEFAULT_CUTOFF = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Books:
    """Both streams hold exactly the entities `keys`. `planted_in` marks them, by label id."""

    control: Sequence[Partition]
    planted: Sequence[Partition]
    keys: pl.Series
    planted_in: Mapping[str, Mask]
    cutoff: datetime
    seeds: Mapping[str, int]


@dataclass(frozen=True)
class _UpTo:
    """A partition's events up to a cutoff, with every column that an event can have."""

    events: Partition
    cutoff: datetime

    def load(self, columns: Columns = None) -> pl.DataFrame:
        rows = self.events.load().filter(pl.col("time") <= self.cutoff)
        blank = {"type": pl.String, "value": pl.Float64}
        absent = (pl.lit(None, kind).alias(n) for n, kind in blank.items() if n not in rows)
        return InMemory(rows.with_columns(absent).select("entity", "time", *blank)).load(columns)


@dataclass(frozen=True)
class _Planted:
    control: Partition
    additions: pl.DataFrame

    def load(self, columns: Columns = None) -> pl.DataFrame:
        if self.additions.is_empty():
            return self.control.load(columns)
        return InMemory(sort_events(pl.concat([self.control.load(), self.additions]))).load(columns)


def make_books(
    fixture: Fixture,
    labels: Mapping[str, Label],
    stream: tuple[Sequence[Partition], datetime] | None = None,
) -> Books:
    """`stream` is a snapshot's events and censor clock. Without it, the events are generated."""
    seeds = {name: named_seed(fixture.seed, "harness", name) for name in ("stream", "plants")}
    control: list[Partition]
    if stream is None:
        cutoff = fixture.cutoff or DEFAULT_CUTOFF
        background = fixture.background or Background()
        control = [InMemory(_generated(background, cutoff, seeds["stream"]))]
    else:
        cutoff = fixture.cutoff or stream[1]
        if cutoff > stream[1]:
            raise InvalidArgument(
                "cutoff_outside_window",
                f"The events end at {written(stream[1])}. Choose a cutoff no later than that.",
            )
        control = [_UpTo(events, cutoff) for events in stream[0]]

    # The sum makes a copy, which holds none of the partition's other text.
    own_keys = [it.load(pl.col("entity").unique(maintain_order=True) + "") for it in control]
    keys = pl.concat(own_keys, rechunk=True)["entity"]
    if (wanted := sum(plant.entities for plant in fixture.plants)) >= len(keys):
        raise InvalidArgument(
            "harness_fixture_cannot_satisfy:entities",
            f"The fixture plants {wanted:,} entities, and the stream has {len(keys):,} by the "
            "cutoff. Plant fewer, so that some are left to tell them from.",
        )
    lottery = draws(key_hashes(keys), seeds["plants"])
    planted_in: dict[str, Mask] = {}
    additions = [control[0].load(pl.all().head(0))]
    for plant in fixture.plants:
        chosen = top(lottery, plant.entities)
        lottery[chosen] = np.nan
        marks = planted_in.setdefault(_label_of(plant, labels), np.zeros(len(keys), np.bool_))
        marks[chosen] = True
        additions.append(keys.gather(chosen).to_frame().join(_sequence(plant, cutoff), how="cross"))
    firsts = [next(iter(it["entity"].head(1)), None) for it in own_keys]
    added = cut_at(pl.concat(additions).sort("entity"), firsts)
    planted = [_Planted(*pair) for pair in zip(control, added, strict=True)]
    return Books(control, planted, keys, planted_in, cutoff, seeds)


def _label_of(plant: Plant, labels: Mapping[str, Label]) -> str:
    matches = [key for key, label in labels.items() if plant.label in (key, label.name)]
    if len(matches) != 1:
        known = ", ".join(sorted(f"{label.name!r} ({key})" for key, label in labels.items()))
        raise InvalidArgument(
            "label_not_in_protocol",
            f"A plant is for {plant.label!r}. Name one of the protocol's binary labels: {known}.",
        )
    return matches[0]


def _sequence(plant: Plant, cutoff: datetime) -> pl.DataFrame:
    rows = [
        (cutoff - timedelta(hours=event.hours_before_cutoff), event.type, event.value)
        for event in plant.sequence
    ]
    schema = pl.Schema({"time": INSTANT, "type": pl.String(), "value": pl.Float64()})
    return pl.DataFrame(rows, schema=schema, orient="row")


def _generated(background: Background, cutoff: datetime, seed: int) -> pl.DataFrame:
    """Poisson arrivals of each type, with lognormal values. Every entity has an event."""
    # NumPy keeps this generator's streams the same in every release, and Generator's it does not.
    stream = np.random.RandomState(seed % 2**32)
    types = sorted(background.rates)
    rates = np.array([background.rates[name] for name in types])
    counts = np.maximum(1, stream.poisson(rates.sum() * background.days, background.entities))
    owners = np.repeat(np.arange(background.entities), counts)
    seconds = stream.randint(0, background.days * DAY // 10**6, len(owners), np.int64)
    kinds = stream.choice(len(types), len(owners), p=rates / rates.sum())
    values = background.typical_value * stream.lognormal(0, 0.5, len(owners))
    keys = "entity-" + pl.Series(np.arange(background.entities)).cast(pl.String).str.zfill(7)
    events = {
        "entity": keys.gather(owners),
        "time": as_instants("time", micros(cutoff) - seconds * 10**6),
        "type": pl.Series(types).gather(kinds),
        "value": values.round(2),
    }
    return sort_events(pl.DataFrame(events))
