"""Metrics of a regression: `mae`, `rmse` and `r2`."""

import math

from troth_metrics.catalog import metric
from troth_metrics.replicates import Replicates
from troth_metrics.scored import Later, Scored


@metric("mae", "regression", objective="minimize", highest=None, in_label_units=True)
def mae(scored: Scored) -> Later[Replicates]:
    """The mean absolute error."""
    largest = scored.largest_error
    return scored.average(scored.absolute_errors, None if largest is None else (0.0, largest))


@metric("rmse", "regression", objective="minimize", highest=None, in_label_units=True)
def rmse(scored: Scored) -> Later[Replicates]:
    """The root of the mean squared error."""
    import numpy as np

    largest, rows, squares = scored.largest_error, scored.row_counts(), scored.squared_errors()

    def finish() -> Replicates:
        means = squares.resampled / rows.resampled
        roots = np.sqrt(means)
        root, mse = float(roots[0]), float(means[0])
        # To first order a change in the mean square moves its root by 1 / (2 x root).
        scale = 1 / (2 * root * rows.resampled[0]) if root else 0.0
        free = Replicates(
            roots,
            scored.everyone,
            deviations=lambda: (squares.by_unit - mse * rows.by_unit) * scale,
            squares="rooted",
        )
        if largest is None:
            return free
        slope = 1 / max(2 * root, largest / math.sqrt(len(rows.by_unit)))
        headroom = root, (largest * largest - mse) * slope
        return Replicates(roots, scored.everyone, headroom, without_limits=free)

    return finish


@metric(
    "r2",
    "regression",
    lowest=None,
    undefined=("single_class", "r2 is undefined where all outcomes are equal. Use mae."),
)
def r2(scored: Scored) -> Later[Replicates]:
    """One less the mean squared error over the outcomes' variance."""
    import numpy as np

    largest, rows, squares = scored.largest_error, scored.row_counts(), scored.squared_errors()
    distances, spread = scored.truth_spread()
    root = rmse(scored)

    def finish() -> Replicates:
        sst = spread.resampled - distances.resampled * distances.resampled / rows.resampled
        # In a resample of one repeated truth, what is left of SST is rounding.
        shares = np.where(sst > 1e-12 * spread.resampled, squares.resampled / sst, np.nan)
        variance = Replicates(
            sst / rows.resampled,
            scored.everyone,
            deviations=lambda: (
                (spread.by_unit - rows.by_unit * (sst[0] / rows.resampled[0])) / rows.resampled[0]
            ),
        )
        errors = root()
        free = Replicates(
            1 - shares,
            scored.everyone,
            deviations=lambda: (shares[0] * spread.by_unit - squares.by_unit) / sst[0],
            squares="bare",
            explained=(errors.without_limits or errors, variance),
        )
        if largest is None:
            return free
        worst = largest * largest * rows.resampled[0] / sst[0]
        headroom = float(worst - shares[0]), float(shares[0])
        return Replicates(
            1 - shares, scored.everyone, headroom, explained=(errors, variance), without_limits=free
        )

    return finish
