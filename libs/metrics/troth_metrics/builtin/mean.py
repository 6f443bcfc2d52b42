"""The `mean` of a measure, whose values each scorer brings itself."""

import math
from dataclasses import replace

from troth_metrics.catalog import metric
from troth_metrics.replicates import Array, Ceiling, Replicates, is_zero_or_one
from troth_metrics.scored import Later, Scored

LARGEST_MARK = 10
"""With no `range`, whole numbers from 0 up to this are taken for marks."""


def _measured(scored: Scored) -> Array:
    return scored.settings.clipped(scored.values)


@metric(
    "mean",
    "measure",
    objective=None,
    lowest=None,
    highest=None,
    in_label_units=True,
    classical={"mcnemar": _measured, "paired_t": _measured},
)
def mean(scored: Scored) -> Later[Replicates]:
    """The mean of the scorer's own values."""
    values = _measured(scored)
    limits, ceiling = _limits(scored, values)
    zero_or_one = limits == (0, 1) and is_zero_or_one(values)
    average = scored.average(values, limits)
    return lambda: replace(average(), all_or_nothing=zero_or_one, ceiling=ceiling)


def _limits(scored: Scored, values: Array) -> tuple[tuple[float, float] | None, Ceiling]:
    clip, declared = scored.settings.clip, scored.settings.range
    if declared:
        cap = clip or math.inf
        return (min(max(declared[0], -cap), cap), max(min(declared[1], cap), -cap)), "known"
    largest = max(float(values.max()), 1.0)
    small = largest <= (LARGEST_MARK if scored.method_version >= 2 else 1)
    if small and values.min() >= 0 and (values == values.round()).all():
        return ((0.0, clip), "known") if clip and largest > 1 else ((0.0, largest), "marks")
    return None if clip is None else (-clip, clip), "known"
