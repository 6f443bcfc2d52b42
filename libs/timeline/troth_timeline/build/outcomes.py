"""Each anchor's outcome, derived by a label's rule or taken from observations."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from troth_contracts.event_data import LabelCounts
from troth_contracts.labels import Label, LabelRule
from troth_stats.kernel.compiling import compiled
from troth_timeline.build.anchors import Anchors
from troth_timeline.event_table import EventTable
from troth_timeline.histories import read_only
from troth_timeline.instants import NEVER, Ints, Mask, as_micros, days_later


@dataclass(frozen=True)
class AnchorOutcomes:
    """One item for each anchor. A censored anchor has a null value, and its time is NEVER."""

    values: pl.Series
    times: Ints
    censored: Mask
    counts: LabelCounts


def derived(table: EventTable, anchors: Anchors, rule: LabelRule, clock: int) -> AnchorOutcomes:
    """Outcomes by a label's rule.

    A horizon that ends after the clock is censored even if its event has already come: keeping
    those alone would select on the outcome.
    """
    histories = table.histories
    inputs = read_only(histories.offsets, histories.time, table.of_type(rule.event_type))
    following = _next_matching(*inputs)[anchors.rows]
    end = days_later(anchors.moments, rule.horizon_days, table.calendar)
    censored = end > clock
    positive = (following <= end) == (rule.kind == "presence")
    moments = np.where(positive & ~censored, following if rule.kind == "presence" else end, NEVER)
    frame = pl.DataFrame({"positive": positive, "censored": censored})
    values = frame.select(pl.when(~pl.col("censored")).then("positive").cast(pl.Int8)).to_series()
    left_out = int(censored.sum())
    counts = LabelCounts(labelled=len(anchors.rows) - left_out, censored=left_out)
    return AnchorOutcomes(values, moments, censored, counts)


def observed(
    table: EventTable,
    anchors: Anchors,
    label: Label,
    observations: pl.DataFrame,
    clock: int,
    deadlines: Ints | None = None,
) -> AnchorOutcomes:
    """Outcomes from observations.

    An observation belongs to its entity's latest event at or before it, once it has matured.
    Under calendar anchors it belongs to the latest date that has matured by then.
    Of several on one anchor the first that has a value counts, but for a binary label a positive
    comes before a negative. `deadlines` gives, for each anchor, the last instant it may learn of.
    """
    moments, maturation = as_micros(observations["time"]), label.maturation_days or 0
    places = _owning_anchors(table, anchors, observations["entity"], moments, maturation)
    in_time = moments <= clock
    anchored = in_time & (places >= 0)
    matured = anchored.copy()
    matures = days_later(anchors.moments[places[anchored]], maturation, table.calendar)
    matured[anchored] = moments[anchored] >= matures
    usable = matured.copy()
    if deadlines is not None:
        usable[matured] = moments[matured] <= deadlines[places[matured]]

    value = pl.col("value")
    preferred = [value.is_null(), *([value == 0] if label.task == "binary" else []), pl.col("time")]
    chosen = (
        observations.with_columns(place=places)
        .filter(usable)
        .sort("place", *preferred, value)
        .unique("place", keep="first", maintain_order=True)
    )
    found = pl.DataFrame({"place": np.arange(len(anchors.rows))}).join(
        chosen, on="place", how="left", maintain_order="left"
    )
    unknown = chosen["value"].null_count()
    counts = LabelCounts(
        labelled=chosen.height - unknown,
        censored=len(anchors.rows) - chosen.height,
        unknown=unknown,
        observed_after_censor_clock=int((~in_time).sum()),
        observed_without_anchor=int(in_time.sum() - anchored.sum()),
        observed_immature=int(anchored.sum() - matured.sum()),
        observed_after_partition=int(matured.sum() - usable.sum()),
        observed_again=int(usable.sum()) - chosen.height,
    )
    censored = found["time"].is_null().to_numpy()
    return AnchorOutcomes(found["value"], as_micros(found["time"]), censored, counts)


def _owning_anchors(
    table: EventTable, anchors: Anchors, keys: pl.Series, moments: Ints, maturation: float
) -> Ints:
    """The anchor that each observation belongs to, or -1."""
    histories = table.histories
    entities = histories.find(keys)
    if anchors.dates is None:
        place_of_row = np.full(len(histories.time) + 1, -1)
        place_of_row[anchors.rows] = np.arange(len(anchors.rows))
        return place_of_row[histories.latest(entities, moments)]
    # The latest date of all could never mature, if dates come more often than the maturation.
    latest = np.searchsorted(
        days_later(anchors.dates, maturation, table.calendar), moments, "right"
    )
    dates = np.append(-NEVER, anchors.dates)[latest]
    places = anchors.by_entity(histories).latest(entities, dates)
    return np.where(np.append(anchors.moments, NEVER)[places] == dates, places, -1)


@compiled
def _next_matching(offsets: Ints, time: Ints, matches: Mask) -> Ints:
    """For each row, the time of the first matching row after it in the same history."""
    following = np.empty(len(time), np.int64)
    for entity in range(len(offsets) - 1):
        upcoming = NEVER
        for row in range(offsets[entity + 1] - 1, offsets[entity] - 1, -1):
            following[row] = upcoming
            if matches[row]:
                upcoming = time[row]
    return following
