"""Built-in references, fitted on the train split alone.

A fit uses a seeded sample of at most 200,000 targets and 20,000,000 cells. `gbdt` is 100 boosted
trees of up to 15 leaves. An arm's status says why it has no scores:

- `skipped`, `not_supported_for_inputs`: the model declares `inputs: opaque`.
- `skipped`, `insufficient_label_support`: fewer than 50 train targets are labelled, or they have
  one value only.
- `skipped`, `family_not_applicable`: no feature varies, or the label is a measure.
- `failed`, `fit_failed:ERROR`: fitting broke.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np
import polars as pl

from troth_contracts.evidence import SafeguardStatus
from troth_contracts.labels import Label
from troth_judging.safeguards import estimators
from troth_judging.safeguards.encoding import Encoding, Floats
from troth_judging.safeguards.estimators import Predictor
from troth_stats.seeds import named_seed
from troth_stats.threads import parallel_map, thread_count
from troth_stats.weighting import with_mean_one
from troth_tables.roles import WEIGHT, Role, probability_column

MIN_TRAIN_TARGETS = 50
MAX_TRAIN_TARGETS = 200_000
MAX_TRAIN_CELLS = 20_000_000
MAX_FITS_AT_ONCE = 4
_ROWS_AT_ONCE = 50_000
_T = TypeVar("_T")

_OWN_FEATURES = {
    "recency": (Role.FEATURE.column("recency_days"), Role.FEATURE.column("first_event")),
    "silence": (Role.FEATURE.column("silence_days"),),
    "frequency": (Role.FEATURE.column("events_total"),),
}


@dataclass(frozen=True)
class Fitted:
    """The safeguards of one dataset, ready to score its rows."""

    labels: Mapping[str, Label]
    statuses: tuple[SafeguardStatus, ...]
    predictors: Mapping[str, Mapping[str, Predictor]]
    """By arm, then by label id. Only those that were fitted."""
    opaque_inputs: bool = False

    def answers(self, arm: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Canonical score columns, row for row."""
        columns: dict[str, np.ndarray] = {}
        batches = [*rows.iter_slices(_ROWS_AT_ONCE)] or [rows]
        for label_id, predict in self.predictors.get(arm, {}).items():
            matrix = np.vstack(parallel_map(predict, batches, thread_count()))
            if self.labels[label_id].task == "multiclass":
                columns |= {probability_column(label_id, k): p for k, p in enumerate(matrix.T)}
            else:
                columns[Role.SCORE.column(label_id)] = matrix[:, 0]
        return pl.DataFrame(columns)

    def scores(self, dataset: pl.DataFrame, split: str = "test") -> dict[str, pl.DataFrame]:
        """By arm, a canonical score table for one split."""
        if not self.predictors:
            return {}
        rows = dataset.filter(pl.col("split") == split)
        keys = rows.select(pl.selectors.matches("^(entity|anchor|target)$"))
        keys = keys.rename({"anchor": "as_of"}, strict=False)
        return {arm: keys.hstack(self.answers(arm, rows)) for arm in self.predictors}


def fit_safeguards(
    dataset: pl.DataFrame,
    labels: Mapping[str, Label],
    arms: Iterable[str],
    seed: int = 0,
    opaque_inputs: bool = False,
    *,
    samples: Mapping[str, pl.DataFrame] | None = None,
) -> Fitted:
    """Fit each arm for each label. One that cannot be fitted gets a status that says why.

    A built dataset that is too large to hold comes without its features. `samples` then has, by
    label id, the features of its `sampled_rows`.
    """
    arms = sorted(arms)
    trains = {
        key: _Train(dataset, key, labels[key], seed, samples[key] if samples else None)
        for key in sorted(labels)
        if arms
    }
    pairs = list(product(arms, trains))

    def attempt(pair: tuple[str, str]) -> tuple[SafeguardStatus, Predictor | None]:
        arm, label = pair
        return _attempt(arm, label, opaque_inputs, lambda: trains[label].prepare(arm)())

    learns = set(arms) - {"prevalence"} and any(t.features and t.enough for t in trains.values())
    with estimators.repeatably() if learns else nullcontext():
        attempts = parallel_map(attempt, pairs, min(thread_count(), MAX_FITS_AT_ONCE))
    predictors: dict[str, dict[str, Predictor]] = {}
    for status, predictor in attempts:
        if predictor:
            predictors.setdefault(status.arm, {})[status.label] = predictor
    return Fitted(labels, tuple(status for status, _ in attempts), predictors, opaque_inputs)


def sampled_rows(dataset: pl.DataFrame, label_id: str, label: Label, seed: int) -> np.ndarray:
    """The rows whose features the safeguards of a built dataset learn from."""
    rows, _ = _Train(dataset, label_id, label, seed).chosen(MAX_TRAIN_TARGETS)
    return rows.cast(pl.Int64).to_numpy()


def unavailable_safeguards(
    dataset: pl.DataFrame, labels: Mapping[str, Label], arms: Sequence[str], opaque_inputs: bool
) -> list[SafeguardStatus]:
    """Those that `fit_safeguards` would skip or fail to encode, found with nothing fitted."""
    trains = {key: _Train(dataset, key, labels[key], 0) for key in sorted(labels) if arms}
    attempts = (
        _attempt(arm, label, opaque_inputs, partial(trains[label].prepare, arm))
        for arm, label in product(arms, trains)
    )
    return [status for status, _ in attempts if status.status != "fitted"]


def _attempt(
    arm: str, label: str, opaque_inputs: bool, work: Callable[[], _T]
) -> tuple[SafeguardStatus, _T | None]:
    status = partial(SafeguardStatus, arm=arm, label=label)
    if opaque_inputs:
        return status(status="skipped", reason="not_supported_for_inputs"), None
    try:
        return status(status="fitted"), work()
    except _Skip as skip:
        return status(status="skipped", reason=str(skip)), None
    except (ArithmeticError, MemoryError, ValueError) as error:
        # The error's text may quote a user's values, and reports are public.
        return status(status="failed", reason=f"fit_failed:{type(error).__name__}"), None


class _Skip(Exception):
    """An arm does not apply. The text is the reason's code."""


class _Train:
    """The labelled train targets of one label."""

    def __init__(
        self,
        dataset: pl.DataFrame,
        label_id: str,
        label: Label,
        seed: int,
        sample: pl.DataFrame | None = None,
    ) -> None:
        self._dataset, self._label, self._seed, self._given = dataset, label, seed, sample
        self._built = f"censored:{label_id}" in dataset.columns
        self.features = Role.FEATURE.columns((dataset if sample is None else sample).columns)
        self.enough = False
        if label.task != "measure":
            truth = dataset[Role.LABEL.column(label_id)]
            usable = (dataset["split"] == "train") & truth.is_not_null()
            self._rows = (
                usable & (dataset[WEIGHT] > 0) if WEIGHT in dataset else usable
            ).arg_true()
            self._truth = truth.gather(self._rows).to_numpy()
            self.enough = (
                len(self._truth) >= MIN_TRAIN_TARGETS and self._truth.min() < self._truth.max()
            )

    def prepare(self, arm: str) -> Callable[[], Predictor]:
        """Choose and encode the arm's rows. What is returned does the fitting."""
        if self._label.task == "measure":
            raise _Skip("family_not_applicable")
        if not self.enough:
            raise _Skip("insufficient_label_support")
        with np.errstate(over="raise", invalid="raise"):
            if arm == "prevalence":
                predictor = estimators.constant(self._truth, self._label, self._weights(self._rows))
                return lambda: predictor
            own = _OWN_FEATURES.get(arm)
            columns = [name for name in self.features if own is None or name in own]
            train, truth, weights = self._sample(columns, MAX_TRAIN_TARGETS)
            encoding = Encoding(train, columns, logarithmic=self._built)
        if not encoding.width:
            raise _Skip("family_not_applicable")
        if encoding.width * len(truth) > MAX_TRAIN_CELLS:
            train, truth, weights = self._sample(columns, MAX_TRAIN_CELLS // encoding.width)
        if arm == "gbdt":
            return partial(
                estimators.boosted, train, truth, self._label, encoding, weights, self._seed
            )
        return partial(estimators.linear, train, truth, self._label, encoding, weights)

    def chosen(self, most: int) -> tuple[pl.Series, np.ndarray]:
        """Up to `most` of the rows, and their outcomes."""
        rows, truth = self._rows, self._truth
        if len(rows) > most:
            generator = np.random.default_rng(named_seed(self._seed, self._label.name, "safeguard"))
            chosen = np.sort(generator.choice(len(rows), most, replace=False, shuffle=False))
            rows, truth = rows.gather(chosen), truth[chosen]
        return rows, truth

    def _sample(
        self, columns: list[str], most: int
    ) -> tuple[pl.DataFrame, np.ndarray, Floats | None]:
        rows, truth = self.chosen(most)
        if self._given is not None:  # Built features are too few for MAX_TRAIN_CELLS to matter.
            return self._given.select(columns), truth, None
        train = self._dataset.select(pl.col(name).gather(rows) for name in columns)
        return train, truth, self._weights(rows)

    def _weights(self, rows: pl.Series) -> Floats | None:
        """A safeguard that ignored them would be easy to beat on weighted figures."""
        if WEIGHT not in self._dataset:
            return None
        return with_mean_one(self._dataset[WEIGHT].gather(rows).to_numpy())
