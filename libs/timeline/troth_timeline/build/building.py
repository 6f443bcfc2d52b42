"""The dataset builder. It surveys every partition, and then builds each."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from troth_contracts.calendars import Calendar
from troth_contracts.columns import TemporalPlan
from troth_contracts.errors import InvalidArgument
from troth_contracts.event_data import LabelCounts, Manifest, Sampling, Shares
from troth_contracts.labels import Label
from troth_tables.bind.temporal import partition
from troth_tables.erasure import NOBODY, Erased, drop_erased
from troth_tables.roles import Role
from troth_timeline.build.anchors import (
    Anchors,
    calendar_anchors,
    check_calendar_targets,
    event_anchors,
)
from troth_timeline.build.checks import check_labels, check_window
from troth_timeline.build.outcomes import AnchorOutcomes, derived, observed
from troth_timeline.event_table import EventTable
from troth_timeline.events import Source
from troth_timeline.features import SILENCE_DAYS, Features, feature_names, type_counts
from troth_timeline.hashing import key_hashes, unit
from troth_timeline.histories import Histories
from troth_timeline.instants import NEVER, Ints, Mask, as_instants, days_later, micros
from troth_timeline.opaque_ids import opaque_ids
from troth_timeline.partitions import Map, Partition, in_turn
from troth_timeline.progress import Progress, no_progress, tracked
from troth_timeline.version import builder_version

_Kept = TypeVar("_Kept")


def build(
    source: Source,
    labels: Mapping[str, Label],
    sampling: Sampling,
    keep: Callable[[pl.DataFrame], _Kept],
    *,
    secret: bytes,
    scope: str,
    erased: Erased = NOBODY,
    check_targets: Callable[[int], None] | None = None,
    each: Map = in_turn,
    progress: Progress = no_progress,
) -> tuple[list[_Kept], Manifest]:
    """What `keep` makes of each partition of a canonical dataset, and the dataset's manifest.

    `secret` and `scope` key the target ids. `check_targets` may refuse their number.
    """
    check_labels(labels, source.observations.keys())
    check_window(sampling, labels, source.censor_clock)
    builders = [
        _Builder(events, observations, labels, sampling, source.censor_clock, erased)
        for events, observations in zip(source.events, source.observed_in_each(each), strict=True)
    ]
    surveying = each(_Builder.survey, builders)
    surveys = list(tracked(surveying, len(builders), progress, "finding anchors", 0, 0.2))
    counts = _total(it.counts for it in surveys)
    if not counts["targets"]:
        nothing = "No entity is active on any date" if sampling.every else "No event falls"
        raise InvalidArgument("window_empty", f"{nothing} in the window. Widen it.")
    if sampling.every:
        check_calendar_targets(counts["targets"])
    if check_targets:
        check_targets(counts["targets"])

    names = feature_names(
        Counter(_total(it.types for it in surveys)), has_values=surveys[0].has_values
    )
    names += (SILENCE_DAYS,) if sampling.every else ()
    first_target = 0
    for builder, survey in zip(builders, surveys, strict=True):
        builder.first_target = first_target
        first_target += survey.counts["targets"]
    building = each(partial(_Builder.rows, names=names, ids=(secret, scope), keep=keep), builders)
    built = list(
        tracked(building, len(builders), progress, "deriving labels and features", 0.2, 0.8)
    )
    manifest = Manifest.model_validate(
        {name: getattr(sampling, name) for name in Sampling.model_fields}
        | counts
        | {
            "schema_version": 1 if builder_version(sampling) == 1 else 2,
            "builder_version": builder_version(sampling),
            "censor_clock": source.censor_clock,
            "labels": dict(labels),
            "exclusions": dict(sorted(_total(it.exclusions for it in surveys).items())),
            "label_counts": {
                key: _total(of_labels[key].document() for _, of_labels in built)
                for key in sorted(labels)
            },
        }
    )
    return [kept for kept, _ in built], manifest


class _Survey(NamedTuple):
    counts: dict[str, int]
    """By the manifest's field."""
    exclusions: dict[str, int]
    types: Counter[str]
    has_values: bool


class _Targets(NamedTuple):
    table: EventTable
    anchors: Anchors
    rows: pl.DataFrame
    """`entity`, `anchor`, `split` and any `exclusion`."""
    deadlines: Ints | None
    erased_entities: int


@dataclass
class _Builder:
    """Of one partition. Its rows depend on the others only by the features' names and by
    `first_target`, the number of targets before its own."""

    events: Partition
    observations: Mapping[str, pl.DataFrame]
    labels: Mapping[str, Label]
    sampling: Sampling
    censor_clock: datetime
    erased: Erased
    first_target: int = 0

    @cached_property
    def _targets(self) -> _Targets:
        sampling, window = self.sampling, self.sampling.window
        events, erased_entities = drop_erased(self.events.load(), self.erased)
        table = EventTable(events, sampling.calendar)
        histories = table.histories
        if sampling.every:
            anchors = calendar_anchors(histories, sampling, min(window.end, self.censor_clock))
        else:
            anchors = event_anchors(histories, micros(window.start), micros(window.end))
        owners, moments, deadlines = anchors.owners, anchors.moments, None
        rows = pl.DataFrame([histories.keys.gather(owners), as_instants("anchor", moments)])
        if sampling.split:
            rows = rows.with_columns(split=_by_hash(histories.keys, sampling.split).gather(owners))
        elif plan := sampling.temporal_plan:
            rows, deadlines = _by_time(rows, moments, self.labels, plan, table.calendar)
        return _Targets(table, anchors, rows, deadlines, erased_entities)

    def survey(self) -> _Survey:
        table, anchors, rows, _, erased_entities = self._targets
        time, window = table.histories.time, self.sampling.window
        before = int(np.count_nonzero(time < micros(window.start)))
        after = int(np.count_nonzero(time > micros(window.end)))
        anchored = int(np.count_nonzero(np.diff(anchors.owners, prepend=-1)))
        sharing = 0 if self.sampling.every else len(time) - before - after - rows.height
        counts = {
            "targets": rows.height,
            "events": len(time),
            "events_before_window": before,
            "events_after_window": after,
            "events_sharing_an_anchor": sharing,
            "entities_without_anchor": len(table.histories.keys) - anchored,
            "erased_entities": erased_entities,
        }
        learnable = _seen_by(table.histories, anchors, (rows["split"] == "train").to_numpy())
        types = type_counts(table, learnable)
        return _Survey(counts, _exclusions(rows), types, "value" in table.events.columns)

    def rows(
        self, names: Sequence[str], ids: tuple[bytes, str], keep: Callable[[pl.DataFrame], _Kept]
    ) -> tuple[_Kept, dict[str, LabelCounts]]:
        table, anchors, rows, deadlines, _ = self._targets
        targets = opaque_ids(rows.height, *ids, self.first_target).alias("target")
        rows, counts, clock = rows.clone().insert_column(2, targets), {}, micros(self.censor_clock)
        for label_id, label in sorted(self.labels.items()):
            seen = self.observations.get(label_id)
            found = label_outcomes(table, anchors, label, seen, clock, deadlines)
            counts[label_id] = found.counts
            rows = rows.with_columns(
                found.values.alias(Role.LABEL.column(label_id)),
                as_instants(Role.OUTCOME_AT.column(label_id), found.times),
                pl.Series(f"censored:{label_id}", found.censored),
            )
        features = Features(table, names).at(anchors.owners, anchors.moments)
        return keep(rows.hstack(features.select(pl.all().name.prefix(Role.FEATURE.prefix)))), counts


def _total(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for counts in parts:
        total.update(counts)
    return dict(total)


def label_outcomes(
    table: EventTable,
    anchors: Anchors,
    label: Label,
    observations: pl.DataFrame | None,
    clock: int,
    deadlines: Ints | None = None,
) -> AnchorOutcomes:
    if label.rule:
        return derived(table, anchors, label.rule, clock)
    assert observations is not None
    return observed(table, anchors, label, observations, clock, deadlines)


def _by_hash(keys: pl.Series, shares: Shares) -> pl.Series:
    """Each key's split, which is the same in every build that has the same shares."""
    edges = [shares.test, shares.test + shares.validation]
    places = np.searchsorted(edges, unit(key_hashes(keys)), side="right")
    return pl.Series(["test", "validation", "train"]).gather(places)


def _by_time(
    frame: pl.DataFrame,
    moments: Ints,
    labels: Mapping[str, Label],
    plan: TemporalPlan,
    calendar: Calendar,
) -> tuple[pl.DataFrame, Ints]:
    """Splits by time, and gives each anchor the last instant that it may learn an outcome from."""
    longest = max(label.horizon_days or 0 for label in labels.values())
    known = as_instants("target_end", days_later(moments, longest, calendar))
    split = partition(frame.with_columns(known, available_at=known), plan, calendar)
    ends = np.array([*map(micros, list(plan.ends(calendar).values())[:-1]), NEVER])
    return split.select(*frame.columns, "split", "exclusion"), ends[np.searchsorted(ends, moments)]


def _seen_by(events: Histories, anchors: Anchors, chosen: Mask) -> Mask:
    """The events that the features of the chosen anchors read."""
    owners, rows = anchors.owners[chosen], anchors.rows[chosen]
    last = np.flatnonzero(np.diff(owners, append=-1))
    # Stretches of events that are not read and that are read, in turn.
    edges = np.column_stack([events.offsets[owners[last]], rows[last] + 1]).ravel()
    lengths = np.diff(edges, prepend=0, append=len(events.time))
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def _exclusions(frame: pl.DataFrame) -> dict[str, int]:
    if "exclusion" not in frame.columns:
        return {}
    return dict(sorted(frame["exclusion"].drop_nulls().value_counts().iter_rows()))
