"""pass@k as a metric of the gate, worked out from each case's samples when it is asked for."""

from collections.abc import Iterable
from dataclasses import replace

from troth.gate.results import CASE, VALUE, Results, examples
from troth_contracts.errors import InvalidArgument
from troth_metrics.builtin.passes import k_of
from troth_tables.bind.samples import pass_at_k


def with_pass_at_k(run: Results, metrics: Iterable[str]) -> Results:
    """The results, with each of `metrics` that is a pass@k and not a column of theirs."""
    added = []
    for metric in metrics:
        if (k := k_of(metric)) and run.column(metric) is None:
            source = _passes(run, metric)
            chances = pass_at_k(k, run.cases[VALUE + source], run.samples, source, run.cases[CASE])
            added.append(chances.alias(VALUE + metric))
    return replace(run, cases=run.cases.with_columns(added)) if added else run


def _passes(run: Results, metric: str) -> str:
    found = [name for name in run.passes if name not in run.incidental]
    if len(found) != 1:
        raise InvalidArgument(
            "pass_at_k_needs_passes",
            f"{metric} needs one column with a pass or a fail (1 or 0) for each sample, and the "
            f"results have {examples(found, len(found)) or 'none'}. Name it with --value.",
        )
    return found[0]
