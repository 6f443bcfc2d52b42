"""Whether scores point the wrong way: against the outcomes, or against another scorer's."""

import math

import numpy as np

from troth_judging.inputs import Array
from troth_stats.student import t_critical

FALSE_ALARMS = 0.005
"""How often scores that have no relation at all are taken to point the wrong way."""
_SCREENED_ROWS, _PLAINLY_WITH = 4000, 4.0
"""Most scores plainly point the right way in a few thousand rows, which spares a full sort."""


def runs_against(scores: Array, other: Array, units: Array | None, classes: int | None) -> bool:
    """Whether `scores` are clearly negatively related to `other`, row for row.

    `units` numbers the independent groups of rows, and None makes each row one. Numbers are
    compared by rank, which for 0/1 outcomes is Mann and Whitney's test that AUC is below a half.
    With `classes`, each side holds a class or a row of probabilities.
    """
    if (step := len(scores) // _SCREENED_ROWS) > 1:
        few = None if units is None else units[::step]
        if _z(scores[::step], other[::step], few, classes) > _PLAINLY_WITH:
            return False
    count = len(scores) if units is None else np.count_nonzero(np.bincount(units))
    if count < 3:
        return False
    return _z(scores, other, units, classes) < -t_critical(2 * FALSE_ALARMS, count - 1)


def _z(scores: Array, other: Array, units: Array | None, classes: int | None) -> float:
    """The sum of the rows' products, in standard errors of unrelated scores."""
    if classes:
        products, variance = _agreement(scores, other, classes), 0.0
    else:
        x, y = _centred_ranks(scores), _centred_ranks(other)
        products, variance = x * y, float(np.sum(x * x) * np.sum(y * y)) / (len(x) - 1)
    if classes or units is not None:
        by_unit = products if units is None else np.bincount(units, products)
        variance = max(variance, float(np.sum(by_unit * by_unit)))
    return float(products.sum()) / math.sqrt(variance) if variance > 1e-18 else 0.0


def _centred_ranks(values: Array) -> Array:
    """Equal values share the mean of their ranks."""
    if values.dtype == np.int8:  # Outcomes that are classes, which need no sorting.
        level, counts = values, np.bincount(values)
    else:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(counts) - (counts + len(values)) / 2)[level]
    return ranks


def _agreement(scores: Array, other: Array, classes: int) -> Array:
    """How much more each row gives to the other side's class than unrelated scores would."""
    chosen = other.argmax(axis=1) if other.ndim == 2 else other
    shares = np.bincount(chosen, minlength=classes) / len(chosen)
    if scores.ndim == 2:
        given, expected = scores[np.arange(len(chosen)), chosen], (scores * shares).sum(axis=1)
        usual = scores.mean(axis=0)
    else:
        given, expected = scores == chosen, shares[scores]
        usual = np.bincount(scores, minlength=classes) / len(scores)
    products: Array = given - expected - usual[chosen] + np.sum(usual * shares)
    return products
