"""Metrics of forecasts: `pinball`, `wape` and `mase`."""

from troth_metrics.catalog import Metric, between_0_and_1, family, metric
from troth_metrics.replicates import Array, Replicates
from troth_metrics.scored import Later, Scored


@family("pinball@{level}", level=between_0_and_1(0.9))
def pinball(level: float) -> Metric:
    """The loss of a forecast of that quantile."""

    def compute(scored: Scored) -> Later[Replicates]:
        import numpy as np

        most, short = scored.largest_error, scored.settings.clipped(scored.truth - scored.values)
        limits = None if most is None else (0.0, most * max(level, 1 - level))
        return scored.average(np.maximum(level * short, (level - 1) * short), limits)

    return Metric(compute, ("regression",), "minimize", highest=None, in_label_units=True)


@metric(
    "wape",
    "regression",
    objective="minimize",
    highest=None,
    undefined=("single_class", "wape is undefined where all outcomes are 0. Use mae."),
)
def wape(scored: Scored) -> Later[Replicates]:
    """The sum of the absolute errors over that of the absolute outcomes."""
    return _scaled_error(scored, abs(scored.truth), None)


@metric(
    "mase",
    "regression",
    objective="minimize",
    highest=None,
    needs_series=True,
    undefined=("single_class", "mase is undefined where no series ever changes. Use mae."),
)
def mase(scored: Scored) -> Later[Replicates]:
    """`mae` over that of repeating the last outcome.

    Each entity is a series, in the order of its anchors (`--time`). In `compare`, a single series
    needs no entity, and takes `--block-length`. The scale is the mean absolute step from each known
    outcome to the next, pooled over all series, and is resampled with the errors. It comes from the
    judged outcomes and not from training rows, whose choice would let an author move it. Forecasts
    that look several steps ahead can be good and still score above 1.
    """
    import numpy as np

    assert scored.previous is not None
    moves = scored.settings.clipped(abs(scored.truth - scored.previous))
    return _scaled_error(scored, np.nan_to_num(moves), ~np.isnan(moves))


def _scaled_error(scored: Scored, scales: Array, counted: Array | None) -> Later[Replicates]:
    """The mean absolute error, over the mean of `scales` on the `counted` rows, or else on all."""
    largest, rows = scored.largest_error, scored.row_counts()
    errors, sizes = scored.total(scored.absolute_errors), scored.total(scales)
    among = rows if counted is None else scored.total(counted)

    def finish() -> Replicates:
        scale = sizes.resampled / among.resampled
        values = errors.resampled / rows.resampled / scale
        value = float(values[0])

        def deviations() -> Array:
            shares = [total.by_unit / total.resampled[0] for total in (rows, sizes, among)]
            own = errors.by_unit / (rows.resampled[0] * scale[0])
            return own - value * (shares[0] + shares[1] - shares[2])

        headroom = None if largest is None else (value, float(largest / scale[0]) - value)
        return Replicates(values, scored.everyone, headroom, deviations)

    return finish
