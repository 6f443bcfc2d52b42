"""Checks of the arrays that an analysis is given."""

import numpy as np

from troth_contracts.errors import InvalidArgument
from troth_stats.terms import LARGEST_VALUE, Array, Sample


def checked_truth(sample: Sample) -> Array:
    rows = len(sample.truth)
    for name, column in (("entities", sample.entities), ("periods", sample.periods)):
        if column is not None:
            _require_shape(name, np.asarray(column), (rows,))
    if sample.task == "measure":
        return np.zeros(rows, np.int8)
    truth = _require_shape("truth", np.asarray(sample.truth), (rows,))
    if sample.task in ("regression", "ranking"):
        return _numbers("truth", truth, LARGEST_VALUE)
    return _class_indices("truth", truth, sample.classes)


def checked_values(sample: Sample, name: str, values: Array) -> Array:
    values, rows = np.asarray(values), len(sample.truth)
    if sample.task == "multiclass" and values.ndim == 2:
        return _numbers(name, _require_shape(name, values, (rows, sample.classes)), np.inf)
    _require_shape(name, values, (rows,))
    if sample.task == "multiclass":
        return _class_indices(name, values, sample.classes)
    return _numbers(name, values, np.inf if sample.task in ("binary", "ranking") else LARGEST_VALUE)


def require_in_range(what: str, values: Array, limits: tuple[float, float] | None) -> None:
    """The message gives no value, since outcomes may be sealed."""
    if limits and values.size and not (limits[0] <= values.min() and values.max() <= limits[1]):
        raise InvalidArgument(
            "value_out_of_range",
            f"{what} go outside the label's range, {limits[0]:g} to {limits[1]:g}. Widen it, or "
            "mend the values. If one stands for a missing value, leave that cell empty.",
        )


def checked_weights(sample: Sample) -> Array | None:
    """As shares of the largest, so that no sum of them overflows."""
    if sample.weights is None:
        return None
    weights = np.asarray(sample.weights, np.float64)
    if not _require_shape("weights", weights, (len(sample.truth),)).size:
        return weights
    if not (valid := (weights >= 0) & (weights < np.inf)).all():
        row = int(valid.argmin())
        raise InvalidArgument(
            "bad_weight",
            f"Target {row + 1} has the weight {weights[row]:g}. Give finite weights from 0 up.",
        )
    if not (largest := weights.max()):
        raise InvalidArgument(
            "weights_all_zero", "Every weight is 0. Give some targets a weight above 0."
        )
    shares: Array = weights / largest
    return shares


def _require_shape(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    if values.shape != shape:
        raise InvalidArgument(
            "length_mismatch",
            f"{name} has the shape {values.shape}, not {shape}. Give a value for every target.",
        )
    return values


def _numbers(name: str, values: Array, limit: float) -> Array:
    # One array type for the compiled code, which would be compiled again for a read-only one.
    numbers: Array = np.require(values, np.float64, ["C", "A", "W"])
    if numbers.size and not (-limit < numbers.min() and numbers.max() < limit):
        row = np.argwhere(~(np.abs(numbers) < limit))[0]
        raise InvalidArgument(
            "values_not_finite",
            f"{name} has the value {numbers[tuple(row)]} for target {row[0] + 1}. "
            f"Give finite numbers, below {LARGEST_VALUE:g} for a regression or a measure.",
        )
    return numbers


def _class_indices(name: str, values: Array, classes: int) -> Array:
    in_range = not values.size or (values.min() >= 0 and values.max() < classes)
    if not in_range or (values.dtype.kind == "f" and np.any(values % 1)):
        raise InvalidArgument(
            "unknown_class", f"{name} must hold class indices from 0 to {classes - 1}."
        )
    return values.astype(np.int8 if classes < 32 else np.int32)
