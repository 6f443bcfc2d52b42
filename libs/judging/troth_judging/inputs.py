"""The targets of one split, and every scorer's scores for them, row for row."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from troth_contracts.errors import InvalidArgument
from troth_contracts.human_checks import HUMAN
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_judging.exclusions import dropped_as_late
from troth_tables.alignment import align
from troth_tables.bind.datasets import sort_dataset
from troth_tables.bind.samples import pass_at_k
from troth_tables.roles import WEIGHT, Role, probability_column

ONLY_RUN = ""
"""The name of the run of a scorer that has only one."""

Scorers = Mapping[str, Mapping[str, pl.DataFrame]]
"""Score frames by scorer ("model", a comparator's id or an arm), then by run."""

Names = Mapping[str, str]
"""What people call each comparator, by its id."""

Array = NDArray[Any]


def called(scorer: str, names: Names | None) -> str:
    """A scorer in a message."""
    return repr(names[scorer]) if names and scorer in names and scorer != MODEL else scorer


@dataclass(frozen=True)
class Aligned:
    """A split's targets, and each scorer's score tables row for row with them.

    `rows` is sorted by entity. With no entity column, each row is a unit of its own.
    """

    rows: pl.DataFrame
    answers: Scorers
    dropped: int = 0
    """Targets that belong to the split, and were excluded because they ended late."""
    weightless: int = 0
    """Targets that belong to the split, and are left out because their weight is 0."""
    marks: Mapping[str, pl.DataFrame] | None = None
    """Each scorer's human marks, which are null outside the marked subset."""

    @cached_property
    def weights(self) -> Array | None:
        return self.rows[WEIGHT].to_numpy() if WEIGHT in self.rows else None

    @cached_property
    def entities(self) -> Array | None:
        """A code for each row's entity, or None where no entity has two rows."""
        if "entity" not in self.rows or self.rows.is_empty():
            return None
        codes = self.rows["entity"].rle_id().to_numpy()
        return None if codes[-1] == len(codes) - 1 else codes

    @cached_property
    def periods(self) -> Array | None:
        return self.rows["anchor"].rank("dense").to_numpy() if "anchor" in self.rows else None

    @property
    def public_keys(self) -> pl.Series | None:
        """What a message may call each row. A built dataset's test entities are secret."""
        return next((self.rows[it] for it in ("target", "entity") if it in self.rows), None)

    def censored(self, label_id: str) -> Array:
        column = self.rows.get_column(f"censored:{label_id}", default=None)
        if column is None:
            return np.zeros(self.rows.height, dtype=bool)
        return np.asarray(column.fill_null(False))

    def _slices_called(self, name: str) -> list[str]:
        """Like any column name, a slice's matches whatever its case, unless two are then alike."""
        known = Role.SLICE.keys(self.rows.columns)
        return [name] if name in known else [c for c in known if c.casefold() == name.casefold()]

    def has_slice(self, name: str) -> bool:
        return len(self._slices_called(name)) == 1

    def slice_column(self, name: str) -> pl.Series:
        if len(alike := self._slices_called(name)) != 1:
            known = Role.SLICE.keys(self.rows.columns)
            raise InvalidArgument(
                "slice_not_in_dataset",
                f"The protocol needs the slice {name!r}, and the dataset has "
                f"{', '.join(known) or 'none'}. Add the dataset with that column among its slices.",
            )
        return self.rows[Role.SLICE.column(alike[0])]


def rows_of(targets: pl.DataFrame, split: str) -> pl.DataFrame:
    rows = targets.drop(Role.FEATURE.columns(targets.columns))
    if "split" in rows and not (chosen := rows["split"] == split).all():
        rows = rows.filter(chosen)
    if WEIGHT in rows:
        rows = rows.filter(pl.col(WEIGHT) > 0)
    # An entity whose rows lay apart would count as several units, and narrow every interval.
    return rows if rows["entity"].is_sorted() else sort_dataset(rows)


def align_inputs(
    terms: ProtocolTerms, targets: pl.DataFrame, scorers: Scorers, split: str
) -> Aligned:
    rows = rows_of(targets, split)
    answers = {
        scorer: {run: align(rows, frame) for run, frame in scorers[scorer].items()}
        for scorer in (MODEL, *terms.references)
        if scorer in scorers
    }
    in_split = int((targets["split"] == split).sum()) if "split" in targets else targets.height
    marks = None
    if terms.human_check and HUMAN in scorers:
        marks = {scorer: align(rows, frame) for scorer, frame in scorers[HUMAN].items()}
    return Aligned(rows, answers, dropped_as_late(targets, split), in_split - rows.height, marks)


@dataclass(frozen=True)
class Predictions:
    """One run's predictions for one label: a number, a class or a row of probabilities each."""

    values: Array
    missing: Array | None
    """Which rows are unanswered, or None if none is. Their values mean nothing."""
    samples: Array | None = None
    """How many passes and fails each value is the mean of, where a case has several."""
    is_averaged: bool = False
    """Some values are means of several samples, of any kind."""

    def any_of(self, k: int, whose: str, cases: pl.Series | None = None) -> "Predictions":
        """Each row's chance that at least one of k samples passes."""
        shares = pl.Series(self.values, dtype=pl.Float64)
        if self.missing is not None:
            shares = shares.set(pl.Series(self.missing), None)
        samples = None if self.samples is None else pl.Series(self.samples)
        chances = pass_at_k(k, shares, samples, whose, cases)
        return Predictions(chances.fill_null(0).to_numpy(), self.missing)

    def take(self, rows: Array | None) -> "Predictions":
        if rows is None:
            return self
        missing = None if self.missing is None else self.missing[rows]
        return Predictions(
            self.values[rows], missing if missing is not None and missing.any() else None
        )

    @property
    def answered(self) -> Array:
        return self.values if self.missing is None else self.values[~self.missing]

    @property
    def unanswered(self) -> int:
        return 0 if self.missing is None else int(np.count_nonzero(self.missing))


def predictions_in(frame: pl.DataFrame, label_id: str, label: Label) -> Predictions:
    if label.task != "multiclass":
        names = [Role.SCORE.column(label_id)]
    elif Role.CLASS.column(label_id) in frame:
        names = [Role.CLASS.column(label_id)]
    else:
        names = [probability_column(label_id, index) for index in range(len(label.classes or ()))]
    if names[0] not in frame:
        return Predictions(np.zeros(frame.height), np.ones(frame.height, dtype=bool))
    columns, missing = [frame[name] for name in names], None
    if any(column.has_nulls() for column in columns):
        missing = np.logical_or.reduce([column.is_null().to_numpy() for column in columns])
        columns = [column.fill_null(0) for column in columns]
    arrays = [column.to_numpy() for column in columns]
    counts = frame.get_column(Role.SAMPLES.column(label_id), default=None)
    samples = counts.fill_null(0).to_numpy() if counts is not None and counts.sum() else None
    values = arrays[0] if len(arrays) == 1 else np.column_stack(arrays)
    return Predictions(values, missing, samples, is_averaged=counts is not None)


def runs_to_judge(terms: ProtocolTerms, scorer: str, sealed: Mapping[str, Any]) -> list[str] | None:
    """The scorer's run for each pinned pair, or None if what it sealed would allow a choice."""
    pairs = terms.method.runs
    if pairs and scorer not in terms.arms:
        pinned = [pair.model if scorer == MODEL else pair.reference for pair in pairs]
        return pinned if set(pinned) == set(sealed) else None
    if ONLY_RUN not in sealed and len(sealed) > 1:
        return None
    return [min(sealed, default=ONLY_RUN)] * len(pairs or [None])
