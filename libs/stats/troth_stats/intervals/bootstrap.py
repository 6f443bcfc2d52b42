"""The bootstrap distribution of a metric's value, or of its difference from another's.

Every metric is recomputed in each resample, k included, and a macro average is taken over the
classes that the resample has. A resample in which the metric is undefined is left out. If more than
half are, the reason is `too_few_units`. Several runs of a scorer are pooled by averaging their
metrics within each resample, so runs add no units.
"""

import math
from collections.abc import Sequence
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

_NORM = 8
"""Where the two allowances are equal, the larger alone is too little. This norm adds a tenth there
and next to nothing elsewhere, which holds normal noise with rare collapses to 2.9% false passes."""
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
    headroom = _known_headroom(own, minus, method.version)
    slopes = max(-slope, 0.0), max(slope, 0.0)
    norm = _norm(sides, method.version, bounded=headroom is not None)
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
    units = size.count / size.heaviest
    if norm == _NORM and _count_or_average(sides):
        units = min(units, size.effective)  # The units that were missed may be the large ones.
    return Guarded(plain, error, effective - 1, slopes, max(units / length, 1), headroom, norm)


def _count_or_average(sides: Sequence[Replicates]) -> bool:
    return all(side.all_or_nothing or side.deviations for side in sides)


def _norm(sides: Sequence[Replicates], version: int, *, bounded: bool) -> int:
    if version >= 2 and bounded:
        return _NORM
    return 2 if all(part.all_or_nothing for part in sides) else 4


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


def _known_headroom(own: Replicates, minus: Replicates | None, version: int) -> Sides | None:
    if minus is None or own.headroom is None:
        return own.headroom
    if minus.headroom is None:
        return None
    (our_down, our_up), (their_down, their_up) = own.headroom, minus.headroom
    # In a count or an average, an unseen unit may have one scorer at its best and the other at its
    # worst. Any other metric allows for one scorer at its extreme and the other as usual.
    opposite = own.all_or_nothing and minus.all_or_nothing
    if version >= 2:
        opposite = _count_or_average([own, minus])
        if "marks" in (own.ceiling, minus.ceiling):
            top = max(own.value + our_up, minus.value + their_up)
            our_up, their_up = top - own.value, top - minus.value
    join = sum if opposite else max
    return join((our_down, their_up)), join((our_up, their_down))
