"""`pass@k`: the chance that at least one of k samples of a case passes."""

from dataclasses import replace

from troth_metrics.catalog import METRICS, Metric, Parameter, family
from troth_metrics.replicates import Replicates, is_zero_or_one
from troth_metrics.scored import Later, Scored

_TEMPLATE = "pass@{k}"
_MOST_SAMPLES = 10_000


def _average_chance(scored: Scored) -> Later[Replicates]:
    """Its values are each case's own chance, from `troth_tables.bind.samples.pass_at_k`."""
    average = scored.average(scored.values, (0.0, 1.0))
    return lambda: replace(average(), all_or_nothing=is_zero_or_one(scored.values))


@family(_TEMPLATE, k=Parameter(int, (1,), lambda k: 1 <= k <= _MOST_SAMPLES, "a k from 1 to 10000"))
def pass_at(k: int) -> Metric:
    """The chance that at least one of k samples of a case passes.

    With c passes in a case's n samples it is 1 - C(n - c, k) / C(n, k), which is unbiased. A case
    with fewer than k samples is refused (`too_few_samples`).
    """
    return Metric(_average_chance, ("measure",), objective=None)


def k_of(metric: str) -> int | None:
    """The k of a pass@k metric, and None for any other name."""
    found = METRICS.get(metric)
    return int(found.arguments["k"]) if found and found.template == _TEMPLATE else None
