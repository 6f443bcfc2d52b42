"""The replay: sealed scores of the test entities, ranked as they stood at each cutoff."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from troth_contracts.backtests import RANDOM, Grading, LeadTimes
from troth_contracts.event_data import Sampling
from troth_contracts.protocol import MODEL
from troth_judging.safeguards.fitting import Fitted
from troth_tables.alignment import align
from troth_tables.erasure import NOBODY, Erased, drop_erased
from troth_tables.roles import Role
from troth_timeline.backtest.cutoffs import tested_span
from troth_timeline.backtest.lead_times import Book, lead_times
from troth_timeline.backtest.outcomes import OutcomeTimes
from troth_timeline.backtest.scorers import (
    active_at,
    by_as_of,
    by_row,
    has_history,
    latest_rows,
    random_scores,
    silence,
    unfitted,
)
from troth_timeline.backtest.survey import LabelFacts, survey
from troth_timeline.backtest.terms import Terms, replayable
from troth_timeline.build.anchors import calendar_dates
from troth_timeline.events import Source
from troth_timeline.hashing import key_hashes
from troth_timeline.histories import Histories, runs_ending_at
from troth_timeline.instants import NEVER, as_micros, instant, micros
from troth_timeline.partitions import Map, Partition, columns_of, cut_at, in_turn
from troth_timeline.progress import Progress, no_progress


def replay(
    terms: Terms,
    dataset: Sequence[Partition],
    model: pl.DataFrame,
    comparators: Mapping[str, pl.DataFrame],
    *,
    built_from: tuple[Source, Sampling] | None = None,
    erased: Erased = NOBODY,
    each: Map = in_turn,
    progress: Progress = no_progress,
) -> LeadTimes:
    """Backtests sealed scores.

    Of `built_from`'s events, only `entity` and `time` are read. An uploaded table has none, and
    its anchors stand in for them.
    """
    labels = replayable(columns_of(dataset), terms.labels)
    progress("fitting the safeguards", 0)
    found = survey(terms, labels, dataset, erased, each)
    progress("aligning the scores", 0.2)
    scores = _by_partition({MODEL: model, **comparators}, dataset, each)
    known_until = {key: _known_until(terms, it, built_from) for key, it in found.labels.items()}
    dates = calendar_dates(built_from[1], built_from[1].window.end) if built_from else ()
    events = built_from[0].events if built_from else [None] * len(dataset)
    books = [
        partial(_book, terms, found.fitted, known_until, dates, erased, *own)
        for own in zip(dataset, events, scores, strict=True)
    ]
    counted = lead_times(terms, books, found.labels, each, progress)
    return terms.report(
        "test_anchors",
        counted.labels,
        bool(dates),
        n_entities=counted.n_entities,
        n_erased=found.n_erased,
    )


def _by_partition(
    scores: Mapping[str, pl.DataFrame], dataset: Sequence[Partition], each: Map
) -> list[dict[str, pl.DataFrame]]:
    """Each scorer's rows for each partition. Target ids are scattered over all of them."""
    if len(dataset) == 1:
        return [dict(scores)]
    by_target = {
        name: rows if rows["target"].is_sorted() else rows.sort("target", maintain_order=True)
        for name, rows in scores.items()
        if "entity" not in rows.columns
    }
    found, firsts = [], []
    for first, targets in each(partial(_keys, bool(by_target)), dataset):
        firsts.append(first)
        found.append({name: _rows_of(rows, targets) for name, rows in by_target.items()})
    for name in scores.keys() - by_target.keys():
        for own, rows in zip(found, cut_at(scores[name], firsts), strict=True):
            own[name] = rows
    return found


def _keys(with_targets: bool, partition: Partition) -> tuple[str | None, pl.Series]:
    """A partition's first entity, and its test targets in the order of their ids."""
    rows = partition.load(["entity", *(["target", "split"] if with_targets else [])])
    targets = rows.filter(split="test")["target"].sort() if with_targets else pl.Series()
    return next(iter(rows["entity"].head(1)), None), targets


def _rows_of(scores: pl.DataFrame, targets: pl.Series) -> pl.DataFrame:
    starts, ends = (
        scores["target"].search_sorted(targets, side).cast(pl.Int64).to_numpy()
        for side in ("left", "right")
    )
    return scores[runs_ending_at(ends, ends - starts)]


def _book(
    terms: Terms,
    fitted: Fitted,
    known_until: Mapping[str, int],
    dates: Sequence[datetime],
    erased: Erased,
    partition: Partition,
    events: Partition | None,
    sealed: Mapping[str, pl.DataFrame],
) -> Book:
    labels = fitted.labels
    columns = None if fitted.predictors else pl.exclude(f"^{Role.FEATURE.prefix}.*$")
    dataset, _ = drop_erased(partition.load(columns), erased)
    targets = dataset.filter(pl.col("split") == "test")
    anchors = Histories.of(targets, "anchor")
    if events:
        activity = Histories.of(events.load(["entity", "time"]), "time")
    else:
        activity = Histories.of(dataset, "anchor")
    rows = latest_rows(anchors, anchors.keys, terms)
    grading: Grading = "observation_time" if dates else "prefix_only"
    model_grading: Grading = "observation_time" if terms.observation_time else grading

    scorers = [by_row(MODEL, model_grading, align(targets, sealed[MODEL]), rows, labels)]
    for name in sorted(sealed.keys() - {MODEL}):
        scores = sealed[name]
        if has_history(scores):
            scorers.append(by_as_of(name, scores, anchors.keys, terms, labels))
        else:
            scorers.append(by_row(name, grading, align(targets, scores), rows, labels))
    for arm in terms.fitted_arms:
        scorer = by_row(arm, grading, fitted.answers(arm, targets), rows, labels)
        scorers.append(replace(scorer, ungraded=unfitted(fitted, arm)))
    scorers.append(silence(activity, anchors.keys, terms, labels))
    draws = random_scores(key_hashes(anchors.keys)[anchors.owners], anchors.time, terms)
    noise = pl.DataFrame({Role.SCORE.column(label_id): draws for label_id in labels})
    scorers.append(by_row(RANDOM, model_grading, noise, rows, labels))

    last_events = None
    if dates:
        entities = activity.find(anchors.keys)[anchors.owners]
        last_events = activity.time[activity.latest(entities, anchors.time)]
    outcomes = {}
    for label_id in labels:
        positive = targets[Role.LABEL.column(label_id)].eq_missing(1).to_numpy()
        times = np.where(positive, as_micros(targets[Role.OUTCOME_AT.column(label_id)]), NEVER)
        untimed = np.zeros(len(anchors.keys), np.bool_)
        untimed[anchors.owners[positive]] = True
        untimed[anchors.owners[times != NEVER]] = False
        outcomes[label_id] = OutcomeTimes(
            anchors, times, known_until[label_id], last_events, int(untimed.sum())
        )
    return Book(scorers, outcomes, activity, active_at(anchors, dates, terms))


def _known_until(
    terms: Terms, facts: LabelFacts, built_from: tuple[Source, Sampling] | None
) -> int:
    """The last instant up to which the test targets show every outcome."""
    if not built_from:
        return micros(facts.last_shown or instant(0))
    source, sampling = built_from
    last = tested_span(sampling, terms.labels.values())[1]
    return micros(min(source.censor_clock, terms.calendar.add_days(last, facts.window)))
