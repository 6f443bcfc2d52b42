"""`profit`: what a scorer's decisions earn for each target, by the declared payoffs."""

from troth_metrics.catalog import metric
from troth_metrics.replicates import Replicates
from troth_metrics.scored import Later, Scored


@metric(
    "profit",
    "binary",
    lowest=None,
    highest=None,
    at_threshold=True,
    needs_payoffs=True,
    rests_on="everyone",
)
def profit(scored: Scored) -> Later[Replicates]:
    """What one row earns on average, by the declared `payoffs`."""
    import numpy as np

    payoffs = scored.settings.payoffs
    assert payoffs is not None
    earned = np.array(payoffs, float)[2 * scored.truth + scored.predictions]
    return scored.average(earned, (min(payoffs), max(payoffs)))
