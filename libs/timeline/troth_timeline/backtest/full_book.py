"""The full book: every entity scored afresh at cutoffs after the dataset's window."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial

import numpy as np
import polars as pl

from troth_contracts.backtests import RANDOM, Grading, LeadTimes
from troth_contracts.event_data import Sampling
from troth_contracts.protocol import MODEL
from troth_judging.safeguards.fitting import Fitted
from troth_tables.erasure import NOBODY, Erased, drop_erased
from troth_tables.roles import Role
from troth_timeline.backtest.lead_times import Book, lead_times
from troth_timeline.backtest.outcomes import OutcomeTimes
from troth_timeline.backtest.scorers import (
    Scorer,
    active_at,
    by_as_of,
    has_history,
    latest_rows,
    no_scores,
    random_scores,
    score_columns,
    silence,
    skipped,
    unfitted,
)
from troth_timeline.backtest.survey import survey
from troth_timeline.backtest.terms import Terms, binary_labels
from troth_timeline.build.anchors import Anchors, calendar_anchors, calendar_dates, event_anchors
from troth_timeline.build.building import label_outcomes
from troth_timeline.event_table import EventTable
from troth_timeline.events import Source
from troth_timeline.features import Features, features_of
from troth_timeline.hashing import key_hashes
from troth_timeline.histories import Histories
from troth_timeline.instants import NEVER, Floats, Ints, micros
from troth_timeline.partitions import Map, Partition, columns_of, cut_at, first_keys, in_turn
from troth_timeline.progress import Progress, no_progress


def full_book(
    terms: Terms,
    dataset: Sequence[Partition],
    source: Source,
    sampling: Sampling,
    outcomes_as_of: datetime,
    model: Sequence[Sequence[Partition]],
    comparators: Mapping[str, pl.DataFrame],
    *,
    erased: Erased = NOBODY,
    each: Map = in_turn,
    progress: Progress = no_progress,
) -> LeadTimes:
    """Backtests a model out of time.

    `model` has each cutoff's sealed `entity` and `score:` columns, in the snapshot's partitions.
    """
    progress("fitting the safeguards", 0)
    found = survey(terms, binary_labels(terms.labels), dataset, erased, each)
    histories = {name: rows for name, rows in comparators.items() if has_history(rows)}
    firsts = first_keys(source.events, each) if histories else []
    cut = {name: cut_at(rows, firsts) for name, rows in histories.items()}
    features, observed = features_of(columns_of(dataset)), source.observed_in_each(each)
    shared = partial(_book, terms, sampling, outcomes_as_of, found.fitted, features, erased)
    books = [
        partial(
            shared,
            dataset[at],
            events,
            observed[at],
            [answer[at] for answer in model],
            {name: cut[name][at] if name in cut else None for name in comparators},
        )
        for at, events in enumerate(source.events)
    ]
    counted = lead_times(terms, books, found.labels, each, progress)
    return terms.report(
        "full_book_out_of_time",
        counted.labels,
        bool(calendar_dates(sampling, outcomes_as_of)),
        n_entities=counted.n_entities,
        n_erased=counted.n_erased,
        n_left_out=counted.n_left_out,
        outcomes_as_of=outcomes_as_of,
    )


def _book(
    terms: Terms,
    sampling: Sampling,
    outcomes_as_of: datetime,
    fitted: Fitted,
    feature_names: Sequence[str],
    erased: Erased,
    dataset: Partition,
    partition: Partition,
    observations: Mapping[str, pl.DataFrame],
    model: Sequence[Partition],
    comparators: Mapping[str, pl.DataFrame | None],
) -> Book:
    """A comparator that has no history has None."""
    labels = fitted.labels
    events, n_erased = drop_erased(partition.load(), erased)
    held = dataset.load(["entity", "anchor", "split"])
    events, n_left_out = _ungraded_removed(events, held, outcomes_as_of)
    table = EventTable(events, terms.calendar)
    histories, features = table.histories, Features(table, feature_names)
    keys = histories.keys
    latest, hashes = latest_rows(histories, keys, terms), key_hashes(keys)
    # A model of calendar anchors learnt from features as of a date, quiet entities included.
    fresh = terms.observation_time or sampling.every is not None
    grading: Grading = "observation_time" if fresh else "prefix_only"

    @lru_cache(maxsize=1)
    def scored_at(place: int) -> tuple[Ints, Ints]:
        cutoff, rows = micros(terms.cutoffs[place]), latest(place)
        begun = np.flatnonzero(rows >= 0)
        return begun, np.full(len(begun), cutoff) if fresh else histories.time[rows[begun]]

    @lru_cache(maxsize=1)
    def features_at(place: int) -> pl.DataFrame:
        return features.at(*scored_at(place)).select(pl.all().name.prefix(Role.FEATURE.prefix))

    def by_entity(entities: Ints, scores: pl.DataFrame) -> dict[str, Floats]:
        # Entity -1, who is not graded, lands in the spare last place.
        rows = np.full(len(keys) + 1, -1)
        rows[entities] = np.arange(len(entities))
        return {key: found[rows[:-1]] for key, found in score_columns(scores, labels).items()}

    def model_at(place: int) -> dict[str, Floats]:
        scores = model[place].load()
        return by_entity(histories.find(scores["entity"]), scores)

    def safeguard(arm: str) -> Scorer:
        def at(place: int) -> dict[str, Floats]:
            return by_entity(scored_at(place)[0], fitted.answers(arm, features_at(place)))

        return Scorer(arm, grading, at, unfitted(fitted, arm))

    def random_at(place: int) -> dict[str, Floats]:
        entities, moments = scored_at(place)
        scores = np.full(len(keys), np.nan)
        scores[entities] = random_scores(hashes[entities], moments, terms)
        return dict.fromkeys(labels, scores)

    scorers = [
        Scorer(MODEL, grading, model_at),
        *(
            by_as_of(name, scores, keys, terms, labels)
            if scores is not None
            else Scorer(name, "prefix_only", no_scores, skipped(name, labels, "no_as_of_rows"))
            for name, scores in sorted(comparators.items())
        ),
        *map(safeguard, terms.fitted_arms),
        silence(histories, keys, terms, labels),
        Scorer(RANDOM, grading, random_at),
    ]

    if sampling.every:
        anchors = calendar_anchors(histories, sampling, outcomes_as_of)
    else:
        anchors = event_anchors(histories, -NEVER, micros(outcomes_as_of))
    outcomes = {
        label_id: _outcome_times(
            terms, table, anchors, label_id, observations, sampling, outcomes_as_of
        )
        for label_id in labels
    }
    active = active_at(
        anchors.by_entity(histories), calendar_dates(sampling, outcomes_as_of), terms
    )
    return Book(scorers, outcomes, histories, active, n_left_out, n_erased)


def _outcome_times(
    terms: Terms,
    table: EventTable,
    anchors: Anchors,
    label_id: str,
    observations: Mapping[str, pl.DataFrame],
    sampling: Sampling,
    outcomes_as_of: datetime,
) -> OutcomeTimes:
    """Timely counting reads every anchor, to know who had left before the first cutoff, and every
    outcome that is seen in time. `any_earlier` reads the matured anchors after the window."""
    label, clock, timely = (
        terms.labels[label_id],
        micros(outcomes_as_of),
        terms.counting == "timely",
    )
    seen = observations.get(label_id)
    found = label_outcomes(table, anchors, label, seen, NEVER if timely else clock)
    read = found.values.eq_missing(1).to_numpy() & (found.times <= clock)
    if not timely:
        read &= anchors.moments > micros(sampling.window.end)
    times, events = np.where(read, found.times, NEVER), table.histories
    return OutcomeTimes(anchors.by_entity(events), times, clock, events.time[anchors.rows])


def _ungraded_removed(
    events: pl.DataFrame, dataset: pl.DataFrame, outcomes_as_of: datetime
) -> tuple[pl.DataFrame, int]:
    """Keeps test entities, and those that the dataset does not hold. Counts the others."""
    held = Histories.of(dataset, "anchor")
    tested = np.zeros(len(held.keys) + 1, np.bool_)
    tested[held.owners[(dataset["split"] == "test").to_numpy()]] = True
    tested[-1] = True
    histories = Histories.of(events, "time")
    graded = tested[held.find(histories.keys)]
    kept = np.repeat(graded, np.diff(histories.offsets)) & (
        histories.time <= micros(outcomes_as_of)
    )
    return events.filter(kept), int(np.count_nonzero(~graded))
