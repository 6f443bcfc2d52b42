"""Exports of a built dataset for a model's author.

An entity's list of anchors gives its derived labels away, so test targets leave under opaque ids,
in the order of those ids, with no key and no date.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_contracts.errors import TooLarge
from troth_tables.roles import Role
from troth_timeline.histories import Histories, runs_ending_at
from troth_timeline.instants import as_micros, days_between

MAX_PAST_EVENTS = 50_000_000


def blind_targets(dataset: pl.DataFrame, split: str = "test") -> pl.DataFrame:
    """`target`, and its features."""
    columns = dataset.lazy().filter(pl.col("split") == split)
    return (
        columns.select("target", pl.selectors.starts_with(Role.FEATURE.prefix))
        .sort("target")
        .collect()
    )


def development_rows(dataset: Iterable[pl.DataFrame], split: str) -> pl.DataFrame:
    """Train or validation rows. An entity that also has test targets goes by an opaque id."""
    rows = pl.concat(_under_aliases(partition, split) for partition in dataset)
    return rows.sort("entity", "anchor") if "exclusion" in rows.columns else rows


def _under_aliases(dataset: pl.DataFrame, split: str) -> pl.DataFrame:
    rows = dataset.filter(pl.col("split") == split)
    if "exclusion" not in dataset.columns:
        return rows
    # An entity's earliest target is never a test target if it has a row in this split.
    aliases = dataset.group_by("entity").agg(
        alias=pl.first("target"), tested=(pl.col("split") == "test").any()
    )
    return (
        rows.join(aliases.filter("tested").drop("tested"), on="entity", how="left")
        .with_columns(entity=pl.coalesce("alias", "entity"))
        .drop("alias")
    )


def past_events(
    dataset: pl.DataFrame,
    events: pl.DataFrame,
    split: str,
    most: int | None = None,
    calendar: Calendar = UTC_DAYS,
) -> pl.DataFrame:
    """Each target's own events up to its anchor, oldest first, or only the `most` latest."""
    targets = dataset.lazy().filter(pl.col("split") == split)
    chosen = targets.select("entity", "anchor", "target").sort("target").collect()
    histories = Histories.of(events, "time")
    entities, anchors = histories.find(chosen["entity"]), as_micros(chosen["anchor"])
    ends = histories.latest(entities, anchors) + 1
    counts = np.minimum(ends - histories.offsets[entities], most or MAX_PAST_EVENTS + 1)
    _check_size(int(counts.sum()))
    owners = np.repeat(np.arange(chosen.height), counts)
    rows = runs_ending_at(ends, counts)
    ages = days_between(histories.time[rows], anchors[owners], calendar)
    found = pl.DataFrame({"target": chosen["target"].gather(owners), "days_before_anchor": ages})
    return found.with_columns(column.gather(rows) for column in events.drop("entity", "time"))


def joined_past_events(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Each partition's `past_events`, as those of the whole."""
    found, total = [], 0
    for part in parts:
        _check_size(total := total + part.height)
        found.append(part)
    return found[0] if len(found) == 1 else pl.concat(found).sort("target", maintain_order=True)


def _check_size(rows: int) -> None:
    if rows > MAX_PAST_EVENTS:
        raise TooLarge(
            "too_many_past_events",
            f"These histories have more than {MAX_PAST_EVENTS:,} rows. "
            "Ask for fewer for each target with `max_events`.",
        )
