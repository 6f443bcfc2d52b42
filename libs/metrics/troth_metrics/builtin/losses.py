"""Losses of predicted probabilities: `brier` and `log_loss`."""

import math
import sys
from dataclasses import replace

from troth_metrics.catalog import metric
from troth_metrics.replicates import Ceiling, Replicates
from troth_metrics.scored import Later, Scored

_SMALLEST_PROBABILITY = sys.float_info.epsilon
"""As in scikit-learn, so that a confident mistake costs 36.04 and not infinity."""


@metric("brier", "binary", objective="minimize", needs_probabilities=True, rests_on="everyone")
def brier(scored: Scored) -> Later[Replicates]:
    """The mean squared error of the probabilities."""
    return scored.average((scored.values - scored.truth) ** 2, limits=(0.0, 1.0))


@metric(
    "log_loss",
    "binary",
    "multiclass",
    objective="minimize",
    highest=None,
    needs_probabilities=True,
    rests_on="everyone",
)
def log_loss(scored: Scored) -> Later[Replicates]:
    """The mean negative logarithm of the true class's probability.

    Probabilities are kept 2.2e-16 from 0 and 1, and a row of them that adds up to over 1.0001 is
    scaled down. The interval allows for each scorer's surest score being wrong. It counts as
    unbounded unless that score is 0 or 1, since another row could have a surer one.
    """
    import numpy as np

    values, truth, clip = scored.values, scored.truth, scored.settings.clip
    if values.ndim == 2:
        # Rounded rows may add up to a little over 1, and that must earn nothing.
        totals = values.sum(axis=1)
        chance = values[np.arange(len(truth)), truth] / np.where(totals > 1.0001, totals, 1)
    else:
        chance = np.abs((1 - truth) - values)
    loss = -np.log(np.clip(chance, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
    if clip is None and scored.method_version >= 2:
        # The worst that a row could cost is that its scorer's least likely class was the outcome.
        least = values.min() if values.ndim == 2 else min(values.min(), 1 - values.max())
        worst = max(-math.log(max(least, _SMALLEST_PROBABILITY)), float(loss.max()))
        ceiling: Ceiling = "scores" if least > _SMALLEST_PROBABILITY else "known"
        within = scored.average(loss, (0.0, worst))
        return lambda: replace(within(), ceiling=ceiling)
    limits = None if clip is None else (0.0, clip)
    average = scored.average(scored.settings.clipped(loss), limits)
    # The large losses are the rarest class's, so its size says how much of the tail is seen.
    return lambda: replace(average(), size=scored.everyone if limits else scored.rarest)
