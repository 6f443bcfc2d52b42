"""Metrics of forecasts: `pinball`."""

from troth_metrics.catalog import Metric, between_0_and_1, family
from troth_metrics.replicates import Replicates
from troth_metrics.scored import Later, Scored


@family("pinball@{level}", level=between_0_and_1(0.9))
def pinball(level: float) -> Metric:
    def compute(scored: Scored) -> Later[Replicates]:
        import numpy as np

        most, short = scored.largest_error, scored.settings.clipped(scored.truth - scored.values)
        limits = None if most is None else (0.0, most * max(level, 1 - level))
        return scored.average(np.maximum(level * short, (level - 1) * short), limits)

    return Metric(compute, ("regression",), "minimize", highest=None, in_label_units=True)
