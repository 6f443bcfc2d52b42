"""`bias`: the mean prediction less the mean outcome. It is best at zero."""

from functools import partial

from troth_metrics.catalog import Metric, family
from troth_metrics.replicates import Replicates
from troth_metrics.scored import Later, Scored


def _mean_error(scored: Scored, sign: int) -> Later[Replicates]:
    most = 1.0 if scored.task == "binary" else scored.largest_error
    errors = scored.settings.clipped(sign * (scored.values - scored.truth))
    return scored.average(errors, None if most is None else (-most, most))


@family("bias")
def bias() -> Metric:
    """The mean prediction less the mean outcome.

    Against a reference, the improvement is how much nearer to 0 the model is. The `runs` method and
    quality rules refuse it.
    """
    return Metric(
        partial(_mean_error, sign=1),
        ("binary", "regression"),
        objective="minimize",
        negated=partial(_mean_error, sign=-1),
        lowest=None,
        highest=None,
        in_label_units=True,
        needs_probabilities=True,
        rests_on="everyone",
    )
