"""Which interval a metric gets by default, and what that interval cannot speak for.

- A share of 0/1 values with one unweighted row for each entity gets the interval for counts.
  That is `accuracy`, `recall`, `specificity`, `fpr`, `missed`, and a `mean` of passes.
- A gain in `r2` is the gain in `rmse`, rescaled as a quotient. So at a margin of 0 the two agree.
- A quantile gets order statistics, and any other figure the guarded bootstrap.

Uneven weights or entity sizes count as unbounded, unless five units share the largest.
"""

from collections.abc import Sequence

import numpy as np

from troth_contracts.evidence import Unbounded
from troth_metrics.replicates import Replicates, alike_in_limits, is_zero_or_one
from troth_stats.intervals.bootstrap import bootstrap_distribution
from troth_stats.intervals.counts import ClopperPearson, Tango
from troth_stats.intervals.distribution import NoInterval, SamplingDistribution
from troth_stats.intervals.quantiles import Quantile, QuantileBounds
from troth_stats.intervals.quotient import Quotient
from troth_stats.terms import Array, IntervalMethod
from troth_stats.units import Units

_RECURRENCES = 5
"""A greatest weight or size that so many units share is a limit by design, and no tail."""


def default_distribution(
    own: Replicates, minus: Replicates | None, method: IntervalMethod, units: Units
) -> SamplingDistribution | NoInterval:
    """Of a metric's value, or of its difference from another scorer's."""
    if isinstance(own, Quantile):
        return QuantileBounds(own, minus if isinstance(minus, Quantile) else None)
    if minus:
        own, minus = alike_in_limits([own, minus])
    if method.version >= 2 and method.interval == "guarded":
        independent = units.are_alike and not method.block_length
        if independent and (counted := _from_counts(own, minus)):
            return counted
        if minus and own.explained and minus.explained:
            return _explained_share(own, minus, method)
    return bootstrap_distribution(own, minus, method)


def what_is_unbounded(
    sides: Sequence[Replicates], units: Units, *, is_loss: bool
) -> Unbounded | None:
    if any(_has_no_limit(side, is_loss) for side in sides):
        return "loss"
    if units.are_alike or _largest_recurs(units.sizes):
        return None
    return "entity_size" if units.weights is None else "weight"


def _has_no_limit(side: Replicates, is_loss: bool) -> bool:
    if isinstance(side, Quantile):
        return False
    if side.ceiling == "marks":
        # A mark can fall no further than 0, but a count of faults can rise past any that was seen.
        return is_loss and not side.all_or_nothing
    return side.headroom is None or side.ceiling == "scores"


def _largest_recurs(sizes: Array) -> bool:
    largest = np.count_nonzero(sizes >= sizes.max() * (1 - 1e-9))
    return bool(largest >= min(_RECURRENCES, len(sizes)))


def _from_counts(own: Replicates, minus: Replicates | None) -> SamplingDistribution | None:
    if not own.trials or not is_zero_or_one(ours := own.trials.rows()):
        return None
    if minus is None:
        return ClopperPearson(int(np.count_nonzero(ours)), len(ours), own.trials.scale)
    if not minus.trials or not is_zero_or_one(theirs := minus.trials.rows()):
        return None
    wins, losses = int(np.count_nonzero(ours > theirs)), int(np.count_nonzero(ours < theirs))
    return Tango(wins, losses, len(ours), own.trials.scale)


def _explained_share(
    own: Replicates, minus: Replicates, method: IntervalMethod
) -> SamplingDistribution | NoInterval:
    """A gain in r2 is the gain in rmse, over the outcomes' variance per sum of the two rmses."""
    assert own.explained
    assert minus.explained
    (ours, variance), (theirs, _) = own.explained, minus.explained
    gain = bootstrap_distribution(theirs, ours, method)
    both = ours.values + theirs.values
    if isinstance(gain, NoInterval) or both[0] == 0:
        return bootstrap_distribution(own, minus, method)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(variance.values / both)

    def deviations() -> Array:
        parts = ((ours, -both[0]), (theirs, -both[0]), (variance, variance.value))
        moved: Array = np.sum([p.deviations() / by for p, by in parts if p.deviations], axis=0)
        return moved

    divisor = bootstrap_distribution(Replicates(logs, own.size, None, deviations), None, method)
    if isinstance(divisor, NoInterval):
        return bootstrap_distribution(own, minus, method)
    drawn = np.array([theirs.values - ours.values, logs, own.values - minus.values])
    values, drawn = (float(drawn[0, 0]), float(drawn[1, 0])), drawn[:, 1 : method.resamples + 1]
    drawn = drawn[:, np.isfinite(drawn).all(axis=0)]
    drawn -= drawn.mean(axis=1, keepdims=True)
    errors = drawn.std(axis=1)
    correlation = float((drawn[0] * drawn[1]).mean() / (errors[0] * errors[1] or 1))
    return Quotient(values, (gain, divisor), correlation, float(errors[2]))
