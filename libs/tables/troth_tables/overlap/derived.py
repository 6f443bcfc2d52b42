"""Sketches whose keys survive renaming: a dataset's scores and feature rows, and a book's events.

They are made from stored tables, so what an earlier release stored has them too.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

import numpy as np
import polars as pl

from troth_tables.alignment import align
from troth_tables.overlap.hashes import Hasher, Hashes, leading_bits, mixed
from troth_tables.overlap.sketch import (
    NO_KEY,
    KeyedTable,
    Kind,
    hashed_ids,
    joined,
    outcomes_of,
    sketch_under,
)
from troth_tables.roles import Role, answer_columns

_ROW_NUMBERS = {Role.FEATURE.column(name) for name in ("index", "level_0", "Unnamed: 0")}
"""What pandas calls an index that became a column. A shuffled copy has another."""
_RANK_BINS = 32
_DISTINCT_MEASURES = 0.99
_MOST_ROWS_AS_FLOAT32 = 100_000
"""Larger tables would share thousands of such keys by chance, and each pair be compared in full."""


def feature_columns(names: Collection[str]) -> list[str]:
    return sorted(set(Role.FEATURE.columns(names)) - _ROW_NUMBERS)


def by_features(
    dataset: pl.DataFrame, hasher: Hasher, features: Iterable[pl.Series] | None = None
) -> Iterator[KeyedTable]:
    """The dataset, keyed by each row's features together.

    A built one may come without them. `features` then gives its `feature_columns` in turn.
    """
    own, labels = feature_columns(dataset.columns), _labels(dataset)
    if labels and (own or features):
        keys = _folded(features, hasher) if features else _row_hashes(dataset.select(own), hasher)
        sketch = sketch_under([keys], dataset, outcomes_of(dataset), hasher)
        yield KeyedTable(Kind.FEATURES, sketch, labels)


def by_scores(
    dataset: pl.DataFrame, scores: pl.DataFrame, scored: Collection[str], hasher: Hasher
) -> Iterator[KeyedTable]:
    """The dataset, keyed by one score set's answers for each of the `scored` labels."""
    answers, labels = align(dataset, scores), _labels(dataset)

    def columns_of(label_id: str) -> pl.DataFrame:
        return answers.select(answer_columns(answers.columns, label_id))

    def keys_of(label_id: str) -> Hashes:
        return _row_hashes(columns_of(label_id), hasher)

    judged = (columns_of(label_id) for label_id in scored if label_id in labels)
    if keys := [it for columns in judged for it in _at_both_widths(columns, hasher)]:
        sketch = sketch_under(keys, dataset, outcomes_of(dataset), hasher)
        yield KeyedTable(Kind.SCORES, sketch, labels)

    # A measure has no outcomes, so its scores stand in for them.
    measures = {it: answers[Role.SCORE.column(it)] for it in scored if it not in labels}
    values = [column.to_numpy() for column in measures.values()]
    if measures:
        sketch = sketch_under(hashed_ids(dataset, hasher), dataset, values, hasher)
        yield KeyedTable(Kind.CASES, sketch, list(measures))
    # Equal scores then agree by definition, so only very fine ones tell renamed cases apart.
    fine = [it for it, column in measures.items() if _distinct(column) >= _DISTINCT_MEASURES]
    if fine:
        sketch = sketch_under([keys_of(it) for it in fine], dataset, values, hasher)
        yield KeyedTable(Kind.SCORES, sketch, list(measures))


def by_events(
    partitions: Iterable[pl.DataFrame], through: datetime, hasher: Hasher
) -> Iterator[KeyedTable]:
    """The entity and time of each event up to an instant."""
    found = []
    for events in partitions:
        targets = events.select("entity", anchor="time").filter(pl.col("anchor") <= through)
        if targets.height:
            targets = targets.with_columns(split=pl.lit("train"))
            found.append(sketch_under(hashed_ids(targets, hasher), targets, [], hasher))
    if found:
        yield KeyedTable(Kind.EVENTS, joined(found))


def _labels(dataset: pl.DataFrame) -> list[str]:
    return sorted(Role.LABEL.keys(dataset.columns))


def _distinct(column: pl.Series) -> float:
    return column.drop_nulls().n_unique() / max(column.count(), 1)


def _at_both_widths(columns: pl.DataFrame, hasher: Hasher) -> Iterator[Hashes]:
    """The rows' hashes, and those of a copy that was saved as float32, if they differ."""
    yield (wide := _row_hashes(columns, hasher))
    if columns.height <= _MOST_ROWS_AS_FLOAT32:
        narrow = _row_hashes(columns.cast({pl.Float64: pl.Float32}), hasher)
        if not np.array_equal(narrow, wide):
            yield narrow


def _row_hashes(columns: pl.DataFrame, hasher: Hasher) -> Hashes:
    return _folded(columns, hasher, alone=columns.width == 1)


def _folded(columns: Iterable[pl.Series], hasher: Hasher, *, alone: bool = False) -> Hashes:
    folded, blank = np.zeros(1, np.uint64), np.ones(1, np.bool_)
    for column in columns:
        if column.dtype == pl.String:
            cells = hasher.texts(column.fill_null(""))
        else:
            numbers = _as_written(column.cast(pl.Float64))
            numbers = _ranks_binned(numbers) if alone else numbers
            cells = leading_bits(numbers.cast(pl.Float64).fill_null(np.inf).to_numpy())
        folded, blank = mixed(folded + cells + np.uint64(1)), blank & column.is_null().to_numpy()
    return np.where(blank, np.uint64(NO_KEY), hasher.pairs(folded, folded))


def _as_written(numbers: pl.Series) -> pl.Series:
    """A float32 0.7 is stored as 0.7 or as 0.699999988, according to who widened it."""
    narrow = numbers.cast(pl.Float32)
    if (narrow.cast(pl.Float64) == numbers).all() and not (numbers.floor() == numbers).all():
        return narrow.cast(pl.String).cast(pl.Float64)
    return numbers


def _ranks_binned(column: pl.Series) -> pl.Series:
    """Ranks and percentiles recur in every table of their size, so they identify no row.

    They show by their even spacing. Between random numbers, a gap is typically three times the
    next, or a third of it.
    """
    values = np.unique(column.drop_nulls().to_numpy())
    if len(values) < max(3, 0.9 * column.count()):
        return column
    if np.median(np.abs(np.diff(np.log(np.diff(values))))) > 0.3:
        return column
    return column.rank("dense").cast(pl.Int64) * _RANK_BINS // (len(values) + 1)
