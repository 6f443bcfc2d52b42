"""Metrics of each query's ranked items: `ndcg@k`, `recall@k`, `mrr` and `map`.

Items with equal scores count as the mean over every order of them. So neither the order of the rows
nor an item's name helps the model, and ties cannot weaken a reference either.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

from troth_metrics.catalog import Metric, Parameter, family
from troth_metrics.ranked import Places, Ranked
from troth_metrics.replicates import Array, Replicates
from troth_metrics.scored import Later, Scored

_K = Parameter(int, (10,), lambda k: 1 <= k <= 10**9, "a whole number from 1")


def _of_queries(each: Callable[[Ranked], Array]) -> Metric:
    def compute(scored: Scored) -> Later[Replicates]:
        import numpy as np

        if not scored.truth.any():
            return lambda: Replicates(np.array([np.nan]), scored.everyone)
        return scored.average(each(cast("Ranked", scored)).clip(0, 1), (0.0, 1.0))

    nothing = "No query has a relevant item. Give each item's relevance as a number above 0."
    return Metric(compute, ("ranking",), ranks=True, undefined=("single_class", nothing))


def _by_query(ranked: Ranked, values: Array, wholes: Array) -> Array:
    """Each query's sum over its relevant items, as a share. With no such item, 0."""
    import numpy as np

    sums = np.bincount(ranked.places.query, values, len(wholes))
    return np.divide(sums, wholes, out=np.zeros(len(wholes)), where=wholes > 0)


def _expected(places: Places, worth: Callable[[Array], Array], k: int = 2**62) -> Array:
    """For each item, the mean `worth` of the ranks that it shares. Past rank k, that is 0."""
    import numpy as np

    ends = np.minimum(places.above + places.tied, k)
    running = np.concatenate([[0.0], np.cumsum(worth(np.arange(1.0, ends.max() + 1)))])
    return (running[ends] - running[np.minimum(places.above, k)]) / places.tied


def _ndcg(ranked: Ranked, k: int) -> Array:
    import numpy as np

    def gains(places: Places) -> Array:
        return places.gain * _expected(places, lambda rank: 1 / np.log2(rank + 1), k)

    best = np.bincount(ranked.ideal.query, gains(ranked.ideal), len(ranked.truth))
    return _by_query(ranked, gains(ranked.places), best)


def _recall(ranked: Ranked, k: int) -> Array:
    places = ranked.places
    return _by_query(ranked, (k - places.above).clip(0, places.tied) / places.tied, ranked.truth)


def _average_precision(ranked: Ranked) -> Array:
    places = ranked.places
    # At rank r, an item has `share` x (r - above - 1) of its tie's relevant items above it.
    share = (places.relevant_tied - 1) / (places.tied - 1).clip(1, None)
    rest = places.relevant_above + 1 - share * (places.above + 1)
    return _by_query(ranked, share + rest * _expected(places, lambda rank: 1 / rank), ranked.truth)


def _reciprocal_rank(ranked: Ranked) -> Array:
    import numpy as np

    best = Places(*(column[ranked.places.relevant_above == 0] for column in ranked.places))
    values = np.zeros(len(ranked.truth))
    values[best.query] = 1 / (best.above + 1)
    mixed = best.relevant_tied < best.tied
    queries, first = np.unique(best.query[mixed], return_index=True)
    ties = np.column_stack([best.above, best.tied, best.relevant_tied])[mixed][first]
    kinds, kind = np.unique(ties, axis=0, return_inverse=True)
    values[queries] = np.array([_of_a_tie(*each) for each in kinds.tolist()])[kind.ravel()]
    return values


def _of_a_tie(above: int, tied: int, relevant: int) -> float:
    """The mean of 1 / the rank of the first relevant item, over every order of a tie."""
    import numpy as np

    before = np.arange(tied - relevant + 1)
    hit = relevant / (tied - before)
    reached = np.cumprod(np.concatenate([[1.0], 1 - hit[:-1]]))
    return float(np.sum(reached * hit / (above + before + 1)))


@family("ndcg@{k}", k=_K)
def ndcg(k: int) -> Metric:
    """Normalised discounted cumulative gain in a query's top k.

    Gains are the grades, a negative one counts as 0, and rank r counts 1 / log2(r + 1).
    """
    return _of_queries(partial(_ndcg, k=k))


@family("recall@{k}", k=_K)
def recall(k: int) -> Metric:
    """The share of a query's relevant items that are in its top k."""
    return _of_queries(partial(_recall, k=k))


@family("mrr")
def mean_reciprocal_rank() -> Metric:
    """One over the rank of a query's first relevant item."""
    return _of_queries(_reciprocal_rank)


@family("map")
def mean_average_precision() -> Metric:
    """The mean precision at the ranks of a query's relevant items."""
    return _of_queries(_average_precision)
