"""What a reader must know to read some metrics' figures rightly."""

from collections.abc import Iterator

from troth_contracts.protocol import MODEL
from troth_contracts.report import Report
from troth_metrics.catalog import METRICS
from troth_reports.verdict.naming import name_of


def metric_notes(report: Report) -> Iterator[str]:
    terms = report.terms
    if terms.thresholds:
        scorers = (MODEL, *terms.references)
        each = (f"{name_of(report, it)} from {terms.threshold_of(it):g}" for it in scorers)
        yield f"Each scorer flags from its own threshold: {', '.join(each)}."
    if paid := terms.payoffs:
        yield (
            f"profit is the mean for one target. A true positive earns {paid.tp:g}, a false "
            f"positive {paid.fp:g}, a false negative {paid.fn:g} and a true negative {paid.tn:g}."
        )
    for name in sorted({row.metric for row in report.evidence.comparisons if row.arm}):
        if METRICS[name].is_signed:
            yield (
                f"{name} is best at 0, so an improvement is how much nearer to 0 the model is. "
                "Nearer is not near: to limit it, declare `at_least` and `at_most`."
            )
    if report.evaluation_basis.dataset_id is None:
        for arm in sorted({status.arm for status in report.safeguards}):
            yield (
                f"The arm {arm} is fitted on a server's train split, so here it has no scores. "
                f"Give your own as the reference {arm}: --against {arm}=COL."
            )
    for support in report.evidence.support:
        if count := support.queries_without_relevant:
            yield (
                f"Queries with no relevant item of {report.labels[support.label].name}: {count:,}. "
                "Every scorer gets 0 on them, which lowers its value and shrinks each difference."
            )
