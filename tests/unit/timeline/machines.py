"""Machines that are scored daily until they fail, as an uploaded table would have them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tests.unit.timeline.scenarios import day
from troth_contracts.calendars import UTC_DAYS
from troth_contracts.labels import Label
from troth_timeline.backtest.alerts import top
from troth_timeline.backtest.counting import Timely
from troth_timeline.backtest.cutoffs import next_on_schedule
from troth_timeline.backtest.outcomes import OutcomeTimes
from troth_timeline.backtest.replay import replay
from troth_timeline.backtest.terms import Terms
from troth_timeline.histories import Histories, HistoryCursor
from troth_timeline.instants import DAY, NEVER, as_instants, micros
from troth_timeline.partitions import InMemory

LABELS = {"fails": Label(name="fails", task="binary")}
WINDOW = 30


@dataclass(frozen=True)
class Fleet:
    """`failures` has each machine's days of failure. After each but the last it is repaired.
    A row is positive within WINDOW days of a failure, and rows stop before day `days`."""

    failures: list
    days: int = 10_000

    @cached_property
    def rows(self):
        """Each row's machine, day, and days left."""
        parts = []
        for machine, failures in enumerate(self.failures):
            for start, end in zip([-1, *failures], failures, strict=False):
                days = np.arange(start + 1, min(end, self.days))
                parts.append((np.full(len(days), machine), days, end - days))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    @cached_property
    def outcomes(self):
        machine, days, left = self.rows
        keys = pl.Series([f"m{n:05}" for n in range(len(self.failures))])
        offsets = np.searchsorted(machine, np.arange(len(keys) + 1))
        anchors = Histories(keys, offsets, micros(day(0)) + days * DAY)
        times = np.where(left <= WINDOW, anchors.time + left * DAY, NEVER)
        return OutcomeTimes(anchors, times, int(anchors.time.max()))

    @cached_property
    def dataset(self):
        (machine, days, left), anchors = self.rows, self.outcomes.anchors
        columns = {
            "entity": anchors.keys.gather(machine),
            "anchor": as_instants("anchor", anchors.time),
            "target": pl.Series(days).cast(pl.String),
            "split": "test",
            "label:fails": (left <= WINDOW).astype(np.int8),
            "outcome_at:fails": as_instants("outcome", self.outcomes.times),
        }
        return pl.DataFrame(columns)

    def noisy(self, noise, draw=None, lasting=0.0):
        """The oracle, with noise on the log of the days left. A share of it lasts for life."""
        machine, _, left = self.rows
        if not noise:
            return -np.log(left)
        own = draw.normal(size=len(self.failures))[machine]
        fresh = draw.normal(size=len(left))
        return noise * (lasting**0.5 * own + (1 - lasting) ** 0.5 * fresh) - np.log(left)

    def replay(self, cutoffs, model, comparators=(), **terms):
        """The whole engine's results, by scorer."""
        keys = self.dataset.select("entity", "target")
        tables = {
            name: keys.with_columns(pl.Series("score:fails", scores))
            for name, scores in {"model": model, **dict(comparators)}.items()
        }
        terms = Terms(labels=LABELS, cutoffs=tuple(cutoffs), **{"resamples": 400, **terms})
        [label] = replay(terms, [InMemory(self.dataset)], tables.pop("model"), tables).labels
        return {scorer.scorer: scorer for scorer in label.scorers}

    def count(self, cutoffs, budget, scores, scheduled=False):
        """The engine's counting alone, for simulations. Gives the rule, which holds the tallies."""
        following = next_on_schedule(cutoffs, UTC_DAYS) if scheduled else None
        terms = Terms(labels=LABELS, cutoffs=tuple(cutoffs), next_cutoff=following)
        rule = Timely(terms, LABELS["fails"], self.outcomes, WINDOW)
        cursor = HistoryCursor(self.outcomes.anchors)
        for place, cutoff in enumerate(cutoffs):
            rule.move_to(place)
            rows = cursor.at(micros(cutoff))
            for name, column in scores.items():
                rule.add(name, "prefix_only", top(column[rows], budget, rule.ranked))
        return rule


FORTY = Fleet([[failure] for failure in range(30, 226, 5)])
