"""The one check of whether scores are probabilities. Sealing, `--check` and judging all use it.

Probabilities run from 0 to 1. A multiclass row must add up to 1 within what rounding explains:
0.005 for each class up to 0.05 or, with only two to four decimal places, half of the last place for
each class up to 0.5. Any other is refused when it is sealed.
"""

from troth_metrics.replicates import Array

_FOR_EACH_CLASS, _FOR_ANY_ROW = 0.005, 0.05
_FOR_A_ROUNDED_ROW = 0.5
_ROUNDED_PLACES = (2, 3, 4)
_FLOAT32_ERROR = 1e-6


def are_probabilities(values: Array, task: str) -> bool:
    """Scores from 0 to 1. For a multiclass label, one for each class, and rows that add up."""
    if task == "multiclass" and (values.ndim == 1 or rows_not_adding_up(values).any()):
        return False
    return not values.size or bool(values.min() >= 0 and values.max() <= 1)


def rows_not_adding_up(probabilities: Array) -> Array:
    """Which rows of a (row, class) matrix lie further from a sum of 1 than rounding explains.

    Any row may be off by 0.005 for each class, up to 0.05. A row that visibly has only two to four
    decimal places may be off by half of its last place for each class, up to 0.5.
    """
    classes = probabilities.shape[1]
    excess = probabilities.sum(axis=1) - 1
    wrong = abs(excess) > min(_FOR_EACH_CLASS * classes, _FOR_ANY_ROW) + _FLOAT32_ERROR
    for places in _ROUNDED_PLACES if wrong.any() else ():
        (suspects,) = wrong.nonzero()
        rows, off = probabilities[suspects], excess[suspects]
        rounded = (abs(rows - rows.round(places)) < _FLOAT32_ERROR / 10).all(axis=1)
        # A zero cannot have been rounded up.
        moved = classes - (off > 0) * (rows == 0).sum(axis=1)
        explained = (moved * 0.5 * 10.0**-places).clip(None, _FOR_A_ROUNDED_ROW)
        wrong[suspects[rounded & (abs(off) <= explained + _FLOAT32_ERROR)]] = False
    return wrong
