"""The fitting behind each safeguard. scikit-learn is imported only by those that need it.

A predictor takes rows and gives a matrix: one column, or for a multiclass label one for each class.
It can be pickled, so that each partition is scored where it is read.
The train rows' weights, if they have any, have a mean of 1.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from troth_contracts.labels import Label
from troth_judging.safeguards.encoding import Encoding, Floats

Predictor = Callable[[pl.DataFrame], Floats]

MAX_NEWTON_WEIGHTS = 400
CELLS_AT_ONCE = 8_000_000
_HEAD_START = 16
"""Newton's method starts from a fit on one row in so many, which spares most of its steps."""


@contextmanager
def repeatably() -> Iterator[None]:
    """Each fit stays on one thread, since the order of a parallel sum would reach the report."""
    # Only a library that is loaded can be limited, and threads must not race to import one.
    import sklearn.ensemble
    import sklearn.linear_model  # noqa: F401
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def constant(truth: np.ndarray, label: Label, weights: Floats | None = None) -> Predictor:
    if label.task == "multiclass":
        answer = np.bincount(truth, weights, len(label.classes or ())) / len(truth)
    else:
        answer = np.array([(truth if weights is None else truth * weights).mean(dtype=np.float64)])
    return partial(_repeated, answer)


def _repeated(answer: Floats, rows: pl.DataFrame) -> Floats:
    return np.tile(answer, (rows.height, 1))


def linear(
    train: pl.DataFrame, truth: np.ndarray, label: Label, encoding: Encoding, weights: Floats | None
) -> Predictor:
    from sklearn.linear_model import LogisticRegression, Ridge

    matrix = np.ascontiguousarray(encoding.matrix(train))
    if not label.classes:
        model = Ridge()
    elif encoding.width * len(label.classes or ()) <= MAX_NEWTON_WEIGHTS:
        model = LogisticRegression(solver="newton-cholesky", warm_start=True)
        some = slice(None, None, _HEAD_START)
        if label.task == "binary" and len(truth) > 1000 * _HEAD_START and np.ptp(truth[some]):
            model.fit(matrix[some], truth[some])
    else:
        model = LogisticRegression(max_iter=500)
    model.fit(matrix, truth, sample_weight=weights)
    slopes, intercepts = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
    seen = getattr(model, "classes_", np.zeros(0))
    return partial(_linear_scores, label, encoding, slopes, intercepts, seen)


def _linear_scores(
    label: Label,
    encoding: Encoding,
    slopes: Floats,
    intercepts: Floats,
    seen: np.ndarray,
    rows: pl.DataFrame,
) -> Floats:
    from scipy.special import expit, softmax

    # A matrix product would round a row by its place in the batch, and so break ties.
    sums = np.tile(intercepts, (rows.height, 1))
    for column, slope in zip(encoding.columns(rows), slopes.T, strict=True):
        sums += column[:, None] * slope
    if not label.classes:
        return sums
    if len(slopes) > 1:
        return _by_class(softmax(sums, axis=1), seen, label)
    return _by_class(np.hstack([expit(-sums), expit(sums)]), seen, label)


def boosted(
    train: pl.DataFrame,
    truth: np.ndarray,
    label: Label,
    encoding: Encoding,
    weights: Floats | None,
    seed: int,
) -> Predictor:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    regression = not label.classes
    model = (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
        learning_rate=0.07,
        max_leaf_nodes=15,
        l2_regularization=1,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    with _openmp().limit(limits=1):
        model.fit(encoding.matrix(train), truth, sample_weight=weights)
    return partial(_boosted_scores, label, encoding, model, constant(truth, label))


def _boosted_scores(
    label: Label, encoding: Encoding, model: Any, of_none: Predictor, rows: pl.DataFrame
) -> Floats:
    def some(batch: pl.DataFrame) -> Floats:
        if not label.classes:
            return np.asarray(model.predict(encoding.matrix(batch)))[:, None]
        return _by_class(model.predict_proba(encoding.matrix(batch)), model.classes_, label)

    if rows.is_empty():
        return of_none(rows)
    with _openmp().limit(limits=1):
        return np.vstack([*map(some, rows.iter_slices(max(1, CELLS_AT_ONCE // encoding.width)))])


@cache
def _openmp() -> Any:
    """It keeps a limit for each calling thread. scikit-learn must be loaded first."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _by_class(probabilities: Floats, seen: np.ndarray, label: Label) -> Floats:
    if label.task == "binary":
        return probabilities[:, 1:]
    spread = np.zeros((len(probabilities), len(label.classes or ())))
    spread[:, seen] = probabilities
    return spread
