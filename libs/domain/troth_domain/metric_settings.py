"""What some metrics need beside their names: payoffs, and a threshold for each scorer."""

from collections.abc import Sequence

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.criteria import Labels, fits, metrics_of
from troth_metrics.catalog import METRICS, Metric


def check_metric_settings(terms: ProtocolTerms, labels: Labels) -> None:
    """Refuse a metric that lacks its setting, and a setting that no metric would use.

    A definition's settings may be for its diagnostic metrics, which only local runs ask for.
    """
    metrics = [
        METRICS[metric]
        for label in terms.labels
        for metric in metrics_of(terms, label, labels[label])
        if fits(metric, labels[label])
    ]
    _check_payoffs(terms, metrics)
    _check_thresholds(terms, metrics)
    if any(labels[label].task == "ranking" for label in terms.labels):
        _check_ranking(terms)
    if terms.method.kind == "runs" and (signed := [it.name for it in metrics if it.is_signed]):
        raise InvalidArgument(
            "method_does_not_fit_metric",
            f"{signed[0]} has no better direction, so runs cannot be ranked by it. Use the "
            "bootstrap method.",
        )


def _check_ranking(terms: ProtocolTerms) -> None:
    if terms.method.unanswered:
        raise InvalidArgument(
            "setting_not_for_method",
            "In a ranking, a reference's score means nothing among the model's. Remove "
            "`unanswered`, and give the items that the model leaves out one lowest score.",
        )
    if terms.ties != "shared":
        raise InvalidArgument(
            "setting_not_for_metric",
            "A ranking's entity is the query, so its key can break no tie. Remove `ties`.",
        )


def _check_payoffs(terms: ProtocolTerms, metrics: Sequence[Metric]) -> None:
    payoffs, needy = terms.payoffs, [metric.name for metric in metrics if metric.needs_payoffs]
    if needy and payoffs is None:
        raise InvalidArgument(
            "payoffs_required",
            f"{needy[0]} needs `payoffs`: what a target earns as a true positive, a false "
            "positive, a false negative and a true negative, such as {tp: 90, fp: -10, fn: 0, "
            "tn: 0}. On the command line: --payoffs tp=90,fp=-10.",
        )
    if payoffs is None:
        return
    if not needy and terms.definition is None:
        raise InvalidArgument(
            "setting_not_for_metric", "Only profit uses `payoffs`. Add it, or remove them."
        )
    gains = payoffs.tp - payoffs.fn, payoffs.tn - payoffs.fp
    if min(gains) < 0 or max(gains) == 0:
        raise InvalidArgument(
            "payoffs_reward_mistakes",
            "By these payoffs a mistake earns more than the right answer, or nothing depends on "
            "the answer. Write a cost as a negative number, such as fp: -10.",
        )


def _check_thresholds(terms: ProtocolTerms, metrics: Sequence[Metric]) -> None:
    if terms.thresholds is None:
        return
    scorers = (MODEL, *terms.references)
    if unknown := set(terms.thresholds).difference(scorers):
        raise InvalidArgument(
            "threshold_for_unknown_scorer",
            f"There is a threshold for {min(unknown)!r}. Choose from {', '.join(scorers)}.",
        )
    if terms.definition is None and not any(
        metric.at_threshold and "binary" in metric.tasks for metric in metrics
    ):
        raise InvalidArgument(
            "setting_not_for_metric",
            "No metric here cuts scores at a threshold. Add one such as recall, or remove "
            "`thresholds`.",
        )
    if terms.method.unanswered and len({terms.threshold_of(it) for it in scorers}) > 1:
        raise InvalidArgument(
            "setting_not_for_method",
            "With `unanswered`, the model borrows a reference's scores, so they must share one "
            "threshold. Remove `thresholds`, or answer every target.",
        )
    for arm in terms.arms:
        if not 0 < terms.threshold_of(arm) <= 1:
            raise InvalidArgument(
                "threshold_out_of_range",
                f"The arm {arm} gives probabilities. Give it a threshold above 0 and at most 1.",
            )
