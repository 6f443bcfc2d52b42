"""The bootstrap distribution of a metric's value, or of its difference from another's."""

import math
from dataclasses import replace

import numpy as np

from troth_metrics.replicates import Replicates, SampleSize
from troth_stats.intervals.distribution import (
    DEGENERATE,
    ROUNDING,
    NoInterval,
    SamplingDistribution,
)
from troth_stats.intervals.guarded import Guarded, Sides
from troth_stats.intervals.percentile import Percentile
from troth_stats.intervals.tails import seen_tails
from troth_stats.terms import Array, IntervalMethod

_MOSTLY_UNDEFINED = NoInterval(
    "too_few_units",
    "The metric is undefined in most resamples, because it rests on very few entities. Add more.",
)


def bootstrap_distribution(
    own: Replicates, minus: Replicates | None, method: IntervalMethod
) -> SamplingDistribution | NoInterval:
    sides = [own, minus] if minus else [own]
    values = (own.values - minus.values if minus else own.values)[: method.resamples + 1]
    value, drawn = float(values[0]), values[1:][np.isfinite(values[1:])]
    if len(drawn) < max(2, method.resamples / 2):
        return _MOSTLY_UNDEFINED
    error, slope = _moments(drawn)
    varies = error > ROUNDING * max(abs(part.value) for part in sides)
    drawn.sort()
    plain = Percentile(value, drawn, error)
    if method.interval == "percentile":
        return plain if varies else DEGENERATE
    size = SampleSize.smallest(part.size for part in sides)
    headroom, slopes = _known_headroom(own, minus), (max(-slope, 0.0), max(slope, 0.0))
    if headroom is None:
        if not varies:
            return DEGENERATE
        assert own.deviations
        deviations = own.deviations()
        if minus and minus.deviations:
            deviations -= minus.deviations()
        # Deviations already hold the weights, so the heaviest must not count twice.
        size = replace(size, heaviest=1.0)
        headroom, slopes = seen_tails(
            deviations, size.count, squares=own.squares, difference=value if minus else 0.0
        )
    length = method.block_length or 1
    # Runs of a series whose memory is as long as they are show only this share of its variance.
    seen = (2 * length**2 + 1) / (3 * length**2)
    effective = max(size.effective / length, 2.0)
    error *= math.sqrt(effective / (effective - 1) / seen)
    norm = 2 if all(part.all_or_nothing for part in sides) else 4
    units = max(size.count / (length * size.heaviest), 1)
    return Guarded(plain, error, effective - 1, slopes, units, headroom, norm)


def _moments(drawn: Array) -> tuple[float, float]:
    """The standard deviation, and the third cumulant over the second."""
    centred = drawn - drawn.sum() / len(drawn)
    scale = float(np.abs(centred).max())
    if scale == 0:
        return 0.0, 0.0
    centred /= scale
    squares = centred * centred
    second, third = float(squares.sum()), float((squares * centred).sum())
    return scale * math.sqrt(second / (len(drawn) - 1)), scale * third / second


def _known_headroom(own: Replicates, minus: Replicates | None) -> Sides | None:
    if minus is None or own.headroom is None:
        return own.headroom
    if minus.headroom is None:
        return None
    # An unseen unit is one where a scorer is at its extreme and the other is as usual. With
    # values of 0 or 1 there is no usual: the other may just as well be at its own extreme.
    join = sum if own.all_or_nothing and minus.all_or_nothing else max
    return join((own.headroom[0], minus.headroom[1])), join((own.headroom[1], minus.headroom[0]))
