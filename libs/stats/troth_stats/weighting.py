"""Row weights as an analysis takes them: positive, with a mean of 1, or none if all are equal."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from troth_stats.terms import Array, Runs, Sample
from troth_stats.validation import checked_truth, checked_values, checked_weights


def without_weightless_rows(
    sample: Sample, scorers: Mapping[str, Array | Runs]
) -> tuple[Sample, Mapping[str, Array | Runs]]:
    """A row of weight 0 is left out, so that it counts as no unit and takes no place in a list."""
    weights = checked_weights(sample)
    if weights is None or (kept := weights > 0).all():
        return replace(sample, weights=weights), scorers
    checked_truth(sample)

    def column(values: Array | None) -> Array | None:
        return None if values is None else np.asarray(values)[kept]

    def runs(name: str, given: Array | Runs) -> Runs:
        arrays = given.values if isinstance(given, Runs) else (given,)
        return Runs(tuple(checked_values(sample, name, values)[kept] for values in arrays))

    fewer = replace(
        sample,
        truth=np.asarray(sample.truth)[kept],
        entities=column(sample.entities),
        periods=column(sample.periods),
        weights=weights[kept],
        previous=column(sample.previous),
    )
    return fewer, {name: runs(name, given) for name, given in scorers.items()}


def with_mean_one(weights: Array | None) -> Array | None:
    """None where all rows count alike."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return None
    scaled: Array = weights / weights.max()
    scaled /= scaled.mean()
    return scaled
