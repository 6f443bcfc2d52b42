"""Metrics of a whole ranking: `auc`, `average_precision` and `macro_auc`."""

from troth_metrics.catalog import metric
from troth_metrics.replicates import Array, Replicates, bounded
from troth_metrics.scored import Later, Ranking, Scored


def _area(ranking: Ranking) -> Array:
    pairs = 2 * ranking.positives * ranking.negatives
    return (pairs - ranking.misordered) / pairs


def _placements(scored: Scored) -> Array:
    """For each row, the share of the other class that it is rightly ordered against."""
    import numpy as np

    positive = scored.truth == 1
    _, level = np.unique(scored.values, return_inverse=True)
    shares = np.empty(len(level))
    for own, sign in ((positive, 1), (~positive, -1)):
        others = np.bincount(level[~own], minlength=level.max() + 1)[::sign]
        beaten = (np.cumsum(others) - others / 2)[::sign]
        shares[own] = beaten[level[own]] / max(others.sum(), 1)
    return shares


@metric("auc", "binary", ranks=True, within_classes=True, classical={"delong": _placements})
def auc(scored: Scored) -> Later[Replicates]:
    """The area under the ROC curve. A tied pair counts a half."""
    ranking = scored.ranking()
    return lambda: bounded(_area(ranking()), scored.rarest)


@metric("average_precision", "binary", ranks=True)
def average_precision(scored: Scored) -> Later[Replicates]:
    """The precision at each threshold, weighted by the recall that it adds."""
    ranking = scored.ranking(precisions=True)
    return lambda: bounded(ranking().precisions / ranking().positives, scored.rarest)


@metric("macro_auc", "multiclass", ranks=True, needs_probabilities=True)
def macro_auc(scored: Scored) -> Later[Replicates]:
    """The mean AUC over the classes that occur, each against the rest."""
    import numpy as np

    rankings = scored.class_rankings()

    def finish() -> Replicates:
        areas = np.array([_area(ranking) for ranking in rankings()])
        values = np.nansum(areas, axis=0) / np.count_nonzero(~np.isnan(areas), axis=0)
        # A unit moves its own class's term fully, and each other term by far less.
        share, value = 2 / len(areas), float(values[0])
        return Replicates(values, scored.rarest, (share * value, share * (1 - value)))

    return finish
