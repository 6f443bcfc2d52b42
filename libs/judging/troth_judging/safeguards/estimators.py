"""The fitting behind each safeguard. scikit-learn is imported only by those that need it.

A predictor takes rows and gives a matrix: one column, or for a multiclass label one for each class.
The train rows' weights, if they have any, have a mean of 1.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    return lambda rows: np.tile(answer, (rows.height, 1))


def linear(
    train: pl.DataFrame, truth: np.ndarray, label: Label, encoding: Encoding, weights: Floats | None
) -> Predictor:
    from scipy.special import expit, softmax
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

    def predict(rows: pl.DataFrame) -> Floats:
        # A matrix product would round a row by its place in the batch, and so break ties.
        sums = np.tile(intercepts, (rows.height, 1))
        for column, slope in zip(encoding.columns(rows), slopes.T, strict=True):
            sums += column[:, None] * slope
        if not label.classes:
            return sums
        if len(slopes) > 1:
            return _by_class(softmax(sums, axis=1), model.classes_, label)
        return _by_class(np.hstack([expit(-sums), expit(sums)]), model.classes_, label)

    return predict


def boosted(
    train: pl.DataFrame,
    truth: np.ndarray,
    label: Label,
    encoding: Encoding,
    weights: Floats | None,
    seed: int,
) -> Predictor:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import ThreadpoolController

    regression = not label.classes
    model = (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
        learning_rate=0.07,
        max_leaf_nodes=15,
        l2_regularization=1,
        early_stopping=False,
        random_state=seed % 2**32,
    )
    # OpenMP keeps a limit for each calling thread.
    openmp = ThreadpoolController().select(user_api="openmp")
    with openmp.limit(limits=1):
        model.fit(encoding.matrix(train), truth, sample_weight=weights)

    def predict_some(rows: pl.DataFrame) -> Floats:
        if regression:
            return np.asarray(model.predict(encoding.matrix(rows)))[:, None]
        return _by_class(model.predict_proba(encoding.matrix(rows)), model.classes_, label)

    def predict(rows: pl.DataFrame) -> Floats:
        if rows.is_empty():
            return constant(truth, label)(rows)
        with openmp.limit(limits=1):
            batches = rows.iter_slices(max(1, CELLS_AT_ONCE // encoding.width))
            return np.vstack([predict_some(batch) for batch in batches])

    return predict


def _by_class(probabilities: Floats, seen: np.ndarray, label: Label) -> Floats:
    if label.task == "binary":
        return probabilities[:, 1:]
    spread = np.zeros((len(probabilities), len(label.classes or ())))
    spread[:, seen] = probabilities
    return spread
