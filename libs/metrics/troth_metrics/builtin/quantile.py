"""`quantile@0.95`: the value that this share of a measure's rows do not exceed."""

from troth_metrics.catalog import Metric, between_0_and_1, family


@family("quantile@{level}", level=between_0_and_1(0.95))
def quantile(level: float) -> Metric:
    """The least value that this share of the rows do not exceed: NumPy's `inverted_cdf`."""
    return Metric(
        lambda scored: scored.quantile(level),
        ("measure",),
        objective=None,
        lowest=None,
        highest=None,
        in_label_units=True,
        quantile=level,
    )
