"""A baseline of format 1 as means. It has three promoted runs: the last, highest and lowest.

Each mean is of those three, but for any that is clearly beaten.
"""

import polars as pl

from troth.gate.baseline import HIGHEST, LOWEST, MEANS
from troth.gate.paired import averaged_in, rise
from troth.gate.results import CASE, VALUE, all_distinct, among, composed_names
from troth_contracts.gate import BaselineHeader, Restarts

_RUNS = 3


def with_means(header: BaselineHeader, cases: pl.DataFrame) -> tuple[BaselineHeader, pl.DataFrame]:
    # Format 1 kept accents as the results spelled them.
    names = composed_names(cases[CASE])
    cases = cases.with_columns(names) if all_distinct(names) else cases
    means, restarts = [], {}
    for metric in header.metrics:
        counted = cases.filter(~among(header.quarantined)).drop_nulls(VALUE + metric)
        began = {}
        for kind in MEANS:
            first, *others = _level_runs(counted, metric, kind)
            mean = cases[first]
            for count, other in enumerate(others, 1):
                mean = averaged_in(cases[other], mean, count)
            means.append(mean.alias(kind + metric))
            began[kind] = _RUNS - len(others)
        restarts[metric] = Restarts(highest=began[HIGHEST], lowest=began[LOWEST])
    header = header.model_copy(update={"runs": _RUNS, "restarts": restarts})
    return header, cases.with_columns(means)


def _level_runs(cases: pl.DataFrame, metric: str, kind: str) -> list[str]:
    """The runs that make up the mean of this `kind`. In noise the two extremes cancel."""
    last, best = VALUE + metric, kind + metric
    worst = (LOWEST if kind == HIGHEST else HIGHEST) + metric

    def beats(one: str, other: str) -> bool:
        difference = rise(cases[one], cases[other], runs=1, pass_fail=False)
        return difference.is_clear(MEANS[kind])

    if cases.is_empty():
        return [last]
    if beats(best, last):
        return [best]
    others = [best] if beats(last, worst) else [best, worst]
    return [last, *(run for run in others if not cases[run].equals(cases[last]))]
